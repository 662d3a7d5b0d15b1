"""What a page says first: how good the model is, and what to fix."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.core.outcomes import Outcomes
from manyclass.decision.estimate import Estimate
from manyclass.metrics.auditing import disputed
from manyclass.metrics.confusions import ConfusedPair, HardClass
from manyclass.metrics.estimates import estimate_metric
from manyclass.metrics.predictions import Predictions

SURE = 0.8
MAX_FIXES = 3
_MIN_ROWS = 3  # fewer mistakes are no pattern
_MISCALIBRATED = 0.05


class Headline(NamedTuple):
    accuracy: float
    low: float
    high: float
    baseline: float
    largest: int  # the code of that class


class Fix(NamedTuple):
    """Something to fix, which concerns the fraction `reach` of all rows."""

    kind: str
    reach: float
    subject: Any


def headline_of(outcomes: Outcomes, estimate: Estimate | None = None) -> Headline:
    """The accuracy with its interval and baseline. A model's own `estimate` knows which rows are dependent."""
    if estimate is None or estimate.metric != "accuracy" or not np.isclose(estimate.value, outcomes.accuracy()):
        estimate = estimate_metric("", "accuracy", outcomes, np.arange(len(outcomes.true)))
    totals = np.bincount(outcomes.true, outcomes.weights)
    return Headline(estimate.value, estimate.low, estimate.high, totals.max() / totals.sum(), int(totals.argmax()))


def suspects_in(outcomes: Outcomes, n_classes: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The disputed rows, least likely label first: those where the model is `SURE` of another class, and the others.

    A label past the first `n_classes` is unknown to the model, which is no reason to doubt it.
    """
    rows = disputed(outcomes)
    if n_classes is not None:
        rows = rows[outcomes.true[rows] < n_classes]
    is_sure = outcomes.confidence[rows] >= SURE
    return rows[is_sure], rows[~is_sure]


def fixes_of(predictions: Predictions, pairs: list[ConfusedPair], hardest: list[HardClass]) -> list[Fix]:
    """What to fix, with that which concerns the most rows first."""
    outcomes, fixes = predictions.outcomes, []
    total, is_unknown = outcomes.weights.sum(), outcomes.true >= predictions.n_classes
    unknown_labels = predictions.names[predictions.n_classes :]
    named = set(unknown_labels)
    if unknown := outcomes.weights @ is_unknown:
        fixes.append(Fix("unknown", unknown / total, unknown_labels))
    if pairs:
        fixes.append(Fix("pair", pairs[0].gain, pairs[0]))
        named |= {pairs[0].first, pairs[0].second}
    if hard := next((result for result in hardest if result.label not in named and result.recall < 1), None):
        fixes.append(Fix("class", hard.support * (1 - hard.recall) / total, hard))
    if predictions.likely is not None:
        if len(sure := suspects_in(outcomes, predictions.n_classes)[0]):
            fixes.append(Fix("labels", outcomes.weights[sure].sum() / total, len(sure)))
        excess = np.average(outcomes.confidence, weights=outcomes.weights) - outcomes.accuracy()
        if abs(excess) > max(_MISCALIBRATED, 1.5 / np.count_nonzero(outcomes.weights) ** 0.5):
            fixes.append(Fix("calibration", abs(excess), excess))
    least = (_MIN_ROWS - 0.5) / np.count_nonzero(outcomes.weights)
    fixes = [fix for fix in fixes if fix.reach > least or fix.kind in ("unknown", "labels")]
    return sorted(fixes, key=lambda fix: -fix.reach)[:MAX_FIXES]
