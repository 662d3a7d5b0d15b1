"""The lasso on a quadratic whose Hessian is at hand, solved to rounding however ill-conditioned it is.

    minimise  g (w - w0) + 0.5 (w - w0)' H (w - w0) + sum_j threshold_j |w_j|

Coordinate descent guesses the signs, and one Cholesky factor serves for the walk to the optimum within those signs.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dtrsv

from manyclass.compute.compile import compiled
from manyclass.utils.threads import checkpoint

_MAX_ROUNDS = 50
_SWEEPS_A_ROUND = 30


def solve(
    hessian: np.ndarray, gradient: np.ndarray, origin: np.ndarray, thresholds: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The minimum, from `start`, for the Hessian H, the gradient g and the origin w0."""

    def value(point: np.ndarray) -> float:
        step = point - origin
        return float(step @ (gradient + 0.5 * (hessian @ step)) + thresholds @ (np.abs(point) - np.abs(origin)))

    point, best = start.copy(), value(start)
    for _ in range(_MAX_ROUNDS):
        checkpoint()
        slopes = gradient + hessian @ (point - origin)
        _sweep(hessian, thresholds, point, slopes)
        used = np.flatnonzero((point != 0) | (thresholds == 0))
        if len(used):
            pulls, walked = (slopes + thresholds * np.sign(point))[used], point.copy()
            walked[used] = _walk(hessian[np.ix_(used, used)], pulls, point[used], thresholds[used] > 0)
            point = min(walked, point, key=value)
        before, best = best, value(point)
        if not before - best > -1e-3 * best:
            break
    return point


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
