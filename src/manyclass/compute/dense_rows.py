"""Dense rows as kernels see them, and their two products, `X @ W` and `X.T @ R`, a few rows at a time.

Few classes make both products too thin for BLAS. A vector holds four features of each of four classes, so that few
classes waste few lanes.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute import lanes
from manyclass.compute.compile import HAS_WIDE_REGISTERS, compiled, inline
from manyclass.compute.lanes import QUAD, WIDTH, aligned_zeros, element, load, load_tiled, prefetch, splat, store

TILE = 8  # rows
CHUNK_ROWS = 32
CALL_ROWS = 8192  # float32 sums run over no more rows than this
# Sums kept at once: eight registers keep two fused multiply-add units busy, and more than twelve may not exist.
_SUMS = TILE if HAS_WIDE_REGISTERS else TILE // 2


class DenseRows(NamedTuple):
    """`values` holds `X - centre` in float32, then a column of ones, then zeros up to a whole quad.

    Centring comes before narrowing, so that a timestamp keeps its digits.
    """

    values: np.ndarray
    centre: np.ndarray


def dense_rows(matrix: np.ndarray, centre: np.ndarray | None = None) -> DenseRows:
    """The rows around `centre`, or around the mean of a sample of them."""
    count, width = matrix.shape
    if centre is None:
        centre = matrix[:: max(1, count // 1024)].mean(axis=0, dtype=np.float64).astype(matrix.dtype)
    values = aligned_zeros(count, -(-(width + 1) // QUAD) * QUAD)
    np.subtract(matrix, centre, out=values[:, :width], casting="same_kind")
    values[:, width] = 1
    return DenseRows(values, centre.astype(np.float64))


def zero_quads(width: int, n_scores: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros for weights or a gradient, (n_class_groups, n_feature_groups, WIDTH)."""
    return aligned_zeros(-(-n_scores // QUAD), width // QUAD, WIDTH, dtype=dtype)


def in_quads(weights: np.ndarray, width: int, padding: float = 0) -> np.ndarray:
    """Pack `weights`, (n_features + 1, n_scores), whose last row is the intercept. Spare classes get `padding`."""
    (used, n_scores), quads = weights.shape, zero_quads(width, weights.shape[1])
    plain = np.zeros((width, len(quads) * QUAD), np.float32)
    plain[:used, :n_scores], plain[used - 1, n_scores:] = weights, padding
    quads.reshape(len(quads), -1, QUAD, QUAD)[:] = plain.reshape(-1, QUAD, len(quads), QUAD).transpose(2, 0, 3, 1)
    return quads


def from_quads(quads: np.ndarray, used: int, n_scores: int) -> np.ndarray:
    plain = quads.reshape(len(quads), -1, QUAD, QUAD).transpose(1, 3, 0, 2).reshape(-1, len(quads) * QUAD)
    return plain[:used, :n_scores]


@inline
def multiply_rows(values: np.ndarray, chunk: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """`scores = values[chunk] @ W`, for whole tiles of rows."""
    width, stride = values.shape[1], scores.shape[1]
    for group in range(len(weights)):
        for at in range(0, len(chunk), _SUMS):
            r0, r1 = element(chunk, at) * width, element(chunk, at + 1) * width
            r2, r3 = element(chunk, at + 2) * width, element(chunk, at + 3) * width
            r4, r5 = element(chunk, at + _SUMS - 4) * width, element(chunk, at + _SUMS - 3) * width
            r6, r7 = element(chunk, at + _SUMS - 2) * width, element(chunk, at + _SUMS - 1) * width
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for first in range(0, width, QUAD):
                w = load(weights, (group * width + first) * QUAD)
                s0 += load_tiled(values, r0 + first) * w
                s1 += load_tiled(values, r1 + first) * w
                s2 += load_tiled(values, r2 + first) * w
                s3 += load_tiled(values, r3 + first) * w
                if HAS_WIDE_REGISTERS:
                    s4 += load_tiled(values, r4 + first) * w
                    s5 += load_tiled(values, r5 + first) * w
                    s6 += load_tiled(values, r6 + first) * w
                    s7 += load_tiled(values, r7 + first) * w
            for row, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                if row < _SUMS:
                    lanes.store_quad_totals(scores, (at + row) * stride + group * QUAD, sums)


@inline
def accumulate_rows(
    values: np.ndarray, chunk: np.ndarray, slopes: np.ndarray, spread: np.ndarray, gradient: np.ndarray
) -> None:
    """`G += values[chunk].T @ slopes`, for whole tiles of rows. `spread` has room for a vector a row."""
    width, stride, count = values.shape[1], slopes.shape[1], len(chunk)
    tiled = width - width % (_SUMS * QUAD)
    for group in range(len(gradient)):
        for row in range(count):
            store(spread, row * WIDTH, lanes.load_repeated(slopes, row * stride + group * QUAD))
        for first in range(0, tiled, _SUMS * QUAD):
            g0 = g1 = g2 = g3 = g4 = g5 = g6 = g7 = splat(0.0)
            for row in range(count):
                slope, at = load(spread, row * WIDTH), element(chunk, row) * width + first
                prefetch(values, at + count * width)  # the next chunk, while the arithmetic is the limit
                g0 += load_tiled(values, at) * slope
                g1 += load_tiled(values, at + QUAD) * slope
                g2 += load_tiled(values, at + 2 * QUAD) * slope
                g3 += load_tiled(values, at + 3 * QUAD) * slope
                if HAS_WIDE_REGISTERS:
                    prefetch(values, at + count * width + WIDTH)
                    g4 += load_tiled(values, at + 4 * QUAD) * slope
                    g5 += load_tiled(values, at + 5 * QUAD) * slope
                    g6 += load_tiled(values, at + 6 * QUAD) * slope
                    g7 += load_tiled(values, at + 7 * QUAD) * slope
            for quad, sums in enumerate((g0, g1, g2, g3, g4, g5, g6, g7)):
                if quad < _SUMS:
                    where = (group * width + first) * QUAD + quad * WIDTH
                    store(gradient, where, load(gradient, where) + sums)
        for first in range(tiled, width, QUAD):  # too few for a tile, so rows take turns in the sums
            g0 = g1 = g2 = g3 = splat(0.0)
            for row in range(0, count, 4):
                g0 += load_tiled(values, element(chunk, row) * width + first) * load(spread, row * WIDTH)
                g1 += load_tiled(values, element(chunk, row + 1) * width + first) * load(spread, (row + 1) * WIDTH)
                g2 += load_tiled(values, element(chunk, row + 2) * width + first) * load(spread, (row + 2) * WIDTH)
                g3 += load_tiled(values, element(chunk, row + 3) * width + first) * load(spread, (row + 3) * WIDTH)
            where = (group * width + first) * QUAD
            store(gradient, where, load(gradient, where) + ((g0 + g1) + (g2 + g3)))


def times(rows: DenseRows, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`X[members] @ weights`, for a loss that cannot be fused between the two products."""
    n_scores, tiled = weights.shape[1], _in_tiles(members)
    scores = aligned_zeros(len(tiled), lanes.padded(n_scores))
    _multiply(rows.values, tiled, in_quads(np.vstack([weights, rows.centre @ weights]), rows.values.shape[1]), scores)
    return scores[: len(members), :n_scores]


def transposed_times(rows: DenseRows, members: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """`X[members].T @ slopes`."""
    n_scores, width = slopes.shape[1], rows.values.shape[1]
    sums = zero_quads(width, n_scores, np.float64)
    for start in range(0, len(members), CALL_ROWS):
        own, part = slopes[start : start + CALL_ROWS], zero_quads(width, n_scores)
        tiled = _in_tiles(members[start : start + CALL_ROWS])
        _accumulate(rows.values, tiled, lanes.in_lanes(own, len(tiled)), aligned_zeros(CHUNK_ROWS, WIDTH), part)
        sums += part
    sums = from_quads(sums, len(rows.centre) + 1, n_scores)
    return sums[:-1] + np.outer(rows.centre, sums[-1])


def _in_tiles(members: np.ndarray) -> np.ndarray:
    return np.r_[members, members[:1].repeat(-len(members) % TILE)]


@compiled
def _multiply(values: np.ndarray, members: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for first in range(0, len(members), CHUNK_ROWS):
        multiply_rows(values, members[first : first + CHUNK_ROWS], weights, scores[first : first + CHUNK_ROWS])


@compiled
def _accumulate(
    values: np.ndarray, members: np.ndarray, slopes: np.ndarray, spread: np.ndarray, gradient: np.ndarray
) -> None:
    for first in range(0, len(members), CHUNK_ROWS):
        chunk = slice(first, first + CHUNK_ROWS)
        accumulate_rows(values, members[chunk], slopes[chunk], spread, gradient)
