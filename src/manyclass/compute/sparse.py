"""The sparse matrices of prediction, which must not import SciPy.

Every function takes SciPy's CSR matrices as well as our `CSR`, and those that say so take dense arrays too. Training
turns a result into SciPy's with `core.validation.as_scipy`, which copies nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import add_to, element, put
from manyclass.utils.arrays import frozen

Matrix: TypeAlias = Any  # an array, a `CSR` or SciPy's own, which has no type information; on a device, a tensor

_SMALL_WIDTH = 2**22


@dataclass(eq=False)
class CSR:
    """Compressed sparse rows, with the names that SciPy gives their parts. Indexing takes rows."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]
    ndim = 2

    @property
    def nnz(self) -> int:
        return len(self.data)

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    def __getitem__(self, rows: slice | np.ndarray) -> "CSR":
        starts, stops = self.indptr[:-1][rows], self.indptr[1:][rows]
        indptr = offsets_of(stops - starts)
        if isinstance(rows, slice) and rows.step is None and len(starts):
            entries: slice | np.ndarray = slice(starts[0], stops[-1])
        else:
            entries = (starts - indptr[:-1]).repeat(stops - starts) + np.arange(indptr[-1])
        return CSR(self.data[entries], self.indices[entries], indptr, (len(starts), self.shape[1]))

    def astype(self, dtype: DTypeLike) -> "CSR":
        return with_values(self, self.data.astype(dtype))

    def toarray(self) -> np.ndarray:
        cells = np.zeros(self.shape, self.dtype)
        np.add.at(cells.reshape(-1), entry_rows(self) * self.shape[1] + self.indices, self.data)
        return cells


class SparseRows(NamedTuple):
    """CSR arrays as kernels take them. A row's entries may be unsorted, and a column may repeat."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def is_sparse(matrix: object) -> bool:
    return isinstance(matrix, CSR) or hasattr(type(matrix), "tocsr")


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else matrix


def as_csr(matrix: Matrix, dtype: DTypeLike | None = None) -> CSR:
    """A sparse matrix's own arrays, or a dense one's cells that are not zero."""
    if is_sparse(matrix):
        return with_values(matrix, np.asarray(matrix.data, dtype))
    rows, columns = np.nonzero(matrix)
    indptr = offsets_of(np.bincount(rows, minlength=len(matrix)))
    return CSR(np.asarray(matrix[rows, columns], dtype), columns.astype(np.int32), indptr, matrix.shape)


def one_hot(columns: np.ndarray, width: int) -> CSR:
    """A 1 at each of `columns`, which has one for each row or a row of them. A negative one is skipped."""
    is_set = (columns if columns.ndim == 2 else columns[:, None]) >= 0
    indices = columns[columns >= 0].astype(np.int32)
    return CSR(np.ones(len(indices), np.float32), indices, offsets_of(is_set.sum(axis=1)), (len(columns), width))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """The `indptr` of rows with these lengths: 32 bits where those suffice, or SciPy would widen the indices too."""
    offsets = np.zeros(len(lengths) + 1, np.int32 if lengths.sum() < 2**31 else np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def values_of(matrix: Matrix) -> np.ndarray:
    """The stored values of a dense or sparse matrix."""
    return matrix.data if is_sparse(matrix) else matrix


def with_values(matrix: Matrix, values: np.ndarray) -> Matrix:
    """A dense or sparse matrix with `values` in place of its stored ones."""
    return CSR(values, matrix.indices, matrix.indptr, matrix.shape) if is_sparse(matrix) else values


def entry_rows(matrix: Matrix) -> np.ndarray:
    """The row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def row_sums(matrix: Matrix) -> np.ndarray:
    """The sum of each row of a dense or sparse matrix, in float64."""
    if not is_sparse(matrix):
        return matrix.sum(axis=1, dtype=np.float64)
    sums, filled = np.zeros(matrix.shape[0]), np.flatnonzero(np.diff(matrix.indptr))
    sums[filled] = np.add.reduceat(matrix.data[: matrix.indptr[-1]], matrix.indptr[filled], dtype=np.float64)
    return sums


def keep_entries(matrix: Matrix, is_kept: np.ndarray) -> CSR:
    """The matrix with only the stored entries that are marked."""
    if is_kept.all():
        return as_csr(matrix)
    kept = np.flatnonzero(is_kept)
    indptr = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return CSR(matrix.data[kept], matrix.indices[kept], indptr, matrix.shape)


def is_narrow(matrix: Matrix) -> bool:
    """Whether a table of all columns costs no more than the entries do. Hashed features reach billions."""
    return bool(matrix.shape[1] <= max(_SMALL_WIDTH, matrix.nnz))


def take_columns(matrix: Matrix, columns: np.ndarray) -> Matrix:
    """Those `columns`, which must differ, of a dense or sparse matrix. One beyond a sparse matrix's width is empty."""
    if not is_sparse(matrix):
        return matrix[:, columns]
    if is_narrow(matrix) or not len(columns):
        place_of = np.full(matrix.shape[1] if len(columns) else 1, -1, np.int32)
        inside = np.flatnonzero(columns < matrix.shape[1])
        place_of[columns[inside]] = inside
        places = place_of.take(matrix.indices, mode="clip")
    else:
        order = np.argsort(columns).astype(np.int32)
        near = order[np.searchsorted(columns, matrix.indices, sorter=order).clip(max=len(order) - 1)]
        places = np.where(columns[near] == matrix.indices, near, -1)
    return keep_entries(CSR(matrix.data, places, matrix.indptr, (matrix.shape[0], len(columns))), places >= 0)


def canonical(matrix: Matrix) -> Matrix:
    """The matrix with sorted columns that do not repeat within a row. One that is dense, or so already, is itself."""
    if not is_sparse(matrix) or _rises(matrix).all():
        return matrix
    if matrix.dtype.kind == "f" and matrix.shape[1] <= min(4 * matrix.nnz, 2**31 - 1):  # sorts in linear time
        matrix = transpose(transpose(matrix))
    else:
        order = np.argsort(entry_rows(matrix) * matrix.shape[1] + matrix.indices)
        matrix = CSR(matrix.data[order], matrix.indices[order], matrix.indptr, matrix.shape)
    if (rises := _rises(matrix)).all():
        return matrix
    firsts = np.flatnonzero(rises[:-1])
    indptr = np.searchsorted(firsts, matrix.indptr).astype(matrix.indptr.dtype)
    return CSR(np.add.reduceat(matrix.data, firsts), matrix.indices[firsts], indptr, matrix.shape)


def _rises(matrix: Matrix) -> np.ndarray:
    """For each entry, and the end: whether it starts a row, or has a later column than the entry before."""
    rises = np.ones(len(matrix.indices) + 1, bool)
    np.greater(matrix.indices[1:], matrix.indices[:-1], out=rises[1:-1])
    rises[matrix.indptr] = True
    return rises


def transpose(matrix: Matrix) -> CSR:
    """The transpose of a sparse matrix, with sorted columns."""
    indptr = offsets_of(np.bincount(matrix.indices, minlength=matrix.shape[1]))
    result = CSR(np.empty_like(matrix.data), np.empty(len(matrix.data), np.int32), indptr, matrix.shape[::-1])
    _scatter_by_column(kernel_rows(matrix, matrix.dtype), indptr[:-1].astype(np.int64), result.indices, result.data)
    return result


def hstack(blocks: Sequence[Matrix]) -> CSR:
    """Dense or sparse blocks side by side, as one sparse matrix of floats."""
    blocks = list(map(as_csr, blocks))
    dtype, first_column = np.result_type(np.float32, *(block.dtype for block in blocks)), 0
    indptr = offsets_of(np.sum([np.diff(block.indptr) for block in blocks], axis=0))
    data, indices, ends = np.empty(indptr[-1], dtype), np.empty(indptr[-1], np.int32), indptr[:-1].astype(np.int64)
    for block in blocks:
        _append_to_rows(kernel_rows(block, dtype), first_column, ends, indices, data)
        first_column += block.shape[1]
    return CSR(data, indices, indptr, (len(ends), first_column))


def vstack(blocks: Sequence[Matrix]) -> CSR:
    """Sparse blocks one below another."""
    data, indices = (np.concatenate([getattr(block, name) for block in blocks]) for name in ("data", "indices"))
    indptr = offsets_of(np.concatenate([np.diff(block.indptr) for block in blocks]))
    return CSR(data, indices, indptr, (len(indptr) - 1, blocks[0].shape[1]))


def sparse_product(left: Matrix, right: Matrix) -> np.ndarray:
    """`left @ right` as a float64 array, for a dense or sparse `left` and a sparse `right`."""
    result = np.zeros((left.shape[0], right.shape[1]))
    add_sparse_product(kernel_rows(as_csr(left), np.float64), kernel_rows(right, right.dtype), result)
    return result


def transposed_product(left: Matrix, right: Matrix) -> np.ndarray:
    """`left.T @ right` as an array of `left`'s type, for two sparse matrices."""
    result = np.zeros((left.shape[1], right.shape[1]), left.dtype)
    _add_outer_products(kernel_rows(left, left.dtype), kernel_rows(right, left.dtype), result)
    return result


def kernel_rows(matrix: Matrix, dtype: DTypeLike) -> SparseRows:
    return SparseRows(frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32), frozen(matrix.data, dtype))


@compiled
def _scatter_by_column(rows: SparseRows, ends: np.ndarray, indices: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(rows.offsets) - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            place = element(ends, element(rows.columns, at))
            indices[place], data[place] = row, element(rows.values, at)
            put(ends, element(rows.columns, at), place + 1)


@compiled
def _append_to_rows(rows: SparseRows, shift: int, ends: np.ndarray, indices: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(ends)):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            indices[ends[row]], data[ends[row]] = shift + rows.columns[at], rows.values[at]
            ends[row] += 1


@compiled
def _add_outer_products(left: SparseRows, right: SparseRows, out: np.ndarray) -> None:
    for row in range(len(left.offsets) - 1):
        for entry in range(right.offsets[row], right.offsets[row + 1]):
            column, factor = right.columns[entry], right.values[entry]
            for at in range(left.offsets[row], left.offsets[row + 1]):
                add_to(out, element(left.columns, at) * out.shape[1] + column, factor * element(left.values, at))


@compiled
def add_sparse_product(left: SparseRows, right: SparseRows, out: np.ndarray) -> None:
    """`out += left @ right`, for a dense `out`: a sparse product would have nearly every cell."""
    for row in range(len(out)):
        own = out[row]
        for at in range(left.offsets[row], left.offsets[row + 1]):
            inner, value = element(left.columns, at), element(left.values, at)
            for entry in range(element(right.offsets, inner), element(right.offsets, inner + 1)):
                add_to(own, element(right.columns, entry), value * element(right.values, entry))
