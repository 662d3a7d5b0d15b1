"""The steps of boosting and forests, each against a plain computation."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from manyclass.compute.binning import as_tiles, find_edges
from manyclass.compute.lanes import NO_CLASS, aligned_zeros, padded
from manyclass.compute.trees import JoinedTrees, score_stride
from manyclass.models.ensemble.features import Binning
from manyclass.solvers.ensemble.grower import START, STOP, UNLIMITED, Columns, Grower, Limits
from manyclass.solvers.ensemble.objective import (
    MAX_STEP,
    OWN_RIDGE,
    Drawn,
    newton_steps,
    own_probabilities,
    sketch_gradients,
    sum_leaves,
)
from manyclass.solvers.ensemble.sampling import Sample, padded_cells
from manyclass.solvers.ensemble.target_statistics import PRIOR_ROWS, WAVES, WaveSums, class_vectors, ordered_statistics


def grower_for(random, n_rows, n_bins, limits, n_classes=None):
    """Every third column is categorical, and every second has missing values. All rows are drawn."""
    cells, columns = padded_cells(n_rows, len(n_bins)), np.arange(len(n_bins))
    cells[:, columns] = random.integers(columns % 2, np.add(n_bins, 1), (n_rows, len(n_bins)))
    labels = (np.arange(n_rows) if n_classes is None else random.integers(n_classes, size=n_rows)).astype(np.int32)
    weights = random.uniform(0.5, 2, n_rows).astype(np.float32)
    grower = Grower(Sample.room_for(n_rows, len(n_bins)), Columns(np.array(n_bins), columns % 3 == 2), limits)
    assert grower.sample.draw((cells, labels, weights), np.ones(n_rows, np.float32), 1.0, 0) == n_rows
    grower.sample.sketches[:] = np.c_[random.normal(size=(n_rows, 7)), random.uniform(0.2, 1, n_rows)]
    return grower


def stays(cells, split):
    _, column, low, span = split
    return (low <= cells[:, column]) & (cells[:, column] <= low + span)


def leaves_of(cells, splits):
    leaves = np.zeros(len(cells), int)
    for number, split in enumerate(splits):
        leaves[(leaves == split[0]) & ~stays(cells, split)] = number + 1
    return leaves


def gain_of(sketches, is_left, limits):
    """What steps pulled towards the parent's gain over it."""
    left, right = sketches[is_left].sum(axis=0, dtype=float), sketches[~is_left].sum(axis=0, dtype=float)
    if min(left[7], right[7]) <= limits.min_mass:
        return 0
    mean = (left + right)[:7] / (left + right)[7]
    return sum(((side[:7] - mean * side[7]) ** 2).sum() / (side[7] + limits.ridge) for side in (left, right))


def best_gain(grower, rows):
    sides = []
    for bins, is_categorical in zip(grower.sample.cells[rows].T, grower.columns.is_categorical, strict=False):
        for value in np.unique(bins):
            sides += [(bins > 0) & (bins <= value), bins == value if is_categorical else bins <= value]
    return max(gain_of(grower.sample.sketches[rows], side, grower.limits) for side in sides)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n_rows", "n_bins"), [(70, [9, 16, 6, 2, 12]), (600, [14, 3, 16, 7, 1, 5])])
def test_each_split_is_the_best_of_any_leaf_by_brute_force(seed, n_rows, n_bins):
    limits = Limits(10, UNLIMITED, len(n_bins), 1, min_mass=seed % 3 * 1.5, ridge=seed % 2 * 2.0)
    grower = grower_for(np.random.default_rng(seed), n_rows, n_bins, limits)
    splits, gains = grower.grow(n_rows, np.arange(len(n_bins)), seed)
    assert len(splits) >= 6
    for number, split in enumerate(splits):
        leaves = leaves_of(grower.sample.cells, splits[:number])
        rows = leaves == split[0]
        found = gain_of(grower.sample.sketches[rows], stays(grower.sample.cells[rows], split), limits)
        assert found == pytest.approx(max(best_gain(grower, leaves == leaf) for leaf in range(number + 1)), rel=1e-3)
        assert gains[number] == pytest.approx(found, rel=1e-3)


def test_a_large_node_tries_every_one_of_255_thresholds():
    grower = grower_for(np.random.default_rng(0), 3000, [255] * 2, Limits(2, UNLIMITED, 2, 1))
    assert grower.grow(3000, np.arange(2), 0)[1] == pytest.approx([best_gain(grower, slice(None))], rel=1e-3)


@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("min_mass", [0.0, 0.3])
def test_splits_on_merged_bins_part_the_rows_as_their_gains_say(is_random, min_mass):
    limits = Limits(UNLIMITED, 7, 2, 1, min_mass, rows_per_slot=16, has_random_thresholds=is_random)
    grower = grower_for(np.random.default_rng(0), 900, [255, 200, 30, 77, 255], limits)
    splits, gains = grower.grow(900, np.arange(5).repeat([1, 4, 1, 1, 2]), 0)
    cells = grower.sample.cells
    assert 20 < len(splits) < 2**7
    for number, split in enumerate(splits):
        rows = leaves_of(cells, splits[:number]) == split[0]
        assert gain_of(grower.sample.sketches[rows], stays(cells[rows], split), limits) == pytest.approx(
            gains[number], 1e-3
        )
    for leaf, own in enumerate(grower.leaves[: len(splits) + 1]):
        assert_array_equal(grower.rows[own[START] : own[STOP]], np.flatnonzero(leaves_of(cells, splits) == leaf))


@pytest.mark.parametrize("n_classes", [2, 8, 9, 40])
def test_sketches_and_leaf_values_follow_their_formulas(n_classes):
    random, n_rows, ridge = np.random.default_rng(n_classes), 300, 1.5
    grower = grower_for(random, n_rows, [9, 16, 6], Limits(12, UNLIMITED, 3, 1), n_classes)
    labels, weights, stride = grower.sample.labels, grower.sample.weights, score_stride(n_classes)
    scores = np.full((n_rows, stride), NO_CLASS, np.float32)
    scores[:, :n_classes] = 3 * random.normal(size=(n_rows, n_classes))
    proba = softmax(scores[:, :n_classes].astype(float), axis=1)
    gradients, hessians = weights[:, None] * (proba - np.eye(n_classes)[labels]), weights[:, None] * proba * (1 - proba)
    own_probabilities(scores, labels, own := np.empty(n_rows, np.float32))
    assert_allclose(own, proba[np.arange(n_rows), labels], rtol=1e-4)

    projection = np.zeros((-(-n_classes // 4) * 4, 8), np.float32)
    projection[:n_classes, :7] = random.normal(size=(n_classes, 7))
    sample = Drawn(aligned_zeros(n_rows + 1, stride), aligned_zeros(n_rows), labels, weights)
    sketch_gradients(scores, grower.sample.drawn, sample, projection, grower.sample.sketches)
    assert_allclose(
        grower.sample.sketches, np.c_[gradients @ projection[:n_classes, :7], hessians.sum(axis=1)], atol=1e-4
    )

    splits = grower.grow(n_rows, np.arange(3), 0)[0]
    sums, leaf_weights = aligned_zeros(3, 12, padded(n_classes)), np.empty(12, np.float32)
    sum_leaves(sample, grower.rows, grower.leaves, sums, leaf_weights)
    newton_steps(splits, ridge, sums)

    def step(rows, parent):
        return (ridge * parent - gradients[rows].sum(axis=0)) / (hessians[rows].sum(axis=0) + ridge * (1 + OWN_RIDGE))

    steps = {0: step(slice(None), 0)}
    for number, split in enumerate(splits):
        leaves, parent = leaves_of(grower.sample.cells, splits[: number + 1]), steps[split[0]]
        steps |= {leaf: step(leaves == leaf, parent) for leaf in (split[0], number + 1)}
    assert_allclose(sums[2, :, :n_classes], np.clip(list(steps.values()), -MAX_STEP, MAX_STEP), atol=1e-3)
    assert_allclose(leaf_weights, np.bincount(leaves, weights), rtol=1e-5)


def test_a_row_is_drawn_with_its_chance_and_weighted_by_the_inverse():
    data, sample = (
        grower_for(np.random.default_rng(0), 200, [255] * 37, Limits(2, 1, 1, 1)).sample,
        Sample.room_for(200, 37),
    )
    importances, totals, pairs = np.linspace(0.1, 3, 200, dtype=np.float32), np.zeros(200), 0
    for seed in range(4000):
        count = sample.draw((data.cells, data.labels, data.weights), importances, 0.5, seed)
        totals[sample.drawn[:count]] += sample.weights[:count]
        pairs += {60, 61} <= set(sample.drawn[:count].tolist())
    assert_allclose(totals / 4000, data.weights, rtol=0.2)
    assert totals.sum() / 4000 == pytest.approx(data.weights.sum(), rel=0.01)
    assert pairs / 4000 == pytest.approx(importances[60] * importances[61] / 4, abs=0.025)
    assert_array_equal(sample.cells[:count], data.cells[sample.drawn[:count]])


@pytest.mark.parametrize("storage", ["dense", "sparse"])
@pytest.mark.parametrize("n_classes", [3, 20])
def test_replayed_and_walked_trees_reach_the_right_leaves(storage, n_classes):
    random, sizes = np.random.default_rng(0), [0, 5, 255, 256, 700]
    cells, trees = random.integers(256, size=(300, 4)).astype(np.uint8), []
    for size in sizes:
        lows = random.integers(100, size=size)
        fields = random.integers(np.arange(size) + 1), random.integers(4, size=size), lows, random.integers(256 - lows)
        trees.append(np.column_stack(fields).astype(np.int32))
    starts = np.cumsum([0, *sizes])
    values = random.normal(size=(starts[-1] + len(sizes), score_stride(n_classes))).astype(np.float32).clip(0)
    joined = JoinedTrees(np.concatenate(trees), starts, values if storage == "dense" else sp.csr_array(values))
    joined.add_to(scores := aligned_zeros(300, values.shape[1]), as_tiles(cells))
    expected = sum(values[starts[at] + at + leaves_of(cells, tree)] for at, tree in enumerate(trees))
    assert_allclose(scores, expected, atol=1e-5)

    weights = random.uniform(1, 9, len(values))
    parts = np.split(np.c_[values[:, 0], weights], (starts + np.arange(len(starts)))[1:-1])
    means = sum(np.average(part[:, 0], weights=part[:, 1]) for part in parts)
    assert_allclose(
        joined.credits(as_tiles(cells), 300, values[:, 0], weights).sum(1), expected[:, 0] - means, atol=1e-5
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(-1e30, 1e30) | st.integers(-3, 3) | st.just(np.nan), min_size=1, max_size=60), st.integers(2, 40)
)
def test_bins_keep_the_order_of_values_and_part_all_that_there_is_room_for(values, max_bins):
    values = np.array(values, float)
    edges, known = find_edges(values, None, max_bins), ~np.isnan(values)
    bins = Binning(1, np.arange(1), [], [(edges, np.arange(1, len(edges) + 2))]).transform(values[:, None])[:, 0]
    assert_array_equal(bins, np.where(known, 1 + np.searchsorted(edges, values), 0))
    assert len(set(bins[known])) == min(len(set(values[known])), max_bins)
    weights = 1.0 + np.arange(len(values)) % 3
    assert_array_equal(
        find_edges(values, weights, max_bins), find_edges(values.repeat(weights.astype(int)), None, max_bins)
    )


def test_bins_are_of_about_equal_size_but_keep_rare_extremes_apart():
    values = np.r_[np.random.default_rng(0).random(50_000), [500, 501, 9000]]
    bins = np.searchsorted(find_edges(values, None, 255), values)
    assert np.bincount(bins).max() < 2 * 50_000 / 255
    assert bins[:-3].max() < bins[-3]


def test_a_rows_statistic_is_the_smoothed_mean_of_the_rows_before_it():
    random = np.random.default_rng(0)
    levels, labels, weights = random.random((80, 6)) < 0.3, random.integers(4, size=80), random.uniform(1, 2, 80)
    vectors = class_vectors(sp.csr_array(levels), labels, weights, 4, 7)
    found, table = ordered_statistics(sp.csr_array(levels), labels, weights, vectors, 60)

    def means(count):
        masses = levels[:count].T * weights[:count]
        return masses @ vectors[labels[:count]] / (masses.sum(axis=1, keepdims=True) + PRIOR_ROWS)

    assert_allclose(found, [levels[row] @ means(min(row, 60)) for row in range(80)], atol=1e-12)
    assert_allclose(table, means(80))
    assert_allclose(weights @ vectors[labels], 0, atol=1e-9)


def test_a_waves_statistic_is_the_smoothed_mean_of_the_waves_before_it_in_all_parts():
    random = np.random.default_rng(0)
    levels, labels = random.random((80, 6)) < 0.3, random.integers(4, size=80, dtype=np.int32)
    weights, waves, vectors = random.uniform(1, 2, 80), random.integers(WAVES + 1, size=80), random.normal(size=(4, 3))
    one, other = WaveSums(6, vectors), WaveSums(6, vectors)
    for sums, rows in ((one, slice(30)), (other, slice(30, 50)), (other, slice(50, None))):
        sums.add(sp.csr_array(levels[rows]), waves[rows], labels[rows], weights[rows])
    for wave, table in enumerate(one.joined(other).tables()):
        masses = levels.T * weights * (waves < wave)
        assert_allclose(table, masses @ vectors[labels] / (masses.sum(axis=1, keepdims=True) + PRIOR_ROWS), atol=1e-6)


def test_many_classes_are_projected_on_what_the_levels_tell_apart():
    labels = np.arange(4000) % 40
    levels = sp.csr_array(np.eye(2)[labels % 2])
    first = class_vectors(levels, labels, np.ones(4000), 40, 7)[:, 0]
    assert abs(np.corrcoef(first, np.arange(40) % 2)[0, 1]) > 0.999
