"""Telling the notes and headings in a table from its rows."""

import itertools
import re
from functools import cached_property

from manyclass.data.dates import looks_like_date
from manyclass.data.numbers import is_gap
from manyclass.io.readers.header import Record, are_numbers

_OPENING = re.compile(r"[*†#©]|[^\W\d]+(?: [^\W\d]+){0,2} ?:(?: |$)")  # as in "Source: "
_MIN_ROWS, _MAX_NAME_WORDS = 10, 3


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

    def is_heading(self, cell: str) -> bool:
        """Whether a first cell is prose among numbers or dates. With no other cell beside it, it is a note anywhere."""
        is_quantity = re.match(r"\W*\d", cell) and len(cell.split()) <= 2 and not cell.endswith("rows)")  # as "<5" is
        return self._starts_with_value and not (is_gap(cell) or is_quantity or looks_like_date(cell))

    def is_footnote(self, record: Record, is_set_apart: bool, has_lone_cells: bool) -> bool:
        """Whether it is one, if no data follows. An empty row may set it apart; rows above may have had lone cells."""
        filled = [cell for cell in record if cell]
        is_lone = len(filled) == 1 and not has_lone_cells
        is_usual = has_lone_cells or not self._first_cells or any(map(_OPENING.match, self._first_cells))
        opens = not is_usual and _OPENING.match(filled[0]) is not None
        if is_set_apart:
            return opens or is_lone or self.is_heading(record[0]) or any(record[self._width :])
        if is_lone and len(self._first_cells) >= _MIN_ROWS and self._most_words <= _MAX_NAME_WORDS:
            return opens or len(record[0].split()) > self._most_words + 1
        return opens and len(record) != self._width

    @cached_property
    def _most_words(self) -> int:
        return max(len(cell.split()) for cell in self._first_cells)
