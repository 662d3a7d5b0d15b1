"""All that the main job takes from held-out scores: the calibrator, the estimates, and the evidence for promises."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.auto import notes
from manyclass.auto.base import SelectingEstimator
from manyclass.auto.column_checks import copies_are_chance, looks_trained_on
from manyclass.auto.dependence.contrasts import DATES, GROUPS, LIKE_THESE
from manyclass.auto.dependence.estimating import Measured
from manyclass.auto.dependence.links import fresh_copies
from manyclass.auto.dependence.repeated_rows import natural_repeats
from manyclass.auto.featurized import Featurized
from manyclass.auto.job import Job
from manyclass.auto.profiling import fresh_profile, training_profile
from manyclass.auto.selection.blending import BlendSpace
from manyclass.auto.whole_folds import further_rows
from manyclass.calibration.sigmoids import coupled_if_better, coupled_scores
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.folds import FOLDS
from manyclass.core.model import Input
from manyclass.core.outcomes import Outcomes, OutOfFoldScores, RowScorer
from manyclass.core.rows import take_rows
from manyclass.decision.class_rule import RULED_METRICS, fit_class_rule
from manyclass.decision.evidence import Shift
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.meta.calibrated.calibration_set import CalibrationSet, Fresh, Sampling
from manyclass.meta.calibrated.mixin import CalibrationMixin
from manyclass.metrics.estimates import estimate_metric
from manyclass.metrics.predictions import Predictions
from manyclass.model_selection.search import Trial
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.utils.errors import warn


class AutoCalibrationMixin(SelectingEstimator, CalibrationMixin, ClassifierPipeline):
    """The calibration of `AutoClassifier`."""

    _blends = True
    accuracy_: float | None
    out_of_fold_: tuple[np.ndarray, Predictions] | None = None  # which rows were held out, and how they fared

    def start_calibration(self, rows: Featurized) -> np.ndarray:
        """Forget an earlier fit's calibration. Keeps the digests of the training rows, and returns them."""
        self.calibrator_, self.shifts_ = TemperatureScaling(), []
        self.sigmoids_ = self.summary_ = self._traffic = self.centres_ = self._frequent = None
        self.accuracy_ = self.out_of_fold_ = self.rule_ = self.repeats_ = self.profile_ = None
        self._keep_digests(digests := self.digests(rows.data), rows)
        return digests

    def _repeat_by_chance(self, X: Input) -> bool:
        if (features := self.features_) is None or features.has_encoder(SparseEncoder) or features.embedded:
            return False
        return self.rows_are_independent and copies_are_chance(features.match_columns(X, type(self).__name__))

    def _groups_in(self, X: Input, groups: np.ndarray | None) -> np.ndarray | None:
        """`groups`, or else the new groups that a shift's column shows, such as customers that training lacked."""
        shift = next((own for own in self.shifts_ if own.latest is None), None)
        if groups is not None or shift is None:
            return groups
        values = self._values_for(shift, X)
        return np.unique(np.where(shift.holds(values), values, np.nan), return_inverse=True, equal_nan=False)[1]

    @property
    def _search_metric(self) -> str:
        """A rule serves its metric best with the best probabilities."""
        return "log_loss" if self.metric in RULED_METRICS else self.metric

    def _fit_rule(self, held: CalibrationSet, probabilities: Callable[[], np.ndarray]) -> None:
        self.rule_ = None
        if self.metric in RULED_METRICS:
            order = self.order_ and self.order_.among(held.columns)
            rule = fit_class_rule(self.metric, probabilities(), held.weights, order)
            self.rule_ = rule.placed_among(len(self.classes_), held.columns)

    def _measured(self, outcomes: Outcomes, columns: np.ndarray) -> Outcomes:
        """The outcomes, with their distances if the classes have an order."""
        return outcomes if self.order_ is None else self.order_.among(columns).measured(outcomes)

    @property
    def _has_log_scores(self) -> bool:
        return self.estimator_.has_log_scores

    def _after_fit(self, rows: Featurized) -> None:
        self.score_frequent_rows(rows.data)

    def _calibrate(self, job: Job, trial: Trial, scores: OutOfFoldScores, usual: OutOfFoldScores) -> None:
        halving, rows, links, self.sigmoids_ = job.halving, job.rows, job.links, None
        self.repeats_, job.digests = natural_repeats(job, self.digests, len(self.classes_), self._part_budget)
        can_stream = rows.is_in_memory and scores.margins is None
        held = self._held_out_set(job, scores, further_rows(job, trial, scores, self._judged_rows * can_stream))
        if scores.margins is not None:
            facts = scores.margins, held.codes, held.weights, scores.folds
            coupled, self.sigmoids_ = coupled_if_better(held.scores, *facts)
            held = replace(held, scores=coupled)
        of_logs = (
            isinstance(trial.space, BlendSpace) or (halving.models.get(trial.space) or self.estimator_).has_log_scores
        )
        predictions, kept = self._fit_calibrator("auto", held, of_logs, halving.stop)
        self.accuracy_ = predictions.outcomes.accuracy()
        is_held = np.bincount(held.rows, minlength=len(rows.weights)) > 0
        self.out_of_fold_ = is_held, predictions.take(np.argsort(held.rows))
        if halving.has_validation:
            self._frequent = None
        elif self.features_ is not None:
            self.profile_ = training_profile(self.features_, job, held, self._part_budget / 4)
        fits_budget = 8 * (len(self.classes_) + 2) * rows.matrix.shape[1] < self._part_budget
        if self.features_ is not None and not sp.issparse(rows.matrix) and fits_budget:
            self._fit_centres(rows.matrix, rows.target.codes, rows.given_weights * (halving.weights > 0), kept)
        first = estimate_metric(
            links.kind, self.metric, self._measured(predictions.outcomes, held.columns), held.units()
        )
        measured = self._measure_contrasts(job, trial, usual, first, partial(self._outcomes, job))
        # A few groups are little evidence even if they fare as well. Dates are as good as the rest unless they drift.
        apart = (own for own in measured if own.contrast.shift and (own.contrast.kind == GROUPS or own.is_worse))
        self.shifts_ = [self._shift_of(job, own) for own in apart]
        self._note_calibration(notes.of_calibration(self, predictions.outcomes, "held-out"))

    def _held_out_set(
        self, job: Job, held_out: OutOfFoldScores, further: tuple[np.ndarray, RowScorer] | None = None
    ) -> CalibrationSet:
        """Out-of-fold scores, and any `further` rows and their scorer, with all labels, weights, copies and groups."""
        places, folds, scores, sampling = held_out.rows, held_out.folds, held_out.scores, None
        if self.sigmoids_ is not None and held_out.margins is not None:
            scores = coupled_scores(self.sigmoids_, held_out.margins)
        if further is not None:
            sampling = Sampling(np.arange(len(places)), further[1])
            places, folds = np.r_[places, further[0]], np.r_[folds, job.halving.folds.of_row[further[0]]]
        dataset, links = job.halving.dataset, job.links
        facts = dataset.target.codes[places], job.rows.weights[places], job.rows.given_weights[places], folds
        groups, digests = (None if own is None else own[places] for own in (links.groups, job.digests))
        return CalibrationSet(places, scores, dataset.present, *facts, links.copies[places], groups, digests, sampling)

    def _outcomes(self, job: Job, held_out: OutOfFoldScores, are_repeats: bool) -> Outcomes:
        held = self._held_out_set(job, held_out)
        proba = self._probabilities(held.scores, held.columns)
        proba = self._as_repeats(held, np.arange(len(proba)), proba) if are_repeats else proba
        outcomes = Outcomes.of(held.codes, proba, held.given_weights, self._chosen(proba, held.columns))
        return self._measured(outcomes, held.columns)

    def _shift_of(self, job: Job, measured: Measured) -> Shift:
        """A contrast's shift, with its out-of-fold rows as evidence if they can vouch for it."""
        contrast, held_out = measured.contrast, measured.held_out
        assert contrast.shift is not None
        if held_out is None:
            return contrast.shift
        held = self._held_out_set(job, held_out)
        held = replace(held, groups=contrast.units[held.rows]) if contrast.kind == GROUPS else held
        kept = self._summarised(held, held.independent())
        summary = self._summary(held, kept)
        summary.periods = held_out.folds[kept].astype(np.int8) if contrast.kind == DATES else None
        return contrast.shift.judged_by(summary)

    def _fresh_set(self, fresh: Fresh) -> CalibrationSet:
        """Score the fresh rows. Near-copies are one trial, unless groups already say which rows are dependent."""
        held = super()._fresh_set(fresh)
        if held.copies is None or held.groups is not None or self.features_ is None:
            return held
        table, codes = take_rows(fresh.X, held.rows), fresh.target.codes[held.rows]
        return replace(held, copies=fresh_copies(held.copies, self.features_, table, codes))

    def _calibrate_afresh(
        self, fresh: Fresh, method: str, kind_of_rows: str = "fresh"
    ) -> tuple[CalibrationSet, Predictions]:
        """Calibrate on fresh rows, and renew the shifts, the profile, the estimates and the notes."""
        held, predictions = super()._calibrate_afresh(fresh, method)
        outcomes = predictions.outcomes
        if self.accuracy_ is not None and looks_trained_on(outcomes, self.accuracy_):
            warn(
                f"Accuracy on these rows is {outcomes.accuracy():.1%}, where it was {self.accuracy_:.1%}. If the model "
                "was trained on them or on near-copies, its promises are now too bold: calibrate on fresh rows."
            )
        self.shifts_ = [self._renewed(shift, take_rows(fresh.X, held.rows), held) for shift in self.shifts_]
        if self.features_ is not None:
            self.profile_ = fresh_profile(self.features_, fresh, held, self._part_budget / 4)
        self.accuracy_ = outcomes.accuracy()
        rows = LIKE_THESE if kind_of_rows == "fresh" else f"rows like the {kind_of_rows} rows"
        self.estimates_ = [estimate_metric(rows, self.metric, self._measured(outcomes, held.columns), held.units())]
        self._note_calibration(notes.of_calibration(self, outcomes, kind_of_rows))
        return held, predictions

    def _renewed(self, shift: Shift, X: Input, held: CalibrationSet) -> Shift:
        """The shift with the fresh rows of its kind as evidence, since the old ones had another calibrator."""
        independent, values = held.independent(), self._values_for(shift, X)
        candidates = independent[shift.holds(values)[independent]]
        if not held.weights[candidates].any():
            return shift.judged_by(None)
        summary = self._summary(held, kept := self._summarised(held, candidates))
        if shift.latest is not None:
            times = values[kept]
            summary.periods = (np.searchsorted(np.sort(times), times) * FOLDS // len(times)).astype(np.int8)
        return shift.judged_by(summary)
