"""The results of model selection, as they are saved with the model."""

from dataclasses import dataclass

import numpy as np

from manyclass.format.schema import Array, Schema, Serializable, Strings, Value, adding


@dataclass(eq=False)
class Leaderboard(Serializable):
    """Each candidate family's best held-out score, and the fraction of the rows that it reached in successive halving.

    `winner` indexes the candidates. Each trial of the winning family has a row of `settings`, with a column for each of
    the hyper-`parameters`, and a score in `curve`. `chosen` indexes those trials.
    """

    schema = Schema(
        "leaderboard",
        2,
        {
            "metric": Value(str),
            "entrants": Strings("entrants", attribute="candidates"),
            "merits": Array(("float64",), ("entrants",), attribute="scores"),
            "shares": Array(("float64",), ("entrants",), attribute="fractions"),
            "parameters": Strings("parameters"),
            "settings": Array(("float64",), ("trials", "parameters")),
            "curve": Array(("float64",), ("trials",)),
            "chosen": Value(int),
            "winner": Value(int),
        },
        {1: adding(winner=0)},
    )

    metric: str
    candidates: list[str]
    scores: np.ndarray
    fractions: np.ndarray
    parameters: list[str]
    settings: np.ndarray
    curve: np.ndarray
    chosen: int
    winner: int

    def ranking(self) -> list[str]:
        """The candidates as lines of text, if there are several."""
        lines = [
            f"  {at + 1}. {self.scores[at]:.3f}  {name}"
            + f" (on {fraction:.1%} of the rows)" * bool(fraction < 1)
            + ": chosen" * (at == self.winner)
            for at, (name, fraction) in enumerate(zip(self.candidates, self.fractions, strict=True))
        ]
        return [f"Leaderboard, by held-out {self.metric}:", *lines] if len(lines) > 1 else []

    def is_consistent(self) -> bool:
        return 0 <= self.winner < len(self.candidates) and 0 <= self.chosen < len(self.curve)
