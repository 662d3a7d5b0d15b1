"""Smooth losses as float64 functions of scores. They know nothing of features.

A loss falls into independent parts, one for softmax and one a class for one-vs-all, and solvers take a separate step in
each part. `expand` gives its `Expansion`, `of_rows` each row's loss, and `best_constant` the best intercept without
weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyclass.utils.tensors import library_of

SOME_CURVATURE = 1e-6  # for a row where the loss is straight, against one where it bends: Newton's step stays finite


class Expansion(NamedTuple):
    """A loss to second order around given scores."""

    value: np.ndarray  # one for each part
    slopes: np.ndarray  # (n_samples, n_scores)
    curvatures: np.ndarray  # (n_samples, n_scores): a row's Hessian is this diagonal...
    coupling: np.ndarray | None  # ...less `coupling coupling'`, which only softmax has

    def diagonal(self) -> np.ndarray:
        """The diagonal of each row's Hessian, rounded up: where its terms cancel, too little would be indefinite."""
        return self.curvatures * (1 + 2e-15) - (0 if self.coupling is None else self.coupling**2)

    def hessian_times(self, moves: np.ndarray) -> np.ndarray:
        product = self.curvatures * moves
        if self.coupling is not None:
            product -= self.coupling * np.einsum("ik,ik->i", self.coupling, moves)[:, None]
        return product


class Whole:
    """A loss of one part."""

    unit = 1.0

    def inner(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The inner product of two arrays shaped like the weights, for each part."""
        return (a.ravel() @ b.ravel())[None]

    def classes_of(self, codes: np.ndarray) -> np.ndarray:
        return np.zeros(len(codes), np.intp)


@dataclass(frozen=True)
class Separable:
    """A one-vs-all loss, with a part for each score."""

    positive_weights: np.ndarray
    unit = 1.0

    @property
    def n_scores(self) -> int:
        return len(self.positive_weights)

    def inner(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return library_of(a).einsum("jk,jk->k", a, b)


@dataclass(frozen=True)
class Softmax(Whole):
    """log sum_k exp(s_k) - s_y. With `targets`, a row's code picks a distribution t from them, and s_y is `t . s`."""

    n_scores: int
    targets: np.ndarray | None = None

    def classes_of(self, codes: np.ndarray) -> np.ndarray:
        return codes if self.targets is None else self.targets.argmax(axis=1)[codes]

    def of_rows(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        shifted = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(shifted).sum(axis=1)) - self._own(shifted, codes)

    def _own(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        if self.targets is None:
            return scores[np.arange(len(codes)), codes]
        return np.einsum("ik,ik->i", self.targets[codes], scores)

    def class_costs(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        if self.targets is None:
            return np.bincount(codes, costs, self.n_scores)
        return np.bincount(codes, costs, len(self.targets)) @ self.targets

    def expand(self, scores: np.ndarray, codes: np.ndarray, costs: np.ndarray) -> Expansion:
        rows, best = np.arange(len(codes)), scores.argmax(axis=1)
        shifted = scores - scores[rows, best][:, None]
        proba = np.exp(np.maximum(shifted, -300))
        # The other classes are summed apart, or a loss under 1e-16 would round to zero.
        proba[rows, best] = 0
        others = proba.sum(axis=1)
        proba[rows, best] = 1
        proba /= 1 + others[:, None]
        value = costs @ (np.log1p(others) - self._own(shifted, codes))
        curvatures = costs[:, None] * proba
        slopes = curvatures.copy(order="K")
        if self.targets is None:
            slopes[rows, codes] = 0
            slopes[rows, codes] = -slopes.sum(axis=1)
        else:
            slopes -= costs[:, None] * self.targets[codes]
        return Expansion(np.array([value]), slopes, curvatures, np.sqrt(costs)[:, None] * proba)

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        totals = self.class_costs(codes, costs)
        log_prior = np.log(np.where(totals > 0, totals, 1e-9 * totals.sum()))
        return log_prior - log_prior.mean()


@dataclass(frozen=True)
class SquaredHinge(Separable):
    """sum_k max(0, 1 - sign_k s_k)^2, where sign_k is 1 for the row's class and -1 for the others.

    The term of the row's own class is multiplied by that class's positive weight. A code past the last score is
    negative for all, which is how two classes share one score. With `sets`, a row's code picks from them the scores
    for which it is positive.
    """

    sets: np.ndarray | None = None

    def expand(self, scores: np.ndarray, codes: np.ndarray, costs: np.ndarray) -> Expansion:
        positive = codes[:, None] == np.arange(self.n_scores) if self.sets is None else self.sets[codes]
        excess = np.where(positive, np.minimum(scores - 1, 0), np.maximum(scores + 1, 0))
        curvatures = np.where(positive, 2 * self.positive_weights, 2) * costs[:, None] * (excess != 0)
        slopes = curvatures * excess
        return Expansion(0.5 * self.inner(slopes, excess), slopes, curvatures, None)

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        if self.sets is None:
            own = np.bincount(codes, costs, self.n_scores)[: self.n_scores]
        else:
            own = np.einsum("i,ik->k", np.bincount(codes, costs, len(self.sets)), self.sets)
        positive, negative = own * self.positive_weights, costs.sum() - own
        return (positive - negative) / (positive + negative)


@dataclass(frozen=True)
class Huber(Whole):
    """(s - y)^2 / 2 for errors up to `delta`, and straight beyond. A row's code is its y; `delta` may be infinite."""

    delta: float
    n_scores = 1

    def of_rows(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        errors = np.abs(scores[:, 0] - codes)
        inside = np.minimum(errors, self.delta)
        return inside * (errors - 0.5 * inside)

    def expand(self, scores: np.ndarray, codes: np.ndarray, costs: np.ndarray) -> Expansion:
        errors = scores - codes[:, None]
        slopes = np.clip(errors, -self.delta, self.delta)
        curvatures = np.divide(SOME_CURVATURE * slopes, errors, out=np.ones_like(errors), where=slopes != errors)
        value = np.array([costs @ self.of_rows(scores, codes)])
        return Expansion(value, costs[:, None] * slopes, costs[:, None] * curvatures, None)

    def best_constant(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """The mean of the targets, or with a finite `delta` their median, which is near enough."""
        return np.array([np.average(codes, weights=costs) if np.isinf(self.delta) else weighted_median(codes, costs)])


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """The median, where weight k counts as k copies: a tie between two values gives their mean."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = np.searchsorted(below, 0.5 * below[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[middle]].mean())


Inner = Callable[[np.ndarray, np.ndarray], np.ndarray]
