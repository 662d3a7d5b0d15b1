"""The true inverse Hessian of dense rows, by Cholesky factors, for problems small enough to afford them."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from manyclass.solvers.linear.losses import Expansion
from manyclass.solvers.linear.primal.preconditioner import Preconditioner
from manyclass.utils.threads import slices

_FEW_PRODUCTS = 2e5  # for one score: up to here, picking the rows inside its margin costs more than it saves


def exact_cost(n_features: int, expansion: Expansion) -> float:
    """The multiplications needed to build `exact_inverse`."""
    n_rows, n_scores = expansion.curvatures.shape
    if expansion.coupling is not None:
        size = float((n_features + 1) * n_scores)
        return n_rows * size**2 / 2 + size**3 / 6
    active = np.count_nonzero(expansion.curvatures, axis=0).astype(np.float64)
    return float((active * n_features * np.minimum(active, n_features)).sum())


def exact_inverse(rows: np.ndarray, expansion: Expansion, fit_intercept: bool) -> Preconditioner:
    """The inverse Hessian: one factor for softmax, and otherwise one for each score.

    With an intercept, `rows` end in a 1. Few columns or classes are fastest in Fortran order.
    """
    penalty = np.ones(rows.shape[1])
    if fit_intercept:
        penalty[-1] = 1e-12
    if expansion.coupling is not None:
        return _coupled(rows, expansion.coupling, penalty)
    curvatures = expansion.curvatures.T
    if rows.size * rows.shape[1] <= _FEW_PRODUCTS:
        hessians = (curvatures[:, None] * rows.T) @ rows + np.diag(penalty)
        if fit_intercept:  # a class may have no curvature, yet its step must stay finite
            hessians[:, -1, -1] = curvatures.sum(axis=1) + ~curvatures.any(axis=1)
        parts = list(map(_inverse, hessians))
    else:
        parts = [_single(rows[:, : rows.shape[1] - fit_intercept], own, fit_intercept) for own in curvatures]
    return lambda gradient: np.array([part(column) for part, column in zip(parts, gradient.T, strict=True)]).T


def _inverse(matrix: np.ndarray) -> Preconditioner:
    """The inverse of a symmetric, C-contiguous matrix, which is overwritten."""
    matrix.reshape(-1)[:: len(matrix) + 1] *= 1 + 1e-12  # beside a huge repeated column the penalty is lost in rounding
    factor, failed_at = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed_at:
        raise np.linalg.LinAlgError("The Hessian is not positive definite.")
    return lambda vector: dpotrs(factor, vector, lower=True)[0]


def _coupled(rows: np.ndarray, coupling: np.ndarray, penalty: np.ndarray) -> Preconditioner:
    """The inverse of softmax's whole Hessian."""
    (n_rows, width), n_scores = rows.shape, coupling.shape[1]
    hessian = np.zeros((n_scores * width, n_scores * width))
    for own in slices(n_rows, 1024):
        outer = np.multiply(coupling.T[:, None, own], rows.T[:, own], order="C").reshape(len(hessian), -1)
        hessian -= outer @ outer.T
    # A class's own block is the sum of those it shares with the others; subtracting would cancel when p is near 1.
    blocks = hessian.reshape(n_scores, width, n_scores, width)
    own_blocks = np.einsum("kikj->kij", blocks)
    own_blocks[:] = 0
    own_blocks[:] = np.diag(penalty) - blocks.sum(axis=0).swapaxes(0, 1)
    inverse = _inverse(hessian)

    def step(gradient: np.ndarray) -> np.ndarray:
        moves = inverse((gradient.T - gradient.sum(axis=1) / n_scores).ravel()).reshape(n_scores, width)
        return (moves - moves.sum(axis=0) / n_scores).T

    return step


def _single(rows: np.ndarray, curvatures: np.ndarray, fit_intercept: bool) -> Preconditioner:
    """The inverse for one score, whose Hessian involves only the rows inside its margin."""
    active = np.flatnonzero(curvatures)
    if len(active) == 0:
        return lambda gradient: gradient
    rows, curvatures = rows[active], curvatures[active]
    mean = curvatures @ rows / curvatures.sum() if fit_intercept else np.zeros(rows.shape[1])
    weighted = (rows - mean) * np.sqrt(curvatures)[:, None]
    # Woodbury's identity inverts the smaller Gram matrix, but cancels badly when the rows dwarf the penalty.
    by_rows = len(active) < len(mean) and np.vdot(weighted, weighted) < 1e10
    gram = weighted @ weighted.T if by_rows else weighted.T @ weighted
    inverse = _inverse(gram + np.eye(len(gram)))
    scale = (lambda gradient: gradient - inverse(weighted @ gradient) @ weighted) if by_rows else inverse

    def step(gradient: np.ndarray) -> np.ndarray:
        weights = scale(gradient[:-1] - mean * gradient[-1])
        return np.append(weights, gradient[-1] / curvatures.sum() - mean @ weights)

    return step if fit_intercept else scale
