"""`RobustRegression` behind the same column typing as the main job. It is what the command line trains and saves."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from manyclass.auto import notes
from manyclass.auto.featurized import Typed
from manyclass.auto.selection.candidates import REGRESSION, candidates, with_factors_by_column
from manyclass.core.validation import sample_weights
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.format.schema import Nested, Schema, Serializable, Strings, Value, adding
from manyclass.models.linear.robust_regression import RobustRegression


class TableRegression(RegressorMixin, Serializable, BaseEstimator):
    """Parameters and attributes are those of `AutoClassifier`, where they apply."""

    schema = Schema(
        "table-regression",
        3,
        {
            "n_features_in_": Value(int, size="columns"),
            "feature_names_in_": Strings("columns", as_array=True, optional=True),
            "features_": Nested(TableFeatures),
            "estimator_": Nested(RobustRegression),
            "notes_": Strings(),
            "_label_name": Value(str, nullable=True),
        },
        {2: adding()},
    )

    def __init__(
        self,
        *,
        params: dict[str, Any] | None = None,
        types: dict[str, str] | None = None,
        embeddings: str | None = None,
        prompt: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.params = params
        self.types = types
        self.embeddings = embeddings
        self.prompt = prompt
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _candidates(self) -> list[Any]:
        return candidates(REGRESSION, self.params or {})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        (model,), table = self._candidates(), with_lists_spread(table_of(X), self.types)
        weights, label_name = sample_weights(sample_weight, len(table)), getattr(y, "name", None)
        typed = Typed.of(self, table, weights)
        self.features_, weights = typed.features, weights * typed.is_usable
        matrix = typed.fitted(weights)
        model.set_params(n_jobs=self.n_jobs, random_state=self.random_state)
        self.estimator_ = with_factors_by_column(model, self.params, self.features_).fit(matrix, y, weights, groups)
        self.n_features_in_, self._label_name = len(table.columns), label_name if isinstance(label_name, str) else None
        if table.has_names:
            self.feature_names_in_ = self.features_.feature_names_in_
        self.notes_ = [*notes.of_typed(typed), *notes.of_regression(model, int(typed.is_usable.sum()))]
        return self

    @property
    def _column_names(self) -> list[str]:
        return self.features_._used_names

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        matrix = self.features_._transform(self.features_._table_of(X), type(self).__name__)
        return self.estimator_._scores(matrix)[:, 0]

    def is_consistent(self) -> bool:
        return sum(part.width for part in self.features_._encoders) == self.estimator_.n_features_in_
