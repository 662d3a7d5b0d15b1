"""Workbooks of Excel and LibreOffice. A cell gives its value, not the way that it is shown."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import python_calamine as calamine

from manyclass.data.cells import as_text, typed_column
from manyclass.io.file_table import FileTable
from manyclass.io.readers import grid
from manyclass.io.readers.customs import customs_of
from manyclass.io.readers.header import SAMPLE_RECORDS, Record, Start, best_start, header_of
from manyclass.io.readers.request import Request
from manyclass.io.readers.workbook_checks import check_workbook
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed


class _Sheet(NamedTuple):
    cells: calamine.CalamineSheet
    start: Start


def read(request: Request) -> Iterator[FileTable]:
    with request.seekable() as file, _refusals(request.name):
        check_workbook(file, request.name)
        sheet = _chosen(calamine.CalamineWorkbook.from_filelike(file), request)
    top, left = sheet.cells.start or (0, 0)
    merged = [
        (first - top, column - left, last - top) for (first, column), (last, _) in sheet.cells.merged_cell_ranges or []
    ]
    # Where headings are merged downwards, the last of their rows is the one that names every column.
    at = max([sheet.start.at, *(last for first, _, last in merged if first == sheet.start.at and sheet.start.found)])
    sample = _sample(_filled_down(_records(sheet.cells), merged))
    header = header_of(sample, sheet.start._replace(earliness=-min(at, len(sample) - 1)), request)
    records = itertools.islice(_filled_down(_records(sheet.cells), merged), header.first_row, None)
    locale = customs_of(itertools.islice(_records(sheet.cells), header.first_row, None), request)
    rows = grid.Body(header, request, lambda: "a row far down").rows(records)
    for batch in grid.batches(rows, len(header.names)):
        cells = zip(*batch, strict=True) if batch else [()] * len(header.names)
        columns = [typed_column(name, own, locale) for name, own in zip(header.names, cells, strict=True)]
        yield FileTable(columns, header.has_names, repeated=header.repeated)


@contextlib.contextmanager
def _refusals(name: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise InputError(f"{name} has a password. Save a copy without one.") from error
    except (calamine.CalamineError, RuntimeError) as error:
        if "limit" in str(error):
            raise limits.SHEET_CELLS.error(name) from error
        raise InputError(f"{name} is not a whole workbook. Copy it again, or save it as CSV.") from error


def _chosen(workbook: calamine.CalamineWorkbook, request: Request) -> _Sheet:
    """The one that was asked for, or else the one whose header has most of the expected names."""
    known = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in known if sheet.visible == calamine.SheetVisibleEnum.Visible]
    if request.reading.sheet is not None:
        names = [request.chosen_sheet([sheet.name for sheet in known])]
    best: list[_Sheet] = []
    for name in names:
        cells = workbook.get_sheet_by_name(name)
        sheet = _Sheet(cells, best_start(_sample(_records(cells)), request.expected.keys))
        if sheet.start.filled:
            lead = max(map(_merit, [*best, sheet]))
            best = [own for own in (*best, sheet) if _merit(own) == lead]
    if not best:
        raise InputError(
            f"{request.name} is empty{' in that sheet' * bool(request.reading.sheet)}. It needs rows of data."
        )
    if len(best) > 1:
        fault = "have the columns that are needed" if best[0].start.found else "hold a table"
        if request.expected.names and not best[0].start.found:
            fault += f", and none has {listed(request.expected.names, 3)}"
        raise InputError(
            f"{request.name}: the sheets {listed(own.cells.name for own in best)} {fault}. Choose one with --sheet."
        )
    return best[0]


def _merit(sheet: _Sheet) -> tuple[Any, ...]:
    start = sheet.start
    return start.has_found, start.is_fitting, start.is_full, start.found, start.is_wide


def _records(cells: calamine.CalamineSheet) -> Iterator[list[Any]]:
    """From the first cell that holds anything."""
    return itertools.islice(cells.iter_rows(), cells.start[0], None) if cells.start else iter([])


def _sample(records: Iterator[list[Any]]) -> list[Record]:
    return [list(map(as_text, record)) for record in itertools.islice(records, SAMPLE_RECORDS)]


def _filled_down(records: Iterator[list[Any]], merged: list[tuple[int, int, int]]) -> Iterator[list[Any]]:
    """A cell that is merged over several rows holds for each of them."""
    starting: dict[int, list[tuple[int, int]]] = {}
    for first, column, last in merged:
        starting.setdefault(first, []).append((column, last))
    running: list[tuple[int, int, Any]] = []
    for row, record in enumerate(records):
        running = [own for own in running if own[1] >= row]
        for column, _, value in running:
            record[column] = value
        running += [
            (column, last, record[column]) for column, last in starting.get(row, []) if 0 <= column < len(record)
        ]
        yield record
