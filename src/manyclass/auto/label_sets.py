"""The main job for several labels a row. It is what `train --label-separator` saves."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from manyclass.auto import notes
from manyclass.auto.column_checks import warn_of_twin_labels
from manyclass.auto.compression.shrinking import Contest, check_size, shrink
from manyclass.auto.dependence.contrasts import LIKE_THESE
from manyclass.auto.dependence.estimating import ContrastScorer, all_estimates
from manyclass.auto.dependence.links import Links, linked_folds
from manyclass.auto.featurized import Featurized, Typed
from manyclass.auto.selection.candidates import set_candidates, with_factors_by_column
from manyclass.auto.selection.eligibility import eligible_candidates
from manyclass.auto.selection.embedding_weight import tune_embedding_weight
from manyclass.auto.selection.halving import SuccessiveHalving, fit_with_params
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.class_spelling import ClassNames, one_spelling
from manyclass.core.targets.multiclass import ID_CLASSES, Target
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.core.validation import sample_weights, seed_from
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.decision.estimate import Estimate
from manyclass.decision.trained_rows import TrainedRows
from manyclass.features.tabular.cell_values import table_digests
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.times import checked_times
from manyclass.format.schema import Nested, Schema, Serializable, Strings, Value, adding
from manyclass.meta.multilabel.estimator import MultiLabel
from manyclass.metrics.estimates import estimate_metric
from manyclass.metrics.label_sets import outcomes_of, true_sets
from manyclass.model_selection.dataset import Dataset, group_codes
from manyclass.model_selection.search import Trial, calibration_rows
from manyclass.models.linear.svm import LinearSVM
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.utils import progress
from manyclass.utils.errors import InputError, listed, warn
from manyclass.utils.threads import using_threads

_SEARCHED_BY = {"accuracy": "mean_f1", "macro_f1": "macro_f1", "log_loss": "log_loss"}


class AutoLabelSets(Serializable, BaseEstimator):
    """Parameters and attributes are those of `AutoClassifier`, where they apply. `estimator_` is a `MultiLabel`."""

    schema = Schema(
        "auto-label-sets",
        4,
        {
            "n_features_in_": Value(int, size="columns"),
            "feature_names_in_": Strings("columns", as_array=True, optional=True),
            "features_": Nested(TableFeatures),
            "estimator_": Nested(MultiLabel),
            "micro_f1_": Value(float, nullable=True),
            "estimates_": Nested(Estimate, many=True),
            "_trained_rows": Nested(TrainedRows, nullable=True),
            "notes_": Strings(),
            "_label_name": Value(str, nullable=True),
            "_leaderboard": Nested(Leaderboard, nullable=True),
        },
        {2: adding(estimates_=[], _trained_rows=None)},
    )
    _label_name: str | None = None
    _later_bytes = 0
    _out_of_fold: tuple[np.ndarray, SetOutcomes] | None = None  # which rows were held out, and how they fared

    def __init__(
        self,
        estimator: str = "auto",
        *,
        label_separator: str = "|",
        params: dict[str, Any] | None = None,
        metric: str = "accuracy",
        types: dict[str, str] | None = None,
        embeddings: str | None = None,
        prompt: str | None = None,
        max_size: float | None = None,
        budget: float | None = None,
        class_weight: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.label_separator = label_separator
        self.params = params
        self.metric = metric
        self.types = types
        self.embeddings = embeddings
        self.prompt = prompt
        self.max_size = max_size
        self.budget = budget
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _candidates(self) -> list[Any]:
        aim = "macro_f1" if self.metric == "macro_f1" else "tuned"
        return set_candidates(self.estimator, self.params or {}, aim, self.class_weight == "balanced")

    def _split(self, cells: Iterable[str]) -> list[list[str]]:
        return [[label for part in cell.split(self.label_separator) if (label := part.strip())] for cell in cells]

    def _sets_in(self, cells: Iterable[str]) -> list[list[str]]:
        """Each cell's labels, spelled as the model's are."""
        names = ClassNames(self.classes_.tolist())
        return [list(map(names.spelled, labels)) for labels in self._split(cells)]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """`y` is a column of labels joined by the separator."""
        deadline, models = time.monotonic() + (self.budget or np.inf), self._candidates()
        table = with_lists_spread(table_of(X), self.types)
        sets = self._split(y.strings())
        merged = one_spelling(label for labels in sets for label in labels)
        target = MultilabelTarget.from_labels([[merged.get(own, own) for own in labels] for labels in sets], len(table))
        weights, self._label_name = sample_weights(sample_weight, len(table)), y.name
        target.without_weightless(weights)  # refused before any long work
        Target(target.classes, target.members.indices).refuse_ids(ID_CLASSES)
        warn_of_twin_labels(target.classes)
        check_size(self.max_size, target.classes)
        with using_threads(self.n_jobs):
            typed, metric = Typed.of(self, table, weights), _SEARCHED_BY[self.metric]
            self.features_, table, weights = typed.features, typed.table, weights * typed.is_usable
            matrix = typed.fitted(weights)
            self.n_features_in_ = len(table.columns)
            if table.has_names:
                self.feature_names_in_ = self.features_.feature_names_in_
            self.notes_ = [notes.of_sets(target), *notes.of_typed(typed)]
            dataset = Dataset.of(matrix, target, weights, seed_from(self.random_state), None)
            room = (self.max_size or np.inf) / 40
            self._trained_rows = TrainedRows(table_digests(self.features_, table)[weights > 0], False, room)
            times = None if times is None else checked_times(times, weights)
            rows = Featurized(table, matrix, True, target, weights, weights)
            folds, links = linked_folds(rows, dataset, self.features_, groups, times)
            self.notes_ += notes.of_folds(folds, links, has_times=times is not None)
            probe = MultiLabel(LinearSVM(), threshold="tuned")
            dataset = tune_embedding_weight(self.features_, matrix, dataset, folds, probe, metric, self.notes_)
            models = [with_factors_by_column(model, self.params, self.features_) for model in models]
            spaces = eligible_candidates(models, self.params or {}, dataset, self.features_, [table])
            halving = SuccessiveHalving(spaces, dataset, folds, metric, deadline, self.features_._has(SparseEncoder))
            self.micro_f1_: float | None = None
            self._leaderboard: Leaderboard | None = None
            self.estimates_: list[Estimate] = []
            if folds.numbers:
                contest = self._run(halving, links)
            else:
                warn("No row can be held out, so nothing was tuned or calibrated. Add more rows of each label.")
                space = next(iter(spaces))
                contest = Contest(halving, {space: space.default_params})
                self.estimator_ = fit_with_params(spaces[space], space.default_params, space.dataset)
            if self.max_size:
                shrink(self, contest, [table], partial(self._calibrate_on, halving, links))
        self.estimator_.set_params(n_jobs=self.n_jobs)
        return self

    def _run(self, halving: SuccessiveHalving, links: Links) -> Contest:
        halving.choose()
        contest, held_out, winner = Contest.after(halving), list[OutOfFoldScores](), halving.winner
        self._leaderboard = Leaderboard(halving)
        self.notes_ += notes.of_race(halving, self._leaderboard)
        self.estimator_, share = halving.finish(held_out.append)  # calibrating needs the fitted model
        self.notes_ += notes.of_budget(share)
        self._calibrate_on(halving, links, held_out[0], winner)
        return contest

    def _calibrate_on(
        self, halving: SuccessiveHalving, links: Links, held_out: OutOfFoldScores, trial: Trial
    ) -> tuple[str, float, float]:
        """Returns a measure's name, and its value before and after."""
        order, before, dataset = np.argsort(held_out.rows), self.micro_f1_ or 0.0, halving.dataset
        rows = held_out.rows[order]
        outcomes = self._calibrate(
            held_out.scores[order], dataset.target.members[rows], dataset.weights[rows], "held-out"
        )
        self._out_of_fold = rows, outcomes
        scorer = ContrastScorer(halving, trial, held_out, partial(self._outcomes, dataset), self._estimated_metric)
        usual = estimate_metric(links.kind, scorer.metric, outcomes, halving.folds.units[rows])
        self.estimates_ = all_estimates(usual, list(map(scorer.measure, links.contrasts)))
        return "micro-F1", before, outcomes.micro_f1()

    @property
    def _estimated_metric(self) -> str:
        return "micro_f1" if self.metric == "accuracy" else self.metric

    def _outcomes(self, dataset: Dataset, held_out: OutOfFoldScores) -> SetOutcomes:
        rows, probabilities = held_out.rows, self.estimator_._sigmoids.probabilities(held_out.scores)
        return outcomes_of(dataset.target.members[rows], probabilities, self.estimator_._rule, dataset.weights[rows])

    @staticmethod
    def _held_scores(estimator: Any, matrix: Any, dataset: Dataset) -> np.ndarray:
        return estimator._margins(estimator._machines, matrix)

    def _calibrate(self, scores: np.ndarray, true: Any, weights: np.ndarray, kind_of_rows: str) -> SetOutcomes:
        progress.report("Calibrating")
        outcomes = self.estimator_._calibrate(scores, true, weights)
        self.micro_f1_ = outcomes.micro_f1()
        self.notes_ = notes.without_calibration(self.notes_)
        self.notes_.append(notes.of_set_calibration(self.estimator_, outcomes, kind_of_rows))
        return outcomes

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Refit the probabilities and thresholds on rows that the model was not trained on."""
        table, code_of = self.features_._table_of(X), {name: code for code, name in enumerate(self.classes_.tolist())}
        true, weights = true_sets(self._sets_in(y), len(table), code_of), sample_weights(sample_weight, len(table))
        if not true[:, : len(self.classes_)].nnz:
            raise InputError(f"The model knows none of the labels. Its own are {listed(self.classes_)}.")
        digests = table_digests(self.features_, table := self.features_._with_vectors(table, type(self).__name__))
        if self._trained_rows is not None:
            weights = self._trained_rows.without_trained(digests, weights)
        rows = calibration_rows(weights, len(self.classes_))
        scores = np.concatenate(list(self.estimator_._blocks(self._matrix(table.take(rows)))))
        outcomes = self._calibrate(scores, true[rows], weights[rows], "fresh")
        units = digests if (codes := group_codes(groups, len(table))) is None else codes
        self.estimates_ = [estimate_metric(LIKE_THESE, self._estimated_metric, outcomes, units[rows])]
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def _column_names(self) -> list[str]:
        return self.features_._used_names

    def _matrix(self, X: Any) -> Any:
        check_is_fitted(self, "estimator_")
        return self.features_._transform(self.features_._table_of(X), type(self).__name__)

    def predict(self, X: Any) -> list[list[str]]:
        return self.estimator_.predict(self._matrix(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(self._matrix(X))

    def is_consistent(self) -> bool:
        has_width = self.features_._width == self.estimator_.n_features_in_
        has_separator = isinstance(self.label_separator, str) and bool(self.label_separator)
        return has_width and has_separator and hasattr(self.estimator_, "predict_proba")
