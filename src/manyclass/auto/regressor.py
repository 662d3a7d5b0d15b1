"""`RobustRegression` behind the same column typing as the main job. It is what the command line trains and saves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from manyclass.auto import notes
from manyclass.auto.base import AutoEstimator
from manyclass.auto.featurized import Typed
from manyclass.auto.selection.candidates import REGRESSION, candidates, with_factors_by_column
from manyclass.core.estimator import Seed
from manyclass.core.model import Input
from manyclass.core.validation import sample_weights
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.data.table import Column
from manyclass.runtime.pipeline import InputSchema, RegressionPipeline


@dataclass(eq=False, repr=False, kw_only=True)
class TableRegression(RegressorMixin, AutoEstimator, RegressionPipeline):
    """Parameters and attributes are those of `AutoClassifier`, where they apply."""

    params: dict[str, Any] | None = None
    types: dict[str, str] | None = None
    embeddings: str | None = None
    prompt: str | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    def candidates(self) -> list[Any]:
        return candidates(REGRESSION, self.params or {})

    def fit_rows(
        self,
        X: Input,
        y: Column,
        sample_weight: Any,
        groups: Any,
        times: None = None,
        schema: InputSchema | None = None,
    ) -> Self:
        (model,), table = self.candidates(), with_lists_spread(table_of(X), self.types)
        self.start(y, schema)
        typed = Typed.of(self, table, weights := sample_weights(sample_weight, len(table)))
        matrix = typed.fitted(weights := weights * typed.is_usable)
        self.keep_features(typed.features, table)
        model.set_params(n_jobs=self.n_jobs, random_state=self.random_state)
        self.estimator_ = with_factors_by_column(model, self.params, self.features_).fit(matrix, y, weights, groups)
        self.notes_ = [*notes.of_typed(typed), *notes.of_regression(model, int(typed.is_usable.sum()))]
        return self

    fit = fit_rows  # scikit-learn takes nothing without it for an estimator

    def predict(self, X: Input) -> np.ndarray:
        return self.score_rows(X)
