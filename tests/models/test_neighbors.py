import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import manyclass as mc
from manyclass.compute.distance.nearest import Nearest
from manyclass.core.folds import row_keys, stratified_folds
from manyclass.core.validation import seed_from
from manyclass.utils.errors import DataWarning
from tests.support import blobs

PROTOTYPES = ["condensed", "edited", "edited_condensed", "covering"]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_votes_and_neighbours_are_scikit_learns(metric, weights, is_sparse):
    X, y = blobs(n_rows=400, n_features=300 if is_sparse else 6)
    X = sp.csr_array(X * (np.abs(X) > 2.3)) if is_sparse else X
    ours, peer = (
        kind(7, weights=weights, metric=metric).fit(X[:300], y[:300]) for kind in (mc.KNeighbors, KNeighborsClassifier)
    )
    assert_allclose(ours.predict_proba(X[300:]), peer.predict_proba(X[300:]), atol=1e-5)
    for found, wanted in zip(ours.kneighbors(X[300:], 3), peer.kneighbors(X[300:], 3), strict=True):
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("names", [["z", "a"], ["a", "z"]])
def test_a_tied_vote_goes_to_the_nearer_class(names):
    assert mc.KNeighbors(2).fit([[0], [9]], names).predict([[0], [8]]).tolist() == names


def test_equal_distances_are_settled_without_regard_to_row_order():
    random = np.random.default_rng(0)
    X, y, order = random.integers(0, 4, (500, 4)), random.integers(0, 3, 500), random.permutation(500)
    first, second = mc.KNeighbors().fit(X, y), mc.KNeighbors().fit(X[order], y[order])
    assert_array_equal(first.predict_proba(X + 0.5), second.predict_proba(X + 0.5))


def test_copies_of_a_row_all_have_a_say_and_are_all_listed():
    model = mc.KNeighbors(1, weights="distance").fit([[0], [5], [0], [0], [0]], list("acbbb"))
    assert_allclose(model.predict_proba([[0], [1]]), [[0.25, 0.75, 0]] * 2)
    assert model.kneighbors([[4]], 3, return_distance=False).tolist() == [[1, 0, 2]]


def test_k_above_the_number_of_rows_lets_them_all_vote():
    with pytest.warns(DataWarning, match="only 4 rows"):
        model = mc.KNeighbors(10**9).fit([[0], [1], [2], [3]], [0, 0, 0, 1])
    assert_allclose(model.predict_proba([[3]]), [[0.75, 0.25]])


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
def test_an_empty_row_has_no_cosine(stored):
    X = stored(np.vstack([np.eye(3, 400), np.zeros(400)]))
    model = mc.KNeighbors(1, metric="cosine").fit(X, list("abbc"))
    assert_allclose(model.predict_proba(X[[3]]), [[0.25, 0.5, 0.25]])
    assert model.predict(stored(np.ones((1, 400)) + np.eye(1, 400))).tolist() == ["a"]


def test_every_k_is_scored_from_one_search_a_fold(monkeypatch):
    (X, y), searches, search = blobs(n_rows=300, n_classes=2, spread=0.5), [], Nearest.to
    monkeypatch.setattr(Nearest, "to", lambda *arguments: searches.append(1) or search(*arguments))
    model = mc.KNeighbors("cv").fit(X, y)
    folds = PredefinedSplit(stratified_folds(y, np.ones(300), row_keys(X), None, seed_from(0)).of_row)
    assert (len(searches), model.cv_curve_[:, 0].tolist()) == (5, list(range(1, 31)))
    for k, accuracy in model.cv_curve_[::6]:
        assert cross_val_score(KNeighborsClassifier(int(k)), X, y, cv=folds).mean() == pytest.approx(accuracy)
    for k, accuracy in model.cv_curve_[1::6]:  # even, with tied votes
        assert cross_val_score(mc.KNeighbors(int(k)), X, y, cv=folds).mean() == pytest.approx(accuracy)
    assert model.n_neighbors_ > 5


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_condensed_prototypes_classify_every_training_row(metric):
    X, y = blobs(n_rows=1000, spread=1.5)
    model = mc.KNeighbors(prototypes="condensed", metric=metric).fit(X, y)
    assert model.score(X, y) == 1
    assert len(model.prototypes_) < 400
    assert_array_equal(
        mc.KNeighbors(1, metric=metric).fit(X[model.prototypes_], y[model.prototypes_]).predict(-X), model.predict(-X)
    )


def test_editing_drops_just_the_rows_that_their_neighbours_outvote():
    X, y = blobs(n_rows=400, n_classes=2, spread=0.6)
    agreeing = (y[np.argsort(cdist(X, X), axis=1)[:, 1:4]] == y[:, None]).sum(axis=1)
    assert_array_equal(mc.KNeighbors(prototypes="edited").fit(X, y).prototypes_, np.flatnonzero(agreeing >= 2))


def test_covering_takes_the_best_ball_until_none_gains():
    X, y = np.array([0, 1, 2, 10, 11, 12, 20, 20.5, 21.4, 22.3])[:, None], list("aaaaaaabbb")
    assert mc.KNeighbors(prototypes="covering", radius=1.1).fit(X, y).prototypes_.tolist() == [1, 4, 8]


@pytest.mark.parametrize("prototypes", PROTOTYPES)
def test_prototypes_keep_the_accuracy_and_every_class(prototypes, tmp_path):
    X, y = blobs(n_rows=2000, n_features=3, spread=3, seed=3)
    y[0], X[1] = 9, X[2]
    mc.save(mc.KNeighbors(prototypes=prototypes).fit(sp.csr_array(X[:1000]), y[:1000]), tmp_path / "model")
    model = mc.load(tmp_path / "model")
    assert set(y[model.prototypes_]) == set(y)
    assert model.score(X[1000:], y[1000:]) > mc.KNeighbors(1).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) - 0.04
    assert len(model.prototypes_) < (1000 if prototypes == "edited" else 300)


@pytest.mark.parametrize("count", [0, 1.5, "cv"])
def test_kneighbors_names_a_count_that_is_no_whole_number_above_zero(count):
    with pytest.raises(ValueError, match=r"n_neighbors got .* from 1 up"):
        mc.KNeighbors(1).fit([[0], [1]], ["a", "b"]).kneighbors([[0]], count)
