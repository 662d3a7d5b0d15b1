"""The bases of classifiers that take categories and missing values as they are, and of those made of trees."""

from dataclasses import replace
from numbers import Integral
from typing import ClassVar

import narwhals as nw
import numpy as np
from sklearn.utils import Tags

from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import Constraints
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy, feature_matrix
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.data.table import Table
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import CATEGORY, NUMBER, RawColumns, importances_by_input, raw_matrix
from manyclass.model_selection.dataset import AnyTarget, Dataset
from manyclass.models.base import Classifier
from manyclass.models.family import DataProfile
from manyclass.models.tabular.model import TabularModel
from manyclass.utils.errors import InputError, quoted, suggestion


class TabularClassifier(Classifier, TabularModel):
    """A classifier of raw features. Input that holds more than numbers is typed by a `TableFeatures`."""

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        if reset:
            self.keep_table(self._typed(with_lists_spread(X := table_of(X))) if has_more_than_numbers(X) else None)
        if self.table_ is None:
            return feature_matrix(self, X, reset=reset, allow_nan=True)
        return as_scipy(raw_matrix(self.table_, self.table_.as_table(X), type(self).__name__))

    def keep_table(self, features: TableFeatures | None) -> None:
        """Read rows by these fitted features, or without any as numbers."""
        self.table_ = features
        if features is not None:
            self._forget("feature_names_in_")
            self.n_features_in_ = features.n_features_in_
            if hasattr(features, "feature_names_in_"):
                self.feature_names_in_ = features.feature_names_in_

    def _typed(self, table: Table) -> TableFeatures:
        return TableFeatures(types=self._types(table) or None).set_output(transform="default").fit(table)

    def _types(self, table: Table) -> dict[str, str]:
        """The column types that replace the guesses."""
        keys = self._category_keys(len(table.columns))
        return {name: "category" for place, name in enumerate(table.names) if name in keys or place in keys}

    def _category_keys(self, n_columns: int) -> list[object]:
        """The names or numbers of the columns that the user calls categories."""
        raise NotImplementedError

    def suits(self, data: DataProfile) -> bool:
        return super().suits(data) and not data.has_images  # one pixel at a time tells too little

    def _dataset(self, matrix: Matrix, target: AnyTarget, weights: np.ndarray) -> Dataset:
        dataset = super()._dataset(matrix, target, weights)
        return dataset if self.table_ is None else replace(dataset, columns=RawColumns(self.table_))

    def raw_columns(self, width: int) -> RawColumns:
        """The names and kinds of the `width` columns of its matrix."""
        if self.table_ is not None:
            return RawColumns(self.table_)
        names = getattr(self, "feature_names_in_", [])
        return RawColumns(None, names if len(names) == width else [f"x{at}" for at in range(width)])

    def _chosen(self, columns: RawColumns | None, width: int, keys: list[object], parameter: str) -> list[list[int]]:
        """For each name or number of a column that was passed in, the columns of the matrix that it became."""
        columns, found = columns or self.raw_columns(width), []
        names = columns.input_names
        made_from: dict[str, list[int]] = {name: [] for name in names}
        for place, name in enumerate(columns.origins):
            made_from[name].append(place)
        for key in keys:
            if not (0 <= int(key) < len(names) if isinstance(key, Integral) else key in made_from):
                hint = f"There are {len(names)}, from 0." if isinstance(key, Integral) else suggestion(str(key), names)
                raise InputError(f"{parameter} names {quoted(key)}, which is no column. {hint}")
            found.append(made_from[names[int(key)] if isinstance(key, Integral) else str(key)])
        return found

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def has_more_than_numbers(X: Input) -> bool:
    frame = nw.from_native(X, pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame):
        return not all(kind.is_numeric() for kind in frame.schema.values())
    cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    return cells.dtype.kind in "UST" or (cells.dtype == object and any(isinstance(cell, str) for cell in cells.flat))


class CategoricalClassifier(TabularClassifier):
    """A classifier that takes the columns in `categorical_features` as categories."""

    _parameter_constraints: ClassVar[Constraints] = {"categorical_features": ["array-like", None]}

    def _category_keys(self, n_columns: int) -> list[object]:
        keys = [] if self.categorical_features is None else np.asarray(self.categorical_features, object).tolist()
        if not keys or not all(isinstance(key, bool | np.bool_) for key in keys):
            return keys
        if len(keys) != n_columns:
            raise InputError(f"categorical_features is a mask of {len(keys)}, for {n_columns} columns. Give one each.")
        return [*np.flatnonzero(keys).tolist()]

    def _is_category(self, dataset: Dataset) -> np.ndarray:
        """A flag for each column of the matrix."""
        columns, width = dataset.columns, dataset.n_inputs
        kinds = np.full(width, NUMBER) if columns is None else columns.kinds
        keys = self._category_keys(len(columns.input_names) if columns else width)
        for places in self._chosen(columns, width, keys, "categorical_features") if keys else []:
            kinds[places] = CATEGORY
        return kinds == CATEGORY


class TreeClassifier(CategoricalClassifier):
    """A classifier made of trees."""

    _max_classes: ClassVar[int] = 500  # with more, a tree grows deep and learns little

    def suits(self, data: DataProfile) -> bool:
        return data.n_classes <= self._max_classes and data.may_interact and not data.has_images

    def column_gains(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def feature_importances_(self) -> np.ndarray:
        return importances_by_input(self.column_gains(), self.table_)
