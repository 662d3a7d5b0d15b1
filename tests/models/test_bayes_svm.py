import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.naive_bayes import MultinomialNB

import manyclass as mc
from manyclass.core.targets.multiclass import Target
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Split


def documents(n_rows, n_classes, seed=0):
    """Bags of words that are independent within a class, as naive Bayes assumes."""
    topics, y = np.random.default_rng(0).dirichlet(np.full(2000, 0.6), n_classes), np.arange(n_rows) % n_classes
    return sp.csr_array(np.random.default_rng(seed).poisson(12 * topics[y]) / 4), y


@pytest.mark.parametrize("n_classes", [2, 5])
def test_its_weights_are_the_svms_plus_scikit_learns_naive_bayes(n_classes):
    X, y = documents(300, n_classes)
    X = X[:, X.sum(axis=0) > 0]
    logs = MultinomialNB(alpha=0.12 * X.data.mean()).fit(X, y).feature_log_prob_
    added = np.diff(logs, axis=0) if n_classes == 2 else logs - logs.mean(axis=0)
    found, svm = mc.BayesSVM(bayes_weight=0.3, tol=1e-6).fit(X, y), mc.LinearSVM(tol=1e-6).fit(X, y)
    assert_allclose(found.coef_, svm.coef_ + 0.3 * added, atol=1e-5)
    assert_allclose(found.intercept_, svm.intercept_)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_fold_is_scored_as_a_model_of_its_rows_would(n_classes):
    (X, y), weights = documents(300, n_classes), 1.0 * (np.arange(300) < 200)
    X = sp.hstack([X, np.random.default_rng(0).normal(size=(300, 1))], "csr")
    model = mc.BayesSVM(bayes_weight=0.3, tol=1e-8)
    space = model.search_space(Dataset.of(X, Target.from_labels(y, 300), np.ones(300), 0, 1))
    (held_out,) = space.score_once([Split(0, weights, np.arange(200, 300))], space.default_params)
    assert_allclose(held_out.scores, model.fit(X, y, weights).class_scores(X[200:]), atol=2e-3)


def test_the_search_gives_naive_bayes_weight_where_it_helps():
    (X, y), new = documents(1000, 5), documents(4000, 5, seed=1)
    model = mc.BayesSVM(C="cv", bayes_weight="cv").fit(X, y)
    assert model.bayes_weight_ > 0
    assert model.cv_curve_.shape[1] == 3
    assert model.score(*new) > mc.LinearSVM(C="cv").fit(X, y).score(*new)
