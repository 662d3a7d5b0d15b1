"""Decisions on sets of labels: which labels are sure enough for a given fraction of them to be right."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.sparse import CSR, entry_rows, keep_entries
from manyclass.decision.acceptance import Answers, Cuts, promise_of
from manyclass.decision.label_thresholds import LabelThresholds
from manyclass.decision.options import DecisionOptions
from manyclass.decision.policy import CAVEAT, ROUNDING
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.errors import warn

SET_OPTIONS = ("min_precision", "confidence")  # those of `DecisionOptions` that apply

_MAX_LABELS, _LABEL_BYTES = 20_000, 8


class LabelEvidence(Serializable):
    """The labels that held-out rows were given. Those of one of the `trials`, such as a row, are not independent."""

    schema = Schema(
        "label-evidence",
        1,
        {
            **dict.fromkeys(("probabilities", "weights"), Array(("float32",), ("labels",))),
            "is_right": Array(("bool",), ("labels",)),
            "trials": Array(("int32",), ("labels",)),
        },
    )

    def __init__(
        self,
        probabilities: np.ndarray,
        is_right: np.ndarray,
        weights: np.ndarray,
        trials: np.ndarray,
        size_budget: float,
    ) -> None:
        """Keep a random sample of the labels, as large as about `size_budget` bytes of a file hold."""
        count = int(min(_MAX_LABELS, size_budget / _LABEL_BYTES))
        kept = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:count])
        self.probabilities, self.is_right = probabilities[kept].astype(np.float32), is_right[kept].astype(bool)
        self.weights = (weights[kept] / weights.max(initial=1e-300)).astype(np.float32)
        self.trials = np.unique(trials[kept], return_inverse=True)[1].astype(np.int32)

    def cuts(self) -> Cuts:
        limits, weights = self.probabilities.astype(np.float64), self.weights.astype(np.float64)
        answers = Answers.of(limits, self.is_right, weights / weights.sum(), self.trials)
        return Cuts.at(answers.thresholds(), answers)

    def is_consistent(self) -> bool:
        return bool((self.weights >= 0).all() and (self.weights.any() or not len(self.weights)))


class SetDecisions(NamedTuple):
    """The `given` labels of each row, likeliest first. `is_accepted` is None unless a precision was asked for."""

    probabilities: np.ndarray
    given: CSR
    is_accepted: np.ndarray | None


class LabelPolicy:
    """Gives each row the labels of a `rule`. At a set precision, a row with sure ones is accepted with only those."""

    def __init__(self, options: DecisionOptions, rule: LabelThresholds, evidence: LabelEvidence | None) -> None:
        self._rule, self.precision, self.threshold, self.notes = rule, options.min_precision, np.inf, list[str]()
        if self.precision is None:
            return
        if evidence is None or not len(evidence.weights):
            warn("The model has no held-out labels, so it accepts nothing. Calibrate it on labelled rows.")
        elif (cut := (cuts := evidence.cuts()).deepest(self.precision, options.confidence)) is None:
            warn(cuts.refusal(self.precision, options.confidence))
        else:
            self.threshold, promise = float(cuts.thresholds[cut]), promise_of(self.precision, options.confidence)
            self.notes = [
                f"Accepting labels from probability {self.threshold:.4g}, for {promise}. "
                f"That would keep {cuts.weights[cut]:.1%} of the labels that the held-out rows were given.",
                CAVEAT,
            ]

    def decide(self, probabilities: np.ndarray) -> SetDecisions:
        given = self._rule.chosen(probabilities)
        if self.precision is None:
            return SetDecisions(probabilities, given, None)
        rows = entry_rows(given)
        is_sure = probabilities[rows, given.indices] >= self.threshold - ROUNDING
        is_accepted = np.bincount(rows, is_sure, len(probabilities)) > 0
        return SetDecisions(probabilities, keep_entries(given, is_sure | ~is_accepted[rows]), is_accepted)
