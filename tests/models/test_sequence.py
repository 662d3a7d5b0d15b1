import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import manyclass as mc
from manyclass.core.folds import row_keys
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.sequence import SequenceTarget
from tests.support import chains


@pytest.mark.parametrize(
    "settings",
    [{}, {"method": "perceptron"}, {"method": "max_margin", "C": 0.1}, {"kernel": "rbf"}, {"C": "cv"}],
    ids=str,
)
def test_neighbours_labels_help(settings):
    (X, y, names), (X_test, y_test, test_names) = (chains(100, longest=9, seed=seed, noise=0.7) for seed in (0, 1))
    model = mc.SequenceClassifier(**settings).fit(X, y, sequences=names)
    assert (
        model.score(X_test, y_test, sequences=test_names)
        > mc.LogisticRegression().fit(X, y).score(X_test, y_test) + 0.08
    )
    assert_array_equal(model.transitions_.argmax(axis=1), [1, 2, 0])


def test_sequences_of_one_row_give_a_softmax_model():
    X, y, _ = chains()
    model = mc.SequenceClassifier(fit_intercept=False, tol=1e-5).fit(X, y, sequences=range(len(y)))
    plain = mc.LogisticRegression(fit_intercept=False, tol=1e-5).fit(X, y)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=0.01)
    assert_allclose(model.transitions_, 0, atol=1e-6)


def test_a_sequence_is_predicted_alike_in_any_batch():
    X, y, names = chains()
    model = mc.SequenceClassifier().fit(X, y, sequences=names)
    apart = [model.predict_proba(X[names == name], names[names == name]) for name in range(40)]
    assert_allclose(np.concatenate(apart), model.predict_proba(X, names), atol=1e-12)


def test_a_weightless_row_or_a_missing_name_breaks_its_sequence():
    X, y, _ = chains(60)
    names, kept = np.arange(len(y)) // 6, np.arange(len(y)) % 6 != 2
    weighted = mc.SequenceClassifier(tol=1e-5).fit(X, y, kept.astype(float), sequences=names)
    parted = mc.SequenceClassifier(tol=1e-5).fit(X[kept], y[kept], sequences=(np.arange(len(y)) // 3)[kept])
    assert_allclose(weighted.transitions_, parted.transitions_, atol=0.02)
    assert_array_equal(weighted.predict_proba(X[:3], [None, None, np.nan]), weighted.predict_proba(X[:3]))


def test_folds_and_samples_keep_sequences_and_their_copies_whole():
    X, y, names = chains()
    X, y, names = np.vstack([X, X]), np.r_[y, y], np.r_[names, names + 40]
    target, keys = SequenceTarget.of(Target.from_labels(y, len(y)), names), row_keys(X)
    folds = target.folds(np.ones(len(y)), keys, target.units(None), 0)
    shares = target.sample_keys(folds.of_row, np.arange(len(y)), keys, 0)
    assert len(set(zip(names % 40, folds.of_row, strict=True))) == 40
    assert len(set(zip(names, shares, strict=True))) == 80
    assert np.bincount(folds.of_row).min() > len(y) / 8


@pytest.mark.parametrize(
    ("settings", "names", "message"),
    [
        ({}, ["a", "b", "a", "c"], '"a" are scattered: it begins in row 0, and again in row 2. Sort'),
        ({}, ["a", "a"], "there are 4 rows"),
        ({"kernel": "rbf", "degree": 2}, None, "degree has no meaning"),
        ({"degree": 30, "gamma": 1e9}, None, "overflow"),
    ],
)
def test_bad_input_is_named(settings, names, message):
    with pytest.raises(ValueError, match=message):
        mc.SequenceClassifier(**settings).fit(np.eye(4), [0, 1, 0, 1], sequences=names)


def test_a_perfect_fit_at_a_huge_C_converges():
    X, y, names = chains(noise=0.01)
    assert mc.SequenceClassifier(1e7).fit(X, y, sequences=names).n_iter_ < 300


@pytest.mark.parametrize("method", ["crf", "max_margin"])
def test_stopping_short_warns(method):
    X, y, names = chains()
    with pytest.warns(ConvergenceWarning, match="short of tol"):
        mc.SequenceClassifier(method=method, max_iter=2).fit(X, y, sequences=names)
