"""The main job for several labels a row. It is what `train --label-separator` saves."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from manyclass.auto import notes
from manyclass.auto.base import SelectingEstimator
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.column_checks import warn_of_twin_labels
from manyclass.auto.compression.shrinking import check_size
from manyclass.auto.dependence.contrasts import LIKE_THESE
from manyclass.auto.featurized import Featurized
from manyclass.auto.job import Job
from manyclass.auto.selection.candidates import set_candidates
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import Seed
from manyclass.core.model import Input
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.class_spelling import ClassNames, one_spelling
from manyclass.core.targets.multiclass import ID_CLASSES, Target
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.core.validation import sample_weights
from manyclass.data.table import Column
from manyclass.decision.estimate import Estimate
from manyclass.decision.label_policy import LabelEvidence
from manyclass.features.tabular.times import checked_times
from manyclass.meta.multilabel.estimator import MultiLabel
from manyclass.metrics.estimates import estimate_metric
from manyclass.metrics.label_sets import outcomes_of, true_sets
from manyclass.model_selection.dataset import group_codes
from manyclass.model_selection.search import Trial, calibration_rows
from manyclass.models.base import Learner
from manyclass.models.linear.svm import LinearSVM
from manyclass.runtime.pipeline import InputSchema, LabelSetPipeline
from manyclass.utils import progress
from manyclass.utils.errors import InputError, listed
from manyclass.utils.threads import using_threads

_SEARCHED_BY = {"accuracy": "mean_f1", "macro_f1": "macro_f1", "log_loss": "log_loss"}


@dataclass(eq=False, repr=False)
class AutoLabelSets(SelectingEstimator, LabelSetPipeline):
    """`AutoClassifier` for several labels a row, with those of its parameters that apply. It fits a `MultiLabel`."""

    estimator: str = "auto"
    _: KW_ONLY
    label_separator: str = "|"
    params: dict[str, Any] | None = None
    metric: str = "accuracy"
    types: dict[str, str] | None = None
    embeddings: str | None = None
    prompt: str | None = None
    max_size: float | None = None
    budget: float | None = None
    class_weight: str | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _calibration_needs_estimator, _measure = True, ("micro-F1", "micro_f1_")
    out_of_fold_ = None  # which rows were held out, and how they fared

    def models_to_try(self) -> list[Learner]:
        if self.metric not in _SEARCHED_BY:
            raise InputError(f"{self.metric} is for one class a row. For several labels, aim at macro_f1.")
        aim = "macro_f1" if self.metric == "macro_f1" else "tuned"
        return set_candidates(self.estimator, self.params or {}, aim, self.class_weight == "balanced")

    def fit_rows(
        self,
        X: Input,
        y: Column,
        sample_weight: Input,
        groups: Input,
        times: Input = None,
        schema: InputSchema | None = None,
    ) -> Self:
        """Fit to the rows of a file with this `schema`. `y` is a column of labels joined by the separator."""
        schedule, models, table = self.schedule or Schedule(self.deadline()), self.models_to_try(), self._table(X)
        sets = self.split_labels(y.strings())
        merged = one_spelling(label for labels in sets for label in labels)
        target = MultilabelTarget.from_labels([[merged.get(own, own) for own in labels] for labels in sets], len(table))
        weights = sample_weights(sample_weight, len(table))
        target.without_weightless(weights)  # refused before any long work
        Target(target.classes, target.members.indices).refuse_ids(ID_CLASSES)
        warn_of_twin_labels(target.classes)
        check_size(self.max_size, target.classes)
        self._start(y, schema)
        with using_threads(self.n_jobs):
            self.micro_f1_: float | None = None
            self.evidence_ = None
            times = None if times is None else checked_times(times, weights)
            rows = Featurized(table, table, True, target, weights, weights, groups, times)
            rows = self._featurize_in_time(rows, schedule)
            self._keep_digests(self.digests(rows.data), rows)
            self.refit(self.select(models, rows, schedule.deadline))
        if self.out_of_fold_ is not None and rows.is_sampled is not None:
            self.out_of_fold_ = np.flatnonzero(rows.is_sampled)[self.out_of_fold_[0]], self.out_of_fold_[1]
        return self

    def _featurize(self, rows: Featurized) -> Featurized:
        table, matrix, is_usable = self._fit_features(rows.data, rows.weights, counters=rows.counters)
        self.notes_.insert(0, notes.of_sets(rows.target))
        weights = rows.weights * is_usable
        return rows._replace(data=table, matrix=matrix, given_weights=weights, weights=weights)

    def predict(self, X: Input) -> list[list[str]]:
        return cast(MultiLabel, self.multilabel()).predict(self.matrix(X))

    def predict_proba(self, X: Input) -> np.ndarray:
        return self.score_rows(X)

    @property
    def _search_metric(self) -> str:
        return _SEARCHED_BY[self.metric]

    def _probe(self) -> MultiLabel:
        return MultiLabel(LinearSVM(), threshold="tuned")

    def _calibrate(self, job: Job, trial: Trial, scores: OutOfFoldScores, usual: OutOfFoldScores) -> None:
        order, dataset, model = np.argsort(scores.rows), job.halving.dataset, self.estimator_
        rows, members = scores.rows[order], dataset.target.members
        outcomes = self._calibrate_estimator(scores.scores[order], members[rows], dataset.weights[rows], "held-out")
        self.out_of_fold_ = rows, outcomes

        def scorer(own: OutOfFoldScores, are_repeats: bool) -> SetOutcomes:
            proba = model.sigmoids_.probabilities(own.scores)
            return outcomes_of(members[own.rows], proba, model.rule_, dataset.weights[own.rows])

        first = self._estimate(job.links.kind, outcomes, job.halving.folds.units[rows])
        self._measure_contrasts(job, trial, usual, first, scorer)

    def _estimate(self, kind_of_rows: str, outcomes: SetOutcomes, units: np.ndarray) -> Estimate:
        """Keep the evidence for promises, and estimate the metric. Rows of equal `units` are one trial."""
        cells = outcomes.predicted.multiply(outcomes.likely).tocoo()
        is_right = outcomes.true[cells.row, cells.col] if cells.nnz else np.zeros(0, bool)
        facts = cells.data, is_right, outcomes.weights[cells.row], units[cells.row]
        self.evidence_ = LabelEvidence(*facts, size_budget=self._part_budget / 2)
        return estimate_metric(kind_of_rows, "micro_f1" if self.metric == "accuracy" else self.metric, outcomes, units)

    def _calibrate_estimator(
        self, scores: np.ndarray, true: Matrix, weights: np.ndarray, kind_of_rows: str
    ) -> SetOutcomes:
        """Fit the labels' sigmoids and thresholds to these scores, and return how the rows fared."""
        progress.report("Calibrating")
        outcomes = self.estimator_.fit_calibration(scores, true, weights)
        self.micro_f1_ = outcomes.micro_f1()
        self._note_calibration([notes.of_set_calibration(self.estimator_, outcomes, kind_of_rows)])
        return outcomes

    def calibrate(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None) -> Self:
        """Refit the probabilities and thresholds on rows that the model was not trained on."""
        table, code_of = self.validate(X), {name: code for code, name in enumerate(self.classes_.tolist())}
        true = true_sets(self.sets_in(y, ClassNames(self.classes_.tolist())), len(table), code_of)
        weights = sample_weights(sample_weight, len(table))
        if not true[:, : len(self.classes_)].nnz:
            raise InputError(f"The model knows none of the labels. Its own are {listed(self.classes_)}.")
        digests = self.digests(table := self.encoded(table))
        if self.trained_rows_ is not None:
            weights = self.trained_rows_.without_trained(digests, weights)
        rows = calibration_rows(weights, len(self.classes_))
        scores = np.concatenate(list(self.multilabel().margin_blocks(self.matrix(table.take(rows)))))
        outcomes = self._calibrate_estimator(scores, true[rows], weights[rows], "fresh")
        units = digests if (codes := group_codes(groups, len(table))) is None else codes
        self.estimates_ = [self._estimate(LIKE_THESE, outcomes, units[rows])]
        return self
