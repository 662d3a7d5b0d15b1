"""A table's values as they are, for models that take categories and missing values themselves.

A number keeps its scale, a date is its seconds and its cycles, a category is one code, and a missing value is NaN.
Text, sequences and pictures are their usual features.
"""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.sparse import Matrix
from manyclass.data.table import Column, Table
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.encoders import Embedded
from manyclass.features.tabular.date_encoders import Cyclic
from manyclass.features.tabular.encoders import Category, Encoder, Scaled, SparseEncoder
from manyclass.features.tabular.model import TableEncoder
from manyclass.utils.arrays import side_by_side

NUMBER, BOOLEAN, CATEGORY, WORDS = range(4)
_MANY_CELLS = 10**7  # from which it pays to find out whether float32 loses nothing


def raw_matrix(features: TableEncoder, table: Table, owner: str) -> Matrix:
    """The raw features of a table, which are sparse if there is text."""
    encoders, columns = features.encoders_, features.match_columns(table, owner)
    blocks, shape = map(raw_block, encoders, columns), (len(table), sum(map(raw_width, encoders)))
    if features.has_encoder(SparseEncoder):
        return sparse.hstack(list(blocks))
    is_narrow = shape[0] * shape[1] > _MANY_CELLS and all(map(_fits_float32, map(raw_block, encoders, columns)))
    return side_by_side(blocks, shape, np.float32 if is_narrow else np.float64)


def _fits_float32(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(values, values.astype(np.float32), equal_nan=True)


def raw_block(encoder: Encoder, column: Column) -> Matrix:
    """One column's raw features."""
    if isinstance(encoder, Category):
        # An unseen value has a code too, since a later batch of a stream may teach it.
        (cells, places), codes = column.distinct, encoder.checked_codes(column).astype(np.float64)
        if (is_new := codes < 0).any():
            strangers, which = np.unique(places[is_new], return_inverse=True)
            codes[is_new] = np.array([_stranger_code(encoder.loosely(cells[place])) for place in strangers])[which]
        return codes[:, None]
    if not isinstance(encoder, Scaled):
        return encoder.encode(column)
    values = encoder.values(column, learn=False)
    return (
        np.column_stack([values, *encoder.cycles(values).values()]) if isinstance(encoder, Cyclic) else values[:, None]
    )


def _stranger_code(cell: str) -> float:
    """A negative code for a category that the levels lack. The version of naive Bayes's record covers this hash."""
    return -1.0 - int.from_bytes(hashlib.blake2b(cell.encode(errors="replace"), digest_size=6).digest())


class RawColumns:
    """What each column of a raw matrix holds. Without `features`, they are the numbers in columns of these names."""

    def __init__(self, features: TableEncoder | None, names: Iterable[str] = ()) -> None:
        self.encoders_, self._names = features.encoders_ if features else [], list(names)
        self.input_names = features.input_names_ if features else self._names

    @cached_property
    def _sources(self) -> list[tuple[Encoder, int]]:
        return [(encoder, kind) for encoder in self.encoders_ for kind in _kinds_of(encoder)]

    @property
    def kinds(self) -> np.ndarray:
        return np.array([kind for encoder in self.encoders_ for kind in _kinds_of(encoder)])

    @property
    def origins(self) -> list[str]:
        """The name of the table's column that each came from."""
        return self._names or [encoder.name for encoder, _ in self._sources]

    @cached_property
    def names(self) -> list[str]:
        return self._names or [name for encoder in self.encoders_ for name in _names_of(encoder)]

    def is_boolean(self, column: int) -> bool:
        return bool(self.encoders_) and self._sources[column][1] == BOOLEAN

    def values(self, column: int, codes: np.ndarray) -> np.ndarray:
        """What a category's codes stand for. One that was met only after the columns were typed has no name."""
        if not self.encoders_ or not isinstance(encoder := self._sources[column][0], Category):
            return codes
        return np.array([encoder.levels[int(code)] if code >= 0 else None for code in codes], dtype=object)

    def format_value(self, column: int, value: float) -> str:
        """A column's value as a reader would write it."""
        encoder, kind = self._sources[column] if self.encoders_ else (None, NUMBER)
        if isinstance(encoder, Category):
            return encoder.levels[int(value)]
        if isinstance(encoder, Cyclic) and kind == NUMBER:
            return encoder.format_value(value)
        return f"{value:.4g}" if kind == WORDS else f"{value:.7g}" if abs(value) < 1e6 else f"{value:.15g}"


def importances_by_input(gains: np.ndarray, features: TableEncoder | None) -> np.ndarray:
    """Each input column's fraction of the `gains`, which are those of the raw matrix's columns."""
    if features is not None:
        place_of = {name: place for place, name in enumerate(features.input_names_)}
        gains = np.bincount([place_of[name] for name in RawColumns(features).origins], gains, len(place_of))
    return gains / (gains.sum() or 1)


def raw_width(encoder: Encoder) -> int:
    return encoder.width if isinstance(encoder, SparseEncoder | Embedded) else len(_kinds_of(encoder))


def _kinds_of(encoder: Encoder) -> list[int]:
    """The kind of each of an encoder's raw features."""
    if isinstance(encoder, Cyclic):
        return [NUMBER] + [CATEGORY] * len(encoder.cycles(np.zeros(0)))
    if isinstance(encoder, Sequence):
        return [WORDS] * (encoder.width - 1) + [NUMBER]
    if isinstance(encoder, Embedded):
        return [NUMBER] * encoder.width
    if isinstance(encoder, SparseEncoder):
        return [WORDS] * encoder.width
    return [{"number": NUMBER, "boolean": BOOLEAN, "category": CATEGORY}[encoder.type_name]]


def _names_of(encoder: Encoder) -> list[str]:
    if isinstance(encoder, Cyclic):
        return [encoder.name, *(f"{encoder.name} {unit}" for unit in encoder.cycles(np.zeros(0)))]
    return encoder.feature_names() if isinstance(encoder, SparseEncoder | Embedded) else [encoder.name]
