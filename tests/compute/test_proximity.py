import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from manyclass.compute.distance.kd_tree import KDTree
from manyclass.compute.distance.nearest import Nearest
from manyclass.compute.distance.proximity import EXPONENTIAL, Measure, block, fingerprints, narrowed, others_of, rows_of
from manyclass.compute.distance.tiles import ABSOLUTE_DISTANCE, PRODUCT, SQUARED_DISTANCE
from manyclass.compute.moments import class_moments
from manyclass.compute.sparse import CSR, as_csr, hstack

MEASURES = [
    (Measure(PRODUCT), lambda A, B: A @ B.T),
    (Measure(PRODUCT, 0.5, 1.0, 3), lambda A, B: (0.5 * A @ B.T + 1) ** 3),
    (Measure(ABSOLUTE_DISTANCE), lambda A, B: cdist(A, B, "cityblock")),
    (Measure(SQUARED_DISTANCE, -0.3, power=EXPONENTIAL), lambda A, B: np.exp(-0.3 * cdist(A, B, "sqeuclidean"))),
]


def points(count, width, seed=0):
    cells = np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)
    return cells * (np.abs(cells) > 0.5)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array, as_csr])
@pytest.mark.parametrize(("count", "others", "width"), [(1, 1, 1), (9, 17, 3), (70, 1075, 11), (8, 32, 40)])
@pytest.mark.parametrize(("measure", "expected"), MEASURES)
def test_a_block_of_any_shape_equals_its_formula(measure, expected, count, others, width, stored):
    A, B, order = points(count, width), points(others, width, seed=1), np.arange(count)[::-1]
    found = block(rows_of(stored(A), measure), order, others_of(stored(B), measure), measure)
    assert_allclose(found[:, :others], expected(A[order].astype(float), B.astype(float)), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array, as_csr])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize(("size", "width", "count"), [(5, 3, 9), (4500, 13, 7), (9000, 2, 3), (300, 70, 300)])
def test_the_nearest_points_are_those_of_a_full_sort(size, width, count, metric, stored):
    B, A = points(size, width), points(70, width, seed=1)
    distances, ids = Nearest(stored(B), metric == "cityblock").to(stored(A), count)
    table = cdist(A, B, metric)
    assert_allclose(distances, np.sort(table, axis=1)[:, :count], rtol=1e-5, atol=1e-5)
    assert_allclose(np.take_along_axis(table, ids, axis=1), distances, rtol=1e-5, atol=1e-5)
    assert_array_equal([len(set(row)) for row in ids.tolist()], min(count, size))


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array, as_csr])
def test_moments_skip_what_is_missing_or_weightless(stored):
    X, codes, weights = points(60, 4).astype(float), np.arange(60) % 3, np.arange(60) % 4
    X[:7, 1] = np.nan
    moments = class_moments(stored(X), codes, weights.astype(float), 3)
    for code in range(3):
        rows = X[codes == code].repeat(weights[codes == code], axis=0)
        assert_allclose(moments.mean[code], np.nanmean(rows, axis=0))
        assert_allclose(moments.variance[code], np.nanvar(rows, axis=0))


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array, as_csr])
@pytest.mark.parametrize("values", [[0, 1], [-1, 1], [-1.5, -0.5, 0.5, 1.5], [0, 1, 2, 4]])
def test_different_rows_of_round_values_have_different_fingerprints(values, stored):
    width = 32 // len(values)
    every_row = np.array(values, np.float32)[np.indices([len(values)] * width).reshape(width, -1).T]
    assert len(np.unique(fingerprints(stored(every_row)))) == 2**16


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("radius", [np.inf, 2.0])
@pytest.mark.parametrize(
    ("size", "width", "count"), [(1, 1, 3), (33, 2, 33), (3000, 1, 40), (2000, 3, 1), (900, 16, 48)]
)
@pytest.mark.parametrize("decimals", [0, 6])  # whole numbers give ties, copies, and points just at the radius
def test_the_k_d_tree_finds_what_a_stable_sort_does(size, width, count, radius, metric, decimals):
    B, A = (points(n_rows, width, seed).round(decimals) / 2 for seed, n_rows in enumerate([size, 70]))
    distances, ids = KDTree.of(B).query(A, count, metric == "cityblock", radius)
    table = np.pad(cdist(A, B, metric), ((0, 0), (0, count)), constant_values=np.inf)
    table[table >= radius] = np.inf
    order = np.argsort(table, axis=1, kind="stable")[:, :count]
    assert_allclose(distances, np.take_along_axis(table, order, axis=1), rtol=1e-12)
    assert_array_equal(ids, np.where(np.isfinite(distances), order, size))


def test_points_are_narrowed_alike_however_they_are_stored():
    X = points(30, 5).astype(float)
    twice = hstack([X / 2, X / 2])
    repeated = CSR(twice.data, twice.indices % 5, twice.indptr, X.shape)
    for matrix in (X, as_csr(X), sp.csr_array(X), repeated):
        found = narrowed(matrix, None, as_sparse=True)
        assert (found.dtype, found.nnz) == (np.float32, np.count_nonzero(X))
        assert_array_equal(found.toarray(), X)
