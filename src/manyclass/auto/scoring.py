"""The way of new rows through a fitted `AutoClassifier`: to its features, and on to its estimator's scores."""

import contextlib
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.compute.tensors import on_host
from manyclass.compute.threads import using_threads
from manyclass.core.devices import using_device
from manyclass.core.target import class_scores
from manyclass.features.count_weights import CountWeights
from manyclass.features.plain import plain_matrix
from manyclass.features.table import TableFeatures
from manyclass.features.table_input import Table, table_of
from manyclass.models.device_input import rows_for
from manyclass.models.linear_classifier import LinearClassifier
from manyclass.models.plain_classifier import PlainClassifier
from manyclass.probability.pair_calibration import coupled_scores
from manyclass.strategies.deciding import Deciding
from manyclass.strategies.score_sources import has_log_scores

_FEW_ROWS = 1000


class Scoring(Deciding):
    estimator_: Any
    features_: TableFeatures | None
    device: Any
    _count_weights: CountWeights | None = None

    def _matrix(self, X: Any) -> Any:
        X, owner = self._encoded(self._indexable(X)), type(self).__name__
        if self.features_ is not None:
            is_plain = isinstance(self.estimator_, PlainClassifier)
            X = plain_matrix(self.features_, X, owner) if is_plain else self.features_._transform(X, owner)
        return X if self._count_weights is None else self._count_weights.weighted(on_host(X))

    def _class_scores(self, X: Any) -> np.ndarray:
        model = self.estimator_
        if isinstance(model, LinearClassifier):
            return class_scores(self._linear_scores(X))
        matrix = on_host(self._matrix(X))
        with using_threads(self.n_jobs), using_device(self.device):
            if self._sigmoids is None:
                return model._scores(matrix)
            return model._scores_by(matrix, partial(coupled_scores, self._sigmoids))

    def _linear_scores(self, X: Any) -> np.ndarray:
        if self.features_ is None or self._count_weights is not None:
            return self.estimator_._scores(self._matrix(X))
        table = self._encoded(self._indexable(X))
        # Setting BLAS's threads would take longer than one text.
        with using_threads(self.n_jobs) if len(table) > _FEW_ROWS else contextlib.nullcontext():
            return self.features_._map_blocks(self.estimator_._scores, table, type(self).__name__)

    def _indexable(self, X: Any) -> Any:
        if self.features_ is None:
            return rows_for(self, X, reset=False)
        return table_of(X.toarray() if sp.issparse(X) else X)

    def _encoded(self, X: Any) -> Any:
        if self.features_ is None or not self.features_._embedded:
            return X
        with using_device(self.device):
            return self.features_._with_vectors(self._indexable(X), type(self).__name__)

    def _taken(self, X: Any, rows: np.ndarray) -> Any:
        return X.take(rows) if isinstance(X, Table) else X[rows]

    def _points(self, X: Any) -> np.ndarray:
        assert self.features_ is not None
        return self.features_._transform(self._indexable(X), type(self).__name__)

    @property
    def _has_log_scores(self) -> bool:
        return has_log_scores(self.estimator_)
