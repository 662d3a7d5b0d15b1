import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from manyclass.compute.folded_rows import folded_rows
from manyclass.compute.rows import sparse_rows


def as_matrix(folded):
    offsets, columns, values = folded.rows
    used = offsets[-1]
    return sp.csr_array((values[:used], columns[:used], offsets), (len(offsets) - 1, folded.n_features)).toarray()


@pytest.mark.parametrize("seed", range(5))
def test_folding_keeps_inner_products_and_unfolds_any_sum_of_rows(seed):
    random = np.random.default_rng(seed)
    X = sp.random_array((30, 900), density=0.012, rng=random, data_sampler=random.standard_normal).toarray()
    X[3] = 0
    X[:, 800:] = X[:, random.integers(100, size=100)]
    folded = folded_rows(sparse_rows(sp.csr_array(X)), X.shape[1])
    Z, duals = as_matrix(folded), random.normal(size=(30, 16))
    assert folded.n_features < 100
    assert_allclose(Z @ Z.T, X @ X.T, atol=1e-4)
    assert_allclose(folded.unfold((Z.T @ duals).astype(np.float32), 3), X.T @ duals[:, :3], atol=1e-4)


def test_rows_that_share_their_features_are_left_alone():
    rows = sparse_rows(np.arange(1.0, 13).reshape(4, 3))
    assert folded_rows(rows, 3).rows is rows


def test_copies_of_a_feature_become_one_and_near_copies_do_not():
    X = np.array([[1.0, 2, 1, 1, 2, 1], [3, 1, 3, 3, 1, 3], [0, 5, 0, 1e-3, 5, 0]])
    assert_allclose(as_matrix(folded_rows(sparse_rows(sp.csr_array(X)), 6)), X[:, [0, 1, 3]] * np.sqrt([3, 2, 1]), 1e-6)
