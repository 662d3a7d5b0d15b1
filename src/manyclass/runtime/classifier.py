"""The way of new rows through a fitted `AutoClassifier`: to its features, and on to its estimator's scores."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.calibration.pair_calibration import coupled_scores
from manyclass.core.targets.multiclass import class_scores
from manyclass.data.table import Table
from manyclass.decision.domain import Cells
from manyclass.decision.evidence import Shift
from manyclass.features.tabular.cell_values import group_values, table_cells, used_columns
from manyclass.features.tabular.encoders import Category, Scaled, Text
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import raw_matrix
from manyclass.features.text.by_words import scores_by_words
from manyclass.features.text.count_weights import CountWeights
from manyclass.features.text.estimator import TextFeatures
from manyclass.meta.calibrated.mixin import Calibrating
from manyclass.meta.score_sources import has_log_scores
from manyclass.models.device_input import rows_for
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.tabular_base import TabularClassifier
from manyclass.utils.devices import using_device
from manyclass.utils.tensors import on_host
from manyclass.utils.threads import run_all, using_threads

_BLOCK_TEXTS = 1000
_MANY_TEXTS, _SHORT_TEXT = 8000, 300  # characters; such texts share most of their words


class Scoring(Calibrating):
    estimator_: Any
    features_: TableFeatures | None
    device: Any
    _count_weights: CountWeights | None = None

    def _matrix(self, X: Any) -> Any:
        X, owner = self._encoded(self._indexable(X)), type(self).__name__
        if self.features_ is not None:
            is_plain = isinstance(self.estimator_, TabularClassifier)
            X = raw_matrix(self.features_, X, owner) if is_plain else self.features_._transform(X, owner)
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
        X, encoders = self._indexable(X), self.features_._encoders if self.features_ else []
        text = encoders[0] if len(encoders) == 1 and self.estimator_.degree == 1 else None
        if self.features_ is None or not isinstance(text, Text) or not len(X):
            return self.estimator_._scores(self._matrix(X))
        (column,) = self.features_._matched(X, type(self).__name__)
        return self._text_scores(text.features, text.texts_in(column))

    def _text_scores(self, features: TextFeatures, texts: list[str]) -> np.ndarray:
        """In blocks, which threads share and whose n-grams stay in the processor's cache."""
        model, has_characters = self.estimator_, bool(features._lengths[2])
        are_short = sum(map(len, texts)) <= _SHORT_TEXT * len(texts)
        by_words = has_characters and are_short and 2 * len(texts) >= _MANY_TEXTS
        step = -(-len(texts) // max(len(texts) // _MANY_TEXTS, 1)) if by_words else _BLOCK_TEXTS

        def scored(start: int) -> np.ndarray:
            if by_words:
                return scores_by_words(features, texts[start : start + step], model.coef_.T, model.intercept_)
            # Unrounded, as scoring by words is, so that a text's scores do not depend on the size of its batch.
            dtype = np.float64 if has_characters else np.float32
            return model._scores(features._transform(texts[start : start + step], dtype))

        if len(texts) <= step:
            return scored(0)
        with using_threads(self.n_jobs):
            return np.concatenate(run_all(scored, range(0, len(texts), step)))

    def _indexable(self, X: Any) -> Any:
        if self.features_ is None:
            return rows_for(self, X, reset=False)
        return self.features_._table_of(X.toarray() if sp.issparse(X) else X)

    def _encoded(self, X: Any) -> Any:
        if self.features_ is None or not self.features_._embedded:
            return X
        with using_device(self.device):
            return self.features_._with_vectors(self._indexable(X), type(self).__name__)

    def _taken(self, X: Any, rows: np.ndarray) -> Any:
        return X.take(rows) if isinstance(X, Table) else X[rows]

    def _cells(self, X: Any, fold_of: np.ndarray | None = None) -> Iterable[Cells] | None:
        return None if self.features_ is None else table_cells(self.features_, X, fold_of)

    @property
    def _checked_names(self) -> list[str]:
        return [] if self.features_ is None else self.features_._used_names

    def _is_shifted(self, X: Any) -> np.ndarray | None:
        marks = [shift.holds(self._values_for(shift, X)) for shift in self._shifts]
        return np.column_stack(marks) if marks else None

    def _values_for(self, shift: Shift, X: Any) -> np.ndarray:
        """The dates or the groups in a shift's column."""
        assert self.features_ is not None
        encoder, column = used_columns(self.features_, X)[self._checked_names.index(shift.column)]
        assert isinstance(encoder, Category | Scaled | Text)
        return group_values(encoder, column)

    def _points(self, X: Any) -> np.ndarray:
        assert self.features_ is not None
        return self.features_._transform(self._indexable(X), type(self).__name__)

    @property
    def _has_log_scores(self) -> bool:
        return has_log_scores(self.estimator_)
