import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import manyclass as mc
from manyclass.model_selection import search
from manyclass.models.label_tree import model
from manyclass.solvers.label_tree.clustering import learned_tree
from tests.support import blobs, unit_rows, word_counts


def texts(n_classes, n_rows, seed=0):
    X, y = word_counts(n_rows, 40 * n_classes, n_classes, length=20, seed=seed)
    return unit_rows(X.sign()), y


def leaf_scores(tree, X):
    """Of every leaf, with no search."""
    scores = np.zeros((X.shape[0], 1))
    for level in tree.levels:
        margins = X @ level.weights.matrix.toarray() + level.intercept
        own = margins if level is tree.levels[-1] else -model.PATH_LOSS_FRACTION * np.maximum(1 - margins, 0) ** 2
        scores = scores.repeat(np.diff(level.starts), axis=1) + own
    return scores[:, np.argsort(tree.leaves)]


@pytest.mark.parametrize(("n_classes", "branching", "beam"), [(7, 2, 7), (40, 4, 40), (300, 20, 300), (300, 20, 1)])
def test_the_search_gives_the_scores_of_enumeration(n_classes, branching, beam):
    X, y = texts(n_classes, 3 * n_classes)
    model = mc.LabelTree(branching=branching, beam=beam, prune=0).fit(X, y)
    (labels, scores), exact = model.top_k(X, min(5, beam)), leaf_scores(model.tree_, X)
    assert len(model.tree_.levels) > 1
    assert_allclose(scores, np.take_along_axis(exact, labels, axis=1), atol=1e-5)
    if beam > 1:
        assert_allclose(scores, -np.sort(-exact, axis=1)[:, :5], atol=1e-5)
    assert_array_equal(model.predict(X), labels[:, 0])
    assert_array_equal(model.predict_proba(X).argmax(axis=1), labels[:, 0])


def test_a_tree_of_one_level_reaches_liblinears_optimum():
    X, y = texts(20, 200)
    ours, theirs = mc.LabelTree(prune=0, tol=1e-5).fit(X, y), LinearSVC(tol=1e-8).fit(X.toarray(), y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.01)


def test_pruning_drops_just_the_small_weights_though_features_are_folded():
    X, y = texts(20, 200)
    X = unit_rows(sp.hstack([X, X, sp.eye_array(200), 3 * sp.eye_array(200)], "csr"))  # copies, and lone features
    whole, pruned = (mc.LabelTree(prune=own, tol=1e-5).fit(X, y).tree_.levels[0] for own in (0, 0.03))
    weights = whole.weights.matrix.toarray()
    assert_allclose(weights, LinearSVC(tol=1e-8).fit(X.toarray(), y).coef_.T, atol=0.01)
    assert_array_equal(pruned.weights.matrix.toarray(), np.where(abs(weights) > 0.03, weights, 0))
    assert 0 < len(pruned.weights.values) < len(whole.weights.values)


def test_it_is_about_as_accurate_as_a_flat_model_with_far_fewer_weights():
    (X, y), test = texts(200, 2000), texts(200, 1000, seed=1)
    tree, flat = mc.LabelTree().fit(X, y), mc.LinearSVM().fit(X, y)
    assert tree.score(*test) > flat.score(*test) - 0.02 > 0.5
    assert sum(len(level.weights.values) for level in tree.tree_.levels) < flat.coef_.size / 10


def test_a_node_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="A node of the tree"):
        mc.LabelTree(100, max_iter=1, tol=1e-5).fit(*texts(20, 200))


def test_dense_rows_work_whatever_their_offset():
    X, y = blobs(600, 12, 60, spread=3)
    assert mc.LabelTree(branching=8).fit(X + 1e6, y).score(X + 1e6, y) > 0.97


def test_similar_classes_share_a_parent_and_no_parent_is_crowded():
    topics, random = np.arange(64) % 8, np.random.default_rng(0)
    directions = normalize(sp.csr_array(np.eye(8)[topics] + 0.1 * random.random((64, 8))))
    leaves, (_, starts) = learned_tree(directions, 8, 0)
    assert_array_equal(np.sort(leaves), np.arange(64))
    assert np.diff(starts).max() <= 10
    assert sum(np.bincount(topics[part]).max() for part in np.split(leaves, starts[1:-1])) >= 52


def test_no_array_of_rows_by_classes_is_made():
    X, y = texts(2000, 6000)
    mc.LabelTree(branching=2).fit(X[:50], y[:50]).top_k(X[:5])  # compiling is no part of it
    tracemalloc.start()
    try:
        labels, _ = mc.LabelTree().fit(X, y).top_k(X, 5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert labels.shape == (6000, 5)
    assert peak < 4 * 6000 * 2000 / 2


def test_top_k_gives_each_class_at_most_once_and_refuses_a_bad_k():
    X, y = texts(40, 200)
    model = mc.LabelTree(branching=3, beam=1).fit(X, y)
    assert_array_equal(np.sort(model.top_k(X[:3], 99)[0]), np.tile(np.arange(40), (3, 1)))
    with pytest.raises(ValueError, match="k got 0"):
        model.top_k(X, 0)
    with pytest.raises(ValueError, match="use MultiLabel"):
        model.fit(X[:2], [["a", "b"], ["a"]])


def test_the_main_job_switches_to_it_when_a_flat_model_is_too_large_and_bounds_its_scores(monkeypatch):
    X, y = texts(40, 1000)
    monkeypatch.setattr("manyclass.models.family._MAX_FLAT_WEIGHTS", X.shape[1] * 40 - 1)
    monkeypatch.setattr(search, "MAX_SCORES", 4000)
    model = mc.AutoClassifier().fit(X, y)
    assert isinstance(model.estimator_, mc.LabelTree)
    assert model.out_of_fold_[0].all()
    assert 70 < int(re.search(r"Chose .* on (\d+) held-out", " ".join(model.notes_))[1]) < 130
    assert model.score(*texts(40, 300, seed=1)) == pytest.approx(model.accuracy_, abs=0.1)
    assert model.explain(X[:1])[0].features
    assert isinstance(mc.AutoClassifier("linear-svm", params={"C": 1}).fit(X, y).estimator_, mc.LinearSVM)
