"""How much work each family may take. All of it is counted from the data's size, so that every run decides alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manyclass.auto.selection.blending import BlendSpace
from manyclass.core.folds import FOLDS
from manyclass.model_selection.search import GridSpace, Params, SearchSpace
from manyclass.models.base import Learner
from manyclass.models.family import Size, Work, family_of, innermost

# What a sure gain would be worth: about ten fits of a network. It is linear in the rows, and so is the whole job.
_FIXED, _A_ROW, _AN_ENTRY = 2e9, 200_000, 250
_A_SCORE = 25  # the work of judging a held-out score
_FURTHER_FOLDS = 0.15  # of that, for folds beyond those that calibration needs


@dataclass(frozen=True, eq=False)
class Effort:
    """Forecasts for the `models` on `n_rows` different rows."""

    models: dict[SearchSpace, Learner]
    n_rows: int

    def work(self, space: SearchSpace, params: Params, fraction: float = 1.0) -> Work:
        """The work of one fit to this fraction of the rows, and of predicting a row with it."""
        if isinstance(space, BlendSpace):
            return Work(*np.sum([self.work(*member, fraction) for member in space.members.items()], axis=0))
        return innermost(self.models[space]).forecast(params, Size.of(space.dataset, fraction * self.n_rows))

    def of_search(self, spaces: list[SearchSpace], fraction: float) -> float:
        """The work of searching these spaces on one fold."""
        return sum(
            family_of(self.models[own]).n_fits * self.work(own, own.default_params, fraction).fit for own in spaces
        )

    @cached_property
    def _allowance(self) -> float:
        return _FIXED + self.n_rows * (_A_ROW + _AN_ENTRY * min(Size.of(own.dataset).entries for own in self.models))

    def is_in_proportion(self, space: SearchSpace, fraction: float, hint: Params | None) -> bool:
        """Whether a search on this fraction of the rows is worth its family's chance. Some family must be strong."""
        family = family_of(self.models[space])
        has_strong = any(family_of(own).is_strong for own in self.models.values())
        if family.is_linear or family.is_strong or family.is_requested or not has_strong:
            return True
        n_fits = max(family.n_fits / (1 if hint is None else 2), 1)
        n_settings = len(space.settings) if isinstance(space, GridSpace) else n_fits
        judging = n_settings * _A_SCORE * self.n_rows / FOLDS * space.dataset.target.n_classes
        return (
            n_fits * self.work(space, hint or space.default_params, fraction).fit + judging * fraction
            <= family.chance * self._allowance
        )

    def further_folds(self, space: SearchSpace, params: Params) -> float:
        """How many more fits of the winner are cheap."""
        return _FURTHER_FOLDS * self._allowance / self.work(space, params).fit
