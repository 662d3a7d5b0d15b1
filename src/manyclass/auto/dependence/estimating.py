"""Measuring the chosen model on each kind of new row: like the held-out ones, of a new group, later, or repeated.

Up to two columns of groups and two of dates are measured, each at the cost of further fits. For dates, each of five
periods is held out in turn. Classes drift if a period's log-loss is significantly above that of random folds, and a
later date is then judged by the worst period. If it is about a quarter above, later dates go to review. So do new
groups and later dates that a budget leaves no time to measure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyclass.auto.dependence.contrasts import DATES, LIKE_THESE, REPEATS, Contrast
from manyclass.auto.job import Job
from manyclass.core.outcomes import Outcomes, OutOfFoldScores
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.decision.estimate import ERRORS, Estimate
from manyclass.metrics.estimates import Change, estimate_metric
from manyclass.model_selection.search import MAX_SCORES, Search, Trial
from manyclass.utils import progress
from manyclass.utils.threads import OutOfTime, until

_JUDGED_ROWS = 10_000  # as many as a summary keeps
_STANDARD_ERRORS, _PERIOD_ERRORS = 2.5, 3  # a period is one of several, so it must stand out further
_MILD_DRIFT, _STRONG_DRIFT = 0.05, 0.25  # the rise of a period's log-loss, as a fraction of that loss plus 0.1
_MATERIAL_FRACTION, _MATERIAL_LOSS = 0.01, 0.1  # of the rows; of the log-loss

Scorer = Callable[[OutOfFoldScores, bool], Outcomes | SetOutcomes]  # true if the rows have copies in training


class Measured(NamedTuple):
    """A contrast's estimate, and the scores that can vouch for its kind of rows, if any can.

    It `is_worse` than the usual folds if the rows as a whole are, or those of any period, beyond noise.
    """

    contrast: Contrast
    held_out: OutOfFoldScores | None = None
    estimate: Estimate | None = None
    is_worse: bool = True


@dataclass(frozen=True)
class ContrastScorer:
    """Scores the setting of `trial` on other folds, and compares that with its scores on the `usual` ones."""

    job: Job
    trial: Trial
    usual: OutOfFoldScores
    scorer: Scorer
    metric: str

    def measure(self, contrast: Contrast) -> Measured:
        """Score a contrast's folds, if there is time."""
        try:
            with until((self.job.halving.stop + self.job.halving.deadline) / 2):
                held_out = self._scores(contrast)
        except OutOfTime:
            return Measured(contrast)
        if not len(held_out.rows):
            return Measured(contrast)
        if contrast.kind == DATES:
            return self._by_period(contrast, held_out)
        return Measured(contrast, held_out, self._estimate(contrast, held_out))

    def _estimate(self, contrast: Contrast, held_out: OutOfFoldScores) -> Estimate:
        """The estimate on these rows, marked if it differs from the usual one materially and beyond noise."""
        outcomes = self.scorer(held_out, contrast.kind == REPEATS)
        estimate = estimate_metric(contrast.rows, self.metric, outcomes, contrast.units[held_out.rows])
        change, before = self._change(held_out, contrast, self.metric)
        material = _MATERIAL_LOSS * before + 0.01 if self.metric in ERRORS else _MATERIAL_FRACTION
        estimate.differs = abs(change.loss) > max(_STANDARD_ERRORS * change.error, material)
        return estimate

    def _by_period(self, contrast: Contrast, held_out: OutOfFoldScores) -> Measured:
        """Estimate by the latest period. If the classes drift, the interval spans those of all periods.

        Under strong drift it is that of the worst. The periods are then the trials, and five cannot vouch for a sixth.
        """
        periods = [held_out.take(held_out.folds == fold) for fold in np.unique(held_out.folds)]
        estimates = [self._estimate(contrast, own) for own in periods]
        changes = (self._change(own, contrast, "log_loss") for own in periods)
        rises = [own.loss / (before + 0.1) for own, before in changes if own.loss > _PERIOD_ERRORS * own.error]
        drift, latest = max(rises, default=0), estimates[-1]
        pooled, before = self._change(held_out, contrast, "log_loss")
        is_steadily_worse = pooled.loss > max(_STANDARD_ERRORS * pooled.error, _MILD_DRIFT * (before + 0.1) / 2)
        if drift > _STRONG_DRIFT:
            latest = (max if self.metric in ERRORS else min)(estimates, key=lambda own: own.value)
            latest.differs = True
        if is_worse := drift > _MILD_DRIFT or is_steadily_worse or latest.differs:
            latest.low, latest.high = min(own.low for own in estimates), max(own.high for own in estimates)
        return Measured(contrast, None if drift > _STRONG_DRIFT else held_out, latest, is_worse)

    def _scores(self, contrast: Contrast) -> OutOfFoldScores:
        """Out-of-fold scores for the contrast's rows, or a sample of them."""
        progress.report(f"Scoring {contrast.rows}")
        halving, selection, folds = self.job.halving, self.job.selection, contrast.folds
        is_judged = (folds.of_row >= 0) & (True if contrast.is_judged is None else contrast.is_judged)
        fraction = min(_JUDGED_ROWS, MAX_SCORES / halving.dataset.target.n_classes) / max(is_judged.sum(), 1)
        if fraction < 1:  # the rows that the usual folds scored come first, since the two are compared on those
            draws = np.random.default_rng(0).random(len(is_judged))
            draws[self.usual.rows] -= 1
            is_judged &= draws <= np.quantile(draws[is_judged], fraction)
        weights = halving.sample(selection.fraction if selection else 1)
        search = Search(folds, weights, halving.metric, is_judged, is_thorough=contrast.kind != REPEATS)
        # No further rows of these folds will be scored, so no fold's model need be kept.
        splits = [split._replace(is_sample=False) for split in search.splits if len(split.rows)]
        parts = self.trial.space.score_once(splits, self.trial.params) if splits else [self.usual.take(slice(0))]
        return OutOfFoldScores.joined(parts)

    def _change(self, held_out: OutOfFoldScores, contrast: Contrast, metric: str) -> tuple[Change, float]:
        """How much worse the same rows fare than in the usual folds, and how they fared there."""
        rows, here, there = np.intersect1d(held_out.rows, self.usual.rows, return_indices=True)
        if len(rows) < 2:
            return Change(0, 0), 0
        before, after = (
            self.scorer(self.usual.take(there), False),
            self.scorer(held_out.take(here), contrast.kind == REPEATS),
        )
        return Change.of(metric, before, after, contrast.units[rows]), getattr(before, metric)()


def all_estimates(usual: Estimate, others: list[Measured]) -> list[Estimate]:
    """The usual estimate first. If just one other differs from it, its rows are named in contrast to those."""
    differing = [own.contrast for own in others if own.estimate and own.estimate.differs]
    if len(differing) == 1 and usual.rows == LIKE_THESE:
        usual.rows = differing[0].usual_rows
    return [usual, *(own.estimate for own in others if own.estimate)]
