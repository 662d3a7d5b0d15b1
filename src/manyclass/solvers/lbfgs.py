"""L-BFGS that starts from a metric instead of the identity, and needs no line search.

Each part of the objective keeps its own step: where a trial fails, that part stays put and halves its next step, and
the trial still teaches it the curvature.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manyclass.compute.memory import bounded_room
from manyclass.compute.tensors import library_of
from manyclass.solvers.losses import Inner
from manyclass.solvers.metric import Metric
from manyclass.solvers.stopping import Certificate, Stopping

_HISTORY = 20
_HISTORY_BYTES = 2**28
_FIRST_REBUILD = 4


class _Pair(NamedTuple):
    step: np.ndarray
    change: np.ndarray  # of the gradient
    inverse: np.ndarray  # of their inner product, for each part; zero where that is not positive


def minimise(
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    point: np.ndarray,
    inner: Inner,
    metric_at: Callable[[np.ndarray], Metric],
    metric_cost: float,
    stopping: Stopping,
) -> tuple[np.ndarray, Certificate, int]:
    """`evaluate` gives each part's value, and the gradient. A metric costs `metric_cost` evaluations to build. The
    arrays may be tensors, and then never leave their device."""
    (value, gradient), arrays = evaluate(point), library_of(point)
    room = min(_HISTORY_BYTES, (bounded_room() or np.inf) / 6)
    history: deque[_Pair] = deque(maxlen=int(np.clip(room // (2 * point.nbytes), 3, _HISTORY)))
    length, values, forecasts = arrays.ones_like(value), [], []
    built_at, built_value = 0, np.inf
    for number in stopping.passes():
        values.append(float(value.sum()))
        # Curvature changes most at first, and while the loss is collapsing; a rebuild must also earn its cost.
        stale = number >= max(3 * built_at, _FIRST_REBUILD) or values[-1] < 0.3 * built_value
        if number == 0 or (stale and number - built_at >= max(_FIRST_REBUILD, metric_cost / 3)):
            metric = metric_at(point)
            built_at, built_value = number, values[-1]
        direction = _direction(gradient, metric, history, inner)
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
