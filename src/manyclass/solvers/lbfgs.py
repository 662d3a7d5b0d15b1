"""L-BFGS that starts from a metric instead of the identity, and needs no line search.

Each part of the objective keeps its own step: where a trial fails, that part stays put and halves its next step, and
the trial still teaches it the curvature.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from manyclass.solvers.linear.losses import Inner
from manyclass.solvers.linear.primal.preconditioner import Metric
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils.memory import bounded_room
from manyclass.utils.tensors import library_of

_HISTORY = 20
_HISTORY_BYTES = 2**28
_FIRST_REBUILD = 4
_NEAR = 0.25  # of the objective: a smaller gain in two iterations shows that the optimum is near
_SHARP_LIFE = 10


class Builder(NamedTuple):
    """Of a metric at a point. It costs as much as `cost` evaluations."""

    metric_at: Callable[[np.ndarray], Metric | None]
    cost: float


class _Pair(NamedTuple):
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
    """`evaluate` gives each part's value, and the gradient. The arrays may be tensors, and then never leave their
    device. A `sharp` metric is nearer the Hessian, so its steps hold only near the optimum; it may fail, as None."""
    (value, gradient), arrays = evaluate(point), library_of(point)
    room = min(_HISTORY_BYTES, (bounded_room() or np.inf) / 6)
    history: deque[_Pair] = deque(maxlen=int(np.clip(room // (2 * point.nbytes), 3, _HISTORY)))
    length, values, forecasts = arrays.ones_like(value), list[float](), list[float]()
    metrics = _Metrics(broad, sharp, stopping.tol)
    for _ in stopping.passes():
        values.append(float(value.sum()))
        if metrics.sharpened(point, values, forecasts):
            history.clear()  # it tells of the curvature further back
        direction = _direction(gradient, metrics.current(point, values), history, inner)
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


class _Metrics:
    """When to build which metric. Each build must earn its cost."""

    def __init__(self, broad: Builder, sharp: Builder | None, tol: float) -> None:
        self._broad, self._sharp, self._tol = broad, sharp, tol
        self._built_at, self._is_sharp = 0, False

    def sharpened(self, point: np.ndarray, values: list[float], forecasts: list[float]) -> bool:
        number = len(values) - 1
        if self._sharp is None or number < max(3, self._sharp.cost / 3):
            return False
        is_due = not self._is_sharp or number - self._built_at >= max(_SHARP_LIFE, self._sharp.cost)
        is_near = values[-3] - values[-1] < _NEAR * values[-1]
        is_nearly_done = 2 * max(forecasts[-2:]) < self._tol * values[-1]
        if not is_due or not is_near or (is_nearly_done and number < 3 * _SHARP_LIFE):
            return False
        if (metric := self._sharp.metric_at(point)) is None:
            self._sharp, self._is_sharp = None, False
            return False
        self._metric, self._built_at, self._is_sharp = metric, number, True
        return True

    def current(self, point: np.ndarray, values: list[float]) -> Metric:
        """Curvature changes most at first, and while the loss is collapsing."""
        number, built_at = len(values) - 1, self._built_at
        is_stale = number >= 3 * built_at or values[-1] < 0.3 * values[built_at]
        is_earned = number - built_at >= max(_FIRST_REBUILD * (2 if self._sharp else 1), self._broad.cost / 3)
        if number == 0 or (is_stale and is_earned and not self._is_sharp):
            self._metric, self._built_at = cast(Metric, self._broad.metric_at(point)), number
        return self._metric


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


def _direction(gradient: np.ndarray, metric: Metric, history: deque[_Pair], inner: Inner) -> np.ndarray:
    """The two-loop recursion."""
    direction, shares = 1 * gradient, []
    for pair in reversed(history):
        shares.append(pair.inverse * inner(pair.step, direction))
        direction -= shares[-1] * pair.change
    direction = metric(direction)
    if history:
        latest = history[-1]
        excess = latest.inverse * inner(latest.change, metric(latest.change))
        direction /= library_of(excess).where(excess > 0, excess, 1)
    for pair, share in zip(history, reversed(shares), strict=True):
        direction += (share - pair.inverse * inner(pair.change, direction)) * pair.step
    return direction
