"""Capped losses and penalties, as a sequence of convex problems.

A stage leaves out the rows whose loss is over its cap, and spares the weights over theirs the L1 penalty. Up to a
constant, its objective lies above the capped one and touches it at the last solution, so the capped objective never
rises. The first stage has no caps, and the result is the local optimum that it leads to.

A wrong row far from all others can pull that first fit until its own loss looks small. Where there are such rows, a
second sequence starts from a fit that all but ignores them, and the better end is taken.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyclass.solvers.linear.losses import weighted_median
from manyclass.solvers.linear.problem import Problem, Solution, Solver
from manyclass.solvers.stopping import Stopping

_MAX_STAGES = 50


def solve(
    problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None, solve_convex: Solver
) -> Solution:
    """The better end of the sequences of stages, each solved by `solve_convex`."""
    *_, best = descend(problem, C, stopping, seed, start, solve_convex)
    if problem.loss_cap is not None and (factors := _factors_by_distance(problem)).min() < 1:
        *_, other = descend(problem, C, stopping, seed, start, solve_convex, factors)
        if other.certificate.objective < best.certificate.objective:
            return other
    return best


def _factors_by_distance(problem: Problem) -> np.ndarray:
    """A factor for each row's weight: 1 up to twice the median distance from the centre, and falling fast beyond."""
    design, weights = problem.design, problem.row_weights
    if design.is_sparse:
        distances = design.profile[0]
    else:
        squares = (design.centred.matrix - weights @ design.centred.matrix / weights.sum()) ** 2
        variances = weights @ squares
        distances = squares @ np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
    far = 4 * weighted_median(distances, weights)
    return np.divide(far, distances, out=np.ones(len(weights)), where=(distances > far) & (weights * far > 0)) ** 3


def descend(
    problem: Problem,
    C: float,
    stopping: Stopping,
    seed: int,
    start: Solution | None,
    solve_convex: Solver,
    first_factors: np.ndarray | float = 1.0,
) -> Iterator[Solution]:
    """Yield each stage's solution. Its certificate has the capped objective, and the stage's own relative error."""
    penalty, passes, objective = problem.penalty, 0, np.inf
    uncapped = replace(problem, loss_cap=None, penalty=replace(penalty, cap=None))
    stage = replace(uncapped, row_weights=first_factors * problem.row_weights)
    for _ in range(_MAX_STAGES):
        start = solve_convex(stage, C, stopping, seed, start)
        weights, passes = start.weights.astype(np.float64, copy=False), passes + start.passes
        losses = problem.loss.of_rows(problem.scores(start), problem.codes)
        before = objective
        objective = penalty.value(weights) + C * problem.row_weights @ np.minimum(losses, problem.loss_cap or np.inf)
        if objective > before:  # the stage had less to gain than its solver's tolerance
            return
        error = start.certificate.error * objective / max(start.certificate.objective, objective, 1e-300)
        yield start._replace(certificate=start.certificate._replace(objective=objective, error=error), passes=passes)

        kept = problem.row_weights * _within_cap(problem, losses)
        exempt = None if penalty.cap is None else penalty.sizes(weights) > penalty.cap
        if exempt is not None and not exempt.any():
            exempt = None
        is_same = np.array_equal(kept, stage.row_weights) and np.array_equal(exempt, stage.penalty.exempt)  # type: ignore[arg-type]
        if is_same or before - objective < 0.1 * stopping.tol * stopping.scale(objective):
            return
        stage = replace(stage, row_weights=kept, penalty=replace(stage.penalty, exempt=exempt))


def _within_cap(problem: Problem, losses: np.ndarray) -> np.ndarray:
    """Which rows the next stage keeps. A class keeps its best row, or its intercept would fall for ever."""
    if problem.loss_cap is None:
        return np.ones(len(losses), bool)
    classes = problem.loss.classes_of(problem.codes)
    least = np.full(classes.max() + 1, np.inf)
    np.minimum.at(least, classes[problem.members], losses[problem.members])
    return losses <= np.maximum(least[classes] * (1 + 1e-9), problem.loss_cap)
