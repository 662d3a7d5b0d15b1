"""Any smooth loss with an L1 penalty, in float64, by proximal Newton steps on a working set.

An iteration expands the loss to second order, and lets only some weights move: those in use, and the ones that the
gradient pulls hardest out of zero. Coordinate descent minimises the expansion plus the penalty, with Anderson
extrapolation, or `small_lasso` does where that is cheaper. A line search on the true objective follows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from manyclass.compute.columns import add_products, steep_columns
from manyclass.solvers.linear.l1.group_sweeps import GroupSweeps
from manyclass.solvers.linear.l1.lasso_sweeps import LassoSweeps
from manyclass.solvers.linear.l1.sweeps import Iterate, Sweeps
from manyclass.solvers.linear.losses import Expansion, Softmax
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping, has_stalled
from manyclass.utils.threads import checkpoint

_NEAR = 0.9  # of the threshold: a weight pulled this hard may well enter during the step
_MAX_SWEEPS = 200
_EXTRAPOLATE_AFTER = 5
_ROUNDING = 1e-14
_SMALL_TOL = 1e-12
_REMAINDER_FACTOR = 10
_SAFETY = 4  # the error is taken to be this many times the last step's gain


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Take proximal Newton steps until the estimated error meets `tol`, or progress ends."""
    loss, penalty, costs = problem.loss, problem.penalty, C * problem.row_weights
    columns, centre = problem.design.columns(centred=problem.fit_intercept)
    point = _first_point(problem, centre, start)
    places, classes = np.nonzero(point.weights)
    scores = np.repeat(point.intercept[:, None], len(costs), axis=1)
    add_products(columns, point.features[places], classes, point.weights[places, classes], scores)

    def expand(scores: np.ndarray) -> Expansion:
        return loss.expand(scores.T, problem.codes, costs)

    if problem.is_small:  # the last digits take only a step or two more
        stopping = replace(stopping, tol=min(stopping.tol, _SMALL_TOL))
    expansion, errors, is_crawling = expand(scores), list[float](), False
    for _ in stopping.passes():
        point, working, is_complete = _working_set(problem, point, expansion)
        kind = GroupSweeps if penalty.grouped else LassoSweeps
        sweeps = kind(problem, _damped(problem, expansion), point, working)
        before = float(expansion.value.sum()) + sweeps.penalty(sweeps.origin)
        forecast, remainder = _minimise_expansion(sweeps, stopping.tol, stopping.scale(before), is_crawling)
        length, expansion, objective = _line_search(sweeps, expand, scores, expansion, forecast)
        scores += length * sweeps.moves
        reached = sweeps.origin + length * (sweeps.point - sweeps.origin)
        weights, intercept_move = sweeps.unpack(reached)
        point = _tidied(problem, Iterate(point.features, weights, point.intercept + intercept_move))
        objective += penalty.value(point.weights, point.features) - sweeps.penalty(reached)
        errors.append(max(_SAFETY * max(forecast, before - objective), remainder) if is_complete else np.inf)
        certificate, is_stuck = Certificate(objective, errors[-1]), not before - objective > _ROUNDING * objective
        if stopping.is_met(certificate) or is_stuck or (is_complete and has_stalled(errors, patience=30)):
            break
        is_crawling |= is_complete and remainder > 10 * _SAFETY * forecast and has_stalled(errors, patience=2)
    weights = np.zeros((problem.design.n_features, loss.n_scores))
    weights[point.features] = point.weights
    intercept = point.intercept - centre[point.features] @ point.weights
    return Solution(weights, intercept, certificate, len(errors), support=point.features)


def _first_point(problem: Problem, centre: np.ndarray, start: Solution | None) -> Iterate:
    n_scores = problem.loss.n_scores
    if start is None:
        features, weights = np.zeros(0, np.intp), np.zeros((0, n_scores))
        intercept = problem.loss.best_constant(problem.codes, problem.row_weights)
    else:
        features = np.flatnonzero(start.weights.any(axis=1)) if start.support is None else start.support
        weights = start.weights[features].astype(np.float64)
        intercept = start.intercept + centre[features] @ weights
    return Iterate(features, weights, intercept if problem.fit_intercept else np.zeros(n_scores))


def _damped(problem: Problem, expansion: Expansion) -> Expansion:
    """The expansion with some curvature for badly misclassified rows, which would ask for an endless step."""
    if not isinstance(problem.loss, Softmax):
        return expansion
    lacking = np.maximum(0.02 * np.abs(expansion.slopes) - expansion.diagonal(), 0)
    return expansion._replace(curvatures=expansion.curvatures + lacking)


def _working_set(problem: Problem, point: Iterate, expansion: Expansion) -> tuple[Iterate, np.ndarray, bool]:
    """The point on more features, which of its sizes may move, and whether those include all that want to."""
    penalty, design = problem.penalty, problem.design
    bars = _NEAR * penalty.l1_ratio * (np.ones(design.n_features) if penalty.factors is None else penalty.factors)
    bars[point.features] = -1
    columns, _ = design.columns(centred=problem.fit_intercept)
    features, gradient = steep_columns(columns, expansion.slopes, bars, by_length=penalty.grouped)
    if penalty.reference is not None:
        gradient[:, penalty.reference] = 0
    weights = np.zeros(gradient.shape)
    weights[np.searchsorted(features, point.features)] = point.weights

    thresholds, in_use = penalty.thresholds(features, len(features)), penalty.sizes(weights) > 0
    pulls = penalty.sizes(gradient)
    working = in_use | (pulls > _NEAR * thresholds)
    quota = max(int(np.count_nonzero(in_use)), 100 + 10 * in_use.shape[1])
    is_complete = True
    if np.count_nonzero(newcomers := working & ~in_use) > quota:
        excess = (pulls - thresholds)[newcomers]
        bar = np.partition(excess, -quota)[-quota]
        working[newcomers], is_complete = excess >= bar, bool(bar <= 0)
    kept = working.any(axis=1)
    return Iterate(features[kept], weights[kept], point.intercept), working[kept], is_complete


def _minimise_expansion(sweeps: Sweeps, tol: float, scale: float, is_crawling: bool) -> tuple[float, float]:
    """Move `sweeps.point` until further sweeps would add little. Returns the gain, and an estimate of what is left.

    Along a narrow valley sweeps gain next to nothing, however far off the optimum is. The violations of its conditions
    give that away: each one times its weight bounds the error to first order, and the estimate goes as the square. Once
    the fit `is_crawling` so, sweeps go on while the estimate outweighs their gain.
    """
    gains, recent, remainder = list[float](), [sweeps.point.copy()], 0.0
    for number in range(1, _MAX_SWEEPS + 1):
        checkpoint()
        if number + 2 >= sweeps.exact_cost:
            sweeps.solve_exactly()
            remainder = 0.0
            break
        gains.append(sweeps.sweep())
        recent.append(sweeps.point.copy())
        old, new = (point[: len(sweeps.curvatures)] for point in recent[-2:])
        remainder = _REMAINDER_FACTOR * float(sweeps.curvatures @ np.abs((new - old) * new)) ** 2 / scale
        if len(recent) > _EXTRAPOLATE_AFTER:
            gains[-1] += _extrapolate(sweeps, np.array(recent))
            recent = [sweeps.point.copy()]
        if is_crawling and remainder > max(_SAFETY * sum(gains), tol * scale):
            continue
        left = number * max(gains[-2:])
        # A step that may be the last must be found well, since the certificate rests on it.
        may_be_last = not _SAFETY * sum(gains) > tol * scale
        if max(100 * left, remainder) <= tol * scale if may_be_last else left <= 0.2 * sum(gains):
            break
    return max(sweeps.penalty(sweeps.origin) - sweeps.value(sweeps.point, sweeps.moves), 0.0), remainder


def _extrapolate(sweeps: Sweeps, points: np.ndarray) -> float:
    """Jump to the mixture of recent points whose steps cancel best, if it is better. Returns the gain."""
    steps = np.diff(points, axis=0)
    overlaps = steps @ steps.T
    if not overlaps.trace() > 1e-200:
        return 0.0
    mixture = np.linalg.solve(overlaps / overlaps.trace() + 1e-10 * np.eye(len(steps)), np.ones(len(steps)))
    guess = np.where(points[-1] == 0, 0, mixture @ points[1:] / mixture.sum())
    moves = sweeps.moves_to(guess)
    gain = sweeps.value(sweeps.point, sweeps.moves) - sweeps.value(guess, moves)
    if not gain > 0:
        return 0.0
    sweeps.jump(guess, moves)
    return gain


def _line_search(
    sweeps: Sweeps, expand: Callable[[np.ndarray], Expansion], scores: np.ndarray, first: Expansion, forecast: float
) -> tuple[float, Expansion, float]:
    """The length of the step, and the loss's expansion and the objective there."""
    before, length = float(first.value.sum()) + sweeps.penalty(sweeps.origin), 1.0
    for _ in range(50):
        expansion = expand(scores + length * sweeps.moves)
        reached = sweeps.origin + length * (sweeps.point - sweeps.origin)
        objective = float(expansion.value.sum()) + sweeps.penalty(reached)
        if objective <= before - 0.1 * length * forecast + _ROUNDING * before:
            return length, expansion, objective
        length *= 0.5
    return 0.0, first, before


def _tidied(problem: Problem, point: Iterate) -> Iterate:
    """The point without unused features, or a shift common to all classes, which sweeps remove only very slowly."""
    penalty, in_use = problem.penalty, np.count_nonzero(point.weights, axis=1)
    if isinstance(problem.loss, Softmax) and penalty.reference is None:
        crowded = np.flatnonzero(2 * in_use >= problem.loss.n_scores)
        if penalty.exempt is not None:
            crowded = crowded[~penalty.exempt[point.features[crowded]].any(axis=1)]
        point.weights[crowded] -= penalty.best_shifts(point.weights[crowded])[:, None]
    kept = in_use > 0
    return Iterate(point.features[kept], point.weights[kept], point.intercept)
