"""Spreading lists and sparse features into the columns that a model reads.

Readers leave them as one column, since one batch cannot show what the whole file holds. They are spread here for
training, and by `workflows.matching` for a fitted model.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from manyclass.compute.sparse import keep_entries
from manyclass.data.lists import spread
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column
from manyclass.io.file_table import FileTable
from manyclass.utils import limits
from manyclass.utils.errors import quoted
from manyclass.utils.memory import check_memory


def for_training(column: Column, is_typed: bool) -> list[Column]:
    """The columns to train on. Sparse features that are seldom zero become columns, and so do numeric lists."""
    if isinstance(column, SparseColumn):
        if (indices := dense_indices(column, column.used, column.cells.nnz, len(column))) is None:
            return [column]
        check_memory(16 * len(column) * len(indices), f"A table of {len(indices):,} columns", "Use fewer rows.")
        return column.columns_at(indices)
    if column.is_nested:  # before a column is made for each
        longest = max((len(cell) for cell in column.cells[:100] if isinstance(cell, list | np.ndarray)), default=0)
        limits.COLUMNS.check(longest, f"Column {quoted(column.name)}")
    return spread(column, is_typed)


def dense_indices(column: SparseColumn, used: np.ndarray, n_entries: int, n_rows: int) -> np.ndarray | None:
    """The features to make columns of, or None if they are better left sparse."""
    from manyclass.solvers.linear.dispatch import is_sparse_enough  # only training may import a solver

    indices = used if column.names is None else np.arange(len(column.names))
    is_sparse = not 0 < len(indices) <= limits.COLUMNS.maximum or is_sparse_enough(n_entries, n_rows, len(indices))
    return None if is_sparse else indices


def with_own_columns(table: FileTable, names: Iterable[str]) -> FileTable:
    """The table with a dense column added for each of `names` that is a sparse feature."""
    if (sparse := table.sparse) is None:
        return table
    indices = sparse.indices_of(name for name in names if table.find(name) is None)
    return replace(table, columns=[*table.columns, *sparse.columns_at(np.unique(indices[indices >= 0]))])


def without_features(column: SparseColumn, names: Iterable[str]) -> SparseColumn:
    """The sparse column without the named features. Numbered ones keep their indices."""
    if not len(dropped := (found := column.indices_of(names))[found >= 0]):
        return column
    if column.names is None:
        is_kept = ~np.isin(column.cells.indices, dropped) & (column.cells.data != 0)
        return replace(column, cells=keep_entries(column.cells, is_kept))
    kept = np.setdiff1d(np.arange(len(column.names)), dropped)
    return replace(column, cells=column.chosen(kept), names=tuple(column.names[at] for at in kept))
