"""L-BFGS that starts from a preconditioner instead of the identity, and needs no line search.

Each part of the objective keeps its own step: where a trial fails, that part stays put and halves its next step, and
the trial still teaches it the curvature.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from manyclass.solvers.linear.losses import Inner
from manyclass.solvers.linear.primal.preconditioner import Preconditioner
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils.memory import memory_budget
from manyclass.utils.tensors import library_of

_HISTORY = 20
_HISTORY_BYTES = 2**28
_FIRST_REBUILD = 4
_NEAR = 0.25  # of the objective: a smaller gain in two iterations shows that the optimum is near
_SHARP_LIFE = 10


class Builder(NamedTuple):
    """How to build a preconditioner at a point, and what that costs in evaluations."""

    build: Callable[[np.ndarray], Preconditioner | None]
    cost: float


class _Pair(NamedTuple):
    """One step of the history, and the curvature that it showed."""

    step: np.ndarray
    change: np.ndarray  # of the gradient
    inverse: np.ndarray  # of their inner product, for each part; zero where that is not positive


def minimise(
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    point: np.ndarray,
    inner: Inner,
    broad: Builder,
    stopping: Stopping,
    sharp: Builder | None = None,
) -> tuple[np.ndarray, Certificate, int]:
    """Minimise from `point`, and return the optimum, its certificate and the number of passes.

    `evaluate` gives each part's value, and the gradient. The arrays may be tensors, which never leave their device. A
    `sharp` preconditioner is nearer the Hessian, so its steps hold only near the optimum; it may fail, as None.
    """
    (value, gradient), arrays = evaluate(point), library_of(point)
    budget = min(_HISTORY_BYTES, (memory_budget() or np.inf) / 6)
    history: deque[_Pair] = deque(maxlen=int(np.clip(budget // (2 * point.nbytes), 3, _HISTORY)))
    length, values, forecasts = arrays.ones_like(value), list[float](), list[float]()
    schedule = _Schedule(broad, sharp, stopping.tol)
    for _ in stopping.passes():
        values.append(float(value.sum()))
        if schedule.sharpened(point, values, forecasts):
            history.clear()  # it tells of the curvature further back
        direction = _direction(gradient, schedule.current(point, values), history, inner)
        forecasts.append(0.5 * float(gradient.ravel() @ direction.ravel()))
        certificate = Certificate(values[-1], _error(values, forecasts))
        if stopping.is_met(certificate) or not arrays.isfinite(direction).all():
            break
        step = -length * direction
        new_value, new_gradient = evaluate(point + step)
        change = arrays.where(arrays.isfinite(new_value), new_gradient - gradient, 0)
        curvature = inner(step, change)
        history.append(_Pair(step, change, 1 / arrays.where(curvature > 0, curvature, np.inf)))
        better = new_value <= value + 1e-4 * inner(gradient, step)
        length = arrays.where(better, (2 * length).clip(max=1), 0.5 * length)
        point = arrays.where(better, point + step, point)
        value, gradient = arrays.where(better, new_value, value), arrays.where(better, new_gradient, gradient)
    return point, certificate, len(values)


class _Schedule:
    """When to build which preconditioner. Each build must earn its cost."""

    def __init__(self, broad: Builder, sharp: Builder | None, tol: float) -> None:
        self._broad, self._sharp, self._tol = broad, sharp, tol
        self._built_at, self._is_sharp = 0, False

    def sharpened(self, point: np.ndarray, values: list[float], forecasts: list[float]) -> bool:
        """Build the sharp preconditioner if it is due, and return whether that was done."""
        number = len(values) - 1
        if self._sharp is None or number < max(3, self._sharp.cost / 3):
            return False
        is_due = not self._is_sharp or number - self._built_at >= max(_SHARP_LIFE, self._sharp.cost)
        is_near = values[-3] - values[-1] < _NEAR * values[-1]
        is_nearly_done = 2 * max(forecasts[-2:]) < self._tol * values[-1]
        if not is_due or not is_near or (is_nearly_done and number < 3 * _SHARP_LIFE):
            return False
        if (precondition := self._sharp.build(point)) is None:
            self._sharp, self._is_sharp = None, False
            return False
        self._current, self._built_at, self._is_sharp = precondition, number, True
        return True

    def current(self, point: np.ndarray, values: list[float]) -> Preconditioner:
        """The preconditioner, rebuilt if stale. Curvature changes most at first, and while the loss collapses."""
        number, built_at = len(values) - 1, self._built_at
        is_stale = number >= 3 * built_at or values[-1] < 0.3 * values[built_at]
        is_earned = number - built_at >= max(_FIRST_REBUILD * (2 if self._sharp else 1), self._broad.cost / 3)
        if number == 0 or (is_stale and is_earned and not self._is_sharp):
            self._current, self._built_at = cast(Preconditioner, self._broad.build(point)), number
        return self._current


def _error(values: list[float], forecasts: list[float]) -> float:
    """How far the objective may still fall.

    The duality gap, |gradient|^2 / 2, overstates this by up to the Hessian's condition number. The quadratic model's
    own forecast understates it, by 1 to 30 times on real data, and most where progress is slow. So recent
    forecasts are taken tenfold, and the last quarter of the iterations must have gained little too.
    """
    window = max(3, len(values) // 4)
    if len(values) <= window:
        return np.inf
    return max(10 * max(forecasts[-4:]), 2 * (values[-window - 1] - values[-1]))


def _direction(gradient: np.ndarray, precondition: Preconditioner, history: deque[_Pair], inner: Inner) -> np.ndarray:
    """The quasi-Newton direction, by the two-loop recursion."""
    direction, alphas = 1 * gradient, []
    for pair in reversed(history):
        alphas.append(pair.inverse * inner(pair.step, direction))
        direction -= alphas[-1] * pair.change
    direction = precondition(direction)
    if history:
        latest = history[-1]
        excess = latest.inverse * inner(latest.change, precondition(latest.change))
        direction /= library_of(excess).where(excess > 0, excess, 1)
    for pair, alpha in zip(history, reversed(alphas), strict=True):
        direction += (alpha - pair.inverse * inner(pair.change, direction)) * pair.step
    return direction
