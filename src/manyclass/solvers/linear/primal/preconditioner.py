"""Cheap stand-ins for the inverse Hessian, built from a sample of rows. Batch and Newton solvers step in them.

Each class sees the features centred on its own curvature-weighted mean, which frees its weights from its
intercept. What is left of the Hessian is close to `I + covariance (x) class curvature`, and both factors are small
enough to diagonalise: this is whitening. Where the features are too many for that, the covariance is taken to be
diagonal plus low rank, and for sparse rows diagonal.

Dense rows may be a tensor of float64, and the preconditioner then lives on its device.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.solvers.linear.losses import Expansion
from manyclass.utils.tensors import is_tensor, library_of, placed

Preconditioner = Callable[[np.ndarray], np.ndarray]

MAX_WHITENED_FEATURES = 1200
CANDIDATES = 12  # for each row of a sample, where no sweep has left all the rows' curvatures behind
MAX_COUPLED_CLASSES = 256
MAX_FLOAT32_STIFFNESS = 1e5  # past this, rounding would rival the penalty
_RANK = 256


def sample_size(n_features: int) -> int:
    return 6 * min(n_features, MAX_WHITENED_FEATURES) + 1500


def build(rows: Matrix, expansion: Expansion, fit_intercept: bool) -> Preconditioner:
    """A map from a gradient, whose last row is the intercept's if there is one, to a step."""
    curvatures, arrays = expansion.diagonal(), library_of(rows)
    # A class with no row near its margin has no curvature, yet its step must stay finite.
    curvatures += 1e-6 * curvatures.mean() + 1e-12 / len(curvatures)
    class_totals = curvatures.sum(axis=0)
    means = arrays.zeros((rows.shape[1], len(class_totals)), dtype=arrays.float64, device=curvatures.device)
    if fit_intercept:
        means[:] = rows.T @ _like(rows, curvatures / class_totals)
    class_axes, class_scales = _class_curvature(expansion, class_totals)
    if sp.issparse(rows):
        scale = _diagonal(rows.power(2).T @ curvatures, class_totals, means)
    elif rows.shape[1] > MAX_WHITENED_FEATURES:
        scale = _low_rank(rows, curvatures, means)
    else:
        scale = _kronecker(rows, curvatures, means, class_axes, class_scales)
    return _whole(scale, means if fit_intercept else None, class_axes, class_scales, expansion.coupling is not None)


def diagonal_inverse(
    firsts: np.ndarray, seconds: np.ndarray, class_totals: np.ndarray, is_softmax: bool, fit_intercept: bool
) -> Preconditioner:
    """A diagonal preconditioner, from the sums of each class's curvature times the features, their squares, and 1."""
    class_totals = class_totals + 1e-6 * class_totals.mean() + 1e-12
    means = firsts / class_totals * fit_intercept
    scale = _diagonal(seconds, class_totals, means)
    return _whole(scale, means if fit_intercept else None, None, class_totals, is_softmax)


def _whole(
    scale: Preconditioner, means: np.ndarray | None, axes: np.ndarray | None, scales: np.ndarray, is_softmax: bool
) -> Preconditioner:
    """Extend `scale`, which is for the weights alone, to the intercept. There are `means` if there is one."""
    arrays = library_of(scales)

    def step(gradient: np.ndarray) -> np.ndarray:
        if means is not None:
            moves = arrays.empty_like(gradient)
            moves[:-1] = scale(gradient[:-1] - means * gradient[-1])
            shifts = arrays.einsum("jk,jk->k", means, moves[:-1])
            moves[-1] = _across_classes(gradient[-1], axes, scales) - shifts
        else:
            moves = scale(gradient)
        if is_softmax:  # it ignores what all classes share, and the penalty wants none of it
            moves -= moves.mean(axis=1, keepdims=True)
        return moves

    return step


def _like(model: Matrix, array: Matrix) -> Matrix:
    return array.to(model.dtype) if is_tensor(array) else array.astype(model.dtype, copy=False)


def with_reference(precondition: Preconditioner, reference: int | None) -> Preconditioner:
    """Adapt to a softmax in which one class stays put: all classes step, and that one's step is taken from each."""
    if reference is None:
        return precondition

    def step(gradient: np.ndarray) -> np.ndarray:
        balanced = 1 * gradient
        balanced[:, reference] = 0
        balanced[:, reference] = -balanced.sum(axis=1)
        moves = precondition(balanced)
        return moves - moves[:, [reference]]

    return step


def _class_curvature(expansion: Expansion, class_totals: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Axes (None: the classes themselves) and the curvature along each."""
    if expansion.coupling is None or len(class_totals) > MAX_COUPLED_CLASSES:
        return None, class_totals
    hessian = -expansion.coupling.T @ expansion.coupling
    hessian.reshape(-1)[:: len(hessian) + 1] = class_totals
    # The direction common to all classes is flat. Any curvature will do there, since steps along it are removed.
    scales, axes = library_of(hessian).linalg.eigh(hessian + class_totals.mean() / len(class_totals))
    return axes, scales.clip(min=1e-9 * scales[-1])


def _across_classes(gradient: np.ndarray, axes: np.ndarray | None, scales: np.ndarray) -> np.ndarray:
    return gradient / scales if axes is None else (gradient @ axes / scales) @ axes.T


def _diagonal(squares: np.ndarray, class_totals: np.ndarray, means: np.ndarray) -> Preconditioner:
    diagonal = 1 + np.maximum(squares - means**2 * class_totals, 1e-12 * squares)
    return lambda gradient: gradient / diagonal


def _weighted(rows: np.ndarray, curvatures: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows A and class means B for which `A'A - B'B` is the covariance within classes."""
    fractions = curvatures / curvatures.sum()
    row_scales, class_scales = fractions.sum(axis=1) ** 0.5, fractions.sum(axis=0) ** 0.5
    return rows * _like(rows, row_scales)[:, None], means.T * class_scales[:, None]


def _kronecker(
    rows: np.ndarray, curvatures: np.ndarray, means: np.ndarray, class_axes: np.ndarray | None, class_scales: np.ndarray
) -> Preconditioner:
    """The inverse of `I + covariance (x) class curvature`, by the eigenvectors of both factors."""
    (weighted, centres), arrays = _weighted(rows, curvatures, means), library_of(rows)
    stiffness = class_scales.max() * arrays.einsum("ij,ij->j", weighted, weighted)
    if stiffness.max() > MAX_FLOAT32_STIFFNESS:
        weighted = _like(means, weighted)
    # Shrinking a huge column overstates its penalty, which is negligible, and keeps small eigenvalues accurate.
    shrink = 1 / arrays.sqrt(1 + stiffness / 1e13)
    covariance = _like(weighted, (weighted.T @ weighted - centres.T @ centres) * arrays.outer(shrink, shrink))
    if is_tensor(covariance):
        feature_scales, feature_axes = arrays.linalg.eigh(covariance)
    else:
        feature_scales, feature_axes = scipy.linalg.eigh(covariance, driver="evd", check_finite=False)
    feature_axes *= _like(feature_axes, shrink[:, None])
    scales = 1 + arrays.outer(abs(feature_scales), class_scales)

    def scale(gradient: np.ndarray) -> np.ndarray:
        along = (_like(feature_axes, gradient.T) @ feature_axes).T
        return _like(means, feature_axes @ _like(feature_axes, _across_classes(along, class_axes, scales)))

    return scale


def _low_rank(rows: np.ndarray, curvatures: np.ndarray, means: np.ndarray) -> Preconditioner:
    """About that inverse, for a covariance that is diagonal plus low rank."""
    (weighted, centres), arrays = _weighted(rows, curvatures, means), library_of(rows)
    class_totals = curvatures.sum(axis=0)
    spread = arrays.sqrt(arrays.einsum("ij,ij->j", weighted, weighted) + 1 / class_totals.mean())
    weighted /= _like(weighted, spread)
    centres /= spread

    def covariance_times(block: np.ndarray) -> np.ndarray:
        return weighted.T @ (weighted @ _like(weighted, block)) - centres.T @ (centres @ block)

    # A randomised range finder gives the leading axes of the correlation; the other axes share one variance.
    probes = np.random.default_rng(0).standard_normal((len(spread), _RANK))
    basis = arrays.linalg.qr(covariance_times(placed(probes, rows.device) if is_tensor(rows) else probes))[0]
    leading, rotation = arrays.linalg.eigh(basis.T @ covariance_times(basis))
    axes = basis @ rotation
    trace = float(weighted.ravel() @ weighted.ravel() - centres.ravel() @ centres.ravel())
    rest = max(trace - float(leading.sum()), 1e-6 * trace, 1e-12) / (len(spread) - _RANK)
    floor = 1 + rest * arrays.outer(spread**2, class_totals)
    penalty_along = (axes**2).T @ spread**-2
    levels = penalty_along[:, None] + arrays.outer(leading.clip(min=rest), class_totals)
    kept = (penalty_along[:, None] + rest * class_totals) / levels
    root = arrays.sqrt(floor)

    def scale(gradient: np.ndarray) -> np.ndarray:
        scaled = gradient / root
        return (scaled - axes @ ((1 - kept) * (axes.T @ scaled))) / root

    return scale


def importance_sample(sizes: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `count` indices, drawn in proportion to `sizes`, and how many rows each stands for."""
    chance = np.ones(len(sizes))
    if count < len(sizes) and sizes.sum() > 0:
        chance = np.minimum(count * sizes / sizes.sum(), 1)
    chosen = np.flatnonzero(random.random(len(sizes)) < chance)
    return chosen, 1 / chance[chosen]
