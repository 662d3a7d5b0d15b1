"""For each class, a density of its own rows' scores, one of the others', and Bayes' rule (Bennett 2003).

A density falls from its mode as `exp(-(distance / width) ** power / power)`: a Laplace's for power 1, a Gaussian's for
power 2. An asymmetric one has another width on each side. All are maximum-likelihood fits.
"""

from typing import Self

import numpy as np

from manyclass.calibration.special import expit
from manyclass.format.schema import Array, Schema, Serializable, Value
from manyclass.utils.arrays import as_copies
from manyclass.utils.threads import pieces

SHAPES = {  # the power, and whether the sides may differ
    "gaussian": (2, False),
    "laplace": (1, False),
    "asymmetric_gaussian": (2, True),
    "asymmetric_laplace": (1, True),
}
_BETWEEN_POINTS = np.linspace(0, 1, 1024)  # modes to try, besides the scores themselves


class ClassDensities(Serializable):
    """Two densities for each class. `own` and `others` have rows for the mode, the left width and the right width."""

    schema = Schema(
        "class-densities",
        1,
        {
            "power": Value(int),
            "own": Array(("float64",), (3, "classes")),
            "others": Array(("float64",), (3, "classes")),
            "prior_log_odds": Array(("float64",), ("classes",)),
        },
    )

    def __init__(self, power: int, own: np.ndarray, others: np.ndarray, prior_log_odds: np.ndarray) -> None:
        self.power, self.own, self.others, self.prior_log_odds = power, own, others, prior_log_odds

    @classmethod
    def fitted(cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, shape: str) -> Self:
        """Fit each class's densities, of one of the `SHAPES`."""
        sides = np.empty((2, 3, scores.shape[1]))
        for code in pieces(scores.shape[1], 1):
            order = np.argsort(scores[:, code])
            values, sizes, is_own = scores[order, code].astype(np.float64), weights[order], codes[order] == code
            for side, rows in zip(sides, (is_own, ~is_own), strict=True):
                side[:, code] = fit_density(values[rows], sizes[rows], shape, np.ptp(values) or 1.0)
        count = as_copies(weights).sum()
        own = np.bincount(codes, weights, scores.shape[1]) * (count / weights.sum())
        return cls(SHAPES[shape][0], sides[0], sides[1], np.log((own + 1) / (np.maximum(count - own, 0) + 1)))

    def chances(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.clip(*self.rising_range())
        evidence = log_density(scores, self.own, self.power) - log_density(scores, self.others, self.power)
        return expit(evidence + self.prior_log_odds)

    def rising_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores between which each class's odds rise. Further out the wider density wins, on whichever side."""
        distance = self.own[0] - self.others[0]

        def reach(nearer: np.ndarray, farther: np.ndarray) -> np.ndarray:
            excess = (farther / nearer) ** 2 - 1
            return np.where(excess > 0, (self.power - 1) * distance / np.maximum(excess, 1e-12), np.inf)

        low = self.others[0] - reach(self.others[1], self.own[1])
        high = self.own[0] + reach(self.own[2], self.others[2])
        return np.where(distance > 0, low, self.own[0]), np.where(distance > 0, high, self.own[0])

    def __len__(self) -> int:
        return len(self.prior_log_odds)

    def is_consistent(self) -> bool:
        return bool(self.power in (1, 2) and (self.own[1:] > 0).all() and (self.others[1:] > 0).all())


def log_density(scores: np.ndarray, density: np.ndarray, power: int) -> np.ndarray:
    mode, left, right = density
    area = (left + right) * (np.pi / 2) ** ((power - 1) / 2)
    return -((np.abs(scores - mode) / np.where(scores < mode, left, right)) ** power) / power - np.log(area)


def fit_density(values: np.ndarray, weights: np.ndarray, shape: str, span: float) -> np.ndarray:
    """Fit the mode and widths to sorted `values`. Ties fall back on `span`, the range of all scores."""
    if not len(values):
        return np.array([0, span, span])
    (power, is_asymmetric), fractions, count = SHAPES[shape], weights / weights.sum(), as_copies(weights).sum()
    mean = fractions @ values
    x = values - mean
    modes = x  # a Laplace's likelihood is convex between two values, so one of them is best
    if power == 2:
        modes = np.append(x, x[0] + (x[-1] - x[0]) * _BETWEEN_POINTS) if is_asymmetric else np.zeros(1)
    sums = np.zeros((3, len(x) + 1))
    np.cumsum([fractions, moments := fractions * x, moments * x], axis=1, out=sums[:, 1:])
    below = sums.take(np.arange(len(x)) if power == 1 else x.searchsorted(modes), axis=1)
    left, right = (
        np.abs(modes * mass - first if power == 1 else modes**2 * mass - 2 * modes * first + second)
        for mass, first, second in (below, sums[:, -1:] - below)
    )
    sides = np.array([left, right])
    parts = (np.sqrt if power == 1 else np.cbrt)(sides) if is_asymmetric else sides
    costs = parts[0] + parts[1]
    best = np.argmax(costs <= costs.min() * (1 + 1e-12))  # rounding must not choose between two medians
    widths = (parts[:, best] if is_asymmetric else np.ones(2)) * costs[best] ** (1 / power)
    # A side with no rows would call the next score there impossible.
    least = max(widths.sum() / (2 * count**0.5), 1e-3 * span / count)
    return np.array([mean + modes[best], *np.maximum(widths, least)])
