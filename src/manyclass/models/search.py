"""Choosing a model's settings on held-out rows. A `Family` says what to try; the `Search` tries it and keeps score."""

import copy
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat, takewhile
from typing import Any, NamedTuple, Self

import numpy as np

from manyclass.compute import progress
from manyclass.compute.threads import checkpoint, run_all, waiting
from manyclass.core.folds import Folds
from manyclass.core.held_out import HeldOut
from manyclass.core.outcomes import paired_noise
from manyclass.models.training import Training

METRICS = ("accuracy", "macro_f1", "log_loss")
MATERIAL = 0.005  # a relative change of the loss

Setting = dict[str, Any]

_SEARCH_ROWS = 1500  # enough held-out rows to rank settings
_MOST_ROWS, MOST_SCORES = 50_000, 25_000_000  # past either, more folds would not sharpen the calibration


class Split(NamedTuple):
    """Fit to the rows that have `weights`, and score `rows`."""

    fold: int
    weights: np.ndarray
    rows: np.ndarray

    def held_out(self, scores: np.ndarray, margins: np.ndarray | None = None) -> HeldOut:
        return HeldOut(self.rows, np.full(len(self.rows), self.fold), scores.astype(np.float32), margins)


@dataclass(frozen=True, eq=False)
class Family:
    """A model with everything fixed but its `Setting`, of which there is only one unless a subclass explores more."""

    name: str
    training: Training
    judge: Callable[[HeldOut], Any]  # gives `Outcomes` or `Errors`
    untuned: Setting

    growth = 1.0  # the time of a fit goes with this power of the rows
    one_standard_error = False

    def explore(self, search: "Search", hint: Setting | None) -> None:
        """`hint` is what did best on fewer rows."""
        search.attempt(self, [self.untuned])

    def score(self, split: Split, settings: list[Setting], start: Any) -> tuple[list[HeldOut], Any]:
        """For each setting. Also returns whatever would speed the next fit to this split, as its `start`."""
        raise NotImplementedError

    def score_all(self, splits: list[Split], settings: list[Setting], starts: Any) -> list[tuple[list[HeldOut], Any]]:
        """A fold starts only from its own earlier fit, so it never learns of its held-out rows."""
        tasks = zip(splits, starts or repeat(None), strict=False)
        return run_all(lambda task: self.score(task[0], settings, task[1]), tasks, self.training.fits_at_once)

    def score_once(self, splits: list[Split], setting: Setting) -> list[HeldOut]:
        """Where no further fit will want a start."""
        return [parts[0] for parts, _ in self.score_all(splits, [setting], None)]

    def freedom(self, setting: Setting) -> Any:
        """Sorts settings from the simplest model up."""
        return tuple(setting.values())

    def described(self, setting: Setting) -> str:
        return f"{self.name} with {spelled(setting)}" if setting else self.name


@dataclass(frozen=True, eq=False)
class Grid(Family):
    """`settings`, simplest first, are scored together, since one fit serves them all."""

    settings: list[Setting]
    scores: Callable[[Split, list[Setting]], Iterator[np.ndarray]]

    def explore(self, search: "Search", hint: Setting | None) -> None:
        cells = len(self.settings) * search.n_rows * self.training.target.n_classes
        search.attempt(self, self.settings[:: -(-cells // (8 * MOST_SCORES))])

    def score(self, split: Split, settings: list[Setting], start: Any) -> tuple[list[HeldOut], Any]:
        return [split.held_out(scores) for scores in self.scores(split, settings)], None

    def freedom(self, setting: Setting) -> Any:
        return self.settings.index(setting)


def spelled(setting: Setting) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in setting.items())


@dataclass(frozen=True, eq=False)
class Trial:
    family: Family
    setting: Setting
    held_out: HeldOut
    outcomes: Any
    seconds: float  # for each fold

    @cached_property
    def loss(self) -> float:
        """For classes, the log-loss."""
        return float(np.average(self.outcomes.losses(), weights=self.outcomes.weights))

    @cached_property
    def standard_error(self) -> float:
        weights = self.outcomes.weights
        variance = np.average((self.outcomes.losses() - self.loss) ** 2, weights=weights)
        return float(np.sqrt(variance * min(weights.mean(), 1) / weights.sum()))

    def merit(self, metric: str) -> float:
        return -self.loss if metric.endswith("loss") else float(getattr(self.outcomes, metric)())


class Search:
    def __init__(
        self,
        folds: Folds,
        weights: np.ndarray,
        metric: str,
        scored: np.ndarray | None = None,
        is_thorough: bool = False,
    ) -> None:
        """`weights` are zero outside the sample to fit to. `scored` marks the rows to judge by, if not all. A
        thorough search uses every fold."""
        self.folds, self.weights, self.metric, self._scored = folds, weights, metric, scored
        self.splits = [self._split(fold) for fold in enough_folds(folds, np.inf if is_thorough else _SEARCH_ROWS)]
        self.n_rows = sum(len(split.rows) for split in self.splits)
        self._tried: dict[Family, list[Trial]] = {}
        self._explored: dict[Family, threading.Event] = {}

    @property
    def trials(self) -> list[Trial]:
        return [trial for own in self._tried.values() for trial in own]

    def afresh(self) -> Self:
        """On the same splits, with no trial yet."""
        other = copy.copy(self)
        other._tried, other._explored = {}, {}
        return other

    def explore_together(self, hints: dict[Family, Setting | None], at_once: int) -> None:
        """With the result of exploring the families one after another."""
        self._tried = {family: [] for family in hints}
        self._explored = {family: threading.Event() for family in hints}

        def explore(family: Family) -> None:
            try:
                family.explore(self, hints[family])
            finally:
                self._explored[family].set()

        run_all(explore, hints, at_once)

    def rivals_of(self, family: Family) -> Iterator[Trial]:
        """All the trials of the families before it."""
        for earlier in takewhile(lambda other: other is not family, list(self._tried)):
            if (explored := self._explored.get(earlier)) and not explored.is_set():
                with waiting():
                    explored.wait()
            yield from self._tried[earlier]

    @classmethod
    def bounded(cls, folds: Folds, weights: np.ndarray, metric: str, n_classes: int, is_thorough: bool = False) -> Self:
        """With thousands of classes even one fold has too many scores, so only some of its rows are judged."""
        share = MOST_SCORES / n_classes / np.isin(folds.of_row, enough_folds(folds, _SEARCH_ROWS)).sum()
        scored = None if share >= 1 else np.random.default_rng(0).random(len(weights)) < share
        return cls(folds, weights, metric, scored, is_thorough)

    def _split(self, fold: int) -> Split:
        rows = self.folds.held_out(fold)
        rows = rows if self._scored is None else rows[self._scored[rows]]
        return Split(fold, self.folds.fit_weights(fold, self.weights), rows)

    def attempt(self, family: Family, settings: list[Setting], starts: Any = None) -> tuple[list[Trial], list[Any]]:
        checkpoint()
        progress.report(f"Trying {family.name if isinstance(family, Grid) else family.described(settings[-1])}")
        started = time.monotonic()
        parts, starts = zip(*family.score_all(self.splits, settings, starts), strict=True)
        seconds, trials = (time.monotonic() - started) / len(self.splits), []
        for setting, of_folds in zip(settings, zip(*parts, strict=True), strict=True):
            held_out = HeldOut.joined(list(of_folds))
            trials.append(Trial(family, setting, held_out, family.judge(held_out), seconds))
        self._tried[family] = [old for old in self._tried.get(family, []) if old.setting not in settings] + trials
        return trials, list(starts)

    def trials_of(self, family: Family) -> list[Trial]:
        """From the simplest model up."""
        return sorted(self._tried.get(family, []), key=lambda trial: family.freedom(trial.setting))

    def best(self, trials: Sequence[Trial], errors: float = 1) -> Trial:
        """The best by the metric. Accuracy and F1 are noisy, so within some standard `errors` the loss decides; and
        where that is level too, the simpler model does."""
        leader = max(trials, key=lambda trial: (trial.merit(self.metric), -trial.loss))
        tied: Sequence[Trial] = [trial for trial in trials if not self.clearly_beats(leader, trial, errors)]
        best = min(tied, key=lambda trial: trial.loss)
        if best.family.one_standard_error:
            tied, slack = trials, best.standard_error
        else:
            slack = 0 if self.metric.endswith("loss") else MATERIAL * best.loss
        level = [trial for trial in tied if trial.family is best.family and trial.loss <= best.loss + slack]
        return min(level, key=lambda trial: best.family.freedom(trial.setting))

    def complete(self, trial: Trial, n_classes: int, folds: Folds | None = None) -> HeldOut:
        """The trial's scores on as many folds as calibration wants: of the search's own, or of other `folds`."""
        if folds is not None and folds is not self.folds:
            other = Search(folds, self.weights, self.metric, self._scored)
            held_out = HeldOut.joined(trial.family.score_once(other.splits, trial.setting))
            return other.complete(replace(trial, held_out=held_out), n_classes)
        wanted = calibration_folds(self.folds, n_classes)
        splits = [self._split(fold) for fold in wanted[len(self.splits) :]]
        progress.report("Scoring the other held-out folds")
        return HeldOut.joined([trial.held_out, *(trial.family.score_once(splits, trial.setting) if splits else [])])

    def score_fold(self, trial: Trial, fold: int) -> HeldOut:
        progress.report(f"Scoring fold {fold + 1}")
        return trial.family.score_once([self._split(fold)], trial.setting)[0]

    def gains_on(self, trial: Trial, others: Sequence[Trial]) -> bool:
        if trial.loss < (1 - MATERIAL) * min(other.loss for other in others):
            return True
        return self.clearly_beats(trial, max(others, key=lambda other: other.merit(self.metric)))

    def clearly_beats(self, trial: Trial, other: Trial, errors: float = 1) -> bool:
        return not self.metric.endswith("loss") and self.leads(trial, other, errors)

    def leads(self, trial: Trial, other: Trial, errors: float) -> bool:
        # A lead of one row is exactly one standard error, and rounding must not decide whether that counts.
        lead = trial.merit(self.metric) - other.merit(self.metric)
        return bool(lead > 1.001 * errors * self.noise(trial, other, self.metric))

    def noise(self, trial: Trial, other: Trial, metric: str) -> float:
        """The standard error of the difference in merit."""
        weights, ours, theirs = trial.outcomes.weights, trial.outcomes, other.outcomes
        gaps = ours.losses() - theirs.losses() if metric.endswith("loss") else ours.correct != theirs.correct
        return paired_noise(gaps, weights)


def enough_folds(folds: Folds, rows: float) -> list[int]:
    return folds.numbers[: int(np.searchsorted(np.cumsum(folds.distinct[folds.numbers]), rows)) + 1]


def calibration_folds(folds: Folds, n_classes: int) -> list[int]:
    return enough_folds(folds, min(_MOST_ROWS, MOST_SCORES / n_classes))


def calibration_rows(weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Of fresh rows, as many of those with weight as there is room to score."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[: MOST_SCORES // n_classes])


def tuned(family: Family, groups: Any, metric: str) -> tuple[Setting, np.ndarray]:
    """The best setting, and a row of values and held-out merit for each one tried."""
    folds = family.training.folds(groups)
    if not folds.numbers:
        return family.untuned, np.zeros((0, len(family.untuned) + 1))
    search = Search.bounded(folds, family.training.weights, metric, family.training.target.n_classes)
    family.explore(search, None)
    trials = search.trials_of(family)
    curve = np.array([(*trial.setting.values(), abs(trial.merit(metric))) for trial in trials], np.float64)
    return search.best(trials).setting, curve
