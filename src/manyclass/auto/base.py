"""The automatic job, for any kind of label: featurise, select, calibrate and refit."""

import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from manyclass.auto import notes
from manyclass.auto.compression.shrinking import shortlist_of, shrink
from manyclass.auto.dependence.estimating import ContrastScorer, Measured, all_estimates
from manyclass.auto.dependence.links import Links, linked_folds
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.candidates import eligible_candidates, with_factors_by_column
from manyclass.auto.selection.feature_weights import tune_embedding_weight
from manyclass.auto.selection.halving import LastFit, Selection, SuccessiveHalving, fit_with_params
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import Estimator, Seed
from manyclass.core.folds import Folds
from manyclass.core.model import Input
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.validation import as_scipy, rows_for, seed_from
from manyclass.data.table import Table
from manyclass.decision.estimate import Estimate
from manyclass.features.bio.sequences import Sequence
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Trial
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.runtime.pipeline import InputSchema, PipelineModel
from manyclass.utils.errors import warn
from manyclass.utils.threads import run_all


@dataclass
class Job:
    """One run of selection. There is no `selection` if no row can be held out.

    `validate` calibrates on the user's validation rows, if there are any, after each fit that may be the last.
    """

    rows: Featurized
    links: Links
    halving: SuccessiveHalving
    validate: Callable[[], None] = lambda: None
    selection: Selection | None = None


class AutoEstimator(Estimator, PipelineModel):
    """What the estimators that take whole tables share: the input, and its features."""

    _fitted_attribute = "estimator_"
    features_: TableFeatures | None
    params: dict[str, Any] | None
    types: dict[str, str] | None
    embeddings: str | os.PathLike[str] | None
    prompt: str | None
    random_state: Seed

    def candidates(self) -> list[Any]:
        """The unfitted models to choose from. Raises `InputError` for a family or a parameter that does not exist."""
        raise NotImplementedError

    def validate(self, X: Input, reset: bool = False) -> Any:
        return rows_for(self, X, reset=False) if self.features_ is None else PipelineModel.validate(self, X)

    def matrix(self, X: Input) -> Matrix:
        return as_scipy(super().matrix(X))  # another library's classifier may lie within ours

    def start(self, y: object, schema: InputSchema | None) -> None:
        """Forget an earlier fit's notes, and keep the roles of the file's columns."""
        name = getattr(y, "name", None)
        self.input_schema_ = replace(schema or InputSchema(), label_name=name if isinstance(name, str) else None)
        self.notes_, self.calibration_notes_ = [], []

    def keep_features(self, features: TableFeatures, table: Table) -> None:
        self._forget("feature_names_in_")
        self.features_, self.n_features_in_ = features, len(table.columns)
        if table.has_names:
            self.feature_names_in_ = features.feature_names_in_


class SelectingEstimator(AutoEstimator):
    """Chooses among families on held-out rows. A subclass featurises its rows, and says how to calibrate."""

    _calibration_needs_estimator: ClassVar[bool] = False  # or else it can run beside the last fit
    _measure: ClassVar[str]  # the name of `_held_out_score`
    rows_are_independent = True
    max_size: float | None
    estimates_: list[Estimate]
    leaderboard_: Leaderboard | None

    def select_and_fit(
        self,
        candidates: list[Any],
        rows: Featurized,
        groups: Input,
        times: np.ndarray | None,
        deadline: float,
        finish: Callable[[Job], None] | None = None,
        validate: Callable[[], None] | None = None,
    ) -> None:
        """Run successive halving over the `candidates` that suit the rows, and then `finish`, by default `refit`."""
        self.estimates_, self.leaderboard_ = [], None
        job = self._plan(candidates, rows, groups, times, deadline)
        job.validate = validate or job.validate
        job.selection = job.halving.run() if job.halving.folds.numbers else None
        (finish or self.refit)(job)

    def _plan(
        self,
        candidates: list[Any],
        rows: Featurized,
        groups: Input,
        times: np.ndarray | None,
        deadline: float,
    ) -> Job:
        """Make the folds, settle the features' weights on them, and give each eligible candidate its search space."""
        features, metric = self.features_, self._search_metric
        has_kmers = features is not None and features.has_encoder(Sequence)
        dataset = Dataset.of(rows.matrix, rows.target, rows.weights, seed_from(self.random_state), None, has_kmers)
        folds, links = linked_folds(rows, dataset, features if self.rows_are_independent else None, groups, times)
        self.notes_ += notes.of_folds(folds, links, has_times=times is not None)
        if features is not None and self.rows_are_independent:
            dataset = tune_embedding_weight(features, rows.matrix, dataset, folds, self._probe(), metric, self.notes_)
        candidates, dataset = self._adapt(candidates, rows, dataset, folds, deadline)
        candidates = [with_factors_by_column(model, self.params, features) for model in candidates]
        models = eligible_candidates(candidates, self.params or {}, dataset, features, rows.tables)
        has_text = features is None or features.has_encoder(SparseEncoder) or not self.rows_are_independent
        halving = SuccessiveHalving(models, dataset, folds, metric, deadline, has_text, rows.validation is not None)
        return Job(rows, links, halving)

    def refit(self, job: Job) -> None:
        """Calibrate the winner, fit it to all rows, and shrink it if there is a `max_size`."""
        halving, selection = job.halving, job.selection
        if selection is None:
            space, params = self.untuned(halving)
            shortlist, self.estimator_ = {space: params}, fit_with_params(halving.models[space], params, space.dataset)
        else:
            shortlist = shortlist_of(halving, selection)
            self._calibrate_and_fit(job, selection)
        job.validate()
        if self.max_size:
            ran_out = selection is not None and selection.ran_out
            shrink(self, halving, shortlist, ran_out, job.rows.tables, partial(self._recalibrate, job))
        self.notes_ += self.estimator_.fit_notes()

    def _calibrate_and_fit(self, job: Job, selection: Selection) -> None:
        last_fit, scores = LastFit.of(job.halving, selection), [job.halving.out_of_fold_scores(selection)]

        def calibrate() -> None:
            self.calibrate_winner(job, selection.winner, scores.pop())
            selection.drop_scores()

        if self._calibration_needs_estimator:
            self.estimator_, fraction = last_fit.run()
            calibrate()
        else:
            at_once = 1 if np.isfinite(job.halving.deadline) else last_fit.space.dataset.fits_at_once
            steps: list[Callable[[], Any]] = [calibrate, last_fit.run]
            self.estimator_, fraction = run_all(operator.call, steps, at_once)[1]
        self.after_fit(job.rows)
        self.notes_ += notes.of_budget(fraction)

    def untuned(self, halving: SuccessiveHalving) -> tuple[SearchSpace, Params]:
        """The family to take where no row can be held out, with its usual parameters."""
        noun = "label" if self._calibration_needs_estimator else "class"
        warn(f"No row can be held out, so nothing was tuned or calibrated. Add more rows of each {noun}.")
        space = max(halving.models, key=lambda space: halving.models[space].family.is_softmax)
        self.notes_.append(f"Took {space.described(space.default_params)}, since no row could be held out.")
        return space, space.default_params

    def calibrate_winner(
        self, job: Job, trial: Trial, scores: OutOfFoldScores, usual: OutOfFoldScores | None = None
    ) -> None:
        """Keep the leaderboard, and calibrate on `scores`. If a later fit gave those, `trial` gave the `usual` ones."""
        assert job.selection is not None
        self.leaderboard_ = job.selection.leaderboard()
        self.notes_ += notes.of_selection(job.selection, self.leaderboard_)
        self._calibrate(job, trial, scores, usual or scores)

    def _recalibrate(self, job: Job, scores: OutOfFoldScores, trial: Trial) -> tuple[str, float, float]:
        """Calibrate a smaller model. Returns a measure's name, and its value before and after."""
        before = self._held_out_score
        self._calibrate(job, trial, scores, scores)
        after = self._held_out_score
        self.after_fit(job.rows)
        job.validate()
        return self._measure, before, after

    def _measure_contrasts(
        self, job: Job, trial: Trial, usual: OutOfFoldScores, first: Estimate, judge: Callable[[OutOfFoldScores], Any]
    ) -> list[Measured]:
        """Set the estimates: the `first`, and one for each other kind of new row."""
        fraction = job.selection.fraction if job.selection else 1
        measured = list(
            map(ContrastScorer(job.halving, fraction, trial, usual, judge, first.metric).measure, job.links.contrasts)
        )
        self.estimates_ = all_estimates(first, measured)
        return measured

    def _note_calibration(self, lines: list[str]) -> None:
        self.notes_ = [line for line in self.notes_ if line not in self.calibration_notes_] + lines
        self.calibration_notes_ = lines

    @property
    def _search_metric(self) -> str:
        raise NotImplementedError

    @property
    def _held_out_score(self) -> float:
        raise NotImplementedError

    def _probe(self) -> Any:
        """A fast linear model, by which the weight of embeddings is chosen."""
        raise NotImplementedError

    def _adapt(
        self, candidates: list[Any], rows: Featurized, dataset: Dataset, folds: Folds, deadline: float
    ) -> tuple[list[Any], Dataset]:
        """Any further work on the folds before the search. Returns the candidates and the rows to search with."""
        return candidates, dataset

    def _calibrate(self, job: Job, trial: Trial, scores: OutOfFoldScores, usual: OutOfFoldScores) -> None:
        """Set all that comes from held-out `scores`: the calibration, its notes, and the estimates."""
        raise NotImplementedError

    def after_fit(self, rows: Featurized) -> None:
        """Whatever of the calibration needs the fitted estimator."""
