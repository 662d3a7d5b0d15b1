"""Plain numbers: those written as a program would, which lose nothing as floats. Not 007, +1, 1,234 or a long id."""

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.data.cells import is_exact_as_float
from manyclass.data.numbers import MISSING_WORDS
from manyclass.data.table import Column, LocaleFormat
from manyclass.io.readers.line_bytes import NEWLINE, digit_at, number_at
from manyclass.utils.arrays import LARGEST_VALUE, frozen

_MINUS, _POINT = b"-."
_LONGEST, _EXACT_DIGITS = 32, 15
MISSING_CODES = np.array([int.from_bytes(word.encode()) for word in sorted(MISSING_WORDS) if len(word.encode()) <= 7])
_ANY_POINT, _NO_THOUSANDS, _NO_POINT = range(3)


def point_rule(locale: LocaleFormat) -> int:
    """Which decimal points a plain number may have. Unless the file has shown its sign, 1.234 may be thousands."""
    return {False: _ANY_POINT, None: _NO_THOUSANDS, True: _NO_POINT}[locale.decimal_comma]


def plain_numbers_in(cells: list[str], locale: LocaleFormat) -> np.ndarray:
    """The cells as floats: NaN for a missing one, and infinity for any other that is no plain number."""
    lines = "".join(f"{cell}\n" if len(cell) < _LONGEST and "\n" not in cell else "x\n" for cell in cells)
    values, data = np.empty(len(cells)), frozen(np.frombuffer(lines.encode(errors="replace"), np.uint8), np.uint8)
    _read_lines(data, point_rule(locale), MISSING_CODES, values)
    return values


def as_floats(column: Column) -> np.ndarray | None:
    """The column's cells as numbers, or None if that would lose anything."""
    if column.is_categorical:
        return None
    if column.kind != "T":
        return column.cells if is_exact_as_float(column) else None
    for rows in (slice(16), slice(None)):
        if np.isinf(values := plain_numbers_in(column.cells[rows].tolist(), column.locale)).any():
            return None
    return values


@inline
def plain_number_at(data: np.ndarray, start: int, rule: int) -> tuple[float, int]:
    """The plain number at `start`, or infinity; and where it ends."""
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
def word_value(data: np.ndarray, start: int, stop: int, missing: np.ndarray) -> float:
    """NaN if these bytes are a word for a missing value, in any case; otherwise infinity."""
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
    """Fill `values` with each line's plain number, NaN or infinity."""
    start = 0
    for row in range(len(values)):
        values[row], stop = plain_number_at(data, start, rule)
        if data[stop] != NEWLINE or values[row] == np.inf:
            while data[stop] != NEWLINE:
                stop += 1
            values[row] = word_value(data, start, stop, missing)
        start = stop + 1
