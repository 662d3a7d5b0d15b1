"""Checking the rows of a request, and making a table of them."""

import base64
import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from manyclass.compute.sparse import CSR, offsets_of
from manyclass.data.cells import flat_record
from manyclass.data.frames import table_of
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table, name_key
from manyclass.features.embeddings.encoders import ImageEncoder
from manyclass.features.tabular.sparse import Sparse
from manyclass.serving.columns import Json, Key, feature_keys
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import CellError, listed, quoted


def bad_cell(row: int, column: str, fault: str) -> CellError:
    return CellError(f"Column {quoted(column)} is at fault", row, fault, column=column)


class RowChecker:
    """Makes each row a record of just the model's `keys`, so that no row's answer depends on the others' keys."""

    def __init__(self, keys: list[Key]) -> None:
        self._keys, self._names = keys, {key.name for key in keys}
        self.images = [key.name for key in keys if isinstance(key.encoder, ImageEncoder)]
        self._sparse = {
            key.name: (key.encoder, {name: at for at, name in enumerate(feature_keys(key.encoder))})
            for key in keys
            if isinstance(key.encoder, Sparse)
        }
        self.needs_table = bool(self.images or self._sparse)

    def record(self, row: object, number: int) -> Json:
        """The row as a record. It may be a text, if there is one key."""
        if type(row) is str and len(self._keys) == 1:
            return {self._keys[0].name: row}
        if type(row) is not dict:
            wanted = "a text, or " * (len(self._keys) == 1) + f"an object with {listed(key.name for key in self._keys)}"
            raise CellError("There is no record", number, f"which must be {wanted}.")
        if row.keys() == self._names and dict not in map(type, row.values()):
            return row
        try:
            cells = flat_record(row) | row
        except RecursionError:
            raise CellError("The records are nested too deeply", number, "so flatten them.") from None
        if not cells.keys() >= self._names:
            cells = {name_key(name): cell for name, cell in cells.items()} | cells
        return {key.name: self._cell(key, cells, number) for key in self._keys}

    def _cell(self, key: Key, cells: Json, number: int) -> object:
        """A key's cell: under its name in any case, as its items, or as the field of a record that is null."""
        for name in (key.name, name_key(key.name)):
            if name in cells:
                if type(cells[name]) is dict and key.name not in self._sparse:
                    raise bad_cell(number, key.name, "since it holds an object. Give a single value.")
                return cells[name]
        if key.items and all(item in cells for item in key.items):
            return [cells[item] for item in key.items]
        if any(cells.get(key.name[:at], "") is None for at, mark in enumerate(key.name) if mark == "."):
            return None
        raise bad_cell(number, key.name, "since it is absent. Give it, as null if its value is missing.")

    def table(self, rows: list[Any]) -> Table:
        """The rows as a table. An image comes as its bytes, so no request can name a file of the server's."""
        records, apart = [self.record(row, number) for number, row in enumerate(rows)], [*self.images, *self._sparse]
        table = table_of([record | dict.fromkeys(apart) for record in records] if apart else records)
        own = {name: self._column_apart(name, [record[name] for record in records]) for name in apart}
        return replace(table, columns=[own.get(column.name, column) for column in table.columns])

    def _column_apart(self, name: str, cells: list[Any]) -> Column:
        if name in self._sparse:
            return _sparse_column(cells, *self._sparse[name])
        files = (_image_file(cell, number, name) for number, cell in enumerate(cells))
        return Column(name, np.fromiter(files, object, len(cells)), range(len(cells)))


def _image_file(cell: object, number: int, name: str) -> bytes | None:
    """The bytes of base64, which may be broken into lines or be a data URL."""
    if cell is None or cell == "":
        return None
    with contextlib.suppress(ValueError):
        if isinstance(cell, str):
            return base64.b64decode("".join(cell.rpartition(";base64,")[2].split()), validate=True)
    raise bad_cell(number, name, "since it is not base64. Send the bytes of an image file in that.")


def _sparse_column(cells: list[Any], encoder: Sparse, place_of: dict[str, int]) -> SparseColumn:
    """The features that training had. Others count for nothing, as in a file."""
    rows = []
    for number, given in enumerate(cells):
        cell: Json = {} if given is None else given
        if type(cell) is not dict or not all(map(_is_number, cell.values())):
            raise bad_cell(number, encoder.name, "since it is not an object from features to numbers.")
        rows.append(sorted((place_of[key], value) for key, value in cell.items() if value and key in place_of))
    places, values = np.array([entry for row in rows for entry in row]).reshape(-1, 2).T
    offsets = offsets_of(np.array(list(map(len, rows))))
    matrix = CSR(values.astype(np.float64), places.astype(np.int32), offsets, (len(rows), encoder.width))
    return SparseColumn(encoder.name, matrix, range(len(rows)), names=tuple(encoder.own_names))


def _is_number(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and abs(value) <= LARGEST_VALUE)
