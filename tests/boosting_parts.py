"""Rows to boost in memory and in parts, and the comparison of the trees."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from manyclass.compute.sparse import as_dense
from manyclass.solvers.ensemble.boosting import Options
from manyclass.solvers.ensemble.grower import UNLIMITED, BinnedRows, Limits
from manyclass.solvers.ensemble.in_parts import BinnedPart
from manyclass.solvers.ensemble.sampling import padded_cells
from tests.support import drawn_from, mixed_table

N_ROWS, N_TRAINED = 6000, 5000
ROOM_FOR_SAMPLES, ROOM_FOR_HISTOGRAMS = 10**8, 5 * 10**4
# Every column and threshold is searched on all of a node's rows, so no random choice is left to the search.
EXHAUSTIVE = Options(Limits(20, UNLIMITED, 6, 1, min_mass=10.0, ridge=1.0), 0.2, False, None)


def binned_rows(n_classes):
    """Weighted rows of numbers and categories, some missing."""
    random, n_bins = np.random.default_rng(n_classes), np.array([16, 9, 12, 2, 14, 7])
    cells = padded_cells(N_ROWS, 6)
    cells[:, :6] = random.integers(np.arange(6) % 2, n_bins + 1, (N_ROWS, 6))
    scores = sum(random.normal(size=(17, n_classes))[own] for own in cells.T[:6])
    labels = drawn_from(np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True), 0).astype(np.int32)
    weights = random.uniform(0.5, 2, N_ROWS).astype(np.float32)
    return BinnedRows(cells, n_bins, np.arange(6) % 3 == 2, labels, weights, n_classes)


def in_parts(data):
    """Uneven parts, of which one has a single row, and the last only held-out ones."""
    return [
        BinnedPart(data.cells[a:b], data.labels[a:b], data.weights[a:b], int(np.clip(N_TRAINED - a, 0, b - a)), a)
        for a, b in pairwise([0, 700, 701, 2500, 4000, 5400, N_ROWS])
    ]


def assert_same_trees(found, wanted):
    (baseline, trees), (wanted_baseline, wanted_trees) = found.result(), wanted.result()
    assert_allclose(baseline, wanted_baseline, rtol=1e-5)
    assert len(trees) == len(wanted_trees)
    for tree, other in zip(trees, wanted_trees, strict=True):
        assert_array_equal(tree.splits, other.splits)
        assert_allclose(tree.gains, other.gains, rtol=1e-2)
        assert_allclose(tree.weights, other.weights, rtol=1e-3)
        assert_allclose(as_dense(tree.values), as_dense(other.values), atol=1e-3)


def crossed_table(n_rows, seed=0):
    """A mixed table whose label no linear model can tell: it comes from pairs of columns, with a tenth at random."""
    table, random = mixed_table(n_rows, seed), np.random.default_rng(seed)
    table = table.assign(u=random.normal(size=n_rows).round(3), v=random.normal(size=n_rows).round(3))
    is_weekend = pd.to_datetime(table.day).dt.day_of_week > 4
    codes = (table.u * table.v > 0) + 2 * (table.colour.isin(["red", "blue"]) ^ (table.b.isna() | is_weekend))
    codes = np.where(random.random(n_rows) < 0.1, random.integers(4, size=n_rows), codes)
    return table.assign(label=[f"class {code}" for code in codes])
