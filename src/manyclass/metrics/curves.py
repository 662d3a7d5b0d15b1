"""The bins of a reliability diagram, and Wilson's interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from manyclass.core.outcomes import bin_of

CONFIDENCE = 0.95  # of every interval that we show


@dataclass(frozen=True)
class Reliability:
    """For each bin that has rows: their mean probability, how often it came true, and their fraction of all."""

    predicted: np.ndarray
    observed: np.ndarray
    rows: np.ndarray  # the bin's effective sample size (Kish)
    fractions: np.ndarray

    @classmethod
    def of(cls, probability: np.ndarray, came_true: np.ndarray, weights: np.ndarray, n_bins: int) -> Self:
        bins = bin_of(probability, n_bins)
        sums = np.array([np.bincount(bins, weights * term) for term in (1, probability, came_true, weights)])
        totals, predicted, observed, squares = sums[:, sums[0] > 0]
        return cls(predicted / totals, observed / totals, totals**2 / squares, totals / totals.sum())


def wilson_interval(rate: np.ndarray, rows: np.ndarray, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for a rate that was observed on so many rows."""
    slack = ndtri(0.5 + confidence / 2) ** 2 / rows
    centre, reach = rate + slack / 2, np.sqrt(slack * (rate * (1 - rate)).clip(0) + slack**2 / 4)
    return np.minimum((centre - reach) / (1 + slack), rate), np.maximum((centre + reach) / (1 + slack), rate)
