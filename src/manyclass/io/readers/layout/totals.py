"""Dropping the last rows of a table that sum up the others."""

import re
from collections.abc import Iterator

import numpy as np

from manyclass.data.numbers import is_missing_number, parse_numbers
from manyclass.data.table import Column, format_cell
from manyclass.io.file_table import FileTable
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import counted, warn

_TOTAL = (
    r"(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|summa|suma|gesamt\w*|razem|итого|всего|合計|合计|总计)"
    r"(?: general| général| result| ?\(.*\))?"
)
_NAMES_TOTAL = re.compile(rf"{_TOTAL} ?:?", re.IGNORECASE)
_NAMES_SUMMARY = re.compile(rf"(?:{_TOTAL}|average|avg|mean|count|mittelwert|moyenne) ?:?", re.IGNORECASE)
_MAX_ROWS, _MIN_ABOVE = 3, 10
_SUMMED_CELLS, _JUDGED_COLUMNS, _LONGEST_CELL = 2**19, 50, 40


def without_totals(tables: Iterator[FileTable], name: str) -> Iterator[FileTable]:
    """Yield the batches without totals at the end. Rows like totals are held back, and are data if others follow."""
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
    """The columns that may hold numbers in the rows so far, while those are few. They are parsed only when needed."""

    def __init__(self) -> None:
        self._parts, self._n_rows, self._is_whole = dict[str, list[Column]](), 0, True

    def add(self, table: FileTable) -> None:
        """Note a batch of data, and keep its columns while the table is small enough to sum."""
        self._n_rows += len(table)
        columns = table.columns[:_JUDGED_COLUMNS]
        self._is_whole = not self._parts or (self._is_whole and self._n_rows * len(columns) <= _SUMMED_CELLS)
        for column in columns if self._is_whole and len(table) else ():
            parts = self._parts.setdefault(column.name, [])
            if not column.is_nested and len(_cell(column, -1)) <= _LONGEST_CELL:
                parts.append(column)

    def totals_in(self, table: FileTable) -> int:
        """How many of the last rows are totals. There are several only if each is named so."""
        columns = table.columns[:_JUDGED_COLUMNS]
        if len(columns) < 2 or not len(table) or any(column.is_nested for column in columns):
            return 0
        n_named, max_rows = 0, min(_MAX_ROWS, len(table))
        while n_named < max_rows and _has_word(columns, -n_named - 1, _NAMES_SUMMARY):
            n_named += 1
        for count in range(max(n_named, self._is_whole), 0, -1):
            if all(self._sums_up(columns, row, count) for row in range(-count, 0)):
                return count
        return 0

    def _sums_up(self, columns: list[Column], row: int, count: int) -> bool:
        """Whether the row, counted from the end, sums up all but the last `count`."""
        n_above, names_total = self._n_rows + len(columns[0]) - count, _has_word(columns, row, _NAMES_TOTAL)
        words, n_numbers, agrees, is_beyond, has_sum = [], 0, self._is_whole, False, False
        for column in (own for own in columns if not is_missing_number(_cell(own, row))):
            if len(cell := _cell(column, row)) > _LONGEST_CELL or parse_numbers([cell], False)[1][0]:
                words.append(column)
                continue
            own, n_numbers = column.numbers(), n_numbers + 1
            above = np.concatenate([*map(Column.numbers, self._parts.get(column.name, [])), own[:-count]])
            value, known = own[row], above[np.abs(above) <= LARGEST_VALUE]
            has_sum |= (is_sum := _is_about(value, known.sum()))
            agrees &= is_sum or value in (n_above, len(known)) or _is_about(value, known.sum() / max(len(known), 1))
            is_beyond |= bool(abs(value) > 2 * np.abs(known).max(initial=0) > 0)
            if not (agrees or names_total):
                return False
        agrees, is_alone = agrees and n_numbers > 0, len(words) + n_numbers == 1
        if n_above < _MIN_ABOVE:
            is_summary = names_total and n_above > 1 and ((agrees and has_sum) or is_alone)
        elif agrees:
            is_summary = is_beyond or _has_word(columns, row, _NAMES_SUMMARY)
        else:
            is_summary = names_total and (is_beyond or is_alone)
        return is_summary and not any(_cell(own, row) in map(str.strip, own.strings()[:-count]) for own in words)


def _cell(column: Column, row: int) -> str:
    return format_cell(column.cells[row]).strip()


def _has_word(columns: list[Column], row: int, words: re.Pattern[str]) -> bool:
    return any(words.fullmatch(_cell(column, row)) for column in columns if column.kind in "TO")


def _is_about(shown: float, exact: float) -> bool:
    """Whether a cell equals a sum or mean, within its own rounding and that of the cells above."""
    decimals = len(format_cell(float(shown)).partition(".")[2])
    return bool(abs(shown - exact) <= max(0.5 * 10.0**-decimals, 1e-3 * abs(exact)))
