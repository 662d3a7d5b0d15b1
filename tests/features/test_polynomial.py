import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import manyclass as mc
from manyclass.features.polynomial import expanded


@pytest.mark.parametrize("stored", [np.array, sp.csr_array])
def test_the_order_of_the_terms_is_the_one_that_saved_models_rely_on(stored):
    terms = sp.csr_array(expanded(stored([[2.0, 3.0]]), 4)).toarray()
    assert terms.tolist() == [[2, 3, 4, 6, 9, 8, 12, 18, 27, 16, 24, 36, 54, 81]]


@pytest.mark.parametrize("model", [mc.LogisticRegression(), mc.LinearSVM(), mc.Perceptron(), mc.RobustRegression()])
def test_a_degree_equals_a_fit_to_the_products(model, monkeypatch, tmp_path):
    monkeypatch.setattr("manyclass.models.linear.model._BLOCK_CELLS", 100)
    X = np.random.default_rng(0).normal(size=(300, 2))
    y, (a, b) = (X.prod(axis=1) > 0).astype(int), X.T
    products = np.column_stack([a, b, a * a, a * b, b * b])
    mc.save(clone(model).set_params(degree=2).fit(X, y), tmp_path / "model")
    curved = mc.load(tmp_path / "model")
    assert curved.n_features_in_ == 2
    assert_allclose(curved.predict(X), clone(model).fit(products, y).predict(products))
    assert_array_equal(curved.predict(sp.csr_array(X)).round(9), curved.predict(X).round(9))
    assert ((curved.predict(X) > 0.5) == y).mean() > 0.85


@pytest.mark.parametrize(
    ("X", "message"),
    [(sp.eye_array(2, 1413), "1,413 features into 1,000,404; the limit is 1,000,000"), ([[0], [1e20]], "Scale X")],
)
def test_too_many_or_too_large_products_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        mc.LinearSVM(degree=2).fit(X, [0, 1])
