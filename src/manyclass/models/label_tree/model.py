"""A fitted tree of classes or labels, and its beam search.

A leaf's score is its margin, less a fraction of the losses on its path.
"""

import numpy as np

from manyclass.compute.beam import NO_NODE, Beam, Children, descend
from manyclass.compute.rows import sparse_rows
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import CSR, Matrix, SparseRows, add_sparse_product, as_dense, canonical
from manyclass.core.model import Input
from manyclass.core.stored_matrix import StoredMatrix, StoredWeights
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel
from manyclass.utils.arrays import frozen
from manyclass.utils.errors import check_count
from manyclass.utils.threads import map_blocks, using_threads

PATH_LOSS_FRACTION = 0.1
MAX_SCORED = 64
UNSCORED = 0.6  # how far a class that the search did not score lies behind the last that it did; it gets -1 at best
BLOCK_ROWS = 2048
TEMPERATURE = 0.16  # about what held-out texts choose for squared-hinge margins
DEFAULT_BEAM = 10


class NodeScores(StoredWeights):
    """One level of linear nodes. Parent n has the children `starts[n]` to `starts[n + 1]`; `weights` is sparse."""

    schema = Schema(
        "node-scores",
        1,
        {
            "starts": Array(("int64",), ("parents and end",)),
            "weights": Nested(StoredMatrix),
            "intercept": Array(("float32",), ("children",)),
        },
    )

    def __init__(self, starts: np.ndarray, weights: Matrix, intercept: np.ndarray) -> None:
        self.starts, self.weights, self.intercept = starts.astype(np.int64), StoredMatrix(weights), intercept

    @property
    def n_features(self) -> int:
        return len(self.weights.offsets) - 1

    def margins(self, matrix: Matrix) -> np.ndarray:
        """The margins of all nodes, (n_samples, n_children)."""
        margins = np.tile(self.intercept, (matrix.shape[0], 1))
        add_sparse_product(sparse_rows(matrix), self._rows(), margins)
        return margins

    def _rows(self) -> SparseRows:
        own = self.weights
        return SparseRows(frozen(own.offsets, np.int64), frozen(own.columns, np.int32), frozen(own.values, np.float32))

    def children(self, loss_fraction: float) -> Children:
        """This level as the beam search takes it, which adds that fraction of a node's loss to its path's."""
        intercept = frozen(self.intercept, np.float32)
        return Children(frozen(self.starts, np.int64), self._rows(), intercept, float(loss_fraction))

    def is_consistent(self) -> bool:
        starts, weights = self.starts, self.weights
        are_starts = len(starts) > 1 and starts[0] == 0 and (np.diff(starts) > 0).all()
        return bool(are_starts and weights.offsets is not None and starts[-1] == weights.width == len(self.intercept))


class BeamTree(Serializable):
    """Levels of linear nodes, whose leaf i is class `leaves[i]`. Dense rows are scored less their `centre`."""

    schema = Schema(
        "beam-tree",
        1,
        {
            "levels": Nested(NodeScores, many=True),
            "leaves": Array(("int64",), ("classes",), below="classes"),
            "centre": Array(("float64",), ("features",), nullable=True),
        },
    )

    def __init__(self, levels: list[NodeScores], leaves: np.ndarray, centre: np.ndarray | None) -> None:
        self.levels, self.leaves, self.centre = levels, leaves.astype(np.int64), centre

    @property
    def n_features(self) -> int:
        return self.levels[0].n_features

    def _centred(self, matrix: Matrix) -> Matrix:
        return matrix if self.centre is None else as_dense(matrix) - self.centre

    def top(self, matrix: Matrix, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The best classes that a beam of this `width` meets, and their scores. Too few are filled up with -1."""

        def search(part: slice) -> Beam:
            block = matrix[part] if matrix.shape[0] > BLOCK_ROWS else matrix
            rows = sparse_rows(self._centred(block))
            beam = Beam.at_root(block.shape[0])
            for level in self.levels[:-1]:
                beam = descend(rows, beam, level.children(PATH_LOSS_FRACTION), min(width, len(level.intercept)))
            return descend(rows, beam, self.levels[-1].children(0), min(count, len(self.leaves)))

        nodes, scores = map(np.concatenate, zip(*map_blocks(search, matrix.shape[0], BLOCK_ROWS), strict=True))
        return np.where(nodes == NO_NODE, -1, self.leaves[nodes]), scores

    def scores(self, matrix: Matrix, width: int) -> np.ndarray:
        """The scores, (n_samples, n_classes). Classes that the beam missed get a low one."""
        if len(self.levels) == 1:
            return self.levels[0].margins(self._centred(matrix))[:, np.argsort(self.leaves)]
        codes, found = self.top(matrix, MAX_SCORED, width)
        scores = np.empty((len(codes), len(self.leaves)), np.float32)
        rows, ranks = np.nonzero(codes >= 0)
        scores[:] = found.min(axis=1, keepdims=True, where=codes >= 0, initial=UNSCORED - 1) - np.float32(UNSCORED)
        scores[rows, codes[rows, ranks]] = found[rows, ranks]
        return scores

    def leaf_weights(self, present: np.ndarray, n_classes: int) -> CSR:
        """The leaves' own weights, (n_features, n_classes), where trained class k is class `present[k]`."""
        own = self.levels[-1].weights.matrix
        return canonical(CSR(own.data, present[self.leaves][own.indices], own.indptr, (own.shape[0], n_classes)))

    def is_consistent(self) -> bool:
        widths = [1, *(len(level.intercept) for level in self.levels)]
        fit = [(len(level.starts) - 1, level.n_features) for level in self.levels]
        has_centre = self.centre is None or len(self.centre) == self.n_features
        is_whole = widths[-1] == len(self.leaves) == len(np.unique(self.leaves))
        return fit == [(width, self.n_features) for width in widths[:-1]] and is_whole and has_centre


class LabelTreeModel(ClassifierModel):
    """The fitted half of `LabelTree`."""

    schema = Schema(
        "label-tree",
        1,
        {**CLASSIFIER_FIELDS, "C_": Value(float), "n_iter_": Value(int), "_tree": Nested(BeamTree, attribute="tree_")},
    )

    applied_params = ("beam",)
    beam: int
    tree_: BeamTree

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return self.tree_.scores(matrix, self.beam)

    def top_k(self, X: Input, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best labels for each row of `X`, best first, and their scores. A narrower beam widens to `k`."""
        self.check_fitted()
        check_count("k", k)
        matrix = self.validate(X)
        with using_threads(self.n_jobs):
            codes, scores = self.tree_.top(matrix, k, max(self.beam, k))
        return self.classes_[self.present_[codes]], scores

    def predict(self, X: Input) -> np.ndarray:
        """The best class that the search finds for each row of `X`."""
        return self.top_k(X, 1)[0][:, 0]

    def decision_function(self, X: Input) -> np.ndarray:
        """A score for each row of `X` and each class. The classes that the search left out share a low one."""
        return self._decision(X, self.trained_scores)

    def predict_proba(self, X: Input) -> np.ndarray:
        """A rough probability of each class, for each row of `X`: the softmax of the scores, at a fixed temperature."""
        return self._output(X, lambda rows: softmax(self.trained_scores(rows).astype(np.float64), TEMPERATURE), 0.0)

    def is_consistent(self) -> bool:
        sizes = self.tree_.n_features, len(self.tree_.leaves)
        return self.beam >= 1 and sizes == (self.n_features_in_, len(self.present_))
