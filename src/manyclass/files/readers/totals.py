"""The last rows of a table that sum up the others, and so are no data."""

import re
from collections.abc import Iterator

import numpy as np

from manyclass.core.errors import counted, warn
from manyclass.features.numbers import is_gap, parse_numbers
from manyclass.features.table_input import Column, spelled
from manyclass.files.file_table import FileTable

_TOTAL = r"(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|summa|suma|gesamt\w*|razem|итого|всего|合計|合计|总计)"
_NAMES_TOTAL = re.compile(rf"{_TOTAL}(?: general| général| result| ?\(.*\))? ?:?", re.IGNORECASE)
_NAMES_OTHER = re.compile(r"(?:average|avg|mean|count|mittelwert|moyenne) ?:?", re.IGNORECASE)
_MOST_ROWS, _LEAST_ABOVE = 3, 10
_SUMMED_CELLS, _JUDGED_COLUMNS, _LONGEST_CELL = 2**19, 50, 40


def without_totals(tables: Iterator[FileTable], name: str) -> Iterator[FileTable]:
    """A file's batches. Rows that look like totals wait, and count as data if any other row follows them."""
    above, held = _Above(), list[FileTable]()
    for table in tables:
        count = above.totals_in(table)
        if count < len(table):
            for own in held:
                above.add(own)
                yield own
            held = []
        if count:
            held.append(table.take(np.arange(len(table) - count, len(table))))
            table = table.take(np.arange(len(table) - count))
        above.add(table)
        yield table
    if held:
        warn(f"{name}: skipped {counted(sum(map(len, held)), 'row')} of totals at the end.")


class _Above:
    """The columns of numbers in the rows so far, while those are few. They are parsed only if a row may sum them."""

    def __init__(self) -> None:
        self._parts, self._n_rows, self._is_whole = dict[str, list[Column]](), 0, True

    def add(self, table: FileTable) -> None:
        self._n_rows += len(table)
        columns = table.columns[:_JUDGED_COLUMNS]
        self._is_whole = not self._parts or (self._is_whole and self._n_rows * len(columns) <= _SUMMED_CELLS)
        for column in columns if self._is_whole and len(table) else ():
            parts = self._parts.setdefault(column.name, [])
            if column.cells.ndim == 1 and not column.is_nested and _is_number_or_gap(_cells(column, 1)[0]):
                parts.append(column)

    def totals_in(self, table: FileTable) -> int:
        """How many of the last rows are totals. There are several only if each is named so."""
        columns = table.columns[:_JUDGED_COLUMNS]
        if len(columns) < 2 or not len(table) or any(column.is_nested for column in columns):
            return 0
        rows = list(zip(*(_cells(column, _MOST_ROWS) for column in columns), strict=True))
        n_named = next((count for count, row in enumerate(reversed(rows)) if not _is_named(row)), len(rows))
        if not (n_named or self._is_whole):
            return 0
        for count in range(max(n_named, 1), 0, -1):
            if all(self._sums_up(columns, rows[back], back, count) for back in range(-count, 0)):
                return count
        return 0

    def _sums_up(self, columns: list[Column], row: tuple[str, ...], back: int, count: int) -> bool:
        """Whether the row, `back` from the end, sums up all but the last `count`."""
        n_above, names_total = self._n_rows + len(columns[0]) - count, any(map(_NAMES_TOTAL.fullmatch, row))
        filled = [(column, cell) for column, cell in zip(columns, row, strict=True) if not is_gap(cell)]
        numbers = [column for column, cell in filled if _is_number_or_gap(cell)]
        agrees, is_beyond, has_sum = self._is_whole and bool(numbers), False, False
        for column in numbers:
            own = _numbers(column)
            above = np.concatenate([*map(_numbers, self._parts.get(column.name, [])), own[:-count]])
            value, known = own[back], above[np.isfinite(above)]
            has_sum |= (is_sum := _is_about(value, known.sum()))
            agrees &= is_sum or value in (n_above, len(known)) or _is_about(value, known.sum() / max(len(known), 1))
            is_beyond |= bool(abs(value) > 2 * np.abs(known).max(initial=0) > 0)
            if not (agrees or names_total):
                return False
        if n_above < _LEAST_ABOVE:
            is_summary = names_total and n_above > 1 and ((agrees and has_sum) or len(filled) == 1)
        else:
            is_summary = (agrees and (is_beyond or _is_named(row))) or (names_total and (is_beyond or len(filled) == 1))
        words = (pair for pair in filled if not _is_number_or_gap(pair[1]))
        return is_summary and not any(cell in map(str.strip, column.strings()[:-count]) for column, cell in words)


def _cells(column: Column, count: int) -> list[str]:
    """The last few."""
    return [cell.strip() for cell in column.take(np.arange(max(len(column) - count, 0), len(column))).strings()]


def _is_named(row: tuple[str, ...]) -> bool:
    return any(_NAMES_TOTAL.fullmatch(cell) or _NAMES_OTHER.fullmatch(cell) for cell in row)


def _is_number_or_gap(cell: str) -> bool:
    return len(cell) <= _LONGEST_CELL and not parse_numbers([cell], False)[1][0]


def _numbers(column: Column) -> np.ndarray:
    return column.parsed_numbers()[0] if column.plain_numbers is None else column.plain_numbers.astype(np.float64)


def _is_about(shown: float, exact: float) -> bool:
    """Within the rounding of the cell, and of those that were summed."""
    decimals = len(spelled(float(shown)).partition(".")[2])
    return bool(abs(shown - exact) <= max(0.5 * 10.0**-decimals, 1e-3 * abs(exact)))
