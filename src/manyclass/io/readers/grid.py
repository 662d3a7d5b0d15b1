"""The records below a header as batches of rows, for delimited text and for sheets alike."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from manyclass.data.cells import as_text
from manyclass.io.readers.header import Header
from manyclass.io.readers.notes import Notes
from manyclass.io.readers.request import BATCH_ROWS, MIN_ROWS, Request
from manyclass.utils.errors import InputError, counted, listed, warn
from manyclass.utils.memory import pausing_collection

_BATCH_CELLS, _BATCH_CHARACTERS = 2**20, 2**21
_MAX_FOOTNOTES = 30

PAUSE: list[Any] = []  # stands among rows where a live pipe paused


def _is_filled(cell: Any) -> bool:
    return cell is not None and (type(cell) is not str or bool(cell.strip()))


def _is_repeat(record: list[Any], header: Header) -> bool:
    """Files were joined end to end, perhaps each with a byte-order mark."""
    return record[1:] == header.cells[1:] and str(record[0]).strip('\ufeff"') == header.cells[0]


class Body:
    """The rows below a header, each as wide as it. `place` says where the latest record is, as in "line 3"."""

    def __init__(self, header: Header, request: Request, place: Callable[[], str]) -> None:
        self._header, self._name, self._place, self._width = header, request.name, place, len(header.names)
        self._notes = None if request.expected.is_plain else Notes(header.sample, self._width)
        self._skipped_notes, self._short_rows, self._first_short = list[str](), 0, ""
        self._has_lone_cells = False
        self.held: deque[tuple[list[Any], str]] = deque()  # records that are footnotes unless data follows

    def rows(self, records: Iterable[list[Any]]) -> Iterator[list[Any]]:
        return _of_one_column(records, self._fitted, self._place) if self._width == 1 else self._rows(records)

    def _rows(self, records: Iterable[list[Any]]) -> Iterator[list[Any]]:
        header, width, held = self._header, self._width, self.held
        second_name, hollow, repeated = header.cells[1] if header.cells else None, 0, 0
        has_rows = is_after_gap = False
        n_gaps = 0  # that data followed; in a file with many, a gap sets nothing apart
        for record in records:
            is_usual = len(record) == width and record[1] != second_name and not is_after_gap
            if is_usual and (str(record[-1] or "").strip() or any(map(_is_filled, record[1:]))):
                has_rows = True
                yield record
            elif record is PAUSE:  # whoever waits for an answer has sent no footnote
                yield from self._released()
                yield record
            elif not any(map(_is_filled, record)):
                hollow, is_after_gap = hollow + (len(record) > 1), has_rows
            elif header.cells and _is_repeat(record, header):
                repeated += 1
            elif self._notes and not any(map(_is_filled, record[1:])) and self._notes.is_heading(*_texts(record[:1])):
                self._skipped_notes.append(as_text(record[0]))
            elif self._is_footnote(record, is_after_gap and n_gaps < 2):
                held.append((record, self._place()))
                is_after_gap = True  # so that the next row releases it
            else:
                has_rows, is_after_gap, n_gaps = True, False, n_gaps + is_after_gap
                held.append((record, self._place()))
                yield from self._released()
        self._skipped_notes += [as_text(next(filter(_is_filled, record))) for record, _ in held]
        held.clear()
        self._warn(hollow, repeated)

    def _released(self) -> Iterator[list[Any]]:
        while self.held:
            yield self._fitted(*self.held.popleft())

    def _is_footnote(self, record: list[Any], is_set_apart: bool) -> bool:
        if self._notes is None or len(self.held) >= _MAX_FOOTNOTES:
            return False
        return self._notes.is_footnote(_texts(record), is_set_apart, self._has_lone_cells)

    def _fitted(self, record: list[Any], place: str) -> list[Any]:
        width = self._width
        self._has_lone_cells = self._has_lone_cells or sum(map(_is_filled, record)) == 1
        if len(record) < width:
            self._short_rows, self._first_short = self._short_rows + 1, self._first_short or place
            return record + [""] * (width - len(record))
        if any(map(_is_filled, record[width:])):
            whose = "header" if self._header.has_names else "table"
            raise InputError(
                f"{self._name}, {place}: {len(record)} cells, but the {whose} has {width}. "
                "Put quotation marks around a cell that holds the separator."
            )
        return record[:width]

    def _warn(self, hollow: int, repeated: int) -> None:
        name, notes = self._name, self._skipped_notes
        if hollow:
            warn(f"{name}: skipped {counted(hollow, 'row')} in which every cell is empty.")
        if repeated:
            warn(f"{name}: skipped {counted(repeated, 'repeat')} of the header.")
        if notes:
            warn(f"{name}: skipped {counted(len(notes), 'row')} of notes or headings: {listed(notes, 3)}.")
        if self._short_rows:
            warn(
                f"{name}: {counted(self._short_rows, 'row')} with fewer cells than the header, the first on "
                f"{self._first_short}. The absent cells count as empty."
            )


def _texts(record: list[Any]) -> list[str]:
    return [as_text(cell).strip() for cell in record]


def _of_one_column(
    records: Iterable[list[Any]], fitted: Callable[[list[Any], str], list[Any]], place: Callable[[], str]
) -> Iterator[list[Any]]:
    """An empty line before the last row, or before a pause, is an empty cell."""
    blanks = 0
    for record in records:
        if record or record is PAUSE:
            yield from itertools.repeat([""], blanks)
            yield fitted(record, place()) if len(record) > 1 else record
        blanks = 0 if record or record is PAUSE else blanks + 1


def batches(
    rows: Iterator[Any], width: int, size_of: Callable[[Any], int] | None = None, max_rows: int = 0
) -> Iterator[list[Any]]:
    """At least one, and one at each `PAUSE`. With few columns, `size_of` a row bounds a batch of long texts."""
    max_rows, is_first = max_rows or min(BATCH_ROWS, max(MIN_ROWS, _BATCH_CELLS // max(width, 1))), True
    while True:
        batch, size, row = [], 0, None
        with pausing_collection():  # each row is a new list
            for row in itertools.islice(rows, max_rows):
                if row is PAUSE:
                    break
                batch.append(row)
                if size_of and width < 50 and (size := size + size_of(row)) > _BATCH_CHARACTERS:
                    break
        if batch or is_first:
            yield batch
        if not batch and row is not PAUSE:
            return
        is_first = False
