"""Class probabilities from pairwise ones. `shares[i, p]` is row i's probability of the first class of pair p, given
that it is of one of the two."""

import numpy as np

from manyclass.calibration.pairs import class_count
from manyclass.compute.compile import compiled
from manyclass.utils.threads import pieces

_MIN_SHARE = 1e-7
_BLOCK_CELLS = 2**19


def coupled(shares: np.ndarray, method: str) -> np.ndarray:
    n_classes = class_count(shares.shape[1])
    first, second = np.triu_indices(n_classes, 1)
    probabilities, step = np.empty((len(shares), n_classes)), max(1, _BLOCK_CELLS // n_classes**2)
    for start in pieces(len(shares), step):
        part = shares[start : start + step].astype(np.float64).clip(_MIN_SHARE, 1 - _MIN_SHARE)
        table = np.zeros((len(part), n_classes, n_classes))  # the row's class against the column's
        table[:, first, second], table[:, second, first] = part, 1 - part
        probabilities[start : start + step] = METHODS[method](table)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _summed(table: np.ndarray) -> np.ndarray:
    return table.sum(axis=2)


def _wu_lin_weng(table: np.ndarray) -> np.ndarray:
    """Minimises `sum (r_ji p_i - r_ij p_j)^2` over p that sums to 1 (their second method, 2004)."""
    system, diagonal = 1 - table * table.transpose(0, 2, 1), np.arange(table.shape[1])
    system[:, diagonal, diagonal] += (table**2).sum(axis=1)
    return np.linalg.solve(system, np.ones((*table.shape[:2], 1)))[..., 0].clip(1e-15)


def _hastie_tibshirani(table: np.ndarray) -> np.ndarray:
    """Minimises the summed divergence of `p_i / (p_i + p_j)` from `r_ij` (1998).

    That is convex in log p. Their own iteration crawls where a class is nearly certain, so this takes Newton steps.
    """
    wins, logs = table.sum(axis=2), np.log(_wu_lin_weng(table).clip(_MIN_SHARE))
    moving = np.arange(len(table))
    for _ in range(100):
        slopes, bends = np.zeros((len(moving), wins.shape[1])), np.zeros((len(moving), *table.shape[1:]))
        _derivatives(np.exp(logs[moving] - logs[moving].max(axis=1, keepdims=True)), wins[moving], slopes, bends)
        steps = np.linalg.solve(bends, slopes[..., None])[..., 0]
        spans = np.ptp(steps, axis=1)
        # A step damped like this never overshoots a sum of logistic losses.
        logs[moving] -= steps * (np.log1p(spans) / (spans + 1e-300))[:, None]
        moving = moving[spans > 1e-6]
        if not len(moving):
            break
    return np.exp(logs - logs.max(axis=1, keepdims=True))


@compiled
def _derivatives(strengths: np.ndarray, wins: np.ndarray, slopes: np.ndarray, bends: np.ndarray) -> None:
    """The Hessian gets a constant in every cell, since adding one number to all logs changes nothing."""
    for row in range(len(strengths)):
        for own, strength in enumerate(strengths[row]):
            expected = total = 0.0
            for other, rival in enumerate(strengths[row]):
                share = strength / (strength + rival + 1e-300)
                bend = share * rival / (strength + rival + 1e-300)
                expected, total, bends[row, own, other] = expected + share, total + bend, 1e-3 - bend
            slopes[row, own] = expected - 0.5 - wins[row, own]
            bends[row, own, own] += total + 1e-12


METHODS = {"sum": _summed, "hastie_tibshirani": _hastie_tibshirani, "wu_lin_weng": _wu_lin_weng}
