"""Held-out scores, how each row of exclusive classes fared, and the measures that follow."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

MIN_PROBABILITY = 1e-15
LIKELY = 0.05  # the least probability that is kept for a report
CALIBRATION_BINS = 15

RowScorer = Callable[[np.ndarray], np.ndarray]  # from row numbers to their scores, (n_samples, n_classes)


def bin_of(probabilities: np.ndarray, n_bins: int = CALIBRATION_BINS) -> np.ndarray:
    """The number of each probability's bin, among equal ones."""
    return np.clip(np.ceil(probabilities * n_bins).astype(np.intp), 1, n_bins) - 1


def bin_excesses(probability: np.ndarray, came_true: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each calibration bin, the predicted weight less the observed. Those of several batches add up."""
    return np.bincount(bin_of(probability), weights * (probability - came_true), CALIBRATION_BINS)


def calibration_error(probability: np.ndarray, came_true: np.ndarray, weights: np.ndarray) -> float:
    """The expected calibration error, in equal bins."""
    return float(np.abs(bin_excesses(probability, came_true, weights)).sum() / (weights.sum() or 1))


def macro_f1(actual: np.ndarray, predicted: np.ndarray, hits: np.ndarray) -> float:
    """The mean F1 of the classes, from their totals. One that is neither present nor predicted is skipped."""
    defined = actual + predicted > 0
    return float(np.mean(2 * hits[defined] / (actual + predicted)[defined])) if defined.any() else 1.0


def balanced_accuracy(actual: np.ndarray, predicted: np.ndarray, hits: np.ndarray) -> float:
    """The mean recall of the classes that have rows, from their totals."""
    return float(np.mean(hits[actual > 0] / actual[actual > 0]))


def micro_f1(actual: np.ndarray, predicted: np.ndarray, hits: np.ndarray) -> float:
    return float(2 * hits.sum() / total) if (total := actual.sum() + predicted.sum()) else 1.0


def paired_noise(differences: np.ndarray, weights: np.ndarray) -> float:
    """The standard error of the mean difference between two models on the same rows, if neither is better."""
    return float(np.sqrt(weights @ differences.astype(np.float64) ** 2 * min(weights.mean(), 1)) / weights.sum())


@dataclass(frozen=True)
class Outcomes:
    """How each row fared. A true code past the last column of the probabilities is a label that the model lacks."""

    true: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    true_probability: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, true: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, predicted: np.ndarray | None = None
    ) -> Self:
        """The outcomes of predicting these columns, or else the likeliest."""
        predicted = probabilities.argmax(axis=1) if predicted is None else predicted
        rows, known = np.arange(len(true)), true < probabilities.shape[1]
        true_probability = np.where(known, probabilities[rows, np.where(known, true, 0)], 0).astype(np.float64)
        return cls(true, predicted, probabilities[rows, predicted].astype(np.float64), true_probability, weights)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(cls)))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, own.name)[rows] for own in fields(self)))

    @property
    def correct(self) -> np.ndarray:
        return self.true == self.predicted

    def accuracy(self) -> float:
        return float(np.average(self.correct, weights=self.weights))

    def losses(self) -> np.ndarray:
        return 0 - np.log(np.maximum(self.true_probability, MIN_PROBABILITY))

    def log_loss(self) -> float:
        return float(np.average(self.losses(), weights=self.weights))

    def ece(self) -> float:
        """Expected calibration error of the top label, in equal bins."""
        return calibration_error(self.confidence, self.correct, self.weights)

    def class_totals(self, n_classes: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each class, the weight of its rows, of the rows predicted as it, and of those that are both."""
        size = max(n_classes, self.true.max() + 1, self.predicted.max() + 1)
        actual, predicted = (np.bincount(codes, self.weights, size) for codes in (self.true, self.predicted))
        return actual, predicted, np.bincount(self.true, self.weights * self.correct, size)

    def macro_f1(self) -> float:
        return macro_f1(*self.class_totals())

    def balanced_accuracy(self) -> float:
        return balanced_accuracy(*self.class_totals())


@dataclass(frozen=True)
class OutOfFoldScores:
    """Out-of-fold scores: row `rows[i]` lay in fold `folds[i]`, and a model that never saw it gave `scores[i]`.

    A one-vs-one model may add `margins`, (n_samples, n_pairs). If the rows are a sample of their folds, `scorers`
    may have each fold's model, so that the others can be scored without another fit.
    """

    rows: np.ndarray
    folds: np.ndarray
    scores: np.ndarray
    margins: np.ndarray | None = None
    scorers: dict[int, RowScorer] = field(default_factory=dict)

    def take(self, places: np.ndarray | slice) -> Self:
        margins = None if self.margins is None else self.margins[places]
        return type(self)(self.rows[places], self.folds[places], self.scores[places], margins)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        rows, folds, scores = map(np.concatenate, zip(*((p.rows, p.folds, p.scores) for p in parts), strict=True))
        margins = [part.margins for part in parts if part.margins is not None]
        scorers = {fold: scorer for part in parts for fold, scorer in part.scorers.items()}
        return cls(rows, folds, scores, np.concatenate(margins) if margins else None, scorers)
