"""Kernel values and distances between two sets of rows, dense or sparse, a block at a time, as float32 points.

A value is `link(scale * sum + offset)`, where the sum runs over the features' products, or their squared or absolute
differences. Dense distances are taken feature by feature, not from products and norms: that keeps near rows exact in
float32, and costs no more where a processor adds and multiplies in separate units.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.distance.tiles import ABSOLUTE_DISTANCE, PRODUCT, SQUARED_DISTANCE, sum_tiles
from manyclass.compute.lane_math import exp
from manyclass.compute.lanes import WIDTH, add_to, aligned_zeros, element, in_panels, load, padded, splat, store
from manyclass.compute.moments import Moments
from manyclass.compute.rows import profile_rows, sparse_rows
from manyclass.compute.sparse import Matrix, SparseRows, as_csr, as_dense, canonical, is_sparse, transpose
from manyclass.utils.arrays import chunks, frozen

GIVEN = 3  # in place of a term: the dense rows hold the sums already
EXPONENTIAL = -1  # in place of a power

_CHUNK, _STRIP = 64, 1024  # rows and columns whose sums wait in the processor's cache for their link
_NO_DENSE, _NO_SPARSE = frozen(np.zeros((0, 0)), np.float32), sparse_rows(np.zeros((0, 0)))
_BLOCK_CELLS = 2**17


class Measure(NamedTuple):
    """A kernel or distance: what is summed, and the link from the sum to the value."""

    term: int
    scale: float = 1.0
    offset: float = 0.0
    power: int = 1


class Rows(NamedTuple):
    """The first set. One of `dense` and `sparse` is empty. `sizes` is each sparse row's sum against a row of zeros."""

    dense: np.ndarray
    sparse: SparseRows
    sizes: np.ndarray


class Others(NamedTuple):
    """The second set, padded to whole vectors: in panels, by feature if sparse, or as columns of a given kernel."""

    panels: np.ndarray
    postings: SparseRows
    given: np.ndarray
    sizes: np.ndarray


def rows_of(matrix: Matrix, measure: Measure) -> Rows:
    """A matrix as the first set. A sparse one must not repeat a column within a row."""
    if is_sparse(matrix):
        return Rows(_NO_DENSE, sparse_rows(matrix), _sizes(matrix, measure))
    return Rows(frozen(matrix, np.float32), _NO_SPARSE, np.zeros(0))


def others_of(matrix: Matrix, measure: Measure) -> Others:
    """A matrix as the second set."""
    given, sizes = np.zeros(0, np.int64), np.zeros(padded(matrix.shape[0]))
    if not is_sparse(matrix):
        return Others(in_panels(matrix), _NO_SPARSE, given, sizes)
    sizes[: matrix.shape[0]] = _sizes(matrix, measure)
    return Others(aligned_zeros(0, 0, 0), sparse_rows(transpose(matrix)), given, sizes)


def _sizes(matrix: Matrix, measure: Measure) -> np.ndarray:
    _sum_sizes(sparse_rows(matrix), measure.term == ABSOLUTE_DISTANCE, sizes := np.empty(matrix.shape[0]))
    return sizes


@compiled
def _sum_sizes(rows: SparseRows, is_absolute: bool, sizes: np.ndarray) -> None:
    """Sum each row's terms in the order of `_sum_sparse`, so that a row lies at no distance from its copy."""
    for row in range(len(sizes)):
        size = 0.0
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            value = np.float64(element(rows.values, at))
            size += abs(value) if is_absolute else value * value
        sizes[row] = size


def given_columns(columns: np.ndarray) -> Others:
    given = np.pad(columns.astype(np.int64), (0, -len(columns) % WIDTH))
    return Others(aligned_zeros(0, 0, 0), _NO_SPARSE, given, np.zeros(len(given)))


def block(rows: Rows, members: np.ndarray, others: Others, measure: Measure) -> np.ndarray:
    """The values of the rows `members` against all the others, padding included."""
    width = len(others.sizes)
    out, places = aligned_zeros(len(members), width), width * np.arange(len(members))
    fill(rows, members.astype(np.int64), others, 0, width, measure, out.reshape(-1), places, 0, scratch_for(others))
    return out


def scratch_for(others: Others) -> np.ndarray:
    return np.zeros(len(others.sizes))


@compiled
def fill(
    rows: Rows,
    members: np.ndarray,
    others: Others,
    start: int,
    stop: int,
    measure: Measure,
    out: np.ndarray,
    places: np.ndarray,
    shift: int,
    scratch: np.ndarray,
) -> None:
    """Write row `members[i]` against other j to `places[i] + shift + j`, for whole vectors from `start` to `stop`."""
    if measure.term == GIVEN or len(rows.dense) == 0:
        for at in range(len(members)):
            first = places[at] + shift
            if measure.term == GIVEN:
                for other in range(start, stop):
                    out[first + other] = rows.dense[members[at], others.given[other]]
            else:
                _sum_sparse(rows, members[at], others, start, stop, measure.term, out[first + start :], scratch)
            _link(measure, out, first + start, first + stop)
        return
    for top in range(0, len(members), _CHUNK):
        chunk, chunk_places = members[top : top + _CHUNK], places[top : top + _CHUNK]
        for left in range(start, stop, _STRIP):
            right = min(left + _STRIP, stop)
            sum_tiles(measure.term, (rows.dense, chunk, others.panels), left, right, (out, chunk_places, shift))
            for place in chunk_places[: len(chunk)]:
                _link(measure, out, place + shift + left, place + shift + right)


@inline
def _sum_sparse(
    rows: Rows, row: int, others: Others, start: int, stop: int, term: int, out: np.ndarray, sums: np.ndarray
) -> None:
    """Sum over only the features that both rows have. In float64, since a distance is a difference of large sums."""
    postings = others.postings
    for at in range(rows.sparse.offsets[row], rows.sparse.offsets[row + 1]):
        feature, x = element(rows.sparse.columns, at), np.float64(element(rows.sparse.values, at))
        first, last = element(postings.offsets, feature), element(postings.offsets, feature + 1)
        if stop - start < len(others.sizes):
            first = _first_from(postings.columns, first, last, start)
            last = _first_from(postings.columns, first, last, stop)
        if term == ABSOLUTE_DISTANCE:
            for entry in range(first, last):
                z = element(postings.values, entry)
                add_to(sums, element(postings.columns, entry) - start, abs(x - z) - abs(x) - abs(z))
        else:
            x = -2 * x if term == SQUARED_DISTANCE else x
            for entry in range(first, last):
                add_to(sums, element(postings.columns, entry) - start, x * element(postings.values, entry))
    size, sizes = rows.sizes[row], others.sizes[start:stop]
    for other in range(len(sizes)):
        out[other] = sums[other] if term == PRODUCT else max(size + sizes[other] + sums[other], 0.0)
        sums[other] = 0


@inline
def _first_from(ordered: np.ndarray, low: int, high: int, least: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if element(ordered, middle) < least else (low, middle)
    return low


@inline
def _link(measure: Measure, out: np.ndarray, start: int, stop: int) -> None:
    """Turn the sums from `start` to `stop` into the measure's values."""
    if measure.power == EXPONENTIAL:
        for at in range(start, stop, WIDTH):
            store(out, at, exp(load(out, at) * measure.scale))
    elif measure.power != 1 or measure.scale != 1 or measure.offset != 0:
        for at in range(start, stop, WIDTH):
            base, value = load(out, at) * measure.scale + measure.offset, splat(1.0)
            for _ in range(measure.power):
                value *= base
            store(out, at, value)


def round_centre(moments: Moments) -> np.ndarray:
    """A centre near the means, and so round that whole numbers stay exact when it is taken from them."""
    spread = np.sqrt(moments.variance)
    step = 2.0 ** np.floor(np.log2(np.where(spread > 0, 0.7 * spread, 1)))
    return np.where(spread > 0, np.round(moments.mean / step + 0.0123) * step, moments.mean)  # off the usual ties


def narrowed(matrix: Matrix, centre: np.ndarray | None, as_sparse: bool) -> Matrix:
    """The rows as float32 points: sparse and canonical, or dense and less `centre`.

    Centring comes first, so that a timestamp keeps its digits.
    """
    if as_sparse:
        points = canonical(matrix) if is_sparse(matrix) else as_csr(matrix)
        return points if points.dtype == np.float32 else points.astype(np.float32)
    matrix = as_dense(matrix)
    if centre is None or not centre.any():
        return matrix.astype(np.float32, copy=False)
    return np.subtract(matrix, centre, out=np.empty(matrix.shape, np.float32), casting="same_kind")


def fingerprints(points: Matrix) -> np.ndarray:
    """A 64-bit hash of each row. Sorting by it is a shuffle that does not depend on the order of the file."""
    width = points.shape[1]
    blocks = [points] if is_sparse(points) else chunks(points, max(1, _BLOCK_CELLS // width))
    return np.concatenate([profile_rows(sparse_rows(rows), width)[1] for rows in blocks])
