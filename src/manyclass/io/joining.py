"""Joining batches into one table. A column's type may change from batch to batch, and in JSON it may start late."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from manyclass.compute import sparse
from manyclass.data.cells import strings
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, name_key
from manyclass.io.file_table import FileTable
from manyclass.io.readers.plain_numbers import as_floats
from manyclass.io.respelling import in_one_spelling

_Pieces = dict[int, Column]  # by the batch's number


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
    parts = parts if is_label else _all_floats(parts) or in_one_spelling(parts)
    pieces = dict(zip(pieces, parts, strict=True))
    kinds = {(part.kind, part.cells.shape[1:], part.is_nested) for part in parts}
    if len(parts) == len(lengths) and (len(kinds) == 1 or all(map(_is_exact_as_float, parts))):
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


def _is_exact_as_float(part: Column) -> bool:
    return not part.is_nested and (
        part.kind == "f" or (part.kind in "iu" and bool((np.abs(part.cells) <= 2**53).all()))
    )


def stacked_sparse(matrices: list[sparse.Matrix]) -> sparse.CSR:
    """Sparse matrices one below another, as wide as the widest."""
    stack = sparse.as_csr(matrices[0]) if len(matrices) == 1 else sparse.vstack(matrices)
    return replace(stack, shape=(stack.shape[0], max(matrix.shape[1] for matrix in matrices)))
