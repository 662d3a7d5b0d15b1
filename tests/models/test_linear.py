import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import get_scorer

import manyclass as mc
from manyclass.solvers.linear import dispatch
from manyclass.utils.errors import DataWarning
from tests.support import blobs, force_solver, unit_rows, word_counts

X6, y6 = np.array([[0], [1], [10], [11], [20], [21]]), [0, 0, 1, 1, 2, 2]
FAMILIES = [mc.LogisticRegression, mc.LinearSVM]


@pytest.mark.parametrize("dense_solver", ["batch", "newton"])
def test_an_offset_leaves_the_slope_alone(monkeypatch, dense_solver):
    force_solver(monkeypatch, dense_solver)
    model = mc.LogisticRegression().fit(np.arange(4)[:, None] + 1.7e9, [0, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(0.958, abs=1e-3)


@pytest.mark.parametrize("stored", [np.array, sp.csr_array])
def test_the_intercept_is_not_penalised(solver, stored):
    X, y = stored(np.zeros((10, 3))), [1] * 8 + [0] * 2
    assert_allclose(mc.LogisticRegression(C=1e-6).fit(X, y).predict_proba(X)[:, 1], 0.8, atol=1e-3)
    assert_allclose(mc.LinearSVM(C=1e-6).fit(X, y).decision_function(X), 0.6, atol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_balanced_means_over_the_classes_that_have_weight(family):
    weighted = family(class_weight="balanced").fit(X6, y6, [1, 1, 1, 1, 0, 0])
    margins = weighted.decision_function(X6)
    assert_allclose(margins[:, 1] - margins[:, 0], family().fit(X6[:4], y6[:4]).decision_function(X6), atol=1e-6)


@pytest.mark.parametrize("positive_weight", [4, "balanced"])
def test_positive_weight_is_a_class_weight_within_each_binary_problem(solver, positive_weight):
    X, y = blobs(n_rows=200, n_classes=5, spread=0.5)
    X, y = X / 3, np.minimum(y, 2)
    model = mc.LinearSVM(C=0.2, positive_weight=positive_weight, tol=1e-5).fit(X, y)
    for k in range(3):
        factor = (y != k).sum() / (y == k).sum() if positive_weight == "balanced" else positive_weight
        binary = mc.LinearSVM(C=0.2, class_weight={True: factor}, tol=1e-5).fit(X, y == k)
        assert_allclose(model.decision_function(X)[:, k], binary.decision_function(X), atol=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_singleton_class_stays_in_training_and_is_named_once(family):
    with pytest.warns(DataWarning, match='"c"') as caught:
        model = family(C="cv").fit(np.arange(11)[:, None], list("aaaaabbbbbc"))
    assert len(caught) == 1
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert np.isfinite(model.cv_curve_).all()
    assert np.abs(model.decision_function([[10]])).max() < 1e6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["sparse", "dense", "unscaled"])
def test_cv_is_as_good_on_new_rows_as_the_best_of_a_wide_grid(family, kind):
    if kind == "sparse":
        X, y = word_counts(n_rows=4000, n_classes=12, length=6)
        X = unit_rows(X)
    else:
        X, y = blobs(n_rows=4000, n_features=150, n_classes=6, spread=0.15)
        X = X * (1e4 if kind == "unscaled" else 1)
    train, test = (X[:800], y[:800]), (X[800:], y[800:])
    grid = np.logspace(-4, 2, 7) * (1e-8 if kind == "unscaled" else 1)
    model = family(C="cv").fit(*train)
    merit = get_scorer("neg_log_loss" if family is mc.LogisticRegression else "accuracy")
    assert merit(model, *test) > max(merit(family(C=C).fit(*train), *test) for C in grid) - 0.015
    assert_allclose(model.coef_, family(C=model.C_).fit(*train).coef_)


def test_the_walk_stops_just_past_the_best_and_keeps_the_curve():
    model = mc.LogisticRegression(C="cv").fit(*blobs(n_rows=300, n_features=100, spread=0.2))
    values, losses = model.cv_curve_.T
    assert model.C == "cv"
    assert (np.diff(values) > 0).all()
    assert values[losses.argmin()] == model.C_
    assert 1 <= losses.argmin() <= 2
    assert not hasattr(model.set_params(C=1).fit(*blobs()), "cv_curve_")


def test_a_fold_never_starts_from_a_fit_that_saw_its_rows(monkeypatch):
    seen_by, warm_starts = {}, []

    def spy(problem, C, stopping, seed, start, solve=dispatch.solve):
        if start is not None:
            warm_starts.append(seen_by[start.intercept.tobytes()] == set(problem.members))
        solution = solve(problem, C, stopping, seed, start)
        seen_by[solution.intercept.tobytes()] = set(problem.members)
        return solution

    monkeypatch.setattr(dispatch, "solve", spy)
    mc.LogisticRegression(C="cv").fit(*blobs())
    assert len(warm_starts) >= 10
    assert all(warm_starts)


def test_cv_without_a_row_to_spare_still_fits():
    with pytest.warns(DataWarning, match="3 classes cannot be held out"):
        model = mc.LinearSVM(C="cv").fit(np.eye(3), ["a", "b", "c"])
    assert model.predict(np.eye(3)).tolist() == ["a", "b", "c"]
