"""Out-of-fold scores: computed once, and read by the search, the calibration and the estimate of accuracy."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class OutOfFoldScores:
    """Out-of-fold scores: row `rows[i]` lay in fold `folds[i]`, and a model that never saw it gave `scores[i]`.

    A one-vs-one model may add `margins`, (n_samples, n_pairs).
    """

    rows: np.ndarray
    folds: np.ndarray
    scores: np.ndarray
    margins: np.ndarray | None = None

    def take(self, places: np.ndarray | slice) -> Self:
        margins = None if self.margins is None else self.margins[places]
        return type(self)(self.rows[places], self.folds[places], self.scores[places], margins)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        rows, folds, scores = map(np.concatenate, zip(*((p.rows, p.folds, p.scores) for p in parts), strict=True))
        margins = [part.margins for part in parts if part.margins is not None]
        return cls(rows, folds, scores, np.concatenate(margins) if margins else None)
