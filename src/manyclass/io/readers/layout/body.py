"""The records below a header as rows of data, without empty rows, repeats of the header, headings and notes."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from manyclass.data.cells import as_text
from manyclass.data.dates import looks_like_date
from manyclass.data.numbers import is_missing_number
from manyclass.io.readers.layout.header import Header, Record, are_numbers
from manyclass.io.readers.request import PAUSE, Request
from manyclass.utils.errors import InputError, counted, listed, warn

_MAX_FOOTNOTES = 30
_MIN_ROWS, _MAX_NAME_WORDS = 10, 3
_OPENING = re.compile(r"[*†#©]|[^\W\d]+(?: [^\W\d]+){0,2} ?:(?: |$)")  # as in "Source: "


def _is_filled(cell: object) -> bool:
    return cell is not None and (type(cell) is not str or bool(cell.strip()))


def _is_repeat(record: list[Any], header: Header) -> bool:
    """Whether a record repeats the header, as where files were joined, perhaps each with a byte-order mark."""
    return record[1:] == header.cells[1:] and str(record[0]).strip('\ufeff"') == header.cells[0]


class Body:
    """Filters the records below a header. `place` says where the latest record is, as in "line 3"."""

    def __init__(self, header: Header, request: Request, place: Callable[[], str]) -> None:
        self._header, self._name, self._place, self._width = header, request.name, place, len(header.names)
        self._notes = None if request.expected.is_plain else _Notes(header.sample, self._width)
        self._skipped_notes, self._short_rows, self._first_short = list[str](), 0, ""
        self._has_lone_cells = False
        self.held: deque[tuple[list[Any], str]] = deque()  # records that are footnotes unless data follows

    def rows(self, records: Iterable[list[Any]]) -> Iterator[list[Any]]:
        """Yield the rows of data, each as wide as the header, and then warn of what was skipped."""
        return _of_one_column(records, self._fitted, self._place) if self._width == 1 else self._rows(records)

    def _rows(self, records: Iterable[list[Any]]) -> Iterator[list[Any]]:
        """Yield the rows of several columns. The first branch is the usual row, and is kept cheap."""
        header, width, held = self._header, self._width, self.held
        second_name, n_empty, n_repeats = header.cells[1] if header.cells else None, 0, 0
        has_rows = is_after_empty = False
        n_breaks = 0  # that data followed; in a file with many, an empty row sets nothing apart
        for record in records:
            is_usual = len(record) == width and record[1] != second_name and not is_after_empty
            if is_usual and (str(record[-1] or "").strip() or any(map(_is_filled, record[1:]))):
                has_rows = True
                yield record
            elif record is PAUSE:  # on a live pipe, held records are data that await an answer
                yield from self._released()
                yield record
            elif not any(map(_is_filled, record)):
                n_empty, is_after_empty = n_empty + (len(record) > 1), has_rows
            elif header.cells and _is_repeat(record, header):
                n_repeats += 1
            elif self._notes and not any(map(_is_filled, record[1:])) and self._notes.is_heading(*_texts(record[:1])):
                self._skipped_notes.append(as_text(record[0]))
            elif self._is_footnote(record, is_after_empty and n_breaks < 2):
                held.append((record, self._place()))
                is_after_empty = True  # so that the next row releases it
            else:
                has_rows, is_after_empty, n_breaks = True, False, n_breaks + is_after_empty
                held.append((record, self._place()))
                yield from self._released()
        self._skipped_notes += [as_text(next(filter(_is_filled, record))) for record, _ in held]
        held.clear()
        self._warn(n_empty, n_repeats)

    def _released(self) -> Iterator[list[Any]]:
        while self.held:
            yield self._fitted(*self.held.popleft())

    def _is_footnote(self, record: list[Any], is_set_apart: bool) -> bool:
        if self._notes is None or len(self.held) >= _MAX_FOOTNOTES:
            return False
        return self._notes.is_footnote(_texts(record), is_set_apart, self._has_lone_cells)

    def _fitted(self, record: list[Any], place: str) -> list[Any]:
        """Pad or trim a record to the header's width. Refuses one with filled cells beyond it."""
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

    def _warn(self, n_empty: int, n_repeats: int) -> None:
        """Warn of the rows that were skipped or padded."""
        name, notes = self._name, self._skipped_notes
        if n_empty:
            warn(f"{name}: skipped {counted(n_empty, 'row')} in which every cell is empty.")
        if n_repeats:
            warn(f"{name}: skipped {counted(n_repeats, 'repeat')} of the header.")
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
    """Yield the rows of a table of one column. An empty line before the last row, or a pause, is an empty cell."""
    blanks = 0
    for record in records:
        if record or record is PAUSE:
            yield from itertools.repeat([""], blanks)
            yield fitted(record, place()) if len(record) > 1 else record
        blanks = 0 if record or record is PAUSE else blanks + 1


class _Notes:
    """Tells notes and headings from data, by a sample of the table's first rows. It takes stripped cells."""

    def __init__(self, sample: list[Record], width: int) -> None:
        self._sample, self._width = sample, width

    @cached_property
    def _first_cells(self) -> list[str]:
        """The first cells of the sample's whole rows, above any empty row: a short table's sample has its notes too."""
        above = list(itertools.takewhile(lambda record: any(map(str.strip, record)), self._sample))
        rows = above if len(above) > 1 else self._sample
        cells = (record[0].strip() for record in rows if len(record) >= self._width and any(map(str.strip, record[1:])))
        return [cell for cell in cells if not is_missing_number(cell)]

    @cached_property
    def _starts_with_value(self) -> bool:
        """Whether the first column holds numbers or dates."""
        cells = self._first_cells
        return bool(cells) and (are_numbers(cells) or all(map(looks_like_date, cells)))

    def is_heading(self, cell: str) -> bool:
        """Whether a first cell is prose among numbers or dates. With no other cell beside it, it is a note anywhere."""
        is_quantity = re.match(r"\W*\d", cell) and len(cell.split()) <= 2 and not cell.endswith("rows)")  # as "<5" is
        return self._starts_with_value and not (is_missing_number(cell) or is_quantity or looks_like_date(cell))

    def is_footnote(self, record: Record, is_set_apart: bool, has_lone_cells: bool) -> bool:
        """Whether a record is a footnote if no data follows. `has_lone_cells` says that rows above had just one."""
        filled = [cell for cell in record if cell]
        is_lone = len(filled) == 1 and not has_lone_cells
        is_usual = has_lone_cells or not self._first_cells or any(map(_OPENING.match, self._first_cells))
        opens = not is_usual and _OPENING.match(filled[0]) is not None
        if is_set_apart:
            return opens or is_lone or self.is_heading(record[0]) or any(record[self._width :])
        if is_lone and len(self._first_cells) >= _MIN_ROWS and self._max_words <= _MAX_NAME_WORDS:
            return opens or len(record[0].split()) > self._max_words + 1
        return opens and len(record) != self._width

    @cached_property
    def _max_words(self) -> int:
        return max(len(cell.split()) for cell in self._first_cells)
