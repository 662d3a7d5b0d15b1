"""The linear scores of some nodes of a tree, as declared state."""

from typing import Any

import numpy as np

from manyclass.compute.beam import Children, add_margins
from manyclass.compute.rows import SparseRows, frozen, sparse_rows
from manyclass.core.state import Array, Declaration, Declared, Part
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.models.convergence import warn_if_short
from manyclass.solvers.siblings import Fitted


class NodeScores(Declared):
    """Parent n has the children `starts[n]` to `starts[n + 1]`. `weights` is features by children, and sparse."""

    _declaration = Declaration(
        "node-scores",
        1,
        {
            "starts": Array(("int64",), ("parents and end",)),
            "weights": Part(StoredMatrix),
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

    def _is_consistent(self) -> bool:
        weights: Any = self.weights
        are_starts = len(self.starts) > 1 and self.starts[0] == 0 and (np.diff(self.starts) > 0).all()
        return bool(
            are_starts and weights.offsets is not None and self.starts[-1] == weights.width == len(self.intercept)
        )
