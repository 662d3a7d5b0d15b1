"""The log-densities of Gaussian classes."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.sparse import Matrix, as_dense
from manyclass.utils.threads import pieces, run_all

_BLOCK_CELLS = 2**20


class Gaussians(NamedTuple):
    """With z = x - centre, class k's log-density is, up to a term that all share,

    `z' factors[0][:, k] + offsets[k]` for a shared covariance, or `offsets[k] - |(z - means[k])' factors[k]|^2 / 2`.
    """

    centre: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    offsets: np.ndarray


def log_densities(fit: Gaussians, matrix: Matrix) -> np.ndarray:
    """The log-densities, (n_samples, n_classes), up to a constant for each row."""

    def scored(start: int) -> np.ndarray:
        rows = as_dense(matrix[start : start + step]) - fit.centre
        if len(fit.factors) == 1:
            return rows @ fit.factors[0] + fit.offsets
        distances = np.empty((len(fit.means), len(rows)))
        for code in pieces(len(fit.means), 1):
            whitened = (rows - fit.means[code]) @ fit.factors[code]
            distances[code] = np.einsum("ij,ij->i", whitened, whitened)
        return fit.offsets - 0.5 * (distances - distances.min(axis=0)).T

    step = max(64, _BLOCK_CELLS // 4 // len(fit.centre))
    return np.vstack(run_all(scored, range(0, matrix.shape[0], step)))
