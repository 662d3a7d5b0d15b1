"""Sparse rows cut down to the columns that they use, so that a small batch costs little in a wide model."""

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import element
from manyclass.compute.sparse import SparseRows
from manyclass.utils.arrays import frozen


def on_own_columns(rows: SparseRows, width: int, constant: float) -> tuple[SparseRows, np.ndarray]:
    """The rows, each ending in `constant`, and the old number of each new column. The constant's is `width`."""
    is_used = np.zeros(width + 1, bool)
    is_used[width] = True
    _mark(rows, is_used)
    used, places = np.flatnonzero(is_used), np.empty(width + 1, np.int32)
    places[used] = np.arange(len(used))
    offsets = rows.offsets + np.arange(len(rows.offsets))
    columns, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
    _renumber(rows, places, float(constant), columns, values)
    return SparseRows(frozen(offsets, np.int64), frozen(columns, np.int32), frozen(values, np.float32)), used


@compiled
def _mark(rows: SparseRows, is_used: np.ndarray) -> None:
    for at in range(rows.offsets[-1]):
        is_used[np.uint32(element(rows.columns, at))] = True


@compiled
def _renumber(rows: SparseRows, places: np.ndarray, constant: float, columns: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(rows.offsets) - 1):
        stop = rows.offsets[row + 1]
        for at in range(rows.offsets[row], stop):
            columns[np.uint64(at + row)] = element(places, element(rows.columns, at))
            values[np.uint64(at + row)] = element(rows.values, at)
        columns[stop + row], values[stop + row] = places[-1], constant
