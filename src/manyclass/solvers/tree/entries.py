"""A table as a tree's growth sees it: one list of cells, sorted by feature and value once, and never again.

Zeros are left out, so a sparse table costs only its entries. A level is one value of one feature; missing comes last.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import element
from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**19


class Entries(NamedTuple):
    """The sorted cells, and their levels."""

    cells: np.ndarray  # a level in the high 32 bits, and a row in the low
    values: np.ndarray  # of each level
    features: np.ndarray  # of each level
    bounds: np.ndarray  # for each feature, the levels at which its positives start, its missing ones, and its end
    is_category: np.ndarray  # for each feature; a category's zeros are listed like any other value
    reach: np.ndarray  # for each feature, one over its range


@inline
def row_of(cells: np.ndarray, at: int) -> int:
    return element(cells, at) & 0xFFFFFFFF


@inline
def level_of(cells: np.ndarray, at: int) -> int:
    return element(cells, at) >> 32


@inline
def end_of(cells: np.ndarray, start: int, stop: int, level: int) -> int:
    """The first entry that has this level or a later one."""
    if start == stop or level_of(cells, start) >= level:
        return start
    while stop - start > 1:
        middle = (start + stop) >> 1
        start, stop = (middle, stop) if level_of(cells, middle) < level else (start, middle)
    return stop


def entries_of(matrix: Matrix, is_category: np.ndarray) -> Entries:
    """Sort the cells of a dense or sparse matrix."""
    n_rows, width = matrix.shape
    listed = matrix.nnz if is_sparse(matrix) else n_rows * width  # memory that is never written costs nothing
    capacity = listed + n_rows * int(is_category.sum())
    cells, values, features = np.empty(capacity, np.int64), np.empty(capacity), np.empty(capacity, np.int32)
    entries = Entries(cells, values, features, np.zeros((width, 3), np.int64), is_category, np.ones(width))
    counts = np.zeros(2, np.int64)
    for block in _sorted_columns(matrix, is_category):
        _append(entries, counts, block, n_rows)
    return entries._replace(cells=cells[: counts[0]], values=values[: counts[1]], features=features[: counts[1]])


def _sorted_columns(matrix: Matrix, is_category: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Blocks of columns: their numbers, where each starts, and the rows and values of their cells."""
    n_rows, dense = matrix.shape[0], np.arange(matrix.shape[1])
    if is_sparse(matrix):
        matrix, dense, numeric = matrix.tocsc(copy=True), dense[is_category], dense[~is_category]
        matrix.sum_duplicates()
        part = matrix[:, numeric]
        order = np.lexsort((part.data, np.arange(len(numeric)).repeat(np.diff(part.indptr))))
        rows, values = part.indices[order].astype(np.int64), part.data[order].astype(float)
        yield numeric, part.indptr.astype(np.int64), rows, values
    for some in slices(len(dense), max(8, _BLOCK_CELLS // n_rows)):
        columns = dense[some]
        block = matrix[:, columns].toarray() if is_sparse(matrix) else matrix[:, some].copy()
        block = np.array(block.T, np.float64, order="C")
        rows = block.argsort(axis=1)
        block.sort(axis=1)
        yield columns, n_rows * np.arange(len(columns) + 1), rows.ravel(), block.ravel()


@compiled
def _append(entries: Entries, counts: np.ndarray, block: tuple[np.ndarray, ...], n_rows: int) -> None:
    """Add a block of sorted columns to `entries`. `counts` has the numbers of cells and of levels so far."""
    (columns, offsets, rows, values), n_cells, n_levels = block, counts[0], counts[1]
    for number, feature in enumerate(columns):
        first_level, keeps_zeros = n_levels, entries.is_category[feature]
        positive = missing = n_levels
        low, high = (np.inf, -np.inf) if offsets[number + 1] - offsets[number] == n_rows else (0.0, 0.0)
        for at in range(offsets[number], offsets[number + 1]):
            value = values[at]
            if value == value:
                low, high = min(low, value), max(high, value)
            if value != 0 or keeps_zeros:
                last = entries.values[max(n_levels - 1, 0)]
                if n_levels == first_level or (value != last and last == last):
                    entries.values[n_levels], entries.features[n_levels] = value, feature
                    n_levels, positive, missing = n_levels + 1, positive + (value < 0), missing + (value == value)
                entries.cells[n_cells] = (n_levels - 1) << 32 | rows[at]
                n_cells += 1
        entries.bounds[feature, 0], entries.bounds[feature, 1], entries.bounds[feature, 2] = positive, missing, n_levels
        entries.reach[feature] = 1 / (high - low) if high > low else 1.0
    counts[0], counts[1] = n_cells, n_levels
