"""Sums over features for every pair of some dense rows and some others: a matrix product, or its like for distances.

The others are packed in panels of sixteen, feature by feature. Each sum runs over the features in order, in a lane of
its own, so no value depends on which rows were computed with it.
"""

import numpy as np

from manyclass.compute.compile import HAS_WIDE_REGISTERS, as_int, compiled, inline
from manyclass.compute.lane_math import absolute
from manyclass.compute.lanes import WIDTH, Lanes, element, load, splat, store

PRODUCT, SQUARED_DISTANCE, ABSOLUTE_DISTANCE = range(3)

# Sixteen sums keep two multiply-add units busy. Narrower registers have room for four.
_ROWS, _PANELS = (8, 2) if HAS_WIDE_REGISTERS else (4, 1)


@inline
def _with_term(term: int, sums: Lanes, x: float, others: Lanes) -> Lanes:
    if term == PRODUCT:
        return sums + x * others
    difference = others - x
    return sums + difference * difference if term == SQUARED_DISTANCE else sums + absolute(difference)


@inline
def _sum_tiles(term: int, pairs: tuple[np.ndarray, ...], start: int, stop: int, target: tuple) -> None:
    (values, members, panels), (out, places, shift) = pairs, target
    width, last = values.shape[1], len(members) - 1
    for column in range(start, stop, _PANELS * WIDTH):
        is_double = _PANELS == 2 and column + WIDTH < stop
        left, right = column * width, (column + WIDTH * is_double) * width
        for at in range(0, len(members), _ROWS):
            r0, r1 = members[at] * width, members[min(at + 1, last)] * width
            r2, r3 = members[min(at + 2, last)] * width, members[min(at + 3, last)] * width
            r4, r5 = members[min(at + 4, last)] * width, members[min(at + 5, last)] * width
            r6, r7 = members[min(at + 6, last)] * width, members[min(at + 7, last)] * width
            a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = b0 = b1 = b2 = b3 = b4 = b5 = b6 = b7 = splat(0.0)
            for feature in range(width):
                u, v = load(panels, left + feature * WIDTH), load(panels, right + feature * WIDTH)
                x0, x1 = element(values, r0 + feature), element(values, r1 + feature)
                x2, x3 = element(values, r2 + feature), element(values, r3 + feature)
                a0, a1 = _with_term(term, a0, x0, u), _with_term(term, a1, x1, u)
                a2, a3 = _with_term(term, a2, x2, u), _with_term(term, a3, x3, u)
                if HAS_WIDE_REGISTERS:
                    b0, b1 = _with_term(term, b0, x0, v), _with_term(term, b1, x1, v)
                    b2, b3 = _with_term(term, b2, x2, v), _with_term(term, b3, x3, v)
                    x4, x5 = element(values, r4 + feature), element(values, r5 + feature)
                    x6, x7 = element(values, r6 + feature), element(values, r7 + feature)
                    a4, b4 = _with_term(term, a4, x4, u), _with_term(term, b4, x4, v)
                    a5, b5 = _with_term(term, a5, x5, u), _with_term(term, b5, x5, v)
                    a6, b6 = _with_term(term, a6, x6, u), _with_term(term, b6, x6, v)
                    a7, b7 = _with_term(term, a7, x7, u), _with_term(term, b7, x7, v)
            tile = (a0, b0), (a1, b1), (a2, b2), (a3, b3), (a4, b4), (a5, b5), (a6, b6), (a7, b7)
            for row, sums in enumerate(tile):
                if row < min(_ROWS, len(members) - at):
                    store(out, element(places, at + row) + shift + column, sums[0])
                    if is_double:
                        store(out, element(places, at + row) + shift + column + WIDTH, sums[1])


@compiled
def sum_tiles(term: int, pairs: tuple[np.ndarray, ...], start: int, stop: int, target: tuple) -> None:
    """Write row `members[i]` against packed row j to `places[i] + shift + j`, for panels from `start` to `stop`.

    `pairs` is `(values, members, panels)`, and `target` is `(out, places, shift)`.
    """
    if term == PRODUCT:  # a copy of the loop for each term
        _sum_tiles(as_int(PRODUCT), pairs, start, stop, target)
    elif term == SQUARED_DISTANCE:
        _sum_tiles(as_int(SQUARED_DISTANCE), pairs, start, stop, target)
    else:
        _sum_tiles(as_int(ABSOLUTE_DISTANCE), pairs, start, stop, target)
