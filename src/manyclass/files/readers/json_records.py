"""JSON Lines, which stream, and JSON documents. A record's own records become columns, as in `user.name`."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from manyclass.core.errors import InputError, listed, quoted
from manyclass.features.table_input import Customs, name_key
from manyclass.files import limits
from manyclass.files.file_table import TEXT, FileTable
from manyclass.files.readers import grid
from manyclass.files.readers.cells import as_text, typed_column
from manyclass.files.readers.customs import customs_of
from manyclass.files.readers.header import SAMPLE_RECORDS, best_start, header_of
from manyclass.files.readers.json_shapes import rows_in
from manyclass.files.readers.request import Request

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)  # a raw tab or line break in a text is no reason to refuse it

Placed = tuple[str, Any]  # where a row is, as in "line 3", and the row


def read(request: Request) -> Iterator[FileTable]:
    rows = _rows(request)
    if (first := next(rows, None)) is None:
        raise InputError(f"{request.name} has no records. It needs rows of data.")
    kind = dict if isinstance(first[1], dict) else list if isinstance(first[1], list) else str
    checked = (_checked(*row, kind, request) for row in itertools.chain([first], rows))
    if kind is list:
        return _of_lists(checked, request)
    return _of_records(checked if kind is dict else ({TEXT: text} for text in checked), kind is dict, request)


def _rows(request: Request) -> Iterator[Placed]:
    """It is JSON Lines if the first line is a whole value, and another follows."""
    text, start = request.text(), [""]
    while len(list(filter(str.strip, start))) < 2 and (line := text.readline()):
        start[-1:] = [start[-1] + line] if start[-1].isspace() or not start[-1] else [start[-1], line]
    if request.reading.format == "jsonl" or (start[1:] and start[1].strip() and _is_whole(start[0])):
        lines = itertools.chain("".join(start).removesuffix("\n").split("\n"), text)
        for number, line in enumerate(lines, 1):
            if len(line) > limits.CHARACTERS.most:
                limits.CHARACTERS.check(len(line.rstrip("\n")), f"{request.name}, line {number},")
            for value in _values(line.rstrip().removesuffix(","), number, request):
                yield f"line {number}", value
        return
    values = list(_values("".join(start) + text.read(), 1, request))
    for number, row in enumerate(rows_in(values[0], request) if len(values) == 1 else values, 1):
        yield f"record {number}", row


def _is_whole(line: str) -> bool:
    try:
        return _DECODER.decode(line.rstrip().removesuffix(",")) is not None
    except (ValueError, RecursionError):
        return False


def _values(text: str, first_line: int, request: Request) -> Iterator[Any]:
    at = 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            near = quoted(text[max(0, error.pos - 15) : error.pos + 15].strip())
            fault = f"this is not JSON. {error.msg.removesuffix(' at').removesuffix(' starting')} near {near}."
            raise request.error(
                first_line + error.lineno - 1, f"{fault} Look for a stray comma, a comment or a cut."
            ) from None
        except RecursionError:
            raise limits.JSON_DEPTH.error(f"{request.name}, line {first_line + text.count(chr(10), 0, at)},") from None
        except ValueError:
            raise request.error(first_line, "a number has thousands of digits. Put it in quotation marks.") from None
        yield value


def _checked(place: str, row: Any, kind: type, request: Request) -> Any:
    if type(row) is not kind:
        shown = "a list" if isinstance(row, list) else "an object" if isinstance(row, dict) else quoted(json.dumps(row))
        raise InputError(
            f'{request.name}, {place}: {shown} is no row here. Write each as {{"text": "...", "label": "..."}}.'
        )
    _check_limits(row, 1, f"{request.name}, {place},")
    return _flat(row) if isinstance(row, dict) else row


def _check_limits(value: Any, depth: int, where: str) -> None:
    if isinstance(value, str):
        limits.CHARACTERS.check(len(value), where)
        return
    limits.JSON_DEPTH.check(depth, where)
    for part in value.values() if isinstance(value, dict) else value:
        if (kind := type(part)) is dict or kind is list or (kind is str and len(part) > limits.CHARACTERS.most):
            _check_limits(part, depth + 1, where)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    if dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        flat.update(
            {f"{key}.{own}": part for own, part in _flat(value).items()} if isinstance(value, dict) else {key: value}
        )
    return flat


def _of_lists(rows: Iterator[list[Any]], request: Request) -> Iterator[FileTable]:
    first = list(itertools.islice(rows, SAMPLE_RECORDS))
    sample = [list(map(as_text, row)) for row in first]
    if not (start := best_start(sample, request.expected.keys)).filled:
        raise InputError(f"{request.name} has only empty cells. It needs rows of data.")
    header, counter = header_of(sample, start, request), itertools.count(1)
    below = itertools.islice(
        (row for row, _ in zip(itertools.chain(first, rows), counter, strict=False)), header.first_row, None
    )
    body = grid.body(below, header, request.name, lambda: f"record {next(counter) - 1}")
    return _of_records((dict(zip(header.names, row, strict=True)) for row in body), header.has_names, request)


def _of_records(records: Iterator[dict[str, Any]], has_names: bool, request: Request) -> Iterator[FileTable]:
    """A key that a record lacks is an empty cell. Whether an expected one is in no record shows only at the end."""
    names, seen = dict[str, None](), set[str]()
    batches = grid.batches(records, 1, lambda record: sum(len(cell) for cell in record.values() if type(cell) is str))
    batch: list[dict[str, Any]] | None = next(batches)
    customs, is_first = customs_of((list(map(own.get, batch[0])) for own in batch) if batch else [], request), True
    while batch is not None:
        following = next(batches, None)
        names |= dict.fromkeys(key for record in batch for key in record)
        limits.COLUMNS.check(len(names), request.name)
        seen.update(map(name_key, names))
        absent = [name for name in request.expected.names if name_key(name) not in seen and "[" not in name]
        if not names:
            raise InputError(f"{request.name} has no keys in its first records. It needs rows of data.")
        is_patient = has_names and len(absent) < len(request.expected.names) and not (is_first and following is None)
        if is_patient and absent and following is None:
            raise InputError(f"{request.name} has no record with the key {listed(absent)}. Add it.")
        yield _table(batch, [*names, *(absent if is_patient else [])], has_names, customs)
        batch, is_first = following, False


def _table(batch: list[dict[str, Any]], names: list[str], has_names: bool, customs: Customs) -> FileTable:
    columns = [typed_column(name, [record.get(name) for record in batch], customs) for name in names]
    return FileTable(columns, has_names)
