"""About how much memory a table's rows take on their way to a model."""

import re

import numpy as np

from manyclass.data.dates import looks_like_date
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table

_JUDGED_ROWS, _JUDGED_COLUMNS = 200, 200
_NUMBER, _TYPED_CELL, _ENTRY = 24, 48, 40
_SHORT_TEXT, _LONG_TEXT = 80, 12  # for each character: a short text has character n-grams too
_PHRASE_CHARACTERS, _LONG_CHARACTERS = 20, 500
_LETTERS = re.compile(r"[^\W\d_eE]")
_FLAG, _MAX_FLAGS = 12, 50


def footprint(table: Table) -> int:
    """Estimate the bytes of a table's cells, their features, and the copies that a fit makes of those."""
    others = [column for column in table.columns if column.kind not in "biufM"]
    judged = others[:: 1 + len(others) // _JUDGED_COLUMNS] if len(table) else []
    of_others = sum(map(_bytes_of, judged)) * len(others) // max(len(judged), 1)
    return of_others + _NUMBER * len(table) * (len(table.columns) - len(others))


def _bytes_of(column: Column) -> int:
    """The footprint of a column that is not plainly numeric, judged by a sample of its cells."""
    if isinstance(column, SparseColumn):
        return _ENTRY * (column.cells.nnz + len(column))
    if column.cells.ndim > 1:
        return _NUMBER * column.cells.size
    cells = column.take(np.arange(0, len(column), 1 + len(column) // _JUDGED_ROWS)).strings()
    length = np.mean([len(cell) * (" " in cell or len(cell) > 24 or not cell.isascii()) for cell in cells])
    words = {cell for cell in cells if _LETTERS.search(cell) or looks_like_date(cell)}
    is_text = len(words) > len(cells) / 2 or length > _PHRASE_CHARACTERS
    of_text = length * (_LONG_TEXT if length > _LONG_CHARACTERS else _SHORT_TEXT) * is_text
    return int(len(column) * (_TYPED_CELL + of_text + _FLAG * min(len(words), _MAX_FLAGS)))
