"""What NumPy has and ONNX lacks, made of standard operators. Matrices have a row for each sample."""

from collections.abc import Sequence

import numpy as np

from manyclass.compute.sparse import Matrix, as_dense, is_sparse, transpose
from manyclass.export.graph import Operand, Tensor

_DENSE_CELLS, _CELLS_AN_ENTRY = 2**20, 8  # up to which a sparse matrix is stored densely


def where(condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
    """As `np.where`. Two numbers become doubles."""
    dtype = next((own.dtype for own in (chosen, other) if isinstance(own, Tensor)), np.dtype(np.float64))
    return condition.apply("Where", *(condition.graph.constant(own, dtype) for own in (chosen, other)), dtype=dtype)


def hstack(blocks: Sequence[Tensor]) -> Tensor:
    return blocks[0].apply("Concat", *blocks[1:], axis=1)


def looked_up(table: np.ndarray, indices: Tensor) -> Tensor:
    """`table[indices]`. The table is stored in its own type, and the result is of doubles or of 64-bit integers."""
    return indices.graph.constant(table).take(indices, axis=0).astype(np.int64 if table.dtype.kind in "iu" else float)


def narrowed(values: Tensor) -> Tensor:
    """The doubles rounded to float32, as prediction rounds features."""
    return values.astype(np.float32).astype(np.float64)


def repeated(row: np.ndarray, rows: Tensor) -> Tensor:
    """A copy of `row` for each of the `rows`."""
    shape = rows.apply("Shape", end=1, dtype=np.int64).apply("Concat", [1], axis=0)
    return rows.graph.constant(row[None]).apply("Expand", shape)


def softmax(scores: Tensor, temperature: float = 1.0) -> Tensor:
    return (scores / temperature).apply("Softmax", axis=1)


def expit(x: Tensor) -> Tensor:
    """Unlike ONNX Runtime's `Sigmoid`, this keeps the digits of a small result."""
    return 1 / (1 + (-x).minimum(700).exp())


def top(values: Tensor, count: int, largest: bool = True) -> list[Tensor]:
    """Each row's `count` best values in order, and their places. Ties go to the earlier."""
    inputs = values, values.graph.constant([count])
    return values.graph.node("TopK", inputs, [values.dtype, np.int64], axis=1, largest=int(largest))


def search(ordered: np.ndarray, values: Tensor, offsets: np.ndarray | None = None) -> Tensor:
    """The place of the first entry that is not below each value, or else of the last, by bisection.

    With `offsets`, column j of the values is sought among the entries from `offsets[j]` to `offsets[j + 1]`.
    """
    offsets = np.array([0, len(ordered)]) if offsets is None else offsets
    table, last = values.like(ordered), values.graph.constant(offsets[1:] - 1, np.int64)
    places = values.equals(values).astype(np.int64) * 0 + offsets[:-1]
    for power in reversed(range(int(np.diff(offsets).max() - 1).bit_length())):
        is_beyond = table.take((places + (2**power - 1)).minimum(last), axis=0) < values
        places = places + is_beyond.astype(np.int64) * 2**power
    return places.minimum(last)


def added_at(columns: Tensor, values: Tensor, width: int) -> Tensor:
    """Rows of this `width`, with the sums of each row's `values` at its `columns`."""
    return repeated(np.zeros(width), values).apply("ScatterElements", columns, values, axis=1, reduction="add")


def summed_rows(matrix: Matrix, ids: Tensor, factors: Tensor, n_ids: int) -> Tensor:
    """For each sample, the rows of a CSR matrix at its `n_ids` `ids`, times its `factors`, and summed."""
    longest, offsets = int(np.diff(matrix.indptr).max()), matrix.indptr.astype(np.int64)
    ids.graph.holds(n_ids * longest)
    ids, factors = ids.reshape(0, n_ids, 1), factors.reshape(0, n_ids, 1)
    entries = looked_up(offsets, ids) + np.arange(longest)
    factors, entries = where(entries < looked_up(offsets, ids + 1), factors, 0), entries.minimum(matrix.nnz - 1)
    columns, values = looked_up(matrix.indices, entries), factors * looked_up(matrix.data, entries)
    return added_at(columns.reshape(0, -1), values.reshape(0, -1), matrix.shape[1])


def product(rows: Tensor, weights: Matrix) -> Tensor:
    """`rows @ weights`. Sparse weights stay sparse, as running sums of their terms, if that saves much."""
    graph, n_cells = rows.graph, weights.shape[0] * weights.shape[1]
    graph.holds(max(weights.shape))
    if not is_sparse(weights) or n_cells <= max(_DENSE_CELLS, _CELLS_AN_ENTRY * weights.nnz):
        return rows @ graph.constant(as_dense(weights)).astype(np.float64)
    graph.holds(weights.nnz)
    by_column = transpose(weights)
    terms = rows.take(np.r_[0, by_column.indices]) * np.r_[0, by_column.data]
    totals = terms.cumsum()
    return totals.take(by_column.indptr[1:]) - totals.take(by_column.indptr[:-1])


def in_groups(values: Tensor, starts: np.ndarray, filler: float) -> Tensor:
    """The columns from each of `starts` to the next, as (n_samples, n_groups, largest size), padded with `filler`."""
    places = starts[:-1, None] + np.arange(np.diff(starts).max())
    values.graph.holds(places.size)
    return where(values.graph.constant(places < starts[1:, None]), values.take(places.clip(0, starts[-1] - 1)), filler)


def squared_distances(rows: Tensor, points: Matrix) -> Tensor:
    """The squared distance from each row to each point. Doubles have the digits to take it from products."""
    columns = transpose(points) if is_sparse(points) else points.T
    lengths = (
        np.square(as_dense(points), dtype=np.float64).sum(axis=1)
        if not is_sparse(points)
        else np.bincount(columns.indices, np.square(columns.data, dtype=np.float64), points.shape[0])
    )
    return ((rows * rows).sum() + lengths - 2 * product(rows, columns)).maximum(0)


def solved(system: Tensor, size: int) -> Tensor:
    """The x for which `system @ x` is all ones, by Gauss-Jordan elimination. It must be positive definite."""
    system.graph.holds(size * (size + 1))
    augmented = system.apply("Pad", system.graph.constant([0, 0, 0, 0, 0, 1]), 1.0)

    def eliminate(table: Tensor, at: Tensor, is_own: Tensor) -> list[Tensor]:
        row = table.take(at)
        return [table - (table.take(at, axis=2) - is_own) * (row / row.take(at, axis=2))]

    steps = system.graph.constant(np.arange(size)[:, None]), system.like(np.eye(size)[:, :, None])
    return system.graph.scan(eliminate, [augmented], steps)[0].take(size, axis=2)
