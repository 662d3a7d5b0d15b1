"""Writing results in the formats whose cells have types. Only these need Polars, which takes 40 MB."""

import contextlib
import io
import re
from collections.abc import Callable, Iterable
from typing import IO, Any, TypeAlias

import numpy as np
import polars as pl

from manyclass.data.cells import as_text
from manyclass.data.results import Coded, ResultColumn, Results, Typed, texts_in
from manyclass.data.table import Column
from manyclass.utils.errors import InputError, quoted

Tables = Iterable[pl.DataFrame]
_XlsxObject: TypeAlias = Any  # XlsxWriter has no type information

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_EXCEL_DIGITS, _NO_EXCEL = 10**15, "Write .csv or .parquet."


def as_frame(results: Results) -> pl.DataFrame:
    return pl.DataFrame({name: _series(column) for name, column in results.items()})


def _series(column: ResultColumn) -> pl.Series:
    if isinstance(column, Coded):
        return pl.Series([*column.values.tolist(), None]).gather(column.codes)
    if isinstance(column, Typed):
        return pl.Series(values=column.values, dtype=pl.DataType.from_python(column.kind))
    return _kept_series(column) if isinstance(column, Column) else pl.Series(column, nan_to_null=True)


def _kept_series(column: Column) -> pl.Series:
    """Convert a column that is copied from the input, keeping its type where possible."""
    if column.kind in "biufM":
        is_odd_time = column.kind == "M" and np.datetime_data(column.cells.dtype)[0] not in ("D", "ms", "us", "ns")
        cells = column.cells.astype("datetime64[us]") if is_odd_time else column.cells
        return pl.Series(column.name, cells, nan_to_null=True)
    if column.kind == "O":
        with contextlib.suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):  # of mixed types
            series = pl.Series(column.name, column.cells.tolist())
            if not re.search("Binary|Object", str(series.dtype)):  # which JSON cannot hold
                return series
    return pl.Series(column.name, [text or None for text in texts_in(column)], pl.String)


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


WRITERS: dict[str, Callable[[Tables, IO[bytes]], None]] = {
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_excel,
}
