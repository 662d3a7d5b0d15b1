"""What coordinate descent on a loss's expansion needs, whichever form the penalty has."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from manyclass.compute.columns import add_products, dense_columns
from manyclass.solvers.linear.l1.small_lasso import Quadratic
from manyclass.solvers.linear.losses import Expansion
from manyclass.solvers.linear.problem import Problem
from manyclass.utils.threads import slices

_MAX_EXACT_WEIGHTS = 2500
_BLAS_SPEED = 10  # multiplications in a matrix product, in the time of one cell of a sweep
_SWEEP_OVERHEAD = 30_000  # cells


class Iterate(NamedTuple):
    """A sparse solution: `weights` has a row for each of `features`, and all others are zero."""

    features: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray


class Sweeps(ABC):
    """Minimises an expansion plus the penalty. A point lists the working weights, and then the change of the
    intercepts. Its `moves` are the change of the scores since `origin`, (n_scores, n_samples)."""

    moves: np.ndarray
    curvatures: np.ndarray  # along each working weight

    def __init__(self, problem: Problem, expansion: Expansion, at: Iterate, working: tuple[np.ndarray, ...]) -> None:
        columns, (features, weights, _) = problem.design.columns(centred=problem.fit_intercept)[0], at
        self._columns, self._expansion, self._fit_intercept = columns, expansion, problem.fit_intercept
        self._places, self._classes = (np.ascontiguousarray(index) for index in working)
        self._features, self._shape = features[self._places], weights.shape
        self.origin = np.concatenate([weights[working], np.zeros(weights.shape[1])])
        self.point = self.origin.copy()
        self.exact_cost = np.inf  # of `solve_exactly`, counted in sweeps
        if (size := len(self.point)) <= _MAX_EXACT_WEIGHTS:
            lengths = columns.offsets[self._features + 1] - columns.offsets[self._features]
            cells = lengths.sum() + expansion.slopes.size
            self.exact_cost = (len(expansion.slopes) + 3 * size) * size**2 / _BLAS_SPEED / (cells + _SWEEP_OVERHEAD)

    @abstractmethod
    def sweep(self) -> float:
        """Improve each working weight once, and return about what that gained."""

    @abstractmethod
    def solve_exactly(self) -> None:
        """Move to the minimum, by Cholesky solves."""

    def _quadratic(self, free: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, Quadratic]:
        """The places in a point of the working weights `free` and of any intercepts; and there, the expansion
        plus `ridges`."""
        (_, slopes, _, coupling), diagonal = self._expansion, self._expansion.diagonal()
        intercepts = np.arange(slopes.shape[1] * self._fit_intercept)
        places, classes = np.r_[free, len(self._features) + intercepts], np.r_[self._classes[free], intercepts]
        members = [np.flatnonzero(classes == k) for k in range(slopes.shape[1])]
        (across, within), gradient = np.zeros((2, len(places), len(places))), np.zeros(len(places))
        for rows in slices(len(slopes), max(1, 2**21 // (len(places) + 1))):
            cells = np.ones((len(places), rows.stop - rows.start))
            dense_columns(self._columns, self._features[free], rows.start, cells)
            for k, own in enumerate(members):
                gradient[own] += cells[own] @ slopes[rows, k]
                weighted = cells[own] * np.sqrt(diagonal[rows, k])
                within[np.ix_(own, own)] += weighted @ weighted.T
            if coupling is not None:
                cells *= coupling.T[classes, rows]
                across -= cells @ cells.T
        hessian, ridges = np.where(classes == classes[:, None], within, across), np.r_[ridges, 0 * intercepts]
        # Repeated columns, and a shift of all classes, would make it singular.
        hessian[np.diag_indices_from(hessian)] += ridges + 1e-11 * hessian.diagonal() + 1e-200
        return places, Quadratic(hessian, gradient + ridges * self.origin[places], self.origin[places])

    @abstractmethod
    def penalty(self, point: np.ndarray) -> float:
        """The penalty on a point's working weights."""

    @abstractmethod
    def jump(self, point: np.ndarray, moves: np.ndarray) -> None:
        """Make `point` the current one. `moves` are its own."""

    def value(self, point: np.ndarray, moves: np.ndarray) -> float:
        """The penalty, plus the change of the expanded loss."""
        _, slopes, curvatures, coupling = self._expansion
        value = np.einsum("ik,ki->", slopes, moves) + 0.5 * np.einsum("ik,ki,ki->", curvatures, moves, moves)
        if coupling is not None:
            mixed = np.einsum("ik,ki->i", coupling, moves)
            value -= 0.5 * mixed @ mixed
        return float(value) + self.penalty(point)

    def moves_to(self, point: np.ndarray) -> np.ndarray:
        step, count = point - self.origin, len(self._features)
        moves = np.repeat(step[count:, None], len(self._expansion.slopes), axis=1)
        add_products(self._columns, self._features, self._classes, step[:count], moves)
        return moves

    def unpack(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The block of weights, and the change of the intercepts."""
        weights = np.zeros(self._shape)
        weights[self._places, self._classes] = point[: len(self._places)]
        return weights, point[len(self._places) :]
