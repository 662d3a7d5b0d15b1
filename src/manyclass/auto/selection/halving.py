"""Successive halving: families are tuned on samples that grow fourfold, and the finalists are blended.

A family drops out when it is far behind, or when its forecast work is out of proportion to its chance.
"""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from manyclass.auto.selection.blending import BlendSpace, blend_of
from manyclass.auto.selection.effort import Effort
from manyclass.auto.selection.result import CandidateResult, Selection
from manyclass.core.folds import Folds
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.meta.blend.model import Blend
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import (
    MAX_SCORES,
    Params,
    Search,
    SearchSpace,
    Trial,
    calibration_folds,
    enough_folds,
)
from manyclass.models.base import Learner
from manyclass.models.family import family_of, innermost
from manyclass.models.model import ClassifierModel
from manyclass.utils import progress
from manyclass.utils.memory import give_back
from manyclass.utils.threads import OutOfTime, checkpoint, partway, run_all, until

_GROWTH = 4
_FAMILIES_AT_ONCE = 2  # each may hold a kernel's cache
_MIN_SAMPLE, _MIN_A_CLASS = 900, 12
_JUDGED_ROWS = 3000  # in each fold, while only a sample is fitted
_FEW_ROWS = 3000  # up to which the last round uses every fold
_SEARCH_FRACTION = 0.7  # of a budget
_FOR_LEADER, _FOR_ROUND = 0.6, 0.35  # of the search's time left, in a round before the last
_FOR_A_STEP = 0.3  # of the time left, for scoring the winner on more rows
_CALIBRATION_ROWS = 2500  # that are held out whatever the winner costs
_SOLVED = 0.02  # a loss on a sample, which leaves nothing for a slow family to win


@dataclass(eq=False, repr=False)
class SuccessiveHalving:
    """Chooses among `models`, each with its search space, on held-out rows."""

    models: dict[SearchSpace, Learner]
    dataset: Dataset
    folds: Folds
    metric: str
    deadline: float  # by `time.monotonic`
    has_text: bool  # then a family that is not linear is slow, and goes on only while it is clearly ahead
    has_validation: bool = False  # then the rows of the one fold stay out of the last fit too
    search_folds: Folds | None = None  # to choose on, if not the `folds` that calibrate
    blends: bool = False

    @cached_property
    def stop(self) -> float:
        """When the search must end."""
        return partway(self.deadline, _SEARCH_FRACTION)

    def go_on(self, deadline: float, fraction: float) -> None:
        """Give later fits a new deadline, and only this `fraction` of the rows."""
        self.deadline, self.weights = deadline, self.sample(fraction)
        vars(self).pop("stop", None)

    @cached_property
    def effort(self) -> Effort:
        return Effort(self.models, self._n_rows)

    def run(self) -> Selection:
        """Run a search on each sample in turn, until the last or the deadline."""
        results, ran_out, too_slow = dict[SearchSpace, CandidateResult](), False, list[SearchSpace]()
        waiting = self._waiting()
        running = [space for space in self.models if space not in waiting]
        for rounds_left, fraction in reversed(list(enumerate(self._fractions(running)))):
            if waiting and not rounds_left and all(own.trial.loss > _SOLVED for own in results.values()):
                running = [own for own in self.models if own in (*running, *waiting)]
            hints = {space: own.trial.params for space, own in results.items()}
            too_slow += [own for own in running if not self.effort.is_in_proportion(own, fraction, hints.get(own))]
            running = [own for own in running if own not in too_slow] or running[:1]
            before, search = dict(results), self._search(fraction, running)
            self._expect_search(search, running, fraction, waiting)
            stops = self._stops(len(running), is_last=not rounds_left)
            finished = self._explore(search, {own: hints.get(own) for own in running}, before, stops)
            ran_out |= len(finished) < len(running)
            if not finished and before:
                break
            if not search.trials:  # however short the budget, there must be a model
                search.attempt(running[0], [running[0].default_params])
            last_search, reached = search, fraction
            for space in finished or running[:1]:
                results[space] = CandidateResult(search.best(tried := search.trials_of(space)), fraction, tried)
            if not finished:
                break
            running = self._survivors(search, [results[own].trial for own in finished], rounds_left)
            if not any(self.are_linear([own]) for own in running):
                self.dataset.design.forget_forms()
            give_back(self.dataset.design.n_entries)
        finalists = self._without_doubtful_selection(
            last_search, [own for own in results.values() if own.fraction == reached]
        )
        if self.blends and reached == 1 and not ran_out and (blend := self._blend(last_search, finalists)):
            last_search.record([blend])
            finalists.append(results.setdefault(blend.space, CandidateResult(blend, reached, [blend])))
        winner = self._winner(last_search, finalists)
        return self._on_more_rows(Selection(winner, results, last_search, reached, ran_out, too_slow))

    def _on_more_rows(self, selection: Selection) -> Selection:
        """Score the winner of a search that was cut short on larger samples, while that leaves time for the last fit.

        Otherwise a model of many rows would get the calibration and the estimate of one that had few.
        """
        least = _GROWTH  # the first fits did work that is needed only once, so their time is no guide
        while (fraction := selection.fraction) < 1:
            trial, now = selection.winner, time.monotonic()
            seconds = _FOR_A_STEP * max(self.deadline - now, 0)
            times = seconds / (trial.seconds * len(selection.search.splits) + 1e-9)
            larger = min(fraction * max(times ** (1 / trial.space.growth), least * (times > 0.5)), 1)
            if larger < min(2 * fraction, 1):
                break
            search, least = self._search(larger, [trial.space]), 0
            try:
                with until(now + 1.5 * seconds):
                    (trial,), _ = search.attempt(trial.space, [trial.params])
            except OutOfTime:
                break
            results = selection.results | {trial.space: CandidateResult(trial, larger, [trial])}
            selection = replace(selection, winner=trial, results=results, search=search, fraction=larger)
        return selection

    def repeat(self, chosen: ClassifierModel) -> Selection:
        """In place of a search, score the `models` as they are: one, or the members of the blend `chosen`."""
        (space, *others), search = self.models, self._search(1.0, list(self.models))
        if isinstance(chosen, Blend) and len(self.models) == len(chosen.members_):
            members = {own: own.default_params for own in (space, *others)}
            space = BlendSpace("blend", space.dataset, space.scorer, {}, members, chosen.weights_, chosen.temperatures_)
        trials, _ = search.attempt(space, [space.default_params])
        return Selection(trials[0], {space: CandidateResult(trials[0], 1.0, trials)}, search, 1.0, False, [])

    def _expect_search(
        self, search: Search, running: list[SearchSpace], fraction: float, waiting: list[SearchSpace]
    ) -> None:
        """Forecast the time left, as a round begins. The linear and strong families are taken to go on."""
        families = {space: family_of(self.models[space]) for space in (*running, *waiting)}
        lasting = [space for space, own in families.items() if own.is_linear or own.is_strong] or running
        now, later = (self.effort.of_search(*own) for own in ((running, fraction), (lasting, 1.0)))
        self._expect(1e-9 * (now * len(search.splits) + later * (1 + (fraction < 1))))

    def expect_finish(self, selection: Selection, n_further: int) -> None:
        """Forecast the time left from that of a fold, for the last fit and `n_further` fits besides the folds'."""
        n_folds = len(self._calibration_folds(selection)) - len(selection.search.splits)
        self._expect(selection.winner.seconds * (max(n_folds, 0) + n_further + 1.25))

    def _expect(self, seconds: float) -> None:
        progress.expect(min(seconds, self.deadline - time.monotonic()))

    def _waiting(self) -> list[SearchSpace]:
        """The families that join only on all rows. Under a budget, or beside a text, each must earn that."""
        if self.has_text or np.isfinite(self.deadline):
            return []
        is_alone = len(self.models) == 1
        families = {space: family_of(model) for space, model in self.models.items()}
        return [space for space, own in families.items() if own.needs_many_rows or (is_alone and own.is_strong)]

    def _blend(self, search: Search, finalists: list[CandidateResult]) -> Trial | None:
        """The best blend of the finalists. Linear models are so alike that only their best takes part."""
        trials = [own.trial for own in finalists if not self.are_linear([own.trial.space])]
        if linear := [own.trial for own in finalists if own.trial not in trials]:
            trials.append(min(linear, key=lambda trial: trial.loss))
        with contextlib.suppress(OutOfTime), until(self.stop):
            return blend_of(search, trials, [self.effort.work(own.space, own.params).predict for own in trials])
        return None

    def _calibration_folds(self, selection: Selection) -> list[int]:
        """As many folds as calibration wants; but of a costly winner, only as many as it needs."""
        winner, wanted = selection.winner, calibration_folds(self.folds, self.dataset.target.n_classes)
        if self.folds.are_given or self.are_linear([winner.space]):
            return wanted
        cheap = len(selection.search.splits) + int(self.effort.further_folds(winner.space, winner.params))
        return wanted[: max(len(enough_folds(self.folds, _CALIBRATION_ROWS)), cheap)]

    def out_of_fold_scores(self, selection: Selection) -> OutOfFoldScores:
        """The winner's scores on the folds that calibrate, as far as time allows."""
        with contextlib.suppress(OutOfTime), until(self.stop):
            if not selection.ran_out:
                return selection.search.complete(selection.winner, self.folds, len(self._calibration_folds(selection)))
        return selection.winner.held_out

    def fitted(self, space: SearchSpace, params: Params, fraction: float = 1.0) -> Any:  # noqa: ANN401 (or a `Blend`)
        """The model of a space, fitted with `params` to this fraction of the rows."""
        if fraction >= 1 and not self.has_validation and (model := space.resumed(params)) is not None:
            return model
        if not isinstance(space, BlendSpace):
            dataset = space.training_set(self.sample(fraction), params)
            return fit_with_params(clone(self.models[space]), params, dataset)
        members = run_all(lambda own: self.fitted(*own, fraction), space.members.items(), self.dataset.fits_at_once)
        return Blend(members, space.weights, space.temperatures)

    def are_linear(self, spaces: Iterable[SearchSpace]) -> bool:
        return all(family_of(self.models.get(space)).is_linear for space in spaces)

    def _winner(self, search: Search, finalists: list[CandidateResult]) -> Trial:
        """The best trial. Among many families one leads by a standard error through luck alone, so it takes two.

        A linear model, being the smallest and fastest, gives way only to one that is ahead on the metric, and beyond
        noise either there or in log-loss; or, on a table, to one that is far better in log-loss.
        """
        linear = [trial for result in finalists for trial in result.tried if self.are_linear([trial.space])]
        others = [result.trial for result in finalists if not self.are_linear([result.trial.space])]
        if not linear or not others:
            return search.best(linear) if linear else search.best(others, errors=2)
        favourite = search.best(linear)
        best = search.best([favourite, *others], errors=2)
        is_ahead = best.score(self.metric) > max(trial.score(self.metric) for trial in linear)
        errors = 1 if is_ahead else np.inf if self.has_text else 2
        is_surer = (favourite.loss - best.loss) / errors > search.noise(best, favourite, "loss")
        return best if is_surer or search.leads(best, favourite, errors=2) else favourite

    def _without_doubtful_selection(self, search: Search, finalists: list[CandidateResult]) -> list[CandidateResult]:
        """Drop an L1 model unless it is far ahead, as it is where few features matter. A small lead is luck."""
        keeping = [own for own in finalists if not getattr(self.models[own.trial.space], "l1_ratio", 0)]
        rivals = [own.trial for own in keeping if not self.models[own.trial.space].family.selects_features]
        return [own for own in finalists if own in keeping or all(search.leads(own.trial, one, 2) for one in rivals)]

    @property
    def _n_rows(self) -> int:
        """The number of different rows to fit to. The latest rows, or validation rows, are a small part of them."""
        folds = self.search_folds or self.folds
        is_whole = folds.barred_from is None and len(folds.numbers) > 1
        return int(folds.distinct.sum() if is_whole else np.count_nonzero(self.weights))

    def _fractions(self, running: list[SearchSpace]) -> list[float]:
        """The fraction of the rows in each round, largest first. Linear models need samples only if time is short."""
        min_rows, fractions = max(_MIN_SAMPLE, _MIN_A_CLASS * self.dataset.target.n_classes), [1.0]
        if np.isfinite(self.deadline) or not self.are_linear(running):
            while self._n_rows * fractions[-1] >= _GROWTH * min_rows:
                fractions.append(fractions[-1] / _GROWTH)
        return fractions

    @cached_property
    def _joins_at(self) -> np.ndarray:
        """For each row, the least fraction at which a sample has it."""
        dataset, joins_at = self.dataset, np.zeros(len(self.dataset.weights))
        members = np.flatnonzero(dataset.weights)
        fold_of = (self.search_folds or self.folds).of_row
        joins_at[members] = dataset.target.sample_keys(fold_of, members, dataset.design.keys(), dataset.seed)
        return joins_at

    @cached_property
    def weights(self) -> np.ndarray:
        """The rows' weights in the last fit."""
        return self.folds.fit_weights(0, self.dataset.weights) if self.has_validation else self.dataset.weights

    def sample(self, fraction: float) -> np.ndarray:
        """The rows' weights, with zero for those outside a sample of this `fraction`."""
        return self.weights if fraction >= 1 else np.where(self._joins_at < fraction, self.weights, 0)

    def _search(self, fraction: float, running: list[SearchSpace]) -> Search:
        """The search of one round. Small samples are judged on a few rows, and cheap last rounds on every fold."""
        folds = self.search_folds or self.folds
        if fraction < 1:
            n_judged = min(_JUDGED_ROWS, MAX_SCORES / self.dataset.target.n_classes)
            is_judged = self._joins_at < n_judged / folds.distinct.max()
            return Search(folds, self.sample(fraction), self.metric, is_judged)
        is_slow = self.are_linear(running) or self.has_text or np.isfinite(self.deadline)
        is_thorough = folds.are_given or (self._n_rows <= _FEW_ROWS and not is_slow)
        return Search.bounded(folds, self.dataset.weights, self.metric, self.dataset.target.n_classes, is_thorough)

    def _stops(self, n_running: int, is_last: bool) -> list[float]:
        """When each family must end its part of a round, so that slow ones leave time for the later rounds."""
        left = self.stop - (now := time.monotonic())
        fractions = [1] * n_running if is_last else [_FOR_LEADER] + [_FOR_ROUND] * (n_running - 1)
        return [now + fraction * left for fraction in fractions]

    def _explore(
        self,
        search: Search,
        hints: dict[SearchSpace, Params | None],
        before: dict[SearchSpace, CandidateResult],
        stops: list[float],
    ) -> list[SearchSpace]:
        """Tune each family, and return those that finish by their `stops`. One that plainly cannot does not start."""
        running = list(hints)
        if np.isinf(self.stop):
            search.explore_together(hints, min(_FAMILIES_AT_ONCE, *(own.dataset.fits_at_once for own in running)))
            return running
        for count, (space, stop) in enumerate(zip(running, stops, strict=True)):
            try:
                with until(stop - (before[space].trial.seconds * _GROWTH**space.growth if space in before else 0)):
                    checkpoint()
                with until(stop):
                    space.explore(search, hints[space])
            except OutOfTime:
                return running[:count]
        return running

    def _survivors(self, search: Search, trials: list[Trial], rounds_left: int) -> list[SearchSpace]:
        """The families that go on: the strong ones, and any that is near enough to win or to be blended."""
        families = {trial: family_of(self.models[trial.space]) for trial in trials}
        if self.has_text and (linear := [trial for trial in trials if self.are_linear([trial.space])]):
            favourite = search.best(linear)
            spared = [trial for trial, own in families.items() if own.is_linear or own.is_strong or own.is_requested]
            trials = [own for own in trials if own in spared or search.leads(own, favourite, errors=2)]
        leader, best = max(trials, key=lambda trial: trial.score(self.metric)), min(trials, key=lambda own: own.loss)
        reach = search.reach(best) * rounds_left**0.5

        def goes_on(trial: Trial) -> bool:
            if trial is leader or families[trial].is_requested or (families[trial].is_strong and not self.has_text):
                return True
            factor = 1 if search.leads(leader, trial, errors=1) else 2
            return trial.loss <= best.loss + factor * max(reach, search.noise(trial, best, "loss"))

        going = list(filter(goes_on, trials))
        # Under a budget, only the first few may get their turn.
        return [own.space for own in (going if np.isinf(self.deadline) else sorted(going, key=lambda own: own.loss))]


def fit_with_params(model: Learner, params: Params, dataset: Dataset) -> Learner:
    """Set `params` on the model, fit it to the dataset, and return it."""
    innermost(model).set_params(**params)
    model.fit_dataset(params, dataset)
    return model
