"""Finding a JSON file's rows: values that follow one another, the items of a list, or those in one document."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from manyclass.data.table import name_key
from manyclass.io.readers.request import PAUSE, Request
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed, quoted

_BETWEEN = re.compile(r"[\s,]*")
_LIST_OF_ROWS = re.compile(r"\[\s*[\[{]")
_ONLY_BRACKET = re.compile(r"\[\s*")
_DECODER = json.JSONDecoder(strict=False)  # a raw tab or line break in a text is no reason to refuse it
_BLOCK, _LONGEST_WORD = 2**21, 12


def placed_rows(request: Request) -> Iterator[tuple[str, Any]]:
    """Yield each row with its place, such as "line 3". Between top-level values there may be a `PAUSE`."""
    values = _Values(request)
    if values.starts_list_of_rows():
        while values.starts_list_of_rows():
            values.skip_one()
            while values.next_character() != "]":
                yield f"line {values.line}", values.take(limits.CHARACTERS)
            values.skip_one()
            if values.is_paused():
                yield "", PAUSE
    elif values.next_character():
        place, first = f"line {values.line}", values.take(limits.JSON_DOCUMENT)
        if values.next_character(waits=False) or request.reading.format == "jsonl":
            yield place, first
        else:
            yield from ((f"record {number}", row) for number, row in enumerate(_rows_in(first, request), 1))
    while True:
        if request.pipe and values.is_paused():
            yield "", PAUSE
        if not values.next_character():
            return
        yield f"line {values.line}", values.take(limits.CHARACTERS)


class _Values:
    """A buffer over the file that holds enough of it for `json` to parse the next value, which starts on `line`."""

    def __init__(self, request: Request) -> None:
        self._request, self._text = request, request.text()
        self._buffer, self._at, self.line = "", 0, 1

    def _read_more(self, max_size: int = _BLOCK, waits: bool = True) -> bool:
        """Extend the buffer, and return whether there was more to read."""
        size = min(max_size, max(_BLOCK, 3 * (len(self._buffer) - self._at)))
        while not (more := self._text.read(size)) and waits and self._request.resume():
            pass
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _move_to(self, end: int) -> None:
        self.line, self._at = self.line + self._buffer.count("\n", self._at, end), end

    def next_character(self, waits: bool = True) -> str:
        """Peek past spaces and commas. Empty at the end of the file, and at a pause unless it `waits`."""
        while True:
            self._move_to(_BETWEEN.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more(waits=waits):
                return self._buffer[self._at : self._at + 1]

    def is_paused(self) -> bool:
        return not self.next_character(waits=False) and self._request.is_paused

    def skip_one(self) -> None:
        self._at += 1

    def starts_list_of_rows(self) -> bool:
        """Whether a list of records or of lists comes next."""
        if self.next_character() != "[":
            return False
        while _ONLY_BRACKET.fullmatch(self._buffer, self._at) and self._read_more():
            pass
        return _LIST_OF_ROWS.match(self._buffer, self._at) is not None

    def take(self, limit: limits.Limit) -> object:
        """Parse the next value, reading on until it is whole or past the `limit`."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                is_in_text = error.msg.startswith("Unterminated")
                if not is_in_text and error.pos < len(self._buffer) - _LONGEST_WORD:
                    raise self._malformed(error, limit) from None
                limits.CHARACTERS.check(len(self._buffer) - error.pos, self._where)
                limit.check(len(self._buffer) - self._at, self._where)
                if not self._read_more(limit.maximum + 1 - (len(self._buffer) - self._at)):
                    raise self._malformed(error, limit) from None
            except RecursionError:
                raise limits.JSON_DEPTH.error(self._where) from None
            except ValueError:
                fault = "a number has thousands of digits. Put it in quotation marks."
                raise self._request.error(self.line, fault) from None
            else:
                self._move_to(end)
                return value

    @property
    def _where(self) -> str:
        return f"{self._request.name}, line {self.line},"

    def _malformed(self, error: json.JSONDecodeError, limit: limits.Limit) -> InputError:
        """The error for invalid JSON. It names a row's first line, since one that is cut short runs into the next."""
        is_row = limit is limits.CHARACTERS or "\n" not in self._buffer[self._at : error.pos].rstrip()
        line = self.line + (0 if is_row else self._buffer.count("\n", self._at, error.pos))
        near = quoted(self._buffer[max(0, error.pos - 15) : error.pos + 15].strip())
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        fault = f"this is not JSON. {cause} near {near}. Look for a stray comma, a comment or a cut."
        return self._request.error(line, fault)


def _rows_in(document: object, request: Request, depth: int = 1) -> Iterable[Any]:
    """The rows in a document: a list, one that an object wraps, or any layout that pandas writes."""
    limits.JSON_DEPTH.check(depth, request.name)
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values, keys = list(document.values()), request.expected.keys
    expected = {key: value for key, value in document.items() if name_key(key) in keys}
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if isinstance(names := document.get("columns"), list) and _is_list_of(list, document.get("data")):
        return [names, *document["data"]]
    if _is_list_of(dict, values) and not expected and _is_record(values[0], keys):
        return values
    parts = [key for key, value in document.items() if _holds_rows(value, keys, depth)]
    is_asked = depth == 1 and request.reading.sheet is not None
    if not parts and (is_asked or all(_is_list_of(list, own) for own in lists.values())):
        parts = list(lists)  # rows of cells, such as pairs of a text and a label
    if parts and not expected:
        if request.reading.sheet is not None:
            parts = [request.chosen_sheet(parts)]
        elif len(parts) > 1:
            parts = _with_expected(document, parts, request)
        return _rows_in(document[parts[0]], request, depth + 1)
    are_vectors = any(f"{name_key(key)}[0]" in keys for key in expected)
    are_columns = _is_list_of(list, list(expected.values())) and not are_vectors
    is_ragged = len({len(value) for value in values if isinstance(value, list)}) > 1
    if (are_columns and not is_ragged and dict not in map(type, values)) or _is_list_of(list, values):
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(f"{request.name}: the lists {listed(lists)} differ in length. Give each a value a row.")
        return (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    if not _is_list_of(dict, values):
        return [document]
    if not expected and (all(map(str.isdecimal, document)) or not all(map(str.isdecimal, values[0]))):
        return values
    rows: dict[str, dict[str, Any]] = {}
    for name, cells in document.items():
        for row, cell in cells.items():
            rows.setdefault(row, {})[name] = cell
    return rows.values()


def _is_record(value: dict[str, Any], keys: frozenset[str]) -> bool:
    return any(name_key(key) in keys and not isinstance(cell, list | dict) for key, cell in value.items())


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _holds_rows(value: object, keys: frozenset[str], depth: int) -> bool:
    """Whether a value is a list of records, or an object with such a list or an expected column inside."""
    if isinstance(value, dict) and depth < 3:
        has_columns = any(name_key(key) in keys and isinstance(part, list | dict) for key, part in value.items())
        return has_columns or any(_holds_rows(part, keys, depth + 1) for part in value.values())
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _with_expected(document: dict[str, Any], parts: list[str], request: Request) -> list[str]:
    """The one key among `parts` whose records have expected names. Refuses a tie."""
    lists = [key for key in parts if isinstance(document[key], list)]
    likely = [key for key in lists if any(request.expected.has(str(name)) for name in document[key][0])] or lists
    if len(likely) != 1:
        raise request.refusal(f"has records under {listed(likely or parts)}. Choose one with --sheet.")
    return likely
