"""Labels that are numbers, for regression: how they are checked, split and scored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils.validation import column_or_1d

from manyclass.core.folds import Folds, stratified_folds
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import BaseTarget, require_labels
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError


@dataclass(frozen=True)
class RegressionTarget(BaseTarget):
    """Numbers to predict, as one class whose `codes` are the numbers."""

    codes: np.ndarray
    classes = np.zeros(1)

    @classmethod
    def from_labels(cls, y: Input, n_rows: int) -> Self:
        """Validate one finite number for each row."""
        require_labels(y)
        column = column_or_1d(np.asarray(y), warn=True)
        try:
            values = column.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"y must hold numbers ({error}). To predict classes, use a classifier.") from error
        if len(values) != n_rows:
            raise InputError(f"There are {n_rows} rows but {len(values)} values of y. Give one for each row.")
        if (wild := ~(np.abs(values) <= LARGEST_VALUE)).any():
            value = "NaN" if np.isnan(values[wild][0]) else values[wild][0]
            raise InputError(f"y holds {value} in row {wild.argmax()}. Values must be within ±{LARGEST_VALUE:g}.")
        return cls(values)

    def without_weightless(self, weights: np.ndarray) -> tuple[Self, np.ndarray]:
        return self, np.zeros(1, np.intp)

    def folds(self, weights: np.ndarray, row_keys: np.ndarray, groups: np.ndarray | None, seed: int) -> Folds:
        folds = stratified_folds(np.zeros(len(weights), np.intp), weights, row_keys, groups, seed)
        return replace(folds, confined=folds.confined[:0])


@dataclass(frozen=True)
class Errors:
    """How far each held-out prediction was off, by the measure that suits the model's loss."""

    sizes: np.ndarray
    weights: np.ndarray

    def losses(self) -> np.ndarray:
        return self.sizes
