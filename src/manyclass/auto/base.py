"""The automatic job, for any kind of label: featurise, select, calibrate and refit.

Out-of-fold scores are computed once, and serve the selection, the calibration, the estimates, the report and the audit.
"""

import contextlib
import copy
import operator
import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from manyclass.auto import notes, retraining
from manyclass.auto.budget.preparing import rows_in_time
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.column_checks import check_learnable
from manyclass.auto.compression.shrinking import shortlist_of, shrink
from manyclass.auto.dependence.estimating import ContrastScorer, Measured, Scorer, all_estimates
from manyclass.auto.dependence.links import linked_folds
from manyclass.auto.featurized import Featurized
from manyclass.auto.job import Job
from manyclass.auto.selection.candidates import eligible_candidates, search_spaces, with_factors_by_column
from manyclass.auto.selection.feature_weights import tune_embedding_weight, with_embedding_scales
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.auto.selection.last_fit import LastFit
from manyclass.auto.selection.result import Selection
from manyclass.auto.summary import model_name
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import Estimator
from manyclass.core.folds import Folds
from manyclass.core.model import Input
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.validation import as_scipy, rows_for, seed_from
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.data.table import Column, Table
from manyclass.decision.estimate import Estimate
from manyclass.decision.trained_rows import TrainedRows
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.features.tabular.column_types import ENCODERS, ID
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.meta.blend.model import members_of
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Trial
from manyclass.models.base import Learner
from manyclass.models.linear.svm import LinearSVM
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.runtime.pipeline import InputSchema, PipelineModel
from manyclass.utils import progress
from manyclass.utils.errors import InputError, collecting_warnings, warn
from manyclass.utils.memory import give_back
from manyclass.utils.threads import partway, run_all

_BEFORE_SHRINKING = 0.45  # of the time left; shrinking takes at least three more fits


class AutoEstimator(Estimator, PipelineModel):
    """What the estimators that take whole tables share: the input, and its features."""

    _fitted_attribute = "estimator_"
    features_: TableFeatures | None
    params: dict[str, Any] | None
    types: dict[str, str] | None
    embeddings: str | os.PathLike[str] | None
    prompt: str | None
    like: PipelineModel | None = None  # during a fit, the model whose columns and choices it takes
    schedule: Schedule | None = None  # during a fit, if its caller keeps the time

    def models_to_try(self) -> list[Learner]:
        """The unfitted models to choose from. Raises `InputError` for a family or a parameter that does not exist."""
        raise NotImplementedError

    @contextlib.contextmanager
    def following(self, old: PipelineModel | None) -> Iterator[None]:
        """Let a fit take the columns and the choices of `old`, if there is one, and then note what changed."""
        self.like = old
        try:
            yield
        finally:
            del self.like
        if old is not None:
            self.notes_ += (lines := retraining.changes(old, self))
            self.brief_notes_ += tuple(lines)

    @contextlib.contextmanager
    def keeping_to(self, schedule: Schedule | None) -> Iterator[None]:
        """Let a fit keep to this schedule, in place of a budget that starts with it."""
        self.schedule = schedule
        try:
            yield
        finally:
            del self.schedule

    def fit(self, X: Input, y: Input, sample_weight: Input = None, groups: Input = None) -> Self:
        """The subclass's `fit_rows`, for rows that come from no file."""
        return self.fit_rows(X, y, sample_weight, groups)

    def validate(self, X: Input, reset: bool = False) -> Input:
        return rows_for(self, X, reset=False) if self.features_ is None else PipelineModel.validate(self, X)

    def matrix(self, X: Input, is_raw: bool | None = None) -> Matrix:
        return as_scipy(super().matrix(X, is_raw))  # another library's classifier may lie within ours

    def _table(self, X: Input) -> Table:
        table = with_lists_spread(table_of(X), self.types)
        return table if self.like is None else retraining.with_old_columns(table, self.like, self.types or {})

    def _start(self, y: Input, schema: InputSchema | None) -> None:
        """Forget an earlier fit's notes, and keep the roles of the file's columns."""
        name = getattr(y, "name", None)
        name, n_rows = name if isinstance(name, str) else None, len(y) if hasattr(y, "__len__") else 0
        self.input_schema_ = replace(schema or InputSchema(), label_name=name, n_rows=n_rows)
        self.notes_, self.calibration_notes_ = [], []

    def _unfitted_features(self) -> TableFeatures:
        return TableFeatures(types=self.types, embeddings=self.embeddings, prompt=self.prompt, n_jobs=self.n_jobs)

    def _fit_features(
        self,
        table: Table,
        weights: np.ndarray,
        weigh: Callable[[np.ndarray], np.ndarray] | None = None,
        text_settings: Callable[[Column], Params] | None = None,
        counters: Collection[str] = (),
    ) -> tuple[Table, Matrix, np.ndarray]:
        """Type the columns and fit the features. Returns the table with its vectors, its matrix, and the usable rows.

        A row whose image cannot be read gets no weight, unless `weigh` makes other weights of the usable rows' marks.
        The `counters` are ids, unless they are given a type or there is nothing else to learn from.
        """
        features = self._unfitted_features()
        check_learnable(table if weights.all() else table.take(np.flatnonzero(weights)), self.types)
        table, types = features.set_output(transform="default").type_columns(table, weights)
        ids = set(counters) - {own.name for name in self.types or {} if (own := table.find(str(name))) is not None}
        without_ids = [ID if name in ids else kind for name, kind in zip(table.names, types, strict=True)]
        types = without_ids if set(without_ids) & set(ENCODERS) else types
        used = [column for column, kind in zip(table.columns, types, strict=True) if kind in ENCODERS]
        is_usable = ~unusable_rows(Table(used, table.has_names))
        if not weights[is_usable].any():
            raise InputError("None of the images can be read. Check their paths.")
        progress.report("Building features")
        if self.like is not None:
            text_settings = partial(retraining.text_settings, self.like)
        matrix = features.fit_encode(table, types, weigh(is_usable) if weigh else weights * is_usable, text_settings)
        give_back(0 if features.is_sparse_ else matrix.size)
        self.keep_features(features, n_skipped=int(np.count_nonzero(~is_usable)))
        return table, matrix, is_usable

    def keep_features(self, features: TableFeatures, n_skipped: int = 0) -> None:
        """Keep fitted features, and begin the notes with what they read."""
        self._forget("feature_names_in_")
        if self.like is not None:  # its types were given only for this fit, and would take room in the file
            self.types = features.types = getattr(self.like, "types", None)
        self.features_, self.n_features_in_ = features, features.n_features_in_
        self.notes_ = notes.of_features(features, n_skipped)
        if hasattr(features, "feature_names_in_"):
            self.feature_names_in_ = features.feature_names_in_


class SelectingEstimator(AutoEstimator):
    """Chooses among families on held-out rows. A subclass featurises its rows, and says how to calibrate."""

    _calibration_needs_estimator: ClassVar[bool] = False  # or else it can run beside the last fit
    _blends: ClassVar[bool] = False
    _may_sample: ClassVar[bool] = True  # whether a budget may leave rows out
    _measure: ClassVar = "accuracy", "accuracy_"  # the held-out score that shrinking reports: its name and attribute
    rows_are_independent = True
    metric: str
    max_size: float | None
    budget: float | None
    trained_rows_: TrainedRows | None
    estimates_: list[Estimate]
    leaderboard_: Leaderboard | None

    @property
    def _part_budget(self) -> float:
        return 0.1 * (self.max_size or np.inf)

    def deadline(self) -> float:
        """When the fit must end, by `time.monotonic`. Without a schedule, it is taken to start now."""
        return self.schedule.deadline if self.schedule else time.monotonic() + (self.budget or np.inf)

    def _featurize(self, rows: Featurized) -> Featurized:
        """Fit the features, begin the notes, and return the rows with their matrix."""
        raise NotImplementedError

    def _featurize_in_time(self, rows: Featurized, schedule: Schedule) -> Featurized:
        """`_featurize` all the rows, or the sample that a budget leaves time for."""
        if not (self.budget and self._may_sample):
            return self._featurize(rows)
        n_rows, effort = np.count_nonzero(rows.weights), 1 / _BEFORE_SHRINKING if self.max_size else 1
        seed = seed_from(self.random_state)
        rows = rows_in_time(rows, self._unfitted_features(), self.rehearse, schedule, seed, effort)
        n_sampled, rows = np.count_nonzero(rows.weights), self._featurize(rows)
        if n_sampled < n_rows:
            is_encoded = self.features_ is not None and self.embeddings is not None
            self.notes_.insert(1, notes.of_sample(int(n_sampled), int(n_rows), is_encoded))
        return rows

    def rehearse(self, rows: Featurized) -> None:
        """Have a copy do the work that precedes the search, so that it can be timed. Faults are left for later."""
        other = copy.copy(self)
        with collecting_warnings(), contextlib.suppress(InputError):
            rows = other._featurize(rows)  # noqa: SLF001
            other.digests(rows.data)
            dataset = Dataset.of(rows.matrix, rows.target, rows.weights, 0, None)
            linked_folds(rows, dataset, other.features_ if self.rows_are_independent else None)

    def select(self, candidates: list[Learner], rows: Featurized, deadline: float) -> Job:
        """Run successive halving over the `candidates` that suit the rows."""
        self.estimates_, self.leaderboard_, self.brief_notes_ = [], None, (self.notes_[0], " ".join(self.notes_[1:]))
        candidates = candidates if self.like is None else retraining.chosen_models(self.like, self)
        fitted_by = partway(deadline, _BEFORE_SHRINKING) if self.max_size else deadline
        job = self._plan(candidates, rows, fitted_by)
        job.deadline = deadline
        if job.halving.folds.numbers:
            job.selection = job.halving.run() if self.like is None else job.halving.repeat(self.like.estimator_)
        return job

    def _keep_digests(self, digests: np.ndarray, rows: Featurized) -> None:
        """Remember the training rows, so that `calibrate` can tell them from fresh ones."""
        are_chance, size_budget = not rows.keep_copies_together, self._part_budget / 4
        self.trained_rows_ = TrainedRows(digests[rows.weights > 0], are_chance, size_budget)

    def _plan(self, candidates: list[Learner], rows: Featurized, deadline: float) -> Job:
        """Make the folds, settle the features' weights on them, and give each eligible candidate its search space."""
        features, metric = self.features_, self._search_metric
        has_kmers = features is not None and features.has_encoder(Sequence)
        dataset = Dataset.of(rows.matrix, rows.target, rows.weights, seed_from(self.random_state), None, has_kmers)
        folds, links = linked_folds(rows, dataset, features if self.rows_are_independent else None)
        self.notes_ += notes.of_folds(folds, links, has_times=rows.times is not None)
        if features is not None and self.like is not None and self.like.features_ is not None:
            dataset = with_embedding_scales(self.like.features_, features, rows.matrix, dataset)
        elif features is not None and self.rows_are_independent:
            facts = dataset, folds, self._probe(), metric, deadline
            dataset = tune_embedding_weight(features, rows.matrix, *facts, self.notes_)
        candidates, dataset = self._adapt(candidates, rows, dataset, folds, deadline)
        candidates = [with_factors_by_column(model, self.params, features) for model in candidates]
        if self.like is None:
            candidates = eligible_candidates(candidates, self.params or {}, dataset, features)
        models = search_spaces(candidates, dataset, features, rows.tables)
        has_text = features is None or features.has_encoder(SparseEncoder) or not self.rows_are_independent
        halving = SuccessiveHalving(models, dataset, folds, metric, deadline, has_text, rows.validation is not None)
        halving.blends = self._blends and rows.is_in_memory and self.rows_are_independent
        return Job(rows, links, halving)

    def refit(self, job: Job) -> None:
        """Calibrate the winner, fit it to all rows, and shrink it if there is a `max_size`."""
        halving, selection = job.halving, job.selection
        if selection is None:
            space, params = self.untuned(halving)
            shortlist, self.estimator_ = {space: params}, halving.fitted(space, params)
        else:
            shortlist = shortlist_of(halving, selection)
            self._calibrate_and_fit(job, selection)
        job.validate()
        verb = "Chose" if self.like is None else "Without a search, fitted"
        self.brief_notes_ += (f"{verb} {model_name(self)}.", *notes.of_budget(job.fraction, selection))
        if self.max_size:
            halving.go_on(job.deadline, job.fraction)
            shrink(self, self.max_size, job, shortlist, partial(self._recalibrate, job))
            self.brief_notes_ += (self.notes_[-1],)
        self.notes_ += [line for member, _ in members_of(self.estimator_) for line in member.fit_notes()]  # type: ignore[attr-defined]

    def _calibrate_and_fit(self, job: Job, selection: Selection) -> None:
        """Calibrate on the winner's out-of-fold scores and fit it to all rows, side by side where that is possible."""
        job.halving.expect_finish(selection, n_further=sum(len(own.folds.numbers) for own in job.links.contrasts))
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
        self._after_fit(job.rows)
        job.fraction = fraction
        self.notes_ += notes.of_budget(fraction, selection)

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
        name, attribute = self._measure
        before = getattr(self, attribute) or 0.0
        self._calibrate(job, trial, scores, scores)
        after = getattr(self, attribute)
        self._after_fit(job.rows)
        job.validate()
        return name, before, after

    def _measure_contrasts(
        self, job: Job, trial: Trial, usual: OutOfFoldScores, first: Estimate, scorer: Scorer
    ) -> list[Measured]:
        """Set the estimates: the `first`, and one for each other kind of new row."""
        measured = list(map(ContrastScorer(job, trial, usual, scorer, first.metric).measure, job.links.contrasts))
        self.estimates_ = all_estimates(first, measured)
        return measured

    def _note_calibration(self, lines: list[str]) -> None:
        """Put these lines in place of the notes on any earlier calibration."""
        self.notes_ = [line for line in self.notes_ if line not in self.calibration_notes_] + lines
        self.calibration_notes_ = lines

    @property
    def _search_metric(self) -> str:
        return self.metric

    def _probe(self) -> Learner:
        """A fast linear model, by which the weight of embeddings is chosen."""
        return LinearSVM()

    def _adapt(
        self, candidates: list[Learner], rows: Featurized, dataset: Dataset, folds: Folds, deadline: float
    ) -> tuple[list[Learner], Dataset]:
        """Any further work on the folds before the search. Returns the candidates and the rows to search with."""
        return candidates, dataset

    def _calibrate(self, job: Job, trial: Trial, scores: OutOfFoldScores, usual: OutOfFoldScores) -> None:
        """Set all that comes from held-out `scores`: the calibration, its notes, and the estimates."""
        raise NotImplementedError

    def _after_fit(self, rows: Featurized) -> None:
        """Finish whatever of the calibration needs the fitted estimator."""
