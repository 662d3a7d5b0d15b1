"""Sigmoids from scores to probabilities, fitted on held-out rows (Platt 1999): one for each class, or each pair."""

from dataclasses import dataclass
from functools import cached_property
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
_BLOCK_CELLS = 2**15
_MAX_STEPS, _MAX_LOGIT = 200, 30
_SETTLED = 1e-4  # a fraction of the loss; each of Newton's last two steps leaves about its square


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
        is_fitted, slopes, offsets = (rows[sides] > 0).all(axis=1), np.ones(len(sides)), np.zeros(len(sides))
        lengths, order = np.bincount(pairs, minlength=len(sides)), np.argsort(pairs, kind="stable")
        order = order[is_fitted.repeat(lengths)]
        if len(order):
            cells = _Cells(lengths[is_fitted], margins.ravel()[order], targets[order], sizes[order])
            slopes[is_fitted], offsets[is_fitted] = _fit_sigmoids(cells)
        return cls(slopes, offsets)


class ClassSigmoids(_Sigmoids):
    """A sigmoid for each class, from its score to its probability against the rest."""

    schema = Schema("class-sigmoids", 1, dict.fromkeys(("slopes", "offsets"), Array(("float64",), ("classes",))))

    @classmethod
    def fitted(cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, start: Self | None = None) -> Self:
        """Fit a block of classes at a time, to Platt's smoothed targets. A `start` is a fit to more rows."""
        n_rows, n_classes = scores.shape
        own, fits = np.bincount(codes, as_copies(weights), n_classes), np.repeat([[1.0], [0.0]], n_classes, axis=1)
        for block in chunks(np.flatnonzero(own), max(1, _BLOCK_CELLS // n_rows)):
            high, low = 1 - 1 / (own[block, None] + 2), 1 / (own.sum() - own[block, None] + 2)
            targets = np.where(codes == block[:, None], high, low).ravel()
            cells = _Cells(np.full(len(block), n_rows), scores.T[block].ravel(), targets, np.tile(weights, len(block)))
            first = None if start is None else np.array([start.slopes[block], start.offsets[block]])
            fits[:, block] = _fit_sigmoids(cells, first)
        return cls(*fits)


@dataclass(frozen=True)
class _Cells:
    """The rows of several sigmoids, end to end: how many each has, and their scores, targets and weights."""

    lengths: np.ndarray
    scores: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def totals(self) -> np.ndarray:
        return self.sums(self.weights) + 1e-30

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of a value for each cell, by sigmoid."""
        return np.add.reduceat(values, self._starts).astype(np.float64)

    def only(self, is_kept: np.ndarray) -> "_Cells":
        """The cells of some of the sigmoids."""
        own = is_kept.repeat(self.lengths)
        return _Cells(self.lengths[is_kept], self.scores[own], self.targets[own], self.weights[own])

    def standardised(self) -> tuple["_Cells", np.ndarray, np.ndarray]:
        """The cells with scores of mean 0 and variance 1; and each sigmoid's centre and scale."""
        centres = self.sums(self.weights * self.scores) / self.totals
        x = self.scores - centres.repeat(self.lengths)
        scales = np.sqrt(self.sums(self.weights * x * x) / self.totals)
        scales[scales == 0] = 1
        x *= (1 / scales).repeat(self.lengths)
        return _Cells(self.lengths, x, self.targets, self.weights / self.weights.mean()), centres, scales

    def narrowed(self) -> "_Cells":
        """The cells in float32."""
        return _Cells(self.lengths, *(own.astype(np.float32) for own in (self.scores, self.targets, self.weights)))

    def first_guess(self) -> np.ndarray:
        """Sigmoids that favour the class at the mean of its standardised scores, and the others at theirs."""
        hits, misses = (self.sums(self.weights * own) + 1e-30 for own in (self.targets, 1 - self.targets))
        lead = self.sums(self.weights * self.targets * self.scores)
        prior, gap = np.log(hits / misses), lead / hits + lead / misses
        slopes = np.where(gap > 0.5, (2 + np.abs(prior)) / np.maximum(gap, 0.5), _MIN_SLOPE)
        return np.array([slopes, np.where(gap > 0.5, np.maximum(prior, 0) + 1 - slopes * lead / hits, prior)])

    def newton_step(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each sigmoid's loss at these slopes and offsets, its Newton step, and twice the gain to expect of that."""
        x, targets, weights, sums = self.scores, self.targets, self.weights, self.sums
        slopes, offsets = point.astype(x.dtype)
        logits = x * slopes.repeat(self.lengths) + offsets.repeat(self.lengths)
        bounded = logits.clip(-_MAX_LOGIT, _MAX_LOGIT)
        odds = np.exp(bounded)
        proba = odds / (masses := 1 + odds)
        loss = sums(weights * (np.log(masses) + (np.maximum(logits, bounded) - bounded) - targets * logits))
        errors, curvatures = weights * (proba - targets), weights * proba / masses
        by_slope, by_offset, ridge = sums(errors * x), sums(errors), 1e-9 * self.totals
        ones, x1, xx = sums(curvatures) + ridge, sums(moments := curvatures * x), sums(moments * x) + ridge
        free_step = (x1 * by_offset - ones * by_slope) / np.maximum(xx * ones - x1**2, 1e-7 * xx * ones)
        slope_step = np.maximum(free_step, _MIN_SLOPE - point[0])
        offset_step = -(by_offset + x1 * slope_step) / ones
        return loss, np.array([slope_step, offset_step]), -slope_step * by_slope - offset_step * by_offset


def _fit_sigmoids(cells: _Cells, start: np.ndarray | None = None) -> np.ndarray:
    """The slopes and offsets with the least log-loss, (2, n_sigmoids), by Newton's method with backtracking.

    Only the last step is in float64, which is enough for the order of the rows to have no say.
    """
    exact, centres, scales = cells.standardised()
    cells = exact.narrowed()
    if start is None:
        point = cells.first_guess()
    else:
        point = np.array([np.maximum(start[0] * scales, _MIN_SLOPE), start[1] + start[0] * centres])
    step, least, moving = np.zeros_like(point), np.full(len(scales), np.inf), np.arange(len(scales))
    for _ in range(_MAX_STEPS):
        loss, newton, gain = cells.newton_step(trial := (point + step)[:, moving])
        is_better = loss <= least[moving] * (1 + 1e-4)  # within the rounding of float32
        better = moving[is_better]
        step[:, moving] /= 4
        point[:, better], step[:, better], least[better] = trial[:, is_better], newton[:, is_better], loss[is_better]
        if not (goes_on := ~is_better | (gain > _SETTLED * loss)).any():
            break
        if goes_on.mean() <= 0.5:
            cells, moving = cells.only(goes_on), moving[goes_on]
    slopes, offsets = point + step + exact.newton_step(point + step)[1]
    return np.array([slopes / scales, offsets - slopes / scales * centres])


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
