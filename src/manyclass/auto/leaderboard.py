"""What the race found, in a form that stays with the model."""

import numpy as np

from manyclass.auto.race import Race, Standing
from manyclass.core.state import Array, Declaration, Declared, Strings, Value


class Leaderboard(Declared):
    """Each family at its best, the winner first: its held-out `merits`, and the `shares` of the rows that it reached.

    Each trial of the winner's family has a row of `settings`, for its `parameters`, and a merit in `curve`.
    """

    _declaration = Declaration(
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

    def __init__(self, race: Race) -> None:
        best, self.metric = race.winner, race.metric

        def place(standing: Standing) -> tuple[bool, float, float]:
            return standing.trial.family is not best.family, -standing.share, -standing.trial.merit(self.metric)

        ranked = sorted(race.standings.values(), key=place)
        trials, tried = [best, *(standing.trial for standing in ranked[1:])], ranked[0].tried
        self.entrants = [trial.family.described(trial.setting) for trial in trials]
        self.merits = np.array([abs(trial.merit(self.metric)) for trial in trials])
        self.shares = np.array([standing.share for standing in ranked], np.float64)
        self.parameters, self.chosen = list(best.setting), tried.index(best)
        self.curve = np.array([abs(trial.merit(self.metric)) for trial in tried])
        # A pinned C may be infinite, which no array of a model file is.
        self.settings = np.nan_to_num(np.array([list(trial.setting.values()) for trial in tried], np.float64))

    def _is_consistent(self) -> bool:
        return bool(self.entrants) and 0 <= self.chosen < len(self.curve)
