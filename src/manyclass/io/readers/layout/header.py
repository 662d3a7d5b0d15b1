"""What the first records of a file or sheet show: where its table starts, its header, and its decimal sign."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from manyclass.data.numbers import decimal_signs, is_missing_number, is_missing_word
from manyclass.data.table import LocaleFormat, distinct_names, name_key
from manyclass.io.file_table import is_place, numbered
from manyclass.io.readers.request import Request
from manyclass.utils import limits
from manyclass.utils.errors import counted, listed, warn

SAMPLE_RECORDS = 200
_USUAL_NAMES = {"text", "label", "class", "category", "id", "message"}
_MIN_PROSE = 4  # words
_HEADER_WITHIN, _JUDGED_COLUMNS, _LOCALE_COLUMNS, _JUDGED_ROWS = 30, 200, 100, 50
_NUMBER = re.compile(r"[-+(]?[$€£]?\s?[.,]?\d[\d.,]*+(?:e[-+]?\d+)?\s?[%€)]?", re.IGNORECASE)
_QUANTITY = re.compile(r"\W*(?!1/\D|10\^|1?[,. ]?000)\d")  # "<5" and "20 EUR", but not the units "1/s" and "1000 t"
_RULE = re.compile(r"[-=]+")
_MAX_SUBHEADINGS = 3

Record = list[str]


class Start(NamedTuple):
    """A record at which the table may start. The likelier one compares greater."""

    has_found: bool = False
    is_fitting: bool = False
    is_full: bool = False
    found: int = 0  # how many of the expected names it has
    is_wide: bool = False
    rough_fit: float = 0.0
    earliness: int = 0
    fit: float = 0.0  # the fraction of the records below that are as long
    filled: int = 0

    @property
    def at(self) -> int:
        return -self.earliness


def _filled(record: Record) -> int:
    return sum(map(bool, map(str.strip, record)))


def _extent(record: Record) -> int:
    """A record's length without its trailing empty cells."""
    return len(record) - next((count for count, cell in enumerate(reversed(record)) if cell.strip()), len(record))


def _found(record: Record, keys: frozenset[str], is_first: bool) -> int:
    """Count the expected names in a record. Numbers, "first" and "last" count only together, in the first full row."""
    names = keys.intersection(map(name_key, record)) if keys else keys
    if any(not _is_weak(name) for name in names):
        return len(names)
    return len(names) if is_first and names == set(filter(_is_weak, keys)) else 0


def _is_weak(name: str) -> bool:
    return is_place(name) or _NUMBER.fullmatch(name) is not None


def best_start(records: list[Record], keys: frozenset[str]) -> Start:
    """The likeliest start of the table. Titles and details of the export above it are seldom as wide as it is."""
    rows = [(at, record, count) for at, record in enumerate(records) if (count := _filled(record))]
    choices = [Start()]
    for place, (at, record, filled) in enumerate(rows[:_HEADER_WITHIN]):
        below = rows[place + 1 :]
        fit = sum(len(record) in (len(other), _extent(other)) for _, other, _ in below) / len(below) if below else 0.0
        usual = sorted(count for _, _, count in below)[len(below) // 2] if below else 0
        is_first = all(count < filled for _, _, count in rows[:place])
        found = _found(record, keys, is_first) if below or is_first else 0
        is_full = filled > usual / 2
        rough_fit = round(fit, 1) if found else 0
        choices.append(Start(found > 0, fit > 0.5, is_full, found, filled > 1, rough_fit, -at, fit, filled))
    return max(choices)


class Header(NamedTuple):
    """A table's column names, and where its rows begin."""

    names: list[str]
    first_row: int  # an index among the records
    sample: list[Record]  # the first rows
    has_names: bool
    cells: Sequence[str] = ()  # the header's, as they stand
    repeated: frozenset[str] = frozenset()


def header_of(records: list[Record], start: Start, request: Request) -> Header:
    """The header at `start`, or numbered names if that record is data. Warns of skipped titles."""
    record, below = records[start.at], [other for other in records[start.at + 1 :] if _filled(other)]
    limits.COLUMNS.check(len(record), request.name)
    if (has_header := request.reading.has_header) is None:
        has_header = start.has_found or _is_header(record, below, request)
    if has_header:
        if alike := sum(_filled(other) >= start.filled for other in records[: start.at]):
            warn(f"{request.name}: took {counted(alike, 'row')} above the header for a title, and left them out.")
        return _named_header(records, start.at, request)
    filled = [at for at, other in enumerate(records) if _filled(other)]
    is_told = request.reading.has_header is False
    first = next(at for at in filled if is_told or at >= start.at or not _evidence(records[at], [record, *below]).words)
    if skipped := filled.index(first):
        warn(f"{request.name}: took {counted(skipped, 'row')} at the top for a title. If not, add --no-header.")
    # A separator at the end of every line starts no column.
    width = max(len(records[at]) - (len(filled) > 1 and not records[at][-1].strip()) for at in filled[skipped:])
    limits.COLUMNS.check(width, request.name)
    return Header(numbered(width), first, records[first:], False)


class _Evidence(NamedTuple):
    """How many cells of a record are words above numbers, or numbers above numbers, or recur below."""

    words: int
    numbers: int
    repeats: int


def are_numbers(cells: list[str]) -> bool:
    """Whether nine in ten cells look like numbers."""
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells) >= 0.9 * len(cells)


def _evidence(record: Record, below: list[Record]) -> _Evidence:
    """Compare a record's cells with the columns below them."""
    words = numbers = repeats = 0
    for place, cell in enumerate(map(str.strip, record[:_JUDGED_COLUMNS])):
        if is_missing_word(cell):
            continue
        others = [other[place].strip() for other in below[:_JUDGED_ROWS] if place < len(other)]
        others = [other for other in others if not is_missing_word(other)]
        is_number = bool(_NUMBER.fullmatch(cell))
        if are_numbers(others):
            words, numbers = words + (bool(others) and not is_number), numbers + is_number
        repeats += cell in others
    return _Evidence(words, numbers, repeats)


def _is_header(record: Record, below: list[Record], request: Request) -> bool:
    """Guess whether a record without any expected name is a header."""
    counting = [cell for cell in map(str.strip, record[:_JUDGED_COLUMNS]) if cell.isdecimal()]
    if len(counting) >= 4 and counting in ([str(n + first) for n in range(len(counting))] for first in (0, 1)):
        return True
    if any(evidence := _evidence(record, below)):
        return evidence.words > 0 and evidence.words >= evidence.numbers
    if _USUAL_NAMES.intersection(map(name_key, record)):
        return True
    is_prose = request.expected.one_text and any(len(cell.split()) >= _MIN_PROSE for cell in record)
    if is_data := request.expected.by_place or is_prose:
        warn(f"{request.name}: took the first row for data, not for a header. --header or --no-header settles it.")
    return not is_data


def _subheadings(records: list[Record], at: int) -> list[int]:
    """The rows below the header `at` that give the columns' units, describe them or underline them."""
    filled = [other for other in range(at + 1, len(records)) if _filled(records[other])]
    for count, other in enumerate(filled[:_MAX_SUBHEADINGS]):
        rest = filled[count + 1 :]  # further subheadings would hide that a column holds numbers
        if not _is_subheading(records[other], [records[own] for own in rest[_MAX_SUBHEADINGS:] or rest]):
            return filled[:count]
    return filled[:_MAX_SUBHEADINGS]


def _is_subheading(record: Record, below: list[Record]) -> bool:
    """Whether a record is a rule of dashes, or has words above numbers as units do."""
    cells = [cell.strip() for cell in record[:_JUDGED_COLUMNS]]
    if _RULE.fullmatch("".join(cells)) and max(map(len, cells)) > 2:
        return True
    cells = ["" if is_missing_number(cell) else cell for cell in cells]
    words, numbers, repeats = _evidence(cells, below)
    if not words or numbers or repeats or any(map(_QUANTITY.match, cells)):
        return False
    # Beside a new text or id, one word among numbers is more likely a missing value.
    columns = ({other[at] for other in below if at < len(other)} for at, cell in enumerate(cells) if cell)
    return words > 1 or all(len(own) <= len(below) / 2 or are_numbers(list(own - {""})) for own in columns)


def _named_header(records: list[Record], at: int, request: Request) -> Header:
    """The header in record `at`, with empty and repeated names made distinct, and subheadings skipped."""
    record, rows = records[at], [] if request.expected.is_plain else _subheadings(records, at)
    for row in rows:
        cells = listed(filter(None, map(str.strip, records[row])), 3)
        warn(f"{request.name}: skipped the row below the header that has {cells}, as one of units or descriptions.")
    headings = [cell.strip() for cell in record]
    for place, cell in enumerate(records[rows[0]][: len(headings)] if rows else []):
        if place and cell.strip() and not headings[place]:  # a heading spans several columns
            headings[place] = headings[place - 1]
    names, repeated = distinct_names([cell or f"unnamed {place}" for place, cell in enumerate(headings, 1)])
    first = max([at, *rows]) + 1
    return Header(names, first, records[first:], True, record, repeated)


def detect_locale(rows: Iterable[list[Any]], request: Request, separator: str = "") -> LocaleFormat:
    """The decimal sign that the first rows' texts show, which settles a cell such as 1,234 where its column cannot.

    A quoted 1,2 among commas may be two labels, so it speaks for no other column.
    """
    first = [row[:_LOCALE_COLUMNS] for row in itertools.islice(rows, _JUDGED_ROWS)]
    columns = [list({cell.strip() for cell in cells if type(cell) is str}) for cells in itertools.zip_longest(*first)]
    shown_by = [(decimal_signs(cells) - {separator}, cells) for cells in columns]
    signs = {sign for own, _ in shown_by for sign in own}
    if len(shown := signs - {"?"}) == 1:
        return request.locale(shown == {","})
    if signs != {"?"} or separator == "," or request.reading.decimal_comma is not None:
        return request.locale()
    warn(
        f"{request.name} does not show whether 1,234 and 1.234 are near 1 or over 1000, so that is guessed. "
        "--decimal point or --decimal comma settles it."
    )
    has_commas = separator == ";" and any("," in cell for own, cells in shown_by if own for cell in cells)
    return replace(request.locale(), leans_to_comma=has_commas)
