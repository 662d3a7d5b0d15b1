"""Conformal sets: all classes that fit a row as well as its true class fitted most held-out rows.

"smallest" goes by probability (Sadinle, Lei and Wasserman 2019), and "per_class" has a limit for each class (Vovk
2012). "adaptive" goes by the mass ranked above a class, and a random part of its own (Romano, Sesia and Candes 2020).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

KINDS = ("smallest", "adaptive", "per_class")


@dataclass(frozen=True)
class SetRule:
    """Makes conformal sets: a class is in if its misfit is within its limit. `thin_classes` take the shared limit."""

    kind: str
    limits: np.ndarray
    thin_classes: np.ndarray

    @classmethod
    def fitted(
        cls, kind: str, coverage: float, misfits: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> Self:
        """Set the limits that give `coverage`, from the misfit of each held-out row's true class."""
        limits = np.full(n_classes, np.inf)
        if kind == "per_class":
            ends = np.bincount(labels, minlength=n_classes).cumsum()
            for code, rows in enumerate(np.split(np.argsort(labels), ends[:-1])):
                limits[code] = conformal_limit(misfits[rows], weights[rows], coverage)
        thin = np.flatnonzero(np.isinf(limits) & (kind == "per_class"))
        return cls(kind, np.where(np.isinf(limits), conformal_limit(misfits, weights, coverage), limits), thin)

    def members(self, probabilities: np.ndarray) -> np.ndarray:
        """A mask of each row's set, (n_samples, n_classes)."""
        if self.kind != "adaptive":
            return -probabilities.astype(np.float32) <= self.limits
        order = np.argsort(-probabilities, axis=1)
        falling = np.take_along_axis(probabilities, order, axis=1)
        above = np.cumsum(falling, axis=1, dtype=np.float64) - falling
        above[:, 1:] *= falling[:, 1:] != falling[:, :-1]
        above = np.maximum.accumulate(above, axis=1)  # tied classes have the same mass above them
        is_in = np.empty(falling.shape, bool)
        misfits = misfit(self.kind, falling, above, falling[:, :1])
        np.put_along_axis(is_in, order, (misfits <= self.limits[0] + 1e-7) | (above == 0), axis=1)
        return is_in


def misfit(kind: str, probability: np.ndarray, mass_above: np.ndarray, top_probability: np.ndarray) -> np.ndarray:
    """The nonconformity score of a class, which is higher the worse it fits its row."""
    if kind != "adaptive":
        return -probability
    # The far digits of a row's own probability serve as its random number, so its set is the same in any batch.
    draw = -101 * np.log1p(-0.999999 * top_probability.astype(np.float32).astype(np.float64)) % 1
    return mass_above + draw * probability


def conformal_limit(misfits: np.ndarray, weights: np.ndarray, coverage: float) -> float:
    """With n equal weights, the `ceil((n + 1) * coverage)`-th smallest misfit; infinite if there is none."""
    if not len(misfits):
        return np.inf
    order, needed = np.argsort(misfits), coverage * (weights.sum() + next_weight(weights))
    place = np.searchsorted(np.cumsum(weights[order]), needed * (1 - 1e-12))
    return float(misfits[order[place]]) if place < len(order) else np.inf


def next_weight(weights: np.ndarray) -> float:
    """The expected weight of the next row, if rows come in proportion to their weights."""
    return float(weights @ weights / weights.sum())
