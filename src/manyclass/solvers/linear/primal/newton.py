"""Any smooth loss in float64, by Newton's method: for problems too small to need speed, or too hard for float32.

Each step comes from the exact inverse Hessian where that is affordable, and otherwise from preconditioned conjugate
gradients. The line search works on scores, and never touches the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from manyclass.solvers.linear.losses import Expansion, Inner, Softmax, SquaredHinge
from manyclass.solvers.linear.nonsmooth_losses import Smoothed
from manyclass.solvers.linear.primal import preconditioner
from manyclass.solvers.linear.primal.exact_preconditioner import exact_cost, exact_inverse
from manyclass.solvers.linear.primal.preconditioner import MAX_WHITENED_FEATURES, Preconditioner
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.linear.rescaling import solve_in_span
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils.arrays import ratio_or_zero
from manyclass.utils.threads import checkpoint

_NEGLIGIBLE_WORK = 1e8
_ROUNDING, _FLAT = 1e-13, 1e-18
_MANY_CONJUGATE_STEPS, _MAX_CONJUGATE_STEPS = 20, 250
_FEW_COLUMNS = 64
TOY_ROWS = 100
_REACH = 10  # in units of score


class _Objective:
    """The problem in terms of a point: the weights, then the intercept for centred features."""

    def __init__(self, problem: Problem, C: float) -> None:
        design, members = problem.design, problem.members
        self.loss, self.fit_intercept, self.n_features = problem.loss, problem.fit_intercept, design.n_features
        self.codes, self.costs = problem.codes[members], C * problem.row_weights[members]
        self.is_sparse, self.centre = design.is_sparse, np.zeros(design.n_features)
        if self.is_sparse:
            self.rows = design.matrix[members].astype(np.float64, copy=False)  # a copy, which SciPy may sort
        else:
            # With few columns or classes, NumPy's loops are long enough to be fast only if they run down the rows.
            order: Literal["C", "F"] = "F" if self.n_features < _FEW_COLUMNS else "C"
            self._with_ones = np.ones((len(members), self.n_features + self.fit_intercept), order=order)
            self.rows = self._with_ones[:, : self.n_features]
            self.rows[:] = design.matrix if len(members) == design.n_rows else design.matrix[members]
            if self.fit_intercept:
                self.centre = self.rows.sum(axis=0) / len(members)
                self.rows -= self.centre

    def scores(self, point: np.ndarray) -> np.ndarray:
        if not self.is_sparse:
            return (point.T @ self._with_ones.T).T
        return self.rows @ point[:-1] + point[-1] if self.fit_intercept else self.rows @ point

    def pull_back(self, slopes: np.ndarray, point: np.ndarray) -> np.ndarray:
        """`X' slopes`, plus the gradient of the penalty at `point`."""
        gradient = (self.rows if self.is_sparse else self._with_ones).T @ slopes
        gradient[: self.n_features] += point[: self.n_features]
        return np.vstack([gradient, slopes.sum(axis=0)]) if self.fit_intercept and self.is_sparse else gradient

    def hessian(self, expansion: Expansion) -> Callable[[np.ndarray], np.ndarray]:
        return lambda move: self.pull_back(expansion.hessian_times(self.scores(move)), move)

    def penalty_inner(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.loss.inner(a[: self.n_features], b[: self.n_features])

    def error_bound(self, gradient: np.ndarray) -> float:
        """How far a classifier's objective can lie above the optimum, if its intercept is within `_REACH` of the best.

        The penalty makes it strongly convex. The bound is loose but for the last steps, which it saves.
        """
        if not isinstance(self.loss, Softmax | SquaredHinge):
            return np.inf
        of_weights, of_intercept = gradient[: self.n_features], gradient[self.n_features :]
        return 0.5 * float(np.vdot(of_weights, of_weights)) + _REACH * float(abs(of_intercept).sum())

    def inverse_hessian(
        self, scores: np.ndarray, expansion: Expansion, is_hard: bool, random: np.random.Generator
    ) -> tuple[Preconditioner, bool]:
        """The inverse Hessian if that is affordable, and otherwise a cheap stand-in; and whether it is exact."""
        if self.is_sparse:
            return preconditioner.build(self.rows, expansion, self.fit_intercept), False
        rows, bending = self._with_ones, expansion
        if isinstance(self.loss, Smoothed) and expansion.coupling is not None:  # most rows lie where it is straight
            sizes = expansion.diagonal().sum(axis=1) / self.costs
            kept = (sizes > 1e-2 * sizes.max()) | (np.arange(len(sizes)) < 20)
            rows, bending = rows[kept], Expansion(expansion.value, *(part[kept] for part in expansion[1:]))  # type: ignore[index]
        # Softmax's Hessian is costly, and its stand-in is usually good, so that is given a try first.
        budget = 0 if isinstance(self.loss, Softmax) and not is_hard else 500 * scores.size * self.n_features
        if exact_cost(self.n_features, bending) < max(_NEGLIGIBLE_WORK, budget):
            return exact_inverse(rows, bending, self.fit_intercept), not isinstance(self.loss, Smoothed)
        count = preconditioner.sample_size(self.n_features)
        chosen, multiples = preconditioner.importance_sample(expansion.diagonal().sum(axis=1), count, random)
        sampled = self.loss.expand(scores[chosen], self.codes[chosen], self.costs[chosen] * multiples)
        return preconditioner.build(self.rows[chosen], sampled, self.fit_intercept), False


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Take Newton steps, in the span of the rows where that is smaller than the space of features."""
    design = problem.design
    if design.is_sparse or design.n_rows >= min(design.n_features, MAX_WHITENED_FEATURES):
        return _descend(problem, C, stopping, seed, start)
    return solve_in_span(problem, C, stopping, seed, start, _descend)


def _descend(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None) -> Solution:
    """Take Newton steps until their forecasts and gains meet `tol`."""
    objective, inner, random = _Objective(problem, C), problem.loss.inner, np.random.default_rng(seed)
    point = problem.starting_point(objective.centre, start)
    scores = objective.scores(point)
    expansion = problem.loss.expand(scores, objective.codes, objective.costs)
    value = float((expansion.value + 0.5 * objective.penalty_inner(point, point)).sum())
    # The last digits take only a step or two more, so a problem small enough to check by hand gets them all.
    is_toy = not objective.is_sparse and len(objective.codes) <= TOY_ROWS
    is_toy = is_toy and exact_cost(objective.n_features, expansion) < _NEGLIGIBLE_WORK
    goal = replace(stopping, tol=min(stopping.tol, _ROUNDING)) if is_toy else stopping
    gains, gradient, reference = [np.inf], objective.pull_back(expansion.slopes, point), problem.penalty.reference
    is_hard = False
    for _ in stopping.passes():
        inverse, is_exact = objective.inverse_hessian(scores, expansion, is_hard, random)
        if is_exact and reference is None:
            step = inverse(-gradient)
        else:
            precondition = preconditioner.with_reference(inverse, reference)
            step, n_steps = _conjugate_gradients(objective.hessian(expansion), precondition, gradient, inner)
            is_hard |= n_steps > _MANY_CONJUGATE_STEPS
        slope, moves = inner(gradient, step), objective.scores(step)
        length, expansion = _line_search(objective, point, step, scores, moves, slope)
        point, scores = point + length * step, scores + length * moves
        before, value = value, float((expansion.value + 0.5 * objective.penalty_inner(point, point)).sum())
        gains.append(before - value)
        gradient = objective.pull_back(expansion.slopes, point)
        # One small step proves little: the rows inside a margin may change, or conjugate gradients stop early.
        estimate = max(5 * abs(float(slope.sum())), 4 * gains[-1], 4 * gains[-2])
        certificate = Certificate(value, min(estimate, objective.error_bound(gradient)))
        if goal.is_met(certificate) or not max(gains[-2:]) > _ROUNDING * value:
            break
    return problem.solution(point, objective.centre, certificate, len(gains) - 1)


def _conjugate_gradients(
    hessian: Callable[[np.ndarray], np.ndarray], precondition: Preconditioner, gradient: np.ndarray, inner: Inner
) -> tuple[np.ndarray, int]:
    """Approximately solve `hessian(step) = -gradient`, until further steps add little to the model's gain.

    Also return the number of steps.
    """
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
    return step, len(gains)


def _line_search(
    objective: _Objective, point: np.ndarray, step: np.ndarray, scores: np.ndarray, moves: np.ndarray, slope: np.ndarray
) -> tuple[np.ndarray, Expansion]:
    """A length for each part at which its slope has nearly vanished, by Newton's method inside a bracket."""
    loss, along, bend = objective.loss, objective.penalty_inner(point, step), objective.penalty_inner(step, step)
    low, high, length = np.zeros(len(slope)), np.full(len(slope), np.inf), np.where(slope < 0, 1.0, 0.0)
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
