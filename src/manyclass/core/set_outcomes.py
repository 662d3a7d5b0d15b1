"""How each row with a set of labels fared, and the measures that follow. Sparse, however many labels there are."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from manyclass.core.outcomes import LIKELY, MIN_PROBABILITY, calibration_error, macro_f1, micro_f1


@dataclass(frozen=True)
class SetOutcomes:
    """How each row fared. The matrices are (n_samples, n_labels); `likely` has probabilities of at least `LIKELY`.

    `ranked_hits` says whether each of a row's likeliest labels is true. `row_losses` sum the labels' log-losses.
    """

    true: sp.csr_array
    predicted: sp.csr_array
    likely: sp.csr_array
    ranked_hits: np.ndarray
    row_losses: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, true: sp.csr_array, predicted: sp.csr_array, proba: np.ndarray, ranked: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Score the predicted sets. Columns of `true` past those of `proba` are labels that the model lacks."""
        n_known = proba.shape[1]
        is_true = true[:, :n_known].toarray()
        losses = -np.log(np.where(is_true, proba, 1 - proba).clip(MIN_PROBABILITY)).sum(axis=1)
        losses = losses - np.log(MIN_PROBABILITY) * true[:, n_known:].sum(axis=1)
        likely = sp.csr_array(np.where(proba >= LIKELY, proba, 0), dtype=np.float32)
        matrices = (_widened(matrix, true.shape[1]) for matrix in (true, predicted.sorted_indices(), likely))
        return cls(*matrices, np.take_along_axis(is_true, ranked, axis=1), losses, weights)  # type: ignore[call-arg]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Concatenate batches, of which later ones may know more labels."""
        width, joined = parts[-1].true.shape[1], []
        for field in fields(cls):
            own = [getattr(part, field.name) for part in parts]
            is_sparse = sp.issparse(own[0])
            joined.append(sp.vstack([_widened(m, width) for m in own], "csr") if is_sparse else np.concatenate(own))
        return cls(*joined)

    @cached_property
    def hits(self) -> sp.csr_array:
        return self.true * self.predicted

    @cached_property
    def wrong_labels(self) -> np.ndarray:
        """How many labels each row missed or was given wrongly."""
        return (self.true != self.predicted).sum(axis=1)

    @property
    def correct(self) -> np.ndarray:
        return self.wrong_labels == 0

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def accuracy(self) -> float:
        """The fraction of rows whose whole set is right."""
        return self._mean(self.correct)

    def hamming_loss(self) -> float:
        return self._mean(self.wrong_labels) / self.true.shape[1]

    def precision_at(self, k: int) -> float:
        return self._mean(self.ranked_hits[:, :k].sum(axis=1)) / k

    def losses(self) -> np.ndarray:
        return self.row_losses

    def log_loss(self) -> float:
        return self._mean(self.row_losses)

    def class_totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each label, the weight of its rows, of the rows that were given it, and of those that are both."""
        return self.weights @ self.true, self.weights @ self.predicted, self.weights @ self.hits

    def micro_f1(self) -> float:
        return micro_f1(*self.class_totals())

    def macro_f1(self) -> float:
        return macro_f1(*self.class_totals())

    def mean_f1(self) -> float:
        return (self.micro_f1() + self.macro_f1()) / 2

    def likely_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probability of each likely cell, whether it came true, and its weight."""
        cells = self.likely.tocoo()
        came_true = self.true[cells.row, cells.col] if cells.nnz else np.zeros(0, bool)
        return cells.data.astype(np.float64), came_true, self.weights[cells.row]

    def ece(self) -> float:
        """Expected calibration error of the likely cells alone: the many near zero would hide any error."""
        return calibration_error(*self.likely_cells())


def _widened(matrix: sp.csr_array, width: int) -> sp.csr_array:
    return sp.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width))
