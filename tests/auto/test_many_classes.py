"""Where a fold has more scores than memory allows, a sample fits the calibrator, and all rows judge the model."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import manyclass as mc
from manyclass.meta.calibrated import calibration_set, mixin
from manyclass.model_selection import search
from tests.auto.test_blend import steps_and_slopes
from tests.support import blobs, unit_rows, word_counts


@pytest.fixture
def hold_only(monkeypatch):
    """Lowers the limit on scores in memory, and makes the blocks small."""

    def limit(n_scores):
        monkeypatch.setattr(search, "MAX_SCORES", n_scores)
        monkeypatch.setattr(calibration_set, "_BLOCK_CELLS", 1)

    return limit


def texts(n_rows=1000, seed=0):
    X, y = word_counts(n_rows, 1600, 40, length=20, seed=seed)
    return unit_rows(X.sign()), y


def own_words(n_classes, rows_a_class, seed=0):
    """Each row has four words: some of its class's two, and others at random."""
    random, y = np.random.default_rng(seed), np.arange(n_classes * rows_a_class) % n_classes
    own, others = 2 * y[:, None] + [0, 1, 0, 1], random.integers(2 * n_classes, size=(len(y), 4))
    words = np.where(random.random(own.shape) < 0.5, own, others).ravel()
    return sp.csr_array((random.uniform(0.4, 0.6, words.size), (np.arange(len(y)).repeat(4), words))), y


def assert_summary_is_of(summary, proba, y):
    own = proba[np.arange(len(y)), y]
    assert_array_equal(summary.labels, y)
    assert_allclose(summary.label_probability, own, rtol=1e-5)
    assert_allclose(summary.top_probabilities, -np.sort(-proba)[:, :5], rtol=1e-5)
    assert_allclose(summary.mass_above, (proba * (proba > own[:, None])).sum(axis=1), atol=1e-5)
    assert_allclose(summary.priors, proba.mean(axis=0), rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "params", "data"),
    [
        ("label-tree", {"C": 1, "branching": 8}, texts),
        ("linear-svm", {"C": 1, "tol": 1e-6}, texts),
        ("naive-bayes", {}, lambda: blobs(1000, 6, 40, spread=2)),
        ("logistic", {"C": 1, "degree": 2, "tol": 1e-8}, lambda: blobs(1000, 3, 40, spread=3)),
    ],
)
def test_whole_folds_get_the_predictions_that_dense_scores_give(family, params, data, hold_only):
    X, y = data()
    dense = mc.AutoClassifier(family, params=params).fit(X, y).out_of_fold_[1]
    hold_only(3000)
    model = mc.AutoClassifier(family, params=params).fit(X, y)
    found = model.out_of_fold_[1]
    assert len(found) == len(model.summary_.labels) == 1000
    assert_array_equal(found.outcomes.true, y)
    assert np.mean(found.outcomes.predicted == dense.outcomes.predicted) > 0.98
    assert model.estimates_[0].value == model.accuracy_ == found.outcomes.accuracy()


def test_the_tree_of_the_search_scores_the_other_rows_without_another_fit(hold_only, monkeypatch):
    hold_only(3000)
    fitted, grow = [], mc.LabelTree.grow
    monkeypatch.setattr(mc.LabelTree, "grow", lambda *facts: fitted.append(facts[3]) or grow(*facts))
    model = mc.AutoClassifier("label-tree", params={"C": 1}, n_jobs=1).fit(*texts(8000))
    assert (len(fitted), model.out_of_fold_[0].sum()) == (2, 1600)


def test_a_blend_is_judged_on_whole_folds(hold_only):
    hold_only(2400)
    model = mc.AutoClassifier(cv=3).fit(*steps_and_slopes(2100))
    assert len(model.estimator_.members_) > 1
    assert model.out_of_fold_[0].all()
    assert model.accuracy_ == pytest.approx(model.score(*steps_and_slopes(5000, seed=1)), abs=0.04)


@pytest.mark.parametrize("keeps_fits", [True, False])
def test_a_shrunk_model_is_judged_on_a_whole_fold(keeps_fits, hold_only, monkeypatch):
    hold_only(3000)
    if not keeps_fits:
        monkeypatch.setattr(search.Search, "complete", lambda self, trial, *folds: trial.held_out.take(slice(None)))
    model = mc.AutoClassifier("linear-svm", params={"C": 1}, max_size=25_000).fit(*texts(8000))
    assert "Shrank" in " ".join(model.notes_)
    assert model.out_of_fold_[0].sum() == 1600
    assert model.accuracy_ == pytest.approx(model.score(*texts(4000, seed=1)), abs=0.04)


def test_no_more_rows_are_judged_than_sharpen_the_estimates(hold_only, monkeypatch):
    hold_only(3000)
    monkeypatch.setattr(mixin, "MAX_JUDGED_ROWS", 150)
    assert mc.AutoClassifier("label-tree", params={"C": 1}).fit(*texts()).out_of_fold_[0].sum() == 150


@pytest.mark.parametrize("family", ["label-tree", "logistic"])
def test_an_audit_checks_every_row(family, hold_only):
    X, y = blobs(2000, 20, 40, spread=3)
    wrong = np.arange(0, 2000, 100)
    y[wrong] = (y[wrong] + 1) % 40
    hold_only(6000)
    found = mc.audit(X, y, model=mc.AutoClassifier(family, params={"C": 1}))
    assert found.rows_checked == 2000
    assert set(wrong) <= set(found.rows[:25])


def test_calibrate_judges_the_probabilities_that_the_model_gives(hold_only):
    model, (X, y) = mc.AutoClassifier("label-tree", params={"C": 1}).fit(*texts()), texts(900, seed=1)
    hold_only(4000)
    proba = model.calibrate(X, y, method="tempered_sigmoid").predict_proba(X)
    assert_summary_is_of(model.summary_, proba, y)
    assert model.accuracy_ == pytest.approx(model.score(X, y))


def test_rows_outside_the_sample_get_the_last_calibrator_and_those_within_an_unseen_one(hold_only):
    X, y = blobs(3000, 5, 5)
    hold_only(2500)
    model = mc.Calibrated("precomputed", "isotonic").fit(X, y)
    is_same = np.isclose(model.summary_.label_probability, model.predict_proba(X)[np.arange(3000), y], rtol=1e-6)
    is_sampled = np.isin(np.arange(3000), search.calibration_rows(np.ones(3000), 5))
    assert is_same[~is_sampled].all()
    assert is_same[is_sampled].mean() < 0.05


def test_calibrated_judges_an_unfitted_classifier_on_a_whole_fold(hold_only):
    X, y = blobs(4000, 6, 40, spread=2)
    hold_only(4000)
    model = mc.Calibrated(LogisticRegression(max_iter=500)).fit(X[:2000], y[:2000])
    assert len(model.summary_.labels) == 400
    assert model.summary_.is_right.mean() == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.06)


def test_memory_does_not_grow_with_the_rows_times_the_classes(monkeypatch):
    model, peaks = mc.Calibrated(mc.LabelTree(n_jobs=1).fit(*own_words(2000, 3)), n_jobs=1), []
    monkeypatch.setattr(search, "MAX_SCORES", 1_000_000)
    for rows_a_class in (6, 16):
        X, y = own_words(2000, rows_a_class, seed=1)
        tracemalloc.start()
        model.fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(model.summary_.labels) >= 10_000
    assert peaks[1] - peaks[0] < 0.05 * 4 * 20_000 * 2000  # a twentieth of the further scores


@pytest.mark.slow
def test_a_whole_fold_judges_a_model_of_30_000_classes():
    model = mc.AutoClassifier("label-tree", params={"C": 1}).fit(*own_words(30_000, 5))
    estimate = model.estimates_[0]
    assert model.out_of_fold_[0].sum() == 30_000
    assert estimate.high - estimate.low < 0.012
