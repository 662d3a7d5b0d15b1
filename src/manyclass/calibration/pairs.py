"""From a margin or a probability for each pair of classes to a score or a probability for each class.

Pairs are in the order (0, 1), (0, 2) ... (1, 2) ..., and each value speaks for the first class of its pair.
"""

import math

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.utils.arrays import frozen
from manyclass.utils.threads import slices

MIN_PROBABILITY = 1e-7
_BLOCK_CELLS = 2**19


def pairs_of(n_classes: int) -> np.ndarray:
    return np.column_stack(np.triu_indices(n_classes, 1))


def pair_count(n_classes: int) -> int:
    return n_classes * (n_classes - 1) // 2


def class_count(n_pairs: int) -> int:
    return (1 + math.isqrt(1 + 8 * n_pairs)) // 2


def votes(margins: np.ndarray) -> np.ndarray:
    """Each class's pairs won, plus less than a third of a vote that grows with its summed margins and settles ties."""
    return _votes(*_pair_totals(margins)[:2])


def _votes(won: np.ndarray, summed: np.ndarray) -> np.ndarray:
    return won + summed / (3 * (np.abs(summed) + 1))


def min_margins(margins: np.ndarray) -> np.ndarray:
    """Each class's margin against its strongest rival. Unlike votes, this says how close the contest was."""
    return _pair_totals(margins)[2]


def led_by_votes(margins: np.ndarray) -> np.ndarray:
    """`min_margins`, but in a cycle the winner of the vote is lifted to the top."""
    won, summed, scores = _pair_totals(margins)
    scores[np.arange(len(scores)), _votes(won, summed).argmax(axis=1)] = scores.max(axis=1) + 1e-4
    return scores


def _pair_totals(margins: np.ndarray) -> np.ndarray:
    """Each class's pairs won, summed margins and lowest margin, (3, n_samples, n_classes)."""
    totals = np.zeros((3, class_count(margins.shape[1]), len(margins)))
    totals[2] = np.inf
    _accumulate(frozen(margins.T, np.float64), *totals)
    return totals.transpose(0, 2, 1)


@compiled
def _accumulate(margins: np.ndarray, won: np.ndarray, summed: np.ndarray, lowest: np.ndarray) -> None:
    pair = 0
    for first in range(len(won)):
        for second in range(first + 1, len(won)):
            for code, sign in ((first, 1.0), (second, -1.0)):
                for row in range(margins.shape[1]):
                    margin = sign * margins[pair, row]
                    won[code, row] += 1.0 if margin > 0 else 0.5 if margin == 0 else 0.0
                    summed[code, row] += margin
                    lowest[code, row] = min(lowest[code, row], margin)
            pair += 1


def coupled(proba: np.ndarray, method: str) -> np.ndarray:
    """Class probabilities, (n_samples, n_classes), from those of each pair's first class, (n_samples, n_pairs)."""
    n_classes = class_count(proba.shape[1])
    first, second = np.triu_indices(n_classes, 1)
    probabilities = np.empty((len(proba), n_classes))
    for rows in slices(len(proba), max(1, _BLOCK_CELLS // n_classes**2)):
        part = proba[rows].astype(np.float64).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        table = np.zeros((len(part), n_classes, n_classes))  # the row's class against the column's
        table[:, first, second], table[:, second, first] = part, 1 - part
        probabilities[rows] = METHODS[method](table)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _wu_lin_weng(table: np.ndarray) -> np.ndarray:
    """Minimise `sum (r_ji p_i - r_ij p_j)^2` over p that sums to 1 (their second method, 2004)."""
    system, diagonal = 1 - table * table.transpose(0, 2, 1), np.arange(table.shape[1])
    system[:, diagonal, diagonal] += (table**2).sum(axis=1)
    return np.linalg.solve(system, np.ones((*table.shape[:2], 1)))[..., 0].clip(1e-15)


def _hastie_tibshirani(table: np.ndarray) -> np.ndarray:
    """Minimise the summed divergence of `p_i / (p_i + p_j)` from `r_ij` (1998).

    That is convex in log p. Their own iteration crawls where a class is nearly certain, so this takes Newton steps.
    """
    wins, logs = table.sum(axis=2), np.log(_wu_lin_weng(table).clip(MIN_PROBABILITY))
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


METHODS = {"sum": lambda table: table.sum(axis=2), "hastie_tibshirani": _hastie_tibshirani, "wu_lin_weng": _wu_lin_weng}
