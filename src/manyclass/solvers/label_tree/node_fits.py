"""One-vs-all squared hinge among the children of each node of a tree, on the rows that reach the node.

A node of sparse rows sees only the features that they have, and its small weights are dropped. Its intercept is the
weight of a constant feature, which converges in far fewer passes than a free one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.rows import on_own_columns, sparse_rows
from manyclass.solvers.linear.dispatch import solve
from manyclass.solvers.linear.losses import SquaredHinge
from manyclass.solvers.linear.problem import Design, Problem
from manyclass.solvers.stopping import Stopping
from manyclass.utils.threads import checkpoint, run_all


class Fitted(NamedTuple):
    """One level's fit. `weights` is (n_features, n_children). `error` is the largest relative error of any node."""

    weights: sp.csr_array
    intercept: np.ndarray
    passes: int
    error: float
    tol: float


@dataclass(frozen=True)
class Siblings:
    """Fits nodes. A weight is dropped if, on a feature that made up a whole typical row, it would add under `prune`."""

    design: Design
    row_weights: np.ndarray
    C: float
    prune: float
    stopping: Stopping
    seed: int

    @cached_property
    def _row_length(self) -> float:
        squares = self.design.profile[0][self.row_weights > 0]
        return float(np.sqrt(np.median(squares[squares > 0]))) if squares.any() else 1.0

    def fit(self, reach: sp.sparray, positives: sp.csr_array, starts: np.ndarray) -> Fitted:
        """Fit one level, whose node n has the children from `starts[n]` to the next.

        `reach` is (n_samples, n_nodes), and `positives` is (n_samples, n_children).
        """
        visitors = sp.csc_array(reach)

        def fit_node(node: int) -> tuple:
            checkpoint()
            rows = visitors.indices[visitors.indptr[node] : visitors.indptr[node + 1]]
            rows = rows[self.row_weights[rows] > 0]
            is_positive = positives[rows][:, starts[node] : starts[node + 1]].toarray() > 0
            if not len(rows):
                return np.zeros(0), *np.zeros((2, 0), np.int32), np.full(is_positive.shape[1], -1.0), 0, 0.0
            values, features, children, *rest = self._fit_rows(rows, is_positive)
            return values, features, children + np.int32(starts[node]), *rest

        *arrays, passes, errors = zip(*run_all(fit_node, range(len(starts) - 1)), strict=True)
        values, features, children, intercept = map(np.concatenate, arrays)
        del arrays
        weights = sp.csr_array((values, (features, children)), (self.design.n_features, starts[-1]), np.float32)
        return Fitted(weights, intercept.astype(np.float32), max(passes), max(errors), self.stopping.tol)

    def _fit_rows(self, rows: np.ndarray, is_positive: np.ndarray) -> tuple:
        """Fit one node. Returns its weights' values, features and children, then its intercept, passes and error."""
        matrix, is_sparse, used = self.design.matrix[rows], self.design.is_sparse, np.arange(self.design.n_features)
        if is_sparse:
            own, used = on_own_columns(sparse_rows(matrix), matrix.shape[1], self._row_length)
            matrix = sp.csr_array((own.values, own.columns, own.offsets.astype(np.int32)), (len(rows), len(used)))
        loss = SquaredHinge(np.ones(is_positive.shape[1]), is_positive)
        problem = Problem(Design(matrix), np.arange(len(rows)), self.row_weights[rows], loss, not is_sparse)
        solution = solve(problem, self.C, self.stopping, self.seed)
        weights, intercept, least = solution.weights, solution.intercept, 0.0
        if is_sparse:
            weights, intercept, least = weights[:-1], weights[-1] * self._row_length, self.prune / self._row_length
        features, children = np.divmod(np.flatnonzero(np.abs(weights) > least), weights.shape[1])
        error = self.stopping.relative_error(solution.certificate)
        cells = weights[features, children], used[features].astype(np.int32), children.astype(np.int32)
        return *cells, intercept, solution.passes, error
