"""Matching sparse features by index, which a LIBSVM file may count from 0 or from 1."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyclass.compute.sparse import CSR
from manyclass.data.sparse_column import SparseColumn, index_of
from manyclass.features.tabular.column_types import ID
from manyclass.utils.errors import InputError, counted, listed, warn
from manyclass.workflows.matching.requirements import Requirements


def shown_first_index(sparse: SparseColumn, needs: Requirements, earlier: int | None, file: str) -> int:
    """Infer whether a LIBSVM file counts its features from 0 or 1. `earlier` is the answer for its earlier batches.

    It counts as in training, unless an index is just outside training's range and a shift by one fits as well.
    """
    known, indices = needs.indices, sparse.cells.indices.astype(np.int64)
    assert known is not None
    usual, other = known.start, 1 - known.start
    low, high = indices.min(initial=1), indices.max(initial=0)
    if earlier == other and low >= other:
        return other
    is_outside = indices == (0 if usual else known.stop)
    is_shifted = bool(is_outside.any()) and (usual == 1 or (low > 0 and high == known.stop))
    if is_shifted:
        trained = needs.sparse.indices if needs.sparse else np.array(list(map(index_of, needs.features.input_names_)))
        as_they_are = np.count_nonzero(~np.isin(indices[~is_outside], trained))
        is_shifted = np.count_nonzero(~np.isin(indices + usual - other, trained)) <= as_they_are
    if not is_shifted and earlier != other:
        return usual
    # Among sparse features, one past the last may just be new.
    if earlier is not None or (needs.sparse and not usual):
        raise InputError(
            f"{file} may count its features from {other}, and training counted from {usual}. "
            "Say which, with --format libsvm-0 or --format libsvm-1."
        )
    warn(f"{file} counts its features from {other}, and training counted from {usual}, so they are moved by one.")
    return other


def as_indexed(sparse: SparseColumn, known: range, file: str) -> SparseColumn:
    """Renumber the features, which count from `sparse.first`, to count from the start of the model's `known` range."""
    cells = sparse.cells
    assert sparse.first is not None
    if (width := cells.shape[1] - sparse.first) < len(known) and sparse.is_matrix:
        raise InputError(f"{file} gives {counted(width, 'column')}, but the model needs {len(known):,}.")
    if sparse.first == known.start:
        return sparse
    indices = cells.indices.astype(np.int64) + known.start - sparse.first
    shifted = CSR(cells.data, indices, cells.indptr, (len(sparse), known.start + max(width, 1)))
    return replace(sparse, cells=shifted, first=known.start)


def as_named(sparse: SparseColumn, needs: Requirements, first: int | None, file: str) -> SparseColumn:
    """The column with the model's names for its features. Its `first` says where the file counts from."""
    types = needs.features.types_
    names = needs.sparse.own_names if needs.sparse else [name for name in types if types[name] != ID]
    first = _first_index(sparse, names, sparse.first if first is None else first, file)
    return replace(sparse, cells=sparse.chosen(np.arange(len(names)) + first), names=tuple(names), first=first)


def _first_index(sparse: SparseColumn, names: Sequence[str], first: int | None, file: str) -> int:
    """Where a LIBSVM file counts from, which it shows only by using its first feature or its last."""
    count = len(names)
    low = int(sparse.cells.indices.min(initial=1))
    high = int(sparse.cells.indices.max(initial=0))
    if first is None and low > 0 and high < count:
        raise InputError(
            f"{file} does not show whether its features count from 0 or 1, and the model's columns have names. "
            "Add --format libsvm-0 or --format libsvm-1."
        )
    first = min(low, 1) if first is None else first
    width = sparse.cells.shape[1] - min(first, low)
    if low < first or width > count or (sparse.is_matrix and width < count):
        raise InputError(f"{file} has {counted(width, 'feature')}, but the model needs {count:,}: {listed(names)}.")
    return first
