import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import manyclass as mc
from manyclass.meta.multiclass import code_books
from manyclass.meta.multiclass.model import SeparateEstimators
from tests.support import blobs, tickets, unit_rows, word_counts

WRAPPERS = [mc.OneVsAll, mc.OneVsOne, mc.OutputCodes]


@pytest.mark.parametrize("n_classes", [2, 5])
def test_one_vs_all_and_one_vs_one_are_scikit_learns(n_classes):
    X, y = blobs(n_classes=n_classes, spread=0.7)
    ours, peer = (kind(LogisticRegression()).fit(X, y) for kind in (mc.OneVsAll, OneVsRestClassifier))
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-6)
    ours, peer = (kind(RidgeClassifier()).fit(X, y) for kind in (mc.OneVsOne, OneVsOneClassifier))
    assert_array_equal(ours.predict(X), peer.predict(X))
    assert n_classes == 2 or np.allclose(ours.decision_function(X), peer.decision_function(X))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    "inside",
    [
        mc.KernelSVM(gamma=0.3, tol=1e-7),
        mc.LinearSVM(tol=1e-7),
        mc.LogisticRegression(tol=1e-7),
        mc.LinearSVM(degree=2, tol=1e-7),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    "wrapper",
    [
        mc.OneVsAll(None, positive_weight="balanced"),
        mc.OneVsOne(None, combine="wu_lin_weng"),
        mc.OutputCodes(None, code="sparse"),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_a_fast_path_gives_what_separate_fits_give(wrapper, inside, is_sparse):
    X, y = word_counts(120, n_words=400, n_classes=4, length=4) if is_sparse else blobs(120, spread=0.5)
    X = unit_rows(X) if is_sparse else X
    fast = clone(wrapper).set_params(estimator=inside).fit(X, y)
    separate = clone(wrapper).set_params(estimator=make_pipeline(inside)).fit(X, y)
    assert [isinstance(model.binary_estimators_, SeparateEstimators) for model in (fast, separate)] == [False, True]
    assert_allclose(fast.decision_function(X), separate.decision_function(X), atol=0.02)
    for one, other in zip(fast.estimators_, separate.estimators_, strict=True):
        assert_allclose(one.decision_function(X), other.decision_function(X), atol=0.005)


@pytest.mark.parametrize("wrapper", [*WRAPPERS, lambda inside: mc.OneVsOne(inside, combine="sum")])
def test_any_classifier_and_any_input_will_do(wrapper):
    texts, labels = tickets()
    for X in (texts, pd.Series(texts, index=range(150, 0, -1))):
        model = wrapper(make_pipeline(mc.TextFeatures(), RidgeClassifier())).fit(X, labels, np.arange(150) % 5)
        assert model.score(*tickets(seed=1)) == 1
    X, y = blobs(spread=4)
    assert (
        wrapper(KNeighborsClassifier())
        .fit(pd.DataFrame(X).add_prefix("f"), y)
        .score(pd.DataFrame(X).add_prefix("f"), y)
        == 1
    )
    assert wrapper(SVC(kernel="precomputed")).fit(rbf_kernel(X), y).score(rbf_kernel(X[:50], X), y[:50]) == 1


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    "inside", [mc.LinearSVM, lambda **options: make_pipeline(StandardScaler(), RidgeClassifier(**options))]
)
def test_class_weights_by_name_inside_a_wrapper_are_row_weights(wrapper, inside):
    X, y = blobs(spread=0.5)
    by_name = wrapper(inside(class_weight={"1": 1, "2": 5})).fit(X, y.astype(str))
    assert_allclose(
        by_name.decision_function(X), wrapper(inside()).fit(X, y, np.where(y == 2, 5, 1)).decision_function(X)
    )


def test_positive_weight_weighs_each_problems_own_class():
    X, y = blobs(spread=0.5)
    peers = [RidgeClassifier().fit(X, y == code, np.where(y == code, 3, 1)) for code in range(4)]
    for weight in (3, "balanced"):
        model = mc.OneVsAll(RidgeClassifier(), positive_weight=weight).fit(X, y)
        assert_allclose(model.decision_function(X).T, [peer.decision_function(X) for peer in peers])
    with pytest.raises(ValueError, match="takes no sample_weight"):
        mc.OneVsAll(KNeighborsClassifier(), positive_weight=3).fit(X, y)


@pytest.mark.parametrize("scores", [[-2000, -1000, -3000], [-2000, -50, -60], [-5000, 900, -1]])
def test_when_every_classifier_says_no_the_least_sure_wins(scores):
    model = mc.OneVsAll(LogisticRegression()).fit(*blobs(n_classes=3))
    for inside, score in zip(model.estimators_, scores, strict=True):
        inside.intercept_[:] = score
    probabilities = model.predict_proba(np.zeros((1, 6)))
    assert_allclose(probabilities, [[0, 1, 0]], atol=0.25 if max(scores) > 0 else 1e-4)


@pytest.mark.parametrize("combine", ["hastie_tibshirani", "wu_lin_weng"])
@pytest.mark.parametrize("inside", [mc.KernelSVM(C=100, gamma=0.5), SVC(C=100, gamma=0.5)], ids=repr)
def test_sigmoids_from_held_out_rows_calibrate_a_model_that_knows_its_own_by_heart(inside, combine):
    X, y = blobs(n_rows=2600, spread=0.7)
    model = mc.OneVsOne(inside, combine=combine).fit(X[:600], y[:600])
    result = mc.metrics.evaluate(y[600:], model.predict_proba(X[600:]), model.classes_)
    assert result.accuracy < 0.8
    assert result.ece < 0.08


@pytest.mark.parametrize("inside", [mc.KernelSVM(), mc.LinearSVM(), SVC()], ids=repr)
@pytest.mark.parametrize("y", [[0, 0, 1, 1], [0, 0, 0, 1], [0, 1, 2, 3]])
def test_sigmoids_from_tiny_folds_are_never_reversed(inside, y):
    probabilities = mc.OneVsOne(inside, combine="wu_lin_weng").fit([[0], [1], [2], [3]], y).predict_proba([[0], [3]])
    assert probabilities[0, 0] > probabilities[1, 0]


@given(st.sampled_from([2, 3, 4, 5, 7, 13, 200]), st.booleans(), st.integers(0, 1000), st.sampled_from([1, 0.5, 0]))
def test_a_random_code_has_distinct_rows_and_only_useful_columns(n_classes, is_sparse, seed, share):
    length = int(share * code_books.usual_length(n_classes, is_sparse)) or int(np.log2(n_classes) + 1 + 15 * is_sparse)
    book = code_books.random_book(n_classes, length, is_sparse, seed)
    assert len(np.unique(book, axis=0)) == n_classes
    assert (book.max(axis=0) == 1).all()
    assert (book.min(axis=0) == -1).all()
    assert np.unique(np.hstack([book, -book]), axis=1).shape[1] == 2 * book.shape[1]


def test_an_exhaustive_code_has_every_split_once():
    book = mc.OutputCodes(RidgeClassifier(), code="exhaustive").fit(*blobs(n_classes=7)).code_book_
    assert np.unique(np.hstack([book, -book]), axis=1).shape == (7, 2**7 - 2)
    assert np.abs(book.sum(axis=0)).max() < 7


@pytest.mark.parametrize(("decoding", "wanted"), [("hamming", 0), ("loss", 1)])
def test_hamming_counts_signs_and_loss_weighs_them(decoding, wanted):
    model = mc.OutputCodes(RidgeClassifier(), code=[[1, 1, 1], [-1, -1, -1]], decoding=decoding).fit(
        *blobs(n_classes=2)
    )
    for inside, margin in zip(model.estimators_, [0.1, 0.1, -3], strict=True):
        inside.intercept_[:] = margin
    assert model.predict(np.zeros((1, 6))).tolist() == [wanted]


def test_the_identity_code_is_one_vs_all():
    X, y = blobs(spread=0.5)
    assert_array_equal(
        mc.OutputCodes(RidgeClassifier(), code=np.eye(4)).fit(X, y).predict(X), RidgeClassifier().fit(X, y).predict(X)
    )


@pytest.mark.parametrize(
    ("settings", "n_classes", "message"),
    [
        ({"code": "exhaustive"}, 40, "limit is 12"),
        ({"n_columns": 3}, 9, "too few"),
        ({"code": np.eye(3)}, 4, "a row for each"),
        ({"code": [[1, 1], [1, 1], [-1, -1]]}, 3, "same row"),
        ({"code": [[1, 1], [1, -1]]}, 2, "Column 0"),
        ({"code": [[2], [1]]}, 2, "only 1, -1 and 0"),
        ({"code": "exhaustive", "n_columns": 3}, 3, "no meaning"),
    ],
)
def test_a_code_that_cannot_work_is_refused(settings, n_classes, message):
    with pytest.raises(ValueError, match=message):
        mc.OutputCodes(RidgeClassifier(), **settings).fit(*blobs(n_classes=n_classes))


def test_a_wrapper_of_a_foreign_classifier_is_refused_by_save(tmp_path):
    with pytest.raises(ValueError, match=r"RidgeClassifier cannot be saved.*pickle"):
        mc.save(mc.OneVsAll(RidgeClassifier()).fit(*blobs()), tmp_path / "model")
    assert not list(tmp_path.iterdir())
