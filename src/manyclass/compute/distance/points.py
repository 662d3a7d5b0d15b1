"""Rows as points to measure between: narrowed to float32, told from their copies, and put in an order of their own."""

import numpy as np

from manyclass.compute.moments import Moments
from manyclass.compute.rows import profile_rows, sparse_rows
from manyclass.compute.sparse import Matrix, as_csr, as_dense, canonical, is_sparse
from manyclass.utils.threads import pieces

_BLOCK_CELLS = 2**17


def round_centre(moments: Moments) -> np.ndarray:
    """A centre near the means, and so round that whole numbers stay exact when it is taken from them."""
    spread = np.sqrt(moments.variance)
    step = 2.0 ** np.floor(np.log2(np.where(spread > 0, 0.7 * spread, 1)))
    return np.where(spread > 0, np.round(moments.mean / step + 0.0123) * step, moments.mean)  # off the usual ties


def narrowed(matrix: Matrix, centre: np.ndarray | None, as_sparse: bool) -> Matrix:
    """The rows as float32 points: sparse and canonical, or dense and less `centre`.

    Centring comes first, so that a timestamp keeps its digits.
    """
    if as_sparse:
        points = canonical(matrix) if is_sparse(matrix) else as_csr(matrix)
        return points if points.dtype == np.float32 else points.astype(np.float32)
    matrix = as_dense(matrix)
    if centre is None:
        return matrix.astype(np.float32, copy=False)
    return np.subtract(matrix, centre, out=np.empty(matrix.shape, np.float32), casting="same_kind")


def fingerprints(points: Matrix) -> np.ndarray:
    """A 64-bit hash of each row. Sorting by it is a shuffle that does not depend on the order of the file."""
    count, width = points.shape
    if is_sparse(points):
        return profile_rows(sparse_rows(points), width)[1]
    step = max(1, _BLOCK_CELLS // width)
    return np.concatenate([profile_rows(sparse_rows(points[at : at + step]), width)[1] for at in pieces(count, step)])
