"""Parquet and Arrow, a batch at a time. A record's fields become columns, as in `user.name`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import narwhals as nw
import polars as pl

from manyclass.core.errors import InputError, quoted
from manyclass.features.table_input import Column, table_of_frame
from manyclass.files import limits
from manyclass.files.file_table import FileTable
from manyclass.files.readers.request import BATCH_ROWS, Request

_PANDAS_INDEX = "__index_level_"


def read(request: Request) -> Iterator[FileTable]:
    kind, customs, is_first = str(request.reading.format).capitalize(), request.customs(), True
    try:
        with request.seekable() as file:
            frame = _scanned(file, request)
            limits.COLUMNS.check(len(names := frame.collect_schema().names()), request.name)
            if not names:
                raise InputError(f"{request.name} has no columns. Write it again.")
            for batch in frame.collect_batches(chunk_size=BATCH_ROWS):
                yield _table(batch, request, customs)
                is_first = False
            if is_first:
                yield _table(frame.head(0).collect(), request, customs)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{request.name} is not a whole {kind} file. Copy or write it again.") from error


def _scanned(file: IO[bytes], request: Request) -> pl.LazyFrame:
    if request.reading.format == "parquet":
        return pl.scan_parquet(file)
    return pl.scan_ipc(file) if request.head.startswith(b"ARROW1") else pl.read_ipc_stream(file).lazy()


def _table(frame: pl.DataFrame, request: Request, customs: Any) -> FileTable:
    while records := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(records, separator=".")
    for name in (name for name, kind in frame.schema.items() if kind == pl.String):
        longest: Any = frame[name].str.len_chars().max()
        limits.CHARACTERS.check(longest or 0, f"{request.name}, column {quoted(name)},")
    vectors = {
        series.name: own for series in frame if series.dtype.is_nested() and (own := _vectors(series)) is not None
    }
    others = table_of_frame(nw.from_native(frame.drop(vectors))).columns
    by_name = vectors | {column.name: replace(column, customs=customs) for column in others}
    aside = tuple(name for name in frame.columns if name.startswith(_PANDAS_INDEX))
    return FileTable([by_name[name] for name in frame.columns], has_names=True, aside=aside)


def _vectors(series: pl.Series) -> Column | None:
    """Lists of equally many floats, such as embeddings, as the rows of one array."""
    inner: Any = getattr(series.dtype, "inner", pl.Null())
    if not inner.is_float() or series.null_count() or not len(series):
        return None
    if series.dtype == pl.List:
        if (lengths := series.list.len()).n_unique() > 1 or not lengths[0]:
            return None
        series = series.list.to_array(lengths[0])
    return Column(series.name, series.to_numpy(), range(len(series)), is_nested=True)
