"""Columns that hold many values, as lists and sparse features do, turned into the columns that a model reads."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from manyclass.core.errors import quoted
from manyclass.core.inputs import check_memory
from manyclass.features.sparse import SparseColumn
from manyclass.features.table_input import Column
from manyclass.files import limits
from manyclass.files.file_table import FileTable
from manyclass.files.readers.cells import as_text, strings
from manyclass.solvers.choice import is_sparse_enough


def for_training(column: Column) -> list[Column]:
    """Features that are seldom zero become columns, scaled like a table's. So do lists of equally many numbers."""
    if isinstance(column, SparseColumn):
        if (indices := dense_indices(column, column.used, column.cells.nnz, len(column))) is None:
            return [column]
        check_memory(16 * len(column) * len(indices), f"A table of {len(indices):,} columns", "Use fewer rows.")
        return column.columns_at(indices)
    if not column.is_nested:
        return [column]
    rows = [cell for cell in column.cells[:100].tolist() if isinstance(cell, list) and cell]
    if not rows or not all(type(item) in (int, float) or item is None for row in rows for item in row):
        return [as_words(column)]
    has_fractions = any(isinstance(item, float) and not item.is_integer() for row in rows for item in row)
    if not has_fractions and len({len(cell) for cell in column.cells.tolist() if isinstance(cell, list)}) > 1:
        return [as_words(column)]  # numbers that name things, such as a basket's products
    return as_numbers(column, len(rows[0]))


def dense_indices(column: SparseColumn, used: np.ndarray, n_entries: int, n_rows: int) -> np.ndarray | None:
    """The features to make columns of, or None if they are better left sparse."""
    indices = used if column.names is None else np.arange(len(column.names))
    is_sparse = not 0 < len(indices) <= limits.COLUMNS.most or is_sparse_enough(n_entries, n_rows, len(indices))
    return None if is_sparse else indices


def as_words(column: Column) -> Column:
    cells = [
        " ".join(map(as_text, cell)) if isinstance(cell, list) else as_text(cell) for cell in column.cells.tolist()
    ]
    return Column(column.name, strings(cells), column.row_numbers)


def item_name(name: str, place: int) -> str:
    return f"{name}[{place}]"


def as_numbers(column: Column, count: int) -> list[Column]:
    """A cell without a list is `count` missing numbers."""
    limits.COLUMNS.check(count, f"Column {quoted(column.name)}")
    if column.cells.shape[1:] == (count,):
        values = np.ascontiguousarray(column.cells.T)
    else:
        values = np.full((count, len(column)), np.nan)
        for row, cell in enumerate(column.cells.tolist()):
            if cell is not None and cell != "" and cell != [] and not _fill(values[:, row], cell):
                shown = Column(column.name, strings([as_text(cell)]), column.row_numbers[row : row + 1])
                raise shown.error(
                    0, f"which is not a list of {count:,} numbers, as in training. Mend it, or leave it empty."
                )
    return [Column(item_name(column.name, place), own, column.row_numbers) for place, own in enumerate(values)]


def _fill(values: np.ndarray, cell: Any) -> bool:
    if not isinstance(cell, list) or len(cell) != len(values):
        return False
    try:
        values[:] = np.array(cell, np.float64)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def with_own_columns(table: FileTable, names: Iterable[str]) -> FileTable:
    """Those of `names` that are sparse features also get a column each."""
    if (sparse := table.sparse) is None:
        return table
    indices = sparse.indices_of(name for name in names if table.find(name) is None)
    return replace(table, columns=[*table.columns, *sparse.columns_at(np.unique(indices[indices >= 0]))])


def without_features(column: SparseColumn, names: Iterable[str]) -> SparseColumn:
    if not len(dropped := (found := column.indices_of(names))[found >= 0]):
        return column
    if column.names is None:
        cells = column.cells.copy()
        cells.data[np.isin(cells.indices, dropped)] = 0
        cells.eliminate_zeros()
        return replace(column, cells=cells)
    kept = np.setdiff1d(np.arange(len(column.names)), dropped)
    return replace(column, cells=column.chosen(kept), names=tuple(column.names[at] for at in kept))
