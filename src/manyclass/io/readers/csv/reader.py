"""The reader of delimited text: it finds the separator and the header, and keeps every cell as typed."""

import contextlib
import itertools
import re
from collections.abc import Iterator

import numpy as np

from manyclass.data.table import Column, LocaleFormat
from manyclass.io.file_table import FileTable
from manyclass.io.readers.csv.records import Records
from manyclass.io.readers.layout.body import Body
from manyclass.io.readers.layout.header import (
    SAMPLE_RECORDS,
    Header,
    Record,
    Start,
    best_start,
    detect_locale,
    header_of,
)
from manyclass.io.readers.lines import tables_of_lines
from manyclass.io.readers.request import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    MANY_COLUMNS,
    MIN_ROWS,
    FastPathOptions,
    Request,
    batched,
)
from manyclass.utils import limits
from manyclass.utils.errors import InputError, warn

_SEPARATORS = ",\t;|"
_SAMPLE_CHARACTERS, _MIN_SAMPLE, _MAX_BLANKS = 2**20, 4, 100_000
_SPACED = re.compile(r'"[^"]*+"(?: (?:"[^"]*+"|-?\d[-+.\de]*+|NA))++\s*')  # a first line as R writes it by default
_PIECE_CELLS = 2**18
_MIN_FAST_COLUMNS = 2


def read(request: Request) -> Iterator[FileTable]:
    """Yield the file's batches. After the first, regular lines take the fast path if the caller has asked for it."""
    lines, sample, size = request.lines(keep_line_ends=True), list[str](), 0
    for line in lines:
        if not line:  # a live pipe has paused, so what has come must do
            if size:
                lines = itertools.chain([line], lines)
                break
            continue
        if size or line.strip():
            size += len(line)
        sample.append(line)
        if len(sample) >= (_MAX_BLANKS if not size else SAMPLE_RECORDS if size < _SAMPLE_CHARACTERS else _MIN_SAMPLE):
            break
    if not size:
        raise request.refusal("is empty. It needs a header line and rows of data.")
    start, separator, first_records = _dialect(sample, request)
    lines = itertools.chain(sample, lines)
    if request.expected.one_text and request.is_guessed and _are_texts(first_records, start, sample, request):
        warn(f"{request.name} has no header, so each line is taken as a text. --format lines says so outright.")
        yield from tables_of_lines(lines)
        return
    records = Records(lines, separator, request.name)
    remaining, is_direct = iter(records), bool(start.filled)
    if not start.filled:  # the sample holds no whole record with anything in it
        first_records = list(itertools.islice(remaining, SAMPLE_RECORDS))
        remaining, start = itertools.chain(first_records, remaining), best_start(first_records, request.expected.keys)
    if not start.filled:
        raise request.refusal("has only empty cells. It needs a header line and rows of data.")
    header = header_of(first_records, start, request)
    records.width, locale = len(header.names), detect_locale(header.sample, request, separator)
    if records.width == 1 and not any(separator in line for line in sample):
        records.separator = "\t"  # later cells may hold commas
    body = Body(header, request, lambda: f"line {records.line}")
    for table in _tables(body.rows(itertools.islice(remaining, header.first_row, None)), header, locale, request):
        yield table
        if request.expected.fast_path.batch_bytes and is_direct and not (body.held or request.is_paused):
            yield from _fast_tables(records, header, table, request.expected.fast_path)
            yield from _string_tables(records, header, table)


def _fast_tables(records: Records, header: Header, last: FileTable, fast_path: FastPathOptions) -> Iterator[FileTable]:
    """Yield batches by the fast path while the lines are regular. Others, and the file's last, are left unread."""
    asked = fast_path.as_typed, header.names if fast_path.numbers is None else fast_path.numbers
    kept, numbers = ({column.name for column in map(last.find, names) if column is not None} for names in asked)
    as_typed = np.array([name in kept or name not in numbers for name in header.names])
    while records.separator != " " and (~as_typed).sum() >= _MIN_FAST_COLUMNS:
        from manyclass.io.readers.csv.fast_path import table_of_lines

        if not (lines := records.take_lines(fast_path.batch_bytes)):
            return
        table = table_of_lines(lines, records.separator, header, last.columns[0].locale, as_typed)
        if table is None:
            records.put_back(lines)
            return
        del lines
        yield table


def _string_tables(records: Records, header: Header, last: FileTable) -> Iterator[FileTable]:
    """Yield batches of strings in bulk, skipping `Body`'s checks of each row, while every line is a plain row."""
    if not len(last) or (records.width == 1 and not last.columns[0].cells[-1]):  # more empty cells may be waiting
        return
    while records.width < MANY_COLUMNS and (lines := records.take_lines(BATCH_CHARACTERS, BATCH_ROWS)):
        columns = records.columns_in(lines)
        is_filled = len(columns) == 1 or any(all(map(str.strip, cells)) for cells in columns[1:])
        if not is_filled or (len(columns) > 1 and header.cells and header.cells[1] in columns[1]):
            records.put_back(lines)
            return
        named, rows, locale = zip(header.names, columns, strict=True), range(len(lines)), last.columns[0].locale
        strings = [Column(name, np.array(cells, "T"), rows, locale=locale) for name, cells in named]
        del lines, columns, named
        yield FileTable(strings, header.has_names, repeated=header.repeated)


def _are_texts(records: list[Record], start: Start, sample: list[str], request: Request) -> bool:
    """Whether the lines are prose and no table. Prose has a space after its commas, and may hold a column's name."""
    if request.reading.has_header or (start.has_found and not any(map("".join, records[: start.at]))):
        return False
    is_regular = start.is_wide and start.fit >= 0.9
    return not (is_regular and (start.has_found or (start.at == 0 and not re.search(r"[,;] ", sample[0][:1000]))))


def _separator_score(start: Start, separator: str, records: list[Record]) -> tuple[bool, bool, Start]:
    """Rank a separator. Decimal commas can be as regular as one, but a tab or semicolon in every row is no accident."""
    is_regular = start.is_wide and (start.fit >= 0.95 or len(records) == 1)
    return start.has_found, not start.has_found and is_regular and separator in "\t;", start


def _dialect(sample: list[str], request: Request) -> tuple[Start, str, list[Record]]:
    """The separator that explains the sample best, with the start of the table and the sample's records."""

    def tried(separator: str) -> tuple[Start, str, list[Record]]:
        records: list[Record] = []
        with contextlib.suppress(InputError):  # the sample may end inside a quoted cell
            records.extend(Records(iter(sample), separator, ""))
        if len(records) > 1 and min(map(len, records[:2])) > limits.COLUMNS.maximum:
            raise limits.COLUMNS.error(request.name)
        if request.reading.has_header is not False and _has_row_names(records, separator, is_quoted):
            records[0].insert(0, "")
        return best_start(records, request.expected.keys), separator, records

    is_quoted = sample[0].startswith('"')
    if request.reading.format != "tsv" and _SPACED.fullmatch(sample[0]):
        return tried(" ")
    separators = "\t" if request.reading.format == "tsv" else _SEPARATORS
    present = [separator for separator in separators if any(separator in line for line in sample)]
    absent = [separator for separator in separators if separator not in present]  # any one gives a single column
    choices = (tried(separator) for separator in separators if separator in present + absent[:1])
    best = max(choices, key=lambda choice: _separator_score(*choice))
    # Spaces also separate words, so they count as the separator only between numbers.
    if not present and not best[0].has_found and request.reading.format != "tsv" and _is_of_numbers(sample):
        return tried(" ")
    return best


def _has_row_names(records: list[Record], separator: str, is_quoted: bool) -> bool:
    """Whether, as R writes tables, each row starts with a name that the header has no cell for."""
    rows = [record for record in records[1:] if record]
    if not rows or any(len(row) != len(records[0]) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    is_evident = is_quoted or (separator == "\t" and len(records[0]) > 1)  # or every text may hold a separator
    are_counted = len(records[0]) > 1 and names == [str(at) for at in range(1, len(rows) + 1)] != ["1"]
    return len(set(names)) == len(names) and (is_evident or are_counted)


def _is_of_numbers(sample: list[str]) -> bool:
    """Whether the sample's last lines are mostly numbers between spaces."""
    cells = [cell for line in sample[-10:] for cell in line[:1000].split()]
    return sum(cell[-1].isdigit() for cell in cells) >= max(len(cells) / 2, min(len(sample), 10))


def _tables(rows: Iterator[Record], header: Header, locale: LocaleFormat, request: Request) -> Iterator[FileTable]:
    """Yield the rows as batches of string columns."""
    for batch in _packed(rows, len(header.names), request):
        named = zip(header.names, batch.T, strict=True)
        columns = [Column(name, cells.copy(), range(len(batch)), locale=locale) for name, cells in named]
        yield FileTable(columns, header.has_names, repeated=header.repeated)


def _packed(rows: Iterator[Record], width: int, request: Request) -> Iterator[np.ndarray]:
    """Batches as (n_rows, width) arrays. Wide rows are packed a few at a time: Python's strings are 4 times larger."""
    if (step := max(1, _PIECE_CELLS // width)) >= MIN_ROWS:
        for batch in batched(rows, width, lambda row: len("".join(row))):
            yield np.array(batch, "T").reshape(-1, width)
        return
    max_bytes, pieces = request.expected.fast_path.batch_bytes, []
    count = max(1, (min(MIN_ROWS, max_bytes // 16 // width) if max_bytes else MIN_ROWS) // step)
    for batch in batched(rows, width, max_rows=step):
        pieces.append(np.array(batch, "T").reshape(-1, width))
        if len(pieces) == count or request.is_paused:
            yield np.concatenate(pieces)
            pieces = []
    if pieces:
        yield np.concatenate(pieces)
