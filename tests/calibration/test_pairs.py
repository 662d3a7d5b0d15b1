from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from manyclass.calibration.pairs import coupled, min_margins, pairs_of, votes
from manyclass.calibration.sigmoids import PairSigmoids


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_cycle_of_votes_goes_to_the_largest_summed_margin_whatever_the_names(order):
    table = np.array([[0, 0.1, -0.1], [-0.1, 0, 2], [0.1, -2, 0]])[np.ix_(order, order)]
    assert order[votes(table[np.triu_indices(3, 1)][None]).argmax()] == 1


def test_a_class_scores_its_margin_against_its_strongest_rival():
    assert min_margins(np.array([[1.0, 3, -2]])).tolist() == [[1, -2, -3]]


@pytest.mark.parametrize("method", ["hastie_tibshirani", "wu_lin_weng"])
@pytest.mark.parametrize("n_classes", [2, 3, 30])
def test_consistent_pairs_give_back_their_probabilities(method, n_classes):
    truth, (first, second) = (
        softmax(2 * np.random.default_rng(0).normal(size=(50, n_classes)), axis=1),
        pairs_of(n_classes).T,
    )
    assert_allclose(coupled(truth[:, first] / (truth[:, first] + truth[:, second]), method), truth, atol=1e-8)


@pytest.mark.parametrize("method", ["hastie_tibshirani", "wu_lin_weng"])
def test_coupling_minimises_its_objective(method):
    shares, (first, second) = np.random.default_rng(0).uniform(0.01, 0.99, 10), pairs_of(5).T

    def objective(logs):
        p = softmax(logs)
        if method == "wu_lin_weng":
            return (((1 - shares) * p[first] - shares * p[second]) ** 2).sum()
        return (np.log(p[first] + p[second]) - shares * np.log(p[first]) - (1 - shares) * np.log(p[second])).sum()

    assert_allclose(coupled(shares[None], method)[0], softmax(minimize(objective, np.zeros(5), tol=1e-10).x), atol=1e-5)


@pytest.mark.parametrize("method", ["sum", "hastie_tibshirani", "wu_lin_weng"])
def test_certain_pairs_give_proper_probabilities(method):
    shares = np.random.default_rng(0).integers(0, 2, (200, 15)).astype(float)
    shares[0, :5] = 1
    probabilities = coupled(shares, method)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() >= 0
    assert probabilities[0, 0] == pytest.approx(1 / 3 if method == "sum" else 1, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_a_sigmoid_is_the_logistic_fit_to_platts_targets(scale):
    random = np.random.default_rng(0)
    margins, weights = random.normal(size=(400, 1)), random.integers(1, 4, 400).astype(float)
    codes = (random.random(400) > expit(3 * margins[:, 0] + 1)).astype(int)
    doubts = 1 / (np.bincount(codes, weights) + 2)
    targets = np.where(codes == 0, 1 - doubts[0], doubts[1])
    peer = LogisticRegression(C=np.inf, tol=1e-10)
    peer.fit(np.vstack([margins] * 2), np.repeat([1, 0], 400), np.r_[weights * targets, weights * (1 - targets)])
    found = PairSigmoids.fitted(scale * margins, codes, weights, 2).chances(scale * margins)
    assert_allclose(found[:, 0], peer.predict_proba(margins)[:, 1], atol=1e-5)


def test_a_sigmoid_is_never_reversed():
    assert PairSigmoids.fitted(np.array([[-1.0], [-2], [1], [2]]), np.array([0, 0, 1, 1]), np.ones(4), 2).slopes > 0
