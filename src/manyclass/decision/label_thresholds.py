"""From labels' probabilities to sets of labels.

Giving a label raises an F1 of F just when its probability is above F / 2 (Lipton et al. 2014). So a few F1 scores from
held-out rows set all thresholds, where a search for each label's own would only fit the noise of its few rows.
"""

from typing import Self

import numpy as np

from manyclass.compute.sparse import CSR, entry_rows
from manyclass.format.schema import Array, Schema, Serializable, Value

_MACRO_WEIGHT = {"micro_f1": 0.0, "mean_f1": 0.5, "macro_f1": 1.0}
_PRIOR_ROWS = 2  # a label's F1 is pulled to the labels' mean, as if by this many rows
_ROUNDS = 4


class LabelThresholds(Serializable):
    """A threshold for each label. With `at_least_one`, a row in which no label passes gets its likeliest."""

    schema = Schema(
        "label-thresholds", 1, {"thresholds": Array(("float64",), ("labels",)), "at_least_one": Value(bool)}
    )

    def __init__(self, thresholds: np.ndarray, at_least_one: bool = False) -> None:
        self.thresholds, self.at_least_one = thresholds, at_least_one

    @classmethod
    def tuned(cls, probabilities: np.ndarray, is_true: np.ndarray, weights: np.ndarray, metric: str) -> Self:
        """Tune the thresholds for `metric`. Where every held-out row has a label, so will every prediction."""
        n_labels, macro = probabilities.shape[1], _MACRO_WEIGHT[metric]
        rule, weights = cls(np.full(n_labels, 0.4), bool(is_true.any(axis=1).all())), weights / weights.mean()
        rows, labels = np.divmod(np.flatnonzero(is_true), n_labels)
        actual = np.bincount(labels, weights[rows], n_labels)
        for _ in range(_ROUNDS * bool(len(rows))):
            given = rule.chosen(probabilities)
            rows, labels = entry_rows(given), given.indices
            hits = np.bincount(labels, weights[rows] * is_true[rows, labels], n_labels)
            totals = np.bincount(labels, weights[rows], n_labels) + actual
            usual = np.mean(2 * hits[totals > 0] / totals[totals > 0])
            own, micro = 2 * (hits + _PRIOR_ROWS * usual) / (totals + 2 * _PRIOR_ROWS), 2 * hits.sum() / totals.sum()
            # How much one more hit would count in each of the two scores.
            in_own, in_micro = macro / n_labels / (totals + _PRIOR_ROWS), (1 - macro) / totals.sum()
            rule.thresholds = ((in_own * own + in_micro * micro) / (in_own + in_micro) / 2).clip(0.01)
        return rule

    def chosen(self, probabilities: np.ndarray) -> CSR:
        """The labels of each row, (n_samples, n_labels), stored likeliest first."""
        is_given = probabilities > self.thresholds
        if self.at_least_one:
            bare = np.flatnonzero(~is_given.any(axis=1))
            is_given[bare, probabilities[bare].argmax(axis=1)] = True
        rows, labels = np.divmod(np.flatnonzero(is_given), is_given.shape[1])
        labels = labels[np.lexsort((-probabilities[rows, labels], rows))]
        offsets = np.searchsorted(rows, np.arange(len(is_given) + 1))
        return CSR(np.ones(len(labels), bool), labels, offsets, is_given.shape)
