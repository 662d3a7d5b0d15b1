"""Our sparse functions, against SciPy's."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from manyclass.compute import sparse
from manyclass.compute.scores import product
from manyclass.core.validation import as_scipy


@st.composite
def matrices(draw):
    """With empty rows, and columns that are unsorted and repeat."""
    width = draw(st.integers(1, 6))
    rows = draw(st.lists(st.lists(st.integers(0, width - 1), max_size=5), min_size=1, max_size=6))
    indices = np.array([column for row in rows for column in row], np.int32)
    values = np.arange(1, len(indices) + 1, dtype=np.float32)
    return sp.csr_array((values, indices, np.cumsum([0, *map(len, rows)])), (len(rows), width))


def same(ours, expected):
    as_scipy(ours).check_format()
    assert_array_equal(ours.toarray(), expected)
    assert_array_equal(as_scipy(ours).toarray(), expected)


@given(matrices())
def test_rows_and_columns_are_taken_as_from_an_array(matrix):
    ours, cells = sparse.as_csr(matrix), matrix.toarray()
    for rows in (slice(1, 4), slice(9, 12), slice(None, None, 2), np.array([0, 0, -1]), cells[:, 0] > 0):
        same(ours[rows], cells[rows])
    for columns in (np.arange(cells.shape[1])[::-2], np.zeros(0, int)):
        same(sparse.take_columns(matrix, columns), cells[:, columns])
    same(sparse.as_csr(cells), cells)


@given(matrices())
def test_stacks_sums_and_products_are_those_of_arrays(matrix):
    cells = matrix.toarray()
    same(sparse.hstack([matrix, cells > 2, sparse.as_csr(matrix)]), np.hstack([cells, cells > 2, cells]))
    same(sparse.vstack([matrix, matrix[:1]]), np.vstack([cells, cells[:1]]))
    same(transposed := sparse.transpose(matrix), cells.T)
    assert_allclose(sparse.row_sums(matrix), cells.sum(axis=1))
    for left, right in ((matrix, transposed), (cells, transposed), (matrix, cells.T), (cells, cells.T)):
        assert_allclose(product(left, right), cells @ cells.T)


@given(matrices())
def test_the_canonical_form_is_scipys_and_leaves_the_original(matrix):
    before, expected = matrix.indices.copy(), matrix.copy()
    expected.sum_duplicates()
    found = sparse.canonical(matrix)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert_array_equal(matrix.indices, before)
    assert sparse.canonical(found) is found


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("width", [10, 2**33])
def test_narrow_and_wide_rows_are_sorted_and_summed_alike(width, dtype):
    columns, offsets = np.array([width - 1, 4, width - 1, 5, 4]), np.array([0, 3, 3, 5])
    found = sparse.canonical(sparse.CSR(np.arange(1, 6, dtype=dtype), columns, offsets, (3, width)))
    assert_array_equal(found.data, np.array([2, 4, 5, 4], dtype), strict=True)
    assert (found.indices.tolist(), found.indptr.tolist()) == ([4, width - 1, 4, 5], [0, 2, 2, 4])


@pytest.mark.parametrize("width", [10, 2**33])
def test_columns_are_taken_from_hashed_features_too(width):
    matrix = sparse.CSR(np.array([1.0, 2, 3]), np.array([width - 1, 4, 5]), np.array([0, 2, 3]), (2, width))
    same(sparse.take_columns(matrix, np.array([5, width - 1, width + 7])), [[0, 1, 0], [3, 0, 0]])


def test_one_hot_skips_negative_columns():
    same(sparse.one_hot(np.array([1, -1]), 3), [[0, 1, 0], [0, 0, 0]])
    same(sparse.one_hot(np.array([[0, 2], [-1, 1]]), 3), [[1, 0, 1], [0, 1, 0]])
