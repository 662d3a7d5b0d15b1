"""Labels of one kind, exclusive classes: how they are checked, coded, weighted, split and scored."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import as_dense
from manyclass.core.folds import Folds, sample_keys, stratified_folds
from manyclass.core.model import Input
from manyclass.core.outcomes import MIN_PROBABILITY, Outcomes
from manyclass.core.targets.class_spelling import one_spelling
from manyclass.utils.arrays import class_scores, is_missing
from manyclass.utils.errors import InputError, listed, quoted
from manyclass.utils.tensors import on_host

ID_CLASSES = 10  # for a search: with one row a class there is nothing to hold out
_ID_CLASSES = 1000  # fewer classes of one row each may be one-shot learning


class BaseTarget:
    """What the kinds of label share. Folds and samples are stratified by `codes`."""

    classes: np.ndarray
    codes: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def units(self, groups: np.ndarray | None) -> np.ndarray | None:
        """Numbers that are equal for the rows that must be held out together."""
        return groups

    def sample_keys(self, fold_of: np.ndarray, rows: np.ndarray, row_keys: np.ndarray, seed: int) -> np.ndarray:
        """For each of `rows`, the least fraction of them all at which a sample has it."""
        return sample_keys(fold_of[rows], self.codes[rows], row_keys[rows], seed)

    def full_scores(self, scores: np.ndarray) -> np.ndarray:
        """A model's scores with a column for each class."""
        return scores


@dataclass(frozen=True)
class Target(BaseTarget):
    """Exclusive classes: `codes` index the sorted `classes`, one code a row.

    Classes in a tree are exclusive too, so they keep a `Target`, and `ClassPaths` gives each its node.
    """

    classes: np.ndarray
    codes: np.ndarray

    @classmethod
    def from_labels(cls, y: Input, n_rows: int) -> Self:
        """Validate and code one label for each row."""
        labels = checked_labels(y)
        if len(labels) != n_rows:
            raise InputError(f"There are {n_rows} rows but {len(labels)} labels. Give one label for each row.")
        if labels.dtype != object:
            return cls(*np.unique(labels, return_inverse=True))
        code_of = {label: code for code, label in enumerate(sorted(set(labels)))}  # faster than sorting every row
        return cls(np.array(list(code_of), dtype=object), np.array([code_of[label] for label in labels], np.intp))

    def take(self, rows: np.ndarray) -> Self:
        """The labels of these rows, with all the classes."""
        return replace(self, codes=self.codes[rows])

    def in_one_spelling(self) -> "Target":
        """The target with equal labels, such as "1" and "1.0", as one class."""
        names = self.classes.tolist()
        if self.classes.dtype.kind not in "OU" or not (merged := one_spelling(names)):
            return self
        classes, codes = np.unique(np.array([merged.get(own, own) for own in names], object), return_inverse=True)
        return Target(classes, codes[self.codes])

    @property
    def members(self) -> sp.csr_array:
        """The indicator matrix, (n_samples, n_classes)."""
        count = len(self.codes)
        return sp.csr_array((np.ones(count, bool), self.codes, np.arange(count + 1)), (count, self.n_classes))

    def refuse_ids(self, min_classes: int = _ID_CLASSES) -> None:
        refuse_ids(self.n_classes, len(self.codes), min_classes)

    def class_weights(self, weights: np.ndarray) -> np.ndarray:
        """The total weight of each class's rows."""
        return np.bincount(self.codes, weights, self.n_classes)

    def row_weights(self, weights: np.ndarray, class_weight: Mapping[Any, float] | str | None) -> np.ndarray:
        """Each row's weight times that of its class."""
        if class_weight is None:
            return weights
        if isinstance(class_weight, str):
            totals = self.class_weights(weights)
            return weights * (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[self.codes]
        names = self.classes.tolist()
        known = set(names)
        # A fold may lack a class that has a weight, so a stranger is an error only while some class has none.
        if (strangers := [key for key in class_weight if key not in known]) and known - set(class_weight):
            raise InputError(
                f"class_weight names {', '.join(map(repr, strangers))}, which no row has. "
                f"The classes are {listed(names)}, of type {type(names[0]).__name__}."
            )
        factors = [class_weight.get(name, 1.0) for name in names]
        if not all(isinstance(factor, Real) and 0 <= float(factor) < np.inf for factor in factors):
            raise InputError("Each value of class_weight must be a finite number, zero or more.")
        return weights * np.array(factors, np.float64)[self.codes]

    def without_weightless(self, weights: np.ndarray) -> tuple["Target", np.ndarray]:
        """The classes that have weight, coded anew, and their places among all classes."""
        present = np.flatnonzero(self.class_weights(weights))
        if len(present) < 2:
            found = f"only one class, {quoted(self.classes[present[0]])}" if len(present) else "no class with weight"
            raise InputError(f"The labels have {found}. Training needs rows of at least two classes.")
        recoded = np.zeros(self.n_classes, np.intp)
        recoded[present] = np.arange(len(present))
        return Target(self.classes[present], recoded[self.codes]), present

    def keys(self, row_keys: np.ndarray) -> np.ndarray:
        """Keys that are equal for copies of a row."""
        return row_keys

    def folds(self, weights: np.ndarray, row_keys: np.ndarray, groups: np.ndarray | None, seed: int) -> Folds:
        return stratified_folds(self.codes, weights, row_keys, groups, seed)

    def full_scores(self, scores: np.ndarray) -> np.ndarray:
        return class_scores(scores)

    def outcomes(self, rows: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Outcomes:
        return Outcomes.of(self.codes[rows], probabilities, weights[rows])


def refuse_ids(n_classes: int, n_rows: int, min_classes: int = _ID_CLASSES) -> None:
    """Raise `InputError` if there are many classes, and nearly as many as rows."""
    if n_classes >= min_classes and n_classes > 0.9 * n_rows:
        raise InputError(
            f"The labels look like ids: {n_classes:,} different values in {n_rows:,} rows. "
            "Choose a label whose classes repeat."
        )


def require_labels(y: Input) -> None:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")


def checked_labels(y: Input) -> np.ndarray:
    """One label a row, by position: all strings, all whole numbers or all booleans."""
    from sklearn.utils.validation import column_or_1d

    require_labels(y)
    # NumPy would turn the list [1, "1"] into two equal strings.
    labels = column_or_1d(np.asarray(on_host(y), dtype=object if isinstance(y, list | tuple) else None), warn=True)
    if labels.dtype.kind in "OT":
        labels = _of_one_type(labels.astype(object, copy=False))
    if labels.dtype.kind == "f":
        _refuse_rows(np.isnan(labels), "is missing (NaN)", "Drop or label those rows.")
        _refuse_rows(np.isinf(labels), "is infinity", "Drop or label those rows.")
        if (fractions := labels != np.round(labels)).any():
            raise InputError(
                f"Unknown label type: continuous values such as {labels[fractions][0]}. "
                "If they name classes, pass them as strings."
            )
    return labels


def column_classes(labels: np.ndarray, n_columns: int, classes: Input) -> np.ndarray:
    """The label of each column of a model's output. Without `classes`: its number, or the labels in sorted order."""
    if classes is not None:
        names = checked_labels(classes)
    elif labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < n_columns:
        names = np.arange(n_columns, dtype=labels.dtype)
    else:
        names = np.unique(labels)
    if not len(set(names.tolist())) == len(names) == n_columns:
        raise InputError(
            f"There are columns for {n_columns} classes, but the labels are {listed(names)}. "
            "Give `classes` a different label for each column."
        )
    return names


def _of_one_type(labels: np.ndarray) -> np.ndarray:
    """Object labels as an array of their one type. Raises `InputError` for missing or mixed ones."""
    if all(issubclass(kind, str) for kind in set(map(type, labels))):
        return labels
    _refuse_rows(np.array([is_missing(label) for label in labels]), "is missing", "Drop or label those rows.")
    kinds = np.array([_kind_of(label) for label in labels])
    if (kinds == "other").any():
        stranger = type(labels[np.argmax(kinds == "other")]).__name__
        raise InputError(
            f"Unknown label type: {stranger}. Give one string, integer or boolean for each row; "
            "for several labels a row, use MultiLabel."
        )
    usual = Counter(kinds.tolist()).most_common(1)[0][0]
    _refuse_rows(kinds != usual, f"is not a {usual}, as the others are,", "Convert all labels to one type.")
    return np.array(labels.tolist())


def _kind_of(label: object) -> str:
    if isinstance(label, bool | np.bool_):
        return "boolean"
    return "string" if isinstance(label, str) else "number" if isinstance(label, Real) else "other"


def _refuse_rows(wrong: np.ndarray, fault: str, remedy: str) -> None:
    if len(rows := np.flatnonzero(wrong)):
        shown = ", ".join(map(str, rows[:8])) + (f" and {len(rows) - 8:,} more" if len(rows) > 8 else "")
        raise InputError(f"The label y {fault} in row{'s' * (len(rows) > 1)} {shown} (counting from 0). {remedy}")


@dataclass(frozen=True)
class SoftTarget(Target):
    """A distribution over the classes for each row. Each row of `proba` sums to 1, and its code is its mode."""

    proba: np.ndarray

    @classmethod
    def from_rows(
        cls, targets: Input, classes: Input, weights: np.ndarray, class_weight: Mapping[Any, float] | str | None
    ) -> tuple[Self, np.ndarray]:
        """The target and the row weights. A row of counts equals one row for each class, weighted by its count."""
        from sklearn.utils import check_array

        counts = as_dense(check_array(targets, accept_sparse="csr", dtype=np.float64, input_name="targets"))
        if len(counts) != len(weights):
            raise InputError(f"There are {len(weights)} rows in X but {len(counts)} in targets. Give one for each.")
        if (negative := (counts < 0).any(axis=1)).any():
            raise InputError(f"Row {negative.argmax()} of targets has a negative entry. Give counts or probabilities.")
        names = list(getattr(targets, "columns", range(counts.shape[1]))) if classes is None else classes
        columns = Target.from_labels(names, len(names))
        if not columns.n_classes == len(names) == counts.shape[1]:
            raise InputError(f"targets has {counts.shape[1]} columns, so classes must hold as many different names.")
        sizes = weights @ counts
        factors = np.divide(columns.row_weights(sizes, class_weight), sizes, out=np.zeros_like(sizes), where=sizes > 0)
        counts = (counts * weights[:, None] * factors)[:, np.argsort(columns.codes)]
        totals = counts.sum(axis=1)
        proba = np.divide(counts, totals[:, None], out=np.full_like(counts, 1 / len(names)), where=totals[:, None] > 0)
        return cls(columns.classes, proba.argmax(axis=1), proba), totals

    def take(self, rows: np.ndarray) -> Self:
        return replace(super().take(rows), proba=self.proba[rows])

    def class_weights(self, weights: np.ndarray) -> np.ndarray:
        return weights @ self.proba

    def without_weightless(self, weights: np.ndarray) -> tuple[Target, np.ndarray]:
        target, present = super().without_weightless(weights)
        return SoftTarget(target.classes, target.codes, self.proba[:, present]), present

    def outcomes(self, rows: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Outcomes:
        """How the rows fared. The true probability is a geometric mean, whose logarithm is the log-likelihood."""
        likelihood = np.einsum("ik,ik->i", self.proba[rows], np.log(np.maximum(probabilities, MIN_PROBABILITY)))
        return replace(super().outcomes(rows, probabilities, weights), true_probability=np.exp(likelihood))
