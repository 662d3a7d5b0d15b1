"""The linear scores of some nodes of a tree, as declared state."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.compute.beam import Children
from manyclass.compute.rows import SparseRows, frozen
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
        return (sp.csr_array(matrix, dtype=np.float32) @ self.weights.matrix).toarray() + self.intercept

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
