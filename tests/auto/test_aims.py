"""Metrics that ask for another class than the likeliest, and classes that have an order."""

import itertools
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics

import manyclass as mc
from manyclass.core.outcomes import Outcomes
from manyclass.decision.class_rule import fit_class_rule
from manyclass.decision.order import ClassOrder
from manyclass.metrics.estimates import estimate_metric

LEVELS = np.array(["none", "low", "mid", "high", "top"])
MEASURES = {
    "macro_f1": lambda y, guess: metrics.f1_score(y, guess, average="macro"),
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mean_absolute_error": metrics.mean_absolute_error,
    "weighted_kappa": lambda y, guess: metrics.cohen_kappa_score(y, guess, weights="quadratic"),
}


def graded(n_rows, seed=0):
    """Noisy grades, of which the ends are common and the middle ones rare."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, np.digitize(X[:, 0] + 0.5 * X[:, 1] + 0.9 * random.normal(size=n_rows), [-0.1, 0.2, 0.7, 2.4])


def ranks_of(labels):
    return np.array([LEVELS.tolist().index(own) for own in labels])


@pytest.mark.parametrize("metric", MEASURES)
def test_aiming_at_a_metric_gains_on_it_and_leaves_the_probabilities_calibrated(metric, tmp_path):
    (X, y), (X_new, y_new), sign = graded(3000), graded(20_000, seed=1), -1 if "error" in metric else 1
    model = mc.AutoClassifier("logistic", metric=metric, order=list(LEVELS)).fit(X, LEVELS[y])
    plain = mc.AutoClassifier("logistic", metric="log_loss").fit(X, LEVELS[y])
    found, before = (MEASURES[metric](y_new, ranks_of(own.predict(X_new))) for own in (model, plain))
    assert sign * (found - before) > 0.015
    assert abs(model.estimates_[0].value - found) < 0.75 * (model.estimates_[0].high - model.estimates_[0].low)
    assert_allclose(model.predict_proba(X_new), plain.predict_proba(X_new))
    mc.save(model, tmp_path / "model")
    rows = mc.Predictor(tmp_path / "model", top=2).predict(
        [dict(zip(["x0", "x1", "x2"], own, strict=True)) for own in X_new[:200]]
    )
    assert [row["prediction"] for row in rows] == model.predict(X_new[:200]).tolist()
    assert [own.prediction for own in model.explain(X_new[:200])] == model.predict(X_new[:200]).tolist()


def test_promises_are_about_the_class_that_is_predicted():
    (X, y), (X_new, y_new) = graded(6000), graded(20_000, seed=1)
    model = mc.AutoClassifier("logistic", metric="balanced_accuracy").fit(X, y)
    found = model.decide(X_new, min_precision=0.7, set_coverage=0.9, set_kind="adaptive")
    is_accepted = found.decision == "accept"
    assert_array_equal(found.prediction, model.predict(X_new))
    assert_array_equal(found.probability, found.probabilities[np.arange(len(y_new)), found.codes])
    assert is_accepted.mean() > 0.2
    assert 0.7 < np.mean(found.prediction[is_accepted] == y_new[is_accepted]) < 0.76
    assert found.in_set[np.arange(len(y_new)), y_new].mean() > 0.89


@pytest.mark.parametrize("metric", ["macro_f1", "balanced_accuracy"])
def test_the_rule_is_as_good_as_the_best_factors_that_a_grid_finds_with_the_labels(metric):
    random = np.random.default_rng(0)
    proba = softmax(1.2 * random.normal(size=(40_000, 3)) + [2.5, 0, -2], axis=1)
    y = (np.log(proba) + random.gumbel(size=proba.shape)).argmax(axis=1)

    def value(predicted):
        return getattr(Outcomes.of(y, proba, np.ones(len(y)), predicted), metric)()

    best = max(
        value((proba * [1, *own]).argmax(axis=1)) for own in itertools.product(np.geomspace(1, 100, 15), repeat=2)
    )
    assert value(fit_class_rule(metric, proba, np.ones(len(y)), None).choose(proba)) > best - 0.005


@pytest.mark.parametrize("metric", MEASURES)
def test_a_class_without_weight_is_never_predicted(metric):
    X, y = graded(600)
    model = mc.AutoClassifier("logistic", metric=metric, order="numeric").fit(X, y, y != 2)
    assert set(model.predict(X)) <= {0, 1, 3, 4}
    assert "<html" in mc.Report.from_training(model).html


def test_the_measures_are_scikit_learns():
    random, values = np.random.default_rng(0), np.array([-3, 2, 10, 25])
    y, guess, weights = *random.choice(values, (2, 500), p=[0.1, 0.2, 0.3, 0.4]), random.random(500)
    guess = np.where(random.random(500) < 0.5, y, guess)
    found = mc.metrics.evaluate(y, random.dirichlet(np.ones(4), 500), values, weights, predicted=guess, order="numeric")
    assert found.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, guess, sample_weight=weights))
    assert found.mean_absolute_error == pytest.approx(metrics.mean_absolute_error(y, guess, sample_weight=weights))
    assert found.weighted_kappa == pytest.approx(
        metrics.cohen_kappa_score(y, guess, weights="quadratic", sample_weight=weights)
    )
    assert mc.metrics.evaluate([0, 1], np.eye(2)).weighted_kappa is None


@pytest.mark.parametrize("metric", ["balanced_accuracy", "mean_absolute_error", "weighted_kappa"])
def test_an_interval_is_as_wide_as_the_metric_varies(metric):
    def estimate(seed):
        X, y = graded(1000, seed)
        outcomes = Outcomes.of(y, np.eye(5)[np.digitize(X[:, 0], [-0.3, 0.2, 0.7, 1.4])], np.ones(1000))
        return estimate_metric("", metric, ClassOrder.of("numeric", np.arange(5)).measured(outcomes), np.arange(1000))

    found = list(map(estimate, range(200)))
    widths, spread = [own.high - own.low for own in found], np.std([own.value for own in found])
    assert np.mean(widths) == pytest.approx(2 * 1.96 * spread, rel=0.15)


def test_the_matrix_stands_in_the_order():
    X, y = graded(600)
    model = mc.AutoClassifier("logistic", order=list(LEVELS)).fit(X, LEVELS[y])
    for report in (mc.Report.from_training(model), mc.Report.from_estimator(model, X, LEVELS[y])):
        assert json.loads(re.search(r'"names": ?(\[.*?\])', report.html)[1]) == LEVELS.tolist()
        assert "weighted kappa" in report.html


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("numeric", '"high" is no number'),
        (["low", "high"], 'lacks "mid"'),
        (["low", "mid", "low", "high"], '"low" twice'),
    ],
)
def test_a_wrong_order_is_named(order, message):
    with pytest.raises(ValueError, match=message):
        mc.AutoClassifier(order=order).fit(np.arange(30)[:, None], ["low", "mid", "high"] * 10)


def test_numbers_are_ordered_by_value_and_a_list_may_name_absent_classes():
    assert ClassOrder.of("numeric", np.array(["10", "2.5", "9"], object)).ranks.tolist() == [2, 0, 1]
    assert ClassOrder.of(["3", "2", "1.0"], np.array([1, 3])).values.tolist() == [2, 0]
