"""Each solver, forced, against optima found by other means."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm

import manyclass as mc
from manyclass.solvers.linear.dual import hinge, softmax
from manyclass.solvers.linear.losses import Softmax, SquaredHinge
from manyclass.solvers.linear.primal import class_preconditioner
from manyclass.solvers.linear.primal.dense_products import DenseProducts
from manyclass.solvers.linear.problem import Design, Problem
from manyclass.solvers.stopping import Stopping
from tests.support import hinge_loss, objective, optimum, softmax_loss, unit_rows, word_counts

MODELS = {
    "softmax": (mc.LogisticRegression(C=10), softmax_loss),
    "hinge": (mc.LinearSVM(C=1, positive_weight=3), partial(hinge_loss, positive_weight=3)),
}


@cache
def weighted_rows(n_classes):
    """Unequal classes and weights, some empty rows, and some rows without weight."""
    X, y = word_counts(n_rows=500, n_words=120, n_classes=n_classes + 3)
    random = np.random.default_rng(0)
    X = unit_rows(X).multiply(random.random((500, 1)) > 0.03).tocsr()
    return X, np.minimum(y, n_classes - 1), random.choice([0, 0.3, 1, 2.5], 500)


@cache
def reference(name, n_classes, fit_intercept):
    (model, loss), (X, y, weights) = MODELS[name], weighted_rows(n_classes)
    return optimum(loss, X, y, model.C, weights, fit_intercept)


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [3, 16, 37])
@pytest.mark.parametrize("name", MODELS)
def test_the_objective_is_within_tol_of_the_optimum(solver, name, n_classes, fit_intercept, tol):
    (model, loss), (X, y, weights) = MODELS[name], weighted_rows(n_classes)
    model.set_params(fit_intercept=fit_intercept, tol=tol).fit(X, y, weights)
    reached = objective(loss, X, y, model.C, model.coef_, model.intercept_, weights)
    assert -1e-8 < reached / reference(name, n_classes, fit_intercept) - 1 < tol
    assert model.intercept_.any() == fit_intercept


@pytest.mark.parametrize("passes", [1, 2, 4, 8])
@pytest.mark.parametrize("name", MODELS)
def test_a_duality_gap_bounds_the_error_at_any_stage(name, passes):
    (model, loss), (X, y, weights) = MODELS[name], weighted_rows(16)
    module, posed = (softmax, Softmax(16)) if name == "softmax" else (hinge, SquaredHinge(np.full(16, 3.0)))
    solution = module.solve(Problem(Design(X), y, weights, posed, True), model.C, Stopping(1e-12, passes), 0)
    reached = objective(loss, X, y, model.C, solution.weights.T, solution.intercept, weights)
    assert solution.certificate.objective == pytest.approx(reached, rel=1e-5)
    assert reached - reference(name, 16, True) <= solution.certificate.error


@pytest.mark.parametrize("from_C", [0.1, 100])
@pytest.mark.parametrize("name", MODELS)
def test_a_warm_start_from_another_C_reaches_the_same_optimum(name, from_C):
    (model, loss), (X, y, weights) = MODELS[name], weighted_rows(16)
    module, posed = (softmax, Softmax(16)) if name == "softmax" else (hinge, SquaredHinge(np.full(16, 3.0)))
    problem = Problem(Design(X), y, weights, posed, True)
    solution = module.solve(
        problem, model.C, Stopping(1e-5, 999), 0, module.solve(problem, from_C, Stopping(1e-3, 99), 0)
    )
    reached = objective(loss, X, y, model.C, solution.weights.T, solution.intercept, weights)
    assert reached == pytest.approx(reference(name, 16, True), rel=1e-5)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (mc.LogisticRegression(C=3), linear_model.LogisticRegression(C=3, solver="newton-cg", tol=1e-10)),
        (mc.LinearSVM(C=0.5, fit_intercept=False), svm.LinearSVC(C=0.5, fit_intercept=False, tol=1e-9)),
    ],
)
def test_coefficients_have_scikit_learns_shape_and_meaning(solver, ours, peer, n_classes):
    X, y = word_counts(n_rows=300, n_words=60, n_classes=n_classes)
    X = unit_rows(X)
    ours.set_params(tol=1e-5).fit(X, y)
    peer.fit(X.toarray(), y)
    assert_allclose(ours.coef_, peer.coef_, atol=0.03, strict=False)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=0.02, strict=True)
    assert ours.coef_.shape == peer.coef_.shape


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("scale", [1, 1e3])
def test_each_classs_own_covariance_is_the_hessian_of_one_vs_all(fit_intercept, scale, monkeypatch):
    monkeypatch.setattr(class_preconditioner, "_BORROWED_ROWS", 0)
    monkeypatch.setattr(class_preconditioner, "_sample_size", lambda _: 10**6)
    random = np.random.default_rng(0)
    X, y = scale * (random.normal(size=(203, 6)) + 1), random.integers(5, size=203)
    problem = Problem(Design(X), y, random.uniform(0.5, 2, 203), SquaredHinge(np.arange(1.0, 6)), fit_intercept)
    products = DenseProducts(problem, 0.7, will_sharpen=True)
    point, gradient = random.normal(size=(2, 6 + fit_intercept, 5))
    point[:6] /= scale
    products.evaluate(point)
    rows = np.c_[X - products.centre, np.ones(203)] if fit_intercept else X
    curvatures = problem.loss.expand(rows @ point, y, 0.7 * problem.row_weights).curvatures
    penalty = np.diag(np.arange(len(point)) < 6)
    steps = [np.linalg.solve(rows.T * own @ rows + penalty, gradient[:, k]) for k, own in enumerate(curvatures.T)]
    np.testing.assert_allclose(products.sharp_preconditioner(random)(gradient), np.transpose(steps), rtol=0.01)
