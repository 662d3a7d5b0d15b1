"""L-BFGS that starts from a preconditioner instead of the identity, and needs no line search.

Each part of the objective keeps its own step: where a trial fails, that part stays put and halves its next step, and
the trial still teaches it the curvature.
"""

from collections.abc import Callable
from functools import partial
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
_NEAR = 0.6  # of the objective: a smaller gain in two iterations shows that the optimum is near
_SHARP_LIFE = 10


class Builder(NamedTuple):
    """How to build a preconditioner at a point, and what that costs in evaluations."""

    build: Callable[[np.ndarray], Preconditioner | None]
    cost: float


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
    history = _History(point, len(value), int(np.clip(budget // (2 * point.nbytes), 3, _HISTORY)))
    length, values, forecasts = arrays.ones_like(value), list[float](), list[float]()
    schedule = _Schedule(broad, sharp, stopping.tol)
    for _ in stopping.passes():
        values.append(float(value.sum()))
        if schedule.sharpened(point, values, forecasts):
            history.clear()  # it tells of the curvature further back
        direction = history.direction(gradient, schedule.current(point, values))
        forecasts.append(0.5 * float(gradient.ravel() @ direction.ravel()))
        certificate = Certificate(values[-1], _error(values, forecasts))
        if stopping.is_met(certificate) or not arrays.isfinite(direction).all():
            break
        step = -length * direction
        new_value, new_gradient = evaluate(trial := point + step)
        history.add(step, arrays.where(arrays.isfinite(new_value), new_gradient - gradient, 0))
        better = new_value <= value + 1e-4 * inner(gradient, step)
        length = arrays.where(better, (2 * length).clip(max=1), 0.5 * length)
        point = arrays.where(better, trial, point)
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

    A forecast far above all that was gained since shows curvature that the preconditioner missed, such as a rare
    feature's. The steps after it are scaled down to almost nothing and prove little, so it stands for a long while.
    """
    window = max(3, len(values) // 4)
    if len(values) <= window:
        return np.inf
    later = range(1 + len(values) // 3, len(values))
    unmet = [forecasts[at] for at in later if forecasts[at] > 30 * (values[at] - values[-1])]
    return max(10 * max(forecasts[-4:]), 2 * (values[-window - 1] - values[-1]), *unmet)


class _History:
    """Each part's last steps, and the changes of its gradient, in the compact form (Byrd, Nocedal and Schnabel 1994).

    The two-loop recursion amounts to two triangular solves with `R[i, j] = step_i . change_j`, i <= j. With the inverse
    of R kept up to date, a direction takes a few matrix products, however long the history.
    """

    def __init__(self, point: np.ndarray, n_parts: int, capacity: int) -> None:
        self._arrays, self._n_parts, self._capacity, self._count = library_of(point), n_parts, capacity, 0
        zeros = partial(self._arrays.zeros, dtype=point.dtype, device=point.device)
        self._steps, self._changes = zeros((2, capacity, *self._by_part(point).shape[::2])).swapaxes(1, 2)
        self._inverse, self._curvatures = zeros((n_parts, capacity, capacity)), zeros((n_parts, 1, capacity))

    def _by_part(self, array: np.ndarray) -> np.ndarray:
        """An array shaped like the point, as a row vector for each part."""
        return array.reshape(-1, self._n_parts).T[:, None]

    def clear(self) -> None:
        self._count, self._inverse[:] = 0, 0

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        """Keep a pair in the place of the oldest. A part ignores a pair that shows no positive curvature."""
        place, self._count, self._latest = self._count % self._capacity, self._count + 1, change
        used, inverse = slice(self._count), self._inverse
        self._steps[:, place], self._changes[:, place] = self._by_part(step)[:, 0], self._by_part(change)[:, 0]
        products = self._steps[:, used] @ self._changes[:, place, :, None]
        curvature = self._arrays.where(products[:, place] > 0, products[:, place], 0)
        inverse[:, place], inverse[:, :, place], self._curvatures[:, :, place] = 0, 0, curvature
        self._reciprocal = 1 / self._arrays.where(curvature > 0, curvature, np.inf)
        inverse[:, used, place] = -self._reciprocal * (inverse[:, used, used] @ products)[:, :, 0]
        inverse[:, place, place] = self._reciprocal[:, 0]

    def direction(self, gradient: np.ndarray, precondition: Preconditioner) -> np.ndarray:
        """The quasi-Newton direction. The preconditioner is scaled to the curvature of the latest pair."""
        if not self._count:
            return precondition(1 * gradient)
        used, by_part = slice(self._count), self._by_part
        steps, changes, inverse = self._steps[:, used], self._changes[:, used], self._inverse[:, used, used]
        alphas = by_part(gradient) @ steps.mT @ inverse.mT
        direction = precondition(gradient - (alphas @ changes)[:, 0].T.reshape(gradient.shape))
        excess = (self._reciprocal * (by_part(self._latest) @ by_part(precondition(self._latest)).mT)[:, 0])[:, 0]
        direction /= self._arrays.where(excess > 0, excess, 1)
        betas = (alphas * self._curvatures[:, :, used] - by_part(direction) @ changes.mT) @ inverse
        return direction + (betas @ steps)[:, 0].T.reshape(gradient.shape)
