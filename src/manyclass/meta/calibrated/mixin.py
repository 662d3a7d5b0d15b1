"""Fitting a classifier's calibrator, and gathering the evidence for its promises, on rows that it has not seen."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from manyclass.calibration.calibrator import METHODS
from manyclass.calibration.fitting.choice import Sample, choose
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.core.estimator import ClassWeight
from manyclass.core.model import Input
from manyclass.core.outcomes import MIN_PROBABILITY
from manyclass.core.rows import take_rows
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import sample_weights
from manyclass.decision.domain import Domain
from manyclass.decision.fitting import fit_class_centres
from manyclass.decision.paths import ClassPaths
from manyclass.decision.summary import HeldOutSummary, summarised_rows
from manyclass.meta.calibrated.calibration_set import FREQUENT, CalibrationSet, Fresh
from manyclass.meta.calibrated.model import CalibratedModel
from manyclass.metrics.predictions import Predictions
from manyclass.model_selection.dataset import group_codes
from manyclass.model_selection.search import calibration_rows
from manyclass.utils import progress
from manyclass.utils.arrays import as_copies, row_count
from manyclass.utils.errors import InputError, check_known, counted, listed, warn
from manyclass.utils.threads import using_threads

_FEW_ROWS = 50
_JUDGED_ALONE = 30  # copies of a row, from which its own precision may send it to review
_CALIBRATOR_BYTES = 200  # for each class, of one with more than a temperature


class CalibrationMixin(CalibratedModel):
    """Adds `calibrate`, and the steps of calibration that `fit` shares with it."""

    class_weight: ClassWeight
    _frequent: tuple[np.ndarray, np.ndarray] | None = None  # places in `_traffic` and in X, until they are scored again

    @property
    def _part_budget(self) -> float:
        """The bytes that a summary, the calibrator and the centres may each take in a file."""
        return np.inf

    @property
    def _has_log_scores(self) -> bool:
        raise NotImplementedError

    def _repeat_by_chance(self, X: Input) -> bool:
        """Whether the columns allow so few different rows that copies are independent."""
        raise NotImplementedError

    def _groups_in(self, X: Input, groups: np.ndarray | None) -> np.ndarray | None:
        """`groups`, and any that the rows show by themselves."""
        return groups

    def calibrate(
        self, X: Input, y: Input, sample_weight: ArrayLike | None = None, method: str = "auto", *, groups: Input = None
    ) -> Self:
        """Refit the probabilities and thresholds, but not the classifier, on fresh rows. Training rows are skipped.

        Copies of a row, and rows that share a value of `groups`, are not independent evidence for a promise. A label
        that the model does not know counts against precision. `method` is as for `Calibrated`.
        """
        self.check_fitted()
        check_method(method)
        with using_threads(self.n_jobs):
            had_groups = self.summary_ is not None and self.summary_.trials is not None
            fresh = self._fresh(X, y, sample_weight, groups)
            if had_groups and fresh.groups is None:
                warn("The model's rows came in groups, and these have none, so each is taken as independent evidence.")
            self._calibrate_afresh(fresh, method)
        return self

    def _calibrate_afresh(self, fresh: Fresh, method: str) -> tuple[CalibrationSet, Predictions]:
        """Replace the calibrator, the summaries and the domain. Returns the scored rows, and how they fared."""
        held = self._fresh_set(fresh)
        if (count := len(held.independent())) < _FEW_ROWS:
            amount = counted(count, "row")
            warn(f"The calibration now rests on {amount} alone. Give it some hundreds of different ones.")
        predictions, kept = self._fit_calibrator(method, held, self._has_log_scores)
        if self.centres_ is not None and self.summary_ is not None:
            self.summary_.centroid_distance = self.centres_.centroid_distance(self._points(take_rows(fresh.X, kept)))
        self.score_frequent_rows(fresh.X)
        before = self.domain_
        self._fit_domain(take_rows(fresh.X, held.rows), np.ones(len(held.rows), bool))
        if before is not None and self.domain_ is not None:
            self.domain_.widen(before)
        return held, predictions

    def _fresh(self, X: Input, y: Input, sample_weight: Input, groups: Input) -> Fresh:
        """Check the rows, and set aside any that the model was trained on. `y` may be a `Target` already."""
        X = self.encoded(self.validate(X))
        count, trained = row_count(X), self.trained_rows_
        target = y if isinstance(y, Target) else Target.from_labels(y, count)
        weights, digests = sample_weights(sample_weight, count), self.digests(X)
        if digests is not None and trained is not None:
            weights = trained.without_trained(digests, weights)
        if digests is not None and (trained.repeat_by_chance if trained else self._repeat_by_chance(X)):
            digests = None
        return Fresh(X, target, weights, self._groups_in(X, group_codes(groups, count)), digests)

    def _fresh_set(self, fresh: Fresh) -> CalibrationSet:
        """Score as many of the fresh rows as memory allows."""
        target, rows = fresh.target, calibration_rows(fresh.weights, len(self.classes_))
        scores = self.score_classes(take_rows(fresh.X, rows))
        columns = np.flatnonzero((scores[0] > ABSENT_CLASS_SCORE / 2) | np.isinf(scores[0]))
        codes, given = fresh.codes_among(self.classes_[columns])[rows], fresh.weights[rows]
        if len(strangers := target.classes[np.unique(target.codes[rows][codes < 0])]):
            warn(f"{counted(len(strangers), 'label')} unknown to the model, counted as errors: {listed(strangers)}.")
        weights = Target(self.classes_, columns[codes]).row_weights(given * (codes >= 0), self.class_weight)
        if not weights.any():
            raise InputError("class_weight leaves none of these rows any weight. Give rows of other classes.")
        scores = scores if len(columns) == scores.shape[1] else scores[:, columns]
        copies, groups = (None if own is None else own[rows] for own in (fresh.copies, fresh.groups))
        digests = None if self.repeats_ is None else self.digests(take_rows(fresh.X, rows))
        return CalibrationSet(rows, scores, columns, codes, weights, given, None, copies, groups, digests)

    def _fit_calibrator(
        self, method: str, held: CalibrationSet, of_logs: bool, deadline: float = np.inf
    ) -> tuple[Predictions, np.ndarray]:
        """Fit the calibrator and the summaries. Returns how the rows fared, and the places in X of those summarised."""
        progress.report("Calibrating")
        sample = Sample(held.scores, held.codes, held.weights, of_logs or self.sigmoids_ is not None)
        is_fitted = held.weights > 0
        is_cramped = method == "auto" and self._part_budget < _CALIBRATOR_BYTES * len(self.classes_)
        choice = choose(
            METHODS[0] if is_cramped else method,
            sample if is_fitted.all() else sample.take(is_fitted),
            None if held.folds is None else held.folds[is_fitted],
            deadline,
        )
        half_of = np.zeros(len(is_fitted), np.intp)
        half_of[is_fitted] = choice.half_of
        proba, n_classes = replace(choice, half_of=half_of).unseen(held.scores), len(self.classes_)
        self._fit_repeats(held, proba)
        if not held.are_trained:
            proba = self._as_repeats(held, np.arange(len(proba)), proba)
        self._fit_rule(held, proba)
        kept = self._summarised(held, held.independent())
        self.summary_, priors = self._summary(held, kept, proba[kept]), np.zeros(n_classes)
        priors[held.columns] = (held.weights / held.weights.sum()).astype(proba.dtype) @ proba
        self.summary_.priors, self.calibrator_ = priors / priors.sum(), choice.calibrator
        self._traffic = self._frequent = None
        if (counts := held.copy_counts()) is not None:
            places = self._summarised(held, np.arange(len(proba)))
            as_traffic = self._as_repeats(held, places, proba[places]) if held.are_trained else proba[places]
            self._traffic, frequent = self._summary(held, places, as_traffic), counts[places] >= FREQUENT
            self._frequent = np.flatnonzero(frequent), held.rows[places[frequent]]
        choice.calibrator.place_among(n_classes, held.columns)
        if len(thin := choice.calibrator.thin_classes) and method != "auto":
            warn(
                f"{counted(len(thin), 'class')} had too few rows for {method} calibration, and fell back to the "
                f"shared calibrator: {listed(self.classes_[thin])}."
            )
        true = np.where(held.codes < 0, proba.shape[1], held.codes)
        names = self.classes_[held.columns].tolist()
        predicted = self._chosen(proba, held.columns)
        return Predictions.coded(names, true, proba, held.given_weights, predicted), held.rows[kept]

    def _fit_rule(self, held: CalibrationSet, proba: np.ndarray) -> None:
        """Set any `rule_` that picks another class than the likeliest."""

    def _fit_repeats(self, held: CalibrationSet, proba: np.ndarray) -> None:
        """Fit how much any remembered labels count, and forget them if they do not help."""
        if self.repeats_ is not None and held.digests is not None:
            own = proba[np.arange(len(proba)), held.codes].astype(np.float64).clip(MIN_PROBABILITY)
            facts = held.digests, held.columns[held.codes], own, as_copies(held.given_weights) * (held.codes >= 0)
            self.repeats_ = self.repeats_.fitted(*facts, held.are_trained)

    def _as_repeats(self, held: CalibrationSet, places: np.ndarray, proba: np.ndarray) -> np.ndarray:
        """The probabilities of the rows at those places, updated by their other copies in training."""
        if self.repeats_ is None or held.digests is None:
            return proba
        (wide := np.zeros((len(proba), len(self.classes_))))[:, held.columns] = proba
        own_labels = held.columns[held.codes[places]] if held.are_trained else None
        return self.repeats_.posterior(wide, held.digests[places], own_labels)[:, held.columns]

    def _chosen(self, proba: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`chosen_classes`, for the probabilities of just the classes in `columns`."""
        return proba.argmax(axis=1) if self.rule_ is None else self.rule_.among(columns).choose(proba)

    def _summarised(self, held: CalibrationSet, candidates: np.ndarray) -> np.ndarray:
        """As many of the `candidates` as a summary may hold, and at least one row of a known class."""
        known = np.r_[candidates[held.weights[candidates] > 0], np.flatnonzero(held.weights)][:1]
        return np.union1d(summarised_rows(candidates, self._part_budget), known)

    def _summary(self, held: CalibrationSet, kept: np.ndarray, proba: np.ndarray | None = None) -> HeldOutSummary:
        """The summary of the `kept` rows, with these probabilities or else the calibrator's."""
        proba = self._probabilities(held.scores[kept], held.columns) if proba is None else proba
        facts = (held.scores.max(axis=1)[kept], held.codes[kept], held.given_weights[kept], held.columns)
        predicted = self._chosen(proba, held.columns)
        summary = HeldOutSummary(proba, *facts, len(self.classes_), predicted)
        if held.groups is not None:
            summary.trials = np.unique(held.groups[kept], return_inverse=True)[1].astype(np.int32)
        if self.paths_ is not None:
            trained = ClassPaths(self.paths_.taxonomy, self.paths_.nodes[held.columns])
            summary.path_limits = trained.limits(proba, predicted, held.codes[kept])
        return summary

    def _probabilities(self, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Calibrated probabilities of the classes in `columns`, from their scores."""
        widened = np.full((len(scores), len(self.classes_)), ABSENT_CLASS_SCORE, scores.dtype)
        widened[:, columns] = scores
        return self.calibrator_.probabilities(widened)[:, columns]

    def score_frequent_rows(self, X: Input) -> None:
        """Give the frequent rows of `_traffic` the scores that their new copies will get, and digests to know those by.

        A model that never saw such a row may doubt it, where the last one is sure of its commonest label.
        """
        frequent, self._frequent = self._frequent, None
        if frequent is None or self._traffic is None or not (len(frequent[0]) and self.rows_are_independent):
            return
        places, rows = (own[np.argsort(frequent[1])] for own in frequent)
        X, weights = take_rows(X, rows), self._traffic.weights[places]
        scores = self.score_classes(X)
        held = CalibrationSet(rows, scores, np.arange(scores.shape[1]), self._traffic.labels[places], weights, weights)
        self._traffic.overwrite(places, self._summary(held, np.arange(len(rows)), self._calibrated(scores, X)))
        if (digests := self.digests(X)) is not None:
            _, copy_of, counts = np.unique(digests, return_inverse=True, return_counts=True)
            has_errors = np.bincount(copy_of, ~self._traffic.is_right[places]) > 0
            if (is_known := ((counts >= _JUDGED_ALONE) & has_errors)[copy_of]).any():
                self._traffic.digests = np.zeros(len(self._traffic.labels), np.uint64)
                self._traffic.digests[places[is_known]] = digests[is_known]

    def _fit_domain(self, X: Input, is_tested: np.ndarray, fold_of: np.ndarray | None = None) -> None:
        """Learn the range of each column's cells in the rows that `is_tested` marks."""
        cells = self._cells(X, fold_of)
        self.domain_ = None if cells is None else Domain.fitted(cells, len(self.checked_names), is_tested)

    def _fit_centres(self, matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, kept: np.ndarray) -> None:
        """Fit the class centres to all rows with weight, and give the summary the distances of its `kept` rows."""
        assert self.summary_ is not None
        totals = np.bincount(codes, weights)
        codes, totals = (np.cumsum(totals > 0) - 1).clip(0)[codes], totals[totals > 0]
        self.centres_ = fit_class_centres(matrix, codes, weights, len(totals))
        own = codes[kept], weights[kept] / totals[codes[kept]]
        self.summary_.centroid_distance = self.centres_.centroid_distance(matrix, kept, own)


def check_method(method: str) -> None:
    check_known("calibration method", method, ("auto", *METHODS))
