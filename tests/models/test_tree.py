from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import manyclass as mc
from tests.support import blobs, word_counts


def impurity(y, weights, criterion):
    counts = np.bincount(y, weights)
    shares = counts / max(counts.sum(), 1e-300)
    return counts.sum() * (1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum())


def left_sides(column, is_category):
    gaps, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if is_category:
        sides = [np.isin(column, some) for size in range(len(values) + 1) for some in combinations(values, size)]
    else:
        sides = [column <= value for value in values]
    return [side for known in sides for side in (known, known | gaps) if 0 < side.sum() < len(side)]


def summed_impurity(leaves, y, weights, criterion):
    return sum(impurity(y[leaves == leaf], weights[leaves == leaf], criterion) for leaf in np.unique(leaves))


@given(st.integers(0, 10**6), st.sampled_from(["gini", "entropy"]), st.sampled_from([8, 40, 600]), st.integers(0, 15))
def test_every_split_is_the_best_of_all(seed, criterion, n_rows, options):
    random = np.random.default_rng(seed)
    X, y = random.integers(-2, 4, (n_rows, 3)) * [1.0, 1, 0.5] + [0, 0, seed % 4], random.permutation(n_rows) % 4
    X[random.random(X.shape) < 0.25 * (options & 1)] = np.nan
    weights, categories = 1 + random.random(n_rows) * (options & 2), [1] if options & 4 else []
    model = mc.DecisionTree(criterion, max_depth=3, categorical_features=categories)
    tree = model.fit(sp.csr_array(np.pad(X, [(0, 0), (0, 300)])) if options & 8 else X, y, weights).tree_
    leaves = tree.leaves(np.pad(X, [(0, 0), (0, 300)]))

    def check(node, end):
        rows = (node <= leaves) & (leaves < end)
        assert tree.weights[node] == pytest.approx(weights[rows].sum())
        if right := tree.right[node]:
            sides = [side for at in range(3) for side in left_sides(X[rows, at], at in categories)]
            best = min(summed_impurity(side, y[rows], weights[rows], criterion) for side in sides)
            assert summed_impurity(leaves[rows] < right, y[rows], weights[rows], criterion) == pytest.approx(
                best, abs=1e-7
            )
            check(node + 1, right)
            check(right, end)

    assert tree.right[0] > 0
    check(0, len(tree.right))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 40},
        {"min_samples_split": 200},
        {"ccp_alpha": 0.02},
        {"min_weight_fraction_leaf": 0.04},
    ],
    ids=lambda limits: next(iter(limits)),
)
def test_limits_and_pruning_give_scikit_learns_tree(criterion, limits):
    X, y = blobs(n_rows=1500, spread=0.7)
    weights = None if any("samples" in name for name in limits) else np.random.default_rng(0).uniform(0.5, 1, 1500)
    ours, peer = (
        kind(criterion=criterion, **limits).fit(X, y, weights) for kind in (mc.DecisionTree, DecisionTreeClassifier)
    )
    assert (ours.get_n_leaves(), ours.get_depth()) == (peer.get_n_leaves(), peer.get_depth())
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert_allclose(ours.feature_importances_, peer.feature_importances_, atol=1e-6)


def test_a_full_tree_fits_every_row_that_has_no_twin():
    X, y = word_counts(n_rows=3000, n_classes=300)
    assert mc.DecisionTree().fit(X, y).score(X, y) == 1
    exclusive_or = [[0, 0], [1, 1], [0, 1], [1, 0]]
    assert mc.DecisionTree().fit(exclusive_or, [0, 0, 1, 1]).predict(exclusive_or).tolist() == [0, 0, 1, 1]


def test_values_one_bit_apart_are_told_apart():
    X = [[1.7e9], [np.nextafter(1.7e9, 2e9)], [-1e30]]
    assert mc.DecisionTree().fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


def test_many_categories_of_two_classes_are_split_exactly():
    random = np.random.default_rng(0)
    column, weights = random.integers(0, 13, 2000).astype(float), np.ones(2000)
    y = (random.random(2000) < random.random(13)[column.astype(int)]).astype(int)
    leaves = mc.DecisionTree(max_depth=1, categorical_features=[0]).fit(column[:, None], y).predict(column[:, None])
    best = min(summed_impurity(side, y, weights, "gini") for side in left_sides(column, True)[::2])
    assert summed_impurity(leaves, y, weights, "gini") == pytest.approx(best)


def test_many_categories_of_many_classes_need_one_leaf_a_class():
    column = np.arange(6000) % 300
    y = np.random.default_rng(0).permutation(300)[column] % 20
    model = mc.DecisionTree(categorical_features=[True]).fit(column[:, None], y)
    assert (model.get_n_leaves(), model.score(column[:, None], y)) == (20, 1)


@pytest.mark.parametrize("categories", [[], [0]])
@pytest.mark.parametrize("heavier", [0, 1])
def test_what_a_node_never_saw_goes_with_its_heavier_side(categories, heavier):
    model = mc.DecisionTree(categorical_features=categories).fit([[0], [1], [heavier]], [0, 1, heavier])
    assert model.predict([[np.nan], [2 if categories else heavier]]).tolist() == [heavier] * 2


def test_a_tie_in_a_leaf_goes_to_the_class_that_leads_above_it():
    for names in ("ab", "ba"):
        y = [names[0], names[1], names[1], names[1]]
        assert mc.DecisionTree().fit([[0], [0], [1], [1]], y).predict([[0]]).tolist() == [names[1]]


def test_pruning_on_held_out_rows_cuts_away_the_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 5))
    y = np.where(random.random(3000) < 0.3, random.integers(0, 3, 3000), (X[:, 0] > 0) * (1 + (X[:, 1] > 0)))
    model = mc.DecisionTree(ccp_alpha="cv").fit(X, y)
    assert model.get_n_leaves() == 3 < 500 < mc.DecisionTree().fit(X, y).get_n_leaves()
    assert_array_equal(model.predict_proba(X), mc.DecisionTree(ccp_alpha=model.ccp_alpha_).fit(X, y).predict_proba(X))


def test_rules_speak_of_a_frames_own_columns_and_values(tmp_path):
    frame = pd.DataFrame({"plan": ["gold"] * 5 + ["free"] * 4, "age": [20, 30, 30, 50, None, 20, 30, 50, 60]})
    mc.save(mc.DecisionTree().fit(frame, list("aaabbcccc")), tmp_path / "model")
    model = mc.load(tmp_path / "model")
    assert model.rules() == [
        'if plan is "free": "c" (100% of 4)',
        'if plan is not "free" and age <= 40: "a" (100% of 3)',
        'if plan is not "free" and (age > 40 or missing): "b" (100% of 2)',
    ]
    assert model.predict(pd.DataFrame({"age": [45, 1], "plan": ["silver", "FREE"]})).tolist() == ["b", "c"]


@pytest.mark.parametrize(
    "model",
    [mc.DecisionTree(categorical_features=["street"]), mc.NaiveBayes({"street": "categorical"}, alpha=0.01)],
    ids=repr,
)
def test_a_column_named_as_a_category_is_not_read_as_text(model):
    frame = pd.DataFrame({"street": [f"the long road number {n}" for n in range(60)], "floor": 1})
    assert model.fit(frame, np.arange(60) % 3).score(frame, np.arange(60) % 3) == 1
    assert model.table_.types_["street"] == "category"


def test_rules_spell_truth_values():
    model = mc.DecisionTree().fit(pd.DataFrame({"paid": ["yes", "yes", "no"]}), list("aab"))
    assert model.rules() == ['if paid is true: "a" (100% of 2)', 'if paid is false: "b" (100% of 1)']


def test_rules_spell_dates_and_merge_a_columns_bounds():
    days = pd.DataFrame(
        {"day": [f"{year}-01-01" for year in (2001, 2007, 2018, 2024, 2029, 2035, 2046)]}
    )  # all Mondays
    assert mc.DecisionTree().fit(days, list("aabbbcc")).rules(1) == [
        'if 2012-07-02 < day <= 2032-01-01: "b" (100% of 3)'
    ]


@pytest.mark.parametrize(("chosen", "message"), [([6], "There are 6"), (["age"], "no column"), ([True], "mask of 1")])
def test_a_categorical_column_that_does_not_exist_is_named(chosen, message):
    with pytest.raises(ValueError, match=message):
        mc.DecisionTree(categorical_features=chosen).fit(*blobs())


def test_a_tree_names_a_wrong_count_of_rules_and_says_when_it_is_unfitted():
    model = mc.DecisionTree().fit([[0], [1]], ["a", "b"])
    for most in (-1, 1.5, "all"):
        with pytest.raises(ValueError, match=r"most got .* Give a whole number"):
            model.rules(most)
    for method in (mc.DecisionTree().get_depth, mc.DecisionTree().get_n_leaves):
        with pytest.raises(NotFittedError):
            method()
