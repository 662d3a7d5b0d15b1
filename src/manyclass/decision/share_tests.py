"""Whether a share of the rows has moved between two samples, by enough to matter.

A rise matters if it is of two points, and of 0.15 in Cohen's h, `2 arcsin √p`; or else a million rows would make any
trifle significant. It is beyond noise if a two-sample likelihood-ratio test rejects an h of 0.05 or less, which allows
for the small differences between a model and those of its folds. The p-value is Chernoff's bound `exp(-G / 2)`, which
is cautious for small counts too, and also holds for the mean of any values between 0 and 1.
"""

from typing import NamedTuple

import numpy as np

FALSE_ALARMS = 0.05
_MIN_CHANGE, _MIN_EFFECT, _ALLOWANCE = 0.02, 0.15, 0.05
_TINY = 1e-12


class ShareTest(NamedTuple):
    """A test between samples that are worth `n_before` and `n_now` independent rows, with a risk of a false alarm.

    `slack` is a share of the rows that the first sample may be wrong about.
    """

    n_before: float
    n_now: float
    log_risk: float = float(np.log(FALSE_ALARMS))
    slack: float = 0.0

    def among(self, n_tests: int) -> "ShareTest":
        """The test for one of several that share the risk (Bonferroni)."""
        return self._replace(log_risk=self.log_risk - np.log(max(n_tests, 1)))

    def among_subsets(self, n_items: int) -> "ShareTest":
        """The test for a subset of the items that is picked after a look at both samples."""
        return self._replace(log_risk=self.log_risk - n_items * np.log(2))

    def on_fractions(self, before: float, now: float) -> "ShareTest":
        """The test with only these fractions of the two samples."""
        return self._replace(n_before=self.n_before * before, n_now=self.n_now * now)

    def deflated(self, design_effect: float) -> "ShareTest":
        """The test for rows that come in groups, in both samples."""
        return self.on_fractions(1 / design_effect, 1 / design_effect)

    def rose(self, before: np.ndarray | float, now: np.ndarray | float) -> np.ndarray:
        """Marks the shares that rose."""
        if not (is_large := np.asarray(now >= before + _MIN_CHANGE)).any():  # as for most of a wide table's columns
            return is_large
        allowed = np.sin(np.minimum(_angle(before + self.slack) + _ALLOWANCE, np.pi) / 2) ** 2
        pooled = (self.n_before * allowed + self.n_now * now) / max(self.n_before + self.n_now, _TINY)
        evidence = self.n_before * _divergence(allowed, pooled) + self.n_now * _divergence(now, pooled)
        matters = is_large & (effect_size(before, now) >= _MIN_EFFECT)
        return matters & (now > allowed) & (evidence > -self.log_risk)

    def moved(self, before: np.ndarray | float, now: np.ndarray | float) -> np.ndarray:
        """Marks the shares that rose or fell."""
        each = self.among(2)
        return each.rose(before, now) | each.rose(1 - before, 1 - now)


def effect_size(before: np.ndarray | float, now: np.ndarray | float) -> np.ndarray:
    """Cohen's h, without its sign."""
    return np.abs(_angle(now) - _angle(before))


def effective_size(weights: np.ndarray) -> float:
    """Kish's: how many rows of equal weight would tell as much."""
    return float(weights.sum() ** 2 / (weights @ weights))


def design_effect(values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> float:
    """The most that the groups inflate the variance of a mean of `values`, (n_shares, n_samples); at least 1."""
    if groups is None:
        return 1.0
    groups = np.unique(groups, return_inverse=True)[1]
    errors = weights * (values - np.average(values, axis=1, weights=weights)[:, None])
    if (n_groups := int(groups.max()) + 1) == 1:
        return effective_size(weights)
    between = np.array([np.square(np.bincount(groups, own)).sum() for own in errors]) * n_groups / (n_groups - 1)
    return float(np.max(between / (np.square(errors).sum(axis=1) + _TINY), initial=1))


def _angle(shares: np.ndarray | float) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(np.clip(shares, 0, 1)))


def _divergence(shares: np.ndarray | float, others: np.ndarray) -> np.ndarray:
    """Kullback and Leibler's, between two coins."""
    p, q = np.clip(shares, _TINY, 1 - _TINY), np.clip(others, _TINY, 1 - _TINY)
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
