"""A fitted hierarchy: the choices that lead down a taxonomy to each class, and their scores."""

import numpy as np

from manyclass.calibration.special import log_softmax
from manyclass.compute.scores import product
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.model import Input
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.core.targets.taxonomy import MAX_DEPTH
from manyclass.decision.paths import ClassPaths
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.meta.score_sources import Fitted, scores_of
from manyclass.models.label_tree.model import DEFAULT_BEAM, TEMPERATURE, BeamTree, NodeScores
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel
from manyclass.utils.threads import map_blocks

FORK_TEMPERATURE = 0.25  # for margins among a few options
BLOCK_CELLS = 2**20


class BranchNodes(Serializable):
    """The forks: nodes with two or more options, which are children that lead to a class, and a class that stops there.

    Fork n has the options `starts[n]` to `starts[n + 1]`. `ways`, (n_classes, n_options), has 1 along each path.
    """

    schema = Schema("forks", 1, {"starts": Array(("int64",), ("forks and end",)), "ways": Nested(StoredMatrix)})

    def __init__(self, starts: np.ndarray, ways: Matrix) -> None:
        self.starts, self.ways = starts.astype(np.int64), StoredMatrix(ways)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Each class's, from the options' scores: a softmax at each fork, and the product along the path."""
        starts, sizes = self.starts[:-1], np.diff(self.starts)
        behind = scores - np.maximum.reduceat(scores, starts, axis=1).repeat(sizes, axis=1)
        behind -= np.log(np.add.reduceat(np.exp(behind), starts, axis=1)).repeat(sizes, axis=1)
        return product(self.ways.matrix, np.ascontiguousarray(behind.T)).T

    def is_consistent(self) -> bool:
        are_starts = len(self.starts) > 1 and self.starts[0] == 0 and (np.diff(self.starts) > 1).all()
        return bool(are_starts and self.ways.offsets is not None and self.starts[-1] == self.ways.width)


class HierarchicalModel(ClassifierModel):
    """The fitted half of `Hierarchical`."""

    schema = Schema(
        "hierarchical",
        1,
        {
            **CLASSIFIER_FIELDS,
            "C_": Value(float),
            "_paths": Nested(ClassPaths, attribute="paths_"),
            "_n_levels": Value(int),
            "_forks": Nested(BranchNodes, attribute="branches_"),
            "_options": Nested(NodeScores, nullable=True, attribute="options_"),
            "_flat": Nested(BeamTree, nullable=True, attribute="flat_"),
            "_centre": Array(("float64",), ("features",), nullable=True, attribute="centre_"),
            "estimators_": Nested(ClassifierModel, many=True),
        },
    )
    applied_params = ("flat_share",)
    flat_share: float
    paths_: ClassPaths
    branches_: BranchNodes
    flat_: BeamTree | None
    estimators_: list[Fitted]
    options_: NodeScores | None
    centre_: np.ndarray | None
    _n_levels = 0  # of `y`, if it had a column for each

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        step = max(256, BLOCK_CELLS // int(self.branches_.starts[-1]))
        return np.concatenate(map_blocks(lambda block: self._block_scores(matrix[block]), matrix.shape[0], step))

    def _block_scores(self, matrix: Matrix) -> np.ndarray:
        """The log-probabilities along the paths, blended with the flat classifier's."""
        if self.options_ is None:
            scores = [_log_probabilities(model, matrix) for model in self.estimators_]
            options, flat = np.hstack(scores[: len(self.branches_)]), scores[-1]
        else:
            rows = matrix if self.centre_ is None else as_dense(matrix) - self.centre_
            options = self.options_.margins(rows) / np.float32(FORK_TEMPERATURE)
            if self.flat_:
                flat = self.flat_.scores(matrix, DEFAULT_BEAM) / np.float32(TEMPERATURE)
        blend = self.branches_.log_probabilities(options)
        if share := float(self.flat_share):
            blend *= 1 - share
            blend += share * flat
        return blend

    def predict_proba(self, X: Input) -> np.ndarray:
        """The probability of each class, for each row of `X`. They are not calibrated."""
        return self._output(X, lambda rows: softmax(self.trained_scores(rows).astype(np.float64)), 0.0)

    def is_consistent(self) -> bool:
        sizes, n_trained = np.diff(self.branches_.starts).tolist(), len(self.present_)
        if self.options_ is None:
            fits = [len(model.classes_) for model in self.estimators_] == sizes + [n_trained] * bool(self.flat_share)
        else:
            flat = self.flat_ and (self.flat_.n_features, len(self.flat_.leaves))
            fits = flat == ((self.n_features_in_, n_trained) if self.flat_share else None)
            fits &= (self.options_.n_features, len(self.options_.intercept)) == (self.n_features_in_, sum(sizes))
        has_classes = self.branches_.ways.matrix.shape[0] == n_trained and len(self.paths_.nodes) == len(self.classes_)
        return fits and has_classes and 0 <= self._n_levels <= MAX_DEPTH


def _log_probabilities(model: Fitted, matrix: Matrix) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return np.log(np.clip(model.predict_proba(matrix), 1e-12, None))
    return log_softmax(scores_of(model, matrix) / FORK_TEMPERATURE)
