"""Dense rows as kernels see them, and their two products, `X @ W` and `X.T @ R`, a few rows at a time."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import HAS_WIDE_REGISTERS, inline
from manyclass.compute.lanes import WIDTH, aligned_zeros, element, load, prefetch, splat, store

TILE = 8
# Sums kept at once: eight registers keep two fused multiply-add units busy, and more than twelve may not exist.
_SUMS = TILE if HAS_WIDE_REGISTERS else TILE // 2


class DenseRows(NamedTuple):
    """`values` holds `X - centre` in float32, then a column of ones, then zeros up to a whole tile.

    Centring comes before narrowing, so that a timestamp keeps its digits.
    """

    values: np.ndarray
    centre: np.ndarray


def dense_rows(matrix: np.ndarray, centre: np.ndarray | None = None) -> DenseRows:
    count, width = matrix.shape
    if centre is None:
        centre = matrix[:: max(1, count // 1024)].mean(axis=0, dtype=np.float64).astype(matrix.dtype)
    values = aligned_zeros(count, -(-(width + 1) // TILE) * TILE)
    np.subtract(matrix, centre, out=values[:, :width], casting="same_kind")
    values[:, width] = 1
    return DenseRows(values, centre.astype(np.float64))


@inline
def multiply_rows(values: np.ndarray, chunk: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """`scores = values[chunk] @ W`, for whole tiles of rows. `weights` is W as blocks by features by lanes."""
    (blocks, used, _), width = weights.shape, values.shape[1]
    stride = blocks * WIDTH
    for block in range(blocks):
        for at in range(0, len(chunk), _SUMS):
            r0, r1, r2, r3 = chunk[at] * width, chunk[at + 1] * width, chunk[at + 2] * width, chunk[at + 3] * width
            up = at + _SUMS - 4
            r4, r5, r6, r7 = chunk[up] * width, chunk[up + 1] * width, chunk[up + 2] * width, chunk[up + 3] * width
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for feature in range(used):
                w = load(weights, (block * used + feature) * WIDTH)
                s0 += element(values, r0 + feature) * w
                s1 += element(values, r1 + feature) * w
                s2 += element(values, r2 + feature) * w
                s3 += element(values, r3 + feature) * w
                if HAS_WIDE_REGISTERS:
                    s4 += element(values, r4 + feature) * w
                    s5 += element(values, r5 + feature) * w
                    s6 += element(values, r6 + feature) * w
                    s7 += element(values, r7 + feature) * w
            for row, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                if row < _SUMS:
                    store(scores, (at + row) * stride + block * WIDTH, sums)


@inline
def accumulate_rows(values: np.ndarray, chunk: np.ndarray, slopes: np.ndarray, gradient: np.ndarray) -> None:
    """`G += values[chunk].T @ slopes`. `gradient` is G as blocks by features by lanes."""
    blocks, width, _ = gradient.shape
    stride = blocks * WIDTH
    for block in range(blocks):
        for first in range(0, width, _SUMS):
            g0 = g1 = g2 = g3 = g4 = g5 = g6 = g7 = splat(0.0)
            for row in range(len(chunk)):
                slope, at = load(slopes, row * stride + block * WIDTH), element(chunk, row) * width + first
                prefetch(values, at + len(chunk) * width)  # the next chunk, while the arithmetic is the limit
                g0 += element(values, at) * slope
                g1 += element(values, at + 1) * slope
                g2 += element(values, at + 2) * slope
                g3 += element(values, at + 3) * slope
                if HAS_WIDE_REGISTERS:
                    g4 += element(values, at + 4) * slope
                    g5 += element(values, at + 5) * slope
                    g6 += element(values, at + 6) * slope
                    g7 += element(values, at + 7) * slope
            for feature, sums in enumerate((g0, g1, g2, g3, g4, g5, g6, g7)):
                if feature < _SUMS:
                    where = (block * width + first + feature) * WIDTH
                    store(gradient, where, load(gradient, where) + sums)
