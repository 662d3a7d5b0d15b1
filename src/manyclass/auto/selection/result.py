"""What the race found: each family's best, and the winner."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyclass.auto.selection.blending import BlendSpace
from manyclass.model_selection.search import (
    Params,
    Search,
    SearchSpace,
    Trial,
)
from manyclass.runtime.leaderboard import Leaderboard


class CandidateResult(NamedTuple):
    """A family's best in the last round that it ran, which had this `fraction` of the rows."""

    trial: Trial
    fraction: float
    tried: list[Trial]


@dataclass(eq=False, repr=False)
class Selection:
    """What successive halving found. `search` is that of its last round, which had this `fraction` of the rows."""

    winner: Trial
    results: dict[SearchSpace, CandidateResult]
    search: Search
    fraction: float
    ran_out: bool  # of time
    too_slow: list[SearchSpace]  # those that were dropped for their forecast work

    @property
    def members(self) -> dict[SearchSpace, Params]:
        """The winner, or if it is a blend its members."""
        space = self.winner.space
        return space.members if isinstance(space, BlendSpace) else {space: self.winner.params}

    def leaderboard(self) -> Leaderboard:
        """Each family at its best, and every trial of the winner's, in the form that a model keeps."""
        best, metric = self.winner, self.search.metric
        results = self.results | {best.space: self.results[best.space]._replace(trial=best)}
        ranked, tried = sorted(results.values(), key=lambda own: -own.trial.score(metric)), results[best.space].tried
        trials = [result.trial for result in ranked]
        return Leaderboard(
            metric,
            [trial.space.described(trial.params) for trial in trials],
            np.array([abs(trial.score(metric)) for trial in trials]),
            np.array([result.fraction for result in ranked], np.float64),
            list(best.params),
            # A pinned C may be infinite, which no array of a model file is.
            np.nan_to_num(np.array([list(trial.params.values()) for trial in tried], np.float64)),
            np.array([abs(trial.score(metric)) for trial in tried]),
            tried.index(best),
            trials.index(best),
        )

    def drop_scores(self) -> None:
        """Free all the trials' scores, so that the last fit has their memory."""
        del self.winner, self.results, self.search
