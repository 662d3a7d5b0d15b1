"""Columns with a list in each cell. Equally many numbers become the columns `name[0]`, `name[1]`...; others, words."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from manyclass.data.cells import as_text, strings
from manyclass.data.numbers import is_missing_word
from manyclass.data.table import Column, Table

AnyTable = TypeVar("AnyTable", bound=Table)

_QUOTED = re.compile(r"""("[^"]*+"|'[^']*+')""")
_WRITTEN = re.compile(rf"\[(?:(?:[-+.,\s\de]|nan|none|null)*+|(?:{_QUOTED.pattern}|[,\s])++)\]", re.IGNORECASE)
_JUDGED_ROWS = 100


def with_lists_spread(table: AnyTable, typed: Iterable[object] | None = None) -> AnyTable:
    """The training table with its lists spread into columns. A column that the user has `typed` stays one."""
    whole = {id(table.find(str(name))) for name in typed or ()}
    return table.with_columns([own for column in table.columns for own in spread(column, id(column) in whole)])


def spread(column: Column, is_typed: bool) -> list[Column]:
    """The columns that training makes of this one, which is itself unless it holds lists."""
    if is_typed:
        return [as_words(column)]
    if not (lists := _as_lists(column)).is_nested:
        return [column]
    if lists.cells.ndim == 2:
        return as_numbers(lists, lists.cells.shape[1])
    cells = [_flat(cell) for cell in lists.cells.tolist() if isinstance(cell, list)]
    filled = list(filter(None, cells))
    items = [item for cell in filled[:_JUDGED_ROWS] for item in cell]
    if not items or not all(type(item) in (int, float) or item is None for item in items):
        return [as_words(lists)]
    # Whole numbers may name things, such as a basket's products. A vector of another length is refused by its row.
    has_fractions = any(isinstance(item, float) and item % 1 > 0 for item in items)
    if len(set(map(len, cells))) > 1 and not (has_fractions and column.is_nested):
        return [as_words(lists)]
    return as_numbers(lists, len(filled[0]))


def with_lists_as_in(table: AnyTable, trained: Iterable[str]) -> AnyTable:
    """The table with each list spread into the columns that it gave in training, by the `trained` names."""
    items: dict[int, list[Column]] = {}
    for name, count in list_lengths(trained).items():
        if table.find(item_name(name, 0)) is not None or (column := table.find(name)) is None:
            continue
        if (lists := _as_lists(column)).is_nested or not any(column.distinct[0]):
            items[id(column)] = as_numbers(lists, count)
    return table.with_columns([own for column in table.columns for own in items.get(id(column), [column])])


def list_lengths(trained: Iterable[str]) -> Counter[str]:
    """The length of each list that training spread into these columns."""
    return Counter(name.rpartition("[")[0] for name in trained if name.endswith("]"))


def holds_matrices(cells: np.ndarray) -> bool:
    """Whether any of the first cells is an array of two or more dimensions."""
    return any(isinstance(cell, np.ndarray) and cell.ndim > 1 for cell in cells[:_JUDGED_ROWS])


def _as_lists(column: Column) -> Column:
    """The column as a nested one, if its cells are matrices or lists in any form."""
    if column.kind != "O" or not holds_matrices(column.cells):
        return with_written_lists(column)
    lists = (cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in column.cells)
    return Column(column.name, np.fromiter(lists, object, len(column)), column.row_numbers, is_nested=True)


def with_written_lists(column: Column) -> Column:
    """Parse a column of lists written as text, such as [0.5, 1], NumPy's [0.5 1. ] or ['a', 'b']."""
    if column.is_nested or column.kind not in "TO":
        return column
    cells = (cell for cell in column.cells[:_JUDGED_ROWS] if isinstance(cell, str) and cell)
    if not _WRITTEN.fullmatch(next(cells, "")) or not all(map(_WRITTEN.fullmatch, cells)):
        return column
    lists = np.fromiter(map(_written_list, column.strings()), object, len(column))
    return Column(column.name, lists, column.row_numbers, is_nested=True)


def _written_list(cell: str) -> list[float] | list[str] | str | None:
    """Parse one cell as a list. Returns None if it is missing, and the cell itself if it is no list."""
    if is_missing_word(cell):
        return None
    if not _WRITTEN.fullmatch(cell):
        return cell
    if words := _QUOTED.findall(cell):
        return [word[1:-1] for word in words]
    try:
        return list(map(float, re.sub("none|null", "nan", cell.lower()).strip(" []").replace(",", " ").split()))
    except ValueError:
        return cell


def as_words(column: Column) -> Column:
    """The column as text, with the items of any lists joined by spaces."""
    if not (column := with_written_lists(column)).is_nested:
        return column
    cells = [" ".join(map(as_text, own)) if isinstance(own, list) else as_text(own) for own in column.cells.tolist()]
    return Column(column.name, strings(cells), column.row_numbers)


def item_name(name: str, place: int) -> str:
    return f"{name}[{place}]"


def as_numbers(column: Column, count: int) -> list[Column]:
    """A column for each item of the lists. A cell without a list is `count` missing numbers."""
    if column.cells.shape[1:] == (count,):
        values = np.ascontiguousarray(column.cells.T)
    else:
        values = np.full((count, len(column)), np.nan)
        for row, cell in enumerate(column.cells.tolist()):
            if not _fill(values[:, row], cell):
                shown = Column(column.name, strings([as_text(cell)]), column.row_numbers[row : row + 1])
                fault = f"which is not a list of {count:,} numbers, as in training. Mend it, or leave it empty."
                raise shown.error(0, fault)
    return [Column(item_name(column.name, place), own, column.row_numbers) for place, own in enumerate(values)]


def _flat(cell: list[object]) -> list[object]:
    """The items of nested lists, row by row."""
    if not (cell and isinstance(cell[0], list)):
        return cell
    return [item for part in cell for item in (_flat(part) if isinstance(part, list) else [part])]


def _fill(values: np.ndarray, cell: object) -> bool:
    """Copy a list into `values`, and return whether it fits. An empty cell fits, and copies nothing."""
    if not isinstance(cell, list):
        return not as_text(cell)
    cell = _flat(cell)
    try:
        if len(cell) == len(values):
            values[:] = np.array(cell, np.float64)
    except (TypeError, ValueError, OverflowError):
        return False
    return len(cell) in (0, len(values))
