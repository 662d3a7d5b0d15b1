"""Class probabilities from pairwise ones, r_ij: the probability of class i, given that it is i or j."""

import numpy as np

from manyclass.calibration.pairs import class_count
from manyclass.compute.compile import compiled
from manyclass.utils.threads import pieces

_MIN_PROBABILITY = 1e-7
_BLOCK_CELLS = 2**19


def coupled(proba: np.ndarray, method: str) -> np.ndarray:
    """Class probabilities, (n_samples, n_classes), from those of each pair's first class, (n_samples, n_pairs)."""
    n_classes = class_count(proba.shape[1])
    first, second = np.triu_indices(n_classes, 1)
    probabilities, step = np.empty((len(proba), n_classes)), max(1, _BLOCK_CELLS // n_classes**2)
    for start in pieces(len(proba), step):
        part = proba[start : start + step].astype(np.float64).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        table = np.zeros((len(part), n_classes, n_classes))  # the row's class against the column's
        table[:, first, second], table[:, second, first] = part, 1 - part
        probabilities[start : start + step] = METHODS[method](table)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _summed(table: np.ndarray) -> np.ndarray:
    return table.sum(axis=2)


def _wu_lin_weng(table: np.ndarray) -> np.ndarray:
    """Minimise `sum (r_ji p_i - r_ij p_j)^2` over p that sums to 1 (their second method, 2004)."""
    system, diagonal = 1 - table * table.transpose(0, 2, 1), np.arange(table.shape[1])
    system[:, diagonal, diagonal] += (table**2).sum(axis=1)
    return np.linalg.solve(system, np.ones((*table.shape[:2], 1)))[..., 0].clip(1e-15)


def _hastie_tibshirani(table: np.ndarray) -> np.ndarray:
    """Minimise the summed divergence of `p_i / (p_i + p_j)` from `r_ij` (1998).

    That is convex in log p. Their own iteration crawls where a class is nearly certain, so this takes Newton steps.
    """
    wins, logs = table.sum(axis=2), np.log(_wu_lin_weng(table).clip(_MIN_PROBABILITY))
    moving = np.arange(len(table))
    for _ in range(100):
        gradients, hessians = np.zeros((len(moving), wins.shape[1])), np.zeros((len(moving), *table.shape[1:]))
        _derivatives(np.exp(logs[moving] - logs[moving].max(axis=1, keepdims=True)), wins[moving], gradients, hessians)
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        spans = np.ptp(steps, axis=1)
        # A step damped like this never overshoots a sum of logistic losses.
        logs[moving] -= steps * (np.log1p(spans) / (spans + 1e-300))[:, None]
        moving = moving[spans > 1e-6]
        if not len(moving):
            break
    return np.exp(logs - logs.max(axis=1, keepdims=True))


@compiled
def _derivatives(strengths: np.ndarray, wins: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
    """Fill in the gradients and Hessians. The latter get a constant, since shifting all logs changes nothing."""
    for row in range(len(strengths)):
        for own, strength in enumerate(strengths[row]):
            expected = total = 0.0
            for other, rival in enumerate(strengths[row]):
                chance = strength / (strength + rival + 1e-300)
                curvature = chance * rival / (strength + rival + 1e-300)
                expected, total, hessians[row, own, other] = expected + chance, total + curvature, 1e-3 - curvature
            gradients[row, own] = expected - 0.5 - wins[row, own]
            hessians[row, own, own] += total + 1e-12


METHODS = {"sum": _summed, "hastie_tibshirani": _hastie_tibshirani, "wu_lin_weng": _wu_lin_weng}
