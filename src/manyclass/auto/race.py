"""The race: families are tuned on samples that grow fourfold, and one that cannot catch the leader drops out."""

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from manyclass.compute import progress
from manyclass.compute.threads import OutOfTime, checkpoint, run_all, until
from manyclass.core.folds import Folds
from manyclass.core.held_out import HeldOut
from manyclass.models.ensemble.base import Ensemble
from manyclass.models.label_tree import LabelTree
from manyclass.models.linear import LinearModel
from manyclass.models.search import MOST_SCORES, Family, Search, Setting, Trial
from manyclass.models.training import Training
from manyclass.strategies.hierarchical import Hierarchical

_GROWTH = 4
_FAMILIES_AT_ONCE = 2  # each may hold a kernel's cache
_LEAST_SAMPLE, _LEAST_A_CLASS = 900, 12
_JUDGED_ROWS = 3000  # in each fold, while only a sample is fitted
_CHEAP_WORK = 1e11  # of a kernel fit, under which the last round uses every fold
_SEARCH_SHARE = 0.7  # of a budget


class Standing(NamedTuple):
    """A family's best in the last round that it ran, which had this `share` of the rows."""

    trial: Trial
    share: float
    tried: list[Trial]


@dataclass(eq=False, repr=False)
class Race:
    models: dict[Family, Any]
    training: Training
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
    standings: dict[Family, Standing] = field(init=False)
    winner: Trial = field(init=False)

    def held_out(self) -> HeldOut:
        """The winner's scores, for as many folds as calibration wants and time allows."""
        with contextlib.suppress(OutOfTime), until(self.stop):
            if not self.ran_out:
                return self.search.complete(self.winner, self.training.target.n_classes, self.folds)
        return self.winner.held_out

    def choose(self) -> None:
        self.standings, self.ran_out = dict[Family, Standing](), False
        stop = self.stop = time.monotonic() + _SEARCH_SHARE * (self.deadline - time.monotonic())
        running = list(self.models)
        for rounds_left, share in reversed(list(enumerate(self._shares()))):
            before, search = dict(self.standings), self._search(share, running)
            finished = self._explore(search, running, stop)
            if not finished and before:
                break
            if not search.trials:  # however short the budget, there must be a model
                search.attempt(running[0], [running[0].untuned])
            self.search, self.share = search, share
            for family in finished or running[:1]:
                self.standings[family] = Standing(search.best(tried := search.trials_of(family)), share, tried)
            if self.ran_out:
                break
            running = self._survivors(running, before, rounds_left)
        self.winner = self._winner([standing for standing in self.standings.values() if standing.share == self.share])

    def _winner(self, finalists: list[Standing]) -> Trial:
        """Among many families one will lead by a standard error through luck alone, so it takes two. And a linear
        model, being the smallest and quickest, gives way only to one that is ahead on the metric, and beyond noise
        either there or in log-loss."""
        finalists = self._without_doubtful_selection(finalists)
        linear = [trial for standing in finalists for trial in standing.tried if self.are_linear([trial.family])]
        others = [standing.trial for standing in finalists if not self.are_linear([standing.trial.family])]
        if not linear or not others:
            return self.search.best(linear) if linear else self.search.best(others, errors=2)
        favourite = self.search.best(linear)
        best = self.search.best([favourite, *others], errors=2)
        is_ahead = best.merit(self.metric) > max(trial.merit(self.metric) for trial in linear)
        is_surer = favourite.loss - best.loss > self.search.noise(best, favourite, "loss")
        return best if (is_ahead and is_surer) or self.search.leads(best, favourite, errors=2) else favourite

    def _without_doubtful_selection(self, finalists: list[Standing]) -> list[Standing]:
        """A model that drops features is far ahead where that suits. A small lead comes from its many trials."""
        keeping = [own for own in finalists if not getattr(self.models[own.trial.family], "l1_ratio", 0)]
        # An ensemble of trees selects features too, so it need not be beaten by as much.
        rivals = [own for own in keeping if not isinstance(self.models[own.trial.family], Ensemble)]

        def leads_all(standing: Standing) -> bool:
            return all(self.search.leads(standing.trial, other.trial, errors=2) for other in rivals)

        return [own for own in finalists if own in keeping or leads_all(own)]

    @property
    def _n_rows(self) -> int:
        """The different rows to fit to. The latest rows, or validation rows, are a small part of them."""
        folds = self.search_folds or self.folds
        is_whole = folds.barred_from is None and len(folds.numbers) > 1
        return int(folds.distinct.sum() if is_whole else np.count_nonzero(self.weights))

    def _shares(self) -> list[float]:
        """From all the rows down. Linear models are quick, and gain nothing from samples unless time is short."""
        least, shares = max(_LEAST_SAMPLE, _LEAST_A_CLASS * self.training.target.n_classes), [1.0]
        if np.isfinite(self.deadline) or not self.are_linear(self.models):
            while self._n_rows * shares[-1] >= _GROWTH * least:
                shares.append(shares[-1] / _GROWTH)
        return shares

    def are_linear(self, families: Iterable[Family]) -> bool:
        models = (self.models[family] for family in families)
        return all(isinstance(innermost(model), LinearModel | LabelTree | Hierarchical) for model in models)

    @cached_property
    def _joins_at(self) -> np.ndarray:
        training, joins_at = self.training, np.zeros(len(self.training.weights))
        members = np.flatnonzero(training.weights)
        keys = training.design.keys()
        joins_at[members] = training.target.sample_shares(
            (self.search_folds or self.folds).of_row, members, keys, training.seed
        )
        return joins_at

    @cached_property
    def weights(self) -> np.ndarray:
        """Those of the last fit."""
        return self.folds.fit_weights(0, self.training.weights) if self.has_validation else self.training.weights

    def sample(self, share: float) -> np.ndarray:
        return self.weights if share >= 1 else np.where(self._joins_at < share, self.weights, 0)

    def _search(self, share: float, running: list[Family]) -> Search:
        folds = self.search_folds or self.folds
        if share < 1:
            n_judged = min(_JUDGED_ROWS, MOST_SCORES / self.training.target.n_classes)
            is_judged = self._joins_at < n_judged / folds.distinct.max()
            return Search(folds, self.sample(share), self.metric, is_judged)
        work_a_cell = 32 + self.training.design.n_features + 10 * self.training.target.n_classes
        is_cheap = float(self._n_rows) ** 2 * work_a_cell < _CHEAP_WORK
        is_thorough = is_cheap and not (self.are_linear(running) or self.has_text or np.isfinite(self.deadline))
        return Search.bounded(folds, self.training.weights, self.metric, self.training.target.n_classes, is_thorough)

    def _explore(self, search: Search, running: list[Family], stop: float) -> list[Family]:
        """Those that finish in time. One that plainly could not does not start."""
        if np.isinf(stop):
            hints = {family: own.trial.setting if (own := self.standings.get(family)) else None for family in running}
            search.explore_together(hints, min(_FAMILIES_AT_ONCE, *(own.training.fits_at_once for own in running)))
            return running
        for count, family in enumerate(running):
            last = self.standings.get(family)
            try:
                with until(stop - (last.trial.seconds * _GROWTH**family.growth if last else 0)):
                    checkpoint()
                with until(stop):
                    family.explore(search, last.trial.setting if last else None)
            except OutOfTime:
                self.ran_out = True
                return running[:count]
        return running

    def _survivors(self, running: list[Family], before: dict[Family, Standing], rounds_left: int) -> list[Family]:
        """The leader first. The others are credited with their whole pace of learning, and the leader with half."""
        trials = {family: self.standings[family].trial for family in running}
        if self.has_text and (linear := [trials[family] for family in running if self.are_linear([family])]):
            favourite = self.search.best(linear)
            running = [
                family
                for family in running
                if trials[family] in linear or self.search.leads(trials[family], favourite, errors=2)
            ]
        leader, *others = sorted(running, key=lambda family: -trials[family].merit(self.metric))

        def shortfall(trial: Trial) -> float:
            return trial.loss if self.metric.endswith("loss") else 1 - trial.merit(self.metric)

        def forecast(family: Family, rounds: float) -> float:
            earlier = shortfall(before[family].trial) if family in before else 2 * shortfall(trials[family])
            return shortfall(trials[family]) * min(shortfall(trials[family]) / (earlier or 1), 1) ** rounds

        bar = forecast(leader, rounds_left / 2)
        margins = {family: 2 * self.search.noise(trials[leader], trials[family], self.metric) for family in others}
        return [leader, *(family for family in others if forecast(family, rounds_left) <= bar + margins[family])]

    def finish(self, calibrate: Callable[[HeldOut], Any]) -> tuple[Any, float]:
        """The winner, and the share of the rows that it was fitted to. Meanwhile `calibrate` is given its scores."""
        slowest = max(trial.seconds for trial in self.standings[self.winner.family].tried)
        last_fit = _LastFit(self, self.winner.family, self.winner.setting, slowest)

        scores = [self.held_out()]

        def calibrate_and_end() -> None:
            calibrate(scores.pop())
            del self.winner, self.standings, self.search  # on one thread, the fit then has the room of all the scores

        at_once = 1 if np.isfinite(self.deadline) else last_fit.family.training.fits_at_once
        jobs: list[Callable[[], Any]] = [calibrate_and_end, last_fit.run]
        return run_all(lambda job: job(), jobs, at_once)[1]


class _LastFit(NamedTuple):
    race: Race
    family: Family
    setting: Setting
    slowest: float  # the seconds of a fold

    def run(self) -> tuple[Any, float]:
        """The model, and its share of the rows: all, or as many as there is time for."""
        share = self.race.share
        if share == 1 or self._affordable(0.8 * share, self.slowest) > 1:
            return self._fitted(1), 1
        started = time.monotonic()
        model = self._fitted(share)
        with contextlib.suppress(OutOfTime), until(self.race.deadline):
            while share < 1:
                larger = min(self._affordable(share, time.monotonic() - started), 1)
                if larger < min(1.5 * share, 1):
                    break
                started = time.monotonic()
                model, share = self._fitted(larger), larger
        return model, share

    def _fitted(self, share: float) -> Any:
        progress.report("Fitting on all rows" if share >= 1 else f"Fitting on {share:.0%} of the rows")
        training = replace(self.family.training, weights=self.race.sample(share))
        return with_setting(clone(self.race.models[self.family]), self.setting, training)

    def _affordable(self, share: float, seconds: float) -> float:
        """The share that could be fitted by the deadline, if this one took so many seconds."""
        left = max(self.race.deadline - time.monotonic(), 0)
        return share * (left / (1.3 * seconds + 1e-9)) ** (1 / self.family.growth)


def innermost(model: Any) -> Any:
    """The estimator whose parameters are searched."""
    return model if getattr(model, "estimator", None) is None else model.estimator


def with_setting(model: Any, setting: dict[str, Any], training: Training) -> Any:
    """Fitted, and with the setting among its parameters."""
    innermost(model).set_params(**setting)
    model._fit_with(setting, training)
    return model
