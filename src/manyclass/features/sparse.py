"""Many mostly zero numbers as one column, as LIBSVM and sparse ARFF files hold them; and its encoder."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.errors import InputError, listed, quoted
from manyclass.core.state import Array, Declaration, Strings, Value
from manyclass.features.encoders import Bag
from manyclass.features.table_input import Column, name_key, spelled

SPARSE = "sparse"
_PREFIX = "feature #"
_MOST_SPELLED = 40
_SMALL_WIDTH = 2**22


def index_name(index: int) -> str:
    return f"{_PREFIX}{index}"


def index_of(name: str) -> int | None:
    digits = name.removeprefix(_PREFIX)
    return int(digits) if digits != name and digits.isdecimal() and len(digits) < 19 else None


@dataclass(frozen=True)
class SparseColumn(Column):
    """`cells` is a CSR matrix. Without `names`, a feature is known by its index.

    If the file says so, `first` is the index of its first feature. `is_matrix` if it also has a width of its own.
    """

    cells: Any
    names: tuple[str, ...] | None = None
    first: int | None = None
    is_matrix: bool = False

    def __len__(self) -> int:
        return int(self.cells.shape[0])

    @property
    def kind(self) -> str:
        return SPARSE

    def name_of(self, index: int) -> str:
        return index_name(index) if self.names is None else self.names[index]

    def strings(self) -> list[str]:
        """The first few entries of each row, for people to read."""
        indices, values, spell = self.cells.indices, self.cells.data, str if self.names is None else self.name_of

        def row(start: int, stop: int) -> str:
            shown = slice(start, min(stop, start + _MOST_SPELLED))
            entries = zip(indices[shown].tolist(), values[shown].tolist(), strict=True)
            return " ".join(f"{spell(at)}:{spelled(value)}" for at, value in entries) + " ..." * (shown.stop < stop)

        return [row(*ends) for ends in pairwise(self.cells.indptr.tolist())]

    def indices_of(self, names: Iterable[str]) -> np.ndarray:
        """-1 for a name that no feature has."""
        if self.names is None:
            return np.array([-1 if (index := index_of(name_key(name))) is None else index for name in names], np.int64)
        exact, loose = self._by_name
        return np.array([exact[name] if name in exact else loose.get(name_key(name), -1) for name in names], np.int64)

    @cached_property
    def _by_name(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {name: index for index, name in enumerate(self.names or ())}
        return exact, {name_key(name): index for name, index in exact.items()}

    @cached_property
    def used(self) -> np.ndarray:
        """The indices that occur, in order."""
        if self._is_narrow:
            return np.flatnonzero(np.bincount(self.cells.indices))
        ordered = np.sort(self.cells.indices).astype(np.int64)
        return ordered[np.diff(ordered, prepend=-1) > 0]

    @property
    def _is_narrow(self) -> bool:
        """Whether a table of all indices costs no more than the entries. Hashed features reach billions."""
        return bool(self.cells.shape[1] <= max(_SMALL_WIDTH, self.cells.nnz))

    def chosen(self, indices: np.ndarray, dtype: type = np.float64) -> sp.csr_array:
        """A matrix with a column for each of `indices`, which differ."""
        cells = self.cells
        if self._is_narrow:
            place_of, inside = np.full(cells.shape[1], -1, np.int32), np.flatnonzero(indices < cells.shape[1])
            place_of[indices[inside]] = inside
            places = place_of[cells.indices]
        else:
            order = np.argsort(indices).astype(np.int32)
            near = order[np.searchsorted(indices, cells.indices, sorter=order).clip(max=len(order) - 1)]
            places = np.where(indices[near] == cells.indices, near, -1)
        values, offsets = cells.data, cells.indptr
        if not (is_kept := places >= 0).all():
            values, places, offsets = values[is_kept], places[is_kept], np.r_[0, np.cumsum(is_kept)][offsets]
        offsets = offsets.astype(np.int32 if len(values) < 2**31 else np.int64)
        matrix = sp.csr_array((values.astype(dtype), places, offsets), (len(self), len(indices)))
        matrix.sort_indices()
        return matrix

    def columns_at(self, indices: np.ndarray) -> list[Column]:
        cells = self.chosen(indices).toarray(order="F").T if len(indices) else []
        return [
            Column(self.name_of(at), own, self.row_numbers) for at, own in zip(indices.tolist(), cells, strict=True)
        ]


class Sparse(Bag):
    """The values as they are, with a gap as zero. Of numbered features, only those that training had."""

    type_name = SPARSE
    _declaration = Declaration(
        "sparse-column",
        1,
        {
            "name": Value(str),
            "indices": Array(("int64",), ("features",)),
            "names": Strings("features", nullable=True),
        },
    )
    names: list[str] | None

    def fit_encode(self, column: Column, weights: np.ndarray) -> Any:
        own = self._checked(column)
        if not own.cells.nnz:
            raise InputError("Every feature is zero in every row, so there is nothing to learn from.")
        self.names = None if own.names is None else list(own.names)
        self.indices = own.used if own.names is None else np.arange(len(own.names), dtype=np.int64)
        return self.encode(own)

    def encode(self, column: Column) -> Any:
        own = self._checked(column)
        indices = self.indices if self.names is None and own.names is None else own.indices_of(self.own_names)
        if (indices < 0).any() or (own.names is not None and len(np.unique(indices)) < len(indices)):
            absent = listed(self.own_names[at] for at in np.flatnonzero(indices < 0)) or "of some names"
            raise InputError(f"The data has no feature {absent}, which the model was trained on. Add it.")
        matrix = own.chosen(indices, np.float32)
        np.nan_to_num(matrix.data, copy=False)
        matrix.eliminate_zeros()
        return matrix

    def _checked(self, column: Column) -> SparseColumn:
        if not isinstance(column, SparseColumn):
            raise InputError(f"Column {quoted(self.name)} must hold the features of a LIBSVM or sparse ARFF file.")
        return column

    @cached_property
    def own_names(self) -> list[str]:
        return self.names or [index_name(index) for index in self.indices.tolist()]

    def feature_names(self) -> list[str]:
        return self.own_names

    @property
    def width(self) -> int:
        return len(self.indices)

    def _is_consistent(self) -> bool:
        return len(self.indices) > 0 and self.indices[0] >= 0 and bool((self.indices[1:] > self.indices[:-1]).all())
