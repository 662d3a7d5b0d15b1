"""Boosting and forests as users meet them. The contract that all estimators share is tested elsewhere."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import manyclass as mc
from manyclass.models.ensemble.base import by_input, path_credits
from manyclass.solvers.ensemble import boosting, in_memory
from manyclass.utils import progress
from manyclass.utils.threads import OutOfTime, until
from tests.support import blobs, drawn_from, tagged, tickets, word_counts


@pytest.fixture(params=[mc.GradientBoosting(), mc.RandomForest(40)], ids=["boosting", "forest"])
def model(request):
    return clone(request.param)


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def noisy(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 5))
    odds = np.exp(np.c_[X[:, 0], X[:, 1], -X[:, 0]] * 0.7)
    return X, drawn_from(odds / odds.sum(axis=1, keepdims=True), seed)


def plans(n_rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "noise": random.normal(size=n_rows),
            "plan": random.choice(list("abcdefg"), n_rows),
            "age": np.where(random.random(n_rows) < 0.2, np.nan, random.uniform(0, 80, n_rows)),
        }
    )
    return frame, np.select([frame.age.isna(), frame.plan.isin(list("bdg")), frame.age > 50], list("mpo"), "y")


@pytest.mark.parametrize("n_classes", [2, 5, 12])
def test_boosting_is_as_good_as_scikit_learns(n_classes):
    X, y = make_classification(5000, 12, n_informative=8, n_classes=n_classes, random_state=0)
    ours = mc.GradientBoosting().fit(X[:3000], y[:3000])
    theirs = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(X[:3000], y[:3000])
    assert loss(ours, X[3000:], y[3000:]) < loss(theirs, X[3000:], y[3000:])


@pytest.mark.parametrize(("splitter", "peer"), [("best", RandomForestClassifier), ("random", ExtraTreesClassifier)])
def test_a_forest_is_as_accurate_as_scikit_learns(splitter, peer):
    X, y = load_digits(return_X_y=True)
    ours, theirs = mc.RandomForest(splitter=splitter).fit(X[::2], y[::2]), peer(random_state=0).fit(X[::2], y[::2])
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.01


@pytest.mark.parametrize("n_classes", [3, 8])
def test_a_forest_of_one_whole_tree_is_a_gini_tree(n_classes):
    random = np.random.default_rng(0)
    X, y, weights = random.integers(12, size=(400, 4)), random.integers(n_classes, size=400), random.uniform(1, 2, 400)
    ours = mc.RandomForest(1, max_depth=3, max_features=None, bootstrap=False).fit(X, y, weights)
    theirs = DecisionTreeClassifier(max_depth=3).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-3)


def test_a_full_tree_fits_every_row_and_a_least_leaf_size_is_kept():
    X, y = noisy(2000)
    assert mc.RandomForest(1, bootstrap=False).fit(X, y).score(X, y) == 1
    trees = mc.RandomForest(3, bootstrap=False, min_samples_leaf=8).fit(X, y).trees_
    assert 2 ** (trees.log_weights.min() / 4) == 8


@pytest.mark.parametrize("library", ["strings", "categories", "polars"])
def test_categories_and_missing_values_are_taken_as_they_are(model, library):
    convert = {
        "strings": pd.DataFrame,
        "categories": lambda own: own.astype({"plan": "category"}),
        "polars": pl.from_pandas,
    }
    (X, y), (new, truth) = plans(1500), plans(500, seed=1)
    assert model.fit(convert[library](X), y).score(new, truth) > 0.98
    assert_array_equal(model.predict_proba(convert[library](new)), model.predict_proba(new))
    assert model.feature_importances_.argmin() == 0
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert set(model.predict(new.assign(plan="never seen", age=np.nan))) == {"m"}


def test_a_missing_value_that_training_never_had_goes_with_the_heavier_side():
    X = np.arange(100.0)[:, None]
    for y in (X[:, 0] > 20, X[:, 0] < 80):
        assert mc.RandomForest(1, bootstrap=False).fit(X, y).predict([[np.nan]]).tolist() == [True]


@pytest.mark.parametrize("n_classes", [2, 5, 30])
def test_thousands_of_categories_are_learnt_and_noise_among_them_does_not_leak(model, n_classes):
    random = np.random.default_rng(0)
    product, visitor = random.integers(1500, size=24_000), random.integers(6000, size=24_000)
    y = np.where(random.random(24_000) < 0.8, product % n_classes, random.integers(n_classes, size=24_000))
    X = pd.DataFrame({"product": product.astype(str), "visitor": visitor.astype(str)}).astype("category")
    assert model.fit(X[:20_000], y[:20_000]).score(X[20_000:], y[20_000:]) > 0.76
    model.fit(X[["visitor"]][:20_000], y[:20_000])
    if isinstance(model, mc.GradientBoosting):
        assert loss(model, X[["visitor"]][20_000:], y[20_000:]) < 1.01 * np.log(n_classes)
    assert model.predict_proba(X[["visitor"]][20_000:]).max(axis=1).mean() < 1 / n_classes + 0.25


def test_numbers_that_are_named_as_categories_have_no_order(model):
    codes = np.random.default_rng(0).integers(20, size=(600, 1)) * 10.0
    model.set_params(categorical_features=[0]).fit(codes, codes[:, 0] == 50)
    assert model.predict([[50], [49], [51]]).tolist() == [True, False, False]


def test_thousands_of_sparse_columns_and_text_beside_numbers_are_learnt(model):
    X, y = word_counts(2000)
    assert model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9 * mc.NaiveBayes().fit(
        X[:1500], y[:1500]
    ).score(X[1500:], y[1500:])
    assert_array_equal(model.predict_proba(X[1500:].toarray()), model.predict_proba(X[1500:]))
    texts, labels = tickets(600)
    frame = pd.DataFrame({"body": texts, "amount": np.linspace(0, 1, 600)})
    assert model.fit(frame[:400], labels[:400]).score(frame[400:], labels[400:]) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_boosting_waits_for_columns_that_tell_only_together(seed):
    X = np.random.default_rng(seed).normal(size=(12_000, 60))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    assert mc.GradientBoosting().fit(X[:10_000], y[:10_000]).score(X[10_000:], y[10_000:]) > 0.97


def test_a_few_telling_columns_are_found_among_hundreds():
    X, y = make_classification(4000, 300, n_informative=4, n_redundant=0, n_classes=4, shuffle=False, random_state=0)
    model = mc.GradientBoosting().fit(X[::2], y[::2])
    assert set(np.argsort(model.feature_importances_)[-4:]) == {0, 1, 2, 3}
    assert (
        model.score(X[1::2], y[1::2]) > mc.GradientBoosting().fit(X[::2, :4], y[::2]).score(X[1::2, :4], y[1::2]) - 0.06
    )


@pytest.mark.parametrize(
    "X", [np.zeros((80, 3)), np.full((80, 2), np.nan), sp.csr_array((80, 900))], ids=["0", "nan", "csr"]
)
def test_columns_that_say_nothing_give_the_classes_fractions(model, X, tmp_path):
    mc.save(model.fit(X, np.arange(80) % 4 == 0), tmp_path / "model")
    assert_allclose(mc.load(tmp_path / "model").predict_proba(X)[:, 1], 0.25, atol=0.06)


def test_boosting_stops_early_on_noise_and_heeds_its_limits():
    X, y = noisy(3000)
    model = mc.GradientBoosting().fit(X, y)
    long = mc.GradientBoosting(early_stopping=False, max_iter=301).fit(X, y)
    assert model.n_iter_ < 80
    assert long.n_iter_ == 301
    assert loss(model, *noisy(3000, 1)) < 0.9 * loss(long, *noisy(3000, 1))
    assert mc.GradientBoosting(max_iter=6).fit(X, y).n_iter_ == 6
    assert np.diff(mc.GradientBoosting(max_leaf_nodes=40).fit(X, y).trees_.starts).tolist()[:4] == [39] * 4
    assert np.diff(mc.GradientBoosting(max_depth=2).fit(X, y).trees_.starts).max() == 3


def test_validation_rows_choose_the_number_of_trees_and_teach_nothing():
    (X, y), (X_val, y_val) = noisy(2000), noisy(1000, 1)
    model = mc.GradientBoosting().fit(X, y, X_val=X_val, y_val=y_val)
    fixed = mc.GradientBoosting(early_stopping=False, max_iter=model.n_iter_).fit(X, y)
    assert_array_equal(model.trees_.splits, fixed.trees_.splits)
    assert mc.GradientBoosting().fit(X, y, X_val=X_val, y_val=(y_val + 1) % 3).n_iter_ == 4 < model.n_iter_
    assert mc.GradientBoosting(max_iter=200).fit(X, y, X_val=X, y_val=y).n_iter_ == 200
    # Rows without weight, and those of unknown classes, have no say.
    more = {
        "X_val": np.r_[X_val, X, X],
        "y_val": np.r_[y_val, y, y + 7],
        "sample_weight_val": np.repeat([1, 0, 1], [1000, 2000, 2000]),
    }
    assert_array_equal(mc.GradientBoosting().fit(X, y, **more).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({}, {"X_val": [[0] * 5]}, "go together"),
        ({}, {"sample_weight_val": [1]}, "go together"),
        ({}, {"X_val": [[0] * 5], "y_val": ["a"]}, "No row of y_val has a class"),
        ({}, {"X_val": [[0] * 4], "y_val": [0]}, "4 features"),
        ({"early_stopping": False}, {"X_val": [[0] * 5], "y_val": [0]}, "serves to stop early"),
    ],
)
def test_unusable_validation_rows_are_refused(params, options, message):
    with pytest.raises(ValueError, match=message):
        mc.GradientBoosting(**params).fit(*noisy(100), **options)


@pytest.mark.parametrize("how", ["all twice", "a class oversampled", "survey weights", "some rows heavy", "groups"])
def test_copies_and_weights_do_not_leak_into_early_stopping(how):
    (X, y), random = noisy(1500), np.random.default_rng(0)
    if how == "groups":
        rows = np.arange(1500).repeat(3)
        model = mc.GradientBoosting().fit(X[rows] + 0.02 * random.normal(size=(4500, 5)), y[rows], groups=rows)
    else:
        copies = {
            "all twice": np.full(1500, 2),
            "a class oversampled": 1 + random.poisson(1, 1500) * (y == np.bincount(y).argmin()),
            "survey weights": random.integers(1, 6, 1500),
            "some rows heavy": np.where(random.random(1500) < 0.2, 5, 1),
        }[how]
        model = mc.GradientBoosting().fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert model.n_iter_ < 60


def test_rows_that_repeat_naturally_are_learnt_by_heart():
    random = np.random.default_rng(0)
    X, y = noisy(2000)
    seen, new = random.integers(2000, size=2000), random.integers(2000, size=2000)
    assert mc.GradientBoosting().fit(X[seen], y[seen]).score(X[new], y[new]) > 0.72


def test_few_different_rows_are_all_learnt():
    X = np.random.default_rng(0).integers(2, size=(3000, 6))
    y = X[:, :3].sum(axis=1) % 2 + 2 * X[:, 3]
    assert loss(mc.GradientBoosting().fit(X, y), X, y) < 0.02


@pytest.mark.parametrize("factor", [1e-12, 1e9])
def test_extreme_weights_still_give_a_good_model(model, factor):
    X, y = blobs(600, spread=2)
    weights = factor * np.random.default_rng(0).uniform(1, 2, 400)
    assert model.fit(X[:400], y[:400], weights).score(X[400:], y[400:]) > 0.9


def test_a_thousand_classes_get_sparse_leaves(model, tmp_path):
    X, y = blobs(9000, 10, 1000, spread=3)
    mc.save(model.fit(X[:8000], y[:8000]), tmp_path / "model")
    assert mc.load(tmp_path / "model").score(X[8000:], y[8000:]) > 0.6
    assert np.diff(model.trees_.values.offsets).max() <= boosting.MAX_LEAF_CLASSES


def test_trees_that_grow_side_by_side_are_the_same_on_any_threads(monkeypatch):
    monkeypatch.setattr(boosting, "_MANY_ROWS", 1000)
    monkeypatch.setattr(in_memory, "_BLOCK_ROWS", 512)
    X, y = blobs(3000)
    one, three = (mc.GradientBoosting(n_jobs=count).fit(X[:2000], y[:2000]) for count in (1, 3))
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))
    monkeypatch.setattr(in_memory, "_MAX_TILED_ROWS", 1000)
    assert_array_equal(clone(three).fit(X[:2000], y[:2000]).predict_proba(X), one.predict_proba(X))
    assert (
        one.score(X[2000:], y[2000:]) > mc.LogisticRegression().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) - 0.03
    )


def test_the_seed_changes_the_model(model):
    X, y = noisy(300)
    assert not np.allclose(
        model.fit(X, y).predict_proba(X), model.set_params(random_state=1).fit(X, y).predict_proba(X)
    )


def test_a_fit_reports_its_trees_and_can_be_stopped_between_them(model, monkeypatch):
    heard = []
    monkeypatch.setattr(time, "monotonic", lambda: len([line for line in heard if "tree" in line]))
    with progress.listening(heard.append), until(2), pytest.raises(OutOfTime):
        model.set_params(n_jobs=1).fit(*blobs(2000))
    assert time.monotonic() == 3


@pytest.mark.parametrize("wrapper", [mc.OneVsAll, mc.OneVsOne, mc.OutputCodes, mc.Calibrated, mc.Hierarchical])
def test_an_ensemble_works_inside_any_wrapper(model, wrapper, tmp_path):
    X, y = blobs(600, spread=2)
    mc.save(wrapper(model).fit(X[:400], y[:400]), tmp_path / "model")
    assert mc.load(tmp_path / "model").score(X[400:], y[400:]) > 0.9


@pytest.mark.parametrize("chain", [False, True])
def test_an_ensemble_gives_several_labels_a_row(model, chain, tmp_path):
    X, Y = tagged(900)
    mc.save(mc.MultiLabel(model, chain=chain).fit(X[:700], Y[:700]), tmp_path / "model")
    linear = mc.MultiLabel().fit(X[:700], Y[:700])
    assert (
        np.mean(mc.load(tmp_path / "model").predict(X[700:]) == Y[700:])
        > np.mean(linear.predict(X[700:]) == Y[700:]) - 0.08
    )


def test_contributions_add_up_to_the_scores(model):
    X, y = plans(800)
    X["town"] = pd.Categorical(np.char.add(y, np.random.default_rng(0).integers(30, size=800).astype(str)))
    trees, matrix = model.fit(X, y).trees_, model.validate(X)
    for code in range(4):
        credits = path_credits(trees, trees.binning.transform(matrix), np.full(800, code))
        rest = trees.scores(matrix)[:, code] - by_input(trees.binning, credits, matrix).sum(axis=1)
        assert np.ptp(rest) < 1e-3


@pytest.mark.parametrize(
    ("field", "place", "value"),
    [("splits", (1, 0), 2), ("splits", (0, 1), 99), ("splits", (0, 1), -1), ("starts", 1, 10**6), ("starts", 0, 1)],
)
def test_a_file_whose_trees_would_lead_out_of_bounds_is_refused(model, field, place, value, tmp_path):
    getattr(model.fit(*blobs()).trees_, field)[place] = value
    mc.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        mc.load(tmp_path / "model")
