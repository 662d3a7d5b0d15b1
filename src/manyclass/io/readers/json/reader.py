"""The reader of JSON rows: records, lists of cells or texts. Nested records become columns such as `user.name`."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from manyclass.data.cells import as_text, flat_record, record_columns
from manyclass.data.table import LocaleFormat, name_key
from manyclass.io.file_table import TEXT, FileTable
from manyclass.io.readers.json.rows import placed_rows
from manyclass.io.readers.layout.body import Body
from manyclass.io.readers.layout.header import SAMPLE_RECORDS, best_start, detect_locale, header_of
from manyclass.io.readers.request import PAUSE, Request, batched
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed, quoted

_MIN_FILLED = 0.05


def read(request: Request) -> Iterator[FileTable]:
    """Yield the file's batches. Every row must be of the first one's kind."""
    rows = placed_rows(request)
    if (first := next((row for row in rows if row[1] is not PAUSE), None)) is None:
        raise request.refusal("has no records. It needs rows of data.")
    kind: type[Any] = dict if isinstance(first[1], dict) else list if isinstance(first[1], list) else str
    checked: Iterator[Any] = (_checked(*row, kind, request) for row in itertools.chain([first], rows))
    if kind is list:
        return _of_lists(checked, request)
    records = checked if kind is dict else (text if text is PAUSE else {TEXT: text} for text in checked)
    return _of_records(records, kind is dict, request)


def _checked(place: str, row: object, kind: type[str | list[Any] | dict[str, Any]], request: Request) -> object:
    """The row, with any record flattened. Refuses one of another `kind`."""
    if row is PAUSE or (row is None and kind is str):
        return row
    if not isinstance(row, kind):
        shown = "a list" if isinstance(row, list) else "an object" if isinstance(row, dict) else quoted(json.dumps(row))
        raise InputError(
            f'{request.name}, {place}: {shown} is no row here. Write each as {{"text": "...", "label": "..."}}.'
        )
    _check_limits(row, 1, f"{request.name}, {place},")
    return flat_record(row) if isinstance(row, dict) else row


def _check_limits(value: str | list[Any] | dict[str, Any], depth: int, where: str) -> None:
    """Refuse a value that is nested too deeply or holds too long a text."""
    if isinstance(value, str):
        limits.CHARACTERS.check(len(value), where)
        return
    limits.JSON_DEPTH.check(depth, where)
    for part in value.values() if isinstance(value, dict) else value:
        if (kind := type(part)) is dict or kind is list or (kind is str and len(part) > limits.CHARACTERS.maximum):
            _check_limits(part, depth + 1, where)


def _of_lists(rows: Iterator[list[Any]], request: Request) -> Iterator[FileTable]:
    """Yield batches of rows that are lists of cells, whose header is found as a CSV file's is."""
    first = list(itertools.takewhile(lambda row: row is not PAUSE, itertools.islice(rows, SAMPLE_RECORDS)))
    first += [PAUSE] * request.is_paused
    sample = [list(map(as_text, row)) for row in first]
    if not (start := best_start(sample, request.expected.keys)).filled:
        raise request.refusal("has only empty cells. It needs rows of data.")
    number = (header := header_of(sample, start, request)).first_row

    def below() -> Iterator[list[Any]]:
        nonlocal number
        for row in itertools.islice(itertools.chain(first, rows), header.first_row, None):
            number += row is not PAUSE
            yield row

    body = Body(header, request, lambda: f"record {number}").rows(below())
    records = (row if row is PAUSE else dict(zip(header.names, row, strict=True)) for row in body)
    tables = _of_records(records, header.has_names, request)
    return (replace(table, repeated=header.repeated) for table in tables)


def _of_records(records: Iterator[Any], has_names: bool, request: Request) -> Iterator[FileTable]:
    """Yield batches of records. An absent key is an empty cell, but an expected key must occur in some record."""
    names, seen = dict[str, None](), set[str]()
    first = list(itertools.islice((record for record in records if record is not PAUSE), 1))
    limits.COLUMNS.check(sum(map(len, first)), request.name)
    width = sum(len(cell) if type(cell) is list else 1 for record in first for cell in record.values())
    batches = batched(itertools.chain(first, records), width, _size)
    n_rows = n_filled = 0
    batch: list[dict[str, Any]] | None = next(batches)
    locale, is_first = detect_locale((list(map(own.get, batch[0])) for own in batch) if batch else [], request), True
    while batch is not None:
        is_paused = request.is_paused
        following = None if is_paused else next(batches, None)
        fullest = max(batch, key=len, default={})  # whose order of keys holds for a model without names
        names |= dict.fromkeys(itertools.chain(fullest, *batch))
        limits.COLUMNS.check(len(names), request.name)
        n_rows, n_filled = n_rows + len(batch), n_filled + sum(map(len, batch))
        if n_filled < _MIN_FILLED * n_rows * len(names):
            limits.ABSENT_KEYS.check(n_rows * len(names) - n_filled, request.name)
        seen.update(map(name_key, names))
        absent = [name for name in request.expected.names if name_key(name) not in seen and "[" not in name]
        if not names:
            raise request.refusal("has no keys in its first records. It needs rows of data.")
        is_patient = has_names and len(absent) < len(request.expected.names) and not (is_first and following is None)
        if is_patient and absent and following is None and not is_paused:
            raise request.refusal(f"has no record with the key {listed(absent)}. Add it.")
        yield _table(batch, [*names, *(absent if is_patient else [])], has_names, locale)
        batch, is_first = next(batches, None) if is_paused else following, False


def _size(record: dict[str, Any]) -> int:
    return sum([len(cell) for cell in record.values() if type(cell) is str])


def _table(batch: list[dict[str, Any]], names: list[str], has_names: bool, locale: LocaleFormat) -> FileTable:
    """A batch of flat records as a table with these columns."""
    cells = {}
    for name, *others in _spellings(batch, names):
        cells[name] = list(map(dict.get, batch, itertools.repeat(name)))
        for other in others:
            cells[name] = [record.get(other, cell) for record, cell in zip(batch, cells[name], strict=True)]
    return FileTable(record_columns(cells, locale), has_names)


def _spellings(batch: list[dict[str, Any]], names: list[str]) -> Iterator[list[str]]:
    """Group the keys that differ only in case or spacing, unless some record has both."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name_key(name), []).append(name)
    for group in groups.values():
        are_apart = len(group) > 1 and any(sum(name in record for name in group) > 1 for record in batch)
        yield from ([name] for name in group) if are_apart else [group]
