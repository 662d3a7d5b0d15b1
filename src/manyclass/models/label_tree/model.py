"""The linear scores of some nodes of a tree, as declared state."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.beam import NO_NODE, Beam, Children, add_margins, descend
from manyclass.compute.rows import SparseRows, sparse_rows
from manyclass.compute.sparse import as_dense
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Nested, Schema, Serializable
from manyclass.models.base import warn_if_short
from manyclass.solvers.label_tree.clustering import learned_tree
from manyclass.solvers.label_tree.node_fits import Fitted, Siblings
from manyclass.utils import progress
from manyclass.utils.arrays import frozen
from manyclass.utils.threads import run_all


class NodeScores(Serializable):
    """Parent n has the children `starts[n]` to `starts[n + 1]`. `weights` is features by children, and sparse."""

    schema = Schema(
        "node-scores",
        1,
        {
            "starts": Array(("int64",), ("parents and end",)),
            "weights": Nested(StoredMatrix),
            "intercept": Array(("float32",), ("children",)),
        },
    )

    def __init__(self, starts: np.ndarray, fitted: Fitted) -> None:
        warn_if_short("A node of the tree", fitted.error, fitted.tol)
        self.starts, self.intercept = starts.astype(np.int64), fitted.intercept
        self.weights = StoredMatrix(fitted.weights)

    @property
    def n_features(self) -> int:
        return len(self.weights.offsets) - 1

    def margins(self, matrix: Any) -> np.ndarray:
        """Of all the children."""
        margins = np.tile(self.intercept, (matrix.shape[0], 1))
        add_margins(sparse_rows(matrix), self.children(0).weights, margins)
        return margins

    def children(self, doubt: float) -> Children:
        stored = self.weights  # not its SciPy matrix, whose indices would have to be narrowed on every call
        weights = SparseRows(
            frozen(stored.offsets, np.int64), frozen(stored.columns, np.int32), frozen(stored.values, np.float32)
        )
        return Children(frozen(self.starts, np.int64), weights, frozen(self.intercept, np.float32), float(doubt))

    def is_consistent(self) -> bool:
        weights: Any = self.weights
        are_starts = len(self.starts) > 1 and self.starts[0] == 0 and (np.diff(self.starts) > 0).all()
        return bool(
            are_starts and weights.offsets is not None and self.starts[-1] == weights.width == len(self.intercept)
        )


_DOUBT = 0.1
_RIVALS = 4  # the nodes of each level that a training row visits
_MAX_SCORED = 64
_UNSCORED = 0.6  # how far a class that the search did not score lies behind the last that it did; it gets -1 at best
_BLOCK_ROWS = 2048


class BeamTree(Serializable):
    """Leaf i is class `leaves[i]`. Dense rows are scored less their `centre`."""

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

    @classmethod
    def fitted(cls, siblings: Siblings, members: sp.csr_array, shape: Any, centre: Any) -> tuple[Self, int]:
        """`members` is rows by classes, and `shape` is that of `shaped`. Also returns the most passes of any node."""
        leaves, all_starts = shape
        owned = [sp.csr_array(members[:, leaves], dtype=np.float32)]
        for starts in all_starts[:0:-1]:
            owned.insert(0, owned[0] @ _parents(starts))
        n_rows, levels, passes = members.shape[0], list[NodeScores](), 0
        beam, reach = Beam.at_root(n_rows), sp.csr_array(np.ones((n_rows, 1)))
        for starts, positives in zip(all_starts, owned, strict=True):
            if levels:
                beam = _descended(siblings.design.sparse, beam, levels[-1])
                rows, ranks = np.nonzero(beam.nodes != NO_NODE)
                reach = reach + sp.csr_array((np.ones(len(rows)), (rows, beam.nodes[rows, ranks])), reach.shape)
            fitted = siblings.fit(reach, positives, starts)
            levels.append(NodeScores(starts, fitted))
            reach, passes = positives, max(passes, fitted.passes)
        return cls(levels, leaves, centre), passes

    @property
    def n_features(self) -> int:
        return self.levels[0].n_features

    def _centred(self, matrix: Any) -> Any:
        return matrix if self.centre is None else as_dense(matrix) - self.centre

    def top(self, matrix: Any, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The best classes that a beam of this `width` meets, and their scores. Too few are filled up with -1."""

        def search(start: int) -> Beam:
            block = matrix[start : start + _BLOCK_ROWS] if matrix.shape[0] > _BLOCK_ROWS else matrix
            rows = sparse_rows(self._centred(block))
            beam = Beam.at_root(block.shape[0])
            for level in self.levels[:-1]:
                beam = descend(rows, beam, level.children(_DOUBT), min(width, len(level.intercept)))
            return descend(rows, beam, self.levels[-1].children(0), min(count, len(self.leaves)))

        nodes, scores = map(np.concatenate, zip(*run_all(search, range(0, matrix.shape[0], _BLOCK_ROWS)), strict=True))
        return np.where(nodes == NO_NODE, -1, self.leaves[nodes]), scores

    def scores(self, matrix: Any, width: int) -> np.ndarray:
        """For every class."""
        if len(self.levels) == 1:
            return self.levels[0].margins(self._centred(matrix))[:, np.argsort(self.leaves)]
        codes, found = self.top(matrix, _MAX_SCORED, width)
        scores = np.empty((len(codes), len(self.leaves)), np.float32)
        rows, ranks = np.nonzero(codes >= 0)
        scores[:] = found.min(axis=1, keepdims=True, where=codes >= 0, initial=_UNSCORED - 1) - np.float32(_UNSCORED)
        scores[rows, codes[rows, ranks]] = found[rows, ranks]
        return scores

    def is_consistent(self) -> bool:
        widths = [1, *(len(level.intercept) for level in self.levels)]
        fit = [(len(level.starts) - 1, level.n_features) for level in self.levels]
        has_centre = self.centre is None or len(self.centre) == self.n_features
        is_whole = widths[-1] == len(self.leaves) == len(np.unique(self.leaves))
        return fit == [(width, self.n_features) for width in widths[:-1]] and is_whole and has_centre


def shaped(siblings: Siblings, members: sp.csr_array, branching: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The tree, from each class's mean row."""
    if (n_classes := members.shape[1]) <= branching:
        return np.arange(n_classes), [np.array([0, n_classes])]
    progress.report("Clustering the classes")
    weighted = sp.csr_array(members.T * siblings.row_weights, dtype=np.float32)
    from sklearn.preprocessing import normalize  # slow to import

    directions = normalize(sp.csr_array(weighted @ siblings.design.matrix), copy=False)
    return learned_tree(directions, branching, siblings.seed)


def _parents(starts: np.ndarray) -> sp.csr_array:
    """Children by parents."""
    return sp.csr_array(sp.csr_array((np.ones(starts[-1], np.float32), np.arange(starts[-1]), starts)).T)


def _descended(rows: SparseRows, beam: Beam, level: NodeScores) -> Beam:
    def search(start: int) -> Beam:
        block = slice(start, start + _BLOCK_ROWS)
        own = rows._replace(offsets=rows.offsets[start : start + _BLOCK_ROWS + 1])
        return descend(own, Beam(beam.nodes[block], beam.scores[block]), level.children(_DOUBT), _RIVALS)

    return Beam(*map(np.concatenate, zip(*run_all(search, range(0, len(beam.nodes), _BLOCK_ROWS)), strict=True)))
