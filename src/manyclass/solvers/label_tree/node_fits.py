"""One-vs-all squared hinge among the children of each node of a tree, on the rows that reach the node.

A node of sparse rows sees only the folded features that they have, and its small weights are dropped. Its intercept is
the weight of a constant feature, which converges in far fewer passes than a free one.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import WIDTH, element
from manyclass.compute.rows import on_own_columns, sparse_rows
from manyclass.compute.sparse import Matrix, SparseRows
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


class _Node(NamedTuple):
    """The rows that reach a node, on its own columns. Those stand for the level's `features`."""

    design: Design
    row_weights: np.ndarray
    features: np.ndarray


class _Children(NamedTuple):
    """The fit of some children. Their weights are `values`, at these `features` and `children` of the level."""

    values: np.ndarray
    features: np.ndarray
    children: np.ndarray
    intercept: np.ndarray
    passes: int = 0
    error: float = 0.0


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

    @cached_property
    def _least_weight(self) -> float:
        return self.prune / self._row_length if self.design.is_sparse else 0.0

    @cached_property
    def _matrix(self) -> Matrix:
        if not self.design.is_sparse:
            return self.design.matrix
        return _as_csr(self.design.folded.rows, self.design.folded.n_features)

    @cached_property
    def _members(self) -> np.ndarray:
        return np.flatnonzero(self.row_weights)

    @cached_property
    def _root(self) -> _Node:
        """The node of all rows, which every tree has."""
        return self._node(self._members)

    def fit(self, reach: sp.sparray, positives: sp.csr_array, starts: np.ndarray) -> Fitted:
        """Fit one level, whose node n has the children from `starts[n]` to the next.

        `reach` is (n_samples, n_nodes), and `positives` is (n_samples, n_children).
        """
        visitors = sp.csc_array(reach)

        def fit_node(number: int) -> list[_Children]:
            checkpoint()
            rows = visitors.indices[visitors.indptr[number] : visitors.indptr[number + 1]]
            rows, (start, stop) = rows[self.row_weights[rows] > 0], starts[number : number + 2].tolist()
            if not len(rows):
                nowhere = np.zeros(0, np.int32)
                return [_Children(np.zeros(0), nowhere, nowhere, np.full(stop - start, -1.0))]
            # Sixteen children's dense weights are pruned while they are in the cache, and those of all never exist.
            step = WIDTH if self.design.is_sparse else stop - start
            groups = (range(first, min(first + step, stop)) for first in range(start, stop, step))
            node = self._root if len(rows) == len(self._members) else self._node(rows)
            return run_all(partial(self._fit_children, node, _rows_of(positives, rows)), groups)

        fits = (own for node in run_all(fit_node, range(len(starts) - 1)) for own in node)
        *arrays, passes, errors = zip(*fits, strict=True)
        values, features, children, intercept = map(np.concatenate, arrays)
        del arrays
        weights = sp.csr_array((values, (features, children)), (self._matrix.shape[1], starts[-1]), np.float32)
        weights = self._unfolded(weights)
        return Fitted(weights, intercept.astype(np.float32), max(passes), max(errors), self.stopping.tol)

    def _node(self, rows: np.ndarray) -> _Node:
        matrix, features = _rows_of(self._matrix, rows), np.arange(self._matrix.shape[1])
        if self.design.is_sparse:
            own, features = on_own_columns(sparse_rows(matrix), matrix.shape[1], self._row_length)
            matrix = _as_csr(own, len(features))
        return _Node(Design(matrix), self.row_weights[rows], features.astype(np.int32))

    def _fit_children(self, node: _Node, positives: sp.csr_array, children: range) -> _Children:
        is_sparse = self.design.is_sparse
        codes, loss = _coded(positives, children)
        problem = Problem(node.design, codes, node.row_weights, loss, fit_intercept=not is_sparse)
        solution = solve(problem, self.C, self.stopping, self.seed)
        weights, intercept = solution.weights, solution.intercept
        if is_sparse:
            weights, intercept = weights[:-1], weights[-1] * self._row_length
        cells = np.flatnonzero(np.abs(weights) > self._least_weight)
        features = cells // len(children)
        places = node.features[features], (cells - features * len(children) + children.start).astype(np.int32)
        error = self.stopping.relative_error(solution.certificate)
        return _Children(weights.take(cells), *places, intercept, solution.passes, error)

    def _unfolded(self, weights: sp.csr_array) -> sp.csr_array:
        """The original features' weights. None is larger than its folded one, so pruning that first lost nothing."""
        if not self.design.is_sparse or (folded := self.design.folded).places is None or folded.multiples is None:
            return weights
        rows, offsets = sparse_rows(weights), np.zeros(len(folded.places) + 1, np.int64)
        counts = np.diff(rows.offsets)[folded.places] * (folded.multiples != 0)  # a feature that no row has gets none
        columns, values = np.empty(counts.sum(), np.int32), np.empty(counts.sum(), np.float32)
        starts = rows.offsets[folded.places]
        _unfold(rows, starts, counts, folded.multiples, self._least_weight, SparseRows(offsets, columns, values))
        for array in (columns, values):
            array.resize(offsets[-1], refcheck=False)
        return _as_csr(SparseRows(offsets, columns, values), weights.shape[1])


@compiled
def _unfold(
    weights: SparseRows, starts: np.ndarray, counts: np.ndarray, multiples: np.ndarray, least: float, whole: SparseRows
) -> None:
    """Write each feature's multiple of its run of folded weights to `whole`, keeping those over `least`."""
    filled = 0
    for feature in range(len(starts)):
        for at in range(starts[feature], starts[feature] + counts[feature]):
            value = multiples[feature] * element(weights.values, at)
            whole.columns[np.uint64(filled)], whole.values[np.uint64(filled)] = element(weights.columns, at), value
            filled += abs(value) > least
        whole.offsets[feature + 1] = filled


def _rows_of(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """The matrix's `rows`, which rise. All of them need no copy."""
    return matrix if len(rows) == matrix.shape[0] else matrix[rows]


def _as_csr(rows: SparseRows, width: int) -> sp.csr_array:
    offsets = rows.offsets.astype(sp.get_index_dtype(maxval=rows.offsets[-1]))
    return sp.csr_array((rows.values, rows.columns, offsets), (len(offsets) - 1, width))


def _coded(positives: sp.csr_array, children: range) -> tuple[np.ndarray, SquaredHinge]:
    """The rows' codes and the loss, for these columns of `positives`."""
    n_rows, ones = positives.shape[0], np.ones(len(children))
    is_own = (positives.indices >= children.start) & (positives.indices < children.stop) & (positives.data > 0)
    rows = np.repeat(np.arange(n_rows), np.diff(positives.indptr))[is_own]
    if (np.diff(rows) == 0).any():  # a row has several of these children
        return np.arange(n_rows), SquaredHinge(ones, positives[:, children.start : children.stop].toarray() > 0)
    codes = np.full(n_rows, len(children))
    codes[rows] = positives.indices[is_own] - children.start
    return codes, SquaredHinge(ones)
