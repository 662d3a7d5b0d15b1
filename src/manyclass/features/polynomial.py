"""Products of features, up to a degree."""

import math
from collections.abc import Iterator

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.sparse import CSR, Matrix, as_csr, canonical, entry_rows, is_sparse, offsets_of, values_of
from manyclass.core.rows import same_kind
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

MAX_TERMS = 1_000_000
MAX_DEGREE = 20


def term_count(n_features: int, degree: int) -> int:
    return math.comb(n_features + degree, degree) - 1


def expanded(matrix: Matrix, degree: int) -> Matrix:
    """The features, then their products of two, of three and so on, in scikit-learn's order and with no constant."""
    if degree == 1:
        return matrix
    n_rows, n_features = matrix.shape
    width, remedy = term_count(n_features, degree), "Lower the degree, or use fewer features."
    if width > MAX_TERMS:
        raise InputError(
            f"degree={degree} would turn {n_features:,} features into {width:,}; the limit is {MAX_TERMS:,}. {remedy}"
        )
    lengths = np.diff(matrix.indptr) if is_sparse(matrix) else np.full(n_rows, n_features)
    cells = sum(term_count(length, degree) * int(count) for length, count in enumerate(np.bincount(lengths)) if count)
    check_memory(24 * cells, f"degree={degree} on {n_rows:,} rows of {n_features:,} features", remedy)
    values = values_of(matrix)
    if values.size and (largest := max(values.max(), -values.min())) > LARGEST_VALUE ** (1 / degree):
        raise InputError(f"degree={degree} would raise the value {largest:g} beyond {LARGEST_VALUE:g}. Scale X first.")
    if is_sparse(matrix):
        return same_kind(sparse.hstack(list(_sparse_products(canonical(as_csr(matrix, np.float64)), degree))), matrix)
    terms = np.empty((n_rows, width))
    terms[:, :n_features], first = matrix, 0
    for lower in range(1, degree):
        starts, above = (_starts(n_features, own) for own in (lower, lower + 1))
        last = first + starts[-1]
        for feature in range(n_features):
            products = terms[:, last + above[feature] : last + above[feature + 1]]
            np.multiply(terms[:, first + starts[feature] : last], terms[:, feature, None], out=products)
        first = last
    return terms


def _starts(n_features: int, degree: int) -> np.ndarray:
    """Among the products of one degree, where those with each lowest feature start, and their number.

    A feature's are itself times those of one degree less that have no lower feature.
    """
    return np.cumsum([0, *(math.comb(n_features - lowest + degree - 2, degree - 1) for lowest in range(n_features))])


def _sparse_products(rows: CSR, degree: int) -> Iterator[CSR]:
    """The products of each degree in turn, for rows with sorted columns."""
    yield (terms := rows)
    row_of, firsts = entry_rows(rows), np.arange(rows.nnz)  # each entry's first term that has no lower feature
    for lower in range(1, degree):
        starts, above = (_starts(rows.shape[1], own) for own in (lower, lower + 1))
        counts = terms.indptr[1:][row_of] - firsts
        offsets = offsets_of(counts)
        others = (firsts - offsets[:-1]).repeat(counts) + np.arange(offsets[-1])
        columns = (terms.indices[others] + (above - starts)[rows.indices].repeat(counts)).astype(np.int32)
        values, firsts = terms.data[others] * rows.data.repeat(counts), offsets[:-1]
        yield (terms := CSR(values, columns, offsets[rows.indptr], (rows.shape[0], int(above[-1]))))
