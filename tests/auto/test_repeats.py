"""Rows that repeat by themselves: the model must be good on copies of training rows, and on new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from manyclass.decision.repeats import Repeats


def visits(n_rows, seed, agreement=0.9, n_people=1500):
    """People come again and again, and mostly with their own label, which their columns tell only in part."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    X = fixed.normal(size=(n_people, 4))
    own = (X[:, :3] + fixed.gumbel(size=(n_people, 3))).argmax(axis=1)
    people = random.integers(n_people, size=n_rows)
    afresh = (X[people, :3] + random.gumbel(size=(n_rows, 3))).argmax(axis=1)
    return X[people], np.where(random.random(n_rows) < agreement, own[people], afresh), people


def test_both_kinds_of_row_get_their_best_and_are_calibrated_estimated_and_promised(tmp_path):
    (X, y, seen), (X_new, y_new, people) = visits(1500, 1), visits(20_000, 2)
    model, is_repeat = mc.AutoClassifier("logistic").fit(X, y), np.isin(people, seen)
    proba = model.predict_proba(X_new)
    new, repeats = (mc.metrics.evaluate(y_new[rows], proba[rows]) for rows in (~is_repeat, is_repeat))
    assert repeats.accuracy > 0.88 > 0.7 > new.accuracy > 0.55
    assert max(repeats.ece, new.ece) < 0.05
    for estimate, result in zip(model.estimates_, (new, repeats), strict=True):
        assert estimate.low - 0.01 < result.accuracy < estimate.high + 0.01
    decisions = model.decide(X_new, min_precision=0.6)
    for rows in (is_repeat, ~is_repeat):
        assert np.mean((decisions.prediction == y_new)[rows & (decisions.decision == "accept")]) > 0.6
    mc.save(model, tmp_path / "model")
    assert_array_equal(mc.load(tmp_path / "model").predict_proba(X_new), proba)
    assert_array_equal(decisions.probabilities, proba)


def test_copies_whose_labels_are_drawn_afresh_are_not_remembered():
    assert mc.AutoClassifier("logistic").fit(*visits(1500, 1, agreement=0)[:2]).repeats_ is None


def test_copies_that_oversampling_made_are_not_remembered():
    X, y, _ = visits(600, 1, n_people=10**5)
    rows = np.r_[np.arange(600), np.flatnonzero(y == 1).repeat(2)]
    assert mc.AutoClassifier("logistic").fit(X[rows], y[rows]).repeats_ is None


def test_nothing_is_remembered_for_rows_of_new_groups():
    X, y, people = visits(1500, 1)
    assert mc.AutoClassifier("logistic").fit(X, y, groups=people).repeats_ is None


def test_a_weight_counts_as_copies():
    X, y, _ = visits(1500, 1)
    rows, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    model = mc.AutoClassifier("logistic", params={"C": 1, "tol": 1e-7})
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(rows[:, :4], rows[:, 4].astype(int), counts).predict_proba(X), expected, atol=1e-3)


def test_the_posterior_adds_the_counts_to_the_prior():
    repeats = Repeats(np.uint64([7, 7, 7, 9]), np.array([0, 2, 0, 1]), np.ones(4), 3)
    repeats.strength, prior = 2.0, np.array([0.2, 0.3, 0.5])
    found = repeats.posterior(np.tile(prior, (2, 1)), np.uint64([7, 8]))
    assert found == pytest.approx(np.array([(2 * prior + [2, 0, 1]) / 5, prior]))
    left_out = repeats.posterior(np.tile(prior, (2, 1)), np.uint64([7, 9]), np.array([0, 1]))
    assert left_out == pytest.approx(np.array([(2 * prior + [1, 0, 1]) / 4, prior]))


def test_calibrating_keeps_labels_that_still_help_and_forgets_those_that_have_changed():
    model, (X, y, _) = mc.AutoClassifier("logistic").fit(*visits(1500, 1)[:2]), visits(1500, 2)
    assert model.calibrate(X, y).repeats_ is not None
    assert model.accuracy_ == pytest.approx(model.score(*visits(10_000, 3)[:2]), abs=0.03)
    model.calibrate(*visits(1500, 4, agreement=0)[:2])
    X, y, _ = visits(10_000, 5, agreement=0)
    decisions = model.decide(X, min_precision=0.7)
    assert np.mean((decisions.prediction == y)[decisions.decision == "accept"]) > 0.7
    assert mc.metrics.evaluate(y, decisions.probabilities).ece < 0.04
