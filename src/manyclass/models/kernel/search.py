"""Choosing C and gamma: a walk on a grid, to where no neighbour is better. Each step tries up to three values of C."""

from dataclasses import dataclass

import numpy as np

from manyclass.calibration.pairs import led_by_votes, min_margins
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.model_selection.c_path import on_grid
from manyclass.model_selection.search import Params, Search, SearchSpace, Split
from manyclass.models.kernel.trainer import Fits, KernelTrainer
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.arrays import class_scores

GAMMA_MARKS = (1, 2.2, 4.7)

_MAX_MOVES = 12
_MAX_MARGINS = 3e7  # to keep for coupling, over all rows


@dataclass(frozen=True, eq=False)
class KernelWalk(SearchSpace):
    trainer: KernelTrainer
    plan: Plan
    is_calibrated: bool  # or else it will predict by votes, and must be judged by them

    growth = 2.0

    def explore(self, search: Search, hint: Params | None) -> None:
        here, model = hint or self.default_params, self.trainer.model
        for _ in range(_MAX_MOVES):
            Cs = [on_grid(here["C"] * 10 ** (step / 2)) for step in (-1, 0, 1)] if model.C == "cv" else [here["C"]]
            widths = [{key: value for key, value in here.items() if key != "C"}]
            if widths[0] and model.gamma == "cv":
                widths += [{"gamma": on_grid(here["gamma"] * 10 ** (step / 3), GAMMA_MARKS)} for step in (1, -1)]
            if not (better := self._first_gain(search, here, Cs, widths)):
                return
            here = better

    def _first_gain(self, search: Search, here: Params, Cs: list[float], widths: list[Params]) -> Params | None:
        """A narrower kernel is tried before C moves, or a huge C would make up for one that is too wide."""
        for width in widths:
            tried = [trial.params for trial in search.trials_of(self)]
            fresh = [params for C in Cs if (params := {"C": C} | width) not in tried]
            if fresh and (here | width not in tried or width is widths[0]):
                search.attempt(self, fresh)
            trials = search.trials_of(self)
            best = search.best(trials)
            current = next(trial for trial in trials if trial.params == here)
            may_move = width is not widths[0] or len(widths) == 1
            if may_move and best is not current and search.gains_on(best, [current]):
                return best.params
        return None

    def score_all(
        self, splits: list[Split], settings: list[Params], starts: None
    ) -> list[tuple[list[OutOfFoldScores], None]]:
        """All folds in one call, so that they share kernel values."""
        weights, Cs = [split.weights for split in splits], [params["C"] for params in settings]
        landmarks = self.trainer.landmarks(self.dataset.weights, self.plan)  # as the last fit will
        solved = self.trainer.solve(settings[0].get("gamma", 1.0), self.plan, weights, Cs, landmarks)
        are_pairs = len(self.plan.pairs) > 1 and not landmarks
        return [(self._held_out(*pair, are_pairs), None) for pair in zip(splits, solved, strict=True)]

    def _held_out(self, split: Split, fits: Fits, are_pairs: bool) -> list[OutOfFoldScores]:
        n_classes, count = self.dataset.target.n_classes, len(fits.expansions)
        keeps = are_pairs and self.is_calibrated and len(self.plan.pairs) * len(split.weights) <= _MAX_MARGINS
        decode = class_scores if not are_pairs else min_margins if self.is_calibrated else led_by_votes

        def finish(margins: np.ndarray) -> np.ndarray:
            parts = np.split(margins, count, axis=1)
            scores = list(map(decode, parts))
            return np.stack([np.hstack(pair) for pair in zip(scores, parts, strict=True)] if keeps else scores, axis=1)

        found = self.trainer.margins(fits, split.rows, finish).astype(np.float32)
        return [
            split.held_out(part[:, :n_classes], part[:, n_classes:] if keeps else None) for part in found.swapaxes(0, 1)
        ]

    def complexity(self, params: Params) -> tuple[float, float]:
        return params.get("gamma", 0), params["C"]
