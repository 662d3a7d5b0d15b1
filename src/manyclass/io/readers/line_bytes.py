"""Steps shared by the compiled readers. They walk over UTF-8 lines, whose final newline stops every loop."""

import numpy as np

from manyclass.compute.compile import as_int, inline

NEWLINE, SPACE, _TAB = b"\n \t"
_ZERO, _POINT, _MINUS, _PLUS, _SMALL_E = b"0.-+e"
_POWERS = 10.0 ** np.arange(309)
_FULL = 10**17  # further digits would overflow, and are beyond a float64's


@inline
def is_space(byte: int) -> bool:
    return (byte == SPACE) | (byte == _TAB)


@inline
def digit_at(data: np.ndarray, at: int) -> int:
    """The value of the digit at this byte, or over 9 if it is none."""
    return (as_int(data[np.uint64(at)]) - _ZERO) & 0xFF


@inline
def number_at(data: np.ndarray, at: int) -> tuple[float, int]:
    """Parse a float: its value, or NaN, and its end. It is rounded exactly up to 15 digits and 22 places."""
    is_negative = data[at] == _MINUS
    at += as_int(is_negative or data[at] == _PLUS)
    start, digits, scale = at, 0, 0
    while digit_at(data, at) <= 9:
        if digits < _FULL:
            digits = 10 * digits + digit_at(data, at)
        else:
            scale += 1
        at += 1
    if data[at] == _POINT:
        start, at = start + 1, at + 1
        while digit_at(data, at) <= 9:
            if digits < _FULL:
                digits, scale = 10 * digits + digit_at(data, at), scale - 1
            at += 1
    if at == start:
        return np.nan, at
    if data[at] | 0x20 == _SMALL_E:
        sign = -1 if data[at + 1] == _MINUS else 1
        start = at = at + 1 + as_int(sign < 0 or data[at + 1] == _PLUS)
        exponent = 0
        while digit_at(data, at) <= 9:
            exponent, at = min(10 * exponent + digit_at(data, at), 10**9), at + 1
        if at == start:
            return np.nan, at
        scale += sign * exponent
    value = digits / _POWERS[min(-scale, 308)] if scale <= 0 else digits * _POWERS[min(scale, 100)]
    return -value if is_negative else value, at


def lines_in(data: np.ndarray) -> np.ndarray:
    """Decode newline-terminated lines as an array of Python strings."""
    if len(data) and data.max() == NEWLINE and data.min() == NEWLINE:
        return np.full(len(data), "", dtype=object)
    lines = str(data.data, "utf-8").split("\n")
    return np.fromiter(lines, object, len(lines) - 1)
