"""Sparse features by their indices, or in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from manyclass.core.errors import InputError, counted, listed, warn
from manyclass.features.column_types import ID
from manyclass.features.sparse import SparseColumn
from manyclass.files.matching.needs import Needs


def as_indexed(sparse: SparseColumn, known: range, file: str) -> SparseColumn:
    """For a model of numbered features. They keep their numbers, unless the file says where it counts from."""
    cells = sparse.cells
    if sparse.first is None:
        low, high = cells.indices.min(initial=1), cells.indices.max(initial=0)
        if low < known.start or (low > known.start == 0 and high == known.stop):
            warn(
                f"{file} seems to count its features from {1 - known.start}, and training counted from {known.start}. "
                f"If so, add --format libsvm-{1 - known.start}."
            )
        return sparse
    if (width := cells.shape[1] - sparse.first) < len(known) and sparse.is_matrix:
        raise InputError(f"{file} gives {counted(width, 'column')}, but the model needs {len(known):,}.")
    indices = cells.indices.astype(np.int64) + known.start - sparse.first
    shifted = sp.csr_array((cells.data, indices, cells.indptr), (len(sparse), known.start + max(width, 1)))
    return replace(sparse, cells=shifted, first=known.start)


def as_named(sparse: SparseColumn, needs: Needs, first: int | None, file: str) -> SparseColumn:
    """For a model of named columns. The result's `first` is where the file counts from, for its next batch."""
    types = needs.features.types_
    names = needs.sparse.own_names if needs.sparse else [name for name in types if types[name] != ID]
    first = _first_index(sparse, names, sparse.first if first is None else first, file)
    return replace(sparse, cells=sparse.chosen(np.arange(len(names)) + first), names=tuple(names), first=first)


def _first_index(sparse: SparseColumn, names: Sequence[str], first: int | None, file: str) -> int:
    """A LIBSVM file shows whether it counts from 0 or from 1 only by using its first feature or its last."""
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
