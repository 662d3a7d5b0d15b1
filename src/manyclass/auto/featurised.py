"""The rows that a race runs on."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.auto.column_checks import check_learnable
from manyclass.compute import progress
from manyclass.core.errors import InputError
from manyclass.features.column_types import ENCODERS
from manyclass.features.embedded import unusable_rows
from manyclass.features.table import TableFeatures
from manyclass.features.table_input import Table


class Featurised(NamedTuple):
    """`matrix` has the features of `data`, and then of any `validation` rows.

    `weights` are the given ones times those of the classes.
    """

    data: Any
    matrix: Any
    keep_copies_together: bool
    target: Any  # a `Target`, or `LabelSets`
    given_weights: np.ndarray
    weights: np.ndarray
    validation: Any = None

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
        table, types = features.set_output(transform="default")._typed(table, weights)
        used = [column for column, kind in zip(table.columns, types, strict=True) if kind in ENCODERS]
        is_usable = ~unusable_rows(Table(used, table.has_names))
        if not (is_usable & (weights > 0)).any():
            raise InputError("None of the images can be read. Check their paths.")
        return cls(table, types, features, is_usable)

    def fitted(self, weights: np.ndarray) -> Any:
        """The matrix."""
        progress.report("Building features")
        return self.features._fit(self.table, self.types, weights)
