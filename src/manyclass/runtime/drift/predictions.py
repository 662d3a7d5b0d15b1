"""Drift in the predictions: comparing those for new rows with the out-of-fold predictions.

The folds' models had fewer rows, so the final model is usually more confident. Hence only a fall in confidence counts.
A class's share is its mean probability, which is less sensitive to near ties than the count of its predictions.
"""

from typing import NamedTuple

import numpy as np

from manyclass.data.table import format_cell
from manyclass.decision.decisions import ACCEPT, Scored
from manyclass.decision.estimate import Estimate
from manyclass.decision.evidence import Evidence
from manyclass.decision.novelty import Familiarity
from manyclass.decision.policy import ROUNDING, Policy
from manyclass.decision.share_tests import ShareTest, design_effect, effective_size
from manyclass.decision.shortlist import UNFAMILIAR
from manyclass.runtime.drift.levels import level_shares
from manyclass.runtime.drift.result import CLASS, Share

_SCORE_MARGIN, _MIN_MARGIN = 0.1, 0.02  # in standard deviations of the top score, and in its own units
_JUDGED_CLASSES = 20  # the commonest, by which the design effect is measured
_STANDARD_ERRORS = 1.96


class Findings(NamedTuple):
    """The fields of `Drift` that are about predictions."""

    classes: list[Share]
    confidence: Share
    unfamiliar: Share
    accepted: Share | None
    accuracy: Estimate
    reference_accuracy: float


class PredictionSums:
    """Sums over the new rows. The `policy` decides which are accepted.

    If the model `reads_dates`, any later row lies far from the classes' centres, so that is no sign of strangeness.
    """

    def __init__(self, evidence: Evidence, policy: Policy, reads_dates: bool) -> None:
        self._policy, self._familiarity = policy, Familiarity(evidence.held_out)
        self.reference = summary = evidence.traffic or evidence.held_out  # new rows come as often as they occur
        self._weights = summary.weights / summary.weights.sum()
        # Many rows may share one score, as those of a tree's leaf do, and the last fit gives them a slightly other one.
        self._margin = _SCORE_MARGIN * float(summary.top_score.std()) + _MIN_MARGIN
        self._distances = None if reads_dates else summary.centroid_distance
        self.needs_distance = self._distances is not None
        self._classes = np.zeros(summary.n_classes)
        self._confidence = self._variance = self._unfamiliar = self._plainly_unfamiliar = self._accepted = 0.0

    def familiarity(self, scored: Scored, margin: float = 0) -> np.ndarray:
        return self._familiarity.of(scored.top_score + margin, scored.centroid_distance)

    def add(self, scored: Scored) -> None:
        decisions = self._policy.decide(scored)
        confidence = decisions.probability.astype(np.float64)
        self._classes += scored.probabilities.sum(axis=0, dtype=np.float64)
        self._confidence += float(confidence.sum())
        self._variance += float(confidence @ (1 - confidence))
        self._unfamiliar += int(np.count_nonzero(self.familiarity(scored) <= UNFAMILIAR))
        self._plainly_unfamiliar += int(np.count_nonzero(self.familiarity(scored, self._margin) <= UNFAMILIAR))
        self._accepted += int(np.count_nonzero(decisions.decision == ACCEPT))

    def tested(self, n_rows: int, log_risk: float, untested: float) -> Findings:
        """Test the classes' shares, the mean confidence and the unfamiliar rows, and estimate the accuracy.

        `log_risk` is the log of the family-wise error, which holds even if the held-out rows misrepresent the fraction
        `untested` of the training rows.
        """
        summary, weights = self.reference, self._weights
        test = ShareTest(effective_size(weights), n_rows, log_risk, untested).among(3)

        def test_of(values: np.ndarray) -> ShareTest:
            return test.deflated(design_effect(np.atleast_2d(values), weights, summary.trials))

        priors = sum((weights[block] @ own for block, own in summary.probability_blocks()), np.zeros(summary.n_classes))
        commonest = np.argsort(-priors)[:_JUDGED_CLASSES, None, None]
        class_test = test_of(((summary.top_classes == commonest) * summary.top_probabilities).sum(axis=2))
        names = list(map(format_cell, self._policy.classes.tolist()))
        classes = level_shares(CLASS, names, priors / priors.sum(), self._classes / n_rows, class_test)

        top_proba = summary.top_probabilities[:, 0]
        before, now = float(weights @ top_proba), self._confidence / n_rows
        confidence = Share("mean confidence", None, before, now, bool(test_of(top_proba).rose(1 - before, 1 - now)))

        is_unfamiliar = self._familiarity.of(summary.top_score, self._distances) <= UNFAMILIAR
        before = float(weights @ is_unfamiliar)
        has_risen = test_of(is_unfamiliar).rose(max(before, UNFAMILIAR), self._plainly_unfamiliar / n_rows)
        unfamiliar = Share("unfamiliar rows", None, before, self._unfamiliar / n_rows, bool(has_risen))

        accuracy = self._accuracy(n_rows, test_of(summary.is_right - top_proba))
        accepted = self._accepted_share(n_rows)
        return Findings(classes, confidence, unfamiliar, accepted, accuracy, float(weights @ summary.is_right))

    def _accepted_share(self, n_rows: int) -> Share | None:
        if self._policy.threshold == np.inf:
            return None
        cuts = self._policy.cuts(self.reference)
        before = cuts.weights[cuts.thresholds >= self._policy.threshold - ROUNDING].max(initial=0)
        return Share("accepted", None, float(before), self._accepted / n_rows)

    def _accuracy(self, n_rows: int, sizes: ShareTest) -> Estimate:
        """The held-out accuracy, plus the change in mean confidence (Guillory et al. 2021).

        The interval is for the accuracy on these rows. It covers the sampling error of both sets, not bias from drift.
        """
        gaps = self.reference.is_right - self.reference.top_probabilities[:, 0].astype(np.float64)
        gap = float(self._weights @ gaps)
        variance = self._weights @ (gaps - gap) ** 2 / sizes.n_before + self._variance / n_rows / sizes.n_now
        # Rows that are all right show no variance, but cannot rule out a few mistakes: the rule of three.
        value, reach = self._confidence / n_rows + gap, max(_STANDARD_ERRORS * variance**0.5, 3 / sizes.n_before)
        return Estimate("these rows", "accuracy", *np.clip([value, value - reach, value + reach], 0, 1).tolist())
