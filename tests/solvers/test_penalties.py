"""Every penalty and target of the softmax, in combination, against accelerated proximal gradient descent."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from sklearn import linear_model

import manyclass as mc
from manyclass.solvers.linear import capped, dispatch
from manyclass.solvers.linear.l1 import sweeps
from manyclass.solvers.linear.losses import Softmax
from manyclass.solvers.linear.penalty import Penalty
from manyclass.solvers.linear.problem import Design, Problem
from manyclass.solvers.stopping import Stopping
from tests.support import SOLVERS, blobs, force_solver, unit_rows, word_counts

FACTORS = np.r_[0, 0, np.linspace(0.3, 3, 38)]
SETTINGS = {
    "lasso": {"l1_ratio": 1},
    "elastic net": {"l1_ratio": 0.5},
    "no intercept": {"l1_ratio": 0.7, "fit_intercept": False},
    "grouped": {"l1_ratio": 1, "grouped": True},
    "grouped, all options": {"l1_ratio": 0.8, "grouped": True, "penalty_factor": FACTORS, "reference_class": 2},
    "lasso, all options": {"l1_ratio": 1, "penalty_factor": FACTORS, "reference_class": 1, "label_smoothing": 0.1},
    "ridge factors": {"penalty_factor": FACTORS + 0.1},
    "ridge, free features": {"penalty_factor": FACTORS},
    "reference": {"reference_class": 3},
    "elastic reference": {"reference_class": 0, "l1_ratio": 0.3},
    "smoothing": {"label_smoothing": 0.2},
    "smoothing, no intercept": {"label_smoothing": 0.2, "fit_intercept": False},
}


@cache
def rows():
    X, y = word_counts(n_rows=400, n_words=40, n_classes=7)
    random = np.random.default_rng(0)
    return unit_rows(X).toarray(), np.minimum(y, 4), random.choice([0, 0.3, 1, 2.5], 400)


def targets_of(model, y):
    return (1 - model.label_smoothing) * np.eye(5)[y] + model.label_smoothing / 5


def factors_of(model):
    return np.ones((40, 1)) if model.penalty_factor is None else model.penalty_factor[:, None]


def sizes(model, W):
    return np.linalg.norm(W, axis=1, keepdims=True) if model.grouped else np.abs(W)


def objective(model, W, b):
    (X, y, weights), ratio, W = rows(), model.l1_ratio, W.astype(np.float64)
    loss = -weights @ (targets_of(model, y) * log_softmax(X @ W + b, axis=1)).sum(axis=1)
    return (
        model.C * loss + (factors_of(model) * ((1 - ratio) / 2 * sizes(model, W) ** 2 + ratio * sizes(model, W))).sum()
    )


@cache
def optimum(name):
    model, (X, y, weights) = mc.LogisticRegression(C=3, **SETTINGS[name]), rows()
    X1, targets, factors = (
        np.column_stack([X, np.full(len(X), model.fit_intercept)]),
        targets_of(model, y),
        factors_of(model),
    )
    step = 2 / np.linalg.norm(X1 * np.sqrt(model.C * weights)[:, None], 2) ** 2
    point = ahead = np.zeros((41, 5))
    for number in range(3000):
        new = ahead - step * X1.T @ (model.C * weights[:, None] * (np.exp(log_softmax(X1 @ ahead, axis=1)) - targets))
        if model.reference_class is not None:
            new[:, model.reference_class] = 0
        kept = np.maximum(1 - step * model.l1_ratio * factors / np.maximum(sizes(model, new[:-1]), 1e-300), 0)
        new[:-1] *= kept / (1 + step * (1 - model.l1_ratio) * factors)
        point, ahead = new, new + number / (number + 5) * (new - point)
    return objective(model, point[:-1], point[-1]), point[:-1]


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_the_objective_is_within_tol_of_the_optimum(monkeypatch, solver, name, tol):
    force_solver(monkeypatch, solver, may_hand_over=name == "ridge, free features")
    model = mc.LogisticRegression(C=3, tol=tol, **SETTINGS[name]).fit(*rows())
    assert -1e-7 < objective(model, model.coef_.T, model.intercept_) / optimum(name)[0] - 1 < tol
    if model.reference_class is not None:
        assert not model.coef_[model.reference_class].any()
        assert model.intercept_[model.reference_class] == 0


@pytest.mark.parametrize("most_exact", [0, 2500])
@pytest.mark.parametrize("name", ["elastic net", "lasso, all options", "grouped"])
def test_the_zeros_are_exact_and_those_of_the_optimum(monkeypatch, name, most_exact):
    monkeypatch.setattr(sweeps, "_MAX_EXACT_WEIGHTS", most_exact)
    is_zero = mc.LogisticRegression(C=3, tol=1e-9, **SETTINGS[name]).fit(*rows()).coef_.T == 0
    assert is_zero.any()
    assert (is_zero == (optimum(name)[1] == 0)).all()


def test_the_grouped_penalty_drops_a_feature_for_all_classes_at_once():
    is_zero = mc.LogisticRegression(l1_ratio=1, grouped=True).fit(*rows()).coef_ == 0
    assert 0 < is_zero.all(axis=0).sum() == is_zero.any(axis=0).sum() < 40


@pytest.mark.parametrize("l1_ratio", [0.4, 1])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_C_and_l1_ratio_mean_what_they_do_in_scikit_learn(l1_ratio, n_classes):
    X, y = blobs(n_classes=n_classes, spread=0.5)
    peer = linear_model.LogisticRegression(C=0.1, l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=10_000).fit(
        X, y
    )
    ours = mc.LogisticRegression(C=0.1, l1_ratio=l1_ratio).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-5)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("shape", ["near copies", "nearer copies", "unscaled", "wide", "separable"])
def test_hard_columns_stop_within_tol_of_a_tight_fit(shape, grouped):
    random, (X, y) = np.random.default_rng(0), blobs(600, 30, 4, spread=3 if shape == "separable" else 0.4)
    X = {
        "near copies": X + 30 * random.normal(size=(600, 1)),
        "nearer copies": X + 300 * random.normal(size=(600, 1)),
        "unscaled": np.column_stack([X * np.logspace(-3, 5, 30) + 1e4, X[:, :2], X[:, :2], np.ones(600)]),
        "wide": np.column_stack([X, random.normal(size=(600, 900))]),
        "separable": X,
    }[shape]

    def reached(tol):
        model = mc.LogisticRegression(C=2, l1_ratio=1, grouped=grouped, tol=tol).fit(X, y)
        return sizes(model, model.coef_.T).sum() - 2 * model.predict_log_proba(X)[np.arange(600), y].sum()

    assert reached(1e-3) == pytest.approx(reached(1e-6), rel=1e-3)


def sparse_truth(seed=0):
    random, truth = np.random.default_rng(seed), np.zeros((60, 3))
    truth[np.arange(9), np.arange(9) % 3] = random.choice([-2, 2], 9)
    X = random.normal(size=(600, 60))
    return X, (X @ truth + random.gumbel(size=(600, 3))).argmax(axis=1), truth


@pytest.mark.parametrize(("penalty_cap", "loss_cap"), [(0.5, None), (None, 1.5), (0.5, 1.5)])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_capped_objective_never_rises(penalty_cap, loss_cap, grouped):
    X, y, _ = sparse_truth()
    problem = Problem(Design(X), y, np.ones(600), Softmax(3), True, Penalty(0.9, grouped, cap=penalty_cap), loss_cap)
    values = []
    for solution in capped.descend(problem, 0.05, Stopping(1e-6, 100), 0, None, dispatch.solve):
        W, losses = solution.weights, -log_softmax(X @ solution.weights + solution.intercept, axis=1)[np.arange(600), y]
        penalty = 0.05 * (W**2).sum() + 0.9 * np.minimum(sizes(problem.penalty, W), penalty_cap or np.inf).sum()
        values.append(penalty + 0.05 * np.minimum(losses, loss_cap or np.inf).sum())
        assert solution.certificate.objective == pytest.approx(values[-1])
    assert len(values) > 1
    assert all(later < earlier for earlier, later in pairwise(values))


@pytest.mark.parametrize("seed", range(3))
def test_capped_weights_are_less_biased_than_the_lassos(seed):
    X, y, truth = sparse_truth(seed)
    lasso, capped = (
        mc.LogisticRegression(C=0.05, l1_ratio=1, penalty_cap=cap).fit(X, y).coef_.T for cap in (None, 0.3)
    )
    lasso_bias, capped_bias = (abs(np.abs(W[truth != 0]).mean() - 2) for W in (lasso, capped))
    assert capped_bias < 0.3 * lasso_bias
    assert np.count_nonzero(capped[truth == 0]) <= np.count_nonzero(lasso[truth == 0])
