"""Coordinate descent on a loss's expansion plus an elastic net, one weight at a time and class by class.

Each class sees a column centred on its own curvature-weighted mean, so its intercept is always at its best and never
holds the weights back. The centring is only book-keeping: sparse columns stay sparse.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.columns import CSC, add_column, add_weighted_column, column_dot, column_powers
from manyclass.compute.compile import compiled
from manyclass.compute.lane_math import accumulate
from manyclass.solvers.linear.l1 import small_lasso
from manyclass.solvers.linear.l1.sweeps import Iterate, Sweeps
from manyclass.solvers.linear.losses import Expansion
from manyclass.solvers.linear.problem import Problem


class _Weights(NamedTuple):
    """The working weights, in order of class."""

    starts: np.ndarray  # of each class
    features: np.ndarray
    thresholds: np.ndarray
    ridges: np.ndarray
    means: np.ndarray
    curvatures: np.ndarray


class _Terms(NamedTuple):
    """The expansion, (n_classes, n_samples). Without coupling, that array is empty."""

    slopes: np.ndarray
    diagonal: np.ndarray
    coupling: np.ndarray
    totals: np.ndarray  # each class's curvature; zero without an intercept


class LassoSweeps(Sweeps):
    """Sweeps under the elastic net."""

    def __init__(self, problem: Problem, expansion: Expansion, at: Iterate, working: np.ndarray) -> None:
        (classes, places), features = np.nonzero(working.T), at.features
        super().__init__(problem, expansion, at, (places, classes))
        (n_rows, n_scores), penalty, count = expansion.slopes.shape, problem.penalty, len(places)
        coupling = np.zeros((0, 0)) if expansion.coupling is None else expansion.coupling
        slopes, diagonal, coupling = map(np.ascontiguousarray, (expansion.slopes.T, expansion.diagonal().T, coupling.T))
        self._terms = _Terms(slopes, diagonal, coupling, diagonal.sum(axis=1) * problem.fit_intercept)
        self._weights = _Weights(
            np.searchsorted(classes, np.arange(n_scores + 1)),
            self._features,
            np.broadcast_to(penalty.thresholds(features, len(features)), working.shape)[places, classes],
            penalty.ridge(features, len(features))[places],
            *np.zeros((2, count)),
        )
        _profile(self._columns, self._weights, self._terms)
        self.moves, self._scratch = np.zeros((n_scores, n_rows)), np.zeros((3, n_rows))
        self.curvatures = self._weights.curvatures + self._weights.ridges

    def sweep(self) -> float:
        return _sweep(self._columns, self._weights, self._terms, self.point, self.moves, self._scratch)

    def penalty(self, point: np.ndarray) -> float:
        values = point[: len(self._features)]
        return float(self._weights.thresholds @ np.abs(values) + 0.5 * self._weights.ridges @ values**2)

    def jump(self, point: np.ndarray, moves: np.ndarray) -> None:
        self.point, self.moves = point, moves
        if len(self._terms.coupling):
            self._scratch[0] = np.einsum("ki,ki->i", self._terms.coupling, moves)

    def solve_exactly(self) -> None:
        places, quadratic = self._quadratic(np.arange(len(self._features)), self._weights.ridges)
        point, thresholds = self.point.copy(), np.r_[self._weights.thresholds, np.zeros(len(self.moves))][places]
        point[places] = small_lasso.solve(quadratic, thresholds, point[places])
        self.jump(point, self.moves_to(point))


@compiled
def _profile(columns: CSC, weights: _Weights, terms: _Terms) -> None:
    for k in range(len(terms.totals)):
        for at in range(weights.starts[k], weights.starts[k + 1]):
            first, second = column_powers(columns, weights.features[at], terms.diagonal[k])
            weights.means[at] = first / terms.totals[k] if terms.totals[k] > 0 else 0.0
            weights.curvatures[at] = max(second - weights.means[at] * first, 1e-10 * second, 1e-200)


@compiled
def _sweep(
    columns: CSC, weights: _Weights, terms: _Terms, point: np.ndarray, moves: np.ndarray, scratch: np.ndarray
) -> float:
    """Step each weight once, and return the gain."""
    mixed, residual, change = scratch[0], scratch[1], scratch[2]  # `mixed` is each row's coupling times its moves
    gain, is_coupled = 0.0, len(terms.coupling) > 0
    for k in range(len(moves)):
        slopes, diagonal, own, total = terms.slopes[k], terms.diagonal[k], moves[k], terms.totals[k]
        coupling = terms.coupling[k] if is_coupled else change
        pull = 0.0
        for row in range(len(own)):
            change[row] = 0
        for row in range(len(own)):
            value = slopes[row] + diagonal[row] * own[row] - coupling[row] * (mixed[row] - coupling[row] * own[row])
            residual[row], pull = value, accumulate(pull, value)
        shift = -pull / total if total > 0 else 0.0  # of the intercept; `residual` leaves it out
        gain -= 0.5 * pull * shift
        for at in range(weights.starts[k], weights.starts[k + 1]):
            feature, old, curvature = weights.features[at], point[at], weights.curvatures[at]
            slope = column_dot(columns, feature, residual) + shift * weights.means[at] * total
            aim = curvature * old - slope
            new = np.sign(aim) * max(abs(aim) - weights.thresholds[at], 0.0) / (curvature + weights.ridges[at])
            if new != old:
                point[at] = new
                add_weighted_column(columns, feature, new - old, diagonal, residual)
                add_column(columns, feature, new - old, change)
                shift -= (new - old) * weights.means[at]
                gain += 0.5 * (curvature + weights.ridges[at]) * (new - old) ** 2
        point[len(weights.features) + k] += shift
        for row in range(len(own)):
            own[row] += change[row] + shift
        if is_coupled:
            for row in range(len(own)):
                mixed[row] += coupling[row] * (change[row] + shift)
    return gain
