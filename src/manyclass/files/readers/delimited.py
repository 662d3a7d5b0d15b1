"""CSV and its relatives, with every cell kept as typed."""

import contextlib
import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator

import numpy as np

from manyclass.core.errors import InputError, warn
from manyclass.features.table_input import Column, Customs
from manyclass.files import limits
from manyclass.files.file_table import FileTable
from manyclass.files.readers import grid
from manyclass.files.readers.customs import customs_of
from manyclass.files.readers.header import SAMPLE_RECORDS, Header, Record, Start, best_start, header_of
from manyclass.files.readers.lines import tables_of_lines
from manyclass.files.readers.request import LEAST_ROWS, Haste, Request

_SEPARATORS = ",\t;|"
_SAMPLE_CHARACTERS, _LEAST_SAMPLE, _MOST_BLANKS = 2**20, 4, 100_000
_PIECE_CELLS = 2**18
_LEAST_HASTY_COLUMNS = 2


class _Records:
    """The records of some lines. `line` is the number of the first line of the latest one."""

    def __init__(self, lines: Iterator[str], separator: str, name: str) -> None:
        self._lines, self.separator, self._name = lines, separator, name
        self._pending: deque[str] = deque()
        self._taken: list[str] = []
        self.line, self.width = 1, 0

    def _feed(self) -> Iterator[str]:
        while (line := self._pending.popleft() if self._pending else next(self._lines, None)) is not None:
            self._taken.append(line)
            yield line

    def take_lines(self, size: int) -> list[str]:
        """Between two records: lines whose text and values take about `size` bytes. None while some wait that were
        put back, and never the last of the file."""
        if len(self._pending) > 1:
            return []
        lines, self._pending = list(self._pending), deque()
        for line in self._lines:
            lines.append(line)
            if (size := size - len(line) - 8 * self.width - 64) < 0 and len(lines) > 1:
                break
        self._pending.extend(lines[-1:])
        self.line += len(lines[:-1])
        return lines[:-1]

    def put_back(self, lines: list[str]) -> None:
        self._pending.extendleft(reversed(lines))
        self.line -= len(lines)

    def __iter__(self) -> Iterator[list[str]]:
        reader = self._reader()
        while True:
            self.line += len(self._taken)
            self._taken.clear()
            try:
                record = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if "field limit" in str(error) and not self._is_stray_in_tsv():
                    raise limits.CHARACTERS.error(f"{self._name}, line {self.line},") from None
                record, reader = self._with_stray_quote(), self._reader()
            if self.separator == "\t" and len(self._taken) > 1 and self._is_run_of_rows():
                record = self._first_line_alone()
            yield record

    def _reader(self) -> Iterator[list[str]]:
        return csv.reader(self._feed(), delimiter=self.separator, strict=True, skipinitialspace=True)

    def _is_stray_in_tsv(self) -> bool:
        return self.separator == "\t" and "\t" in self._taken[-1]

    def _is_run_of_rows(self) -> bool:
        return self.width > 1 and all(line.count("\t") == self.width - 1 for line in self._taken)

    def _with_stray_quote(self) -> list[str]:
        """Tab-separated files are seldom quoted, so there a quotation mark that does not pair up is just text."""
        if self.separator == "\t":
            return self._first_line_alone()
        if len(self._taken) == 1 and self._taken[0].count('"') % 2 == 0:  # text or spaces after a closing mark
            return next(csv.reader(self._taken, delimiter=self.separator, skipinitialspace=True))
        raise InputError(
            f"{self._name}, line {self.line}: a quotation mark is never closed, or the file is cut short. "
            'Inside a quoted cell, write " twice.'
        )

    def _first_line_alone(self) -> list[str]:
        self._pending.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        return self._taken[0].rstrip("\r\n").split(self.separator)


def read(request: Request) -> Iterator[FileTable]:
    csv.field_size_limit(limits.CHARACTERS.most)
    lines, sample, size = request.lines(keep_line_ends=True), list[str](), 0
    for line in lines:
        if size or line.strip():
            size += len(line)
        sample.append(line)
        if len(sample) >= (
            _MOST_BLANKS if not size else SAMPLE_RECORDS if size < _SAMPLE_CHARACTERS else _LEAST_SAMPLE
        ):
            break
    if not size:
        raise InputError(f"{request.name} is empty. It needs a header line and rows of data.")
    start, separator, first_records = _dialect(sample, request)
    lines = itertools.chain(sample, lines)
    if request.expected.one_text and request.is_guessed and _are_texts(first_records, start, sample, request):
        warn(f"{request.name} has no header, so each line is taken as a text. --format lines says so outright.")
        yield from tables_of_lines(lines)
        return
    records = _Records(lines, separator, request.name)
    remaining, is_direct = iter(records), bool(start.filled)
    if not start.filled:  # the sample holds no whole record with anything in it
        first_records = list(itertools.islice(remaining, SAMPLE_RECORDS))
        remaining, start = itertools.chain(first_records, remaining), best_start(first_records, request.expected.keys)
    if not start.filled:
        raise InputError(f"{request.name} has only empty cells. It needs a header line and rows of data.")
    header = header_of(first_records, start, request)
    records.width, customs = len(header.names), customs_of(first_records[header.first_row :], request, separator)
    below = itertools.islice(remaining, header.first_row, None)
    rows = grid.body(below, header, request.name, lambda: f"line {records.line}")
    for table in _tables(rows, header, customs, request.expected.haste):
        yield table
        if request.expected.haste.batch_bytes and is_direct:
            yield from _hasty_tables(records, header, table, request.expected.haste)


def _hasty_tables(records: _Records, header: Header, last: FileTable, haste: Haste) -> Iterator[FileTable]:
    """For as long as the lines are regular. The careful reader gets the others, and the file's last."""
    from manyclass.files.readers.delimited_numbers import table_of_lines

    asked = haste.as_typed, header.names if haste.numbers is None else haste.numbers
    kept, numbers = ({column.name for column in map(last.find, names) if column is not None} for names in asked)
    as_typed = np.array([name in kept or name not in numbers for name in header.names])
    while (
        records.separator != " "
        and (~as_typed).sum() >= _LEAST_HASTY_COLUMNS
        and (lines := records.take_lines(haste.batch_bytes))
    ):
        table = table_of_lines(lines, records.separator, header, last.columns[0].customs, as_typed)
        if table is None:
            records.put_back(lines)
            return
        del lines
        yield table


def _are_texts(records: list[Record], start: Start, sample: list[str], request: Request) -> bool:
    """Prose has commas too, but with a space after them, and may even hold a column's name between two."""
    if request.reading.has_header or (start.has_found and not any(map("".join, records[: start.at]))):
        return False
    is_regular = start.is_wide and start.fit >= 0.9
    return not (is_regular and (start.has_found or (start.at == 0 and not re.search(r"[,;] ", sample[0][:1000]))))


def _merit(start: Start, separator: str, records: list[Record]) -> tuple[bool, bool, Start]:
    """Decimal commas can be as regular as the separator, but a tab or a semicolon in every row is no accident."""
    is_regular = start.is_wide and (start.fit >= 0.95 or len(records) == 1)
    return start.has_found, not start.has_found and is_regular and separator in "\t;", start


def _dialect(sample: list[str], request: Request) -> tuple[Start, str, list[Record]]:
    """The separator that explains the sample best, with the start of the table and the sample's records."""

    def tried(separator: str) -> tuple[Start, str, list[Record]]:
        records: list[Record] = []
        with contextlib.suppress(InputError):  # the sample may end inside a quoted cell
            records.extend(_Records(iter(sample), separator, ""))
        if len(records) > 1 and min(map(len, records[:2])) > limits.COLUMNS.most:
            raise limits.COLUMNS.error(request.name)
        return best_start(records, request.expected.keys), separator, records

    separators = "\t" if request.reading.format == "tsv" else _SEPARATORS
    present = [separator for separator in separators if any(separator in line for line in sample)]
    absent = [separator for separator in separators if separator not in present]  # any one gives a single column
    choices = (tried(separator) for separator in separators if separator in present + absent[:1])
    best = max(choices, key=lambda choice: _merit(*choice))
    # Spaces part words too, so they part only columns of numbers.
    if not present and not best[0].has_found and request.reading.format != "tsv" and _is_of_numbers(sample):
        return tried(" ")
    return best


def _is_of_numbers(sample: list[str]) -> bool:
    cells = [cell for line in sample[-10:] for cell in line[:1000].split()]
    return sum(cell[-1].isdigit() for cell in cells) >= max(len(cells) / 2, min(len(sample), 10))


def _tables(rows: Iterator[Record], header: Header, customs: Customs, haste: Haste) -> Iterator[FileTable]:
    width = len(header.names)
    for batch in _packed(
        rows, width, min(LEAST_ROWS, haste.batch_bytes // 16 // width) if haste.batch_bytes else LEAST_ROWS
    ):
        numbers = range(len(batch))
        columns = [
            Column(name, cells.copy(), numbers, customs=customs)
            for name, cells in zip(header.names, batch.T, strict=True)
        ]
        yield FileTable(columns, header.has_names)


def _packed(rows: Iterator[Record], width: int, wide_rows: int) -> Iterator[np.ndarray]:
    """A batch of wide rows has about `wide_rows`. They are packed a few at a time,
    since a Python string takes four times the room."""
    if (step := _PIECE_CELLS // width) >= LEAST_ROWS:
        for batch in grid.batches(rows, width, lambda row: len("".join(row))):
            yield np.array(batch, "T").reshape(-1, width)
        return
    pieces = (np.array(piece, "T") for piece in iter(lambda: list(itertools.islice(rows, step)), []))
    yield np.concatenate([np.empty((0, width), "T"), *itertools.islice(pieces, count := max(1, wide_rows // step))])
    while some := list(itertools.islice(pieces, count)):
        yield np.concatenate(some)
