"""Block coordinate descent on a softmax's expansion plus the grouped penalty, one feature's weights at a time."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.columns import CSC, row_at
from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import accumulate
from manyclass.solvers.linear.l1.small_lasso import CAUTION, best_length, solve_grouped
from manyclass.solvers.linear.l1.sweeps import Iterate, Sweeps
from manyclass.solvers.linear.losses import Expansion
from manyclass.solvers.linear.problem import Problem


class _Groups(NamedTuple):
    """The working features, and what their steps need."""

    features: np.ndarray
    thresholds: np.ndarray
    ridges: np.ndarray
    majorants: np.ndarray  # (n_features, n_classes)
    is_free: np.ndarray  # 0 for the reference class, and 1 for the others


class _Terms(NamedTuple):
    """The expansion, (n_samples, n_classes). `residuals` are its slopes at the current point."""

    residuals: np.ndarray
    curvatures: np.ndarray
    coupling: np.ndarray


class GroupSweeps(Sweeps):
    """Sweeps under the grouped penalty, each step on a diagonal bound of its block of the Hessian."""

    def __init__(self, problem: Problem, expansion: Expansion, at: Iterate, working: np.ndarray) -> None:
        features, weights, _ = at
        places, classes = np.nonzero(np.broadcast_to(working, weights.shape))
        super().__init__(problem, expansion, at, (places, classes))
        penalty, diagonal = problem.penalty, np.ascontiguousarray(CAUTION * expansion.diagonal())
        self._groups = _Groups(
            features,
            penalty.thresholds(features, len(features)).reshape(-1),
            penalty.ridge(features, len(features)),
            np.full(weights.shape, 1e-200),
            (np.arange(weights.shape[1]) != penalty.reference).astype(np.float64),
        )
        _add_majorants(self._columns, self._groups, diagonal)
        self._terms = _Terms(*(np.array(array, order="C") for array in expansion[1:]))
        self._totals = diagonal.sum(axis=0) + 1e-200
        self._moves: np.ndarray | None = None
        self.exact_cost /= 1 + 40 / weights.shape[1]  # with few classes, a sweep is mostly overhead for each cell
        self.curvatures = (self._groups.majorants + self._groups.ridges[:, None]).reshape(-1)

    @property
    def moves(self) -> np.ndarray:  # type: ignore[override]
        if self._moves is None:
            self._moves = self.moves_to(self.point)
        return self._moves

    def sweep(self) -> float:
        count, gain, self._moves = len(self._features), 0.0, None
        if self._fit_intercept:
            step = -self._terms.residuals.sum(axis=0) / self._totals
            self.point[count:] += step
            _follow_intercept(self._terms, step)
            gain = 0.5 * float(self._totals @ step**2)
        weights = self.point[:count].reshape(self._shape)
        return gain + _sweep(self._columns, self._groups, self._terms, weights, np.zeros(self._shape[1]))

    def solve_exactly(self) -> None:
        groups, point = self._groups, self.point.copy()
        free = np.flatnonzero(groups.is_free[self._classes])
        places, quadratic = self._quadratic(free, groups.ridges[self._places[free]])
        point[places] = solve_grouped(quadratic, groups.thresholds, int(groups.is_free.sum()), point[places])
        self.jump(point, self.moves_to(point))

    def penalty(self, point: np.ndarray) -> float:
        squares = (point[: len(self._features)].reshape(self._shape) ** 2).sum(axis=1)
        return float(self._groups.thresholds @ np.sqrt(squares) + 0.5 * self._groups.ridges @ squares)

    def jump(self, point: np.ndarray, moves: np.ndarray) -> None:
        self.point, self._moves = point, moves
        self._terms.residuals[:] = self._expansion.slopes + self._expansion.hessian_times(moves.T)


@compiled
def _add_majorants(columns: CSC, groups: _Groups, diagonal: np.ndarray) -> None:
    for group, feature in enumerate(groups.features):
        majorant = groups.majorants[group]
        for at in range(columns.offsets[feature], columns.offsets[feature + 1]):
            square, curvatures = columns.values[at] ** 2, diagonal[row_at(columns, feature, at)]
            for k in range(len(majorant)):
                majorant[k] += square * curvatures[k]


@inline
def _follow(terms: _Terms, row: int, value: float, step: np.ndarray) -> None:
    residuals, curvatures, coupling, mixed = terms.residuals[row], terms.curvatures[row], terms.coupling[row], 0.0
    for k in range(len(step)):
        mixed = accumulate(mixed, coupling[k] * step[k])
    for k in range(len(step)):
        residuals[k] += value * (curvatures[k] * step[k] - coupling[k] * mixed)


@compiled
def _follow_intercept(terms: _Terms, step: np.ndarray) -> None:
    for row in range(len(terms.residuals)):
        _follow(terms, row, 1.0, step)


@compiled
def _sweep(columns: CSC, groups: _Groups, terms: _Terms, weights: np.ndarray, aim: np.ndarray) -> float:
    """Step each group once, and return the gain."""
    gain = 0.0
    for group, feature in enumerate(groups.features):
        own, majorant = weights[group], groups.majorants[group]
        ridge, threshold = groups.ridges[group], groups.thresholds[group]
        for k in range(len(aim)):
            aim[k] = majorant[k] * own[k]
        for at in range(columns.offsets[feature], columns.offsets[feature + 1]):
            value, residuals = columns.values[at], terms.residuals[row_at(columns, feature, at)]
            for k in range(len(aim)):
                aim[k] -= value * residuals[k]
        for k in range(len(aim)):
            aim[k] *= groups.is_free[k]
        length, moved = best_length(aim, majorant, ridge, threshold), 0.0
        for k in range(len(aim)):
            new = aim[k] / (majorant[k] + ridge + threshold / length) if length > 0 else 0.0
            aim[k], own[k] = new - own[k], new
            moved += 0.5 * (majorant[k] + ridge) * aim[k] ** 2
        if moved > 0:
            gain += moved
            for at in range(columns.offsets[feature], columns.offsets[feature + 1]):
                _follow(terms, row_at(columns, feature, at), columns.values[at], aim)
    return gain
