import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import manyclass as mc
from manyclass.utils.errors import DataWarning
from tests.support import blobs, tickets, word_counts

PEERS = {
    "gaussian": GaussianNB(var_smoothing=0),
    "multinomial": MultinomialNB(alpha=0.5),
    "bernoulli": BernoulliNB(alpha=0.5),
    "categorical": CategoricalNB(alpha=0.5),
}
MODELS = [mc.NaiveBayes(), mc.GaussianDiscriminant(), mc.GaussianDiscriminant("per_class")]


def small_counts(n_rows=300, n_classes=4):
    X, y = blobs(n_rows=n_rows, n_features=8, n_classes=n_classes, spread=0.5)
    return (X + 1).round().clip(0, 3), y


@pytest.mark.parametrize("distribution", PEERS)
def test_each_form_of_naive_bayes_is_scikit_learns(distribution):
    (X, y), weights = small_counts(), np.linspace(0.5, 3, 300)
    ours, peer = (
        mc.NaiveBayes(distribution, alpha=0.5).fit(X, y, weights),
        clone(PEERS[distribution]).fit(X, y, weights),
    )
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_mixed_columns_multiply_their_likelihoods(is_sparse):
    X, y = small_counts()
    parts = [
        clone(peer).fit(X[:, at::4], y).predict_joint_log_proba(X[:, at::4]) for at, peer in enumerate(PEERS.values())
    ]
    kinds, X = [*PEERS] * 2 + ["gaussian"] * 400 * is_sparse, sp.csr_array(np.pad(X, [(0, 0), (0, 400 * is_sparse)]))
    assert_allclose(mc.NaiveBayes(kinds, alpha=0.5).fit(X, y).predict_proba(X), softmax(sum(parts), axis=1), atol=1e-7)


def test_the_values_or_the_column_types_choose_the_distribution():
    X, y = word_counts()
    assert_allclose(
        mc.NaiveBayes().fit(X.toarray(), y).predict_proba(X), MultinomialNB().fit(X, y).predict_proba(X), atol=1e-9
    )
    X, y = small_counts()
    frame = pd.DataFrame({"size": X[:, 0], "paid": X[:, 1] > 0, "plan": np.array(list("wxyz"))[X[:, 2].astype(int)]})
    model, by_hand = mc.NaiveBayes().fit(frame, y), mc.NaiveBayes({1: "bernoulli", 2: "categorical"}).fit(X[:, :3], y)
    assert_allclose(model.predict_proba(frame), by_hand.predict_proba(X[:, :3]))
    assert [values.tolist() for values in model.categories_] == [list("wxyz")]
    assert mc.NaiveBayes().fit(*tickets()).score(*tickets(seed=1)) == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_discrete_forms_are_linear_in_their_terms(n_classes):
    X, y = small_counts(n_classes=n_classes)
    model = mc.NaiveBayes(["categorical", "multinomial", "bernoulli", "multinomial"]).fit(X[:, :4], y)
    terms = np.column_stack([X[:, :1] == model.categories_[0], X[:, 1], X[:, 2] > 0, X[:, 3]])
    assert_allclose(np.squeeze(terms @ model.coef_.T + model.intercept_), model.decision_function(X[:, :4]))
    assert not hasattr(mc.NaiveBayes("gaussian").fit(X, y), "coef_")


@pytest.mark.parametrize("distribution", ["gaussian", "bernoulli", "categorical"])
def test_a_missing_value_is_skipped_in_training_and_prediction(distribution):
    X, y = small_counts()
    X[:100, 0] = np.nan
    model, rest = mc.NaiveBayes(distribution).fit(X, y), mc.NaiveBayes(distribution).fit(X[:, 1:], y)
    assert_allclose(model.predict_proba(X[:100]), rest.predict_proba(X[:100, 1:]))
    whole, known = (mc.NaiveBayes(distribution, priors="uniform").fit(X[first:, :1], y[first:]) for first in (0, 100))
    assert_allclose(whole.predict_proba(X[:, :1]), known.predict_proba(X[:, :1]))


def test_an_unseen_category_is_skipped():
    assert_allclose(mc.NaiveBayes("categorical").fit([[0], [1], [1]], [0, 1, 1]).predict_proba([[2]]), [[1 / 3, 2 / 3]])


def test_each_column_has_its_own_variance_floor():
    X = [[0, 0], [0.001, 1e6], [1, 0], [1.001, 1e6]]
    assert_allclose(mc.NaiveBayes().fit(X, [0, 0, 1, 1]).predict_proba(X)[:, 1], [0, 0, 1, 1], atol=1e-9)


def test_a_stream_with_new_classes_and_categories_ends_at_the_batch_fit(tmp_path):
    X, y = small_counts()
    order, model = np.lexsort((X[:, 3], y)), mc.NaiveBayes([*PEERS] * 2)
    X[:, 0] += 1.7e9
    for rows in np.array_split(order[::-1], 30):
        mc.save(model.partial_fit(X[rows], y[rows]), tmp_path / "model")
        model = mc.load(tmp_path / "model")
    assert_allclose(model.predict_proba(X), mc.NaiveBayes([*PEERS] * 2).fit(X, y).predict_proba(X), atol=1e-5)


def test_a_stream_of_frames_learns_columns_that_began_constant():
    model = mc.NaiveBayes().partial_fit(pd.DataFrame({"plan": ["free"] * 4, "age": [1, 2, 3, 4]}), ["a"] * 4)
    model.partial_fit(pd.DataFrame({"plan": ["gold"] * 4 + ["team"] * 4, "age": [1, 2, 3, 4] * 2}), list("bbbbcccc"))
    assert model.predict(pd.DataFrame({"plan": ["team", "gold", "free"], "age": 2})).tolist() == list("cba")


@pytest.mark.parametrize("shrinkage", [0, 0.3])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_shared_covariance_is_scikit_learns(shrinkage, n_classes):
    X, y = blobs(n_rows=203, n_classes=n_classes)
    X = X @ np.triu(np.ones((6, 6))) + 3
    ours = mc.GaussianDiscriminant(shrinkage=shrinkage).fit(X, y)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage).fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert_allclose(np.squeeze(X @ ours.coef_.T + ours.intercept_), ours.decision_function(X), atol=1e-9)
    assert_allclose(ours.means_, peer.means_)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_covariances_per_class_give_bayes_rule(shrinkage):
    X, y = blobs(n_rows=203)
    X, priors, logs = X * (1 + y[:, None]), np.array([0.1, 0.2, 0.3, 0.4]), []
    for rows in (X[y == code] for code in range(4)):
        plain = np.cov(rows.T, bias=True)
        logs.append(
            multivariate_normal(
                rows.mean(axis=0), (1 - shrinkage) * plain + shrinkage * plain.trace() / 6 * np.eye(6)
            ).logpdf(X)
        )
    model = mc.GaussianDiscriminant("per_class", shrinkage=shrinkage, priors=priors).fit(X, y)
    assert_allclose(model.predict_proba(X), softmax(np.transpose(logs) + np.log(priors), axis=1), atol=1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_priors_reweigh_the_probabilities(model):
    X, y = blobs(n_classes=3, spread=0.5)
    names, plain = np.array(["a", "b", "c"])[y], clone(model).fit(X, y).predict_proba(X) * [0, 1, 3]
    for priors in ([0, 0.25, 0.75], {"c": 6, "b": 2, "a": 0}):
        found = clone(model).set_params(priors=priors).fit(X, names).predict_proba(X)
        assert_allclose(found, plain / plain.sum(axis=1, keepdims=True), atol=1e-12)
    for priors, message in (
        ([1, 1], "shape"),
        ({"a": 1}, '"b"'),
        ([1, -1, 1], "zero or more"),
        ([0, 0, 0], "every class"),
    ):
        with pytest.raises(ValueError, match=message):
            clone(model).set_params(priors=priors).fit(X, names)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_constant_columns_and_any_scale_change_nothing(model):
    X, y = blobs()
    odd = np.column_stack([X * np.logspace(-8, 8, 6), np.full(240, 0.1)])
    assert_allclose(
        clone(model).fit(odd, y).predict_proba(odd + np.eye(7)[6]), clone(model).fit(X, y).predict_proba(X), atol=1e-8
    )


@pytest.mark.parametrize("model", MODELS[1:], ids=repr)
def test_a_repeated_column_changes_nothing(model):
    X, y = blobs()
    twice = np.column_stack([X, 3 * X[:, 0]])
    assert_allclose(clone(model).fit(twice, y).predict_proba(twice), clone(model).fit(X, y).predict_proba(X), atol=1e-2)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.filterwarnings("ignore:The covariance")
def test_more_columns_than_rows_and_a_class_of_one_row_give_a_result(model):
    X, y = blobs(n_rows=20, n_features=50)
    y[0] = 7
    assert clone(model).fit(X, y).score(X, y) == 1


def test_a_singular_covariance_is_named_and_a_search_shrinks_it():
    X, y = blobs(n_rows=1100, n_features=40, spread=0.5)
    with pytest.warns(DataWarning, match="Set shrinkage"):
        assert mc.GaussianDiscriminant("per_class").fit(X[:100], y[:100]).score(X[100:], y[100:]) < 0.7
    assert mc.GaussianDiscriminant("per_class", shrinkage="cv").fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85


@pytest.mark.parametrize(
    ("distribution", "message"),
    [("multinomial", "Negative"), (["gaussian"], "for 6 columns"), ({0: "gausian"}, "Did you mean")],
)
def test_a_distribution_that_cannot_apply_is_named(distribution, message):
    with pytest.raises(ValueError, match=message):
        mc.NaiveBayes(distribution).fit(*blobs())
