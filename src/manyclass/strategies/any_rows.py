"""The rows that another classifier takes, which may be texts, a table or a matrix. It checks them for itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from manyclass.compute.threads import pieces
from manyclass.core.folds import row_keys
from manyclass.core.inputs import LARGEST_VALUE, row_count

_BLOCK_CELLS = 2**23


def indexable(X: Any) -> Any:
    if sp.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "__getitem__") else np.asarray(X)


def rows_of(X: Any, rows: np.ndarray) -> Any:
    """`rows` rise, so all of them need no copy."""
    return X if len(rows) == row_count(X) else _safe_indexing(X, rows)


def row_blocks(X: Any, n_margins: int) -> Iterator[Any]:
    """Few enough rows at a time that `n_margins` for each take little memory."""
    count, step = row_count(X), max(64, _BLOCK_CELLS // n_margins)
    for start in pieces(count, step):
        yield X if count <= step else _safe_indexing(X, np.arange(start, min(start + step, count)))


def as_points(X: Any) -> np.ndarray | None:
    """X as a dense array of finite numbers, if it is one."""
    if sp.issparse(X) or (isinstance(X, list | tuple) and isinstance(X[0], str)):
        return None
    points = np.asarray(X)
    is_numeric = points.ndim == 2 and points.size > 0 and points.dtype.kind in "biuf"
    return points if is_numeric and points.min() >= -LARGEST_VALUE and points.max() <= LARGEST_VALUE else None


def keys_of(X: Any) -> np.ndarray:
    """`row_keys` if X is a matrix of numbers. Texts go by the alphabet, and other rows by their order."""
    matrix = X if sp.issparse(X) else np.asarray(X, dtype=object if _holds_texts(X) else None)
    if matrix.ndim == 1 and all(isinstance(text, str) for text in matrix):
        return np.unique(matrix, return_inverse=True)[1].astype(np.float64)
    is_numeric = matrix.ndim == 2 and matrix.dtype.kind in "biuf"
    keys = row_keys(matrix) if is_numeric else np.full(row_count(X), np.nan)
    return np.arange(len(keys), dtype=np.float64) if np.isnan(keys).any() else keys


def _holds_texts(X: Any) -> bool:
    return isinstance(X, list | tuple) and not isinstance(X[0], list | tuple | np.ndarray)
