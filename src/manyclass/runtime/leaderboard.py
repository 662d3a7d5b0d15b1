"""What the race found, in a form that stays with the model."""

import numpy as np

from manyclass.auto.selection.halving import CandidateResult, SuccessiveHalving
from manyclass.format.schema import Array, Schema, Serializable, Strings, Value


class Leaderboard(Serializable):
    """Each family at its best, the winner first: its held-out `merits`, and the `shares` of the rows that it reached.

    Each trial of the winner's family has a row of `settings`, for its `parameters`, and a merit in `curve`.
    """

    schema = Schema(
        "leaderboard",
        1,
        {
            "metric": Value(str),
            "entrants": Strings("entrants"),
            "merits": Array(("float64",), ("entrants",)),
            "shares": Array(("float64",), ("entrants",)),
            "parameters": Strings("parameters"),
            "settings": Array(("float64",), ("trials", "parameters")),
            "curve": Array(("float64",), ("trials",)),
            "chosen": Value(int),
        },
    )

    def __init__(self, halving: SuccessiveHalving) -> None:
        best, self.metric = halving.winner, halving.metric

        def place(result: CandidateResult) -> tuple[bool, float, float]:
            return result.trial.space is not best.space, -result.share, -result.trial.merit(self.metric)

        ranked = sorted(halving.results.values(), key=place)
        trials, tried = [best, *(result.trial for result in ranked[1:])], ranked[0].tried
        self.entrants = [trial.space.described(trial.params) for trial in trials]
        self.merits = np.array([abs(trial.merit(self.metric)) for trial in trials])
        self.shares = np.array([result.share for result in ranked], np.float64)
        self.parameters, self.chosen = list(best.params), tried.index(best)
        self.curve = np.array([abs(trial.merit(self.metric)) for trial in tried])
        # A pinned C may be infinite, which no array of a model file is.
        self.settings = np.nan_to_num(np.array([list(trial.params.values()) for trial in tried], np.float64))

    def is_consistent(self) -> bool:
        return bool(self.entrants) and 0 <= self.chosen < len(self.curve)
