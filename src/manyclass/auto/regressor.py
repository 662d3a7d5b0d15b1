"""`RobustRegression` behind the same column typing as the main job. It is what the command line trains and saves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from manyclass.auto import notes
from manyclass.auto.base import AutoEstimator
from manyclass.auto.selection.candidates import REGRESSION, candidates, with_factors_by_column
from manyclass.core.estimator import Seed
from manyclass.core.model import Input
from manyclass.core.validation import sample_weights
from manyclass.data.table import Column
from manyclass.models.base import Learner
from manyclass.runtime.pipeline import InputSchema, RegressionPipeline


@dataclass(eq=False, repr=False, kw_only=True)
class TableRegression(RegressorMixin, AutoEstimator, RegressionPipeline):
    """Robust regression on a table, with those of `AutoClassifier`'s parameters and attributes that apply."""

    params: dict[str, Any] | None = None
    types: dict[str, str] | None = None
    embeddings: str | None = None
    prompt: str | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    def models_to_try(self) -> list[Learner]:
        return candidates(REGRESSION, self.params or {})

    def fit_rows(
        self,
        X: Input,
        y: Column,
        sample_weight: Input,
        groups: Input,
        times: None = None,
        schema: InputSchema | None = None,
    ) -> Self:
        """Fit to the rows of a file with this `schema`."""
        (model,), table = self.models_to_try(), self._table(X)
        self._start(y, schema)
        _, matrix, is_usable = self._fit_features(table, weights := sample_weights(sample_weight, len(table)))
        model.set_params(n_jobs=self.n_jobs, random_state=self.random_state)
        if self.like is not None:
            model.set_params(C=self.like.estimator_.C_)
        model = with_factors_by_column(model, self.params, self.features_)
        self.estimator_ = model.fit(matrix, y, weights * is_usable, groups)
        self.notes_ += notes.of_regression(model, int(is_usable.sum()))
        self.brief_notes_ = tuple(self.notes_)
        return self

    def predict(self, X: Input) -> np.ndarray:
        return self.score_rows(X)
