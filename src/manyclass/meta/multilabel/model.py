"""Fitted classifiers of any number of labels a row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from manyclass.calibration.label_sigmoids import LabelSigmoids
from manyclass.compute import sparse
from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.core.model import INPUT_FIELDS, Input, Model
from manyclass.core.rows import same_kind
from manyclass.decision.label_thresholds import LabelThresholds
from manyclass.format.schema import Array, ClassLabels, Nested, Schema, Serializable, Value
from manyclass.meta.multiclass.model import SeparateEstimators
from manyclass.models.label_tree.model import BeamTree, LabelTreeModel
from manyclass.models.linear.model import LinearEstimators
from manyclass.utils.threads import slices, using_threads

_BLOCK_CELLS = 2**21


class LabelEstimators(Serializable):
    """A binary estimator for each label in `order`. Any other was in all rows or none, and has its `settled` margin.

    In a chain, an estimator also sees the labels before it: the true ones in training, and later those predicted.
    """

    schema = Schema(
        "label-machines",
        1,
        {
            "machines": Nested(SeparateEstimators),
            "settled": Array(("float64",), ("labels",)),
            "order": Array(("int64",), ("machines",), below="labels"),
            "is_chain": Value(bool),
        },
    )

    def __init__(self, estimators: list[Any], order: np.ndarray, settled: np.ndarray, is_chain: bool) -> None:
        self.machines, self.order = SeparateEstimators(estimators, None), order.astype(np.int64)
        self.settled, self.is_chain = settled, is_chain

    def margins(self, matrix: Matrix) -> np.ndarray:
        margins = np.tile(self.settled, (matrix.shape[0], 1))
        if self.is_chain:
            for place, label in enumerate(self.order):
                earlier = margins[:, self.order[:place]] > 0
                margins[:, label] = self.machines.margins_of(place, with_flags(matrix, earlier))
        elif len(self.order):
            margins[:, self.order] = self.machines.margins(matrix)
        return margins

    def is_consistent(self) -> bool:
        return len(self.machines.estimators) == len(self.order)


def with_flags(matrix: Matrix, flags: np.ndarray) -> Matrix:
    """The rows with the labels before this one in a chain, as further columns."""
    return same_kind(sparse.hstack([matrix, flags]), matrix) if is_sparse(matrix) else np.hstack([matrix, flags])


class MultiLabelModel(Model):
    """The fitted half of `MultiLabel`."""

    schema = Schema(
        "multi-label",
        1,
        {
            "classes_": ClassLabels("classes"),
            **INPUT_FIELDS,
            "C_": Value(float, may_be_infinite=True, optional=True),
            "_form": Value(str),
            "_machines": Nested((LinearEstimators, LabelEstimators, BeamTree), attribute="binary_estimators_"),
            "_sigmoids": Nested(LabelSigmoids, attribute="sigmoids_"),
            "_rule": Nested(LabelThresholds, attribute="rule_"),
        },
    )

    applied_params = ("estimator",)
    estimator: Any
    classes_: np.ndarray
    n_features_in_: int
    binary_estimators_: LinearEstimators | LabelEstimators | BeamTree
    sigmoids_: LabelSigmoids
    rule_: LabelThresholds
    takes_raw = False

    def class_scores(self, matrix: Matrix) -> np.ndarray:
        """Each label's margin, (n_samples, n_labels), for validated input."""
        own = self.binary_estimators_
        return own.scores(matrix, self.estimator.beam) if isinstance(own, BeamTree) else own.margins(matrix)

    def margin_blocks(self, X: Input) -> Iterator[np.ndarray]:
        """The margins, some rows at a time."""
        self.check_fitted()
        matrix = self.validate(X)
        for block in slices(matrix.shape[0], _BLOCK_CELLS // len(self.classes_)):
            with using_threads(self.n_jobs):
                margins = self.class_scores(matrix[block])
            yield margins.astype(np.float64, copy=False)

    def is_consistent(self) -> bool:
        machines, n_labels = self.binary_estimators_, len(self.classes_)
        if isinstance(machines, BeamTree):
            shape = (machines.n_features, len(machines.leaves)) if isinstance(self.estimator, LabelTreeModel) else None
        elif isinstance(machines, LinearEstimators):
            shape = machines.width, len(machines.intercept)
        else:
            shape = self.n_features_in_, len(machines.settled)
        has_sizes = self.sigmoids_.coef.shape[1] == len(self.rule_.thresholds) == n_labels > 0
        return shape == (self.n_features_in_, n_labels) and has_sizes
