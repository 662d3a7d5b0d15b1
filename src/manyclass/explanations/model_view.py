"""A fitted classifier with its featuriser, opened up as far as explanations need."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.calibration.pairs import pairs_of
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.sparse import as_dense
from manyclass.core.targets.multiclass import class_scores
from manyclass.features.tabular.encoders import Encoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import raw_width
from manyclass.meta.hierarchical.estimator import Hierarchical
from manyclass.meta.multiclass.model import LinearMachines
from manyclass.meta.multiclass.one_vs_one import OneVsOne
from manyclass.meta.multiclass.output_codes import OutputCodes
from manyclass.models.generative.base import Generative
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.tabular_base import TabularClassifier


class ModelView:
    """Without `features`, the model was given a ready matrix."""

    def __init__(self, model: Any, features: TableFeatures | None) -> None:
        self.model, self.features = model, features
        self.is_plain = features is not None and isinstance(model, TabularClassifier)

    @cached_property
    def blocks(self) -> list[tuple[Encoder, slice]]:
        """Each column in use, and its place in the model's matrix."""
        encoders = self.features._encoders if self.features else []
        ends = np.cumsum([0, *(raw_width(part) if self.is_plain else part.width for part in encoders)]).tolist()
        return [(encoder, slice(*ends[at : at + 2])) for at, encoder in enumerate(encoders)]

    @cached_property
    def trained(self) -> np.ndarray:
        """The classes that had rows with weight."""
        if hasattr(self.model, "_present"):
            return self.model._present
        return np.flatnonzero(class_scores(self.model.intercept_[None])[0] > ABSENT_CLASS_SCORE / 4)

    def feature_name(self, column: int) -> str:
        """Of a ready matrix."""
        names = getattr(self.model, "feature_names_in_", None)
        return f"x{column}" if names is None else str(names[column])

    @cached_property
    def weights(self) -> Any:
        """Features by classes, if the model is linear. A class's binary machines count as their sum, and a tree
        speaks through its leaves' own weights, which are sparse."""
        model, machines = self.model, getattr(self.model, "_machines", None)
        if isinstance(model, LinearClassifier) and model.degree == 1:
            return np.ascontiguousarray(class_scores(model.coef_.T))
        if isinstance(model, LabelTree | Hierarchical):
            return _leaf_weights(model)
        if not isinstance(machines, LinearMachines) or machines.degree > 1:
            return None
        weights = machines.weights.matrix
        if isinstance(model, OneVsOne):
            pairs = pairs_of(len(model._present))
            cells = np.tile(np.array([1, -1], np.float32), len(pairs)), (np.arange(len(pairs)).repeat(2), pairs.ravel())
            weights = weights @ sp.csr_array(cells)
        elif isinstance(model, OutputCodes):
            weights = weights @ model._book.T.astype(np.float32)
        return model._widened(class_scores(as_dense(weights)), 0.0)

    def scores(self, matrix: Any) -> np.ndarray:
        """For each class. Where the model adds up evidence, so do these."""
        if self.weights is not None:
            return as_dense(sp.csr_array(matrix, dtype=self.weights.dtype) @ self.weights)
        if isinstance(self.model, Generative):
            return self.model._widened(self.model._log_joint(matrix), 0.0)
        return class_scores(self.model._scores(matrix))


def _leaf_weights(model: Any) -> sp.csr_array | None:
    if (tree := model._tree if isinstance(model, LabelTree) else model._flat) is None:
        return None
    own = tree.levels[-1].weights.matrix
    columns = model._present[tree.leaves][own.indices]
    return sp.csr_array((own.data, columns, own.indptr), (own.shape[0], len(model.classes_))).sorted_indices()
