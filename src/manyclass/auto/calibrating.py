"""All that the main job takes from held-out scores: the calibrator, the estimates, and the evidence for promises."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.auto import notes
from manyclass.auto.base import Job, SelectingEstimator
from manyclass.auto.column_checks import copies_are_chance, looks_trained_on
from manyclass.auto.dependence.contrasts import DATES, GROUPS, LIKE_THESE
from manyclass.auto.dependence.estimating import Measured
from manyclass.auto.dependence.links import Links, fresh_copies
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.calibration.sigmoids import coupled_if_better, coupled_scores
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.folds import FOLDS
from manyclass.core.model import Input
from manyclass.core.outcomes import Outcomes, OutOfFoldScores
from manyclass.core.rows import take_rows
from manyclass.decision.evidence import Shift
from manyclass.decision.trained_rows import TrainedRows
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.meta.calibrated.calibration_set import CalibrationSet, Fresh
from manyclass.meta.calibrated.mixin import CalibrationMixin
from manyclass.metrics.estimates import estimate_metric
from manyclass.metrics.predictions import Predictions
from manyclass.model_selection.search import Trial
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.utils.errors import warn


class AutoCalibrationMixin(SelectingEstimator, CalibrationMixin, ClassifierPipeline):
    """The calibration of `AutoClassifier`."""

    _measure = "accuracy"
    metric: str
    accuracy_: float | None
    out_of_fold_: tuple[np.ndarray, Predictions] | None = None  # which rows were held out, and how they fared

    @property
    def _room_of_a_part(self) -> float:
        return 0.1 * (self.max_size or np.inf)

    def start_calibration(self, rows: Featurized) -> None:
        """Forget an earlier fit's calibration, and keep the digests of the training rows."""
        self.calibrator_, self._shifts = TemperatureScaling(), []
        self.sigmoids_ = self.summary_ = self._traffic = self.centres_ = self._frequent = None
        self.accuracy_ = self.out_of_fold_ = None
        digests = self.digests(rows.data)[rows.weights > 0]
        self.trained_rows_ = TrainedRows(digests, not rows.keep_copies_together, self._room_of_a_part / 4)

    def _repeat_by_chance(self, X: Input) -> bool:
        features = self.features_
        if (
            features is None
            or features.has_encoder(SparseEncoder)
            or features.embedded
            or not self.rows_are_independent
        ):
            return False
        return copies_are_chance(features.match_columns(X, type(self).__name__))

    def _groups_in(self, X: Input, groups: np.ndarray | None) -> np.ndarray | None:
        """Rows of one new group, such as a customer that training did not have, are not independent."""
        shift = next((own for own in self._shifts if own.latest is None), None)
        if groups is not None or shift is None:
            return groups
        values = self._values_for(shift, X)
        return np.unique(np.where(shift.holds(values), values, np.nan), return_inverse=True, equal_nan=False)[1]

    @property
    def _has_log_scores(self) -> bool:
        return self.estimator_.has_log_scores

    @property
    def _held_out_score(self) -> float:
        return self.accuracy_ or 0.0

    def after_fit(self, rows: Featurized) -> None:
        self.score_frequent_rows(rows.data)

    def _calibrate(self, job: Job, trial: Trial, scores: OutOfFoldScores, usual: OutOfFoldScores) -> None:
        halving, rows, links, self.sigmoids_ = job.halving, job.rows, job.links, None
        unseen = self._unseen_of(scores, halving, rows)
        if scores.margins is not None:
            facts = scores.margins, unseen.codes, unseen.weights, scores.folds
            coupled, self.sigmoids_ = coupled_if_better(unseen.scores, *facts)
            unseen = replace(unseen, scores=coupled)
        unseen, model = _with_links(unseen, links.copies, links.groups), halving.models.get(trial.space)
        predictions, kept = self._fit_calibrator(
            "auto", unseen, (model or self.estimator_).has_log_scores, halving.stop
        )
        self.accuracy_ = predictions.outcomes.accuracy()
        is_held = np.bincount(unseen.rows, minlength=len(rows.weights)) > 0
        self.out_of_fold_ = is_held, predictions.take(np.argsort(unseen.rows))
        if halving.has_validation:
            self._frequent = None
        has_room = 8 * (len(self.classes_) + 2) * rows.matrix.shape[1] < self._room_of_a_part
        if self.features_ is not None and not sp.issparse(rows.matrix) and has_room:
            self._fit_centres(rows.matrix, rows.target.codes, rows.given_weights * (halving.weights > 0), kept)
        first = estimate_metric(links.kind, self.metric, predictions.outcomes, unseen.units())
        measured = self._measure_contrasts(job, trial, usual, first, partial(self._outcomes, halving, rows))
        # A few groups are little evidence even if they fare as well. Dates are as good as the rest unless they drift.
        apart = (
            own for own in measured if own.contrast.kind == GROUPS or (own.contrast.kind == DATES and own.is_worse)
        )
        self._shifts = [self._shift_of(own, halving, rows, links) for own in apart]
        self._note_calibration(notes.of_calibration(self, predictions.outcomes, "held-out"))

    def _unseen_of(self, held_out: OutOfFoldScores, halving: SuccessiveHalving, rows: Featurized) -> CalibrationSet:
        places, scores = held_out.rows, held_out.scores
        if self.sigmoids_ is not None and held_out.margins is not None:
            scores = coupled_scores(self.sigmoids_, held_out.margins)
        facts = halving.dataset.target.codes[places], rows.weights[places], rows.given_weights[places], held_out.folds
        return CalibrationSet(places, scores, halving.dataset.present, *facts)

    def _outcomes(self, halving: SuccessiveHalving, rows: Featurized, held_out: OutOfFoldScores) -> Outcomes:
        unseen = self._unseen_of(held_out, halving, rows)
        return Outcomes.of(unseen.codes, self._probabilities(unseen.scores, unseen.columns), unseen.given_weights)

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
        table, codes = take_rows(fresh.X, unseen.rows), fresh.target.codes[unseen.rows]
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
        self._shifts = [self._renewed(shift, take_rows(fresh.X, unseen.rows), unseen) for shift in self._shifts]
        self.accuracy_ = outcomes.accuracy()
        rows = LIKE_THESE if kind_of_rows == "fresh" else f"rows like the {kind_of_rows} rows"
        self.estimates_ = [estimate_metric(rows, self.metric, outcomes, unseen.units())]
        self._note_calibration(notes.of_calibration(self, outcomes, kind_of_rows))
        return unseen, predictions

    def _renewed(self, shift: Shift, X: Input, unseen: CalibrationSet) -> Shift:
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
