"""What classifiers made of trees share: the columns that are categories, and the columns' importance."""

from typing import ClassVar

import numpy as np

from manyclass.core.estimator import Constraints
from manyclass.features.tabular.raw import CATEGORY, NUMBER, importances_by_input
from manyclass.model_selection.dataset import Dataset
from manyclass.models.family import DataProfile
from manyclass.models.tabular.estimator import TabularClassifier
from manyclass.utils.errors import InputError


class TreeClassifier(TabularClassifier):
    _parameter_constraints: ClassVar[Constraints] = {
        **TabularClassifier._parameter_constraints,
        "categorical_features": ["array-like", None],
    }

    _max_classes: ClassVar[int] = 500  # with more, a tree grows deep and learns little

    def suits(self, data: DataProfile) -> bool:
        return data.n_classes <= self._max_classes and data.may_interact and not data.has_images

    def column_gains(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def feature_importances_(self) -> np.ndarray:
        return importances_by_input(self.column_gains(), self.table_)

    def _category_keys(self, n_columns: int) -> list[object]:
        keys = [] if self.categorical_features is None else np.asarray(self.categorical_features, object).tolist()
        if not keys or not all(isinstance(key, bool | np.bool_) for key in keys):
            return keys
        if len(keys) != n_columns:
            raise InputError(f"categorical_features is a mask of {len(keys)}, for {n_columns} columns. Give one each.")
        return [*np.flatnonzero(keys).tolist()]

    def _is_category(self, dataset: Dataset) -> np.ndarray:
        columns, width = dataset.columns, dataset.n_inputs
        kinds = np.full(width, NUMBER) if columns is None else columns.kinds
        keys = self._category_keys(len(columns.input_names) if columns else width)
        for places in self._chosen(columns, width, keys, "categorical_features") if keys else []:
            kinds[places] = CATEGORY
        return kinds == CATEGORY
