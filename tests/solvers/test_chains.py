"""Inference and training on chains, against the enumeration of every path."""

from itertools import pairwise, product

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import manyclass as mc
from manyclass.compute.chains import best_paths, marginals
from manyclass.solvers.sequence import crf, forward_backward
from manyclass.solvers.sequence.problem import ChainProblem
from tests.support import chains, force_solver


def all_paths(emissions, transitions):
    paths = np.array(list(product(range(len(transitions)), repeat=len(emissions))))
    return paths, emissions[np.arange(len(emissions)), paths].sum(1) + transitions[paths[:, :-1], paths[:, 1:]].sum(1)


def starts_of(names):
    return np.r_[np.flatnonzero(np.diff(names, prepend=-1)), len(names)]


@pytest.mark.parametrize(("n_classes", "scale"), [(2, 1), (3, 1), (5, 3), (3, 25)])
def test_viterbi_and_marginals_agree_with_enumeration(n_classes, scale):
    random, starts, costs = np.random.default_rng(0), np.array([0, 1, 5, 7, 10]), np.array([1, 2, 0.5, 3])
    emissions, transitions = (scale * random.normal(size=(count, n_classes)) for count in (10, n_classes))
    found, best, links = marginals(emissions, transitions, starts, costs), best_paths(emissions, transitions, starts), 0
    for chain, (start, stop) in enumerate(pairwise(starts)):
        paths, scores = all_paths(emissions[start:stop], transitions)
        flags = np.eye(n_classes)[paths]
        assert_array_equal(best[start:stop], paths[scores.argmax()])
        assert found.log_partitions[chain] == pytest.approx(logsumexp(scores))
        assert_allclose(found.of_rows[start:stop], np.einsum("p,ptk->tk", softmax(scores), flags), atol=1e-12)
        links += costs[chain] * np.einsum("p,pta,ptb->ab", softmax(scores), flags[:, :-1], flags[:, 1:])
    assert_allclose(found.links, links, atol=1e-12)


def test_a_very_long_chain_neither_overflows_nor_underflows():
    emissions = 300 * np.random.default_rng(0).normal(size=(20_000, 3))
    found = marginals(emissions, np.zeros((3, 3)), np.array([0, 20_000]), np.ones(1))
    assert_allclose(found.of_rows, softmax(emissions, axis=1), atol=1e-9)
    assert found.log_partitions[0] == pytest.approx(logsumexp(emissions, axis=1).sum())


@pytest.mark.parametrize("n_classes", [2, 16, 35])
def test_lanes_give_the_loss_and_slopes_of_float64(n_classes):
    (_, y, names), random = chains(4000, n_classes), np.random.default_rng(0)
    problem = ChainProblem(None, np.arange(len(y)), y, starts_of(names), random.random(4000), n_classes)
    scores = (
        8 * random.normal(size=(len(y), n_classes)),
        random.uniform(0, forward_backward.MAX_SPREAD, (n_classes,) * 2),
    )
    for fast, exact in zip(*(way.loss_and_slopes(problem, *scores) for way in (forward_backward, crf)), strict=True):
        assert_allclose(fast, exact, rtol=1e-4, atol=0.01)


def path_features(X, y, names):
    """For each sequence: every path's features less the true path's, and its number of wrong rows."""
    for start, stop in pairwise(starts_of(names)):
        paths = np.array([y[start:stop], *product(range(3), repeat=stop - start)])
        flags = np.eye(3)[paths]
        blocks = np.einsum("tj,ptk->pjk", X[start:stop], flags), np.einsum("pta,ptb->pab", flags[:, :-1], flags[:, 1:])
        features = np.concatenate(blocks, axis=1).reshape(len(paths), -1)
        yield features[1:] - features[0], (paths[1:] != paths[0]).sum(axis=1)


def point_of(model):
    return np.vstack([model._emissions.weights, model.transitions_]).ravel()


@pytest.mark.parametrize("storage", ["batch", "dual"], ids=["dense", "sparse"])
@pytest.mark.parametrize(("C", "noise"), [(0.5, 1), (1e4, 0.1)])
def test_a_crf_reaches_the_optimum(monkeypatch, storage, C, noise):
    force_solver(monkeypatch, storage)
    X, y, names = chains(noise=noise)
    weights = 1.0 + np.arange(40) % 3
    parts = list(zip(path_features(X, y, names), C * weights, strict=True))

    def objective(w):
        value = 0.5 * w @ w + sum(cost * logsumexp(features @ w) for (features, _), cost in parts)
        return value, w + sum(cost * softmax(features @ w) @ features for (features, _), cost in parts)

    least = minimize(objective, np.zeros(18), jac=True, method="L-BFGS-B", options={"ftol": 1e-13}).fun
    model = mc.SequenceClassifier(C, fit_intercept=False).fit(X, y, weights[names], sequences=names)
    assert least * (1 - 1e-6) <= objective(point_of(model))[0] <= least * (1 + 1e-3)


@pytest.mark.parametrize("storage", ["batch", "dual"], ids=["dense", "sparse"])
def test_max_margin_reaches_the_optimum_of_the_quadratic_program(monkeypatch, storage):
    force_solver(monkeypatch, storage)
    X, y, names = chains(12, longest=3)
    parts = list(path_features(X, y, names))
    features, wrong = (np.concatenate(part) for part in zip(*parts, strict=True))
    limits = np.hstack([-features, np.eye(12).repeat([len(own) for _, own in parts], axis=0)])
    least = minimize(
        lambda v: (0.5 * v[:18] @ v[:18] + 0.3 * v[18:].sum(), np.r_[v[:18], np.full(12, 0.3)]),
        np.r_[np.zeros(18), np.full(12, 3.0)],
        jac=True,
        constraints={"type": "ineq", "fun": lambda v: limits @ v - wrong, "jac": lambda v: limits},
    ).fun
    model = mc.SequenceClassifier(0.3, method="max_margin", fit_intercept=False, tol=1e-3)
    w = point_of(model.fit(X, y, sequences=names))
    assert 0.5 * w @ w + 0.3 * sum((own @ w + misses).max() for own, misses in parts) == pytest.approx(least, rel=1e-3)


def test_the_perceptron_averages_its_steps_over_all_visits():
    X, y, names = chains(15)
    model = mc.SequenceClassifier(method="perceptron", fit_intercept=False, max_iter=3).fit(X, y, sequences=names)
    parts, random = list(path_features(X, y, names)), np.random.default_rng(np.random.RandomState(0).randint(2**31))
    w, visited = np.zeros(18), []
    for chain in np.concatenate([random.permutation(15) for _ in range(3)]):
        w = w - parts[chain][0][(parts[chain][0] @ w).argmax()]
        visited.append(w)
    assert_allclose(point_of(model), np.mean(visited, axis=0), atol=1e-4)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
def test_a_polynomial_kernel_equals_its_explicit_features(stored):
    X, y, names = chains()
    Z = 0.5**0.5 * (X - X.mean(axis=0))
    lifted = np.hstack([np.ones((len(Z), 1)), 2**0.5 * Z, (Z[:, :, None] * Z[:, None]).reshape(len(Z), -1)])
    explicit = mc.SequenceClassifier(fit_intercept=False, tol=1e-5).fit(lifted, y, sequences=names)
    for landmarks in (None, 20):
        model = mc.SequenceClassifier(degree=2, gamma=0.5, landmarks=landmarks, tol=1e-5)
        found = model.fit(stored(X), y, sequences=names).predict_proba(stored(X), names)
        assert_allclose(found, explicit.predict_proba(lifted, names), atol=0.02)
