"""What docs/moving.md calls the same model. LinearSVC wraps LIBLINEAR, and SVC wraps LIBSVM."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm
from sklearn.datasets import dump_svmlight_file
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler

import manyclass as mc
from manyclass.cli.main import run
from tests.support import blobs, unit_rows, word_counts

C, TIGHT, ATOL = 0.3, 1e-7, 2e-3
PEER = {"C": C, "tol": 1e-9, "max_iter": 1_000_000, "random_state": 0}


@pytest.fixture(params=[2, 4], ids=["two classes", "four classes"])
def data(request):
    X, y = blobs(n_rows=80, n_classes=request.param, spread=0.6)
    return X + 0.5, y


def assert_same_scores(ours, theirs, X):
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=ATOL)


def duals_by_row(model, n_rows=80):
    """Within a class, the support vectors come in different orders."""
    duals = np.zeros((len(model.dual_coef_), n_rows))
    duals[:, model.support_] = model.dual_coef_
    return duals


def trained(folder, X, y, flags):
    dump_svmlight_file(X, y, str(folder / "train.svm"), zero_based=False)
    assert run(["train", str(folder / "train.svm"), "-o", str(folder / "model"), *flags.split()]) == 0
    return mc.load(folder / "model").estimator_


@pytest.mark.parametrize(("l1_ratio", "solver"), [(0, "newton-cg"), (0.5, "saga")])
def test_logistic_regression_takes_scikit_learns_parameters(data, l1_ratio, solver):
    shared = {"l1_ratio": l1_ratio, "class_weight": {0: 2}}
    theirs = linear_model.LogisticRegression(solver=solver, **shared, **PEER).fit(*data)
    ours = mc.LogisticRegression(C, tol=TIGHT, **shared).fit(*data)
    assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=ATOL)


@pytest.mark.parametrize("l1_ratio", [0, 1], ids=["-s 0", "-s 6"])
def test_liblinears_logistic_regression_is_one_vs_all(data, l1_ratio):
    shared = {"l1_ratio": l1_ratio, "fit_intercept": False}
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(solver="liblinear", **shared, **PEER)).fit(*data)
    ours = mc.OneVsAll(mc.LogisticRegression(C, tol=TIGHT, **shared)).fit(*data)
    assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=ATOL)


@pytest.mark.parametrize(
    "form", [{}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}], ids=["-s 1", "-s 3", "-s 4"]
)
def test_without_an_intercept_a_linear_svm_is_liblinears(data, form):
    theirs = svm.LinearSVC(fit_intercept=False, **form, **PEER).fit(*data)
    assert_same_scores(mc.LinearSVM(C, fit_intercept=False, tol=TIGHT, **form).fit(*data), theirs, data[0])


def test_liblinears_bias_is_a_constant_column(data):
    X, y = data
    theirs, widened = svm.LinearSVC(intercept_scaling=2, **PEER).fit(X, y), np.column_stack([X, np.full(len(X), 2)])
    ours = mc.LinearSVM(C, fit_intercept=False, tol=TIGHT).fit(widened, y)
    assert_allclose(ours.decision_function(widened), theirs.decision_function(X), atol=ATOL)


def test_our_intercept_is_the_limit_of_a_large_bias(data):
    theirs = svm.LinearSVC(intercept_scaling=100, **PEER).fit(*data)
    assert_same_scores(mc.LinearSVM(C, tol=TIGHT).fit(*data), theirs, data[0])


def test_liblinears_class_weights_fall_on_the_positives_alone():
    X, y = blobs(n_rows=80, spread=0.6)
    theirs = svm.LinearSVC(fit_intercept=False, class_weight=dict.fromkeys(range(4), 3), **PEER).fit(X, y)
    assert_same_scores(mc.LinearSVM(C, fit_intercept=False, positive_weight=3, tol=TIGHT).fit(X, y), theirs, X)


@pytest.mark.parametrize(("form", "n_classes"), [({}, 2), ({"multi_class": "crammer_singer"}, 4)])
def test_class_weights_are_liblinears_where_there_is_one_problem(form, n_classes):
    X, y = blobs(n_rows=80, n_classes=n_classes, spread=0.6)
    shared = {"fit_intercept": False, "class_weight": {0: 3, 1: 0.5}, **form}
    assert_same_scores(mc.LinearSVM(C, tol=TIGHT, **shared).fit(X, y), svm.LinearSVC(**shared, **PEER).fit(X, y), X)


@pytest.mark.parametrize(
    ("their_loss", "loss", "factor"),
    [("squared_epsilon_insensitive", "squared", 2), ("epsilon_insensitive", "absolute", 1)],
    ids=["-s 11", "-s 13"],
)
def test_regression_without_a_tube_is_liblinears(their_loss, loss, factor):
    X, y = blobs(n_rows=80)
    theirs = svm.LinearSVR(epsilon=0, loss=their_loss, fit_intercept=False, **PEER).fit(X, y)
    ours = mc.RobustRegression(factor * C, loss=loss, fit_intercept=False, tol=TIGHT).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=ATOL)


@pytest.mark.parametrize(
    "form",
    [
        {"gamma": "auto", "class_weight": {0: 3}},
        {"gamma": "scale"},
        {"kernel": "poly", "gamma": 0.2, "degree": 2, "coef0": 1},
        {"kernel": "linear"},
    ],
    ids=str,
)
def test_a_kernel_svm_is_libsvms(data, form):
    ours, theirs = mc.KernelSVM(2, tol=1e-6, **form).fit(*data), svm.SVC(C=2, tol=1e-7, **form).fit(*data)
    assert_allclose(duals_by_row(ours), duals_by_row(theirs), atol=ATOL)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=ATOL)


def test_train_with_pinned_parameters_fits_a_sparse_file_as_it_is(tmp_path):
    counts, y = word_counts(n_rows=150)
    X = 2 * unit_rows(counts)[:, np.unique(counts.indices)]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    ours = trained(tmp_path, X, y, f"--estimator linear-svm --param C={C} --param fit_intercept=false --param tol=1e-7")
    assert_allclose(ours.coef_, svm.LinearSVC(fit_intercept=False, **PEER).fit(X, y).coef_, atol=ATOL)


def test_train_standardises_a_dense_file_first(tmp_path):
    X, y = blobs(n_rows=80, spread=0.6)
    ours = trained(tmp_path, 7 * X + 3, y, "--estimator kernel-svm --param C=2 --param gamma=0.2 --param tol=1e-6")
    theirs = svm.SVC(C=2, gamma=0.2, tol=1e-7).fit(StandardScaler().fit_transform(X), y)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=ATOL)
