"""All that the main job takes from held-out scores: the calibrator, the estimates, and the evidence for promises."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.auto import notes
from manyclass.auto.column_checks import copies_are_chance, looks_trained_on
from manyclass.auto.dependence.contrasts import DATES, GROUPS, LIKE_THESE
from manyclass.auto.dependence.estimating import ContrastScorer, Measured, all_estimates
from manyclass.auto.dependence.links import Links, fresh_copies
from manyclass.auto.explaining import Explaining
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.calibration.pair_calibration import coupled_if_better, coupled_scores
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.folds import FOLDS
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.core.outcomes import Outcomes
from manyclass.decision.estimate import Estimate
from manyclass.decision.evidence import Shift
from manyclass.decision.trained_rows import TrainedRows
from manyclass.features.tabular.cell_values import matrix_digests, table_digests
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.meta.calibrated.calibration_set import CalibrationSet, Fresh
from manyclass.meta.score_sources import has_log_scores
from manyclass.metrics.estimates import estimate_metric
from manyclass.metrics.predictions import Predictions
from manyclass.model_selection.search import SearchSpace, Trial
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.utils.errors import warn
from manyclass.utils.tensors import on_host


class AutoCalibrating(Explaining):
    metric: str
    max_size: float | None
    notes_: list[str]
    accuracy_: float | None
    estimates_: list[Estimate] | tuple[()] = ()
    _leaderboard: Leaderboard | None = None
    _out_of_fold: tuple[np.ndarray, Predictions] | None = None  # which rows were held out, and how they fared

    @property
    def _room_of_a_part(self) -> float:
        return 0.1 * (self.max_size or np.inf)

    def _start_calibration(self, rows: Featurized) -> None:
        """Forget an earlier fit's calibration, and keep the digests of the training rows."""
        self._scaling, self.estimates_, self._shifts = TemperatureScaling(), [], []
        self._sigmoids = self._held_out = self._traffic = self._centres = self._frequent = None
        self.accuracy_ = self._leaderboard = self._out_of_fold = None
        digests = self._digests(rows.data)[rows.weights > 0]
        self._trained_rows = TrainedRows(digests, not rows.keep_copies_together, self._room_of_a_part / 4)

    def _digests(self, X: Any) -> np.ndarray:
        return matrix_digests(on_host(X)) if self.features_ is None else table_digests(self.features_, X)

    def _repeat_by_chance(self, X: Any) -> bool:
        features = self.features_
        if features is None or features._has(SparseEncoder) or features._embedded or not self._rows_are_independent:
            return False
        return copies_are_chance(features._matched(X, type(self).__name__))

    def _groups_in(self, X: Any, groups: np.ndarray | None) -> np.ndarray | None:
        """Rows of one new group, such as a customer that training did not have, are not independent."""
        shift = next((own for own in self._shifts if own.latest is None), None)
        if groups is not None or shift is None:
            return groups
        values = self._values_for(shift, X)
        return np.unique(np.where(shift.holds(values), values, np.nan), return_inverse=True, equal_nan=False)[1]

    def _calibrate_on(
        self,
        held_out: OutOfFoldScores,
        halving: SuccessiveHalving,
        rows: Featurized,
        links: Links,
        space: SearchSpace | None = None,
    ) -> None:
        """Set all that comes from held-out scores: the winner's, or those of a `space` that saw more rows."""
        of_logs = has_log_scores(halving.models[space or halving.winner.space])
        outcomes, self._leaderboard = self._calibrated(held_out, halving, rows, links, of_logs), Leaderboard(halving)
        trial = halving.winner if space is None else halving.results[space].trial
        self._measure_contrasts(halving, trial, held_out if space is None else trial.held_out, rows, links)
        self.notes_ += notes.of_race(halving, self._leaderboard)
        self.notes_ += notes.of_calibration(self, outcomes, "held-out")

    def _recalibrate(
        self, halving: SuccessiveHalving, rows: Featurized, links: Links, held_out: OutOfFoldScores, trial: Trial
    ) -> tuple[str, float, float]:
        """Calibrate a smaller model. Returns a measure's name, and its value before and after."""
        before, self._sigmoids = self.accuracy_ or 0.0, None
        outcomes = self._calibrated(held_out, halving, rows, links, self._has_log_scores)
        self._measure_contrasts(halving, trial, held_out, rows, links)
        self.notes_ = notes.without_calibration(self.notes_) + notes.of_calibration(self, outcomes, "held-out")
        self._score_frequent_rows(rows.data)
        return "accuracy", before, outcomes.accuracy()

    def _calibrated(
        self, held_out: OutOfFoldScores, halving: SuccessiveHalving, rows: Featurized, links: Links, of_logs: bool
    ) -> Outcomes:
        unseen = self._unseen_of(replace(held_out, margins=None), halving, rows)
        if held_out.margins is not None:
            facts = held_out.margins, unseen.codes, unseen.weights, held_out.folds
            scores, self._sigmoids = coupled_if_better(unseen.scores, *facts)
            unseen = replace(unseen, scores=scores)
        unseen = _with_links(unseen, links.copies, links.groups)
        predictions, kept = self._fit_calibrator("auto", unseen, of_logs, halving.stop)
        self.accuracy_ = predictions.outcomes.accuracy()
        self.estimates_ = [estimate_metric(links.kind, self.metric, predictions.outcomes, unseen.units())]
        is_held = np.bincount(unseen.rows, minlength=len(rows.weights)) > 0
        self._out_of_fold = is_held, predictions.take(np.argsort(unseen.rows))
        if halving.has_validation:
            self._frequent = None
        has_room = 8 * (len(self.classes_) + 2) * rows.matrix.shape[1] < self._room_of_a_part
        if self.features_ is not None and not sp.issparse(rows.matrix) and has_room:
            self._fit_centres(rows.matrix, rows.target.codes, rows.given_weights * (halving.weights > 0), kept)
        return predictions.outcomes

    def _unseen_of(self, held_out: OutOfFoldScores, halving: SuccessiveHalving, rows: Featurized) -> CalibrationSet:
        places, scores = held_out.rows, held_out.scores
        if self._sigmoids is not None and held_out.margins is not None:
            scores = coupled_scores(self._sigmoids, held_out.margins)
        facts = halving.dataset.target.codes[places], rows.weights[places], rows.given_weights[places], held_out.folds
        return CalibrationSet(places, scores, halving.dataset.present, *facts)

    def _outcomes(self, halving: SuccessiveHalving, rows: Featurized, held_out: OutOfFoldScores) -> Outcomes:
        unseen = self._unseen_of(held_out, halving, rows)
        return Outcomes.of(unseen.codes, self._probabilities(unseen.scores, unseen.columns), unseen.given_weights)

    def _measure_contrasts(
        self, halving: SuccessiveHalving, trial: Trial, usual: OutOfFoldScores, rows: Featurized, links: Links
    ) -> None:
        """Estimate the metric on each other kind of new row, and keep the evidence for those that are judged apart."""
        scorer = ContrastScorer(halving, trial, usual, partial(self._outcomes, halving, rows), self.metric)
        measured = [scorer.measure(contrast) for contrast in links.contrasts]
        self.estimates_ = all_estimates(self.estimates_[0], measured)  # type: ignore[misc]
        # A few groups are little evidence even if they fare as well. Dates are as good as the rest unless they drift.
        apart = [
            own for own in measured if own.contrast.kind == GROUPS or (own.contrast.kind == DATES and own.is_worse)
        ]
        self._shifts = [self._shift_of(own, halving, rows, links) for own in apart]

    def _shift_of(self, measured: Measured, halving: SuccessiveHalving, rows: Featurized, links: Links) -> Shift:
        contrast, held_out = measured.contrast, measured.held_out
        assert contrast.shift is not None
        if held_out is None:
            return contrast.shift
        groups = contrast.units if contrast.kind == GROUPS else links.groups
        unseen = _with_links(self._unseen_of(held_out, halving, rows), links.copies, groups)
        kept = self._summarised(unseen, unseen.independent())
        summary = self._summary(unseen, kept)
        summary.periods = held_out.folds[kept].astype(np.int8) if contrast.kind == DATES else None
        return contrast.shift.judged_by(summary)

    def _unseen(self, fresh: Fresh) -> CalibrationSet:
        """Near-copies are one trial too, unless groups already say which rows depend on each other."""
        unseen = super()._unseen(fresh)
        if unseen.copies is None or unseen.groups is not None or self.features_ is None:
            return unseen
        table, codes = self._taken(fresh.X, unseen.rows), fresh.target.codes[unseen.rows]
        return replace(unseen, copies=fresh_copies(unseen.copies, self.features_, table, codes))

    def _calibrate_afresh(
        self, fresh: Fresh, method: str, kind_of_rows: str = "fresh"
    ) -> tuple[CalibrationSet, Predictions]:
        unseen, predictions = super()._calibrate_afresh(fresh, method)
        outcomes = predictions.outcomes
        if self.accuracy_ is not None and looks_trained_on(outcomes, self.accuracy_):
            warn(
                f"Accuracy on these rows is {outcomes.accuracy():.1%}, where it was {self.accuracy_:.1%}. If the model "
                "was trained on them or on near-copies, its promises are now too bold: calibrate on fresh rows."
            )
        self._shifts = [self._renewed(shift, self._taken(fresh.X, unseen.rows), unseen) for shift in self._shifts]
        self.accuracy_ = outcomes.accuracy()
        rows = LIKE_THESE if kind_of_rows == "fresh" else f"rows like the {kind_of_rows} rows"
        self.estimates_ = [estimate_metric(rows, self.metric, outcomes, unseen.units())]
        self.notes_ = notes.without_calibration(self.notes_) + notes.of_calibration(self, outcomes, kind_of_rows)
        return unseen, predictions

    def _renewed(self, shift: Shift, X: Any, unseen: CalibrationSet) -> Shift:
        """The shift with the fresh rows of its kind as evidence, since the old ones had another calibrator."""
        independent, values = unseen.independent(), self._values_for(shift, X)
        candidates = independent[shift.holds(values)[independent]]
        if not unseen.weights[candidates].any():
            return shift.judged_by(None)
        summary = self._summary(unseen, kept := self._summarised(unseen, candidates))
        if shift.latest is not None:
            times = values[kept]
            summary.periods = (np.searchsorted(np.sort(times), times) * FOLDS // len(times)).astype(np.int8)
        return shift.judged_by(summary)


def _with_links(unseen: CalibrationSet, copies: np.ndarray, groups: np.ndarray | None) -> CalibrationSet:
    """`copies` and `groups` have a value for every row, held out or not."""
    return replace(unseen, copies=copies[unseen.rows], groups=None if groups is None else groups[unseen.rows])
