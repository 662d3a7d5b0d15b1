"""RBF kernel values between sparse rows that share hundreds of features, such as k-mer counts.

Visiting the shared features one at a time is then slower than spreading sixteen rows over vector lanes. The distances
come from float32 products, so this serves only rows that are short beside the kernel's width, and agrees with
`proximity` only to rounding.
"""

from collections.abc import Callable

import numpy as np

from manyclass.compute.distance.expansions import Finish
from manyclass.compute.distance.proximity import Rows
from manyclass.compute.lanes import WIDTH, aligned_zeros
from manyclass.compute.rows import score_rows
from manyclass.compute.scores import product
from manyclass.compute.sparse import Matrix, as_csr, entry_rows, is_sparse, transpose
from manyclass.utils.threads import checkpoint, run_all, slices

_MIN_ENTRIES, _MIN_DENSITY, _MAX_FEATURES = 200, 0.03, 2**17
_MAX_EXPONENT = 200  # gamma times a row's squared length; a kernel value is then right to about 1e-4
_MAX_SIZE = 1e12  # so that no product with an accepted value overflows
_QUERIES = 64


def suits_lanes(matrix: Matrix, sizes: np.ndarray, gamma: float) -> bool:
    """Whether this module serves `matrix`, whose rows have the squared lengths `sizes`."""
    if not is_sparse(matrix) or not matrix.nnz or matrix.shape[1] > _MAX_FEATURES:
        return False
    is_heavy = matrix.nnz / matrix.shape[0] >= max(_MIN_ENTRIES, _MIN_DENSITY * matrix.shape[1])
    return bool(is_heavy and sizes.max() <= min(_MAX_EXPONENT / gamma, _MAX_SIZE))


def squared_distances(rows: Rows, others: Matrix, first: int = 0) -> np.ndarray:
    """The squared distances from the rows, from `first` on, to the others, (n_rows, n_others)."""
    squares = np.empty((len(rows.sizes) - first, others.shape[0]), np.float32)
    panel, products = aligned_zeros(others.shape[1], WIDTH), aligned_zeros(len(squares), WIDTH)
    others = as_csr(others)  # ours is sliced faster than SciPy's
    for some in slices(others.shape[0], WIDTH):
        lanes = entry_rows(part := others[some])
        panel[part.indices, lanes] = part.data
        score_rows(rows.sparse, first, panel, products)
        panel[part.indices, lanes] = 0
        sizes = np.bincount(lanes, part.data.astype(np.float64) ** 2, part.shape[0])
        found = rows.sizes[first:, None] + sizes - 2 * products[:, : len(sizes)].astype(np.float64)
        squares[:, some] = found.clip(0, np.finfo(np.float32).max)
    return squares


def all_squared_distances(rows: Rows, matrix: Matrix) -> np.ndarray:
    """The squared distances among the `rows` of `matrix`, each computed once."""
    squares = np.empty((matrix.shape[0],) * 2, np.float32)

    def fill(start: int) -> None:
        part, own = squared_distances(rows, matrix[start : start + _QUERIES], start), slice(start, start + _QUERIES)
        below = np.tril(part[:_QUERIES], -1)
        part[:_QUERIES] = below + below.T
        squares[start:, own], squares[own, start:] = part, part.T

    run_all(fill, range(0, len(squares), _QUERIES))
    return squares


def expand_distances(
    squares_of: Callable[[slice], np.ndarray], n_queries: int, gamma: float, coef: Matrix, finish: Finish
) -> np.ndarray:
    """`expansions.expand`, where `squares_of` gives the squared distances from the vectors to a block of queries."""
    machines = transpose(coef)

    def scored(start: int) -> np.ndarray:
        checkpoint()
        squares = squares_of(slice(start, start + _QUERIES)).astype(np.float64)
        return finish(product(machines, np.exp(-gamma * squares)).T)

    return np.concatenate(run_all(scored, range(0, n_queries, _QUERIES)))
