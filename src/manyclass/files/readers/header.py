"""Where a table starts among the first records of a file or a sheet, and whether it has a header."""

import re
from typing import NamedTuple

from manyclass.core.errors import InputError, counted, quoted, warn
from manyclass.features.numbers import is_missing_word
from manyclass.features.table_input import name_key
from manyclass.files import limits
from manyclass.files.file_table import numbered
from manyclass.files.readers.request import Request

SAMPLE_RECORDS = 200
_HEADER_WITHIN, _JUDGED_COLUMNS, _JUDGED_ROWS = 30, 200, 50
_NUMBER = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d.,]*+(?:e[-+]?\d+)?\s?[%€)]?", re.IGNORECASE)

Record = list[str]


class Start(NamedTuple):
    """The better start compares greater. `found` counts the expected names in the record."""

    has_found: bool = False
    is_fitting: bool = False
    is_full: bool = False
    found: int = 0
    is_wide: bool = False
    rough_fit: float = 0.0
    earliness: int = 0
    fit: float = 0.0  # the share of the records below that are as long
    filled: int = 0

    @property
    def at(self) -> int:
        return -self.earliness


def _filled(record: Record) -> int:
    return sum(map(bool, map(str.strip, record)))


def best_start(records: list[Record], keys: frozenset[str]) -> Start:
    """Titles and details of the export may stand above a table. They are seldom as wide as it is."""
    rows = [(at, record, count) for at, record in enumerate(records) if (count := _filled(record))]
    choices = [Start()]
    for place, (at, record, filled) in enumerate(rows[:_HEADER_WITHIN]):
        below = rows[place + 1 :]
        fit = sum(len(other) == len(record) for _, other, _ in below) / len(below) if below else 0.0
        usual = sorted(count for _, _, count in below)[len(below) // 2] if below else 0
        found = len(keys.intersection(map(name_key, record))) if keys else 0
        is_full, rough_fit = filled > usual / 2, round(fit, 1) if found else 0
        choices.append(Start(found > 0, fit > 0.5, is_full, found, filled > 1, rough_fit, -at, fit, filled))
    return max(choices)


class Header(NamedTuple):
    """The rows begin at record `first_row`."""

    names: list[str]
    first_row: int
    has_names: bool


def header_of(records: list[Record], start: Start, request: Request) -> Header:
    record, below = records[start.at], [other for other in records[start.at + 1 :] if _filled(other)]
    limits.COLUMNS.check(len(record), request.name)
    if (has_header := request.reading.has_header) is None:
        has_header = start.has_found or _is_header(record, below, request)
    if has_header:
        if alike := sum(_filled(other) >= start.filled for other in records[: start.at]):
            warn(f"{request.name}: took {counted(alike, 'row')} above the header for a title, and left them out.")
        return Header(_column_names(record, request), start.at + 1, True)
    first = next(at for at, other in enumerate(records) if _filled(other))
    first = first if request.reading.has_header is False else start.at
    if skipped := sum(map(bool, map(_filled, records[:first]))):
        warn(f"{request.name}: took the first {counted(skipped, 'row')} for a title. If not, add --no-header.")
    # A separator at the end of every line starts no column.
    width = max(len(other) - (not other[-1].strip()) for other in records[first:] if other)
    limits.COLUMNS.check(width, request.name)
    return Header(numbered(width), first, False)


def _is_header(record: Record, below: list[Record], request: Request) -> bool:
    """Words above numbers are a header. Numbers above numbers, or cells that recur below, are data."""
    cells = [cell.strip() for cell in record[:_JUDGED_COLUMNS]]
    counting = [cell for cell in cells if cell.isdecimal()]
    if len(counting) >= 4 and counting in ([str(n + first) for n in range(len(counting))] for first in (0, 1)):
        return True
    words = numbers = repeats = 0
    for place, cell in enumerate(cells):
        others = [other[place].strip() for other in below[:_JUDGED_ROWS] if place < len(other)]
        others = [other for other in others if not is_missing_word(other)]
        if is_missing_word(cell):
            continue
        is_number = _NUMBER.fullmatch(cell) is not None
        if sum(_NUMBER.fullmatch(other) is not None for other in others) >= 0.9 * len(others):
            words, numbers = words + (bool(others) and not is_number), numbers + is_number
        repeats += cell in others
    if words or numbers or repeats:
        return words > 0 and words >= numbers
    if request.expected.by_place:
        warn(f"{request.name}: took the first row for data, not for a header. --header or --no-header settles it.")
    return not request.expected.by_place


def _column_names(header: Record, request: Request) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        column = cell.strip() or f"unnamed {place}"
        if column in names and name_key(column) in request.expected.keys:
            raise InputError(f"{request.name} has two columns named {quoted(column)}. Rename one of them.")
        while column in names:
            column = f"{column} (column {place})"
        names[column] = None
    return list(names)
