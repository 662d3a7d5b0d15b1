"""Fitting a classifier's calibrator, and gathering the evidence for its promises, on rows that it has not seen."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from manyclass.calibration.calibrator import METHODS
from manyclass.calibration.fitting.choice import Choice, Sample, choose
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
from manyclass.meta.calibrated.calibration_set import FREQUENT, CalibrationSet, Fresh, Sampling, in_blocks
from manyclass.meta.calibrated.model import CalibratedModel
from manyclass.metrics.predictions import Predictions
from manyclass.model_selection.dataset import group_codes
from manyclass.model_selection.search import MAX_JUDGED_ROWS, calibration_rows
from manyclass.utils import progress
from manyclass.utils.arrays import as_copies, row_count, sorted_distinct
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
    def _judged_rows(self) -> int:
        """How many rows judge the model, even if their scores do not fit in memory. Linked rows cannot go in blocks."""
        return MAX_JUDGED_ROWS if self.rows_are_independent else 0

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
        """The fresh rows that will judge the model, with the scores of as many as memory allows."""
        target, n_classes = fresh.target, len(self.classes_)
        rows, sampled = (calibration_rows(fresh.weights, n_classes, count) for count in (self._judged_rows, 0))
        scores, places = self.score_classes(take_rows(fresh.X, sampled)), np.searchsorted(rows, sampled)
        columns = np.flatnonzero((scores[0] > ABSENT_CLASS_SCORE / 2) | np.isinf(scores[0]))
        codes, given = fresh.codes_among(self.classes_[columns])[rows], fresh.weights[rows]
        if len(strangers := target.classes[np.unique(target.codes[rows[codes < 0]])]):
            warn(f"{counted(len(strangers), 'label')} unknown to the model, counted as errors: {listed(strangers)}.")
        weights = Target(self.classes_, columns[codes]).row_weights(given * (codes >= 0), self.class_weight)
        if not weights[places].any():
            raise InputError("class_weight leaves none of these rows any weight. Give rows of other classes.")
        trained = slice(None) if len(columns) == n_classes else columns
        sampling = Sampling(places, lambda own: self.score_classes(take_rows(fresh.X, own))[:, trained])
        copies, groups = (None if own is None else own[rows] for own in (fresh.copies, fresh.groups))
        digests = None if self.repeats_ is None else self.digests(take_rows(fresh.X, rows))
        facts = columns, codes, weights, given, None, copies, groups, digests
        return CalibrationSet(rows, scores[:, trained], *facts, sampling if len(sampled) < len(rows) else None)

    def _fit_calibrator(
        self, method: str, held: CalibrationSet, of_logs: bool, deadline: float = np.inf
    ) -> tuple[Predictions, np.ndarray]:
        """Fit the calibrator and the summaries. Returns how the rows fared, and the places in X of those summarised."""
        progress.report("Calibrating")
        sample, sampled, half_of = held.sample(), held.sampled, np.full(len(held.rows), -1)
        choice = self._choose_calibrator(method, sample, of_logs, deadline)
        half_of[sampled[sample.weights > 0]] = choice.half_of

        def unseen(places: np.ndarray, scores: np.ndarray) -> np.ndarray:
            proba = choice.unseen(scores, half_of[places])
            return proba if held.are_trained else self._as_repeats(held, places, proba)

        self._fit_repeats(sample, lambda: choice.unseen(held.scores, half_of[sampled]))
        self._fit_rule(sample, lambda: unseen(sampled, held.scores))
        predictions, kept = self._judge(held, unseen)
        self.calibrator_ = choice.calibrator
        choice.calibrator.place_among(len(self.classes_), held.columns)
        if len(thin := choice.calibrator.thin_classes) and method != "auto":
            warn(
                f"{counted(len(thin), 'class')} had too few rows for {method} calibration, and fell back to the "
                f"shared calibrator: {listed(self.classes_[thin])}."
            )
        return predictions, held.rows[kept]

    def _choose_calibrator(self, method: str, held: CalibrationSet, of_logs: bool, deadline: float) -> Choice:
        """Fit a calibrator to the rows with weight."""
        sample = Sample(held.scores, held.codes, held.weights, of_logs or self.sigmoids_ is not None)
        is_fitted = held.weights > 0
        is_cramped = method == "auto" and self._part_budget < _CALIBRATOR_BYTES * len(self.classes_)
        return choose(
            METHODS[0] if is_cramped else method,
            sample if is_fitted.all() else sample.take(is_fitted),
            None if held.folds is None else held.folds[is_fitted],
            deadline,
        )

    def _judge(
        self, held: CalibrationSet, probabilities_at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> tuple[Predictions, np.ndarray]:
        """Set the summaries, in one pass over the rows. Returns how all fared, and the places of those summarised.

        `probabilities_at` takes some rows' places and scores.
        """
        columns, counts, fractions = held.columns, held.copy_counts(), held.weights / held.weights.sum()
        kept, true = self._summarised(held, held.independent()), np.where(held.codes < 0, len(columns), held.codes)
        common = kept[:0] if counts is None else self._summarised(held, np.arange(len(true)))
        summary = self._blank_summary(held, kept)
        traffic = None if counts is None else self._blank_summary(held, common)  # in which a row counts for its copies
        names, priors = self.classes_[columns].tolist(), np.zeros(len(self.classes_))

        def judge(block: np.ndarray) -> tuple[Predictions, np.ndarray]:
            scores = held.scores_at(block)
            proba = probabilities_at(block, scores)
            predicted, (slots, own) = self._chosen(proba, columns), _within(kept, block)
            self._record(summary, slots, scores[own], proba[own], columns, predicted[own])
            if traffic is not None:
                slots, own = _within(common, block)
                as_traffic = self._as_repeats(held, block[own], proba[own]) if held.are_trained else proba[own]
                self._record(traffic, slots, scores[own], as_traffic, columns)
            facts = held.given_weights[block], predicted
            return Predictions.coded(names, true[block], proba, *facts), fractions[block].astype(proba.dtype) @ proba

        parts, masses = zip(*in_blocks(judge, len(true), len(columns)), strict=True)
        priors[columns] = sum(masses, np.zeros(1))
        self.summary_, summary.priors, self._traffic, self._frequent = summary, priors / priors.sum(), traffic, None
        if counts is not None:
            is_frequent = counts[common] >= FREQUENT
            self._frequent = np.flatnonzero(is_frequent), held.rows[common[is_frequent]]
        return Predictions.joined(list(parts)), kept

    def _fit_rule(self, held: CalibrationSet, probabilities: Callable[[], np.ndarray]) -> None:
        """Set any `rule_` that picks another class than the likeliest."""

    def _fit_repeats(self, held: CalibrationSet, probabilities: Callable[[], np.ndarray]) -> None:
        """Fit how much any remembered labels count, and forget them if they do not help."""
        if self.repeats_ is not None and held.digests is not None:
            own = probabilities()[np.arange(len(held.rows)), held.codes].astype(np.float64).clip(MIN_PROBABILITY)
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
        return sorted_distinct(np.r_[summarised_rows(candidates, self._part_budget), known])

    def _summary(self, held: CalibrationSet, kept: np.ndarray) -> HeldOutSummary:
        """The summary of the `kept` rows, with the calibrator's probabilities."""
        summary = self._blank_summary(held, kept)

        def record(slots: np.ndarray) -> None:
            scores = held.scores_at(kept[slots])
            self._record(summary, slots, scores, self._probabilities(scores, held.columns), held.columns)

        in_blocks(record, len(kept), len(self.classes_))
        return summary

    def _blank_summary(self, held: CalibrationSet, kept: np.ndarray) -> HeldOutSummary:
        """A summary of the `kept` rows, with all but what follows from their scores."""
        summary = HeldOutSummary(held.codes[kept], held.given_weights[kept], held.columns, len(self.classes_))
        if held.groups is not None:
            summary.trials = np.unique(held.groups[kept], return_inverse=True)[1].astype(np.int32)
        if self.paths_ is not None:
            summary.path_limits = np.zeros((len(kept), 2), np.float32)
        return summary

    def _record(
        self,
        summary: HeldOutSummary,
        slots: np.ndarray,
        scores: np.ndarray,
        proba: np.ndarray,
        columns: np.ndarray,
        predicted: np.ndarray | None = None,
    ) -> None:
        """Give some of a summary's rows their scores and probabilities, of the classes in `columns`."""
        if not len(slots):
            return
        predicted = self._chosen(proba, columns) if predicted is None else predicted
        summary.record(slots, scores, proba, columns, predicted)
        if self.paths_ is not None and summary.path_limits is not None:
            paths = self.paths_
            paths = paths if len(columns) == len(paths.nodes) else ClassPaths(paths.taxonomy, paths.nodes[columns])
            codes = np.where(summary.is_known[slots], np.searchsorted(columns, summary.labels[slots]), -1)
            summary.path_limits[slots] = paths.limits(proba, predicted, codes)

    def _probabilities(self, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Calibrated probabilities of the classes in `columns`, from their scores."""
        if len(columns) == len(self.classes_):
            return self.calibrator_.probabilities(scores)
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
        X, traffic, columns = take_rows(X, rows), self._traffic, np.arange(len(self.classes_))

        def record(block: np.ndarray) -> None:
            scores = self.score_classes(part := take_rows(X, block))
            self._record(traffic, places[block], scores, self._calibrated(scores, part), columns)

        in_blocks(record, len(rows), len(columns))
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


def _within(places: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray | slice]:
    """Which of the ascending `places` lie in a `block` of consecutive ones, and where in it."""
    slots = np.arange(*np.searchsorted(places, [block[0], block[-1] + 1]).tolist())
    return slots, slice(None) if len(slots) == len(block) else places[slots] - block[0]


def check_method(method: str) -> None:
    check_known("calibration method", method, ("auto", *METHODS))
