"""The race: families are tuned on samples that grow fourfold, and one that cannot catch the leader drops out."""

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from manyclass.core.folds import Folds
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.meta.hierarchical.estimator import Hierarchical
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import MAX_SCORES, Params, Search, SearchSpace, Trial
from manyclass.models.ensemble.base import Ensemble
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.linear.base import LinearModel
from manyclass.utils import progress
from manyclass.utils.threads import OutOfTime, checkpoint, run_all, until

_GROWTH = 4
_FAMILIES_AT_ONCE = 2  # each may hold a kernel's cache
_MIN_SAMPLE, _MIN_A_CLASS = 900, 12
_JUDGED_ROWS = 3000  # in each fold, while only a sample is fitted
_CHEAP_WORK = 1e11  # of a kernel fit, under which the last round uses every fold
_SEARCH_SHARE = 0.7  # of a budget


class CandidateResult(NamedTuple):
    """A family's best in the last round that it ran, which had this `share` of the rows."""

    trial: Trial
    share: float
    tried: list[Trial]


@dataclass(eq=False, repr=False)
class SuccessiveHalving:
    models: dict[SearchSpace, Any]
    dataset: Dataset
    folds: Folds
    metric: str
    deadline: float  # by `time.monotonic`
    has_text: bool  # then a family that is not linear is slow, and goes on only while it is clearly ahead
    has_validation: bool = False  # then the rows of the one fold stay out of the last fit too
    search_folds: Folds | None = None  # to choose on, if not the `folds` that calibrate
    # Set by `choose`:
    stop: float = field(init=False)  # when the search must end
    ran_out: bool = field(init=False)
    search: Search = field(init=False)  # of the last round, which had this `share` of the rows
    share: float = field(init=False)
    results: dict[SearchSpace, CandidateResult] = field(init=False)
    winner: Trial = field(init=False)

    def held_out(self) -> OutOfFoldScores:
        """The winner's scores, for as many folds as calibration wants and time allows."""
        with contextlib.suppress(OutOfTime), until(self.stop):
            if not self.ran_out:
                return self.search.complete(self.winner, self.dataset.target.n_classes, self.folds)
        return self.winner.held_out

    def choose(self) -> None:
        self.results, self.ran_out = dict[SearchSpace, CandidateResult](), False
        stop = self.stop = time.monotonic() + _SEARCH_SHARE * (self.deadline - time.monotonic())
        running = list(self.models)
        for rounds_left, share in reversed(list(enumerate(self._shares()))):
            before, search = dict(self.results), self._search(share, running)
            finished = self._explore(search, running, stop)
            if not finished and before:
                break
            if not search.trials:  # however short the budget, there must be a model
                search.attempt(running[0], [running[0].default_params])
            self.search, self.share = search, share
            for space in finished or running[:1]:
                self.results[space] = CandidateResult(search.best(tried := search.trials_of(space)), share, tried)
            if self.ran_out:
                break
            running = self._survivors(running, before, rounds_left)
        self.winner = self._winner([result for result in self.results.values() if result.share == self.share])

    def _winner(self, finalists: list[CandidateResult]) -> Trial:
        """Among many families one will lead by a standard error through luck alone, so it takes two. And a linear
        model, being the smallest and quickest, gives way only to one that is ahead on the metric, and beyond noise
        either there or in log-loss."""
        finalists = self._without_doubtful_selection(finalists)
        linear = [trial for result in finalists for trial in result.tried if self.are_linear([trial.space])]
        others = [result.trial for result in finalists if not self.are_linear([result.trial.space])]
        if not linear or not others:
            return self.search.best(linear) if linear else self.search.best(others, errors=2)
        favourite = self.search.best(linear)
        best = self.search.best([favourite, *others], errors=2)
        is_ahead = best.merit(self.metric) > max(trial.merit(self.metric) for trial in linear)
        is_surer = favourite.loss - best.loss > self.search.noise(best, favourite, "loss")
        return best if (is_ahead and is_surer) or self.search.leads(best, favourite, errors=2) else favourite

    def _without_doubtful_selection(self, finalists: list[CandidateResult]) -> list[CandidateResult]:
        """A model that drops features is far ahead where that suits. A small lead comes from its many trials."""
        keeping = [own for own in finalists if not getattr(self.models[own.trial.space], "l1_ratio", 0)]
        # An ensemble of trees selects features too, so it need not be beaten by as much.
        rivals = [own for own in keeping if not isinstance(self.models[own.trial.space], Ensemble)]

        def leads_all(result: CandidateResult) -> bool:
            return all(self.search.leads(result.trial, other.trial, errors=2) for other in rivals)

        return [own for own in finalists if own in keeping or leads_all(own)]

    @property
    def _n_rows(self) -> int:
        """The different rows to fit to. The latest rows, or validation rows, are a small part of them."""
        folds = self.search_folds or self.folds
        is_whole = folds.barred_from is None and len(folds.numbers) > 1
        return int(folds.distinct.sum() if is_whole else np.count_nonzero(self.weights))

    def _shares(self) -> list[float]:
        """From all the rows down. Linear models are quick, and gain nothing from samples unless time is short."""
        least, shares = max(_MIN_SAMPLE, _MIN_A_CLASS * self.dataset.target.n_classes), [1.0]
        if np.isfinite(self.deadline) or not self.are_linear(self.models):
            while self._n_rows * shares[-1] >= _GROWTH * least:
                shares.append(shares[-1] / _GROWTH)
        return shares

    def are_linear(self, spaces: Iterable[SearchSpace]) -> bool:
        models = (self.models[space] for space in spaces)
        return all(isinstance(innermost(model), LinearModel | LabelTree | Hierarchical) for model in models)

    @cached_property
    def _joins_at(self) -> np.ndarray:
        dataset, joins_at = self.dataset, np.zeros(len(self.dataset.weights))
        members = np.flatnonzero(dataset.weights)
        keys = dataset.design.keys()
        joins_at[members] = dataset.target.sample_shares(
            (self.search_folds or self.folds).of_row, members, keys, dataset.seed
        )
        return joins_at

    @cached_property
    def weights(self) -> np.ndarray:
        """Those of the last fit."""
        return self.folds.fit_weights(0, self.dataset.weights) if self.has_validation else self.dataset.weights

    def sample(self, share: float) -> np.ndarray:
        return self.weights if share >= 1 else np.where(self._joins_at < share, self.weights, 0)

    def _search(self, share: float, running: list[SearchSpace]) -> Search:
        folds = self.search_folds or self.folds
        if share < 1:
            n_judged = min(_JUDGED_ROWS, MAX_SCORES / self.dataset.target.n_classes)
            is_judged = self._joins_at < n_judged / folds.distinct.max()
            return Search(folds, self.sample(share), self.metric, is_judged)
        work_a_cell = 32 + self.dataset.design.n_features + 10 * self.dataset.target.n_classes
        is_cheap = float(self._n_rows) ** 2 * work_a_cell < _CHEAP_WORK
        is_thorough = is_cheap and not (self.are_linear(running) or self.has_text or np.isfinite(self.deadline))
        return Search.bounded(folds, self.dataset.weights, self.metric, self.dataset.target.n_classes, is_thorough)

    def _explore(self, search: Search, running: list[SearchSpace], stop: float) -> list[SearchSpace]:
        """Those that finish in time. One that plainly could not does not start."""
        if np.isinf(stop):
            hints = {space: own.trial.params if (own := self.results.get(space)) else None for space in running}
            search.explore_together(hints, min(_FAMILIES_AT_ONCE, *(own.dataset.fits_at_once for own in running)))
            return running
        for count, space in enumerate(running):
            last = self.results.get(space)
            try:
                with until(stop - (last.trial.seconds * _GROWTH**space.growth if last else 0)):
                    checkpoint()
                with until(stop):
                    space.explore(search, last.trial.params if last else None)
            except OutOfTime:
                self.ran_out = True
                return running[:count]
        return running

    def _survivors(
        self, running: list[SearchSpace], before: dict[SearchSpace, CandidateResult], rounds_left: int
    ) -> list[SearchSpace]:
        """The leader first. The others are credited with their whole pace of learning, and the leader with half."""
        trials = {space: self.results[space].trial for space in running}
        if self.has_text and (linear := [trials[space] for space in running if self.are_linear([space])]):
            favourite = self.search.best(linear)
            running = [
                space
                for space in running
                if trials[space] in linear or self.search.leads(trials[space], favourite, errors=2)
            ]
        leader, *others = sorted(running, key=lambda space: -trials[space].merit(self.metric))

        def shortfall(trial: Trial) -> float:
            return trial.loss if self.metric.endswith("loss") else 1 - trial.merit(self.metric)

        def forecast(space: SearchSpace, rounds: float) -> float:
            earlier = shortfall(before[space].trial) if space in before else 2 * shortfall(trials[space])
            return shortfall(trials[space]) * min(shortfall(trials[space]) / (earlier or 1), 1) ** rounds

        bar = forecast(leader, rounds_left / 2)
        margins = {space: 2 * self.search.noise(trials[leader], trials[space], self.metric) for space in others}
        return [leader, *(space for space in others if forecast(space, rounds_left) <= bar + margins[space])]

    def finish(self, calibrate: Callable[[OutOfFoldScores], Any]) -> tuple[Any, float]:
        """The winner, and the share of the rows that it was fitted to. Meanwhile `calibrate` is given its scores."""
        slowest = max(trial.seconds for trial in self.results[self.winner.space].tried)
        last_fit = _LastFit(self, self.winner.space, self.winner.params, slowest)

        scores = [self.held_out()]

        def calibrate_and_end() -> None:
            calibrate(scores.pop())
            del self.winner, self.results, self.search  # on one thread, the fit then has the room of all the scores

        at_once = 1 if np.isfinite(self.deadline) else last_fit.space.dataset.fits_at_once
        jobs: list[Callable[[], Any]] = [calibrate_and_end, last_fit.run]
        return run_all(lambda job: job(), jobs, at_once)[1]


class _LastFit(NamedTuple):
    halving: SuccessiveHalving
    space: SearchSpace
    params: Params
    slowest: float  # the seconds of a fold

    def run(self) -> tuple[Any, float]:
        """The model, and its share of the rows: all, or as many as there is time for."""
        share = self.halving.share
        if share == 1 or self._affordable(0.8 * share, self.slowest) > 1:
            return self._fitted(1), 1
        started = time.monotonic()
        model = self._fitted(share)
        with contextlib.suppress(OutOfTime), until(self.halving.deadline):
            while share < 1:
                larger = min(self._affordable(share, time.monotonic() - started), 1)
                if larger < min(1.5 * share, 1):
                    break
                started = time.monotonic()
                model, share = self._fitted(larger), larger
        return model, share

    def _fitted(self, share: float) -> Any:
        progress.report("Fitting on all rows" if share >= 1 else f"Fitting on {share:.0%} of the rows")
        dataset = replace(self.space.dataset, weights=self.halving.sample(share))
        return fit_with_params(clone(self.halving.models[self.space]), self.params, dataset)

    def _affordable(self, share: float, seconds: float) -> float:
        """The share that could be fitted by the deadline, if this one took so many seconds."""
        left = max(self.halving.deadline - time.monotonic(), 0)
        return share * (left / (1.3 * seconds + 1e-9)) ** (1 / self.space.growth)


def innermost(model: Any) -> Any:
    """The estimator whose parameters are searched."""
    return model if getattr(model, "estimator", None) is None else model.estimator


def fit_with_params(model: Any, params: dict[str, Any], dataset: Dataset) -> Any:
    """Fitted, and with the setting among its parameters."""
    innermost(model).set_params(**params)
    model.fit_dataset(params, dataset)
    return model
