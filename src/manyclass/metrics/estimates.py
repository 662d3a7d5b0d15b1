"""Estimates of a metric on new rows, with intervals that allow for rows that depend on each other."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr, stdtrit

from manyclass.core.outcomes import Outcomes
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.decision.class_rule import ORDERED_METRICS
from manyclass.decision.estimate import ERRORS, Estimate
from manyclass.decision.order import OrderedOutcomes
from manyclass.decision.share_tests import effective_size
from manyclass.metrics.curves import CONFIDENCE, wilson_interval


def estimate_metric(rows: str, metric: str, outcomes: Outcomes | SetOutcomes, units: np.ndarray) -> Estimate:
    """The `metric` of these `outcomes`, with its interval. Rows with the same entry in `units` form one cluster."""
    value, units = float(getattr(outcomes, metric)()), np.unique(units, return_inverse=True)[1]
    n_trials = effective_size(np.bincount(units, outcomes.weights))
    quantile = stdtrit(max(n_trials - 1, 1), 0.5 + CONFIDENCE / 2)
    variance = _variance(_influences(outcomes, metric), units)
    # Rows that are all right show no variance, but cannot rule out a few mistakes: the rule of three.
    reach = max(float(quantile * variance**0.5), 3 / n_trials * (metric in ORDERED_METRICS))
    if metric in ERRORS:
        return Estimate(rows, metric, value, max(value - reach, 0.0), value + reach)
    if metric == "weighted_kappa":
        return Estimate(rows, metric, value, max(value - reach, -1.0), min(value + reach, 1.0))
    n_rows = min(value * (1 - value) / (variance or np.inf) or n_trials, effective_size(outcomes.weights))
    low, high = wilson_interval(np.array(value), np.array(n_rows), min(2 * ndtr(quantile) - 1, 1 - 1e-12))
    # Clusters that agree show no variance, but a few of them cannot rule out an unseen one that is always wrong.
    unseen = 1 - wilson_interval(np.array(1.0), np.array(n_trials), CONFIDENCE)[0]
    return Estimate(rows, metric, value, min(float(low), float(value * (1 - unseen))), min(float(high), 1.0))


class Change(NamedTuple):
    """How much worse a metric became on the same rows, and the standard error of that."""

    loss: float
    error: float

    @classmethod
    def of(
        cls, metric: str, before: Outcomes | SetOutcomes, after: Outcomes | SetOutcomes, units: np.ndarray
    ) -> "Change":
        gain = getattr(after, metric)() - getattr(before, metric)()
        units = np.unique(units, return_inverse=True)[1]
        variance = _variance(_influences(after, metric) - _influences(before, metric), units)
        return cls(gain if metric in ERRORS else -gain, variance**0.5)


def _variance(influences: np.ndarray, units: np.ndarray) -> float:
    """The cluster-robust variance of a metric."""
    sums = np.bincount(units, influences)
    return float(sums @ sums * len(sums) / max(len(sums) - 1, 1))


def _influences(outcomes: Outcomes | SetOutcomes, metric: str) -> np.ndarray:
    """Each row's influence on the metric, to first order (the delta method). The influences sum to zero."""
    weights = outcomes.weights
    if isinstance(outcomes, OrderedOutcomes) and metric in ORDERED_METRICS:
        return _ordered_influences(outcomes, metric)
    if metric == "balanced_accuracy":
        actual, _, hits = outcomes.class_totals()
        sizes = np.where(actual > 0, actual, 1)[outcomes.true]
        return weights * (outcomes.correct - hits[outcomes.true] / sizes) / sizes / np.count_nonzero(actual)
    if not metric.endswith("f1"):
        terms = outcomes.losses() if metric == "log_loss" else outcomes.correct
        return weights * (terms - np.average(terms, weights=weights)) / weights.sum()
    actual, predicted, hits = outcomes.class_totals()
    sizes, scored = actual + predicted, int(np.count_nonzero(actual + predicted))
    if metric == "micro_f1":
        sizes, hits, scored = np.full_like(sizes, sizes.sum()), np.full_like(hits, hits.sum()), 1
    slopes = np.divide(2, sizes * scored, out=np.zeros(len(sizes)), where=sizes > 0)
    true, guessed = (_indicators(own, len(sizes)) for own in (outcomes.true, outcomes.predicted))
    return weights * ((true * guessed) @ slopes - (true + guessed) @ (slopes * hits / np.where(sizes > 0, sizes, 1)))


def _ordered_influences(outcomes: OrderedOutcomes, metric: str) -> np.ndarray:
    fractions = outcomes.placed_weights / outcomes.placed_weights.sum()
    terms, true, guessed = outcomes.errors, outcomes.true_ranks, outcomes.predicted_ranks
    if metric == "weighted_kappa":
        by_chance = (true - fractions @ guessed) ** 2 + (guessed - fractions @ true) ** 2
        scale = fractions @ by_chance - (fractions @ (true - guessed)) ** 2 or 1.0
        terms = ((1 - outcomes.weighted_kappa()) * by_chance - (true - guessed) ** 2) / scale
    return fractions * (terms - fractions @ terms)


def _indicators(labels: np.ndarray | sp.csr_array, n_classes: int) -> sp.csr_array:
    if sp.issparse(labels):
        return labels.astype(np.float64)
    return sp.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (len(labels), n_classes))
