"""The true inverse Hessian of dense rows, by Cholesky factors, for problems small enough to afford them."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from manyclass.solvers.linear.losses import Expansion
from manyclass.solvers.linear.primal.preconditioner import Preconditioner


def exact_cost(n_features: int, expansion: Expansion) -> float:
    """The multiplications needed to build `exact_inverse`."""
    n_rows, n_scores = expansion.curvatures.shape
    if expansion.coupling is not None:
        size = float((n_features + 1) * n_scores)
        return n_rows * size**2 / 2 + size**3 / 6
    active = np.count_nonzero(expansion.curvatures, axis=0).astype(np.float64)
    return float((active * n_features * np.minimum(active, n_features)).sum())


def exact_inverse(rows: np.ndarray, expansion: Expansion, fit_intercept: bool) -> Preconditioner:
    """The inverse Hessian: one factor for softmax, and otherwise one for each score."""
    if expansion.coupling is not None:
        return _coupled(rows, expansion.curvatures, expansion.coupling, fit_intercept)
    parts = [_single(rows, curvatures, fit_intercept) for curvatures in expansion.curvatures.T]
    return lambda gradient: np.column_stack([part(column) for part, column in zip(parts, gradient.T, strict=True)])


def _inverse(matrix: np.ndarray) -> Preconditioner:
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-12  # beside a huge repeated column the penalty is lost in rounding
    factor = cho_factor(matrix, overwrite_a=True, check_finite=False)
    return lambda vector: cho_solve(factor, vector, check_finite=False)


def _coupled(rows: np.ndarray, curvatures: np.ndarray, coupling: np.ndarray, fit_intercept: bool) -> Preconditioner:
    """The inverse of softmax's whole Hessian."""
    (n_rows, n_features), n_scores = rows.shape, curvatures.shape[1]
    if fit_intercept:
        rows = np.column_stack([rows, np.ones(n_rows)])
    width = rows.shape[1]
    hessian = np.zeros((n_scores * width, n_scores * width))
    for start in range(0, n_rows, 2048):
        own = slice(start, start + 2048)
        outer = (coupling[own, :, None] * rows[own, None, :]).reshape(-1, len(hessian))
        hessian -= outer.T @ outer
    # A class's own block is the sum of those it shares with the others; subtracting would cancel when p is near 1.
    blocks, classes = hessian.reshape(n_scores, width, n_scores, width), np.arange(n_scores)
    blocks[classes, :, classes, :] = 0
    blocks[classes, :, classes, :] = -blocks.sum(axis=2) + np.diag(np.where(np.arange(width) < n_features, 1, 1e-12))
    inverse = _inverse(hessian)

    def step(gradient: np.ndarray) -> np.ndarray:
        moves = inverse((gradient - gradient.mean(axis=1, keepdims=True)).T.ravel()).reshape(n_scores, width).T
        return moves - moves.mean(axis=1, keepdims=True)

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
