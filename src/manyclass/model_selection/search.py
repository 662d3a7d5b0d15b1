"""Choosing hyper-parameters on held-out rows. A `SearchSpace` says what to try, and a `Search` scores it."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat, takewhile
from typing import Any, NamedTuple, Self

import numpy as np

from manyclass.core.folds import Folds
from manyclass.core.model import Input
from manyclass.core.outcomes import OutOfFoldScores, paired_noise
from manyclass.model_selection.dataset import Dataset
from manyclass.utils import progress
from manyclass.utils.threads import checkpoint, run_all, waiting

MATERIAL = 0.005  # a relative change of the loss

Params = dict[str, Any]
Starts = Sequence[object] | None  # for each split, what its last fit left to warm-start the next

_NEAR_LOSS, _NEAR_SKILL = 0.25, 0.2  # fractions of a loss, and of how far it is below that of guessing
_SEARCH_ROWS = 1500  # enough held-out rows to rank settings
_GRID_SCORES = 30_000_000  # of all the settings of a grid
MAX_JUDGED_ROWS = 50_000  # more would not sharpen the calibration or the estimates
MAX_SCORES = 25_000_000  # rows times classes that are held in memory


class Split(NamedTuple):
    """Fit to the rows that have `weights`, and score `rows`, which may be just a sample of the fold's."""

    fold: int
    weights: np.ndarray
    rows: np.ndarray
    is_sample: bool = False

    def held_out(self, scores: np.ndarray, margins: np.ndarray | None = None) -> OutOfFoldScores:
        return OutOfFoldScores(self.rows, np.full(len(self.rows), self.fold), scores.astype(np.float32), margins)


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """A model with everything fixed but its `Params`, of which there is only one unless a subclass explores more."""

    name: str
    dataset: Dataset
    scorer: Callable[[OutOfFoldScores], Any]  # gives `Outcomes` or `Errors`
    default_params: Params

    growth = 1.0  # the time of a fit goes with this power of the rows
    one_standard_error = False

    def explore(self, search: "Search", hint: Params | None) -> None:
        """Have `search` attempt each choice worth trying. `hint` is what did best on fewer rows."""
        search.attempt(self, [self.default_params])

    def score(self, split: Split, settings: list[Params], start: object) -> tuple[list[OutOfFoldScores], object]:
        """The split's held-out scores for each of `settings`, and a warm start for its next fit."""
        raise NotImplementedError

    def score_all(
        self, splits: list[Split], settings: list[Params], starts: Starts
    ) -> list[tuple[list[OutOfFoldScores], object]]:
        """`score` for each split. A fold starts only from its own fit, so it never learns of its held-out rows."""
        tasks = zip(splits, starts or repeat(None), strict=False)
        return run_all(lambda task: self.score(task[0], settings, task[1]), tasks, self.dataset.fits_at_once)

    def score_once(self, splits: list[Split], params: Params) -> list[OutOfFoldScores]:
        """Each split's held-out scores, where no further fit will want a warm start."""
        return [parts[0] for parts, _ in self.score_all(splits, [params], None)]

    def training_set(self, weights: np.ndarray, params: Params) -> Dataset:
        """What a model with `params` is fitted to, if the rows have these `weights`."""
        return replace(self.dataset, weights=weights)

    def resumed(self, params: Params) -> Any:  # noqa: ANN401 (a `Learner`, which lies in a layer above)
        """The model for all rows, if a fold's fit can go on to become it, which is quicker than a new one."""
        return None

    def complexity(self, params: Params) -> tuple[float, ...]:
        """A key that sorts parameters from the simplest model up."""
        return tuple(params.values())

    def described(self, params: Params) -> str:
        return f"{self.name} with {format_params(params)}" if params else self.name


GridScores = Callable[[Split, list[Params]], Iterator[np.ndarray]]  # of a fold, for each of those parameters


@dataclass(frozen=True, eq=False)
class GridSpace(SearchSpace):
    """A space whose `settings`, simplest first, are scored together, since one fit serves them all."""

    settings: list[Params]
    scores: GridScores

    def explore(self, search: "Search", hint: Params | None) -> None:
        cells = len(self.settings) * search.n_rows * self.dataset.target.n_classes
        step = -(-cells // _GRID_SCORES)
        first = self.settings.index(own) % step if (own := hint or self.default_params) in self.settings else 0
        search.attempt(self, self.settings[first::step])

    def score(self, split: Split, settings: list[Params], start: object) -> tuple[list[OutOfFoldScores], object]:
        return [split.held_out(scores) for scores in self.scores(split, settings)], None

    def complexity(self, params: Params) -> tuple[float, ...]:
        return (self.settings.index(params),)


def format_params(params: Params) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in params.items())


@dataclass(frozen=True, eq=False)
class Trial:
    """One choice of parameters, and how it fared on the held-out rows."""

    space: SearchSpace
    params: Params
    held_out: OutOfFoldScores
    outcomes: Any
    seconds: float  # for each fold

    @cached_property
    def loss(self) -> float:
        """The mean held-out loss: for classes, the log-loss."""
        return float(np.average(self.outcomes.losses(), weights=self.outcomes.weights))

    @cached_property
    def standard_error(self) -> float:
        weights = self.outcomes.weights
        variance = np.average((self.outcomes.losses() - self.loss) ** 2, weights=weights)
        return float(np.sqrt(variance * min(weights.mean(), 1) / weights.sum()))

    def score(self, metric: str) -> float:
        """Its score by `metric`, where higher is better."""
        return -self.loss if metric.endswith("loss") else float(getattr(self.outcomes, metric)())


class Search:
    """The trials of one or more spaces on the same splits, and the rules that compare them."""

    def __init__(
        self,
        folds: Folds,
        weights: np.ndarray,
        metric: str,
        scored: np.ndarray | None = None,
        is_thorough: bool = False,
    ) -> None:
        """`weights` are zero outside the sample to fit to. `scored` marks the rows to score, if not all. A
        thorough search uses every fold.
        """
        self.folds, self.weights, self.metric, self._scored = folds, weights, metric, scored
        self.splits = [self.split(fold) for fold in enough_folds(folds, np.inf if is_thorough else _SEARCH_ROWS)]
        self.n_rows = sum(len(split.rows) for split in self.splits)
        self.forget_trials()

    def forget_trials(self) -> None:
        self._tried: dict[SearchSpace, list[Trial]] = {}
        self._explored: dict[SearchSpace, threading.Event] = {}

    @property
    def trials(self) -> list[Trial]:
        return [trial for own in self._tried.values() for trial in own]

    def explore_together(self, hints: dict[SearchSpace, Params | None], at_once: int) -> None:
        """Explore up to `at_once` spaces at a time, with the same result as one after another."""
        self._tried = {space: [] for space in hints}
        self._explored = {space: threading.Event() for space in hints}

        def explore(space: SearchSpace) -> None:
            try:
                space.explore(self, hints[space])
            finally:
                self._explored[space].set()

        run_all(explore, hints, at_once)

    def rivals_of(self, space: SearchSpace) -> Iterator[Trial]:
        """All the trials of the spaces before this one, once those are explored."""
        for earlier in takewhile(lambda other: other is not space, list(self._tried)):
            if (explored := self._explored.get(earlier)) and not explored.is_set():
                with waiting():
                    explored.wait()
            yield from self._tried[earlier]

    @classmethod
    def bounded(cls, folds: Folds, weights: np.ndarray, metric: str, n_classes: int, is_thorough: bool = False) -> Self:
        """A search that scores only some rows, where with thousands of classes even one fold has too many scores."""
        fraction = MAX_SCORES / n_classes / np.isin(folds.of_row, enough_folds(folds, _SEARCH_ROWS)).sum()
        scored = None if fraction >= 1 else np.random.default_rng(0).random(len(weights)) < fraction
        return cls(folds, weights, metric, scored, is_thorough)

    def split(self, fold: int) -> Split:
        rows = self.folds.held_out(fold)
        scored = rows if self._scored is None else rows[self._scored[rows]]
        return Split(fold, self.folds.fit_weights(fold, self.weights), scored, len(scored) < len(rows))

    def attempt(self, space: SearchSpace, settings: list[Params], starts: Starts = None) -> tuple[list[Trial], Starts]:
        """Score and record each of `settings` on all splits. Also return the splits' warm starts."""
        checkpoint()
        progress.report(f"Trying {space.name if isinstance(space, GridSpace) else space.described(settings[-1])}")
        started = time.monotonic()
        parts, starts = zip(*space.score_all(self.splits, settings, starts), strict=True)
        seconds, trials = (time.monotonic() - started) / len(self.splits), []
        for params, of_folds in zip(settings, zip(*parts, strict=True), strict=True):
            held_out = OutOfFoldScores.joined(list(of_folds))
            trials.append(Trial(space, params, held_out, space.scorer(held_out), seconds))
        self.record(trials)
        return trials, starts

    def record(self, trials: list[Trial]) -> None:
        """Keep these trials of one space, in place of any with the same parameters."""
        space, settings = trials[0].space, [trial.params for trial in trials]
        self._tried[space] = [old for old in self._tried.get(space, []) if old.params not in settings] + trials

    def trials_of(self, space: SearchSpace) -> list[Trial]:
        """The space's trials, from the simplest model up."""
        return sorted(self._tried.get(space, []), key=lambda trial: space.complexity(trial.params))

    def best(self, trials: Sequence[Trial], errors: float = 1) -> Trial:
        """The best by the metric. Accuracy and F1 are noisy, so within some standard `errors` the loss decides; and
        where that is level too, the simpler model does."""
        leader = max(trials, key=lambda trial: (trial.score(self.metric), -trial.loss))
        tied: Sequence[Trial] = [trial for trial in trials if not self.clearly_beats(leader, trial, errors)]
        best = min(tied, key=lambda trial: trial.loss)
        if best.space.one_standard_error:
            tied, slack = trials, best.standard_error
        else:
            slack = 0 if self.metric.endswith("loss") else MATERIAL * best.loss
        level = [trial for trial in tied if trial.space is best.space and trial.loss <= best.loss + slack]
        return min(level, key=lambda trial: best.space.complexity(trial.params))

    def complete(self, trial: Trial, folds: Folds | None = None, max_folds: int | None = None) -> OutOfFoldScores:
        """The trial's scores on as many folds as calibration wants: of the search's own, or of other `folds`."""
        folds = folds or self.folds
        wanted = calibration_folds(folds, trial.space.dataset.target.n_classes)[:max_folds]
        search = self if folds is self.folds else Search(folds, self.weights, self.metric, self._scored)
        known, n_known = ([trial.held_out], len(self.splits)) if search is self else ([], 0)
        splits = list(map(search.split, wanted[n_known:]))
        progress.report("Scoring the other held-out folds")
        return OutOfFoldScores.joined(known + (trial.space.score_once(splits, trial.params) if splits else []))

    def score_fold(self, trial: Trial, fold: int) -> OutOfFoldScores:
        progress.report(f"Scoring fold {fold + 1}")
        return trial.space.score_once([self.split(fold)], trial.params)[0]

    def reach(self, best: Trial) -> float:
        """How far a loss may lie above that of `best`, for its model still to be of use in a blend."""
        return max(min(_NEAR_LOSS * best.loss, _NEAR_SKILL * (best.space.dataset.blind_loss - best.loss)), 0)

    def gains_on(self, trial: Trial, others: Sequence[Trial]) -> bool:
        """Whether it beats all the others: materially in loss, or clearly by the metric."""
        if trial.loss < (1 - MATERIAL) * min(other.loss for other in others):
            return True
        return self.clearly_beats(trial, max(others, key=lambda other: other.score(self.metric)))

    def clearly_beats(self, trial: Trial, other: Trial, errors: float = 1) -> bool:
        return not self.metric.endswith("loss") and self.leads(trial, other, errors)

    def leads(self, trial: Trial, other: Trial, errors: float) -> bool:
        """Whether it is ahead by more than that many standard `errors`."""
        # A lead of one row is exactly one standard error, and rounding must not decide whether that counts.
        lead = trial.score(self.metric) - other.score(self.metric)
        return bool(lead > 1.001 * errors * self.noise(trial, other, self.metric))

    def noise(self, trial: Trial, other: Trial, metric: str) -> float:
        """The standard error of the difference in score."""
        weights, ours, theirs = trial.outcomes.weights, trial.outcomes, other.outcomes
        differences = ours.losses() - theirs.losses() if metric.endswith("loss") else ours.correct != theirs.correct
        return paired_noise(differences, weights)


def enough_folds(folds: Folds, rows: float) -> list[int]:
    """The first folds that together hold out this many distinct rows, or all."""
    return folds.numbers[: int(np.searchsorted(np.cumsum(folds.distinct[folds.numbers]), rows)) + 1]


def calibration_folds(folds: Folds, n_classes: int) -> list[int]:
    return enough_folds(folds, min(MAX_JUDGED_ROWS, MAX_SCORES / n_classes))


def calibration_rows(weights: np.ndarray, n_classes: int, at_least: int = 0) -> np.ndarray:
    """A sample of the rows with weight: as many as have their scores fit in memory, or else `at_least`."""
    count = max(MAX_SCORES // n_classes, at_least)
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:count])


def run_search(space: SearchSpace, groups: Input, metric: str) -> Search | None:
    """Explore one space by cross-validation. Returns None if no row can be held out."""
    if not (folds := space.dataset.folds(groups)).numbers:
        return None
    search = Search.bounded(folds, space.dataset.weights, metric, space.dataset.target.n_classes)
    space.explore(search, None)
    return search


def tune(space: SearchSpace, groups: Input, metric: str) -> tuple[Params, np.ndarray]:
    """The best parameters, and a row of their values and held-out score for each trial."""
    if (search := run_search(space, groups, metric)) is None:
        return space.default_params, np.zeros((0, len(space.default_params) + 1))
    trials = search.trials_of(space)
    curve = np.array([(*trial.params.values(), abs(trial.score(metric))) for trial in trials], np.float64)
    return search.best(trials).params, curve
