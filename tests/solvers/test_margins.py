"""Losses with kinks, against a general solver of quadratic programs and against LIBLINEAR."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, minimize
from sklearn import svm

import manyclass as mc
from manyclass.solvers.linear.dual import margin
from manyclass.solvers.linear.dual.margin_step import step_levels
from manyclass.solvers.linear.nonsmooth_losses import Margins
from manyclass.solvers.linear.problem import Design, Problem
from manyclass.solvers.stopping import Stopping
from tests.support import SOLVERS, blobs, force_solver, unit_rows, word_counts

KINDS = {
    "crammer_singer": {"multi_class": "crammer_singer"},
    "weston_watkins": {"multi_class": "weston_watkins"},
    "hinge": {"loss": "hinge"},
}


def objective(kind, X, y, costs, coef, intercept):
    coef = coef.astype(np.float64)
    scores, own = X @ coef.T + intercept, y[:, None] == np.arange(len(coef))
    if kind == "hinge":
        shortfalls = np.maximum(1 - np.where(own, scores, -scores), 0)
    else:
        shortfalls = np.maximum(1 + scores - scores[own][:, None], 0) * ~own
    return 0.5 * (coef**2).sum() + costs @ (shortfalls.max(1) if kind == "crammer_singer" else shortfalls.sum(1))


@cache
def small_problem():
    X, y = blobs(n_rows=36, n_features=3, n_classes=5)
    return X + 0.5, np.minimum(y, 3), np.random.default_rng(0).choice([0, 0.5, 1, 2], 36)


@cache
def quadratic_program(kind, C, fit_intercept):
    """The primal, with a slack for each row or each pair of row and class."""
    (X, y, weights), n_classes = small_problem(), 4
    rows, eye = np.column_stack([X, np.full(len(X), float(fit_intercept))]), np.eye(n_classes)
    pairs = [(i, k) for i in np.flatnonzero(weights) for k in range(n_classes) if kind == "hinge" or k != y[i]]
    directions = [eye[k] * (1 if k == y[i] else -1) if kind == "hinge" else eye[y[i]] - eye[k] for i, k in pairs]
    margins = np.array([np.kron(direction, rows[i]) for direction, (i, _) in zip(directions, pairs, strict=True)])
    owners = np.array([i for i, _ in pairs])
    slack_rows = np.unique(owners) if kind == "crammer_singer" else owners
    slacks = 1.0 * (owners[:, None] == slack_rows) if kind == "crammer_singer" else np.eye(len(pairs))
    squared = np.r_[np.tile([1, 1, 1, 0], n_classes), np.zeros(len(slack_rows))]
    linear = np.r_[np.zeros(margins.shape[1]), C * weights[slack_rows]]
    result = minimize(
        lambda z: (0.5 * squared @ z**2 + linear @ z, squared * z + linear),
        1.0 * (linear > 0),
        jac=True,
        method="SLSQP",
        bounds=[(0 if cost else None, None) for cost in linear],
        constraints=LinearConstraint(np.hstack([margins, slacks]), lb=1),
        options={"ftol": 1e-11, "maxiter": 1000},
    )
    return result.fun


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("C", [1e-3, 0.3, 10])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SOLVERS)
def test_the_objective_is_that_of_a_general_qp_solver(monkeypatch, name, kind, C, fit_intercept):
    force_solver(
        monkeypatch, name, may_hand_over=C > 1 or not fit_intercept
    )  # uncentred rows are slow going for the dual solver
    X, y, weights = small_problem()
    model = mc.LinearSVM(C=C, fit_intercept=fit_intercept, **KINDS[kind]).fit(X, y, weights)
    reached = objective(kind, X, y, C * weights, model.coef_, model.intercept_)
    assert -1e-6 < reached / quadratic_program(kind, C, fit_intercept) - 1 < (1e-6 if "newton" in name else 1e-3)


@pytest.mark.parametrize("n_classes", [3, 16, 37, 90])
@pytest.mark.parametrize("kind", ["crammer_singer", "hinge"])
def test_sparse_rows_reach_liblinears_optimum(monkeypatch, kind, n_classes):
    force_solver(monkeypatch, "dual")
    X, y = word_counts(n_rows=400, n_words=5000, n_classes=n_classes)
    X = unit_rows(X)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    ours = mc.LinearSVM(fit_intercept=False, **KINDS[kind]).fit(X, y)
    peer = svm.LinearSVC(fit_intercept=False, tol=1e-6, max_iter=10**6, random_state=0, **KINDS[kind]).fit(X, y)
    reached, best = (objective(kind, X, y, np.ones(len(y)), model.coef_, 0) for model in (ours, peer))
    assert -1e-5 < reached / best - 1 < 1e-3


@pytest.mark.parametrize("C", [1e-5, 0.1, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_the_free_intercept_of_unequal_classes_is_within_tol_of_the_float64_solver(monkeypatch, kind, C):
    X, y = word_counts(n_rows=300, n_words=60, n_classes=12)
    X, y = unit_rows(X).toarray(), np.minimum(y, 4)
    force_solver(monkeypatch, "newton")
    exact = mc.LinearSVM(C=C, tol=1e-6, **KINDS[kind]).fit(X, y)
    force_solver(monkeypatch, "dual", may_hand_over=True)
    fast = mc.LinearSVM(C=C, **KINDS[kind]).fit(X, y)
    reached, best = (objective(kind, X, y, np.full(300, C), m.coef_, m.intercept_) for m in (fast, exact))
    assert -1e-5 < reached / best - 1 < 1e-3


@pytest.mark.parametrize("kind", ["crammer_singer", "weston_watkins"])
def test_lists_of_rivals_reach_the_optimum_from_a_warm_start_and_with_empty_rows(kind):
    X, y = word_counts(n_rows=210, n_words=12, n_classes=70)
    X = unit_rows(X).toarray() * (np.arange(210) % 30 > 0)[:, None]
    problem = Problem(Design(sp.csr_array(X)), y, np.ones(210), Margins(70, kind == "crammer_singer"), False)
    start = margin.solve(problem, 0.3, Stopping(1e-3, 1000), 0)
    weights, _, certificate, _, duals, *_ = margin.solve(problem, 0.1, Stopping(1e-3, 1000), 0, start)
    # Any feasible duals bound the optimum from below.
    duals, is_own = duals.astype(np.float64), y[:, None] == np.arange(70)
    against = -duals * ~is_own
    assert against.min() >= 0
    assert (against.sum(axis=1) if kind == "crammer_singer" else against).max() < 0.1 * (1 + 1e-5)
    assert_allclose(duals.sum(axis=1), 0, atol=1e-5)
    reached = objective(kind, X, y, np.full(210, 0.1), weights.T, 0)
    assert reached == pytest.approx(certificate.objective, rel=1e-5)
    assert reached < (1 + 1e-3) * (against.sum() - 0.5 * ((X.T @ duals) ** 2).sum())


@given(st.lists(st.floats(-3, 30), min_size=1, max_size=12), st.floats(0.01, 10), st.booleans())
def test_a_rows_step_meets_the_conditions_for_its_optimum(pulls, cost, shares_cost):
    pulls, level = np.array([pulls]), np.empty(1)
    step_levels(pulls, np.array([cost]), shares_cost, level)
    total = np.clip(pulls - level, 0, None if shares_cost else cost).sum()
    assert total == pytest.approx(min(level[0], cost) if shares_cost else level[0], abs=1e-9)


def test_two_classes_give_scikit_learns_single_row():
    X, y = blobs(n_rows=80, n_classes=2, spread=0.5)
    ours = mc.LinearSVM(multi_class="crammer_singer", fit_intercept=False).fit(X, y)
    peer = svm.LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-8, max_iter=10**6).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-4)


def test_the_plain_hinge_with_an_intercept_is_libsvms():
    X, y = blobs(n_rows=80, n_classes=2, spread=0.5)
    ours, peer = mc.LinearSVM(loss="hinge").fit(X + 3, y), svm.SVC(kernel="linear", tol=1e-9).fit(X + 3, y)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_a_searched_C_gives_the_fit_at_that_C(kind, storage):
    X, y = blobs(n_rows=150) if storage == "dense" else word_counts(n_rows=300)
    X = X if storage == "dense" else unit_rows(X)
    model = mc.LinearSVM(C="cv", **KINDS[kind]).fit(X, y)
    assert len(model.cv_curve_) >= 3
    assert model.cv_curve_[:, 1].max() > 0.7
    assert_allclose(model.coef_, mc.LinearSVM(C=model.C_, **KINDS[kind]).fit(X, y).coef_)
