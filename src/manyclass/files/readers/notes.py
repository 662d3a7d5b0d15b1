"""Telling the notes and headings in a table from its rows."""

import itertools
import re
from functools import cached_property

from manyclass.features.dates import looks_like_date
from manyclass.features.numbers import is_gap
from manyclass.files.readers.header import Record, are_numbers

_OPENING = re.compile(r"[*†#©]|[^\W\d]+(?: [^\W\d]+){0,2} ?:(?: |$)")  # as in "Source: "
_LEAST_ROWS, _MOST_NAME_WORDS = 10, 3


class Notes:
    """Judges records, whose cells are stripped, by a sample of the table's first rows."""

    def __init__(self, sample: list[Record], width: int) -> None:
        self._sample, self._width = sample, width

    @cached_property
    def _first_cells(self) -> list[str]:
        """Of the whole rows; and of those above any empty row, since a short table's sample has its notes too."""
        above = list(itertools.takewhile(lambda record: any(map(str.strip, record)), self._sample))
        rows = above if len(above) > 1 else self._sample
        cells = (record[0].strip() for record in rows if len(record) >= self._width and any(map(str.strip, record[1:])))
        return [cell for cell in cells if not is_gap(cell)]

    @cached_property
    def _starts_with_value(self) -> bool:
        """Whether the first column holds numbers or dates."""
        cells = self._first_cells
        return bool(cells) and (are_numbers(cells) or all(map(looks_like_date, cells)))

    def is_note(self, record: Record) -> bool:
        """Whether its first cell, which is the only filled one, could be no cell of the first column."""
        if is_gap(cell := record[0]) or any(record[1:]):
            return False
        if self._starts_with_value:
            return _is_prose(cell)
        most_words = max((len(own.split()) for own in self._first_cells), default=0)
        are_names = len(self._first_cells) >= _LEAST_ROWS and most_words <= _MOST_NAME_WORDS
        return are_names and (len(cell.split()) > most_words + 1 or _OPENING.match(cell) is not None)

    def is_footnote(self, record: Record, is_set_apart: bool, has_lone_cells: bool) -> bool:
        """Whether it is one, if no data follows. An empty row may set it apart; rows above may have had lone cells."""
        filled = [cell for cell in record if cell]
        is_usual = has_lone_cells or not self._first_cells or any(map(_OPENING.match, self._first_cells))
        opens = not is_usual and _OPENING.match(filled[0]) is not None
        if not is_set_apart:
            return opens and len(record) != self._width
        is_stray = self._starts_with_value and _is_prose(record[0]) and not is_gap(record[0])
        return opens or is_stray or any(record[self._width :]) or (len(filled) == 1 and not has_lone_cells)


def _is_prose(cell: str) -> bool:
    """Whether it is no attempt at a number or a date, as "<5" and "45 mm" are."""
    return not looks_like_date(cell) and (
        re.match(r"\W*\d", cell) is None or len(cell.split()) > 2 or cell.endswith("rows)")
    )
