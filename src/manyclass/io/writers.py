"""Writing batches of results to a file, whose name picks the format."""

import contextlib
import gzip
import io
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from manyclass.data.cells import as_text
from manyclass.utils.atomic import replacing
from manyclass.utils.errors import InputError, quoted

Tables = Iterable[pl.DataFrame]
_XlsxObject: TypeAlias = Any  # XlsxWriter has no type information

_UNWRITTEN = (".xls", ".xlsm", ".ods", ".npy", ".npz", ".arff", ".arrow", ".feather", ".zip", ".bz2", ".xz", ".zst")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_EXCEL_DIGITS, _NO_EXCEL = 10**15, "Write .csv or .parquet."


def _suffix(output: Path | None) -> str:
    return "" if output is None else Path(output.name.lower().removesuffix(".gz")).suffix


def is_typed(output: Path | None) -> bool:
    """Whether the format tells text from numbers and formulas."""
    return _suffix(output) in _TYPED


def check_table_name(output: Path | None) -> None:
    """Refuse a name that promises a format which cannot be written."""
    if (suffix := _suffix(output)) in _UNWRITTEN:
        raise InputError(f"Cannot write {suffix} files. End the name with .csv, .tsv, .parquet, .jsonl or .xlsx.")


def write_tables(tables: Tables, output: Path | None) -> None:
    """Write the batches to `output`, which is replaced only once it is whole. None is standard output."""
    check_table_name(output)
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output and output.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile(filename="", mode="wb", fileobj=file))
        if writer := _TYPED.get(_suffix(output)):
            writer(tables, file)
            return
        for number, table in enumerate(tables):
            separator = "\t" if _suffix(output) == ".tsv" else ","
            file.write(table.write_csv(include_header=number == 0, separator=separator).encode())
            file.flush()


def _write_parquet(tables: Tables, file: IO[bytes]) -> None:
    """Write Parquet. A column whose type changes between batches, other than among numbers, becomes text."""
    frames = list(tables)
    kinds = ({kind for kind in own if kind != pl.Null} for own in zip(*(frame.dtypes for frame in frames), strict=True))
    named = zip(frames[0].columns, kinds, strict=True)
    mixed = [name for name, own in named if len(own) > 1 and not all(kind.is_numeric() for kind in own)]
    frames = [frame.with_columns(_as_strings(frame[name]) for name in mixed) for frame in frames]
    pl.concat(frames, how="vertical_relaxed").write_parquet(whole := io.BytesIO())  # so a full disk is an OSError
    file.write(whole.getbuffer())


def _as_strings(column: pl.Series) -> pl.Series:
    return pl.Series(column.name, [None if cell is None else as_text(cell) for cell in column.to_list()], pl.String)


def _write_json_lines(tables: Tables, file: IO[bytes]) -> None:
    for table in tables:
        file.write(table.write_ndjson().encode())


def _write_json(tables: Tables, file: IO[bytes]) -> None:
    file.write(b"[")
    for number, table in enumerate(table for table in tables if len(table)):
        file.write(b"," * bool(number) + table.write_json()[1:-1].encode())
    file.write(b"]\n")


def _write_excel(tables: Tables, file: IO[bytes]) -> None:
    """Write a workbook, each cell by its type: XlsxWriter would take some texts for formulas and links."""
    import xlsxwriter

    # In memory, because its temporary files would outlive a kill.
    workbook = xlsxwriter.Workbook(whole := io.BytesIO(), {"in_memory": True})
    sheet, done = workbook.add_worksheet("results"), 0
    sheet.freeze_panes(1, 0)
    for table in tables:
        if done + len(table) > _SHEET_ROWS or table.width > _SHEET_COLUMNS:
            raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. {_NO_EXCEL}")
        for place, column in enumerate(table):
            sheet.write_string(0, place, column.name)
            write, cells = _excel_cells(column, sheet, workbook)
            for row, cell in enumerate(cells, done + 1):
                if cell is not None and write(row, place, cell):
                    raise InputError(
                        f"Column {quoted(column.name)} has over {_CELL_CHARACTERS:,} characters in row {row}, "
                        f"which a cell of Excel cannot hold. {_NO_EXCEL}"
                    )
        done += len(table)
    workbook.close()
    file.write(whole.getbuffer())


def _excel_cells(column: pl.Series, sheet: _XlsxObject, workbook: _XlsxObject) -> tuple[Callable[..., int], list[Any]]:
    """A writer for the column's type, and its cells. What Excel cannot hold, such as a long id, becomes text."""
    kind, known = column.dtype, column.drop_nulls()
    if kind == pl.Boolean:
        return sheet.write_boolean, column.to_list()
    if kind.is_numeric() and (known.is_finite() if kind.is_float() else known.cast(float).abs() < _EXCEL_DIGITS).all():
        return sheet.write_number, column.to_list()
    if kind in (pl.Date, pl.Datetime) and known.dt.year().is_between(1901, 9999).all():
        style = workbook.add_format({"num_format": "yyyy-mm-dd" + " hh:mm:ss" * (kind != pl.Date)})
        return lambda *cell: sheet.write_datetime(*cell, style), column.to_list()
    return sheet.write_string, _as_strings(column).to_list()


_TYPED: dict[str, Callable[[Tables, IO[bytes]], None]] = {
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_excel,
}
