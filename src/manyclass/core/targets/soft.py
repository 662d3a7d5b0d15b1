"""Targets given as a row of class shares: one-hot, counts or probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from manyclass.compute.sparse import as_dense
from manyclass.core.outcomes import MIN_PROBABILITY, Outcomes
from manyclass.core.targets.multiclass import Target
from manyclass.utils.errors import InputError


@dataclass(frozen=True)
class SoftTarget(Target):
    """Each row of `shares` sums to 1, and its code is its likeliest class."""

    shares: np.ndarray

    @classmethod
    def from_rows(cls, targets: Any, classes: Any, weights: np.ndarray, class_weight: Any) -> tuple[Self, np.ndarray]:
        """The target and the row weights. A row of counts equals one row for each class, weighted by its count."""
        counts = as_dense(check_array(targets, accept_sparse="csr", dtype=np.float64, input_name="targets"))
        if len(counts) != len(weights):
            raise InputError(f"There are {len(weights)} rows in X but {len(counts)} in targets. Give one for each.")
        if (negative := (counts < 0).any(axis=1)).any():
            raise InputError(f"Row {negative.argmax()} of targets has a negative entry. Give counts or probabilities.")
        names = list(getattr(targets, "columns", range(counts.shape[1]))) if classes is None else classes
        columns = Target.from_labels(names, len(names))
        if not columns.n_classes == len(names) == counts.shape[1]:
            raise InputError(f"targets has {counts.shape[1]} columns, so classes must hold as many different names.")
        factors = _class_factors(columns, weights @ counts, class_weight)
        counts = (counts * weights[:, None] * factors)[:, np.argsort(columns.codes)]
        totals = counts.sum(axis=1)
        shares = np.divide(counts, totals[:, None], out=np.full_like(counts, 1 / len(names)), where=totals[:, None] > 0)
        return cls(columns.classes, shares.argmax(axis=1), shares), totals

    def class_weights(self, weights: np.ndarray) -> np.ndarray:
        return weights @ self.shares

    def without_weightless(self, weights: np.ndarray) -> tuple[Target, np.ndarray]:
        target, present = super().without_weightless(weights)
        return SoftTarget(target.classes, target.codes, self.shares[:, present]), present

    def outcomes(self, rows: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Outcomes:
        """The true probability is a geometric mean, so that its logarithm is the row's log-likelihood."""
        likelihood = np.einsum("ik,ik->i", self.shares[rows], np.log(np.maximum(probabilities, MIN_PROBABILITY)))
        return replace(super().outcomes(rows, probabilities, weights), true_probability=np.exp(likelihood))


def _class_factors(columns: Target, totals: np.ndarray, class_weight: Mapping[Any, float] | str | None) -> np.ndarray:
    return np.divide(columns.row_weights(totals, class_weight), totals, out=np.zeros_like(totals), where=totals > 0)
