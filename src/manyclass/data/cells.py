"""Columns from cells that have types of their own, as JSON and workbooks give them."""

import json
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from types import NoneType

import numpy as np

from manyclass.data.image_io import is_picture
from manyclass.data.table import Column, LocaleFormat, format_cell

_EXACT = 2**53
PLAIN_TYPES = {NoneType, bool, int, float, str}


def strings(cells: Sequence[object]) -> np.ndarray:
    """The cells as a NumPy string array, with any lone surrogates replaced."""
    try:
        return np.array(cells, "T")
    except UnicodeEncodeError:
        return np.array(list(map(as_text, cells)), "T")


def is_exact_as_float(column: Column) -> bool:
    """Whether the cells are floats, or integers that would lose no digit as floats."""
    return column.kind == "f" or (column.kind in "iu" and bool((np.abs(column.cells) <= _EXACT).all()))


def as_text(cell: object) -> str:
    """A cell as text: lists and records as JSON, dates in ISO format, and a missing one as empty."""
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, str):  # it may end in half of an emoji, where a text was cut short
        return cell if cell.isascii() else cell.encode(errors="replace").decode()
    return cell.isoformat() if isinstance(cell, date) else format_cell(cell)


def flat_record(record: dict[str, object]) -> dict[str, object]:
    """The record with the fields of nested records as keys of its own, such as `user.name`."""
    if dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        parts = flat_record(value).items() if isinstance(value, dict) else None
        flat.update({key: value} if parts is None else {f"{key}.{own}": part for own, part in parts})
    return flat


def record_columns(cells: dict[str, list[object]], locale: LocaleFormat) -> list[Column]:
    """A column for each key of flat records, except a key such as `user` that is only ever a missing record."""
    parents = {name[:at] for name in cells for at, mark in enumerate(name) if mark == "."}
    return [
        typed_column(name, own, locale)
        for name, own in cells.items()
        if name not in parents or any(cell is not None for cell in own)
    ]


def typed_column(name: str, cells: Sequence[object], locale: LocaleFormat) -> Column:
    """A column in the type that its cells share. None and "" are missing; mixed cells, but for floats, become text."""
    kinds, rows = set(map(type, cells)), range(len(cells))
    if list in kinds:
        return Column(name, np.fromiter(cells, object, len(cells)), rows, is_nested=True)
    if not kinds <= PLAIN_TYPES and any(map(is_picture, cells[:100])):
        return Column(name, np.fromiter(cells, object, len(cells)), rows)
    if str in kinds and len(kinds) > 1 + (NoneType in kinds):
        cells = [None if cell == "" else cell for cell in cells]
        kinds = set(map(type, cells))
    if (typed := _of_one_type(cells, kinds)) is not None:
        return Column(name, typed, rows)
    if float in kinds:  # as text, 5.125 could be taken for thousands
        mixed = (cell if type(cell) is float else as_text(cell) for cell in cells)
        return Column(name, np.fromiter(mixed, object, len(cells)), rows, locale=locale)
    return Column(name, strings(cells if kinds == {str} else list(map(as_text, cells))), rows, locale=locale)


def _of_one_type(cells: Sequence[object], kinds: set[type]) -> np.ndarray | None:
    """The cells as an array of booleans, dates or numbers, or None if they have no such type in common."""
    filled = kinds - {NoneType}
    if kinds == {bool}:
        return np.array(cells)
    if filled and filled <= {date, datetime}:
        return np.array(cells, "datetime64[D]" if filled == {date} else "datetime64[ms]")
    if filled == {timedelta}:
        return np.array(cells, "timedelta64[us]") / np.timedelta64(1, "s")
    if not filled or not filled <= {int, float}:
        return None
    if int in filled and any(type(cell) is int and abs(cell) > _EXACT for cell in cells):  # long ids keep their digits
        return None
    numbers = np.array(cells, np.float64)
    return numbers.astype(np.int64) if ((np.abs(numbers) <= _EXACT) & (numbers == np.trunc(numbers))).all() else numbers
