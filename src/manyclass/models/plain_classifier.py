"""The door of classifiers that take categories and missing values as they are, in an array or a data frame."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from manyclass.core.errors import InputError, quoted, suggestion
from manyclass.core.inputs import feature_matrix
from manyclass.core.state import Field, Part
from manyclass.core.target import Target
from manyclass.features.frames import table_of
from manyclass.features.lists import with_lists_spread
from manyclass.features.plain import PlainColumns, plain_matrix
from manyclass.features.table import TableFeatures
from manyclass.features.table_input import Table
from manyclass.models.classifier import FIELDS, Classifier
from manyclass.models.training import Training

PLAIN_FIELDS: dict[str, Field] = {**FIELDS, "_table": Part(TableFeatures, nullable=True)}


class PlainClassifier(Classifier):
    """Anything that holds more than numbers is typed by a `TableFeatures`, and taken as its plain values."""

    _table: TableFeatures | None = None

    def _matrix(self, X: Any, reset: bool) -> Any:
        if reset:
            self._table = self._typed(with_lists_spread(X := table_of(X))) if _has_more_than_numbers(X) else None
        if self._table is None:
            return feature_matrix(self, X, reset=reset, allow_nan=True)
        if reset:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = self._table.n_features_in_
            if hasattr(self._table, "feature_names_in_"):
                self.feature_names_in_ = self._table.feature_names_in_
        return plain_matrix(self._table, self._table._table_of(X), type(self).__name__)

    def _typed(self, table: Table) -> TableFeatures:
        return TableFeatures(types=self._types(table) or None).set_output(transform="default").fit(table)

    def _types(self, table: Table) -> dict[str, str]:
        """In place of the guesses."""
        keys = self._category_keys(len(table.columns))
        return {name: "category" for place, name in enumerate(table.names) if name in keys or place in keys}

    def _category_keys(self, n_columns: int) -> list[Any]:
        """The names or numbers of the columns that the user calls categories."""
        raise NotImplementedError

    def _training(self, matrix: Any, target: Target, weights: np.ndarray) -> Training:
        training = super()._training(matrix, target, weights)
        return training if self._table is None else replace(training, columns=PlainColumns(self._table))

    def _columns(self, width: int) -> PlainColumns:
        names = getattr(self, "feature_names_in_", None)
        if self._table is not None:
            return PlainColumns(self._table)
        return PlainColumns(
            None, names if names is not None and len(names) == width else [f"x{at}" for at in range(width)]
        )

    def _chosen(self, columns: PlainColumns | None, width: int, keys: list[Any], parameter: str) -> list[list[int]]:
        """For each name or number of a column that was passed in, the columns of the matrix that it became."""
        columns, found = columns or self._columns(width), []
        names = columns.input_names
        made_from: dict[str, list[int]] = {name: [] for name in names}
        for place, name in enumerate(columns.origins):
            made_from[name].append(place)
        for key in keys:
            if not (0 <= int(key) < len(names) if isinstance(key, Integral) else key in made_from):
                hint = f"There are {len(names)}, from 0." if isinstance(key, Integral) else suggestion(str(key), names)
                raise InputError(f"{parameter} names {quoted(key)}, which is no column. {hint}")
            found.append(made_from[names[int(key)] if isinstance(key, Integral) else key])
        return found

    def _takes(self, width: int) -> bool:
        return width == (self.n_features_in_ if self._table is None else len(PlainColumns(self._table).kinds))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _has_more_than_numbers(X: Any) -> bool:
    frame = nw.from_native(X, pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame):
        return not all(kind.is_numeric() for kind in frame.schema.values())
    cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    return cells.dtype.kind in "UST" or (cells.dtype == object and any(isinstance(cell, str) for cell in cells.flat))
