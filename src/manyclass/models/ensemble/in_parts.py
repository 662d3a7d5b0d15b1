"""Fitting boosting to rows on a disk or a cluster, within the job's memory and time."""

import time

import numpy as np

from manyclass.compute.trees import score_stride
from manyclass.models.ensemble.binned_parts import BinnedParts
from manyclass.models.ensemble.holdout import FEW_HELD_OUT, MIN_HELD_OUT
from manyclass.models.ensemble.model import Trees
from manyclass.models.out_of_core.in_blocks import RawParts
from manyclass.models.out_of_core.on_cluster import SAMPLE_BYTES
from manyclass.solvers.ensemble.boosting import ADDED, REGROWN, STAGE, EarlyStopping, Options
from manyclass.solvers.ensemble.in_parts import PartsBooster, Quota
from manyclass.utils.memory import give_back, machine_memory, memory_budget
from manyclass.utils.parts import DiskParts
from manyclass.utils.threads import partway

_FOR_SAMPLES, _FOR_TREES = 0.4, 0.6  # of the memory budget; the trees take most of theirs once the samples have gone
_LEAF_BYTES, _VALUE_BYTES, _MAX_VALUES = 100, 14, 256  # with the copies that making a model of the trees takes
_FIRST_FIT = 0.75  # of the time; the rest is for learning the held-out rows


def sample_room() -> int:
    """The bytes for a sample of rows in this process. On a cluster, more are slower to send than their histograms."""
    return SAMPLE_BYTES if (budget := memory_budget()) is None else int(_FOR_SAMPLES * budget)


class BoostedParts:
    """Grows trees on binned parts: as `stopping` says, or without it or held-out rows, `n_unchecked` of them."""

    def __init__(
        self, source: RawParts, data: BinnedParts, options: Options, stopping: EarlyStopping | None, n_unchecked: int
    ) -> None:
        self._data, self._deadline, self._n_classes = data, source.deadline, source.classes.target.n_classes
        # Searching only a node's first rows needs a random order, and only a file is shuffled.
        options = options._replace(limits=options.limits._replace(samples_nodes=isinstance(source.parts, DiskParts)))
        self._booster = PartsBooster(
            data.parts, data.columns, self._n_classes, options, source.classes.seed, sample_room()
        )
        self._stopping = stopping if self._booster.n_held >= MIN_HELD_OUT else None
        self._max_trees = self._stopping.max_trees if self._stopping else n_unchecked
        leaf_bytes = _LEAF_BYTES + _VALUE_BYTES * min(score_stride(self._n_classes), _MAX_VALUES)
        self._max_leaves, self._seconds = _FOR_TREES * (memory_budget() or machine_memory()) / leaf_bytes, 0.0

    def trees(self, with_held: bool) -> Trees:
        """The trees for all rows, or before that for all but the held-out ones."""
        give_back()
        if not self._booster.n_trees:
            self._grow()
        if with_held and self._booster.n_held:
            self._learn_held_out()
        give_back()
        return Trees(self._data.binning(with_held), *self._booster.result(), np.arange(self._n_classes))

    @property
    def cautions(self) -> list[str]:
        """Sentences on what ended the fit early, if anything did."""
        booster = self._booster
        full = [f"There is memory for only {booster.n_trees:,} trees. Allow more, for a better model."]
        return (
            full * booster.was_full + [f"The budget left time for only {booster.n_trees:,} trees."] * booster.was_late
        )

    def _grow(self) -> None:
        booster, started = self._booster, time.monotonic()
        deadline = partway(self._deadline, _FIRST_FIT) if booster.n_held else self._deadline
        booster.quota = Quota(deadline, self._max_leaves / (1 + ADDED))
        if self._stopping:
            booster.grow_while_improving(self._stopping)
        else:
            booster.grow_to(self._max_trees)
        self._seconds = time.monotonic() - started

    def _learn_held_out(self) -> None:
        """Regrow fewer trees if the held-out rows are few, but at least a stage; and only as many as time allows."""
        booster = self._booster
        fraction = booster.n_held / (booster.n_held + booster.n_trained)
        wanted = min(max(fraction / FEW_HELD_OUT, (STAGE + 0.5) / (REGROWN * booster.n_trees)), 1)
        affordable = (self._deadline - time.monotonic()) / (1.5 * (REGROWN + ADDED) * self._seconds)
        booster.quota = Quota(self._deadline, self._max_leaves)
        booster.learn_held_out(self._max_trees, max(min(wanted, affordable), 0))
