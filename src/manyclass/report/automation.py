"""How many rows can be accepted without review, at each of a few precisions.

For one of our models these are the figures of `predict --min-precision`, from the same `Policy`. For another's
probabilities, the thresholds are set on the page's own rows.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from manyclass.core.outcomes import Outcomes
from manyclass.decision.acceptance import Answers, Cuts
from manyclass.decision.decisions import Scored
from manyclass.decision.options import DecisionOptions
from manyclass.decision.policy import ROUNDING, Policy
from manyclass.meta.calibrated.model import CalibratedModel
from manyclass.metrics.curves import CONFIDENCE, wilson_interval
from manyclass.metrics.delivery import Delivery
from manyclass.utils.errors import collecting_warnings

_PRECISIONS = (0.99, 0.98, 0.95, 0.9, 0.8, 0.7)
_MAX_LEVELS = 4


class Level(NamedTuple):
    """A promised `precision`, and the `threshold` from which rows are accepted for it.

    That accepts the fraction `share` of the page's rows, and achieves the precision `right`. It `is_broken` if that is
    significantly below the promise. `notes` are the policy's, on rows that it treats differently.
    """

    precision: float
    threshold: float
    share: float
    right: float
    is_broken: bool = False
    notes: Sequence[str] = ()


def leading(levels: list[Level]) -> Level:
    """The strictest level that accepts half of the rows, or failing that the most lenient."""
    return next((level for level in levels if level.share >= 0.5), levels[-1])


def _first_few(levels: Iterable[Level]) -> list[Level]:
    """The levels from the strictest down, but none after the first that accepts all rows."""
    kept = []
    for level in levels:
        kept.append(level)
        if level.share > 1 - 1e-9 or len(kept) == _MAX_LEVELS:
            break
    return kept


def answers_of(outcomes: Outcomes) -> Answers:
    """The rows as `Answers`, each accepted by any threshold up to its prediction's probability."""
    return Answers.of(outcomes.confidence, outcomes.correct, outcomes.weights)


def levels_of(cuts: Cuts) -> list[Level]:
    """The promises that the rows behind these cuts can vouch for."""
    shares, deepest = cuts.weights / cuts.weights[-1], ((own, cuts.deepest(own, CONFIDENCE)) for own in _PRECISIONS)
    return _first_few(
        Level(precision, float(cuts.thresholds[cut]), float(shares[cut]), float(1 - cuts.error_rates[cut]))
        for precision, cut in deepest
        if cut is not None
    )


def _policies(model: CalibratedModel) -> dict[float, Policy]:
    """The model's policy for each precision that it can promise."""
    with collecting_warnings():  # of the precisions that it cannot
        policies = {precision: model.policy(DecisionOptions(min_precision=precision)) for precision in _PRECISIONS}
    return {precision: policy for precision, policy in policies.items() if policy.expected_share > 0}


def held_out_levels(model: CalibratedModel, outcomes: Outcomes) -> list[Level]:
    """What the model's policies accept of the held-out rows that set their thresholds, which had these `outcomes`."""
    answers, levels = answers_of(outcomes), []
    for precision, policy in _policies(model).items():
        if model.paths_ is None or model.evidence is None:
            wrong = answers.error_rates(np.array([policy.threshold - ROUNDING]))[0]
        else:  # an answer may stop at a parent class, of which the outcomes know nothing
            cuts = policy.cuts(model.evidence.held_out)
            wrong = cuts.error_rates[np.abs(cuts.thresholds - policy.threshold).argmin()]
        levels.append(Level(precision, policy.threshold, policy.expected_share, 1 - wrong, notes=policy.notes[1:]))
    return _first_few(levels)


class DeliveredLevels:
    """What the model's policies accept of new labelled rows, which pass a batch at a time."""

    def __init__(self, model: CalibratedModel) -> None:
        self._policies = _policies(model)
        self._deliveries = {precision: Delivery(policy) for precision, policy in self._policies.items()}

    def add(self, true: np.ndarray, scored: Scored) -> None:
        """Add a batch. `true` has the labels' places in the model's classes, or a higher code for an unknown label."""
        for precision, policy in self._policies.items():
            self._deliveries[precision].add(true, policy.decide(scored))

    def levels(self) -> list[Level]:
        return _first_few(filter(None, map(self._level, self._policies)))

    def _level(self, precision: float) -> Level | None:
        policy, promises = self._policies[precision], self._deliveries[precision].promises()
        share, right = promises["accepted"].delivered, promises["precision"].delivered
        if share is None or right is None:
            return None
        high = wilson_interval(np.array([right]), np.array([promises["precision"].rows]), CONFIDENCE)[1][0]
        return Level(precision, policy.threshold, share, right, bool(high < precision), policy.notes[1:])
