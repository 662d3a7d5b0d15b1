"""The main job for several labels a row. It is what `train --label-separator` saves."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from manyclass.auto import notes
from manyclass.auto.candidates import set_candidates, with_factors_by_column
from manyclass.auto.column_checks import warn_of_twin_labels
from manyclass.auto.contrasts import LIKE_THESE
from manyclass.auto.entrants import entrants
from manyclass.auto.estimating import ContrastScorer, all_estimates
from manyclass.auto.featurised import Featurised, Typed
from manyclass.auto.leaderboard import Leaderboard
from manyclass.auto.links import Links, linked_folds
from manyclass.auto.race import Race, with_setting
from manyclass.auto.shrinking import Contest, check_size, shrink
from manyclass.auto.weighing import weighed
from manyclass.compute import progress
from manyclass.compute.threads import using_threads
from manyclass.core.class_spelling import ClassNames, one_spelling
from manyclass.core.errors import InputError, listed, warn
from manyclass.core.held_out import HeldOut
from manyclass.core.inputs import sample_weights, seed_from
from manyclass.core.label_sets import LabelSets
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.state import Declaration, Declared, Part, Strings, Value, adding
from manyclass.core.target import ID_CLASSES, Target
from manyclass.features.cell_values import table_digests
from manyclass.features.encoders import Bag
from manyclass.features.frames import table_of
from manyclass.features.lists import with_lists_spread
from manyclass.features.table import TableFeatures
from manyclass.features.times import checked_times
from manyclass.metrics.estimates import Estimate
from manyclass.metrics.label_sets import true_sets
from manyclass.models.linear_svm import LinearSVM
from manyclass.models.search import Trial, calibration_rows
from manyclass.models.training import Training, group_codes
from manyclass.probability.trained_rows import TrainedRows
from manyclass.strategies.multi_label import MultiLabel, outcomes_of

_SEARCHED_BY = {"accuracy": "mean_f1", "macro_f1": "macro_f1", "log_loss": "log_loss"}


class AutoLabelSets(Declared, BaseEstimator):
    """Parameters and attributes are those of `AutoClassifier`, where they apply. `estimator_` is a `MultiLabel`."""

    _declaration = Declaration(
        "auto-label-sets",
        4,
        {
            "n_features_in_": Value(int, size="columns"),
            "feature_names_in_": Strings("columns", as_array=True, optional=True),
            "features_": Part(TableFeatures),
            "estimator_": Part(MultiLabel),
            "micro_f1_": Value(float, nullable=True),
            "estimates_": Part(Estimate, many=True),
            "_trained_rows": Part(TrainedRows, nullable=True),
            "notes_": Strings(),
            "_label_name": Value(str, nullable=True),
            "_leaderboard": Part(Leaderboard, nullable=True),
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
        target = LabelSets.from_labels([[merged.get(own, own) for own in labels] for labels in sets], len(table))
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
            training = Training.of(matrix, target, weights, seed_from(self.random_state), None)
            room = (self.max_size or np.inf) / 40
            self._trained_rows = TrainedRows(table_digests(self.features_, table)[weights > 0], False, room)
            times = None if times is None else checked_times(times, weights)
            rows = Featurised(table, matrix, True, target, weights, weights)
            folds, links = linked_folds(rows, training, self.features_, groups, times)
            self.notes_ += notes.of_folds(folds, links, has_times=times is not None)
            probe = MultiLabel(LinearSVM(), threshold="tuned")
            training = weighed(self.features_, matrix, training, folds, probe, metric, self.notes_)
            models = [with_factors_by_column(model, self.params, self.features_) for model in models]
            families = entrants(models, self.params or {}, training, self.features_, [table])
            race = Race(families, training, folds, metric, deadline, self.features_._has(Bag))
            self.micro_f1_: float | None = None
            self._leaderboard: Leaderboard | None = None
            self.estimates_: list[Estimate] = []
            if folds.numbers:
                contest = self._run(race, links)
            else:
                warn("No row can be held out, so nothing was tuned or calibrated. Add more rows of each label.")
                family = next(iter(families))
                contest = Contest(race, {family: family.untuned})
                self.estimator_ = with_setting(families[family], family.untuned, family.training)
            if self.max_size:
                shrink(self, contest, [table], partial(self._calibrate_on, race, links))
        self.estimator_.set_params(n_jobs=self.n_jobs)
        return self

    def _run(self, race: Race, links: Links) -> Contest:
        race.choose()
        contest, held_out, winner = Contest.after(race), list[HeldOut](), race.winner
        self._leaderboard = Leaderboard(race)
        self.notes_ += notes.of_race(race, self._leaderboard)
        self.estimator_, share = race.finish(held_out.append)  # calibrating needs the fitted model
        self.notes_ += notes.of_budget(share)
        self._calibrate_on(race, links, held_out[0], winner)
        return contest

    def _calibrate_on(self, race: Race, links: Links, held_out: HeldOut, trial: Trial) -> tuple[str, float, float]:
        """Returns a measure's name, and its value before and after."""
        order, before, training = np.argsort(held_out.rows), self.micro_f1_ or 0.0, race.training
        rows = held_out.rows[order]
        outcomes = self._calibrate(
            held_out.scores[order], training.target.members[rows], training.weights[rows], "held-out"
        )
        self._out_of_fold = rows, outcomes
        scorer = ContrastScorer(race, trial, held_out, partial(self._outcomes, training), self._estimated_metric)
        usual = Estimate(links.kind, scorer.metric, outcomes, race.folds.units[rows])
        self.estimates_ = all_estimates(usual, list(map(scorer.measure, links.contrasts)))
        return "micro-F1", before, outcomes.micro_f1()

    @property
    def _estimated_metric(self) -> str:
        return "micro_f1" if self.metric == "accuracy" else self.metric

    def _outcomes(self, training: Training, held_out: HeldOut) -> SetOutcomes:
        rows, probabilities = held_out.rows, self.estimator_._sigmoids.probabilities(held_out.scores)
        return outcomes_of(training.target.members[rows], probabilities, self.estimator_._rule, training.weights[rows])

    @staticmethod
    def _held_scores(estimator: Any, matrix: Any, training: Training) -> np.ndarray:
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
        self.estimates_ = [Estimate(LIKE_THESE, self._estimated_metric, outcomes, units[rows])]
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

    def _is_consistent(self) -> bool:
        has_width = self.features_._width == self.estimator_.n_features_in_
        has_separator = isinstance(self.label_separator, str) and bool(self.label_separator)
        return has_width and has_separator and hasattr(self.estimator_, "predict_proba")
