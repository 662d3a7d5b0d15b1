"""Products of features, up to a degree."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

MAX_TERMS = 1_000_000
MAX_DEGREE = 20


def term_count(n_features: int, degree: int) -> int:
    return math.comb(n_features + degree, degree) - 1


def expanded(matrix: Any, degree: int) -> Any:
    """The features, then their products of two, of three and so on, in scikit-learn's order and with no constant."""
    if degree == 1:
        return matrix
    n_rows, n_features = matrix.shape
    width, remedy = term_count(n_features, degree), "Lower the degree, or use fewer features."
    if width > MAX_TERMS:
        raise InputError(
            f"degree={degree} would turn {n_features:,} features into {width:,}; the limit is {MAX_TERMS:,}. {remedy}"
        )
    lengths = np.diff(matrix.indptr) if sp.issparse(matrix) else np.full(n_rows, n_features)
    cells = sum(term_count(length, degree) * int(count) for length, count in enumerate(np.bincount(lengths)) if count)
    check_memory(24 * cells, f"degree={degree} on {n_rows:,} rows of {n_features:,} features", remedy)
    values = matrix.data if sp.issparse(matrix) else matrix
    if values.size and (largest := max(values.max(), -values.min())) > LARGEST_VALUE ** (1 / degree):
        raise InputError(f"degree={degree} would raise the value {largest:g} beyond {LARGEST_VALUE:g}. Scale X first.")
    matrix = matrix.astype(np.float64)
    if sp.issparse(matrix):
        matrix.sum_duplicates()
    from sklearn.preprocessing import PolynomialFeatures  # slow to import

    terms = PolynomialFeatures(degree, include_bias=False).set_output(transform="default").fit_transform(matrix)
    return sp.csr_array(terms) if sp.issparse(terms) else terms
