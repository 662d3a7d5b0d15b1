"""Which class to predict, where the metric is not best served by the likeliest.

Each rule is the Bayes decision for its metric, if the probabilities are right. It is tuned on the counts that the
out-of-fold probabilities expect, and not on the labels: a rare class has too few of those to set its own offset.
"""

import numpy as np

from manyclass.decision.order import ClassOrder, ordered_measures
from manyclass.format.schema import Array, Schema, Serializable, Value

RULED_METRICS = ("macro_f1", "balanced_accuracy", "mean_absolute_error", "weighted_kappa")
ORDERED_METRICS = RULED_METRICS[2:]

_ROUNDS, _DAMPING = 12, 0.5
_STRETCHES = np.arange(1, 3.01, 0.05)
_MAX_CELLS = 4_000_000
_PRIOR_ROWS = 0.5  # of each class, beside those that were held out


class ClassRule(Serializable):
    """Predicts the class with the most `scales * statistic - offsets`.

    For a metric of ordered classes, which have `ranks`, the statistic is the expected rank, or for the absolute error
    the probability of that class or a lower one. Otherwise it is the class's probability.
    """

    schema = Schema(
        "class-rule",
        1,
        {"metric": Value(str)} | dict.fromkeys(("scales", "offsets", "ranks"), Array(("float64",), ("classes",))),
    )

    def __init__(self, metric: str, scales: np.ndarray, offsets: np.ndarray, ranks: np.ndarray) -> None:
        self.metric, self.scales, self.offsets, self.ranks = metric, scales, offsets, ranks

    def choose(self, proba: np.ndarray) -> np.ndarray:
        """The column to predict for each row. It never has a probability of zero."""
        if self.metric == "mean_absolute_error":  # the median
            order = np.argsort(self.ranks, kind="stable")
            return order[(proba[:, order].cumsum(axis=1) >= 0.5).argmax(axis=1)]
        statistic = (proba @ self.ranks)[:, None] if self.metric == "weighted_kappa" else proba
        return np.where(proba > 0, self.scales * statistic - self.offsets, -np.inf).argmax(axis=1)

    def placed_among(self, n_classes: int, columns: np.ndarray) -> "ClassRule":
        """The rule for all classes, of which it was fitted to those in `columns`."""
        parts = (np.bincount(columns, own, n_classes) for own in (self.scales, self.offsets, self.ranks))
        return ClassRule(self.metric, *parts)

    def among(self, columns: np.ndarray) -> "ClassRule":
        return ClassRule(self.metric, self.scales[columns], self.offsets[columns], self.ranks[columns])

    def is_consistent(self) -> bool:
        return self.metric in RULED_METRICS


def fit_class_rule(metric: str, proba: np.ndarray, weights: np.ndarray, order: ClassOrder | None) -> ClassRule:
    """The rule that does best by `metric` on rows with these probabilities."""
    step, zeros = 1 + proba.size // _MAX_CELLS, np.zeros(proba.shape[1])
    weights = weights / min(weights.mean(), 1)
    actual = weights @ proba + _PRIOR_ROWS
    if metric == "balanced_accuracy":
        return ClassRule(metric, 1 / actual, zeros, zeros)
    if metric == "macro_f1":
        return _for_macro_f1(proba[::step], weights[::step] * step, actual)
    assert order is not None
    return (
        _for_kappa(proba, weights, order.ranks)
        if metric == "weighted_kappa"
        else ClassRule(metric, zeros, zeros, order.ranks)
    )


def _for_macro_f1(proba: np.ndarray, weights: np.ndarray, actual: np.ndarray) -> ClassRule:
    """One more prediction of a class raises its F1 by (2 p - F1) / (actual + predicted). That is iterated."""
    (n_rows, n_classes), best = proba.shape, -1.0
    predicted, hits = actual, np.zeros(n_classes)
    for count in range(_ROUNDS):
        sizes = actual + predicted
        rule = ClassRule("macro_f1", 1 / sizes, hits / sizes**2, np.zeros(n_classes))
        chosen = rule.choose(proba)
        now = [np.bincount(chosen, own, n_classes) for own in (weights, weights * proba[np.arange(n_rows), chosen])]
        if (value := float(np.mean(now[1] / (actual + now[0])))) > best:
            best, kept = value, rule
        old = _DAMPING * (count > 0)
        predicted, hits = old * predicted + (1 - old) * now[0], old * hits + (1 - old) * now[1]
    return kept


def _for_kappa(proba: np.ndarray, weights: np.ndarray, ranks: np.ndarray) -> ClassRule:
    """The class nearest to the expected rank, stretched from its mean: kappa rewards a spread like the truth's."""
    expected, squares = proba @ ranks, weights @ proba @ ranks**2
    mean = np.average(expected, weights=weights)

    def rule(stretch: float) -> ClassRule:
        return ClassRule("weighted_kappa", stretch * ranks, ranks**2 / 2 + (stretch - 1) * mean * ranks, ranks)

    def kappa(stretch: float) -> float:
        guessed = ranks[rule(stretch).choose(proba)]
        sums = weights.sum(), 0, weights @ expected, weights @ guessed, squares + weights @ guessed**2
        return ordered_measures(np.array([*sums, weights @ (expected * guessed)]))["weighted_kappa"]

    return rule(max(_STRETCHES, key=kappa))
