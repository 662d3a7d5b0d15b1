import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain

import manyclass as mc
from manyclass.calibration.fitting.label_sigmoids import fit_label_sigmoids
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.metrics.label_sets import outcomes_of, paired
from tests.support import tagged, unit_rows, word_counts

NAMES = np.array(["a", "b", "c", "d"])


def as_lists(indicator):
    return [NAMES[row > 0].tolist() for row in indicator]


@pytest.mark.parametrize("positive_weight", [1.0, "balanced"])
def test_labels_in_lanes_equal_a_binary_fit_each(solver, positive_weight):
    (X, Y), weights = tagged(n_labels=18), np.arange(200) % 3
    estimator = mc.LinearSVM(0.1, positive_weight=positive_weight, tol=1e-5)
    found = mc.MultiLabel(estimator).fit(X / 4, Y, weights).decision_function(X / 4)
    for label in (0, 15, 17):
        assert_allclose(found[:, label], estimator.fit(X / 4, Y[:, label], weights).decision_function(X / 4), atol=0.02)


def test_a_chain_equals_scikit_learns():
    X, Y = tagged()
    ours = mc.MultiLabel(LogisticRegression(), chain=["c", "a", "d", "b"]).fit(X, as_lists(Y))
    theirs = ClassifierChain(LogisticRegression(), order=[2, 0, 3, 1]).fit(X, Y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_chain_learns_a_label_that_follows_from_the_others():
    X = np.random.default_rng(0).normal(size=(400, 2))
    Y = np.column_stack([X > 0, (X > 0).all(axis=1)])
    apart, linked = (mc.MultiLabel(mc.LinearSVM(), chain=chain).fit(X, Y).score(X, Y) for chain in (False, True))
    assert apart < 0.95 < 0.98 < linked


def test_every_form_of_labels_gives_one_model_and_comes_back_as_it_came():
    X, Y = tagged()
    expected = mc.MultiLabel(mc.LinearSVM()).fit(X, Y).predict(X)
    assert expected.dtype == bool
    assert not expected.any(axis=1).all()
    for given in (Y.astype(np.int8), Y.astype(int).tolist(), sp.csc_matrix(Y), pd.DataFrame(Y, columns=list("zbca"))):
        model = mc.MultiLabel(mc.LinearSVM()).fit(X, given)
        found = model.predict(X)
        assert sp.issparse(found) == sp.issparse(given)
        assert_array_equal(sp.csr_array(found).toarray(), expected)
        assert model.score(X, given) == metrics.accuracy_score(Y, expected)
    assert model.classes_.tolist() == list("zbca")
    lists = as_lists(Y)
    for given in (lists, list(map(set, lists)), pd.Series([row or None for row in lists]), [row * 2 for row in lists]):
        model = mc.MultiLabel(mc.LinearSVM()).fit(X, given)
        assert list(map(sorted, model.predict(X))) == as_lists(expected)
        assert model.score(X, given) == metrics.accuracy_score(Y, expected)


@pytest.mark.parametrize("estimator", [mc.LinearSVM(), mc.LabelTree(), LogisticRegression(), None], ids=str)
@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
def test_a_label_of_every_row_or_of_none_is_no_obstacle(estimator):
    X, Y = tagged()
    Y[:, 0], Y[:, 3] = True, False
    found = mc.MultiLabel(estimator).fit(X, Y).predict(X)
    assert found[:, 0].all()
    assert not found[:, 3].any()


def test_probabilities_come_near_the_true_ones():
    (X, Y), (X_test, _) = tagged(2000), tagged(500, seed=1)
    errors = mc.MultiLabel().fit(X, Y).predict_proba(X_test) - expit(3 * X_test - np.linspace(0, 4, 4))
    assert np.abs(errors).mean() < 0.02


def test_a_label_with_no_held_out_row_keeps_a_rising_curve():
    scores = np.random.default_rng(0).normal(size=(500, 3)) - [0, 0, 9]
    sigmoids = fit_label_sigmoids(scores, scores + np.random.default_rng(1).normal(size=(500, 3)) > 0, np.ones(500))
    assert (np.diff(sigmoids.probabilities(np.array([[0, 0, -3.0], [0, 0, 0], [0, 0, 3]]))[:, 2]) > 0.3).all()


def test_scores_that_run_against_the_labels_do_not_turn_the_curve_round():
    scores = np.random.default_rng(0).normal(size=(200, 2))
    shares = fit_label_sigmoids(scores, scores + scores[::-1] < 0, np.ones(200)).probabilities(
        np.outer([-2, 0, 2.0], [1, 0])
    )
    assert (np.diff(shares[:, 0]) > 0).all()


def test_tuned_thresholds_raise_macro_f1_and_a_number_is_taken_as_it_is():
    (X, Y), (X_test, Y_test) = (tagged(1500, 8, seed) for seed in (0, 1))
    X, X_test = (rows + 1.5 * np.random.default_rng(2).normal(size=rows.shape) for rows in (X, X_test))
    plain, tuned = (mc.MultiLabel(threshold=threshold).fit(X, Y) for threshold in (0.3, "tuned"))
    assert_array_equal(plain.predict(X_test), plain.predict_proba(X_test) > 0.3)
    assert_array_equal(tuned.predict(X_test), tuned.predict_proba(X_test) > tuned.thresholds_)
    at_half = metrics.f1_score(Y_test, tuned.predict_proba(X_test) > 0.5, average="macro")
    assert metrics.f1_score(Y_test, tuned.predict(X_test), average="macro") > at_half + 0.05


def test_where_every_row_has_a_label_so_has_every_tuned_prediction():
    X, Y = tagged(400)
    model = mc.MultiLabel(mc.LinearSVM("cv"), threshold="micro_f1").fit(X[Y.any(axis=1)], Y[Y.any(axis=1)])
    assert model.predict(np.full((1, 4), -9.0)).sum() == 1


def test_a_label_tree_ranks_many_labels():
    (X, y), (Z, z) = (word_counts(1500, 4000, 100, 30, seed) for seed in (0, 1))
    X, lists = unit_rows((X + Z).sign()), [list({own, other}) for own, other in zip(y, z, strict=True)]
    model = mc.MultiLabel(mc.LabelTree(branching=10)).fit(X[:1200], lists[:1200])
    labels, shares = model.top_k(X[1200:], 3)
    assert np.mean([row[0] in true for row, true in zip(labels, lists[1200:], strict=True)]) > 0.9
    assert_array_equal(shares, -np.sort(-model.predict_proba(X[1200:]))[:, :3])


def test_folds_spread_even_the_rarest_label():
    Y = np.random.default_rng(0).random((500, 3)) < [0.6, 0.3, 0]
    Y[::100, 2] = True
    folds = MultilabelTarget.from_labels(Y, 500).folds(np.ones(500), np.arange(500.0), None, 0)
    counts = np.array([Y[folds.held_out(fold)].sum(axis=0) for fold in range(5)])
    assert_array_equal(counts[:, 2], 1)
    assert np.ptp(counts[:, 1]) <= 2


def test_measures_agree_with_scikit_learn():
    (X, Y), weights = tagged(), 1.0 + np.arange(200) % 3
    shares, asked = expit(X - 0.5), {"sample_weight": 1.0 + np.arange(200) % 3}
    found = mc.metrics.evaluate_sets(as_lists(Y), shares, NAMES, weights)
    assert found.micro_f1 == pytest.approx(metrics.f1_score(Y, shares > 0.5, average="micro", **asked))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(Y, shares > 0.5, average="macro", **asked))
    assert found.hamming_loss == pytest.approx(metrics.hamming_loss(Y, shares > 0.5, **asked))
    assert found.subset_accuracy == pytest.approx(metrics.accuracy_score(Y, shares > 0.5, **asked))
    assert found.log_loss == pytest.approx(sum(metrics.log_loss(Y[:, k], shares[:, k], **asked) for k in range(4)))
    best = np.take_along_axis(Y, np.argsort(-shares)[:, :3], axis=1)
    assert (found.precision_at_1, found.precision_at_3) == pytest.approx(
        [np.average(best[:, :k].mean(axis=1), weights=weights) for k in (1, 3)]
    )


def test_an_unknown_label_counts_as_missed():
    found = mc.metrics.evaluate_sets([["a", "new"]], [[0.9, 0.1]], ["a", "b"], predicted=[["a", "b"]])
    assert (found.micro_f1, found.unknown_labels) == (0.5, ["new"])
    assert (found.per_class[0].label, found.per_class[0].mistaken_for) == ("new", "b")


def test_the_matrix_of_pairs_keeps_each_labels_totals():
    X, Y = tagged()
    given = np.random.default_rng(0).random(Y.shape) < 0.4
    outcomes = outcomes_of(sp.csr_array(Y), expit(X), sp.csr_array(given), np.ones(200))
    totals = np.array(paired(outcomes)[0].class_totals())[:, :4]
    assert_allclose(totals, [Y.sum(axis=0), given.sum(axis=0), (Y & given).sum(axis=0)])


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, np.array([[0, 2], [1, 0]]), "has 2 in row 0, but an indicator"),
        ({}, [[], []], "No row with weight has any label"),
        ({}, [["a"]], "2 rows but 1 sets"),
        ({}, [["a", None], ["b"]], "Row 0 has a missing value"),
        ({}, [["a"], ["b", 1]], "one type"),
        ({"chain": ["a", "z"], "calibrate": False}, [["a"], ["b"]], 'name each label once. They are "a", "b"'),
        ({"threshold": "tuned", "calibrate": False}, [["a"], ["b"]], "needs calibrated"),
    ],
)
def test_bad_input_is_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        mc.MultiLabel(**settings).fit(np.eye(2), y)
