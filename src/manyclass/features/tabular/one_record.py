"""A single record's raw values and cells, without the table that a batch is read into.

Plain numbers are taken as they are, and known categories are looked up. Any other cell goes through its column's
encoder, as in a batch.
"""

import re
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from manyclass.data.cells import typed_column
from manyclass.data.lists import as_words, item_name, list_lengths
from manyclass.data.numbers import TRUTH
from manyclass.data.objects import plain_cell
from manyclass.data.table import Column, LocaleFormat
from manyclass.decision.domain import Cells
from manyclass.features.tabular.cell_values import (
    column_cells,
    column_digests,
    digest_origin,
    is_ordered,
    ordered_digests,
)
from manyclass.features.tabular.date_encoders import Cyclic
from manyclass.features.tabular.encoders import Category, Encoder, Number
from manyclass.features.tabular.feature_map import FeatureMap
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import raw_block
from manyclass.utils.arrays import LARGEST_VALUE

_NUMBERS = {float, int, NoneType, np.float64, np.float32, np.int64}
_PLAIN_NUMBER = re.compile(r"(-?[0-9]+(\.[0-9]+)?)?")
_TRUTH_WORDS = [spelled for word in TRUTH for spelled in (word, word.title(), word.upper())]

_Level = tuple[float, float, int]  # a category's or truth value's raw value, its cell, and its term of the digest


class Record(NamedTuple):
    """`raw` is (1, raw_width). `cells` is (n_columns, 1), as a `Domain` takes them."""

    raw: np.ndarray
    cells: np.ndarray
    digest_terms: Sequence[int]


class RecordReader:
    """Reads records for a table that a `FeatureMap` suits. Threads may share it."""

    def __init__(self, features: TableEncoder) -> None:
        self.map, self._encoders = FeatureMap(features), features.encoders_
        placed = list(enumerate(self._encoders))
        numbers = [at for at, own in placed if isinstance(own, Number)]
        self._dates = [(at, own) for at, own in placed if isinstance(own, Cyclic)]
        self._levels = [at for at, own in placed if not is_ordered(own)]
        self._numbers, self._known = numbers, list(map(self._known_levels, self._levels))
        self._number_names, self._level_names = ([placed[at][1].name for at in own] for own in (numbers, self._levels))
        lengths = list_lengths(features.input_names_)
        self._items = {name: [item_name(name, at) for at in range(count)] for name, count in lengths.items()}
        self._ordered = np.array([at for at, own in placed if is_ordered(own)], np.intp)
        self._origins = np.array(list(map(digest_origin, self._encoders)))

        # `read` lists the numbers, the dates' raw values, the levels' raw values and the levels' cells, in that order.
        starts = [*self.map.places, self.map.raw_width]
        columns = [*numbers, *(at for at, _ in self._dates), *self._levels]
        self._raw_order = np.argsort([place for at in columns for place in range(starts[at], starts[at + 1])])[None]
        self._cell_order = self._raw_order[0, self.map.places, None]
        self._cell_order[self._levels] += len(self._levels)

    def read(self, record: Mapping[str, Any]) -> Record | None:
        """The record's values; or None if it must be read as a table, to find a column or to say what is wrong."""
        try:
            record = self._with_items(record) if self._items else record
            numbers = list(map(record.__getitem__, self._number_names))
            if not _NUMBERS.issuperset(map(type, numbers)):
                pairs = zip(self._numbers, numbers, strict=True)
                numbers = [own if type(own) in _NUMBERS else self._number(at, own) for at, own in pairs]
            for at, encoder in self._dates:
                numbers += self._raw(at, record[encoder.name])
            cells = list(map(record.__getitem__, self._level_names))
            levels: list[Any] = list(map(dict.get, self._known, map(repr, cells)))
            if not all(levels):
                triples = zip(levels, self._levels, cells, strict=True)
                levels = [known or self._levels_in(at, [cell])[0] for known, at, cell in triples]
            codes, level_cells, terms = zip(*levels, strict=True) if levels else ((), (), ())
            values = np.array([*numbers, *codes, *level_cells], np.float64)
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        if np.count_nonzero(np.abs(values) > LARGEST_VALUE):
            return None
        return Record(values[self._raw_order], values[self._cell_order], terms)

    def digests(self, record: Record) -> np.ndarray:
        """What `table_digests` gives for it."""
        digests = ordered_digests(Cells(self._ordered, record.cells[self._ordered], True), self._origins)
        return digests + np.uint64(sum(record.digest_terms) % 2**64)

    def _with_items(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The record with its lists spread, as in training."""
        spread = dict(record)
        for name, items in self._items.items():
            if items[0] not in record and isinstance(cell := record[name], list | tuple | np.ndarray):
                spread.update(zip(items, cell.tolist() if isinstance(cell, np.ndarray) else cell, strict=True))
        return spread

    def _number(self, place: int, cell: object) -> float:
        encoder = self._encoders[place]
        assert isinstance(encoder, Number)
        if type(cell) is str and not encoder.decimal_comma and _PLAIN_NUMBER.fullmatch(cell):
            return float(cell or "nan")
        return self._raw(place, cell)[0]

    def _raw(self, place: int, cell: object) -> list[float]:
        encoder = self._encoders[place]
        return raw_block(encoder, _column(encoder, [cell]))[0].tolist()

    def _levels_in(self, place: int, cells: Sequence[object]) -> list[_Level]:
        column = _column(encoder := self._encoders[place], cells)
        parts = raw_block(encoder, column)[:, 0], column_cells(encoder, column), column_digests(encoder, column, place)
        return list(zip(*(part.tolist() for part in parts), strict=True))

    def _known_levels(self, place: int) -> dict[str, _Level]:
        """The levels of a column's usual cells, by `repr`, which tells 1 from True."""
        groups: list[list[Any]] = [[None, float("nan")], [True, False], [0, 1], _TRUTH_WORDS]
        if isinstance(encoder := self._encoders[place], Category):
            words = [level for level in encoder.levels if not level.startswith("[")]  # which may be read as a list
            numbers = [float(word) for word in words if 0 < len(word) < 16 and _PLAIN_NUMBER.fullmatch(word)]
            groups[2:] = words, numbers, [int(number) for number in numbers if number.is_integer()]
        pairs = (zip(map(repr, own), self._levels_in(place, own), strict=True) for own in groups if own)
        return {key: level for own in pairs for key, level in own}


def _column(encoder: Encoder, cells: Sequence[object]) -> Column:
    if isinstance(cells[0], Mapping):  # whose fields are columns of their own
        raise TypeError
    return as_words(typed_column(encoder.name, list(map(plain_cell, cells)), LocaleFormat()))
