"""Joining batches into one table.

A column's type may change from batch to batch, and its decimal sign or order of dates from file to file. In JSON it
may start late.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from manyclass.compute import sparse
from manyclass.data.cells import is_exact_as_float, strings
from manyclass.data.dates import DAY_FIRST, MONTH_FIRST, looks_like_date, order_of, parse_dates
from manyclass.data.lists import with_written_lists
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, name_key
from manyclass.io.file_table import FileTable
from manyclass.io.readers.plain_numbers import as_floats

_Pieces = dict[int, Column]  # by the batch's number
_JUDGED_ROWS = 100


def joined(tables: list[FileTable], row_numbers: range | np.ndarray, labels: Sequence[str] = ()) -> FileTable:
    """Join the batches. Empties `tables`, to free each column's pieces as it is joined. `labels` stay as typed."""
    as_typed = {column.name for column in map(tables[0].find, labels) if column is not None}
    first, lengths, pieces = replace(tables[0], columns=[]), list(map(len, tables)), _pieces(tables)
    label_warning = next((table.label_warning for table in tables if table.label_warning), None)
    tables.clear()
    columns = [_column(pieces.pop(name), lengths, row_numbers, name in as_typed) for name in list(pieces)]
    return replace(first, columns=columns, label_warning=label_warning)


def _pieces(tables: list[FileTable]) -> dict[str, _Pieces]:
    """Each column's pieces. Names that differ in case or spacing are one column, unless a batch has both."""
    pieces, loose = dict[str, _Pieces](), dict[str, str]()
    for number, table in enumerate(tables):
        names = set(table.names)
        for column in table.columns:
            name = column.name
            if name not in pieces and (twin := loose.setdefault(name_key(name), name)) not in names:
                name = name if number in pieces[twin] else twin
            pieces.setdefault(name, {})[number] = column
    return pieces


def _column(pieces: _Pieces, lengths: list[int], row_numbers: range | np.ndarray, is_label: bool) -> Column:
    """Join one column's pieces in a type that holds them all. A batch that lacks the column gives empty cells."""
    parts = list(pieces.values())
    if isinstance(parts[0], SparseColumn):
        return replace(parts[0], cells=stacked_sparse([part.cells for part in parts]), row_numbers=row_numbers)
    if any(part.is_nested for part in parts) and not is_label:  # a CSV file among them has its lists as text
        parts = list(map(with_written_lists, parts))
    parts = parts if is_label else _all_floats(parts) or in_one_spelling(parts)
    pieces = dict(zip(pieces, parts, strict=True))
    kinds = {(part.kind, part.cells.shape[1:], part.is_nested) for part in parts}
    are_numbers = (not part.is_nested and is_exact_as_float(part) for part in parts)
    if len(parts) == len(lengths) and (len(kinds) == 1 or all(are_numbers)):
        cells = parts[0].cells if len(parts) == 1 else np.concatenate([part.cells for part in parts])
        return replace(parts[0], cells=cells, row_numbers=row_numbers)
    is_nested, mixed = any(part.is_nested for part in parts), list[Any]()
    for number, length in enumerate(lengths):
        part = pieces.get(number)
        is_kept = part is not None and (is_nested or part.cells.dtype in (np.float64, object))
        mixed += [""] * length if part is None else part.cells.tolist() if is_kept else part.strings()
    cells = strings(mixed) if set(map(type, mixed)) <= {str} else np.fromiter(mixed, object, len(mixed))
    typed_by_hand = next((part for part in parts if part.kind == "T"), parts[0])
    return Column(parts[0].name, cells, row_numbers, is_nested, locale=typed_by_hand.locale)


def _all_floats(parts: list[Column]) -> list[Column] | None:
    """All parts as floats, if the fast path gave some so and the strings among them lose nothing by it."""
    if {part.cells.dtype.char for part in parts} != {"T", "d"} or any(part.is_nested for part in parts):
        return None
    floats = [replace(part, cells=values) for part in parts if (values := as_floats(part)) is not None]
    return floats if len(floats) == len(parts) else None


def stacked_sparse(matrices: list[sparse.Matrix]) -> sparse.CSR:
    """Sparse matrices one below another, as wide as the widest."""
    stack = sparse.as_csr(matrices[0]) if len(matrices) == 1 else sparse.vstack(matrices)
    return replace(stack, shape=(stack.shape[0], max(matrix.shape[1] for matrix in matrices)))


def in_one_spelling(parts: list[Column]) -> list[Column]:
    """Rewrite a column's parts in one format if their files disagree. Each file settles its own ambiguous cells."""
    files: dict[int, list[int]] = {}
    for at, part in enumerate(parts):
        if part.kind == "T":
            files.setdefault(id(part.locale), []).append(at)
    if len(files) < 2:
        return parts
    parts, groups = list(parts), list(files.values())
    signs = [_has_decimal_comma([parts[at] for at in places]) for places in groups]
    if {True, False} == set(signs) and any(map(_has_marks, parts)):  # whole numbers may be codes, such as 007
        for places, decimal_comma in zip(groups, signs, strict=True):
            for at in places:
                parts[at] = _as_numbers(parts[at], bool(decimal_comma))
        return parts
    if any(map(looks_like_date, parts[groups[0][0]].cells[:20].tolist())):
        orders = [order_of([cell for at in places for cell in parts[at].distinct[0]])[0] for places in groups]
        if {DAY_FIRST, MONTH_FIRST} <= set(orders):
            for places, order in zip(groups, orders, strict=True):
                for at in places if order else []:
                    parts[at] = _with_iso_dates(parts[at], order)
    return parts


def _has_decimal_comma(parts: list[Column]) -> bool | None:
    """Whether one file's first cells have a decimal comma, or None if they are not numbers."""
    first = parts[0].take(np.arange(min(len(parts[0]), _JUDGED_ROWS)))
    _, words, decimal_comma = first.parsed_numbers(first.locale.leans_to_comma)
    return None if words.sum() > 0.1 * len(words) else decimal_comma


def _has_marks(part: Column) -> bool:
    return part.kind == "T" and any(bool((np.strings.find(part.cells, mark) >= 0).any()) for mark in ".,")


def _as_numbers(part: Column, decimal_comma: bool) -> Column:
    values, words, _ = part.parsed_numbers(decimal_comma)
    return replace(part, cells=np.where(words, part.cells.astype(object), values.astype(object)))


def _with_iso_dates(part: Column, order: str) -> Column:
    """The column with its dates rewritten in ISO format, and other cells as they are."""
    cells, places = part.distinct
    seconds = parse_dates(cells, order)
    iso = np.datetime_as_string(np.nan_to_num(seconds).astype(np.int64).astype("datetime64[s]")).astype("T")
    return replace(part, cells=np.where(np.isnan(seconds), np.array(cells, "T"), iso)[places])
