"""Losses with kinks, as float64 functions of scores, and the smooth stand-ins that Newton's method can minimise.

Each loss is a maximum over duals of something linear in the scores. Its stand-in subtracts `softness / 2` times the
squared distance from given duals inside that maximum, so it is smooth and never above the loss.
"""

from dataclasses import dataclass

import numpy as np

from manyclass.solvers.linear.dual.margin_step import step_levels
from manyclass.solvers.linear.losses import SOME_CURVATURE, Expansion, Separable, Whole, weighted_median


class Hinge(Separable):
    """sum_k max(0, 1 - sign_k s_k), with signs and positive weights as in `SquaredHinge`."""

    def _signs_and_bounds(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positive = codes[:, None] == np.arange(self.n_scores)
        return np.where(positive, 1.0, -1.0), np.where(positive, self.positive_weights, 1.0)

    def of_rows(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        signs, bounds = self._signs_and_bounds(codes)
        return (bounds * np.maximum(1 - signs * scores, 0)).sum(axis=1)

    def smoothed(self, scores: np.ndarray, codes: np.ndarray, duals: np.ndarray, softness: float) -> Expansion:
        """The stand-in's expansion for rows of unit cost, with a value for each row and part."""
        signs, bounds = self._signs_and_bounds(codes)
        shortfalls = 1 - signs * scores
        pulls = signs * duals + shortfalls / softness
        sizes = np.clip(pulls, 0, bounds)
        value = sizes * shortfalls - 0.5 * softness * (signs * sizes - duals) ** 2
        return Expansion(value, -signs * sizes, ((sizes == pulls) + SOME_CURVATURE * (sizes > 0)) / softness, None)

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        own = np.bincount(codes, costs, self.n_scores)[: self.n_scores]
        return np.sign(own * self.positive_weights - (costs.sum() - own))


@dataclass(frozen=True)
class Margins(Whole):
    """With `m_k = max(0, 1 + s_k - s_y)` for each wrong class: the largest of them if the classes share the row's cost
    (Crammer-Singer), and otherwise their sum (Weston-Watkins)."""

    n_scores: int
    shares_cost: bool

    def of_rows(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        own = np.arange(len(codes)), codes
        shortfalls = np.maximum(1 + scores - scores[own][:, None], 0)
        shortfalls[own] = 0
        return shortfalls.max(axis=1) if self.shares_cost else shortfalls.sum(axis=1)

    def smoothed(self, scores: np.ndarray, codes: np.ndarray, duals: np.ndarray, softness: float) -> Expansion:
        own, levels = (np.arange(len(codes)), codes), np.empty(len(codes))
        shortfalls = 1 + scores - scores[own][:, None]
        pulls = np.ascontiguousarray(shortfalls / softness - duals + duals[own][:, None])
        pulls[own] = -1
        step_levels(pulls, np.ones(len(codes)), self.shares_cost, levels)
        pulls -= levels[:, None]
        slopes = np.clip(pulls, 0, 1)
        value = np.einsum("ik,ik->i", slopes, shortfalls)
        # The Hessian centres the scores of the classes whose duals are free to move.
        free = (pulls > 0) if self.shares_cost else (slopes == pulls)
        free[own] = levels <= 1 if self.shares_cost else True
        slopes[own] = -slopes.sum(axis=1)
        value -= 0.5 * softness * ((slopes + duals) ** 2).sum(axis=1)
        curvatures = (free + SOME_CURVATURE) / softness
        return Expansion(value[:, None], slopes, curvatures, curvatures / np.sqrt(curvatures.sum(axis=1))[:, None])

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        return np.zeros(self.n_scores)


@dataclass(frozen=True)
class Absolute(Whole):
    """|s - y|, where a row's code is its y. `unit` is about the size of an error."""

    unit: float
    n_scores = 1

    def of_rows(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return np.abs(scores[:, 0] - codes)

    def smoothed(self, scores: np.ndarray, codes: np.ndarray, duals: np.ndarray, softness: float) -> Expansion:
        errors = scores - codes[:, None]
        pulls = errors / softness - duals
        slopes = np.clip(pulls, -1, 1)
        value = slopes * errors - 0.5 * softness * (slopes + duals) ** 2
        curvatures = np.where(slopes == pulls, 1, SOME_CURVATURE / (1 + abs(pulls))) / softness
        return Expansion(value, slopes, curvatures, None)

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        return np.array([weighted_median(codes, costs)])


Kinked = Hinge | Margins | Absolute


@dataclass(frozen=True)
class Smoothed:
    """The stand-in for `loss` near `duals`, which are per unit of cost. A row's code is its number."""

    loss: Kinked
    codes: np.ndarray
    duals: np.ndarray
    softness: float

    @property
    def n_scores(self) -> int:
        return self.loss.n_scores

    def expand(self, scores: np.ndarray, codes: np.ndarray, costs: np.ndarray) -> Expansion:
        own_codes, own_duals = self.codes[codes], self.duals[codes]
        value, slopes, curvatures, coupling = self.loss.smoothed(scores, own_codes, own_duals, self.softness)
        coupling = None if coupling is None else np.sqrt(costs)[:, None] * coupling
        return Expansion(costs @ value, costs[:, None] * slopes, costs[:, None] * curvatures, coupling)

    def inner(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.loss.inner(a, b)

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        return self.loss.best_constant(self.codes[codes], costs)
