"""Exclusive classes whose rows come in sequences: how those are found, and kept whole in folds."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from manyclass.core.errors import InputError, quoted
from manyclass.core.folds import Folds, joined, stratified_folds
from manyclass.core.target import Target, is_missing


@dataclass(frozen=True)
class Chains(Target):
    """`numbers` counts the sequences. A row `follows` the one before, unless a sequence or a gap in it ends there."""

    numbers: np.ndarray
    follows: np.ndarray

    @classmethod
    def of(cls, target: Target, names: Any, row_numbers: Any = None) -> Self:
        return cls(target.classes, target.codes, *sequences_of(names, len(target.codes), row_numbers))

    def without_weightless(self, weights: np.ndarray) -> tuple[Target, np.ndarray]:
        target, present = super().without_weightless(weights)
        return replace(self, classes=target.classes, codes=target.codes), present

    def units(self, groups: np.ndarray | None) -> np.ndarray:
        return self.numbers if groups is None else joined(self.numbers, groups)

    def keys(self, row_keys: np.ndarray) -> np.ndarray:
        """Rows are copies only in the same place of equal sequences."""
        places = np.arange(len(row_keys)) - np.searchsorted(self.numbers, self.numbers)
        wholes = np.bincount(self.numbers, row_keys * np.log(places + 3))
        return np.unique(wholes, return_inverse=True)[1][self.numbers] * (places.max() + 1.0) + places

    def folds(self, weights: np.ndarray, row_keys: np.ndarray, groups: np.ndarray | None, seed: int) -> Folds:
        """A sequence has many classes, so folds are levelled by size alone."""
        folds = stratified_folds(np.zeros(len(weights), np.intp), weights, self.keys(row_keys), groups, seed)
        return replace(folds, confined=folds.confined[:0])

    def sample_shares(self, fold_of: np.ndarray, rows: np.ndarray, row_keys: np.ndarray, seed: int) -> np.ndarray:
        numbers = self.numbers[rows]
        shares = Target(self.classes, 0 * self.codes).sample_shares(fold_of, rows, self.keys(row_keys), seed)
        return shares[np.searchsorted(numbers, numbers)]

    def starts(self, rows: np.ndarray) -> np.ndarray:
        """Where each unbroken run among these rising `rows` starts, and where the last ends."""
        return starts_of(self.follows[rows] & (np.diff(rows, prepend=-2) == 1))


def starts_of(follows: np.ndarray) -> np.ndarray:
    return np.r_[np.flatnonzero(~follows), len(follows)].astype(np.int64)


def sequences_of(
    names: Any, n_rows: int, row_numbers: Any = None, earlier: dict[Any, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sequence, counting from 0, and whether it follows the row before. A row with no name stands alone.

    `earlier` has the first row of each sequence so far, and learns of these.
    """
    if names is None:
        return np.arange(n_rows), np.zeros(n_rows, bool)
    cells = np.asarray(names, dtype=object)
    if cells.shape != (n_rows,):
        raise InputError(f"sequences has shape {cells.shape}, but there are {n_rows} rows. Name each row's sequence.")
    row_numbers = np.arange(n_rows) if row_numbers is None else row_numbers
    first_row = {} if earlier is None else earlier
    goes_on, previous = np.zeros(n_rows, bool), None
    for row, name in enumerate(cells.tolist()):
        if is_missing(name) or name == "":
            name = None
        elif name == previous:
            goes_on[row] = True
        elif (first := first_row.setdefault(name, row_numbers[row])) != row_numbers[row]:
            raise InputError(
                f"The rows of sequence {quoted(name)} are scattered: it begins in row {first}, and again in row "
                f"{row_numbers[row]}. Sort the rows by sequence, or give different sequences different names."
            )
        previous = name
    return np.cumsum(~goes_on) - 1, goes_on & (np.diff(row_numbers, prepend=-2) == 1)
