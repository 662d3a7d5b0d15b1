"""Temperature scaling: probabilities are `softmax(scores / T)`, with the T that minimises log-loss.

The loss is convex in 1/T, so T is the root of its derivative. No row changes its predicted class.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from manyclass.calibration.special import top_scores
from manyclass.compute.softmax import softmax
from manyclass.format.schema import Schema, Serializable, Value
from manyclass.utils.arrays import as_copies
from manyclass.utils.devices import current_device
from manyclass.utils.tensors import is_tensor, library_of, placed

ABSENT_CLASS_SCORE = -1e30  # the score of a class that had no weight in training

_BLOCK_CELLS, _DEVICE_CELLS = 2**16, 2**24
_ROUGH_ROWS = 200  # that give the search its start
_RANGE = 1e4  # of 1/T, either way from the inverse of the scores' spread


class TemperatureScaling(Serializable):
    """A fitted temperature, and a `floor` under each class: held-out rows cannot show that one is impossible."""

    schema = Schema("temperature", 1, {"temperature": Value(float), "floor": Value(float)})

    def __init__(self, temperature: float = 1.0, floor: float = 0.0) -> None:
        self.temperature, self.floor = temperature, floor

    @classmethod
    def fitted(cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Self:
        return cls(fit_temperature(scores, codes, weights), floor_for(weights, scores.shape[1]))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        proba = softmax(scores, self.temperature)
        if self.floor:
            np.add(proba, self.floor, out=proba, where=scores > ABSENT_CLASS_SCORE)
            proba /= proba.sum(axis=1, keepdims=True)
        return proba

    def is_consistent(self) -> bool:
        return self.temperature > 0 and 0 <= self.floor < 1


def floor_for(weights: np.ndarray, n_classes: int) -> float:
    """The floor under each class's probability. Together the floors come to a tenth of one held-out row."""
    return 0.1 / float(as_copies(weights).sum()) / n_classes


def fit_temperature(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> float:
    """The temperature with the least log-loss. If no row is wrong, only as sharp as that many rows can justify."""
    behind = scores - top_scores(scores)[:, None]
    fractions = weights / weights.sum()
    spread = -float(fractions @ np.einsum("ik->i", behind)) / behind.shape[1]
    if spread == 0:
        return 1.0
    own = behind[np.arange(len(codes)), codes]
    if (own[weights > 0] == 0).all():
        error_rate = 1 / (float(as_copies(weights).sum()) + 2)  # Laplace's rule of succession
        goal = error_rate * float(fractions @ np.partition(behind, -2, axis=1)[:, -2])
    else:
        goal = float(fractions @ own)
    start, step = 4 / spread, len(codes) // _ROUGH_ROWS
    if behind.size > _BLOCK_CELLS // 2 and step > 3 and (total := fractions[::step].sum()):
        # The goal is that of all rows, since it depends on the few that are wrong.
        rough = partial(_moments, np.ascontiguousarray(behind[::step]), fractions[::step] / total)
        start = _find_root(rough, goal, 1 / spread, start, tol=0.1)
    if (device := current_device()) is not None:
        behind, fractions = placed(behind, device), placed(fractions, device)
    return 1 / _find_root(partial(_moments, behind, fractions), goal, 1 / spread, start, tol=1e-3)


def _moments(behind: np.ndarray, fractions: np.ndarray, sharpness: float) -> tuple[float, float]:
    """The mean and variance of a row's score under its own probabilities, averaged over rows."""
    mean = variance = 0.0
    arrays, step = library_of(behind), max(1, (_DEVICE_CELLS if is_tensor(behind) else _BLOCK_CELLS) // behind.shape[1])
    for start in range(0, len(behind), step):
        block, own = behind[start : start + step], fractions[start : start + step]
        terms = arrays.exp((sharpness * block).clip(min=-60))
        mass = arrays.einsum("ik->i", terms)  # on short rows, three times as fast as `sum`
        terms *= block
        first, second = arrays.einsum("ik->i", terms) / mass, arrays.einsum("ik,ik->i", terms, block) / mass
        mean += float((own * first).sum())
        variance += float((own * (second - first**2)).sum())
    return mean, variance


def _find_root(
    moments: Callable[[float], tuple[float, float]], goal: float, scale: float, point: float, tol: float
) -> float:
    """Find where the rising mean meets `goal`, by Newton's method inside a bracket; the variance is its slope.

    The steps are on the logs of both, which are nearly in line. A last step within `tol` leaves about its square.
    """
    low, high = scale / _RANGE, scale * _RANGE
    for _ in range(60):
        mean, slope = moments(point)
        low, high = (point, high) if mean < goal else (low, point)
        step = math.log(goal / mean) * mean / (slope * point) if min(slope, -mean, -goal) > 0 else math.inf
        guess = point * math.exp(min(step, 50))
        if abs(step) < tol or high < 1.00001 * low:
            return min(max(guess, low), high)
        point = guess if low < guess < high else (low * high) ** 0.5
    return point
