"""The problem picks the solver: a fast float32 one where it applies, and a float64 one for whatever is left."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.solvers.linear import augmented_lagrangian, capped, rescaling
from manyclass.solvers.linear.dual import hinge, margin, softmax
from manyclass.solvers.linear.l1 import proximal_newton
from manyclass.solvers.linear.losses import Softmax, SquaredHinge
from manyclass.solvers.linear.nonsmooth_losses import Hinge, Kinked, Margins
from manyclass.solvers.linear.primal import batch, newton
from manyclass.solvers.linear.problem import Problem, Solution, Solver
from manyclass.solvers.stopping import FLOAT32_TOL, Stopping
from manyclass.utils.devices import current_device

_SMALL_HESSIAN = 1e7  # multiplications
_STIFF = 1e11  # the loss's curvature against the penalty's, past which float32 cannot certify a fit
_FEW_ROWS = 400
_NARROW = 256
_MAX_DUAL_L1_RATIO = 0.9  # the dual solver leans on the ridge, and slows as that fades


def suits_sparse(matrix: Matrix) -> bool:
    """Whether the values, however they are stored, are best handled as sparse rows."""
    return is_sparse_enough(int(np.count_nonzero(matrix.data if sp.issparse(matrix) else matrix)), *matrix.shape)


def is_sparse_enough(n_entries: int, n_rows: int, n_features: int) -> bool:
    """Whether under 15% of the cells are not zero, or under 2% if there are at most 256 columns."""
    return bool(n_entries / n_rows / n_features < (0.02 if n_features <= _NARROW else 0.15))


def in_best_storage(matrix: Matrix) -> Matrix:
    """The matrix as CSR or as an array, whichever suits its values."""
    if sp.issparse(matrix):
        return matrix if suits_sparse(matrix) else matrix.toarray()
    return sp.csr_array(matrix) if suits_sparse(matrix[:: max(1, len(matrix) // 256)]) else matrix


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Solve any linear problem: take off one complication at a time, and come back here with what is left."""
    if rescaling.has_free_weights(problem.penalty):
        problem = rescaling.with_min_ridge(problem, C)
    penalty = problem.penalty
    if penalty.factors is not None and not penalty.l1_ratio:
        return rescaling.solve_rescaled(problem, C, stopping, seed, start, solve)
    if problem.loss_cap is not None or penalty.cap is not None:
        return capped.solve(problem, C, stopping, seed, start, solve)
    if isinstance(problem.loss, Kinked):
        return rescaling.solve_centred(problem, C, stopping, seed, start, _solve_convex)
    return _solve_convex(problem, C, stopping, seed, start)


def fast_solver(problem: Problem, C: float) -> Solver | None:
    """The float32 solver that suits a convex problem, if any does."""
    design, loss = problem.design, problem.loss
    if not isinstance(loss, Softmax | SquaredHinge | Hinge | Margins):
        return None
    if _dual_suits(problem, C, _MAX_DUAL_L1_RATIO):
        return softmax.solve
    if problem.penalty.l1_ratio or (design.is_sparse and isinstance(loss, Softmax)):
        return None
    if not design.is_sparse:
        # The squared hinge has a small Hessian for each class, but Python's overhead makes them as dear as softmax's.
        blocks = loss.n_scores if isinstance(loss, Hinge) else loss.n_scores**2
        hessian_work = design.n_rows * (design.n_features + 1) ** 2 * blocks
        is_wide = design.n_rows <= min(design.n_features, _FEW_ROWS) and not isinstance(loss, Kinked)
        if is_wide and hessian_work > _SMALL_HESSIAN and len(problem.members) > newton.TOY_ROWS:
            return None if _is_stiff(problem, C, design.span.design.largest_spread) else solve_wide
        if hessian_work <= _SMALL_HESSIAN or is_wide or _is_stiff(problem, C, design.largest_spread):
            return None
        if not isinstance(loss, Kinked):
            return batch.solve
    return margin.solve if isinstance(loss, Margins) else hinge.solve


def _is_stiff(problem: Problem, C: float, spread: float) -> bool:
    return not C * problem.row_weights.sum() * spread < _STIFF  # also if the spread is NaN


def solve_wide(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None) -> Solution:
    """Solve a smooth loss on a few wide dense rows by its dual solver. Centred, such rows are nearly orthogonal."""
    dual = softmax.solve if isinstance(problem.loss, Softmax) else hinge.solve
    return rescaling.solve_in_span(problem, C, stopping, seed, start, partial(rescaling.solve_centred, solve=dual))


def _dual_suits(problem: Problem, C: float, max_l1_ratio: float) -> bool:
    """Whether `dual.softmax` can solve the problem."""
    design, penalty = problem.design, problem.penalty
    is_plain = not penalty.grouped and penalty.factors is None and penalty.exempt is None
    if not (design.is_sparse and isinstance(problem.loss, Softmax) and is_plain and penalty.l1_ratio <= max_l1_ratio):
        return False
    stiffness = C * (problem.row_weights * design.profile[0])[problem.members] / (1 - penalty.l1_ratio)
    return bool(np.median(stiffness) < 1e6 and stiffness.max() < 1e9)  # or float32 would round a row's step away


def solve_in_float64(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None) -> Solution:
    """Solve a convex problem by the float64 solver for its loss and penalty."""
    if isinstance(problem.loss, Kinked):
        return augmented_lagrangian.solve(problem, C, stopping, seed, start, solve_in_float64)
    if problem.penalty.l1_ratio:
        return proximal_newton.solve(problem, C, stopping, seed, start or _with_more_ridge(problem, C, seed))
    return newton.solve(problem, C, stopping, seed, start)


def _with_more_ridge(problem: Problem, C: float, seed: int) -> Solution | None:
    """A start for the lasso on sparse rows. With a little ridge the dual solver gets near it in a few passes."""
    penalty, ridge = problem.penalty, 0.1
    nearby = replace(problem, penalty=replace(penalty, l1_ratio=penalty.l1_ratio / (penalty.l1_ratio + ridge)))
    if _dual_suits(nearby, C, max_l1_ratio=1):
        with np.errstate(all="ignore"):
            solution = softmax.solve(nearby, C / (penalty.l1_ratio + ridge), Stopping(0.01, 30), seed)
        if solution.certificate.error < solution.certificate.objective:
            return solution
    return None


def _solve_convex(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None) -> Solution:
    """Solve in float32 if a solver applies, and go on in float64 unless that met `tol`."""
    if (solver := fast_solver(problem, C)) is None:
        return solve_in_float64(problem, C, stopping, seed, start)
    if solver is batch.solve and (device := problem.design.device or current_device()):
        from manyclass.solvers.linear.primal import device_products

        solution = device_products.solve(problem, C, stopping, seed, start, device)
    else:
        try:
            with np.errstate(all="ignore"):  # an overflow shows in the certificate
                solution = solver(problem, C, replace(stopping, tol=max(stopping.tol, FLOAT32_TOL)), seed, start)
        except np.linalg.LinAlgError:  # or in a preconditioner that cannot be diagonalised
            return solve_in_float64(problem, C, stopping, seed, start)
    if stopping.is_met(solution.certificate):
        return solution
    usable = np.isfinite(solution.certificate.objective) and np.isfinite(solution.weights).all()
    return solve_in_float64(problem, C, stopping, seed, solution if usable else start)
