"""Columns from Python's own objects: records, and cells that may be lists, vectors or decimals."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain

import numpy as np

from manyclass.data.cells import PLAIN_TYPES, flat_record, record_columns
from manyclass.data.lists import holds_matrices
from manyclass.data.table import Column, LocaleFormat
from manyclass.utils.arrays import is_missing

_LISTS = (list, tuple, np.ndarray, set, frozenset)


def columns_of_records(records: Iterable[Mapping[str, object]]) -> list[Column]:
    """A column for each key, in order of first appearance. A key that a record lacks is a missing cell."""
    cells = _cells_by_key(records := list(records))
    if not all(type(key) is str and set(map(type, own)) <= PLAIN_TYPES for key, own in cells.items()):
        cells = _cells_by_key([flat_record({str(key): plain_cell(own) for key, own in row.items()}) for row in records])
    return record_columns(cells, LocaleFormat())


def _cells_by_key(records: Sequence[Mapping[str, object]]) -> dict[str, list[object]]:
    return {key: [record.get(key) for record in records] for key in dict.fromkeys(chain.from_iterable(records))}


def column_of_objects(name: str, cells: np.ndarray) -> Column:
    """A column of Python objects. Vectors, tuples and sets become lists; matrices stay, as they may be pixels."""
    rows, kinds = range(len(cells)), set(map(type, cells))
    if Decimal in kinds:  # as text, 5.125 could be taken for thousands; a long whole number keeps its digits
        cells = np.fromiter((float(own) if type(own) is Decimal and "." in str(own) else own for own in cells), object)
    if not any(issubclass(kind, _LISTS) for kind in kinds) or holds_matrices(cells):
        return Column(name, cells, rows)
    if kinds == {np.ndarray} and len({(cell.shape, cell.dtype) for cell in cells}) == 1:
        first = cells[0]
        if first.ndim == 1 and first.size and first.dtype.kind == "f":
            return Column(name, np.stack(cells.tolist()), rows, is_nested=True)
    plain = (None if is_missing(cell) else plain_cell(cell) for cell in cells.tolist())
    return Column(name, np.fromiter(plain, object, len(cells)), rows, is_nested=True)


def plain_cell(cell: object) -> object:
    """The cell in the types that JSON gives: lists, dicts and Python's own scalars."""
    if isinstance(cell, np.generic) or (isinstance(cell, np.ndarray) and cell.dtype != object):
        return cell.tolist()
    if isinstance(cell, Mapping):
        return {str(key): plain_cell(part) for key, part in cell.items()}
    if not isinstance(cell, _LISTS):
        return cell
    items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else list(cell)
    return items if set(map(type, items)) <= {float, int, str} else list(map(plain_cell, items))
