"""Data on which a fast solver alone breaks. With default settings each must still reach the optimum, unwarned."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import manyclass as mc
from manyclass.solvers.linear import dispatch
from manyclass.solvers.linear.dual import hinge, softmax
from manyclass.solvers.linear.losses import Softmax, SquaredHinge
from manyclass.solvers.linear.primal import batch, newton
from manyclass.solvers.linear.problem import Design, Problem
from tests.support import (
    SOLVERS,
    blobs,
    force_solver,
    hinge_loss,
    objective,
    optimum,
    softmax_loss,
    unit_rows,
    word_counts,
)

MODELS = [(mc.LogisticRegression, softmax_loss), (mc.LinearSVM, hinge_loss)]


def text(**options):
    X, y = word_counts(**options)
    return unit_rows(X), y


def conflicting_copies():
    X, y = text(n_rows=300)
    return sp.vstack([X, X]).tocsr(), np.r_[y, np.roll(y, 1)]


def near_copies():
    X, y = text(n_rows=400)
    return sp.vstack([X, 1.001 * X[:30]]).tocsr(), np.r_[y, (y[:30] + 1) % 5]


def imbalanced():
    X, y = text(n_rows=1000, n_classes=200)
    return X, np.where(y < 4, y, 4)


def text_beside_raw_numbers():
    X, y = text(n_rows=400)
    return sp.hstack([X, np.random.default_rng(0).normal(50, 20, (400, 2))]).tocsr(), y


def constant_and_repeated_columns():
    X, y = blobs(3000, 20, 6, spread=0.3)
    return np.column_stack([X, X[:, :3], np.ones(3000), np.zeros(3000)]), y


def standardised_rare_columns():
    X, y = blobs(4000, 10, 3, spread=0.1)
    rare = np.eye(4000, 30)
    return np.column_stack([X, (rare - rare.mean(axis=0)) / rare.std(axis=0)]), y


CASES = {
    "large C": (text, 1e4),
    "tiny C": (text, 1e-6),
    "raw counts": (lambda: word_counts(length=300), 1),
    "copies with different labels": (conflicting_copies, 100),
    "near-copies with different labels": (near_copies, 100),
    "imbalance": (imbalanced, 10),
    "579 classes": (lambda: text(n_rows=1800, n_words=1000, n_classes=579, length=8), 1),
    "text beside raw numbers": (text_beside_raw_numbers, 1),
    "separable": (lambda: blobs(3000, 40, 10, spread=2), 1e4),
    "nearly separable": (lambda: blobs(3000, 40, 10, spread=0.55), 100),
    "100 by 3,000": (lambda: blobs(100, 3000, 5, spread=0.05), 1),
    "150 by 2,000": (lambda: blobs(150, 2000, 5, spread=0.05), 1),
    "too wide to whiten": (lambda: blobs(1500, 1300, 4, spread=0.05), 0.01),
    "constant and repeated columns": (constant_and_repeated_columns, 1),
    "standardised rare columns": (standardised_rare_columns, 100),
    "300 dense classes": (lambda: blobs(1500, 12, 300), 1),
}


@pytest.mark.parametrize(("family", "loss"), MODELS)
@pytest.mark.parametrize("case", [pytest.param(case, marks=[pytest.mark.slow] * ("classes" in case)) for case in CASES])
def test_defaults_reach_the_optimum(case, family, loss):
    make, C = CASES[case]
    X, y = make()
    model = family(C=C).fit(X, y)
    reached = objective(loss, X, y, C, model.coef_, model.intercept_)
    assert reached < (1 + 1e-3) * optimum(loss, X, y, C, start=model, least_gain=1e-9 if "classes" in case else 1e-14)


@pytest.mark.parametrize(("family", "loss"), MODELS)
@pytest.mark.parametrize("largest", [1e2, 1e6, 1e20])
def test_columns_of_wildly_different_scale_and_offset_reach_the_optimum(family, loss, largest):
    X, y = blobs(4000, 20, 6, spread=0.3)
    scales = np.geomspace(1e-3, largest, 20)
    model = family().fit(X * scales + 1.7e9, y)
    # In the original units the problem is well conditioned, with a penalty for each column.
    coef, intercept = model.coef_ * scales, model.intercept_ + 1.7e9 * model.coef_.sum(axis=1)
    value, slopes = loss(X @ coef.T + intercept, y, np.ones(len(y)))
    gradient = np.vstack([X.T @ slopes + model.coef_.T / scales[:, None], slopes.sum(axis=0)])
    least_curvature = np.r_[1 / scales**2, 0][:, None] + 0.02 * len(y)
    assert (gradient**2 / least_curvature).sum() < 2e-3 * value


@pytest.mark.parametrize("family", [mc.LogisticRegression, mc.LinearSVM])
def test_a_tolerance_past_float32_is_met(family):
    X, y = text()
    loss = dict(MODELS)[family]
    model = family(tol=1e-10).fit(X, y)
    assert objective(loss, X, y, 1, model.coef_, model.intercept_) < (1 + 1e-10) * optimum(loss, X, y, 1)


@pytest.mark.parametrize("family", [mc.LogisticRegression, mc.LinearSVM])
@pytest.mark.parametrize("name", SOLVERS)
def test_stopping_short_warns_and_says_what_to_change(family, name, monkeypatch):
    force_solver(monkeypatch, name, may_hand_over=True)
    X, y = text(n_words=100)
    with pytest.warns(ConvergenceWarning, match="relative error.*max_iter"):
        model = family(C=100, max_iter=1).fit(X, y)
    assert np.isfinite(model.coef_).all()


def test_sparse_values_too_large_for_float32_give_the_rescaled_answer():
    X, y = text(n_rows=200)
    huge, plain = mc.LogisticRegression(C=1e-50).fit(X * 1e25, y), mc.LogisticRegression().fit(X, y)
    assert_allclose(huge.predict_proba(X * 1e25), plain.predict_proba(X), atol=0.02)


@pytest.mark.parametrize(
    ("data", "loss", "expected"),
    [
        (text(), Softmax(5), softmax),
        (text(), SquaredHinge(np.ones(5)), hinge),
        ((text()[0].toarray(), text()[1]), Softmax(5), softmax),
        (blobs(5000, 30, 5), Softmax(5), batch),
        ((sp.csr_array(blobs(5000, 30, 5)[0]), blobs(5000, 30, 5)[1]), Softmax(5), batch),
        (blobs(200, 5, 5), Softmax(5), newton),
        (blobs(100, 3000, 5), Softmax(5), newton),
    ],
)
def test_the_values_pick_the_solver_however_they_are_stored(data, loss, expected):
    X, y = data
    problem = Problem(Design(dispatch.in_best_storage(X)), y, np.ones(len(y)), loss, True)
    assert (dispatch.fast_solver(problem, 1.0) or newton.solve) is expected.solve


@pytest.mark.parametrize("family", [mc.LogisticRegression, mc.LinearSVM])
def test_the_preconditioners_sample_has_the_rows_with_a_rare_feature(family, monkeypatch):
    force_solver(monkeypatch, "batch")
    assert family(C=100).fit(*standardised_rare_columns()).n_iter_ < 15  # without those rows it takes over 25


def test_rows_so_many_that_their_sketch_has_a_sketch():
    X, y = blobs(250_000, 3, 3)
    model, exact = mc.LogisticRegression().fit(X, y), mc.LogisticRegression(tol=1e-7).fit(X, y)
    found, best = (objective(softmax_loss, X, y, 1, own.coef_, own.intercept_) for own in (model, exact))
    assert found == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("largest", [1, 30, 1e6])
@pytest.mark.parametrize("n_copies", [0, 3])
def test_the_span_of_wide_rows_is_orthonormal_and_gives_them_back(largest, n_copies):
    rows = np.random.default_rng(0).normal(size=(40, 300)) * np.r_[largest, np.ones(299)]
    rows = np.vstack([rows, rows[:n_copies]])
    span = Design(rows).span
    narrow, basis = span.design, span.weights_from(np.eye(len(rows)))
    np.testing.assert_allclose(span.coordinates_of(basis), np.eye(len(rows)), atol=1e-10)
    np.testing.assert_allclose(narrow.matrix @ basis.T, rows, atol=1e-12 * largest)
