"""Labelled rows that a model was not fitted to: what calibration and promises rest on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyclass.core.model import Input
from manyclass.core.targets.class_spelling import ClassNames
from manyclass.core.targets.multiclass import Target
from manyclass.utils.errors import InputError, listed

FREQUENT = 10  # copies of a row
_MANY_COPIES = 0.01  # of the rows


class Fresh(NamedTuple):
    """Checked rows for `calibrate`. One that the model was trained on has no weight. `copies` are equal for copies."""

    X: Input
    target: Target
    weights: np.ndarray
    groups: np.ndarray | None
    copies: np.ndarray | None

    def codes_among(self, classes: np.ndarray) -> np.ndarray:
        """Each row's place among `classes`, or -1. Raises `InputError` if no row with weight has one."""
        code_of = {name: code for code, name in enumerate(classes.tolist())}
        names = ClassNames(name for name in code_of if isinstance(name, str))
        labels = (names.canonical(own) if isinstance(own, str) else own for own in self.target.classes.tolist())
        codes = np.array([code_of.get(label, -1) for label in labels])[self.target.codes]
        if (codes[self.weights > 0] < 0).all():
            raise InputError(
                f"The model knows none of the labels, such as {self.target.classes.tolist()[0]!r}. "
                f"Its classes are {listed(code_of)}, of type {type(next(iter(code_of))).__name__}."
            )
        return codes


@dataclass(frozen=True)
class CalibrationSet:
    """Rows that the model was not fitted to, with scores for the classes in `columns`, which `codes` index.

    A label that the model lacks has the code -1. Probabilities are fitted by `weights`, which include those of the
    classes; promises go by `given_weights`. `rows` are their places in X. `copies` and `groups` are equal for rows that
    are no independent evidence.
    """

    rows: np.ndarray
    scores: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    given_weights: np.ndarray
    folds: np.ndarray | None = None
    copies: np.ndarray | None = None
    groups: np.ndarray | None = None
    digests: np.ndarray | None = None  # if the model remembers the labels of rows

    @property
    def are_trained(self) -> bool:
        """Whether the last fit has these rows, which were only held out of a fold."""
        return self.folds is not None

    def independent(self) -> np.ndarray:
        """The places of one row from each set of copies, drawn in a way that the rows' order has no say in."""
        if self.copies is None:
            return np.arange(len(self.rows))
        order = np.lexsort((self.codes, self.copies))
        _, starts, counts = np.unique(self.copies[order], return_index=True, return_counts=True)
        return np.sort(order[starts + np.random.default_rng(0).integers(counts)])

    def copy_counts(self) -> np.ndarray | None:
        """How often each row occurs; or None if too few rows repeat for that to matter."""
        if self.copies is None:
            return None
        _, copy_of, counts = np.unique(self.copies, return_inverse=True, return_counts=True)
        return counts[copy_of] if len(counts) <= (1 - _MANY_COPIES) * len(copy_of) else None

    def units(self) -> np.ndarray:
        """Equal for the rows that an interval must count as one trial."""
        return next(own for own in (self.groups, self.copies, self.rows) if own is not None)
