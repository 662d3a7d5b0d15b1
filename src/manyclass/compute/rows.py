"""Sparse rows as kernels see them, and the two things a solver does with one: score it, and add it."""

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import maximum, minimum
from manyclass.compute.lanes import WIDTH, Lanes, element, load, prefetch, splat, store
from manyclass.compute.sparse import CSR, Matrix, SparseRows, is_sparse, kernel_rows
from manyclass.utils.arrays import frozen

_AHEAD = 16  # entries of a row, between asking for their weights and using them
_MIX, _REMIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's


def sparse_rows(matrix: Matrix) -> SparseRows:
    """A matrix's rows in float32. Those of a dense one have every column."""
    if not is_sparse(matrix):
        count, width = matrix.shape
        columns = np.tile(np.arange(width, dtype=np.int32), count)
        matrix = CSR(matrix.reshape(-1), columns, width * np.arange(count + 1), matrix.shape)
    return kernel_rows(matrix, np.float32)


@inline
def prefetch_row(rows: SparseRows, row: int) -> None:
    """Start fetching a row. They come in random order, so the processor cannot guess the next."""
    start = rows.offsets[row]
    for at in range(start, min(rows.offsets[row + 1] + WIDTH - 1, start + 16 * WIDTH), WIDTH):
        prefetch(rows.columns, at)
        prefetch(rows.values, at)


@inline
def _term(rows: SparseRows, at: int, weights: np.ndarray, stride: int, first: int) -> Lanes:
    return element(rows.values, at) * load(weights, element(rows.columns, at) * stride + first)


@inline
def row_scores(rows: SparseRows, row: int, weights: np.ndarray, stride: int, first: int) -> Lanes:
    """The row times sixteen columns of `weights`, from `first` on; `stride` is the width of `weights`."""
    at, stop = rows.offsets[row], rows.offsets[row + 1]
    a = b = c = d = splat(0.0)  # four sums, so that an addition need not wait for the one before
    while at + 4 <= stop:
        a += _term(rows, at, weights, stride, first)
        b += _term(rows, at + 1, weights, stride, first)
        c += _term(rows, at + 2, weights, stride, first)
        d += _term(rows, at + 3, weights, stride, first)
        at += 4
    while at < stop:
        a += _term(rows, at, weights, stride, first)
        at += 1
    return (a + b) + (c + d)


@inline
def store_scores(rows: SparseRows, row: int, weights: np.ndarray, intercept: np.ndarray, scores: np.ndarray) -> None:
    """Write the row times `weights`, plus `intercept`. Memory serves neighbouring vectors best in pairs."""
    stride, start, stop = len(intercept), rows.offsets[row], rows.offsets[row + 1]
    for first in range(0, stride - WIDTH, 2 * WIDTH):
        low = high = splat(0.0)
        for at in range(start, stop):
            if at + _AHEAD < stop:
                coming = element(rows.columns, at + _AHEAD) * stride + first
                prefetch(weights, coming)
                prefetch(weights, coming + WIDTH)
            low += _term(rows, at, weights, stride, first)
            high += _term(rows, at, weights, stride, first + WIDTH)
        store(scores, first, low + load(intercept, first))
        store(scores, first + WIDTH, high + load(intercept, first + WIDTH))
    if stride % (2 * WIDTH):
        last = stride - WIDTH
        store(scores, last, row_scores(rows, row, weights, stride, last) + load(intercept, last))


@inline
def fill_scores(rows: SparseRows, start: int, stop: int, weights: np.ndarray, scores: np.ndarray) -> None:
    """`scores = X[start:stop] @ weights`, for widths that are whole vectors."""
    stride = weights.shape[1]
    for row in range(start, stop):
        for first in range(0, stride, WIDTH):
            store(scores, (row - start) * stride + first, row_scores(rows, row, weights, stride, first))


@compiled
def score_rows(rows: SparseRows, start: int, weights: np.ndarray, scores: np.ndarray) -> None:
    """`fill_scores` for Python, of as many rows as `scores` has."""
    fill_scores(rows, start, start + len(scores), weights, scores)


@inline
def shrunk(values: Lanes, threshold: float | np.float32) -> Lanes:
    """Each value moved towards zero by `threshold`, and no further."""
    return values - minimum(maximum(values, -threshold), threshold)


@inline
def shrunk_row_scores(
    rows: SparseRows, row: int, sums: np.ndarray, stride: int, first: int, threshold: float | np.float32
) -> Lanes:
    """As `row_scores`, for the weights `shrunk(sums, threshold)`."""
    scores = splat(0.0)
    for at in range(rows.offsets[row], rows.offsets[row + 1]):
        scores += element(rows.values, at) * shrunk(load(sums, element(rows.columns, at) * stride + first), threshold)
    return scores


@inline
def add_row(rows: SparseRows, row: int, weights: np.ndarray, stride: int, first: int, step: Lanes) -> None:
    """Add the row, times `step`, to the same sixteen columns."""
    for at in range(rows.offsets[row], rows.offsets[row + 1]):
        where = element(rows.columns, at) * stride + first
        store(weights, where, load(weights, where) + element(rows.values, at) * step)


@compiled
def _add_rows(rows: SparseRows, members: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> None:
    stride = weights.shape[1]
    for row in members:
        for first in range(0, stride, WIDTH):
            add_row(rows, row, weights, stride, first, load(steps, row * stride + first))


def add_rows(rows: SparseRows, steps: np.ndarray, weights: np.ndarray) -> None:
    """`weights += X.T @ steps`, for widths that are whole vectors."""
    if steps.any():
        _add_rows(rows, np.flatnonzero(steps.any(axis=1)), steps, weights)


@inline
def mixed(bits: np.uint64) -> np.uint64:
    """A 64-bit hash. With fewer rounds, sums of hashes collide where round values change columns."""
    bits = (bits ^ bits >> np.uint64(30)) * _MIX
    bits = (bits ^ bits >> np.uint64(27)) * _REMIX
    return bits ^ bits >> np.uint64(31)


@compiled
def _profile(rows: SparseRows, cells: np.ndarray, norms: np.ndarray, fingerprints: np.ndarray) -> None:
    """Fill `norms`, and `fingerprints` unless it is empty. `cells` is zeros, in which repeated columns add up."""
    for row in range(len(norms)):
        start, stop = rows.offsets[row], rows.offsets[row + 1]
        for at in range(start, stop):
            cells[np.uint32(element(rows.columns, at))] += element(rows.values, at)
        norm, fingerprint = 0.0, np.uint64(0)
        for at in range(start, stop):
            column = np.uint32(element(rows.columns, at))
            value = cells[column]
            cells[column] = 0
            norm += value * value
            if len(fingerprints) and value != 0:
                fingerprint += mixed(np.uint64(column) << np.uint64(32) | np.uint64(np.float32(value).view(np.uint32)))
        norms[row] = norm
        if len(fingerprints):
            fingerprints[row] = fingerprint


def profile_rows(rows: SparseRows, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared norm, and a 64-bit hash that equal rows share however their entries are stored."""
    count = len(rows.offsets) - 1
    norms, fingerprints = np.empty(count), np.empty(count, np.uint64)
    _profile(rows, np.zeros(n_columns, np.float32), norms, fingerprints)
    return norms, fingerprints


def squared_norms(rows: SparseRows, n_columns: int) -> np.ndarray:
    norms = np.empty(len(rows.offsets) - 1)
    _profile(rows, np.zeros(n_columns, np.float32), norms, np.empty(0, np.uint64))
    return norms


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
