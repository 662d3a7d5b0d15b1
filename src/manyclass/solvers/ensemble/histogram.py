"""Histograms of a node: for each bin of a column, the sum of its rows' sketches.

A sketch is eight numbers: seven projections of the row's gradient, and its mass (its Hessian, or its weight). So one
vector addition serves any number of classes.

A node with few rows merges neighbouring bins into slots, from a random start. It then scans few slots, and over many
trees every threshold gets its turn. Slot 0 is always that of missing values alone.
"""

import numpy as np

from manyclass.compute.compile import as_int, inline, keep_apart
from manyclass.compute.lanes import HALF, Lanes, element, load_half, prefetch, splat, store_half
from manyclass.solvers.ensemble.sampling import AHEAD, CACHED_ROWS

GROUP = 4  # columns that share a pass over the rows
MASS = HALF - 1  # the lane of a sketch that holds it
SLOTS_STRIDE = 264 * HALF  # between the histograms of a group; at 256 slots they would contend for the same cache sets
TWIN = GROUP * SLOTS_STRIDE + 40 * HALF  # from a histogram to its twin
MAX_SHIFT = 4


def _slot_table() -> np.ndarray:
    """Row `2**shift + jitter` gives each bin's slot, times `HALF`, where slots are `2**shift` bins wide.

    Row 0 gives slot 0 to all.
    """
    table = np.zeros((2 << MAX_SHIFT, 256), np.uint16)
    for row in range(1, len(table)):
        width = 1 << row.bit_length() - 1
        table[row, 1:] = HALF * (1 + (np.arange(255) + row - width) // width)
    return table


SLOTS = _slot_table()


@inline
def fill_histograms(
    histograms: np.ndarray,
    cells: np.ndarray,
    sketches: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    columns: np.ndarray,
    grids: np.ndarray,
    twin: int,
) -> None:
    """Add `rows[start:stop]` to the histograms of four `columns`, whose slots are the rows `grids` of `SLOTS`.

    Every other row is added `twin` further on, so that rows of a common bin need not wait for each other.
    """
    keep_apart()
    a, b, c, d, stride, base = columns[0], columns[1], columns[2], columns[3], cells.shape[1], 0
    of_a, of_b, of_c, of_d = SLOTS[grids[0]], SLOTS[grids[1]], SLOTS[grids[2]], SLOTS[grids[3]]
    is_large = len(cells) > CACHED_ROWS
    for at in range(start, stop):
        if is_large:
            ahead = as_int(element(rows, min(at + AHEAD, stop - 1)))
            prefetch(sketches, ahead * HALF)
            prefetch(cells, ahead * stride + a)
            prefetch(cells, ahead * stride + d)
        row, base = as_int(element(rows, at)), base ^ twin
        sketch, cell = load_half(sketches, row * HALF), row * stride
        first = base + element(of_a, element(cells, cell + a))
        second = base + element(of_b, element(cells, cell + b)) + SLOTS_STRIDE
        third = base + element(of_c, element(cells, cell + c)) + 2 * SLOTS_STRIDE
        fourth = base + element(of_d, element(cells, cell + d)) + 3 * SLOTS_STRIDE
        store_half(histograms, first, load_half(histograms, first) + sketch)
        store_half(histograms, second, load_half(histograms, second) + sketch)
        store_half(histograms, third, load_half(histograms, third) + sketch)
        store_half(histograms, fourth, load_half(histograms, fourth) + sketch)


@inline
def take_slot(histograms: np.ndarray, at: int, twin: int) -> Lanes:
    """The sums of a slot and its twin, which are cleared for the next node."""
    sums = load_half(histograms, at)
    store_half(histograms, at, splat(0))
    if twin:
        sums += load_half(histograms, at + twin)
        store_half(histograms, at + twin, splat(0))
    return sums


@inline
def bin_range(cells: np.ndarray, rows: np.ndarray, start: int, stop: int, column: int) -> tuple[int, int]:
    """The lowest and highest bin of `rows[start:stop]`, missing values aside. If all are missing, that is (1, 1)."""
    below, high = 255, 1
    for at in range(start, stop):
        found = as_int(element(cells, element(rows, at) * cells.shape[1] + column))
        below, high = min(below, found - 1 & 255), max(high, found)
    return min(below + 1, high), high
