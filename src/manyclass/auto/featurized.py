"""The rows that a race runs on."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.auto.column_checks import check_learnable
from manyclass.compute.sparse import Matrix
from manyclass.core.folds import NEVER_HELD_OUT, Folds
from manyclass.core.targets.multiclass import Target
from manyclass.data.table import Table
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.features.tabular.column_types import ENCODERS
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.meta.calibrated.calibration_set import Fresh
from manyclass.utils import progress
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import InputError, counted


class Featurized(NamedTuple):
    """`matrix` has the features of `data`, and then of any `validation` rows.

    `weights` are the given ones times those of the classes.
    """

    data: Any
    matrix: Matrix
    keep_copies_together: bool
    target: Any  # a `Target`, or `MultilabelTarget`
    given_weights: np.ndarray
    weights: np.ndarray
    validation: Any = None
    is_in_memory: bool = True  # or else these are a sample of rows that lie on a disk or a cluster

    @property
    def tables(self) -> list[Any]:
        return [self.data] if self.validation is None else [self.data, self.validation]


class Typed(NamedTuple):
    """A table with its columns' types and its cells' vectors, and `features` that have yet to learn from it."""

    table: Table
    types: list[str]
    features: TableFeatures
    is_usable: np.ndarray

    @classmethod
    def of(cls, model: Any, table: Table, weights: np.ndarray) -> "Typed":
        features = TableFeatures(
            types=model.types, embeddings=model.embeddings, prompt=model.prompt, n_jobs=model.n_jobs
        )
        check_learnable(table if weights.all() else table.take(np.flatnonzero(weights)), model.types)
        table, types = features.set_output(transform="default").type_columns(table, weights)
        used = [column for column, kind in zip(table.columns, types, strict=True) if kind in ENCODERS]
        is_usable = ~unusable_rows(Table(used, table.has_names))
        if not (is_usable & (weights > 0)).any():
            raise InputError("None of the images can be read. Check their paths.")
        return cls(table, types, features, is_usable)

    def fitted(self, weights: np.ndarray) -> Any:
        """The matrix."""
        progress.report("Building features")
        return self.features.fit_encode(self.table, self.types, weights)


_MIN_ROWS = 20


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


def with_validation(rows: Featurized, fresh: Fresh, places: np.ndarray, table: object, matrix: object) -> Featurized:
    """`rows`, followed by those `places` of `fresh`, which are `table`. `matrix` has the features of them all."""
    target, codes = rows.target, fresh.codes_among(rows.target.classes)[places]
    factors = target.class_weights(rows.weights) / target.class_weights(rows.given_weights).clip(1e-300)
    return rows._replace(
        matrix=matrix,
        target=Target(target.classes, np.r_[target.codes, codes]),
        given_weights=np.r_[rows.given_weights, fresh.weights[places]],
        weights=np.r_[rows.weights, fresh.weights[places] * factors[codes]],
        validation=table,
    )


def validation_fold(rows: Featurized, keys: np.ndarray) -> Folds:
    places = np.arange(len(keys))
    return Folds.of(np.where(places < row_count(rows.data), NEVER_HELD_OUT, 0), keys, places[:0], places)
