"""`X @ W` and `X.T @ R` on some dense rows, for a loss that cannot be fused between them. Few classes make both
products too thin for BLAS."""

import numpy as np

from manyclass.compute.compile import kernel
from manyclass.compute.dense_rows import TILE, DenseRows, accumulate_rows, multiply_rows
from manyclass.compute.lanes import WIDTH, aligned_zeros, padded

_CHUNK_ROWS = 32
_CALL_ROWS = 8192  # float32 sums run over no more rows than this


def times(rows: DenseRows, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    (n_features, n_scores), stride, tiled = weights.shape, padded(weights.shape[1]), _in_tiles(members)
    plain = np.zeros((n_features + 1, stride), np.float32)
    plain[:-1, :n_scores], plain[-1, :n_scores] = weights, rows.centre @ weights
    blocks, scores = aligned_zeros(stride // WIDTH, n_features + 1, WIDTH), aligned_zeros(len(tiled), stride)
    blocks[:] = plain.reshape(n_features + 1, -1, WIDTH).swapaxes(0, 1)
    _multiply(rows.values, tiled, blocks, scores)
    return scores[: len(members), :n_scores]


def transposed_times(rows: DenseRows, members: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    n_features, n_scores, width = len(rows.centre), slopes.shape[1], rows.values.shape[1]
    sums = np.zeros((padded(n_scores) // WIDTH, width, WIDTH))
    for start in range(0, len(members), _CALL_ROWS):
        own, part = members[start : start + _CALL_ROWS], aligned_zeros(*sums.shape)
        lanes = aligned_zeros(len(own), padded(n_scores))
        lanes[:, :n_scores] = slopes[start : start + _CALL_ROWS]
        _accumulate(rows.values, own, lanes, part)
        sums += part
    sums = sums.swapaxes(0, 1).reshape(width, -1)[:, :n_scores]
    return sums[:n_features] + np.outer(rows.centre, sums[n_features])


def _in_tiles(members: np.ndarray) -> np.ndarray:
    return np.r_[members, members[:1].repeat(-len(members) % TILE)]


@kernel
def _multiply(values: np.ndarray, members: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for first in range(0, len(members), _CHUNK_ROWS):
        multiply_rows(values, members[first : first + _CHUNK_ROWS], weights, scores[first : first + _CHUNK_ROWS])


@kernel
def _accumulate(values: np.ndarray, members: np.ndarray, slopes: np.ndarray, gradient: np.ndarray) -> None:
    for first in range(0, len(members), _CHUNK_ROWS):
        accumulate_rows(values, members[first : first + _CHUNK_ROWS], slopes[first : first + _CHUNK_ROWS], gradient)
