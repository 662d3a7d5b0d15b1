"""Taking rows from any kind of input: a list, a frame, a table, or a dense or sparse matrix."""

from collections.abc import Iterator

import numpy as np

from manyclass.compute.sparse import CSR, Matrix
from manyclass.core.model import Input
from manyclass.utils.arrays import row_count
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**23


def take_rows(X: Input, rows: np.ndarray) -> Input:
    """Those `rows` of X. They must be ascending, so that taking all of them needs no copy."""
    if len(rows) == row_count(X):
        return X
    if isinstance(X, list | tuple):
        return [X[row] for row in rows.tolist()]
    return X.take(rows) if hasattr(X, "iloc") or (hasattr(X, "take") and not hasattr(X, "ndim")) else X[rows]


def row_ranges(count: int, step: int) -> Iterator[np.ndarray]:
    """The row numbers below `count`, `step` at a time."""
    return (np.arange(block.start, block.stop) for block in slices(count, step))


def row_blocks(X: Input, n_outputs: int, min_rows: int = 64) -> Iterator[Input]:
    """X in blocks of so few rows that `n_outputs` numbers for each take little memory."""
    return (take_rows(X, rows) for rows in row_ranges(row_count(X), max(min_rows, _BLOCK_CELLS // n_outputs)))


def same_kind(result: CSR, source: Matrix) -> Matrix:
    """`result` as SciPy's matrix, if the sparse `source` that it was made from is one."""
    arrays = result.data, result.indices, result.indptr
    return result if isinstance(source, CSR) else type(source)(arrays, shape=result.shape)
