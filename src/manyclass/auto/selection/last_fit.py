"""The winner's last fit, on all rows or on as many as a budget allows."""

import contextlib
import time
from typing import NamedTuple

from manyclass.auto.notes import percent
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.auto.selection.result import Selection
from manyclass.model_selection.search import (
    Params,
    SearchSpace,
)
from manyclass.models.base import Learner
from manyclass.utils import progress
from manyclass.utils.threads import OutOfTime, until


class LastFit(NamedTuple):
    """The winner's fit to all rows. The search had this `fraction` of them."""

    halving: SuccessiveHalving
    space: SearchSpace
    params: Params
    fraction: float
    slowest: float  # the seconds of a fold

    @classmethod
    def of(cls, halving: SuccessiveHalving, selection: Selection) -> "LastFit":
        space, params = selection.winner.space, selection.winner.params
        slowest = max(own.seconds for own in selection.results[space].tried)
        return cls(halving, space, params, selection.fraction, slowest)

    def run(self) -> tuple[Learner, float]:
        """The model, and its fraction of the rows: all, or as many as there is time for."""
        fraction = max(self.fraction, self._affordable(0.8 * self.fraction, self.slowest))
        if fraction >= 1:
            return self._fitted(1), 1
        started = time.monotonic()
        model = self._fitted(fraction)
        with contextlib.suppress(OutOfTime), until(self.halving.deadline):
            while fraction < 1:
                larger = min(self._affordable(fraction, time.monotonic() - started), 1)
                if larger < min(1.5 * fraction, 1):
                    break
                started = time.monotonic()
                model, fraction = self._fitted(larger), larger
        return model, fraction

    def _fitted(self, fraction: float) -> Learner:
        progress.report("Fitting on all rows" if fraction >= 1 else f"Fitting on {percent(fraction)} of the rows")
        return self.halving.fitted(self.space, self.params, fraction)

    def _affordable(self, fraction: float, seconds: float) -> float:
        """The fraction that could be fitted by the deadline, if this one took so many seconds."""
        left = max(self.halving.deadline - time.monotonic(), 0)
        return fraction * (left / (1.3 * seconds + 1e-9)) ** (1 / self.space.growth)
