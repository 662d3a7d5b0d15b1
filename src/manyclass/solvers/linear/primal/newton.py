"""Any smooth loss in float64, by Newton's method: for problems too small to need speed, or too hard for float32.

Each step is found by conjugate gradients. Their preconditioner is the exact inverse Hessian where that is
affordable, and then one iteration suffices. The line search works on scores, and never touches the rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from manyclass.solvers.linear.losses import Expansion, Inner
from manyclass.solvers.linear.nonsmooth_losses import Smoothed
from manyclass.solvers.linear.primal import preconditioner
from manyclass.solvers.linear.primal.exact_preconditioner import exact_cost, exact_inverse
from manyclass.solvers.linear.primal.preconditioner import MAX_WHITENED_FEATURES, Preconditioner
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils.arrays import ratio_or_zero
from manyclass.utils.threads import checkpoint

_NEGLIGIBLE_WORK = 1e8
_ROUNDING, _FLAT = 1e-13, 1e-18
_MAX_CONJUGATE_STEPS = 250


class _Objective:
    """The problem in terms of a point: the weights, then the intercept for centred features."""

    def __init__(self, problem: Problem, C: float) -> None:
        design, members = problem.design, problem.members
        self.loss, self.fit_intercept, self.n_features = problem.loss, problem.fit_intercept, design.n_features
        self.codes, self.costs = problem.codes[members], C * problem.row_weights[members]
        self.rows = design.matrix[members].astype(np.float64, copy=False)
        self.is_sparse, self.centre = design.is_sparse, np.zeros(design.n_features)
        if self.fit_intercept and not self.is_sparse:
            self.centre = self.rows.mean(axis=0)
            self.rows -= self.centre

    def scores(self, point: np.ndarray) -> np.ndarray:
        return self.rows @ point[:-1] + point[-1] if self.fit_intercept else self.rows @ point

    def pull_back(self, slopes: np.ndarray, point: np.ndarray) -> np.ndarray:
        """`X' slopes`, plus the gradient of the penalty at `point`."""
        gradient = self.rows.T @ slopes + point[: self.n_features]
        return np.vstack([gradient, slopes.sum(axis=0)]) if self.fit_intercept else gradient

    def hessian(self, expansion: Expansion) -> Callable[[np.ndarray], np.ndarray]:
        return lambda move: self.pull_back(expansion.hessian_times(self.scores(move)), move)

    def penalty_inner(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.loss.inner(a[: self.n_features], b[: self.n_features])

    def inverse_hessian(self, scores: np.ndarray, expansion: Expansion, random: np.random.Generator) -> Preconditioner:
        """The exact inverse Hessian if that is affordable, and otherwise a cheap stand-in."""
        if self.is_sparse:
            return preconditioner.build(self.rows, expansion, self.fit_intercept)
        rows, bending = self.rows, expansion
        if isinstance(self.loss, Smoothed) and expansion.coupling is not None:  # most rows lie where it is straight
            sizes = expansion.diagonal().sum(axis=1) / self.costs
            kept = (sizes > 1e-2 * sizes.max()) | (np.arange(len(sizes)) < 20)
            rows, bending = rows[kept], Expansion(expansion.value, *(part[kept] for part in expansion[1:]))  # type: ignore[index]
        if exact_cost(self.n_features, bending) < max(_NEGLIGIBLE_WORK, 500 * scores.size * self.n_features):
            return exact_inverse(rows, bending, self.fit_intercept)
        count = preconditioner.sample_size(self.n_features)
        chosen, multiples = preconditioner.importance_sample(expansion.diagonal().sum(axis=1), count, random)
        sampled = self.loss.expand(scores[chosen], self.codes[chosen], self.costs[chosen] * multiples)
        return preconditioner.build(self.rows[chosen], sampled, self.fit_intercept)


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Take Newton steps, in the span of the rows where that is smaller than the space of features."""
    design = problem.design
    if design.is_sparse or design.n_rows >= min(design.n_features, MAX_WHITENED_FEATURES):
        return _descend(problem, C, stopping, seed, start)
    narrow, basis = design.span
    start = start and start._replace(weights=basis.T @ start.weights)
    solution = _descend(replace(problem, design=narrow), C, stopping, seed, start)
    return solution._replace(weights=basis @ solution.weights)


def _descend(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None) -> Solution:
    """Take Newton steps until their forecasts and gains meet `tol`."""
    objective, inner, random = _Objective(problem, C), problem.loss.inner, np.random.default_rng(seed)
    point = problem.starting_point(objective.centre, start)
    scores = objective.scores(point)
    expansion = problem.loss.expand(scores, objective.codes, objective.costs)
    value = expansion.value + 0.5 * objective.penalty_inner(point, point)
    # The last digits take only a step or two more, so a small problem gets them all.
    is_small = not objective.is_sparse and exact_cost(objective.n_features, expansion) < _NEGLIGIBLE_WORK
    goal = replace(stopping, tol=min(stopping.tol, _ROUNDING)) if is_small else stopping
    gains = [np.inf]
    for _ in stopping.passes():
        gradient = objective.pull_back(expansion.slopes, point)
        inverse = objective.inverse_hessian(scores, expansion, random)
        precondition = preconditioner.with_reference(inverse, problem.penalty.reference)
        step = _conjugate_gradients(objective.hessian(expansion), precondition, gradient, inner)
        forecast = -0.5 * float(np.vdot(gradient, step))
        moves = objective.scores(step)
        length, expansion = _line_search(objective, point, step, scores, moves, inner(gradient, step))
        point, scores = point + length * step, scores + length * moves
        before, value = float(value.sum()), expansion.value + 0.5 * objective.penalty_inner(point, point)
        gains.append(before - float(value.sum()))
        # One small step proves little: the rows inside a margin may change, or conjugate gradients stop early.
        certificate = Certificate(float(value.sum()), max(10 * abs(forecast), 4 * gains[-1], 4 * gains[-2]))
        if goal.is_met(certificate) or not max(gains[-2:]) > _ROUNDING * certificate.objective:
            break
    return problem.solution(point, objective.centre, certificate, len(gains) - 1)


def _conjugate_gradients(
    hessian: Callable[[np.ndarray], np.ndarray], precondition: Preconditioner, gradient: np.ndarray, inner: Inner
) -> np.ndarray:
    """Approximately solve `hessian(step) = -gradient`, until further steps add little to the model's gain."""
    step, residual = np.zeros_like(gradient), -gradient
    direction = precondition(residual)
    size = first_size = inner(residual, direction)
    gains: list[float] = []
    for number in range(1, _MAX_CONJUGATE_STEPS + 1):
        checkpoint()
        product = hessian(direction)
        length = ratio_or_zero(size, inner(direction, product))
        step += length * direction
        residual -= length * product
        scaled = precondition(residual)
        gains.append(float((length * size).sum()))
        previous, size = size, inner(residual, scaled)
        if (size <= 1e-10 * first_size).all() or (number >= 5 and number * max(gains[-3:]) < 0.1 * sum(gains)):
            break
        direction = scaled + ratio_or_zero(size, previous) * direction
    return step


def _line_search(
    objective: _Objective, point: np.ndarray, step: np.ndarray, scores: np.ndarray, moves: np.ndarray, slope: np.ndarray
) -> tuple[np.ndarray, Expansion]:
    """A length for each part at which its slope has nearly vanished, by Newton's method inside a bracket."""
    loss, along, bend = objective.loss, objective.penalty_inner(point, step), objective.penalty_inner(step, step)
    low, high, length = np.zeros_like(slope), np.full_like(slope, np.inf), np.where(slope < 0, 1.0, 0.0)
    for _ in range(30):
        expansion = loss.expand(scores + length * moves, objective.codes, objective.costs)
        current = loss.inner(expansion.slopes, moves) + along + length * bend
        is_flat = slope >= -_FLAT * abs(expansion.value)  # rounding then hides where the slope vanishes
        settled = is_flat | ((current >= 0.1 * slope) & (current <= -1e-3 * slope))
        if settled.all():
            return length, expansion
        low, high = np.where(current < 0, length, low), np.where(current < 0, high, length)
        guess = length - ratio_or_zero(current, loss.inner(expansion.hessian_times(moves), moves) + bend)
        inside = (low < guess) & (guess < np.minimum(high, 4 * length))
        length = np.where(settled, length, np.where(inside, guess, np.minimum((low + high) / 2, 4 * length)))
    length = np.where(settled, length, low)
    return length, loss.expand(scores + length * moves, objective.codes, objective.costs)
