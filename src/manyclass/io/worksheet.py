"""The worksheet that `suggest` writes and a person fills in: the columns that it adds, and reading it back as data.

A worksheet is recognised by the column `why_suggested` or `likeliest_1_probability`. Its `row` counts through the pool
from 1, and is `pool_row` if the data have a `row` of their own. In training it gives only the columns that the first
file has, so a labeller's notes do no harm. Sparse features, and images held as bytes, cannot be read back.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyclass.data.numbers import parse_numbers
from manyclass.data.table import Column, name_key
from manyclass.features.tabular.encoders import Number
from manyclass.io.file_table import FileTable, are_numbered
from manyclass.io.writers import unescaped
from manyclass.utils.errors import InputError, listed

REASON = "why_suggested"
GUESSES = [(f"likeliest_{rank}", f"likeliest_{rank}_probability") for rank in (1, 2, 3)]

_ROW, _OTHER_ROW = "row", "pool_row"
_HINTS = [*(name for names in GUESSES for name in names), REASON]


def row_name(names: Sequence[str]) -> str:
    """The name of the row numbers' column, beside the data's columns of these `names`. Refuses any other clash."""
    if clashes := [name for name in names if name_key(name) in (*_HINTS, _OTHER_ROW)]:
        raise InputError(f"Column {listed(clashes)} clashes with a column of the output. Rename it in the data.")
    return _OTHER_ROW if _ROW in map(name_key, names) else _ROW


def unambiguous(column: Column, number: Number) -> Column:
    """The column with a cell such as 1,234 rewritten, if it would be misread away from its own file and the model."""
    if column.kind != "T":
        return column
    values = number.values(column, learn=False)
    alone, _, as_comma = parse_numbers(cells := column.strings(), False, unit=number.unit)
    for row in np.flatnonzero(np.isfinite(values) & np.isfinite(alone) & (values != alone)):
        cells[row] = f"{values[row]:.5f}".replace(".", "." if as_comma else ",")
    return replace(column, cells=np.array(cells, "T"))


def is_worksheet(table: FileTable) -> bool:
    return table.has_names and any(table.find(name) is not None for name in (REASON, GUESSES[0][1]))


def as_data(sheet: FileTable) -> FileTable:
    """The worksheet with its row numbers and hints set aside, and its cells as they were before they were escaped."""
    row = _ROW if sheet.find(_OTHER_ROW) is None else _OTHER_ROW
    added = (column.name for column in map(sheet.find, (row, *_HINTS)) if column is not None)
    return replace(sheet, columns=list(map(_unescaped, sheet.columns)), aside=(*sheet.aside, *added))


def continuing(first: FileTable, sheet: FileTable, ignored: Sequence[str]) -> FileTable:
    """The worksheet as more rows of the `first` file, in its roles. Of other columns, only `ignored` ones stay."""
    own = replace(sheet, columns=[column for column in sheet.columns if column.name not in sheet.aside])
    wanted = ((name, (sheet if name in first.aside else own).find(name)) for name in first.names)
    columns = [replace(column, name=name) for name, column in wanted if column is not None]
    if not columns or (are_numbered(first.names) and len(columns) < len(first.columns)):
        return own  # whose positions would mean other columns
    others = [column for name in ignored if first.find(name) is None and (column := sheet.find(name)) is not None]
    return replace(first, columns=[*columns, *others])


def _unescaped(column: Column) -> Column:
    column = replace(column, name=unescaped(column.name))
    if column.kind != "T" or not np.strings.startswith(column.cells, "'").any():
        return column
    return replace(column, cells=np.array(list(map(unescaped, column.strings())), "T"))
