"""The pieces of training from disk."""

import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass.features.text.ngram_counts import NgramAccumulator
from manyclass.io.readers import parquet
from manyclass.io.readers.request import ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import read_batches
from manyclass.metrics.evaluation import evaluate_batches
from manyclass.utils.spool import Spool
from manyclass.workflows.out_of_core import sample_keys, shuffling
from manyclass.workflows.out_of_core.chunks import PLACES, SAMPLE_KEYS, stacked
from tests.support import mixed_table


def test_a_spool_gives_back_what_it_was_given_and_keeps_changes_to_mapped_arrays():
    with Spool() as spool:
        first, second = spool.put(("a", np.arange(5), np.zeros(0))), spool.put({"b": np.ones((3, 3), np.float32)})
        spool.mapped(second)["b"][0] = 7
        spool.get(first)[1][:] = 0
        assert spool.mapped(first)[1].tolist() == [0, 1, 2, 3, 4]
        assert spool.get(second)["b"].sum() == 27
        assert spool.mapped(second)["b"].ctypes.data % 64 == 0


def drawn(keys, room):
    pairs = [(np.array([own, own]), np.zeros(len(own), np.uint64)) for own in np.array_split(keys, 7)]
    sample_keys.draw(lambda: pairs, len(keys), room, seed=0)
    return sample_keys.as_uniform(np.hstack([own for own, _ in pairs]))


def test_tickets_are_even_among_copies_and_owe_nothing_to_order_or_room():
    random = np.random.default_rng(0)
    keys = random.integers(2**64, size=500, dtype=np.uint64)[random.zipf(1.5, 20_000) % 500]
    shuffled = random.permutation(keys)
    first, second = drawn(keys, 10**9), drawn(shuffled, 10**5)
    assert sorted(zip(keys, *first, strict=True)) == sorted(zip(shuffled, *second, strict=True))
    assert np.abs(np.sort(first[1]) - np.linspace(0, 1, len(keys))).max() < 0.015
    assert max(Counter(first[0]).values()) == 64


@pytest.mark.parametrize("most_piles", [2, 256])
def test_shuffling_sorts_by_place_through_any_depth_of_piles(most_piles, monkeypatch):
    monkeypatch.setattr(shuffling, "_MAX_PILES", most_piles)
    places = np.r_[np.random.default_rng(0).random(2000), np.full(300, 0.5)]
    chunks = ({PLACES: own, SAMPLE_KEYS: own, "cells": np.array([own, -own])} for own in np.array_split(places, 50))
    parts = list(shuffling.shuffled(chunks, len(places), pile_rows=100, part_rows=30))
    assert stacked(parts)["cells"].tolist() == [sorted(places), sorted(-places, reverse=True)]
    assert max(len(part[SAMPLE_KEYS]) for part in parts) <= 30


def test_a_full_tally_forgets_rare_ngrams_and_counts_common_ones_exactly():
    features, tally = mc.TextFeatures(word_ngrams=1, char_ngrams=None).fit(["a"]), NgramAccumulator(capacity=100)
    for batch in range(50):
        tally.add(
            features.found_in([f"always rare{batch}x{row}" + " often" * (row % 2) for row in range(20)], np.ones(20))
        )
    best = tally.counts.take(tally.counts.commonest(1, 2))
    assert (best.spellings.tobytes(), best.frequencies.tolist()) == (b"always\noften\n", [1000, 500])
    assert len(tally.counts.keys) <= 100


@pytest.mark.parametrize("name", ["rows.parquet", "rows.arrow"])
def test_a_wide_frame_that_is_read_by_columns_gives_the_same_rows(tmp_path, monkeypatch, name):
    table = mixed_table(2500).assign(vector=lambda own: own[["a", "c"]].to_numpy().tolist())
    (table.to_parquet if name.endswith("parquet") else table.to_feather)(path := tmp_path / name)

    def cells():
        batches = [own for _, own in read_batches(Source([str(path)]), ReadHints())]
        return len(batches), pd.concat(
            pd.DataFrame({c.name: c.strings() for c in own.columns}) for own in batches
        ).values.tolist()

    count, wanted = cells()
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 20_000)
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 1)
    assert cells()[0] > count + 2
    assert cells()[1] == wanted


def test_evaluating_keeps_nothing_of_a_batch():
    random = np.random.default_rng(0)
    batch = random.integers(5, size=5000).tolist(), random.dirichlet(np.ones(5), 5000), np.ones(5000), None

    def peak(count):
        tracemalloc.start()
        evaluate_batches([batch] * count, list(range(5)))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(40) < 1.2 * peak(3)
