"""Boosting rows in parts on a disk, against the same rows in memory."""

import contextlib
import time

import numpy as np
import pytest

from manyclass.solvers.ensemble import boosting, in_parts
from manyclass.solvers.ensemble.boosting import EarlyStopping
from manyclass.solvers.ensemble.in_memory import MemoryBooster
from manyclass.solvers.ensemble.in_parts import PartsBooster, Quota
from manyclass.utils.parts import DiskParts
from manyclass.utils.threads import using_threads
from tests import boosting_parts
from tests.boosting_parts import (
    EXHAUSTIVE,
    N_TRAINED,
    ROOM_FOR_HISTOGRAMS,
    ROOM_FOR_SAMPLES,
    assert_same_trees,
    binned_rows,
)


@pytest.fixture
def on_disk(monkeypatch):
    """Makes a booster of parts on disk, which are not merged."""
    monkeypatch.setattr(in_parts, "_BLOCK_BYTES", 1)
    with contextlib.ExitStack() as files:

        def booster(data, options, room):
            parts = DiskParts(boosting_parts.in_parts(data), lambda part: part, 2, files, lambda: None)
            return PartsBooster(parts, data.columns, data.n_classes, options, 0, room)

        yield booster


@pytest.mark.parametrize("n_classes", [2, 5, 12])
@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.parametrize("limit", [{}, {"max_depth": 3}, {"min_rows": 200}])
def test_summed_histograms_give_the_trees_of_memory(on_disk, monkeypatch, n_classes, side_by_side, limit):
    monkeypatch.setattr(boosting, "_MANY_ROWS", N_TRAINED + (not side_by_side))
    data, options = binned_rows(n_classes), EXHAUSTIVE._replace(limits=EXHAUSTIVE.limits._replace(**limit))
    wanted = MemoryBooster(data, N_TRAINED, options, 0)
    wanted.grow_to(8)
    monkeypatch.delattr(in_parts, "Grower")
    found = on_disk(data, options, ROOM_FOR_HISTOGRAMS)
    found.grow_to(8)
    assert_same_trees(found, wanted)
    assert len(wanted.result()[1][-1].splits) >= 7


@pytest.mark.parametrize("block_bytes", [1, 10**9])
def test_a_gathered_sample_gives_them_with_random_columns_early_stopping_and_merged_parts_too(
    on_disk, monkeypatch, block_bytes
):
    monkeypatch.setattr(in_parts, "_BLOCK_BYTES", block_bytes)
    limits = EXHAUSTIVE.limits._replace(max_features=4, samples_nodes=True, rows_per_slot=32)
    data, options = binned_rows(3), EXHAUSTIVE._replace(limits=limits, rate=0.5, subsample=0.6)
    boosters = on_disk(data, options, ROOM_FOR_SAMPLES), MemoryBooster(data, N_TRAINED, options, 0)
    for booster in boosters:
        booster.grow_while_improving(EarlyStopping(200, 4, 0.01))
        booster.learn_held_out(200)
    assert 8 < boosters[0].n_trees < 100
    assert_same_trees(*boosters)


def test_a_node_whose_columns_cannot_be_split_tries_the_others(on_disk):
    data = binned_rows(3)
    data.cells[:, 1:] = 1
    booster = on_disk(data, EXHAUSTIVE._replace(limits=EXHAUSTIVE.limits._replace(max_features=1)), ROOM_FOR_HISTOGRAMS)
    booster.grow_to(4)
    assert min(len(tree.splits) for tree in booster.result()[1]) > 10


@pytest.mark.parametrize("room", [ROOM_FOR_SAMPLES, ROOM_FOR_HISTOGRAMS])
def test_the_threads_have_no_say(on_disk, monkeypatch, room):
    monkeypatch.setattr(boosting, "_MANY_ROWS", 1000)
    options, values = EXHAUSTIVE._replace(limits=EXHAUSTIVE.limits._replace(max_features=2)), []
    for count in (1, 3):
        with using_threads(count):
            (booster := on_disk(binned_rows(70), options, room)).grow_to(8)
        values.append(np.vstack([tree.values.toarray() for tree in booster.result()[1]]))
    np.testing.assert_array_equal(*values)


def test_a_quota_ends_the_rounds_but_leaves_a_model(on_disk):
    late, full = (on_disk(binned_rows(3), EXHAUSTIVE, ROOM_FOR_SAMPLES) for _ in range(2))
    late.quota, full.quota = Quota(deadline=time.monotonic()), Quota(n_leaves=200)
    late.grow_while_improving(EarlyStopping(100, 100, 0))
    full.grow_to(100)
    assert (late.n_trees, late.was_late, late.was_full) == (4, True, False)
    assert (full.n_trees, full.was_late, full.was_full) == (12, False, True)
