import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import manyclass as mc
from manyclass.calibration.calibrator import METHODS
from manyclass.utils.errors import DataWarning
from tests.support import blobs, tickets

CLASSIFIERS = [
    mc.LinearSVM(),
    mc.KernelSVM(),
    mc.KNeighbors(9),
    mc.DecisionTree(max_depth=4),
    mc.Perceptron(),
    mc.OneVsOne(mc.LogisticRegression(), combine="wu_lin_weng"),
    mc.AutoClassifier("logistic"),
    SVC(),
    RidgeClassifier(),
    GaussianNB(),
    KNeighborsClassifier(3),
    RandomForestClassifier(10, random_state=0),
    OneVsOneClassifier(LinearSVC()),
    OutputCodeClassifier(LinearSVC(), code_size=4, random_state=0),
    make_pipeline(StandardScaler(), SVC(kernel="linear")),
]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("is_fitted", [False, True])
def test_any_classifier_gets_probabilities_that_hold(classifier, n_classes, is_fitted):
    X, codes = blobs(n_rows=3200, n_classes=n_classes, spread=0.7)
    y = np.array(["z", "a", "m", "b"])[codes]
    plain = clone(classifier).fit(X[:600], y[:600])
    rows = slice(600, 1200) if is_fitted else slice(600)
    model = mc.Calibrated(plain if is_fitted else classifier).fit(X[rows], y[rows])
    result = mc.metrics.evaluate(y[1200:], model.predict_proba(X[1200:]), model.classes_)
    assert result.ece < 0.07
    assert result.accuracy > plain.score(X[1200:], y[1200:]) - 0.02
    assert_array_equal(model.estimator_.predict(X), plain.predict(X))
    assert not hasattr(classifier, "classes_")


@pytest.mark.parametrize(("method", "atol"), [("sigmoid", 1e-3), ("isotonic", 0.01), ("temperature", 1e-3)])
def test_a_frozen_model_is_calibrated_as_scikit_learn_does_it(method, atol):
    X, y = blobs(n_rows=3000, spread=0.7)
    frozen = FrozenEstimator(LinearSVC().fit(X[:300], y[:300]))
    ours, theirs = clone(mc.Calibrated(frozen, method)), CalibratedClassifierCV(frozen, method=method)
    assert_allclose(*(model.fit(X[300:], y[300:]).predict_proba(X) for model in (ours, theirs)), atol=atol)


@pytest.mark.parametrize(
    "classifier", [SVC(), OneVsOneClassifier(LinearSVC()), mc.KernelSVM(), mc.OneVsOne(LinearSVC())]
)
def test_pairwise_sigmoids_serve_any_one_vs_one_model(classifier):
    X, y = blobs(n_rows=2600, n_classes=5)
    model, best = mc.Calibrated(classifier, "pairwise").fit(X[:600], y[:600]), GaussianNB().fit(X, y)
    assert model.method_ == "pairwise"
    assert np.abs(model.predict_proba(X) - best.predict_proba(X)).mean() < 0.04


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
def test_no_trained_class_is_pinned_to_zero_when_folds_lack_it(method):
    X = np.arange(12.0)[:, None]
    for y in (np.repeat([0, 1, 2], 4), np.repeat([0, 1, 2], [6, 5, 1])):
        found = mc.Calibrated(mc.NaiveBayes("gaussian"), method).fit(X, y).predict_proba(X)
        assert found.min() > 0
        assert found[-1, 2] > found[0, 2]


def test_a_model_that_learns_by_heart_is_not_believed():
    X, y = np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 4
    copies, groups = np.tile(X, (4, 1)), np.tile(np.arange(200), 4)
    jittered = copies + np.random.default_rng(1).normal(0, 1e-3, copies.shape)
    for rows, options, is_sure in ((copies, {}, False), (jittered, {"groups": groups}, False), (jittered, {}, True)):
        model = mc.Calibrated(KNeighborsClassifier(1)).fit(rows, np.tile(y, 4), **options)
        assert (model.predict_proba(X).max() > 0.5) == is_sure


def test_texts_and_frames_pass_through_a_pipeline():
    texts, labels = tickets()
    frame = pd.DataFrame({"body": texts, "desk": list("xy") * 75}, index=np.arange(150)[::-1])
    columns = make_column_transformer((mc.TextFeatures(), "body"), (OneHotEncoder(), ["desk"]))
    for X, features in ((texts, mc.TextFeatures()), (frame, columns)):
        search = GridSearchCV(
            mc.Calibrated(make_pipeline(features, mc.LinearSVM())), {"method": ["auto", "sigmoid"]}, cv=2
        )
        model = pickle.loads(pickle.dumps(search.fit(X, labels).best_estimator_))
        assert model.decide(X, min_precision=0.9).prediction.tolist() == labels


def test_bare_scores_logs_and_probabilities_agree_in_any_column_order():
    X, y = blobs(n_rows=600)
    scores, names = mc.LogisticRegression().fit(X[:40], y[:40]).decision_function(X), np.array(["z", "a", "m", "b"])
    found = []
    for given in (scores, log_softmax(scores, axis=1), softmax(scores, axis=1), pd.DataFrame(scores)):
        model = mc.Calibrated("precomputed", "temperature", classes=names).fit(given, names[y])
        assert_array_equal(model.predict(given), names[scores.argmax(axis=1)])
        found.append(model.predict_proba(given))
    assert np.ptp(found, axis=0).max() < 1e-4


@pytest.mark.parametrize("classifier", [mc.LinearSVM(), mc.KernelSVM(), LinearSVC()])
@pytest.mark.parametrize("method", ["auto", "isotonic"])
def test_fresh_rows_may_lack_a_class_or_have_a_new_one(classifier, method):
    X, y = blobs(n_rows=1500, n_classes=5, spread=2)
    trained, fresh = (np.arange(1500) < 500) & (y != 0), (np.arange(1500) >= 500) & (y != 2)
    with pytest.warns(DataWarning) as caught:
        model = mc.Calibrated(clone(classifier).fit(X[trained], y[trained]), method).fit(X[fresh], y[fresh])
    assert 'unknown to the model, counted as errors: "0"' in str(caught[0].message)
    assert model.classes_.tolist() == [1, 2, 3, 4]
    assert model.score(X[y > 0], y[y > 0]) > 0.9
    assert np.mean(model.decide(X[y == 0], out_of_scope=0.05).decision == "out_of_scope") > 0.5


def test_what_cannot_be_saved_says_so_and_all_else_comes_back(tmp_path):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"LinearSVC cannot be saved.*pickle"):
        mc.save(mc.Calibrated(LinearSVC()).fit(X, y), tmp_path / "model")
    svm = mc.LinearSVM().fit(X[:99], y[:99])
    for model, rows in ((mc.Calibrated(svm), X), (mc.Calibrated("precomputed", classes=[3, 2, 1, 0]), X[:, :4])):
        mc.save(model.fit(rows, y), tmp_path / "model")
        assert_array_equal(mc.load(tmp_path / "model").predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (mc.Calibrated(mc.LinearSVM(), "platt"), np.eye(6), "'method' parameter"),
        (mc.Calibrated(mc.LinearSVM(), "pairwise"), np.eye(6), "is for one-vs-one models"),
        (mc.Calibrated(LinearRegression().fit(np.eye(6), range(6))), np.eye(6), "Give a classifier"),
        (mc.Calibrated(mc.LinearSVM(), classes=[0, 1, 2]), np.eye(6), "leave it out"),
        (mc.Calibrated("precomputed"), np.eye(6), "classes"),
        (mc.Calibrated("precomputed"), np.full((6, 3), np.nan), "Row 0 has a score that is NaN"),
    ],
)
def test_misuse_is_refused_clearly(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, list("abcabc"))
