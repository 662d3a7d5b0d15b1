"""The reasons for each label of a set: the words and cells that raise its score."""

from functools import cached_property
from typing import cast

import numpy as np

from manyclass.compute.sparse import Matrix
from manyclass.core.validation import as_scipy
from manyclass.data.table import Table
from manyclass.explanations.contributions import strongest
from manyclass.explanations.model_view import ModelView
from manyclass.meta.multilabel.model import MultiLabelModel
from manyclass.models.base import Classifier
from manyclass.models.label_tree.model import BeamTree
from manyclass.models.linear.model import LinearEstimators
from manyclass.runtime.pipeline import LabelSetPipeline
from manyclass.utils.threads import slices, using_threads

_LABELS_AT_ONCE = 1024


class _LabelScores:
    """Adapts a multi-label model to the interface that `ModelView` expects of a classifier."""

    takes_raw = False

    def __init__(self, model: MultiLabelModel) -> None:
        self.additive_scores, self._estimators = model.class_scores, model.binary_estimators_

    def linear_weights(self) -> Matrix | None:
        if isinstance(own := self._estimators, BeamTree):
            return own.leaf_weights(np.arange(len(own.leaves)), len(own.leaves))
        return own.weights.matrix if isinstance(own, LinearEstimators) and own.degree == 1 else None

    def lead_contributions(self, matrix: Matrix, contests: np.ndarray) -> None:
        return None


class LabelExplainer:
    """Explains the labels that a model gives."""

    def __init__(self, model: LabelSetPipeline) -> None:
        self._model = model

    @cached_property
    def _view(self) -> ModelView:
        return ModelView(cast(Classifier, _LabelScores(self._model.multilabel())), self._model.features_)

    def explain(self, table: Table, rows: np.ndarray, labels: np.ndarray, most: int) -> list[list[tuple[str, float]]]:
        """For each of `rows` and its entry in `labels`, the `most` parts that add most to that label's score."""
        found = []
        with using_threads(self._model.n_jobs):
            for block in slices(len(rows), _LABELS_AT_ONCE):
                part, contests = table.take(rows[block]), np.c_[labels[block], np.full(len(labels[block]), -1)]
                found += strongest([(self._view, as_scipy(self._model.matrix(part)))], part, contests, most)
        return found
