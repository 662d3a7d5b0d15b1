"""A Gaussian for each class, with one covariance for all or one each, by maximum likelihood."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

from manyclass.compute.gaussians import Gaussians
from manyclass.compute.moments import class_moments
from manyclass.compute.sparse import Matrix, as_dense, canonical
from manyclass.utils.arrays import chunks
from manyclass.utils.threads import checkpoint, run_all

_FLOOR = 1e-9  # of a column's variance over all classes
_BLOCK_CELLS = 2**20


def fit_gaussians(
    matrix: Matrix, codes: np.ndarray, weights: np.ndarray, n_classes: int, is_shared: bool, shrinkages: list[float]
) -> Iterator[Gaussians]:
    """Yield a fit for each shrinkage, by Cholesky, from one pass over the rows."""
    moments = class_moments(canonical(matrix), codes, weights, n_classes)
    overall, totals = moments.pooled(), np.bincount(codes, weights, n_classes)
    means, floors = moments.mean - overall.mean, np.where(overall.variance > 0, _FLOOR * overall.variance, np.inf)

    def scatter(members: np.ndarray) -> np.ndarray:
        total, step = np.zeros((len(floors), len(floors))), max(256, _BLOCK_CELLS // len(floors))
        for rows in chunks(members, step):
            deviations = (as_dense(matrix[rows]) - moments.mean[codes[rows]]) * np.sqrt(weights[rows, None])
            total += deviations.T @ deviations
        return total

    members = np.flatnonzero(weights)
    if is_shared:
        shared = scatter(members) / totals.sum()
    else:
        by_class = members[np.argsort(codes[members], kind="stable")]
        scatters = run_all(scatter, np.split(by_class, np.bincount(codes[members]).cumsum()[:-1]))
        shared = sum(scatters) / totals.sum()
        own = [part / total if part.any() else shared for part, total in zip(scatters, totals, strict=True)]
    is_varied = np.isfinite(floors)
    for shrinkage in shrinkages:
        if is_shared:
            weighted = cho_solve((_root(shared, shrinkage, floors), False), means.T) * is_varied[:, None]
            yield Gaussians(overall.mean, means, weighted[None], -0.5 * np.einsum("kj,jk->k", means, weighted))
        else:
            factors = np.array([dtrtri(_root(covariance, shrinkage, floors))[0] for covariance in own])
            offsets = np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
            yield Gaussians(overall.mean, means, factors * is_varied[:, None], offsets)


def _root(covariance: np.ndarray, shrinkage: float, floors: np.ndarray) -> np.ndarray:
    """The upper Cholesky factor. A column that is constant over all classes gets variance 1, and is then left out."""
    checkpoint()
    ridge = np.where(np.isfinite(floors), shrinkage * covariance.diagonal().mean() + floors, 1)
    # A small class can spread far more than all rows do, and its floor must outweigh its own rounding.
    return cholesky((1 - shrinkage) * covariance + np.diag(ridge + 1e-12 * covariance.diagonal()), check_finite=False)
