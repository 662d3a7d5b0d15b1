"""Problems turned into plainer ones with the same optimum, by changing their columns."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from manyclass.solvers.linear.penalty import Penalty
from manyclass.solvers.linear.problem import Design, Problem, Solution, Solver
from manyclass.solvers.stopping import Stopping

MIN_RIDGE = 1e-12  # of the loss's curvature along a feature


def has_free_weights(penalty: Penalty) -> bool:
    is_spared = penalty.cap is not None or (penalty.factors is not None and not penalty.factors.all())
    return is_spared and penalty.min_ridge is None


def with_min_ridge(problem: Problem, C: float, fraction: float = MIN_RIDGE) -> Problem:
    """Give each unpenalised weight a ridge too small to move an optimum that exists. It picks one solution where
    columns repeat, and keeps the weights finite where classes are separable."""
    matrix, weights, penalty = problem.design.matrix, problem.row_weights, problem.penalty
    if problem.design.is_sparse:
        squares = sp.csr_array(matrix, dtype=np.float64, copy=True).power(2).T @ weights
    else:
        rows = matrix[problem.members].astype(np.float64, copy=False)
        if problem.fit_intercept:
            rows -= rows[0].copy()  # so that a constant column is exactly zero
            rows -= np.average(rows, axis=0, weights=weights[problem.members])
        squares = np.einsum("i,ij,ij->j", weights[problem.members], rows, rows)
    ridge = np.where(squares > 0, fraction * C * squares / problem.loss.unit, 1.0)
    if penalty.factors is not None and penalty.cap is None:
        ridge[penalty.factors > 0] = 0
    elif penalty.l1_ratio < 1:
        ridge[slice(None) if penalty.factors is None else penalty.factors > 0] = 0
    return replace(problem, penalty=replace(penalty, min_ridge=ridge))


def solve_rescaled(
    problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None, solve: Solver
) -> Solution:
    """Solve a ridge with a factor for each feature as the plain ridge, on columns divided by the factors' roots."""
    design, penalty = problem.design, problem.penalty
    scales = penalty.ridge(slice(None), design.n_features) ** -0.5
    if design.is_sparse:
        matrix, centre = sp.csr_array(design.matrix @ sp.diags_array(scales)), np.zeros(design.n_features)
    else:
        centre = design.centre * problem.fit_intercept
        matrix = (design.matrix - centre) * scales
    plain = replace(problem, design=Design(matrix), penalty=Penalty(reference=penalty.reference))
    if start is not None:
        start = _shifted(start, centre)._replace(weights=start.weights / scales[:, None])
    solution = solve(plain, C, stopping, seed, start)
    return _shifted(solution._replace(weights=solution.weights * scales[:, None]), -centre)


def solve_centred(
    problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None, solve: Solver
) -> Solution:
    """Solve on centred dense columns, if an intercept can absorb their means: those make all rows look alike."""
    design = problem.design
    if design.is_sparse:
        return solve(problem, C, stopping, seed, start)
    if not problem.fit_intercept:
        return solve(problem, C, stopping, seed, start)._replace(is_dual_sum=False)
    start = start and _shifted(start, design.centre)
    return _shifted(solve(replace(problem, design=design.centred), C, stopping, seed, start), -design.centre)


def solve_in_span(
    problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None, solve: Solver
) -> Solution:
    """Solve a ridge on wide dense rows in a basis of their span, which has only as many columns as there are rows."""
    span = problem.design.span
    start = start and start._replace(weights=span.coordinates_of(start.weights))
    solution = solve(replace(problem, design=span.design), C, stopping, seed, start)
    return solution._replace(weights=span.weights_from(solution.weights), is_dual_sum=False)


def _shifted(solution: Solution, centre: np.ndarray) -> Solution:
    """The same scores, for features less `centre`."""
    return solution._replace(intercept=solution.intercept + centre @ solution.weights, is_dual_sum=False)
