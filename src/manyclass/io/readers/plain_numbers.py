"""Cells that are numbers as a program writes them, and so lose nothing as floats: no 007, +1, 1,234 or long id.

A missing cell gives NaN, and any other infinity.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.data.numbers import MISSING_WORDS
from manyclass.data.table import Column, LocaleFormat
from manyclass.io.readers.line_bytes import NEWLINE, SPACE, digit_at, number_at
from manyclass.utils.arrays import LARGEST_VALUE, frozen

_QUOTE, _RETURN, _MINUS, _POINT = b'"\r-.'
_LONGEST, _EXACT_DIGITS, _EXACT = 32, 15, 2**53
_MISSING = np.array([int.from_bytes(word.encode()) for word in sorted(MISSING_WORDS) if len(word.encode()) <= 7])
_ANY_POINT, _NO_THOUSANDS, _NO_POINT = range(3)


class Grid(NamedTuple):
    """`values` is columns by rows. `spans` has each row's cells, as their first byte and the one past their last."""

    values: np.ndarray
    spans: np.ndarray


def point_rule(locale: LocaleFormat) -> int:
    """Unless the file has shown its decimal sign, 1.234 may be over a thousand."""
    return {False: _ANY_POINT, None: _NO_THOUSANDS, True: _NO_POINT}[locale.decimal_comma]


def plain_numbers_in(cells: list[str], locale: LocaleFormat) -> np.ndarray:
    lines = "".join(f"{cell}\n" if len(cell) < _LONGEST and "\n" not in cell else "x\n" for cell in cells)
    values, data = np.empty(len(cells)), frozen(np.frombuffer(lines.encode(errors="replace"), np.uint8), np.uint8)
    _read_lines(data, point_rule(locale), _MISSING, values)
    return values


def as_floats(column: Column) -> np.ndarray | None:
    """If nothing is lost by it."""
    if column.is_categorical or column.kind not in "iufT":
        return None
    if column.kind != "T":
        return column.cells if column.kind == "f" or (np.abs(column.cells) <= _EXACT).all() else None
    for rows in (slice(16), slice(None)):
        if np.isinf(values := plain_numbers_in(column.cells[rows].tolist(), column.locale)).any():
            return None
    return values


def scan_grid(data: np.ndarray, separator: str, locale: LocaleFormat, grid: Grid) -> bool:
    """Whether each line was one row of the grid's width, with more than a lone cell and no quote inside a cell."""
    return _scan(data, ord(separator), point_rule(locale), _MISSING, grid)


@inline
def _plain(data: np.ndarray, start: int, rule: int) -> tuple[float, int]:
    """The number that starts here, or infinity; and where it ends."""
    value, stop = number_at(data, start)
    first = point = start + as_int(data[start] == _MINUS)
    while digit_at(data, point) <= 9:
        point += 1
    has_zero, has_point = digit_at(data, first) == 0, data[point] == _POINT
    is_odd = (point == first) | (has_zero & (point - first > 1)) | (point - first > _EXACT_DIGITS)
    if rule != _ANY_POINT and has_point:
        is_odd |= rule == _NO_POINT or (not has_zero and point - first <= 3 and stop - point == 4)
    return np.inf if is_odd or not abs(value) <= LARGEST_VALUE else value, stop


@inline
def _word(data: np.ndarray, start: int, stop: int, missing: np.ndarray) -> float:
    if stop - start <= 7 and (stop == start or data[start] != 0):  # a leading NUL would leave no trace in the word
        word = 0
        for at in range(start, stop):
            word = word << 8 | data[at] + 32 * (65 <= data[at] <= 90)
        for known in missing:
            if word == known:
                return np.nan
    return np.inf


@compiled
def _read_lines(data: np.ndarray, rule: int, missing: np.ndarray, values: np.ndarray) -> None:
    start = 0
    for row in range(len(values)):
        values[row], stop = _plain(data, start, rule)
        if data[stop] != NEWLINE or values[row] == np.inf:
            while data[stop] != NEWLINE:
                stop += 1
            values[row] = _word(data, start, stop, missing)
        start = stop + 1


@compiled
def _scan(data: np.ndarray, separator: int, rule: int, missing: np.ndarray, grid: Grid) -> bool:
    (values, spans), at = grid, 0
    for row in range(len(spans)):
        n_filled = 0
        for column in range(len(values)):
            if at >= len(data):
                return False
            while data[at] == SPACE:
                at += 1
            is_quoted = data[at] == _QUOTE
            start, closer = at + as_int(is_quoted), _QUOTE if is_quoted else separator
            value, stop = _plain(data, start, rule)
            if value == np.inf or not (data[stop] == closer or data[stop] == NEWLINE or data[stop] == _RETURN):
                while data[stop] != closer and data[stop] != NEWLINE and data[stop] != _RETURN:
                    stop += 1
                value = _word(data, start, stop, missing)
            if is_quoted and data[stop] != _QUOTE:
                return False
            values[column, row], spans[row, column, 0], spans[row, column, 1] = value, start, stop
            n_filled += as_int(stop > start and data[start] > SPACE)
            at = stop + as_int(is_quoted)
            is_last = column == len(values) - 1
            at += as_int(is_last and data[at] == _RETURN)
            if data[at] != (NEWLINE if is_last else separator):
                return False
            at += 1
        if n_filled < 2:
            return False
    return at == len(data)
