"""Many mostly-zero features held as one column, as LIBSVM and sparse ARFF files give them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from manyclass.compute import sparse
from manyclass.data.table import Column, format_cell, name_key
from manyclass.utils.arrays import sorted_distinct

SPARSE = "sparse"
_PREFIX = "feature #"
_MAX_SHOWN = 40


def index_name(index: int) -> str:
    return f"{_PREFIX}{index}"


def index_of(name: str) -> int | None:
    """The index in a name such as "feature #3", or None for any other name."""
    digits = name.removeprefix(_PREFIX)
    return int(digits) if digits != name and digits.isdecimal() and len(digits) < 19 else None


@dataclass(frozen=True)
class SparseColumn(Column):
    """A column whose `cells` are an (n_samples, n_features) CSR matrix, SciPy's or ours."""

    cells: sparse.Matrix
    names: tuple[str, ...] | None = None  # without them, a feature is known by its index
    first: int | None = None  # the index of the first feature, if the file says so
    is_matrix: bool = False  # whether the file gives it a width of its own

    def __len__(self) -> int:
        return int(self.cells.shape[0])

    @property
    def kind(self) -> str:
        return SPARSE

    def name_of(self, index: int) -> str:
        return index_name(index) if self.names is None else self.names[index]

    def strings(self) -> list[str]:
        """The first few entries of each row, for people to read."""
        indices, values, name_of = self.cells.indices, self.cells.data, str if self.names is None else self.name_of

        def row(start: int, stop: int) -> str:
            shown = slice(start, min(stop, start + _MAX_SHOWN))
            entries = zip(indices[shown].tolist(), values[shown].tolist(), strict=True)
            text = " ".join(f"{name_of(at)}:{format_cell(value)}" for at, value in entries)
            return text + " ..." * (shown.stop < stop)

        return [row(*ends) for ends in pairwise(self.cells.indptr.tolist())]

    def indices_of(self, names: Iterable[str]) -> np.ndarray:
        """The index of each named feature, or -1 for a name that no feature has."""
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
        """The sorted indices of the features that have an entry."""
        if sparse.is_narrow(self.cells):
            return np.flatnonzero(np.bincount(self.cells.indices))
        return sorted_distinct(self.cells.indices).astype(np.int64)

    def chosen(self, indices: np.ndarray, dtype: type = np.float64) -> sparse.CSR:
        """A matrix with a column for each of `indices`, which must differ. Only its values are sure to be a copy."""
        return sparse.canonical(sparse.take_columns(self.cells, indices)).astype(dtype)

    def columns_at(self, indices: np.ndarray) -> list[Column]:
        """A dense column for each of these features."""
        taken, cells = sparse.take_columns(self.cells, indices), np.zeros((len(indices), len(self)))
        cells[taken.indices, sparse.entry_rows(taken)] = taken.data
        names = map(self.name_of, indices.tolist())
        return [Column(name, own, self.row_numbers) for name, own in zip(names, cells, strict=True)]
