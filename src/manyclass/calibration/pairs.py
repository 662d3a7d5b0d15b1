"""From a margin for each pair of classes to a score for each class.

Pairs come in the order (0, 1), (0, 2) ... (1, 2) ..., and a positive margin favours the first.
"""

import math

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.utils.arrays import frozen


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
