"""Sigmoids from scores to probabilities, fitted on held-out rows (Platt 1999): one for each class, or each pair."""

from typing import Self

import numpy as np

from manyclass.calibration.pairs import coupled, pairs_of
from manyclass.calibration.special import expit
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.outcomes import Outcomes
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.arrays import as_copies, chunks
from manyclass.utils.threads import run_all

_MIN_SLOPE = 1e-3  # for scores of unit size: a few unlucky rows must not turn a sigmoid round
_BLOCK_CELLS = 2**16


def own_pairs(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """For each row, the numbers of the pairs that have its class."""
    numbers, (first, second) = np.zeros((n_classes, n_classes - 1), np.intp), pairs_of(n_classes).T
    numbers[first, second - 1] = numbers[second, first] = np.arange(len(first))
    return numbers[codes]


class _Sigmoids(Serializable):
    def __init__(self, slopes: np.ndarray, offsets: np.ndarray) -> None:
        self.slopes, self.offsets = slopes, offsets

    def chances(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores * self.slopes + self.offsets)

    def __len__(self) -> int:
        return len(self.slopes)


class PairSigmoids(_Sigmoids):
    """A sigmoid for each pair of classes, from its margin to the probability of its first class."""

    schema = Schema("pair-sigmoids", 1, dict.fromkeys(("slopes", "offsets"), Array(("float64",), ("pairs",))))

    @classmethod
    def fitted(cls, margins: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> Self:
        """Fit to the `margins` of `own_pairs`. A pair that lacks rows of one of its classes keeps them as logits."""
        pairs, sides = own_pairs(codes, n_classes).ravel(), pairs_of(n_classes)
        is_first = sides[pairs, 0] == codes.repeat(n_classes - 1)
        rows = np.bincount(codes, as_copies(weights), n_classes)
        smoothing = (1 / (rows + 2))[codes].repeat(n_classes - 1)  # Laplace's rule keeps a separated pair finite
        targets, sizes = np.where(is_first, 1 - smoothing, smoothing), weights.repeat(n_classes - 1)
        return cls(*_fit_sigmoids(pairs, margins.ravel(), targets, sizes, (rows[sides] > 0).all(axis=1)))


class ClassSigmoids(_Sigmoids):
    """A sigmoid for each class, from its score to its probability against the rest."""

    schema = Schema("class-sigmoids", 1, dict.fromkeys(("slopes", "offsets"), Array(("float64",), ("classes",))))

    @classmethod
    def fitted(cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Self:
        """Fit a block of classes at a time, to Platt's smoothed targets."""
        (n_rows, n_classes), parts = scores.shape, []
        own = np.bincount(codes, as_copies(weights), n_classes)
        for block in chunks(np.arange(n_classes), max(1, _BLOCK_CELLS // n_rows)):
            centres = weights @ scores[:, block] / weights.sum()
            targets = np.where(codes[:, None] == block, 1 - 1 / (own[block] + 2), 1 / (own.sum() - own[block] + 2))
            cells = np.tile(block - block[0], n_rows), (scores[:, block] - centres).ravel(), targets.ravel()
            slopes, offsets = _fit_sigmoids(*cells, weights.repeat(len(block)), own[block] > 0)
            parts.append([slopes, offsets - slopes * centres])
        return cls(*np.hstack(parts))


def _fit_sigmoids(
    numbers: np.ndarray, scores: np.ndarray, targets: np.ndarray, sizes: np.ndarray, is_fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and offsets of many sigmoids, by Newton's method. `numbers` says which one each score is for."""
    count = len(is_fitted)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, sizes * values, count)

    totals = sums(np.ones(1)) + 1e-300
    scales = np.sqrt(sums(scores.astype(np.float64) ** 2) / totals)
    scales[scales == 0] = 1
    x, reach = scores / scales[numbers], np.zeros(count)
    np.maximum.at(reach, numbers, np.abs(x))
    slopes, offsets, moving = np.ones(count), np.zeros(count), is_fitted.copy()
    for _ in range(200):
        proba = expit(slopes[numbers] * x + offsets[numbers])
        errors, curvatures = proba - targets, proba * (1 - proba)
        slope_gradient, offset_gradient = sums(errors * x), sums(errors)
        xx, x1, ones = sums(curvatures * x * x) + 1e-9 * totals, sums(curvatures * x), sums(curvatures) + 1e-9 * totals
        free_step = (x1 * offset_gradient - ones * slope_gradient) / (xx * ones - x1**2 + 1e-300)
        slope_steps = np.maximum(free_step, _MIN_SLOPE - slopes)
        offset_steps = -(offset_gradient + x1 * slope_steps) / ones
        spans = np.abs(slope_steps) * reach + np.abs(offset_steps)
        damping = moving * np.log1p(spans) / (spans + 1e-300)  # never overshoots a sum of logistic losses
        slopes, offsets = slopes + damping * slope_steps, offsets + damping * offset_steps
        moving &= spans > 1e-5
        if not moving.any():
            break
        if len(kept := np.flatnonzero(moving[numbers])) < len(numbers) // 2:
            numbers, x, targets, sizes = numbers[kept], x[kept], targets[kept], sizes[kept]
    return np.where(is_fitted, slopes / scales, 1), offsets


def coupled_scores(sigmoids: PairSigmoids, margins: np.ndarray) -> np.ndarray:
    """Log-probabilities, (n_samples, n_classes), from the pairs' margins, (n_samples, n_pairs)."""
    return np.log(coupled(sigmoids.chances(margins), "wu_lin_weng"))


def coupled_if_better(
    scores: np.ndarray,
    margins: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    is_forced: bool = False,
) -> tuple[np.ndarray, PairSigmoids | None]:
    """The coupled scores and their sigmoids if they lower the log-loss; otherwise `scores` and None.

    The sigmoids are many, so each fold is scored by those of the others. Both sides are judged with a temperature.
    """

    def log_loss(scores: np.ndarray) -> float:
        probabilities = TemperatureScaling.fitted(scores, codes, weights).probabilities(scores)
        return Outcomes.of(codes, probabilities, weights).log_loss()

    if not (is_forced or np.ptp(folds)):
        return scores, None
    n_classes = scores.shape[1]
    own, by_coupling = np.take_along_axis(margins, own_pairs(codes, n_classes), axis=1), np.empty(scores.shape, "f4")

    def score_fold(fold: int) -> None:
        is_held = folds == fold
        sigmoids = PairSigmoids.fitted(own[~is_held], codes[~is_held], weights[~is_held], n_classes)
        by_coupling[is_held] = coupled_scores(sigmoids, margins[is_held])

    run_all(score_fold, np.unique(folds))
    if is_forced or log_loss(by_coupling) < log_loss(scores):
        return by_coupling, PairSigmoids.fitted(own, codes, weights, n_classes)
    return scores, None
