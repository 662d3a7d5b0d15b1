"""The lasso and group lasso on a quadratic whose Hessian is at hand, solved to rounding however ill-conditioned it is.

    minimise  g (w - w0) + 0.5 (w - w0)' H (w - w0) + sum_j threshold_j |w_j|

Coordinate descent guesses the signs, and one Cholesky factor serves for the walk to the optimum within those signs.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dtrsv

from manyclass.compute.compile import compiled, inline
from manyclass.utils.threads import pieces

CAUTION = 1.5  # times a block's diagonal: a softmax's Hessian is at most twice that, so every step descends
_MAX_ROUNDS, _SWEEPS_A_ROUND = 50, 30
_MAX_GROUP_ROUNDS, _GROUP_SWEEPS_A_ROUND = 40, 10


class Quadratic(NamedTuple):
    """H, g and w0."""

    hessian: np.ndarray
    gradient: np.ndarray
    origin: np.ndarray


def _descend(
    quadratic: Quadratic, growth: Callable, candidates: Callable, start: np.ndarray, rounds: int
) -> np.ndarray:
    """Move to the best of `candidates(point, slopes)` while that gains. `growth` is the penalty's, from the origin."""
    hessian, gradient, origin = quadratic

    def value(point: np.ndarray) -> float:
        step = point - origin
        return float(step @ (gradient + 0.5 * (hessian @ step)) + growth(point))

    point, best = start.copy(), value(start)
    for _ in pieces(rounds, 1):
        point = min(candidates(point, gradient + hessian @ (point - origin)), key=value)
        before, best = best, value(point)
        if not before - best > -1e-3 * best:
            break
    return point


def solve(quadratic: Quadratic, thresholds: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The minimum, from `start`."""
    hessian, sizes = quadratic.hessian, np.abs(quadratic.origin)

    def candidates(point: np.ndarray, slopes: np.ndarray) -> Iterable[np.ndarray]:
        _sweep(hessian, thresholds, point, slopes)
        if not len(used := np.flatnonzero((point != 0) | (thresholds == 0))):
            return [point]
        pulls, walked = (slopes + thresholds * np.sign(point))[used], point.copy()
        walked[used] = _walk(hessian[np.ix_(used, used)], pulls, point[used], thresholds[used] > 0)
        return [walked, point]

    return _descend(quadratic, lambda point: thresholds @ (np.abs(point) - sizes), candidates, start, _MAX_ROUNDS)


def _walk(hessian: np.ndarray, slopes: np.ndarray, point: np.ndarray, is_penalised: np.ndarray) -> np.ndarray:
    """Head for Newton's point. A weight that reaches zero on the way is held there, and the aim is corrected.

    Holding a weight takes a rank-one term from the inverse Hessian; `terms` has one row for each.
    """
    factor, _ = cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
    aim = point - cho_solve((factor, True), slopes, check_finite=False)
    terms, is_free = np.empty((len(point), len(point))), np.ones(len(point), bool)
    for held in range(len(point)):
        crossing = np.flatnonzero(is_penalised & (point * aim < 0))
        if not len(crossing):
            break
        reaches = point[crossing] / (point - aim)[crossing]
        first, unit = crossing[reaches.argmin()], np.zeros(len(point))
        point = point + reaches.min() * (aim - point)
        point[first], is_free[first], unit[first] = 0, False, 1
        column = dtrsv(factor, dtrsv(factor, unit, lower=1), lower=1, trans=1) - terms[:held, first] @ terms[:held]
        if not column[first] > 0:  # lost to rounding
            return point
        terms[held] = column / np.sqrt(column[first])
        aim = (aim - column * (aim[first] / column[first])) * is_free
    return aim


@compiled
def _sweep(hessian: np.ndarray, thresholds: np.ndarray, point: np.ndarray, slopes: np.ndarray) -> None:
    """Run a round of coordinate descent, which keeps `slopes` up to date."""
    for _ in range(_SWEEPS_A_ROUND):
        for at in range(len(point)):
            row, old = hessian[at], point[at]
            aim = row[at] * old - slopes[at]
            point[at] = np.sign(aim) * max(abs(aim) - thresholds[at], 0.0) / row[at]
            step = point[at] - old
            if step != 0:
                for other in range(len(point)):
                    slopes[other] += step * row[other]


def solve_grouped(quadratic: Quadratic, thresholds: np.ndarray, size: int, start: np.ndarray) -> np.ndarray:
    """As `solve`, with a threshold on the length of each group of `size` weights. Those after the last bear none.

    Block coordinate descent guesses the groups in use. On those the penalty is smooth, and Newton's method serves.
    """
    (hessian, _, origin), count = quadratic, len(thresholds) * size

    def groups(point: np.ndarray) -> np.ndarray:
        return point[:count].reshape(-1, size)

    def growth(point: np.ndarray) -> float:
        return thresholds @ (np.linalg.norm(groups(point), axis=1) - np.linalg.norm(groups(origin), axis=1))

    def moved(point: np.ndarray, step: np.ndarray) -> np.ndarray:
        """A group that would turn round stops at zero."""
        new = point + step
        groups(new)[((groups(new) * groups(point)).sum(axis=1) < 0) & (thresholds > 0)] = 0
        return new

    def candidates(point: np.ndarray, slopes: np.ndarray) -> Iterable[np.ndarray]:
        _sweep_groups(hessian, thresholds, point, slopes, np.empty((2, size)))
        lengths = np.linalg.norm(groups(point), axis=1)
        in_use = np.flatnonzero((lengths > 0) | (thresholds == 0))
        members = in_use[:, None] * size + np.arange(size)
        used, lengths = np.r_[members.ravel(), count : len(point)], np.maximum(lengths[in_use], 1e-200)[:, None]
        axes, prices = groups(point)[in_use] / lengths, thresholds[in_use, None]
        slopes[members] += prices * axes
        curvature, places = hessian[np.ix_(used, used)], np.arange(members.size).reshape(members.shape)
        across = np.eye(size) * (1 + 1e-11) - axes[:, :, None] * axes[:, None, :]
        curvature[places[:, :, None], places[:, None, :]] += (prices / lengths)[:, :, None] * across
        step = np.zeros_like(point)
        if len(used):
            step[used] = -cho_solve(cho_factor(curvature, overwrite_a=True, check_finite=False), slopes[used])
        return (moved(point, length * step) for length in (0, *0.5 ** np.arange(10)))

    return _descend(quadratic, growth, candidates, start, _MAX_GROUP_ROUNDS)


@inline
def best_length(aim: np.ndarray, majorant: np.ndarray, ridge: float, threshold: float) -> float:
    """The length t of a block's step to `aim / (majorant + ridge + threshold / t)`, by Newton's method on the
    reciprocal of `|aim / ((majorant + ridge) t + threshold)|`."""
    if threshold == 0:
        return 1.0
    length = 0.0
    for _ in range(50):
        squares = slope = 0.0
        for k in range(len(aim)):
            divisor = (majorant[k] + ridge) * length + threshold
            square = (aim[k] / divisor) ** 2
            squares, slope = squares + square, slope + square * (majorant[k] + ridge) / divisor
        if squares <= 1 + 1e-12:
            break
        length += squares * (np.sqrt(squares) - 1) / slope
    return length


@compiled
def _sweep_groups(
    hessian: np.ndarray, thresholds: np.ndarray, point: np.ndarray, slopes: np.ndarray, scratch: np.ndarray
) -> None:
    """Run a round of block coordinate descent, which keeps `slopes` up to date."""
    aim, majorant, size = scratch[0], scratch[1], scratch.shape[1]
    for _ in range(_GROUP_SWEEPS_A_ROUND):
        for group, threshold in enumerate(thresholds):
            first = group * size
            for k in range(size):
                majorant[k] = CAUTION * hessian[first + k, first + k]
                aim[k] = majorant[k] * point[first + k] - slopes[first + k]
            length = best_length(aim, majorant, 0.0, threshold)
            for k in range(size):
                new, row = aim[k] / (majorant[k] + threshold / length) if length > 0 else 0.0, hessian[first + k]
                step, point[first + k] = new - point[first + k], new
                for other in range(len(point) if step != 0 else 0):
                    slopes[other] += step * row[other]
