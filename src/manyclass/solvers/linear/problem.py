"""What every linear solver is given and gives back.

minimise  penalty(W) + C sum_i weight_i min(loss(W' x_i + b, code_i), loss_cap),   b not penalised
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpocon, dpotrf, dtrtri

from manyclass.compute.columns import CSC, columns_of
from manyclass.compute.dense_rows import DenseRows, dense_rows
from manyclass.compute.folded_rows import FoldedRows, folded_rows
from manyclass.compute.rows import profile_rows, sparse_rows
from manyclass.compute.scores import linear_scores, tensor_keys, tensor_scores
from manyclass.compute.sparse import Matrix, SparseRows
from manyclass.core.folds import row_keys
from manyclass.solvers.linear.penalty import Penalty
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils.devices import Torch, current_device
from manyclass.utils.tensors import is_tensor, library_of, on_host, placed

_MIN_SPAN_RATIO = 1e-6  # of the Gram matrix: its reciprocal condition number


class Design:
    """A CSR matrix or C-contiguous array, and the forms of it that solvers need: each made once for all folds."""

    device: Torch = None  # where the rows are, if not in the host's memory

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.is_sparse: bool = sp.issparse(matrix)
        self.n_rows, self.n_features = matrix.shape
        self._columns: dict[bool, tuple[CSC, np.ndarray]] = {}
        self._tensors: dict[Torch, Torch] = {}

    @classmethod
    def of_dense(cls, rows: DenseRows) -> "Design":
        """A design for `DenseProducts` alone: its `matrix` is the centred one."""
        design = cls(rows.values[:, : len(rows.centre)])
        design.dense = rows
        return design

    @classmethod
    def without_values(cls, n_rows: int, n_features: int, is_sparse: bool) -> "Design":
        design = cls(sp.csr_array((n_rows, n_features)))
        design.is_sparse = is_sparse
        return design

    def rows_at(self, chosen: slice | np.ndarray) -> Matrix:
        return self.matrix[chosen]

    def keys(self) -> np.ndarray:
        return row_keys(self.matrix)

    @property
    def n_entries(self) -> int:
        return int(self.matrix.size if self.is_sparse else self.n_rows * self.n_features)

    def scores(self, rows: np.ndarray, solution: "Solution") -> np.ndarray:
        if (device := self.device or current_device()) is None or self.is_sparse:
            return linear_scores(self.matrix[rows], solution.weights, solution.intercept)
        return tensor_scores(self.on_device(device), solution.weights, solution.intercept, rows)

    def on_device(self, device: Torch) -> Torch:
        if device not in self._tensors:
            self._tensors[device] = placed(self.matrix, device)
        return self._tensors[device]

    def columns(self, centred: bool) -> tuple[CSC, np.ndarray]:
        """The columns, and what was taken from them: nothing, unless they are dense and `centred`."""
        if centred not in self._columns:
            centre = self.centre if centred and not self.is_sparse else np.zeros(self.n_features)
            self._columns[centred] = columns_of(self.matrix, centre), centre
        return self._columns[centred]

    def forget_forms(self) -> None:
        """Free the other forms of the matrix, when no solver will want them soon."""
        for name in ("dense", "centred", "folded"):
            vars(self).pop(name, None)

    @cached_property
    def centre(self) -> np.ndarray:
        """About the means of dense columns, and exactly the value of a constant one."""
        sample = self.rows_at(slice(None, None, max(1, self.n_rows // 1024)))
        first = sample[0].astype(np.float64)
        return first + (sample - first).mean(axis=0)

    @cached_property
    def centred(self) -> "Design":
        return Design(self.matrix - self.centre)

    @cached_property
    def sparse(self) -> SparseRows:
        return sparse_rows(self.matrix)

    @cached_property
    def folded(self) -> FoldedRows:
        return folded_rows(self.sparse, self.n_features)

    @cached_property
    def profile(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows' squared norms and fingerprints."""
        return profile_rows(self.sparse, self.n_features)

    @cached_property
    def dense(self) -> DenseRows:
        return dense_rows(self.matrix)

    @cached_property
    def leverages(self) -> np.ndarray:
        """How many ordinary dense rows each counts for in a covariance, and at least 1. A sample must favour those with
        more: on standardised columns, they are the ones with a rare feature."""
        values = self.dense.values
        with np.errstate(all="ignore"):
            norms = np.vecdot(values, values)
            return np.fmax(norms / (2 * norms.mean()), 1)

    @cached_property
    def span(self) -> "Span":
        """Dense rows in an orthonormal basis of their span, where the optimal weights lie."""
        rows = self.matrix.astype(np.float64, copy=False)
        gram = rows @ rows.T
        factor, failed_at = dpotrf(gram, lower=True)
        # Cholesky is ten times as fast as QR, but it squares the rounding.
        if not failed_at and dpocon(factor, abs(gram).sum(axis=0).max(), "L")[0] > _MIN_SPAN_RATIO:
            return Span(Design(np.ascontiguousarray(factor)), rows, dtrtri(factor, lower=True)[0])
        basis, coordinates = np.linalg.qr(rows.T)
        return Span(Design(np.ascontiguousarray(coordinates.T)), basis.T, np.eye(len(rows)))

    @cached_property
    def largest_spread(self) -> float:
        """The variance of the widest dense column, judged on a sample of the rows."""
        return float(self.rows_at(slice(None, None, max(1, self.n_rows // 256))).var(axis=0, dtype=np.float64).max())


class Span(NamedTuple):
    """A design in the orthonormal basis `mixing @ rows`, which would cost more to multiply out than to apply."""

    design: Design
    rows: np.ndarray
    mixing: np.ndarray

    def coordinates_of(self, weights: np.ndarray) -> np.ndarray:
        return self.mixing @ (self.rows @ weights)

    def weights_from(self, coordinates: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((coordinates.T @ self.mixing @ self.rows).T)


class TensorDesign(Design):
    """Dense rows that are on a device already. Only a solver that cannot run there has them copied to the host."""

    def __init__(self, tensor: Torch) -> None:
        self.tensor, self.device, self.is_sparse, self._columns = tensor, tensor.device, False, {}
        self.n_rows, self.n_features = tensor.shape

    @cached_property
    def matrix(self) -> np.ndarray:
        return on_host(self.tensor)

    def rows_at(self, chosen: slice | np.ndarray) -> np.ndarray:
        return on_host(self.tensor[chosen if isinstance(chosen, slice) else placed(chosen, self.tensor.device)])

    def keys(self) -> np.ndarray:
        return tensor_keys(self.tensor)

    def on_device(self, device: Torch) -> Torch:
        return self.tensor


class Solution(NamedTuple):
    """A fit. `weights` is (n_features, n_scores). Dual solvers add `duals`, (n_samples, n_scores).

    If `is_dual_sum`, the weights are `X' duals`, and a start for another solve does not need them. `support`, if known,
    lists the features that have weights.
    """

    weights: np.ndarray
    intercept: np.ndarray
    certificate: Certificate
    passes: int
    duals: np.ndarray | None = None
    is_dual_sum: bool = False
    support: np.ndarray | None = None

    def as_start(self) -> "Solution":
        """The solution without its weights, if the duals give them back: those take far less memory."""
        return self._replace(weights=np.empty((0, 0))) if self.is_dual_sum else self


@dataclass(frozen=True)
class Problem:
    """A linear problem. A row of weight zero takes no part, which leaves a fold out without copying the rest."""

    design: Design
    codes: np.ndarray
    row_weights: np.ndarray
    loss: Any  # from `losses` or `nonsmooth_losses`
    fit_intercept: bool
    penalty: Penalty = field(default_factory=Penalty)
    loss_cap: float | None = None

    @cached_property
    def members(self) -> np.ndarray:
        return np.flatnonzero(self.row_weights)

    @property
    def is_small(self) -> bool:
        """Whether an exact Newton step takes a few milliseconds at most."""
        size = (self.design.n_features + 1) * self.loss.n_scores
        return (self.design.n_rows + size) * size**2 < 1e7

    def scores(self, solution: Solution) -> np.ndarray:
        return linear_scores(self.design.matrix, solution.weights, solution.intercept)

    def starting_point(self, centre: np.ndarray, start: Solution | None) -> np.ndarray:
        """The one array that primal solvers work on: the weights, then the intercept for features less `centre`."""
        if start is None:
            weights = np.zeros((self.design.n_features, self.loss.n_scores))
        elif start.weights.size == 0:
            weights = (self.design.matrix.T @ start.duals).astype(np.float64)
        else:
            weights = start.weights.astype(np.float64)
        if not self.fit_intercept:
            return weights
        if start is None:
            return np.vstack([weights, self.loss.best_constant(self.codes, self.row_weights)])
        return np.vstack([weights, start.intercept + centre @ weights])

    def solution(self, point: np.ndarray, centre: np.ndarray, certificate: Certificate, passes: int) -> Solution:
        if not self.fit_intercept:
            return Solution(point, np.zeros(self.loss.n_scores), certificate, passes)
        return Solution(point[:-1], point[-1] - centre @ point[:-1], certificate, passes)


Solver = Callable[[Problem, float, Stopping, int, Solution | None], Solution]


def stacked_rows(matrices: list[Matrix]) -> Matrix:
    """Arrays, sparse matrices or tensors, one below another, in the form of the first."""
    first = matrices[0]
    if len(matrices) == 1:
        return first
    if is_tensor(first):
        return library_of(first).cat([library_of(first).as_tensor(own).to(first) for own in matrices])
    return sp.vstack([sp.csr_array(own) for own in matrices], "csr") if sp.issparse(first) else np.vstack(matrices)
