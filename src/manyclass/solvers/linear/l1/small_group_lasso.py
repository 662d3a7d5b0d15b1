"""As `small_lasso`, for a penalty on the lengths of groups. The weights come group by group, all of one size, and those
after the last group bear no penalty.

Block coordinate descent guesses which groups are in use. On those the penalty is smooth, and Newton's method applies.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from manyclass.compute.compile import compiled, inline
from manyclass.utils.threads import checkpoint

CAUTION = 1.5  # times a block's diagonal: a softmax's Hessian is at most twice that, so every step descends

_MAX_ROUNDS = 40
_SWEEPS_A_ROUND = 10


def solve(
    hessian: np.ndarray, gradient: np.ndarray, origin: np.ndarray, thresholds: np.ndarray, size: int, start: np.ndarray
) -> np.ndarray:
    """The minimum, from `start`. There is a threshold for each group of `size` weights."""
    count = len(thresholds) * size

    def groups(point: np.ndarray) -> np.ndarray:
        return point[:count].reshape(-1, size)

    def value(point: np.ndarray) -> float:
        step, growth = point - origin, np.linalg.norm(groups(point), axis=1) - np.linalg.norm(groups(origin), axis=1)
        return float(step @ (gradient + 0.5 * (hessian @ step)) + thresholds @ growth)

    def moved(point: np.ndarray, step: np.ndarray) -> np.ndarray:
        """A group that would turn round stops at zero."""
        new = point + step
        groups(new)[((groups(new) * groups(point)).sum(axis=1) < 0) & (thresholds > 0)] = 0
        return new

    point, best = start.copy(), value(start)
    for _ in range(_MAX_ROUNDS):
        checkpoint()
        slopes = gradient + hessian @ (point - origin)
        _sweep(hessian, thresholds, point, slopes, np.empty((2, size)))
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
        point = min((moved(point, length * step) for length in (0, *0.5 ** np.arange(10))), key=value)
        before, best = best, value(point)
        if not before - best > -1e-3 * best:
            break
    return point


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
def _sweep(
    hessian: np.ndarray, thresholds: np.ndarray, point: np.ndarray, slopes: np.ndarray, scratch: np.ndarray
) -> None:
    """Run a round of block coordinate descent, which keeps `slopes` up to date."""
    aim, majorant, size = scratch[0], scratch[1], scratch.shape[1]
    for _ in range(_SWEEPS_A_ROUND):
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
