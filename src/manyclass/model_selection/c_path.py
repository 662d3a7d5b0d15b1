"""Choosing C: a warm-started walk along the path, which stops once it is past the best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from manyclass.core.outcomes import OutOfFoldScores, RowScorer
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import MATERIAL, Params, Search, SearchSpace, Split, Starts, Trial
from manyclass.utils.threads import run_all

# From a warm start to the split's scores, or a small model's scorer of any rows; and the next start.
PathFit = Callable[[Split, Params, Any], tuple[np.ndarray | RowScorer, Any]]

_MAX_STEPS = 12
_MAX_STEPS_UP_IF_WIDE = 5  # wide rows are separable: past this, C buys next to nothing and costs ever more
_FINE_MARKS = (1, 1.5, 2.2, 3.3, 4.7, 6.8)  # an L1 path changes faster with C
_MAX_FINE_STEPS = 60


@dataclass(frozen=True, eq=False)
class CPath(SearchSpace):
    """A space whose only parameter is C, where each fit to a fold warm-starts the next."""

    fit: PathFit
    is_searched: bool = False
    empty_C: float | None = None  # if given, the search climbs from there, where all weights are zero
    one_standard_error: bool = False
    is_lifted: bool = False  # by a kernel, to features as many as the rows

    def score(self, split: Split, settings: list[Params], start: object) -> tuple[list[OutOfFoldScores], object]:
        (params,) = settings
        found, start = self.fit(split, params, start)
        scores = found(split.rows) if callable(found) else found
        scorers = {split.fold: found} if callable(found) and split.is_sample else {}
        return [replace(split.held_out(self.dataset.target.full_scores(scores)), scorers=scorers)], start

    def score_once(self, splits: list[Split], params: Params) -> list[OutOfFoldScores]:
        """Score the folds, dropping each one's start at once, since it is as large as all the scores."""
        return run_all(lambda split: self.score(split, [params], None)[0][0], splits, self.dataset.fits_at_once)

    def explore(self, search: Search, hint: Params | None) -> None:
        if not self.is_searched:
            super().explore(search, hint)
        elif self.empty_C is None:
            self._walk(search)
        else:
            self._climb(search, self.empty_C)

    def params_at(self, C: float) -> Params:
        """The setting that the walk tries for this C."""
        return self.default_params | {"C": C}

    def _attempt(self, search: Search, C: float, starts: Starts = None) -> tuple[Trial, Starts]:
        (trial,), starts = search.attempt(self, [self.params_at(C)], starts)
        if trial.held_out.scorers:  # each holds a model, and only the winner's will be used
            best = search.best(trials := search.trials_of(self))
            for loser in set(trials) - {best}:
                loser.held_out.scorers.clear()
        return trial, starts

    def _walk(self, search: Search) -> None:
        """Try C in half-decades: upwards from the usual value, and downwards too unless going up helped."""
        first, starts = self._attempt(search, self.default_params["C"])
        trials, is_wide = [first], self.dataset.design.is_sparse or self.is_lifted
        # Dense columns of unequal scale come into play at different C, with flat stretches between.
        steps_up, patience = (_MAX_STEPS_UP_IF_WIDE, 1) if is_wide else (_MAX_STEPS, 2)
        has_gained = False
        for factor, steps in ((10**0.5, steps_up), (10**-0.5, _MAX_STEPS)):
            last, solutions, idle, losses = first, starts, 0, [first.loss]
            for _ in range(steps):
                trial, solutions = self._attempt(search, on_grid(last.params["C"] * factor), solutions)
                idle = 0 if search.gains_on(trial, trials) else idle + 1
                has_gained |= idle == 0
                trials.append(trial)
                losses.append(trial.loss)
                is_past_best = idle == patience or (idle and trial.loss > (1 + MATERIAL) * last.loss)
                if is_past_best or self._cannot_catch(search, trial, -np.diff(losses).clip(max=0)):
                    break
                last = trial
            if (is_wide and has_gained) or min(trial.loss for trial in trials) < (1 - MATERIAL) * first.loss:
                break
        if self.one_standard_error:  # half-decades are too coarse to find where that ends
            last, solutions = min(trials, key=lambda trial: trial.loss), None
            bar = last.loss + last.standard_error
            for _ in range(_MAX_FINE_STEPS // 2):
                C = on_grid(last.params["C"] * 10 ** (-1 / len(_FINE_MARKS)), _FINE_MARKS)
                last, solutions = self._attempt(search, C, solutions)
                if last.loss > bar:
                    break

    def _climb(self, search: Search, empty_C: float) -> None:
        """Try C from the empty model upwards, until two trials are clearly worse, or a decade brings nothing."""
        trials, solutions, idle, worse = list[Trial](), None, 0, 0
        for step in range(_MAX_FINE_STEPS):
            C = on_grid(empty_C * 10 ** (step / len(_FINE_MARKS)), _FINE_MARKS)
            trial, solutions = self._attempt(search, C, solutions)
            if not trials or search.gains_on(trial, trials[: len(trials) - idle]):
                idle = worse = 0
            else:
                idle, worse = idle + 1, worse + (trial.loss > (1 + MATERIAL) * min(other.loss for other in trials))
            trials.append(trial)
            # An elastic net that is mostly ridge gains nothing for some decades.
            if worse == 2 or (idle >= len(_FINE_MARKS) and (idle < step or step >= 4 * len(_FINE_MARKS))):
                break
            # Three decades on, it has come near the ridge, so a rival that it has not passed will stay ahead.
            if step >= 3 * len(_FINE_MARKS) and not all(search.leads(trial, own, 0) for own in search.rivals_of(self)):
                break

    def _cannot_catch(self, search: Search, trial: Trial, gains: np.ndarray) -> bool:
        """Whether a few more steps like the last would still leave another family ahead on both counts."""
        # On wide rows the loss levels off smoothly, so gains that have begun to shrink go on shrinking.
        is_fading = self.dataset.design.is_sparse and len(gains) > 1 and gains[-1] < 0.75 * gains[-2]
        reachable = trial.loss - gains[-1] * (gains[-1] / (gains[-2] - gains[-1]) if is_fading else 3)
        return any(rival.loss < reachable and search.clearly_beats(rival, trial) for rival in search.rivals_of(self))


def usual_C(for_unit_rows: float, dataset: Dataset) -> float:
    """The usual C for rows of this length, on the grid. Medians keep one unscaled column or row from deciding."""
    design, weights = dataset.design, dataset.weights
    members = np.flatnonzero(weights)
    if design.is_sparse:
        sizes, count = design.profile[0][members], 1
    else:
        sample = members[:: max(1, len(members) // 2000)]
        rows = design.rows_at(sample).astype(np.float64)
        rows -= np.average(rows, axis=0, weights=weights[sample])
        sizes = np.average(rows**2, axis=0, weights=weights[sample]) * (np.ptp(rows, axis=0) > 0)
        count = int(np.count_nonzero(sizes))
    squared_length = count * np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    return on_grid(for_unit_rows / squared_length / min(weights[members].mean(), 1))


def on_grid(C: float, marks: tuple[float, ...] = (1, 3)) -> float:
    """The nearest of `marks` times a power of ten."""
    decade, mark = divmod(round(len(marks) * float(np.log10(C))), len(marks))
    return float(f"{marks[mark]}e{decade}")
