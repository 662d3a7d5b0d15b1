"""The labelled rows that selection runs on, with their features and any validation rows."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.compute.sparse import Matrix
from manyclass.core.folds import NEVER_HELD_OUT, Folds
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.meta.calibrated.calibration_set import Fresh
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import InputError, counted

_MIN_ROWS = 20


class UnlabelledRows(NamedTuple):
    """A `total` of rows without a label, and all or a `sample` of them as the user gave them."""

    sample: Input
    total: int


class Featurized(NamedTuple):
    """Training rows. `matrix` has the features of `data`, and then of any `validation` rows.

    `weights` are the given ones times those of the classes.
    """

    data: Input  # a table, or a matrix of ready features
    matrix: Matrix
    keep_copies_together: bool
    target: Any  # a `Target`, or `MultilabelTarget`
    given_weights: np.ndarray
    weights: np.ndarray
    groups: Input = None
    times: np.ndarray | None = None
    validation: Input = None
    cv: Input = None  # the user's folds
    is_in_memory: bool = True  # or else these are a sample of rows that lie on a disk or a cluster
    unlabelled: UnlabelledRows | None = None
    is_sampled: np.ndarray | None = None  # marks these rows among the user's, if a budget left no time for all
    skipped_rows: np.ndarray | None = None  # of the user's file, for lack of a label
    counters: tuple[str, ...] = ()  # the columns that count the user's rows, which such a sample does not show

    def among_given(self, marks: np.ndarray) -> np.ndarray:
        """Turn marks on these rows into marks on all that the user gave."""
        if self.is_sampled is None:
            return marks
        spread = self.is_sampled.copy()
        spread[self.is_sampled] = marks
        return spread

    @property
    def tables(self) -> list[Input]:
        return [self.data] if self.validation is None else [self.data, self.validation]


def usable_rows(fresh: Fresh, rows: Featurized) -> np.ndarray:
    """The places of the validation rows that can choose a model: those of a class that training has."""
    trained = rows.target.classes[rows.target.class_weights(rows.weights) > 0]
    places = np.flatnonzero((fresh.codes_among(trained) >= 0) & (fresh.weights > 0))
    if (count := len(places if fresh.copies is None else np.unique(fresh.copies[places]))) < _MIN_ROWS:
        raise InputError(
            f"The validation data has {counted(count, 'different row')} of the model's classes, which is too few to "
            "choose a model on. Give some hundreds, or none."
        )
    return places


def with_validation(rows: Featurized, fresh: Fresh, places: np.ndarray, table: Input, matrix: Matrix) -> Featurized:
    """`rows`, followed by those `places` of `fresh`, which are `table`. `matrix` has the features of them all."""
    target, codes = rows.target, fresh.codes_among(rows.target.classes)[places]
    factors = target.class_weights(rows.weights) / target.class_weights(rows.given_weights).clip(1e-300)
    return rows._replace(
        matrix=matrix,
        target=Target(target.classes, np.r_[target.codes, codes]),
        given_weights=np.r_[rows.given_weights, fresh.weights[places]],
        weights=np.r_[rows.weights, fresh.weights[places] * factors[codes]],
        groups=None,
        validation=table,
    )


def validation_fold(rows: Featurized, keys: np.ndarray) -> Folds:
    """A single fold, which holds out the validation rows."""
    places = np.arange(len(keys))
    return Folds.of(np.where(places < row_count(rows.data), NEVER_HELD_OUT, 0), keys, places[:0], places)
