"""Exclusive classes whose rows come in sequences: how those are found, and kept whole in folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyclass.core.folds import Folds, joined, stratified_folds
from manyclass.core.model import Input
from manyclass.core.sequences import sequences_of, starts_of
from manyclass.core.targets.multiclass import Target


@dataclass(frozen=True)
class SequenceTarget(Target):
    """Classes in sequences, which `numbers` counts. A row `follows` the one before, unless a sequence breaks there."""

    numbers: np.ndarray
    follows: np.ndarray

    @classmethod
    def of(cls, target: Target, names: Input, row_numbers: np.ndarray | None = None) -> Self:
        return cls(target.classes, target.codes, *sequences_of(names, len(target.codes), row_numbers))

    def take(self, rows: np.ndarray) -> Self:
        """The labels of these ascending rows. A sequence breaks where rows are left out."""
        numbers = np.unique(self.numbers[rows], return_inverse=True)[1]
        return replace(super().take(rows), numbers=numbers, follows=self._follows_among(rows))

    def _follows_among(self, rows: np.ndarray) -> np.ndarray:
        return self.follows[rows] & (np.diff(rows, prepend=-2) == 1)

    def without_weightless(self, weights: np.ndarray) -> tuple[Target, np.ndarray]:
        target, present = super().without_weightless(weights)
        return replace(self, classes=target.classes, codes=target.codes), present

    def units(self, groups: np.ndarray | None) -> np.ndarray:
        return self.numbers if groups is None else joined(self.numbers, groups)

    def keys(self, row_keys: np.ndarray) -> np.ndarray:
        """Keys that are equal only for rows in the same place of equal sequences."""
        places = np.arange(len(row_keys)) - np.searchsorted(self.numbers, self.numbers)
        wholes = np.bincount(self.numbers, row_keys * np.log(places + 3))
        return np.unique(wholes, return_inverse=True)[1][self.numbers] * (places.max() + 1.0) + places

    def folds(self, weights: np.ndarray, row_keys: np.ndarray, groups: np.ndarray | None, seed: int) -> Folds:
        """Folds of whole sequences. Those have many classes, so folds are levelled by size alone."""
        folds = stratified_folds(np.zeros(len(weights), np.intp), weights, self.keys(row_keys), groups, seed)
        return replace(folds, confined=folds.confined[:0])

    def sample_keys(self, fold_of: np.ndarray, rows: np.ndarray, row_keys: np.ndarray, seed: int) -> np.ndarray:
        numbers = self.numbers[rows]
        keys = Target(self.classes, 0 * self.codes).sample_keys(fold_of, rows, self.keys(row_keys), seed)
        return keys[np.searchsorted(numbers, numbers)]

    def starts(self, rows: np.ndarray) -> np.ndarray:
        """Where each unbroken run among these rising `rows` starts, and where the last ends."""
        return starts_of(self._follows_among(rows))
