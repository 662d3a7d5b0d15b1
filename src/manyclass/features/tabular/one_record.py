"""A single record's raw values and cells, without the table that a batch is read into.

Plain numbers are taken as they are, and categories that were met before are looked up. Any other cell goes through
its column's encoder, as in a batch.
"""

import re
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.data.cells import typed_column
from manyclass.data.lists import as_words, item_name, list_lengths
from manyclass.data.objects import plain_cell
from manyclass.data.table import Column, LocaleFormat
from manyclass.decision.domain import Cells, Domain, beyond_limits
from manyclass.features.tabular.cell_values import (
    column_cells,
    column_digests,
    digest_origin,
    is_ordered,
    ordered_digests,
)
from manyclass.features.tabular.date_encoders import Cyclic
from manyclass.features.tabular.encoders import Encoder, Number
from manyclass.features.tabular.feature_map import FeatureMap
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import raw_block
from manyclass.utils.arrays import LARGEST_VALUE

_NUMBERS = {float, int, NoneType, np.float64, np.float32, np.int64}
_PLAIN_CELLS = {*_NUMBERS, str, bool, np.str_, np.bool_}  # whose `repr` says all about them
_PLAIN_NUMBER = re.compile(r"(-?[0-9]+(\.[0-9]+)?)?")
_SPARE_CELLS, _LONGEST_CELL = 1000, 200  # that a column remembers beside its levels, and their characters
_LEVEL = np.dtype([("raw", np.float64), ("cell", np.float64), ("digest_term", np.uint64)])

_is_beyond = inline(beyond_limits)


class Record(NamedTuple):
    """`raw` is (1, raw_width), and `cells` (n_columns, 1). `is_outside` is (1, n_columns), or None if no cell is."""

    raw: np.ndarray
    cells: np.ndarray
    is_outside: np.ndarray | None
    levels: list[bytes]


class RecordReader:
    """Reads records for a table that a `FeatureMap` suits, and checks them against a `domain`, on any threads."""

    def __init__(self, features: TableEncoder, domain: Domain | None) -> None:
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

        # `read` joins the numbers, the dates' raw values, and a `_LEVEL` for each other column, in that order.
        starts = [*self.map.places, self.map.raw_width]
        places = [own for at in (*numbers, *(at for at, _ in self._dates)) for own in range(starts[at], starts[at + 1])]
        raw_order = np.argsort([*places, *(starts[at] for at in self._levels)])
        raw_order += 2 * (raw_order - len(places)).clip(0)
        cell_order = raw_order[self.map.places]
        cell_order[self._levels] += 1
        domain = domain or Domain(np.outer([-np.inf, np.inf], np.ones(len(placed))), np.ones(len(placed), bool))
        self._limits = domain.limits(slice(None))
        self._layout = raw_order, cell_order, *(own.flatten() for own in self._limits)
        self._raw_shape, self._cells_shape = (1, self.map.raw_width), (len(placed), 1)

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
            levels: list[Any] = list(map(dict.get, self._known, map(repr, map(record.__getitem__, self._level_names))))
            if not all(levels):
                levels = [own or self._new_level(at, record[self._level_names[at]]) for at, own in enumerate(levels)]
            values = np.frombuffer(b"".join([np.array(numbers, np.float64).data, *levels]))
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        raw, cells = np.empty(self._raw_shape), np.empty(self._cells_shape)
        if (n_outside := _lay_out(values, self._layout, raw, cells)) < 0:
            return None
        return Record(raw, cells, beyond_limits(cells, *self._limits).T if n_outside else None, levels)

    def digests(self, record: Record) -> np.ndarray:
        """What `table_digests` gives for it."""
        digests = ordered_digests(Cells(self._ordered, record.cells[self._ordered], True), self._origins)
        return digests + np.frombuffer(b"".join(record.levels), _LEVEL)["digest_term"].sum()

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

    def _levels_in(self, place: int, cells: Sequence[object]) -> list[bytes]:
        """A `_LEVEL` for each cell."""
        column = _column(encoder := self._encoders[place], cells)
        parts = raw_block(encoder, column)[:, 0], column_cells(encoder, column), column_digests(encoder, column, place)
        levels = np.empty(len(cells), _LEVEL)
        levels["raw"], levels["cell"], levels["digest_term"] = parts
        return levels.view(f"V{_LEVEL.itemsize}").tolist()

    def _known_levels(self, place: int) -> dict[str, bytes]:
        """The levels of training's words, by `repr`, which tells 1 from True. One in brackets may be read as a list."""
        words = [word for word in getattr(self._encoders[place], "levels", ()) if not word.startswith("[")]
        return dict(zip(map(repr, words), self._levels_in(place, words), strict=True)) if words else {}

    def _new_level(self, at: int, cell: object) -> bytes:
        """The level of a cell that is new to the column `_levels[at]`, which remembers it while it has room."""
        place, known = self._levels[at], self._known[at]
        (level,), key = self._levels_in(place, [cell]), repr(cell)
        has_room = len(known) < 2 * self._encoders[place].width + _SPARE_CELLS
        if has_room and type(cell) in _PLAIN_CELLS and len(key) <= _LONGEST_CELL:
            known[key] = level
        return level


@compiled
def _lay_out(values: np.ndarray, layout: tuple[np.ndarray, ...], raw: np.ndarray, cells: np.ndarray) -> int:
    """Fill `raw` and `cells`. Returns how many cells are outside the domain, or -1 if a value is too large."""
    (raw_order, cell_order, low, high, must_be_filled), n_outside = layout, 0
    for at in range(len(raw_order)):
        raw[0, at] = values[raw_order[at]]
        if abs(raw[0, at]) > LARGEST_VALUE:
            return -1
    for at in range(len(cell_order)):
        cells[at, 0] = values[cell_order[at]]
        n_outside += _is_beyond(cells[at, 0], low[at], high[at], must_be_filled[at])
    return n_outside


def _column(encoder: Encoder, cells: Sequence[object]) -> Column:
    if isinstance(cells[0], Mapping):  # whose fields are columns of their own
        raise TypeError
    return as_words(typed_column(encoder.name, list(map(plain_cell, cells)), LocaleFormat()))
