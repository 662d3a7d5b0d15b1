"""`X @ W` and `X.T @ R` on some dense rows, for a loss that cannot be fused between them. Few classes make both
products too thin for BLAS."""

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.dense_rows import (
    CALL_ROWS,
    CHUNK_ROWS,
    TILE,
    DenseRows,
    accumulate_rows,
    from_quads,
    in_quads,
    multiply_rows,
    zero_quads,
)
from manyclass.compute.lanes import WIDTH, aligned_zeros, padded


def times(rows: DenseRows, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n_scores, tiled = weights.shape[1], _in_tiles(members)
    scores = aligned_zeros(len(tiled), padded(n_scores))
    _multiply(rows.values, tiled, in_quads(np.vstack([weights, rows.centre @ weights]), rows.values.shape[1]), scores)
    return scores[: len(members), :n_scores]


def transposed_times(rows: DenseRows, members: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    n_scores, width = slopes.shape[1], rows.values.shape[1]
    sums = zero_quads(width, n_scores, np.float64)
    for start in range(0, len(members), CALL_ROWS):
        own, part = slopes[start : start + CALL_ROWS], zero_quads(width, n_scores)
        tiled = _in_tiles(members[start : start + CALL_ROWS])
        lanes = aligned_zeros(len(tiled), padded(n_scores))
        lanes[: len(own), :n_scores] = own
        _accumulate(rows.values, tiled, lanes, aligned_zeros(CHUNK_ROWS, WIDTH), part)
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
        accumulate_rows(
            values, members[first : first + CHUNK_ROWS], slopes[first : first + CHUNK_ROWS], spread, gradient
        )
