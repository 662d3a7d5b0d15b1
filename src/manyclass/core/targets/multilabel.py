"""Any number of labels a row: how they are checked, coded and split, and given back in the form they came in."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.core.folds import Folds, stratified_folds
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import BaseTarget, Target, require_labels
from manyclass.utils.arrays import is_missing
from manyclass.utils.errors import InputError

LISTS, SPARSE_INDICATOR, SINGLE = "lists", "sparse", "single"
INDICATORS = ("bool", "int8", "uint8", "int16", "int32", "int64", "float32", "float64")
FORMS = (LISTS, SPARSE_INDICATOR, SINGLE, *INDICATORS)


@dataclass(frozen=True)
class MultilabelTarget(BaseTarget):
    """Sets of labels. `members` is (n_samples, n_labels); `form` is how they came, or a dense indicator's type."""

    classes: np.ndarray
    members: sp.csr_array
    form: str = LISTS

    @classmethod
    def from_labels(cls, y: Input, n_rows: int) -> Self:
        """Validate and code lists of labels, a dense or sparse indicator, or one label a row."""
        require_labels(y)
        sets = cls._of_indicator(y, np.arange(y.shape[1]), SPARSE_INDICATOR) if sp.issparse(y) else cls._of_cells(y)
        if (count := sets.members.shape[0]) != n_rows:
            raise InputError(f"There are {n_rows} rows but {count} sets of labels. Give one for each row.")
        return sets

    @classmethod
    def _of_cells(cls, y: Input) -> Self:
        """The target of anything but a sparse indicator."""
        rows = y if isinstance(y, list | tuple) else np.asarray(y)
        if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "biuf":
            is_one_column = rows.shape[1] == 1 and not np.isin(rows, (0, 1)).all()
            if not is_one_column:
                names = Target.from_labels(list(getattr(y, "columns", range(rows.shape[1]))), rows.shape[1])
                form = rows.dtype.name if rows.dtype.name in INDICATORS else "int64"
                return cls._of_indicator(rows, names.classes[names.codes], form)
            rows = rows[:, 0]
        if not any(map(_is_set, rows)):
            target = Target.from_labels(rows, len(rows))
            return cls(target.classes, target.members, SINGLE)
        sets = [list(row) if _is_set(row) else [] if is_missing(row) else [row] for row in rows]
        flat = [label for labels in sets for label in labels]
        is_grid = len(set(map(len, sets))) == 1 and len(sets[0]) > 1 and not isinstance(rows[0], set | frozenset)
        if is_grid and all(isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1) for cell in flat):
            return cls._of_cells(np.array(sets))
        if not flat:
            return cls(np.zeros(0, object), sp.csr_array((len(sets), 0), dtype=bool))
        if any(map(is_missing, flat)):
            row = next(at for at, labels in enumerate(sets) if any(map(is_missing, labels)))
            raise InputError(f"Row {row} has a missing value among its labels. Leave it out: a row may have none.")
        target = Target.from_labels(flat, len(flat))
        cells = np.ones(len(flat), bool), (np.arange(len(sets)).repeat(list(map(len, sets))), target.codes)
        return cls(target.classes, sp.csr_array(cells, (len(sets), target.n_classes)))

    @classmethod
    def _of_indicator(cls, indicator: Matrix, classes: np.ndarray, form: str) -> Self:
        """The target of a matrix of 0 and 1, whose columns are `classes`."""
        cells = sp.coo_array(indicator, copy=True)
        cells.sum_duplicates()
        if (wrong := (cells.data != 0) & (cells.data != 1)).any():
            raise InputError(
                f"y has {cells.data[wrong][0]} in row {cells.row[wrong][0]}, but an indicator holds only 0 and 1. "
                "To name each row's labels, give a list of lists."
            )
        if len(set(classes.tolist())) < len(classes):
            raise InputError("Two columns of y have the same name. Give each label one column.")
        return cls(classes, sp.csr_array(cells) != 0, form)

    @cached_property
    def codes(self) -> np.ndarray:  # type: ignore[override]
        """What folds are stratified by: each row's rarest label, or one past the last if it has none."""
        by_rarity = np.argsort(self.members.sum(axis=0), kind="stable")
        ranks, rarest = np.argsort(by_rarity), np.full(self.members.shape[0], self.n_classes)
        rows, labels = self.members.nonzero()
        np.minimum.at(rarest, rows, ranks[labels])
        return np.r_[by_rarity, self.n_classes][rarest]

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The different sets as a dense indicator, and each row's place among them."""
        _, first, places = np.unique(self.set_keys(), return_index=True, return_inverse=True)
        return self.members[first].toarray(), places

    def set_keys(self) -> np.ndarray:
        """64 bits for each row, equal for equal sets."""
        return self.members @ np.random.default_rng(0).integers(2**63, size=self.n_classes, dtype=np.uint64)

    def take(self, rows: np.ndarray) -> Self:
        """The sets of these rows, with all the labels."""
        return replace(self, members=self.members[rows])

    def class_weights(self, weights: np.ndarray) -> np.ndarray:
        return weights @ self.members

    def without_weightless(self, weights: np.ndarray) -> tuple[Self, np.ndarray]:
        """Check that some row with weight has a label. All labels stay: one that no row has is always absent."""
        if not self.class_weights(weights).any():
            raise InputError("No row with weight has any label. Training needs some that do.")
        if self.form == SINGLE:
            Target(self.classes, self.members.indices).without_weightless(weights)
        return self, np.arange(self.n_classes)

    def folds(self, weights: np.ndarray, row_keys: np.ndarray, groups: np.ndarray | None, seed: int) -> Folds:
        folds = stratified_folds(self.codes, weights, row_keys, groups, seed)
        is_confined = (self.class_weights(weights) > 0) & (self.class_weights(weights * (folds.of_row >= 0)) == 0)
        return replace(folds, confined=np.flatnonzero(is_confined))


def _is_set(cell: object) -> bool:
    return isinstance(cell, Collection) and not isinstance(cell, str | bytes)


def in_form(members: sp.csr_array, classes: np.ndarray, form: str) -> Matrix | list[list[object]]:
    """The sets in the `form` that training's came in. Lists keep the order in which each row's labels are stored."""
    if form in INDICATORS:
        return members.toarray().astype(form)
    if form == SPARSE_INDICATOR:
        return members.astype(np.int64).sorted_indices()
    if form == SINGLE:
        return classes[members.indices]
    labels, offsets = classes[members.indices].tolist(), members.indptr.tolist()
    return [labels[start:stop] for start, stop in pairwise(offsets)]
