"""Workbooks of Excel and LibreOffice. A cell gives its value, not the way that it is shown.

python-calamine gives each cell in its own type, where fastexcel would round the numbers in a column of mixed types.
"""

import contextlib
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import python_calamine as calamine

from manyclass.data.cells import as_text, typed_column
from manyclass.format.archive import opened_zip
from manyclass.io.file_table import FileTable
from manyclass.io.readers.layout.body import Body
from manyclass.io.readers.layout.header import SAMPLE_RECORDS, Record, Start, best_start, detect_locale, header_of
from manyclass.io.readers.request import Request, batched
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed, warn
from manyclass.utils.memory import check_memory

_STATED = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_NO_RESULT = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>[^<]*+</f>(?:<v ?/>|<v></v>|</c>)')
_CELL_BYTES, _FEW_CELLS, _BLOCK_BYTES = 64, 10**7, 2**22


class _Sheet(NamedTuple):
    """A sheet, and where its table starts."""

    cells: calamine.CalamineSheet
    start: Start


def read(request: Request) -> Iterator[FileTable]:
    """Yield the batches of the chosen sheet."""
    with request.seekable() as file, _refusals(request.name):
        _check_workbook(file, request.name)
        sheet = _chosen(calamine.CalamineWorkbook.from_filelike(file), request)
    top, left = sheet.cells.start or (0, 0)
    ranges = sheet.cells.merged_cell_ranges or []
    merged = [(first - top, column - left, last - top) for (first, column), (last, _) in ranges]
    # Where headings are merged downwards, the last of their rows is the one that names every column.
    at = max([sheet.start.at, *(last for first, _, last in merged if first == sheet.start.at and sheet.start.found)])
    sample = _sample(_filled_down(_records(sheet.cells), merged))
    header = header_of(sample, sheet.start._replace(earliness=-min(at, len(sample) - 1)), request)
    records = itertools.islice(_filled_down(_records(sheet.cells), merged), header.first_row, None)
    locale = detect_locale(itertools.islice(_records(sheet.cells), header.first_row, None), request)
    rows = Body(header, request, lambda: "a row far down").rows(records)
    for batch in batched(rows, len(header.names)):
        cells = zip(*batch, strict=True) if batch else [()] * len(header.names)
        columns = [typed_column(name, own, locale) for name, own in zip(header.names, cells, strict=True)]
        yield FileTable(columns, header.has_names, repeated=header.repeated)


@contextlib.contextmanager
def _refusals(name: str) -> Iterator[None]:
    """Turn calamine's errors into input errors."""
    try:
        yield
    except calamine.PasswordError as error:
        raise InputError(f"{name} has a password. Save a copy without one.") from error
    except (calamine.CalamineError, RuntimeError) as error:
        if "limit" in str(error):
            raise limits.SHEET_CELLS.error(name) from error
        raise InputError(f"{name} is not a whole workbook. Copy it again, or save it as CSV.") from error


def _chosen(workbook: calamine.CalamineWorkbook, request: Request) -> _Sheet:
    """The sheet that was asked for, or else the visible one whose header has most of the expected names."""
    known = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in known if sheet.visible == calamine.SheetVisibleEnum.Visible]
    if request.reading.sheet is not None:
        names = [request.chosen_sheet([sheet.name for sheet in known])]
    best: list[_Sheet] = []
    for name in names:
        cells = workbook.get_sheet_by_name(name)
        sheet = _Sheet(cells, best_start(_sample(_records(cells)), request.expected.keys))
        if sheet.start.filled:
            lead = max(map(_sheet_score, [*best, sheet]))
            best = [own for own in (*best, sheet) if _sheet_score(own) == lead]
    if not best:
        raise request.refusal(f"is empty{' in that sheet' * bool(request.reading.sheet)}. It needs rows of data.")
    if len(best) > 1:
        fault = "have the columns that are needed" if best[0].start.found else "hold a table"
        if request.expected.names and not best[0].start.found:
            fault += f", and none has {listed(request.expected.names, 3)}"
        sheets = listed(own.cells.name for own in best)
        raise InputError(f"{request.name}: the sheets {sheets} {fault}. Choose one with --sheet.")
    return best[0]


def _sheet_score(sheet: _Sheet) -> tuple[Any, ...]:
    start = sheet.start
    return start.has_found, start.is_fitting, start.is_full, start.found, start.is_wide


def _records(cells: calamine.CalamineSheet) -> Iterator[list[Any]]:
    """A sheet's rows, from the first that holds anything."""
    return itertools.islice(cells.iter_rows(), cells.start[0], None) if cells.start else iter([])


def _sample(records: Iterator[list[Any]]) -> list[Record]:
    return [list(map(as_text, record)) for record in itertools.islice(records, SAMPLE_RECORDS)]


def _filled_down(records: Iterator[list[Any]], merged: list[tuple[int, int, int]]) -> Iterator[list[Any]]:
    """Yield the records, with a cell that is merged over several rows repeated in each of them."""
    starting: dict[int, list[tuple[int, int]]] = {}
    for first, column, last in merged:
        starting.setdefault(first, []).append((column, last))
    running: list[tuple[int, int, Any]] = []
    for row, record in enumerate(records):
        running = [own for own in running if own[1] >= row]
        for column, _, value in running:
            record[column] = value
        running += [(at, last, record[at]) for at, last in starting.get(row, []) if 0 <= at < len(record)]
        yield record


def _check_workbook(file: IO[bytes], name: str) -> None:
    """Refuse a workbook that would not fit, and warn of formulas without results.

    calamine reports neither: it allocates every cell up to the farthest, and ends the process if it cannot.
    """
    if zipfile.is_zipfile(file):
        archive = opened_zip(file)
        size = sum(entry.file_size for entry in archive.infolist())
        limits.WORKBOOK_BYTES.check(size, name)
        check_memory(3 * size, name, limits.WORKBOOK_BYTES.remedy)
        for sheet in (entry for entry in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry)):
            if _NO_RESULT.search(archive.open(sheet).read(_BLOCK_BYTES)):
                remedy = "Open it in a spreadsheet, and save it."
                warn(f"{name} has formulas without results, which count as empty. {remedy}")
            cells = _cells_spanned(archive.open(sheet))
            limits.SHEET_CELLS.check(cells, name)
            check_memory(_CELL_BYTES * cells, f"A sheet of {cells:,} cells in {name}", limits.SHEET_CELLS.remedy)
    file.seek(0)


def _cells_spanned(sheet: IO[bytes]) -> int:
    """A sheet's width times its height. A large stated size is checked, as it counts cells with only a style."""
    block = sheet.read(_BLOCK_BYTES)
    width, height = _corner(_STATED.findall(block, 0, 2**12))
    if 0 < width * height <= _FEW_CELLS:
        return width * height
    width = height = 0
    while block:
        width, height = map(max, (width, height), _corner(_FILLED.findall(block)))
        block = (more := sheet.read(_BLOCK_BYTES)) and block[-200:] + more
    return width * height


def _corner(cells: Iterable[tuple[bytes, bytes]]) -> tuple[int, int]:
    """The largest column number and row number among cells given as (letters, row)."""
    letters, rows = zip((b"", b"0"), *cells, strict=True)
    last = max(set(letters), key=lambda column: (len(column), column))
    return sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1])), max(map(int, set(rows)))
