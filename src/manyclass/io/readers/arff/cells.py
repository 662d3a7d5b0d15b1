"""Parsing an ARFF file's data lines, dense or sparse, into values by attribute."""

import itertools
import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.io.readers.arff.header import QUOTED, Attribute, unquoted
from manyclass.io.readers.request import Request
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError, quoted

_JAVA_DATE = re.compile(r"'[^']*'|([a-zA-Z])\1*|%")
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "EEE": "%a", "SSS": "%f", "a": "%p", "%": "%%"} | {
    letter * count: code
    for letter, code in zip("MdHhmsZX", ("%m", "%d", "%H", "%I", "%M", "%S", "%z", "%z"), strict=True)
    for count in (1, 2)
}
_WORD = re.compile(rf"""{QUOTED}|[,{{}}%]|[^\s,{{}}%'"](?:[^\s,}}%]|\}}++(?=[^\s,{{%]))*+|\S""")
_SPECIAL = re.compile(r"""['"{}%]""")


class _Malformed(Exception):
    """A line is no valid row. The message says why."""


class _Row(NamedTuple):
    """One line's cells, with "" for a missing one. A sparse row also has their attributes' `places`."""

    places: list[int] | None
    cells: list[str]
    weight: float = 1.0


class Cells:
    """The cells of a batch of numbered lines, indexed by attribute."""

    def __init__(self, batch: list[tuple[int, str]], attributes: list[Attribute], request: Request) -> None:
        self._lines, self._attributes, self._request = [number for number, _ in batch], attributes, request
        self.rows, parsed = range(len(batch)), list[_Row]()
        for row, (_, line) in enumerate(batch):
            try:
                parsed.append(_parse_row(line, len(attributes)))
            except _Malformed as fault:
                raise self.error(row, str(fault)) from None
        self.weights = np.array([row.weight for row in parsed])
        every, counts = np.arange(len(attributes)), [len(row.cells) for row in parsed]
        self._cells = np.fromiter(itertools.chain.from_iterable(row.cells for row in parsed), object, sum(counts))
        places = (every if row.places is None else np.array(row.places, int) for row in parsed)
        self._places = np.concatenate([every[:0], *places])
        self._owners = np.arange(len(batch)).repeat(counts)
        self._order = np.argsort(self._places.astype(np.uint16) if len(every) < 2**16 else self._places, kind="stable")
        self._starts = np.r_[0, np.cumsum(np.bincount(self._places, minlength=len(every)))]

    def error(self, row: int, fault: str) -> InputError:
        return self._request.error(self._lines[row], fault)

    def column(self, place: int) -> list[str]:
        """One attribute's cell in each row, with its default where a sparse row leaves it out."""
        zero, entries = self._attributes[place].zero, self._order[self._starts[place] : self._starts[place + 1]]
        cells = np.full(len(self.rows), zero, dtype=object)
        cells[self._owners[entries]] = self._cells[entries]
        return cells.tolist()

    def matrix(self, places: list[int]) -> sp.csr_array:
        """These attributes, numbers or flags, as an (n_samples, len(places)) matrix with NaN where missing."""
        column_of = np.full(len(self._attributes), -1)
        column_of[places] = np.arange(len(places))
        entries = np.flatnonzero(column_of[self._places] >= 0)
        rows, own = self._owners[entries], self._places[entries]
        values = self._parsed(self._cells[entries].tolist(), rows, own)
        matrix = sp.csr_array((values, (rows, column_of[own])), (len(self.rows), len(places)))
        if ones := [column for column, place in enumerate(places) if self._attributes[place].zero == "1"]:
            matrix = matrix.tolil()  # of an attribute declared as {1, 0}, what is left out is 1
            for column in ones:
                matrix[:, column] = self.numbers(places[column])
            matrix = sp.csr_array(matrix)
        matrix.eliminate_zeros()
        return matrix

    def numbers(self, place: int) -> np.ndarray:
        return self._parsed(self.column(place), np.arange(len(self.rows)), np.full(len(self.rows), place))

    def _parsed(self, cells: list[str], rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Parse cells as floats, with NaN where missing. `rows` and `places` locate a wrong one."""
        try:
            values = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            values = np.array([_number(cell) for cell in cells])
        if (is_wild := np.abs(values) > LARGEST_VALUE).any():
            at = int(is_wild.argmax())
            name = self._attributes[places[at]].name
            raise self.error(rows[at], f"{quoted(name)} is {quoted(cells[at])}. Write a finite number, or ? for none.")
        return values

    def dates(self, place: int, pattern: str) -> np.ndarray:
        """Parse an attribute's cells by a `strptime` pattern, as UTC."""
        moments, declared = np.full(len(self.rows), "NaT", "datetime64[s]"), self._attributes[place].detail[0]
        for row, cell in enumerate(self.column(place)):
            try:
                if cell:
                    moment = datetime.strptime(cell, pattern)
                    moments[row] = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            except (ValueError, OverflowError, re.error):
                raise self.error(row, f"{quoted(cell)} is not a date like {quoted(declared)}. Mend it.") from None
        return moments


def _number(cell: str) -> float:
    try:
        return float(cell or "nan")
    except ValueError:
        return np.inf


def strptime_pattern(java: str) -> str | None:
    """Translate Java's pattern for dates into Python's. None leaves the dates to be read as typed."""
    try:
        pattern = _JAVA_DATE.sub(lambda part: part[0].strip("'") if part[0][0] == "'" else _DATE_PARTS[part[0]], java)
    except KeyError:
        return None
    return pattern or None


def _parse_row(line: str, width: int) -> _Row:
    """Parse one data line of a file with `width` attributes. Raises `_Malformed`."""
    if line[0] == "{" and line[-1] == "}" and not _SPECIAL.search(line, 1, len(line) - 1):
        words = line[1:-1].replace(",", " ").split()
        return _sparse([word if word != "?" else "" for word in words] if "?" in line else words, width, 1.0)
    if not _SPECIAL.search(line) and len(cells := line.split(",")) == width:
        return _Row(None, ["" if cell == "?" else cell for cell in map(str.strip, cells)])
    words, weight = _words(line), 1.0
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
        words, weight = words[:-3], _weight(words[-2])
    while words and words[-1] == ",":
        words.pop()
    if is_sparse := words[:1] == ["{"]:
        if words[-1] != "}":
            raise _Malformed("the row has no closing brace, or the file is cut short.")
        words = words[1:-1]
    if "{" in words or "}" in words:
        raise _Malformed("a brace stands within the row. Put quotation marks around a value that holds one.")
    cells = ["" if word == "?" else unquoted(word) for word in words if word != ","]
    if is_sparse:
        return _sparse(cells, width, weight)
    if len(cells) != width:
        raise _Malformed(
            f"{len(cells)} values, but the header has {width} attributes. "
            "Write ? for a missing value, and put quotation marks around one with spaces or commas."
        )
    return _Row(None, cells, weight)


def _words(line: str) -> list[str]:
    """Split a line into values and punctuation, up to any comment."""
    words = []
    for match in _WORD.finditer(line):
        if (word := match[0]) == "%":
            break
        if word in ("'", '"'):
            raise _Malformed("a quotation mark is never closed. Within a quoted value, write \\ before one.")
        words.append(word)
    return words


def _weight(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise _Malformed(f"the row's weight is {quoted(word)}. Write a number between the braces.") from None


def _sparse(words: list[str], width: int, weight: float) -> _Row:
    """A sparse row from alternating indices and values."""
    try:
        places = list(map(int, words[::2]))
    except ValueError:
        places = [-1]
    if len(words) % 2 or (places and not 0 <= min(places) <= max(places) < width):
        raise _Malformed(
            f"a sparse row needs pairs of an index, from 0 to {width - 1}, and a value, as in {{0 2, 3 a}}."
        )
    if len(set(places)) < len(places):
        raise _Malformed("an index occurs twice. Keep one value.")
    return _Row(places, words[1::2], weight)
