"""Parquet and Arrow, a batch at a time. A record's fields become columns, as in `user.name`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import narwhals as nw
import numpy as np
import polars as pl

from manyclass.compute.spool import Spool
from manyclass.core.errors import InputError, quoted
from manyclass.features.table_input import Column, table_of_frame
from manyclass.files import limits
from manyclass.files.file_table import FileTable, in_batches
from manyclass.files.readers.request import BATCH_ROWS, LEAST_ROWS, Request

_PANDAS_INDEX = "__index_level_"
_BATCH_BYTES, _GROUP_BYTES, _WINDOW_BYTES, _WINDOW_ROWS = 2**23, 2**23, 2**29, 2**17
_JUDGED_COLUMNS, _JUDGED_ROWS = 64, 64


def read(request: Request) -> Iterator[FileTable]:
    kind, customs = str(request.reading.format).capitalize(), request.customs()
    try:
        with request.seekable() as file:
            frame = _scanned(file, request)
            names = frame.collect_schema().names()
            limits.COLUMNS.check(len(names), request.name)
            if not names:
                raise InputError(f"{request.name} has no columns. Write it again.")
            yield from _tables(frame, names, request, customs)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{request.name} is not a whole {kind} file. Copy or write it again.") from error


def _tables(frame: pl.LazyFrame, names: list[str], request: Request, customs: Any) -> Iterator[FileTable]:
    """A window of rows at a time, since Polars' own batches read far ahead. It decodes whole pages, so a window must be
    long; one that is wide too is read some columns at a time, and turned into batches through a temporary file."""
    sizes = _bytes_a_row(frame, names)
    window = int(np.clip(min(_GROUP_BYTES / sizes.max(), _WINDOW_BYTES / sizes.sum()), LEAST_ROWS, _WINDOW_ROWS))
    step = int(np.clip(_BATCH_BYTES / sizes.sum(), min(LEAST_ROWS, _GROUP_BYTES // sizes.max() + 1), BATCH_ROWS))
    ends = np.flatnonzero(np.diff(sizes.cumsum() * window // _GROUP_BYTES)) + 1
    n_rows = frame.select(pl.len()).collect().item()
    for first in range(0, max(n_rows, 1), window):
        rows = frame.slice(first, window)
        if request.expected.holds_all or sizes.sum() * min(window, n_rows) <= 2 * _GROUP_BYTES:
            yield from in_batches(_table(rows.collect(), request, customs), step)
            continue
        with Spool() as spool:
            groups = (rows.select(pl.nth(own.tolist())).collect() for own in np.split(np.arange(len(names)), ends))
            places = [list(map(spool.put, in_batches(_table(group, request, customs), step))) for group in groups]
            for pieces in (list(map(spool.get, own)) for own in zip(*places, strict=True)):
                columns = [replace(column, customs=customs) for piece in pieces for column in piece.columns]
                yield FileTable(columns, has_names=True, aside=sum((piece.aside for piece in pieces), ()))


def _bytes_a_row(frame: pl.LazyFrame, names: list[str]) -> np.ndarray:
    """Of each column. Texts and lists are judged by the first rows."""
    kinds, sizes = frame.collect_schema().dtypes(), np.full(len(names), 8.0)
    varied = [at for at, kind in enumerate(kinds) if kind.is_nested() or kind in (pl.String, pl.Binary)]
    for some in (varied[first : first + _JUDGED_COLUMNS] for first in range(0, len(varied), _JUDGED_COLUMNS)):
        head = frame.select(pl.nth(some)).head(_JUDGED_ROWS).collect()
        sizes[some] = [16 + series.estimated_size() / max(len(series), 1) for series in head]
    return sizes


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
