"""Targets, caps, no penalty, and the path."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

import manyclass as mc
from tests.support import blobs, unit_rows, word_counts


def counted_rows(n_classes):
    X, _ = blobs(n_rows=90, n_classes=n_classes)
    return X / 3, np.random.default_rng(0).poisson(np.exp(0.4 * X[:, :n_classes]))


@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 0.5, "label_smoothing": 0.1, "class_weight": "balanced"}])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_row_of_counts_equals_a_row_for_each_count(solver, n_classes, settings):
    X, counts = counted_rows(n_classes)
    rows, classes = np.nonzero(counts)
    by_counts = mc.LogisticRegression(tol=1e-5, **settings).fit(X, targets=counts)
    by_rows = mc.LogisticRegression(tol=1e-5, **settings).fit(X[rows], classes, counts[rows, classes])
    assert_allclose(by_counts.predict_proba(X), by_rows.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("C", [1.0, "cv"])
@pytest.mark.parametrize("stored", [np.array, sp.csr_array, pd.DataFrame])
def test_one_hot_targets_equal_labels_whatever_the_order_of_their_columns(stored, C):
    (X, y), names = blobs(), np.array(["z", "a", "m", "b"])
    targets, classes = stored(np.eye(4)[y]), names
    if stored is pd.DataFrame:
        targets.columns, classes = names, None
    model = mc.LogisticRegression(C=C).fit(X, targets=targets, classes=classes)
    assert model.classes_.tolist() == sorted(names)
    assert_allclose(model.predict_proba(X), mc.LogisticRegression(C=C).fit(X, names[y]).predict_proba(X), atol=1e-6)


def test_probability_targets_are_recovered_even_for_a_class_that_never_leads():
    X, _ = blobs(n_features=2)
    shares = np.exp(X @ [[1, -1, 0], [0.5, 0, 0]] + [0, 0, -6])
    shares /= shares.sum(axis=1, keepdims=True)
    assert_allclose(mc.LogisticRegression(C=np.inf).fit(X, targets=shares).predict_proba(X), shares, atol=1e-6)


def test_an_empty_column_of_targets_is_kept_and_never_predicted():
    X, y = blobs(n_classes=3)
    assert not mc.LogisticRegression().fit(X, targets=np.eye(4)[y + 1]).predict_proba(X)[:, 0].any()


def test_smoothing_spreads_its_share_over_all_classes():
    model = mc.LogisticRegression(C=np.inf, label_smoothing=0.3).fit(np.eye(3), [0, 1, 2])
    assert_allclose(model.predict_proba(np.eye(3)), 0.1 + 0.7 * np.eye(3), atol=1e-6)


def test_one_far_mislabelled_row_cannot_pull_a_capped_fit():
    X, y = blobs(n_classes=3)
    wild_X, wild_y = np.vstack([X, 1000 * X[:1]]), np.append(y, (y[0] + 1) % 3)
    clean = mc.LogisticRegression(loss_cap=8, tol=1e-12).fit(X, y).coef_
    assert_allclose(mc.LogisticRegression(loss_cap=8, tol=1e-12).fit(wild_X, wild_y).coef_, clean, atol=1e-6)
    assert np.abs(mc.LogisticRegression().fit(wild_X, wild_y).coef_ - clean).max() > 0.3


def test_a_cap_that_no_row_of_a_class_meets_leaves_it_possible():
    X, y = blobs(spread=0.1)
    assert mc.LogisticRegression(loss_cap=0.01).fit(X, y).predict_proba(X).max(axis=0).min() > 0.1


@pytest.mark.parametrize("stored", [np.array, sp.csr_array])
def test_no_penalty_gives_the_maximum_likelihood_whatever_the_scales(stored):
    X, y = blobs(spread=0.6)
    peer = linear_model.LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10).fit(X, y)
    scaled = np.column_stack([X * np.logspace(-6, 6, 6), X[:, 0], np.full(len(X), 0.1)])
    model = mc.LogisticRegression(C=np.inf, reference_class=2).fit(stored(scaled), y)
    assert_allclose(model.predict_proba(scaled), peer.predict_proba(X), atol=1e-6)
    assert_allclose(model.coef_[:, 1:6] * np.logspace(-6, 6, 6)[1:], (peer.coef_ - peer.coef_[2])[:, 1:], atol=1e-5)


SEPARABLE = {
    "all classes": ([[0], [1], [2], [3]], [0, 0, 1, 1]),
    "one class": load_iris(return_X_y=True),
    "but for ties": ([[0], [1], [1], [2]], [0, 0, 1, 1]),
    "sparse": word_counts(n_rows=200),
    "one class of many rows": (
        blobs(6000, 40, spread=0.2)[0] + 3 * (blobs(6000, 40)[1] == 0)[:, None],
        blobs(6000, 40)[1],
    ),
}


@pytest.mark.parametrize("name", SEPARABLE)
def test_separable_classes_get_one_warning_and_finite_weights(name):
    with pytest.warns(ConvergenceWarning, match="separable") as caught:
        model = mc.LogisticRegression(C=np.inf).fit(*SEPARABLE[name])
    assert len(caught) == 1
    assert np.isfinite(model.coef_).all()
    assert model.score(*SEPARABLE[name]) > 0.7


def test_classes_that_barely_overlap_get_no_warning():
    X = np.arange(200.0)[:, None]
    with warnings.catch_warnings(action="error"):
        model = mc.LogisticRegression(C=np.inf).fit(X, np.r_[np.zeros(99), 1, 0, np.ones(99)])
    assert model.coef_[0, 0] == pytest.approx(1.31, abs=0.01)


def test_a_feature_with_factor_zero_stays_when_all_others_go():
    X, y = blobs(spread=0.6)
    model = mc.LogisticRegression(C=1e-4, l1_ratio=1, penalty_factor=[1, 1, 0, 1, 1, 1]).fit(X, y)
    assert model.coef_.any(axis=0).tolist() == [False, False, True, False, False, False]
    assert_allclose(
        model.predict_proba(X), mc.LogisticRegression(C=np.inf).fit(X[:, 2:3], y).predict_proba(X[:, 2:3]), atol=1e-5
    )


PATHS = [
    {},
    {"l1_ratio": 1},
    {"l1_ratio": 0.5, "reference_class": 1},
    {"l1_ratio": 1, "grouped": True},
    {"l1_ratio": 1, "penalty_factor": [0, 1, 2, 1, 1, 1]},
]


@pytest.mark.parametrize("settings", PATHS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_each_model_of_a_path_is_the_fit_at_its_C(settings, n_classes):
    (X, y), model = blobs(n_classes=n_classes, spread=0.6), mc.LogisticRegression(tol=1e-6, **settings)
    path = model.path(X, y, Cs=12)
    assert not hasattr(model, "coef_")
    assert len(path) == len(path.coefs) == len(path.intercepts) == 12
    assert (np.diff(path.Cs) > 0).all()
    for fitted in path[::3]:
        assert_allclose(fitted.predict_proba(X), model.set_params(C=fitted.C).fit(X, y).predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("settings", PATHS[1:])
def test_an_l1_path_starts_just_where_the_first_weight_enters(settings):
    (X, y), model = blobs(spread=0.6), mc.LogisticRegression(**settings)
    first = model.path(X + 100, y, Cs=1).Cs[0]
    below, above = model.path(X + 100, y, Cs=[1.001 * first, 0.999 * first]).n_nonzero
    assert below == (4 if "penalty_factor" in settings else 0) < above


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_a_sparse_path_agrees_with_single_fits(l1_ratio):
    X, y = word_counts()
    X, model = unit_rows(X), mc.LogisticRegression(l1_ratio=l1_ratio, tol=1e-5)
    last = model.path(X, y, Cs=np.logspace(-1, 1, 9))[-1]
    assert_allclose(last.predict_proba(X), model.set_params(C=10).fit(X, y).predict_proba(X), atol=0.02)


@pytest.mark.parametrize("l1_ratio", [0, 0.05, 1])
def test_the_search_passes_the_best_C_and_one_standard_error_takes_a_simpler_model(l1_ratio):
    X, y = blobs(n_rows=400, spread=0.8)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(400, 40))])
    best, simple = (
        mc.LogisticRegression(C="cv", l1_ratio=l1_ratio, cv_rule=rule).fit(X, y)
        for rule in ("best", "one_standard_error")
    )
    Cs, losses = simple.cv_curve_.T
    assert Cs[0] < simple.C_ < best.C_ == Cs[losses.argmin()] < Cs[-1]
    assert 0 < losses[Cs == simple.C_][0] - losses.min() < 0.06
    assert_array_equal(simple.coef_, mc.LogisticRegression(C=simple.C_, l1_ratio=l1_ratio).fit(X, y).coef_)


@pytest.mark.parametrize(
    "settings", [{"l1_ratio": 1}, {"l1_ratio": 1, "grouped": True}, {"multi_class": "weston_watkins"}]
)
def test_a_solver_that_stops_short_says_what_to_change(settings):
    family = mc.LinearSVM if "multi_class" in settings else mc.LogisticRegression
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        family(C=100, max_iter=1, **settings).fit(*blobs())


MISTAKES = [
    (mc.LogisticRegression(l1_ratio=1.5), "l1_ratio"),
    (mc.LogisticRegression(label_smoothing=1), "label_smoothing"),
    (mc.LogisticRegression(loss_cap=0), "loss_cap"),
    (mc.LogisticRegression(C=np.nan), "'C'"),
    (mc.LogisticRegression(penalty_cap=1), "penalty_cap.*l1_ratio"),
    (mc.LogisticRegression(grouped=True), "grouped.*l1_ratio"),
    (mc.LogisticRegression(C=np.inf, l1_ratio=1), "C=inf.*l1_ratio"),
    (mc.LogisticRegression(cv_rule="one_standard_error"), "cv_rule"),
    (mc.LogisticRegression(C="cv", penalty_factor=[1, 1]), "penalty_factor has 2 values, but there are 6"),
    (mc.LogisticRegression(penalty_factor=[1] * 6, degree=2), "27 features at degree=2"),
    (mc.LogisticRegression(penalty_factor=[1, 1, 1, 1, 1, -1]), "penalty_factor holds -1"),
    (mc.LogisticRegression(penalty_factor=["a"] * 6), "penalty_factor must hold numbers"),
    (mc.LogisticRegression(reference_class="1"), "reference_class is '1'.*type int"),
    (mc.LinearSVM(C=np.inf), "'C'"),
    (mc.LinearSVM(multi_class="crammer_singer", loss="squared_hinge"), "squared_hinge.*crammer_singer"),
    (mc.LinearSVM(multi_class="weston_watkins", positive_weight=2), "positive_weight.*weston_watkins"),
    (mc.Perceptron(decay=-1), "decay"),
    (mc.Perceptron(degree=0), "degree"),
    (mc.RobustRegression(loss="squared", huber_delta=1), "huber_delta"),
    (mc.RobustRegression(penalty_factor=[1]), "penalty_factor has 1"),
    (mc.AutoClassifier("robust-regression"), "predicts numbers"),
]


@pytest.mark.parametrize(("model", "message"), MISTAKES)
def test_a_parameter_without_meaning_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.eye(3)}, "as targets="),
        ({"y": [0, 1, 2], "targets": np.eye(3)}, "Both y and targets"),
        ({"y": [0, 1, 2], "classes": [0, 1, 2]}, "classes names the columns"),
        ({"targets": -np.eye(3)}, "Row 0 of targets has a negative"),
        ({"targets": np.eye(2)}, "3 rows in X but 2"),
        ({"targets": np.eye(3) * np.nan}, "targets contains NaN"),
        ({"targets": np.eye(3), "classes": ["a", "a", "b"]}, "different names"),
        ({"targets": np.zeros((3, 2))}, "no class with weight"),
    ],
)
def test_wrong_targets_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mc.LogisticRegression().fit(np.eye(3), **arguments)


@pytest.mark.parametrize("Cs", [0, 1.5, [], [1, -1], [np.inf], ["a"]])
def test_a_wrong_grid_is_refused(Cs):
    with pytest.raises(ValueError, match="Cs"):
        mc.LogisticRegression().path(*blobs(), Cs=Cs)
