"""A grown tree: where rows end up, what the nodes predict, and pruning."""

from functools import cached_property
from typing import Self

import numpy as np

from manyclass.compute.sparse import Matrix, as_dense, is_sparse, row_sums, take_columns
from manyclass.compute.tree_nodes import Nodes, descend_tree, prune_nodes, smoothed_fractions
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import Input
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Nested, Schema, Value
from manyclass.models.tabular.model import TABULAR_FIELDS, TabularModel
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**20
_TIE_BREAK = 1e-9  # rows borrowed from the parent


class Tree(Cached):
    """The arrays of `Nodes`, and the weight of each class in each node."""

    schema = Schema(
        "tree-nodes",
        1,
        {
            "is_category": Array(("bool",), ("features",)),
            "feature": Array(("int64",), ("nodes",), below="features"),
            "threshold": Array(("float64",), ("nodes",)),
            "missing_left": Array(("bool",), ("nodes",)),
            "right": Array(("int64",), ("nodes",), below="nodes"),
            "listed_starts": Array(("int64",), ("nodes and end",)),
            "listed": Array(("float64",), ("listed",)),
            "impurity": Array(("float64",), ("nodes",)),
            "counts": Nested(StoredMatrix),
        },
    )

    def __init__(self, nodes: Nodes, counts: Matrix, impurity: np.ndarray, is_category: np.ndarray) -> None:
        self.feature, self.threshold, self.missing_left, self.right, self.listed_starts, self.listed = nodes
        self.is_category, self.impurity, self.counts = is_category, impurity, StoredMatrix(counts)

    @cached_property
    def weights(self) -> np.ndarray:
        return row_sums(self.counts.matrix)

    @cached_property
    def parents(self) -> np.ndarray:
        parents, inner = np.full(len(self.right), -1), np.flatnonzero(self.right)
        parents[inner + 1] = parents[self.right[inner]] = inner
        return parents

    def leaves(self, matrix: Matrix) -> np.ndarray:
        """The leaf that each row reaches."""
        feature, is_category = self.feature, self.is_category
        if is_sparse(matrix):
            used, feature = np.unique(feature, return_inverse=True)
            matrix, is_category = take_columns(matrix, used), is_category[used]
        arrays = feature, self.threshold, self.missing_left, self.right, self.listed_starts, self.listed
        found = np.empty(matrix.shape[0], np.int64)
        for block in slices(len(found), _BLOCK_CELLS // matrix.shape[1]):
            rows = np.array(as_dense(matrix[block]), np.float64, order="C")
            descend_tree(Nodes(*arrays), is_category, rows, found[block])
        return found

    def fractions(self, nodes: np.ndarray, borrowed: float) -> np.ndarray:
        """The class fractions of these nodes. Each counts its parent's as `borrowed` more rows."""
        (distinct, places), counts = np.unique(nodes, return_inverse=True), self.counts
        fractions = np.zeros((len(distinct), counts.width))
        arrays = counts.offsets, counts.columns, counts.values
        smoothed_fractions(distinct, self.parents, self.weights, *arrays, borrowed, fractions)
        return fractions[places]

    def stand_ins(self, alpha: float) -> np.ndarray:
        """For each node, the leaf that it falls in once the tree is pruned to the least `impurity + alpha leaves`."""
        stand_ins = np.arange(len(self.right))
        if alpha:
            prune_nodes(self.right, self.impurity / self.weights[0] + alpha, stand_ins)
        return stand_ins

    def pruned(self, alpha: float) -> Self:
        """The subtree with the least `impurity + alpha leaves`."""
        stand_ins = self.stand_ins(alpha)
        is_kept, has_children = stand_ins == np.arange(len(stand_ins)), self.right > 0
        has_children &= is_kept & is_kept[self.right]
        sizes, right = np.diff(self.listed_starts), np.where(has_children, is_kept.cumsum()[self.right] - 1, 0)
        listed = np.r_[0, (sizes * has_children)[is_kept].cumsum()], self.listed[has_children.repeat(sizes)]
        splits = self.feature[is_kept], self.threshold[is_kept], self.missing_left[is_kept], right[is_kept]
        return type(self)(
            Nodes(*splits, *listed), self.counts.matrix[is_kept], self.impurity[is_kept], self.is_category
        )

    def is_consistent(self) -> bool:
        count, inner, starts = len(self.right), np.flatnonzero(self.right), self.listed_starts
        children = np.sort(np.r_[inner + 1, self.right[inner]])
        return (
            np.array_equal(children, np.arange(1, count))
            and bool((self.right[inner] > inner).all())
            and len(starts) == count + 1
            and bool(starts[0] == 0 and starts[-1] == len(self.listed) and (np.diff(starts) >= 0).all())
            and self.counts.offsets is not None
            and self.counts.matrix.shape[0] == count > 0
            and bool(self.weights.min() > 0 and self.counts.values.min() > 0)
        )


class DecisionTreeModel(TabularModel):
    """The fitted half of `DecisionTree`."""

    schema = Schema(
        "decision-tree",
        1,
        {
            **TABULAR_FIELDS,
            "_tree": Nested(Tree, attribute="tree_"),
            "_has_gaps": Array(("bool",), ("columns",), attribute="has_missing_"),
            "ccp_alpha_": Value(float),
        },
    )

    tree_: Tree
    has_missing_: np.ndarray

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return log_fractions(self.tree_, self.tree_.leaves(matrix))

    @lazy_on_dask
    def predict_proba(self, X: Input) -> np.ndarray:
        """The class fractions of the leaf, for each row of `X`. `AutoClassifier("decision-tree")` calibrates them."""
        return self._output(X, lambda matrix: self.tree_.fractions(self.tree_.leaves(matrix), _TIE_BREAK), 0.0)

    def is_consistent(self) -> bool:
        width = len(self.has_missing_)
        sizes = len(self.tree_.is_category), self.tree_.counts.width
        return self._takes(width) and sizes == (width, len(self.present_))


def log_fractions(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """The nodes' log class fractions. A row borrowed from the parent rules no class out, and outvotes no leaf."""
    return np.log(tree.fractions(nodes, 1.0) + 1e-4 / tree.counts.width)
