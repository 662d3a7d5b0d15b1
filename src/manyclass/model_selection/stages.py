"""Early stopping for models that are built step by step. All folds advance together, so each is fitted only once."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from manyclass.core.outcomes import OutOfFoldScores
from manyclass.model_selection.search import Params, Search, SearchSpace, Split, Trial
from manyclass.utils import progress
from manyclass.utils.threads import run_all

State = TypeVar("State")

_GROWTH = 1.25  # of the number of steps, from one look at the held-out rows to the next
_PATIENCE = 2  # looks without a gain; a clear rise counts twice
_RELATIVE_GAIN, _ABSOLUTE_GAIN = 0.002, 0.0005  # of the loss, which a look must bring


class Schedule(NamedTuple):
    """Numbers of steps. Columns that tell only together take a while to find, so a flat loss has until `patient`."""

    first: int
    patient: int
    last: int
    unit: int = 1  # looks come at its multiples, or else they would change the fit


class StagedFit(Protocol):
    """A fit to one fold, which can go on."""

    def scores_after(self, n_steps: int) -> np.ndarray:
        """Go on to this many steps in all, and score the held-out rows."""


def best_stage(look: Callable[[int], tuple[float, State]], schedule: Schedule, blind_loss: float) -> State:
    """The state with the least held-out loss. `look` goes on to a number of steps, and returns that loss and state."""
    n_steps, idle = min(schedule.first, schedule.last), 0
    least, best = look(n_steps)
    while n_steps < schedule.last:
        if idle >= _PATIENCE and (least < 0.99 * blind_loss or n_steps >= schedule.patient):
            break
        n_steps = min(schedule.unit * math.ceil(_GROWTH * n_steps / schedule.unit), schedule.last)
        loss, state = look(n_steps)
        margin = _RELATIVE_GAIN * least + _ABSOLUTE_GAIN
        idle = 0 if loss < least - margin else idle + 1 + (loss > least + 2 * margin)
        if loss < least:
            least, best = loss, state
    return best


@dataclass(frozen=True, eq=False)
class StagedSpace(SearchSpace):
    """A space whose one parameter, `max_iter`, counts steps. Without a `schedule`, it is not searched."""

    start: Callable[[Split], StagedFit]
    schedule: Schedule | None

    def explore(self, search: Search, hint: Params | None) -> None:
        if self.schedule is None:
            return super().explore(search, hint)
        started, at_once = time.monotonic(), self.dataset.fits_at_once
        fits = list(zip(search.splits, run_all(self.start, search.splits, at_once), strict=True))

        def look(n_steps: int) -> tuple[float, Trial]:
            progress.report(f"Trying {self.described({'max_iter': n_steps})}")
            parts = run_all(lambda pair: pair[0].held_out(pair[1].scores_after(n_steps)), fits, at_once)
            held_out, seconds = OutOfFoldScores.joined(parts), (time.monotonic() - started) / len(fits)
            trial = Trial(self, {"max_iter": n_steps}, held_out, self.scorer(held_out), seconds)
            return trial.loss, trial

        search.record([best_stage(look, self.schedule, self.dataset.blind_loss)])

    def score(self, split: Split, settings: list[Params], start: object) -> tuple[list[OutOfFoldScores], None]:
        return [split.held_out(self.start(split).scores_after(int(own["max_iter"]))) for own in settings], None
