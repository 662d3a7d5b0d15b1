"""The records below a header as batches of rows, for delimited text and for sheets alike."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from manyclass.compute.memory import pausing_collection
from manyclass.core.errors import InputError, counted, quoted, warn
from manyclass.files.readers.header import Header
from manyclass.files.readers.request import BATCH_ROWS, LEAST_ROWS

_BATCH_CELLS, _BATCH_CHARACTERS = 2**20, 2**21
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|average):?", re.IGNORECASE)


def _is_filled(cell: Any) -> bool:
    return cell is not None and (type(cell) is not str or bool(cell.strip()))


def _is_repeat(record: list[Any], header: Header) -> bool:
    """Files were joined end to end, perhaps each with a byte-order mark."""
    return record[1:] == header.cells[1:] and str(record[0]).strip('\ufeff"') == header.cells[0]


def body(records: Iterable[list[Any]], header: Header, name: str, place: Callable[[], str]) -> Iterator[list[Any]]:
    """Rows as wide as the header. `place` says where the latest record is, as in "line 3"."""
    width, first_short = len(header.names), ""
    blanks = hollow = repeated = short = 0
    last: list[Any] = []
    for record in records:
        if not record or (width > 1 and not any(map(_is_filled, record))):
            blanks += width == 1  # with one column, an empty line before the last row is an empty cell
            hollow += len(record) > 1
            continue
        if len(record) < width:
            short, first_short = short + 1, first_short or place()
            record += [""] * (width - len(record))
        elif len(record) > width:
            if any(map(_is_filled, record[width:])):
                raise InputError(
                    f"{name}, {place()}: {len(record)} cells, but the {'header' if header.has_names else 'table'} has "
                    f"{width}. Put quotation marks around a cell that holds the separator."
                )
            del record[width:]
        if width > 1 and header.cells and record[1] == header.cells[1] and _is_repeat(record, header):
            repeated += 1
            continue
        if blanks:
            yield from itertools.repeat([""], blanks)
        blanks, last = 0, record
        yield record
    if hollow:
        warn(f"{name}: skipped {counted(hollow, 'row')} in which every cell is empty.")
    if repeated:
        warn(f"{name}: skipped {counted(repeated, 'repeat')} of the header.")
    if short:
        warn(
            f"{name}: {counted(short, 'row')} with fewer cells than the header, the first on {first_short}. "
            "The absent cells count as empty."
        )
    if width > 1 and _TOTAL.fullmatch(first := str(next(filter(_is_filled, last), "")).strip()):
        warn(f"{name}: the last row starts with {quoted(first)}, and counts as data. If it sums the others, delete it.")


def batches(rows: Iterator[Any], width: int, size_of: Callable[[Any], int] | None = None) -> Iterator[list[Any]]:
    """At least one. With few columns, `size_of` a row keeps long texts from filling the memory."""
    most_rows, is_first = min(BATCH_ROWS, max(LEAST_ROWS, _BATCH_CELLS // max(width, 1))), True
    while True:
        batch, size = [], 0
        with pausing_collection():  # each row is a new list
            for row in itertools.islice(rows, most_rows):
                batch.append(row)
                if size_of and width < 50 and (size := size + size_of(row)) > _BATCH_CHARACTERS:
                    break
        if batch or is_first:
            yield batch
        if not batch:
            return
        is_first = False
