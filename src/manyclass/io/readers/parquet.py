"""Parquet and Arrow, a batch at a time.

Polars refuses a time zone such as +05:30, which pandas writes, unless an environment variable is set. That holds for
the whole process, so only the command line sets it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import narwhals as nw
import numpy as np
import polars as pl

from manyclass.data.library_frames import table_of_frame
from manyclass.data.table import LocaleFormat
from manyclass.io.file_table import FileTable, in_batches
from manyclass.io.readers.request import BATCH_ROWS, MIN_ROWS, Request
from manyclass.utils import limits
from manyclass.utils.errors import InputError, quoted, shortened
from manyclass.utils.spool import Spool

_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_UNSUPPORTED = re.compile(r"(?i)not (?:yet )?(?:implemented|support)|could not import|Arrow datatype|out-of-range")
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_PANDAS_INDEX = "__index_level_"
_BATCH_BYTES, _GROUP_BYTES, _WINDOW_BYTES, _WINDOW_ROWS = 2**23, 2**23, 2**29, 2**17
_JUDGED_COLUMNS, _JUDGED_ROWS = 64, 64


def read(request: Request) -> Iterator[FileTable]:
    """Yield the file's batches, and turn Polars' errors into input errors."""
    with request.seekable() as file:
        try:
            frame = _scanned(file, request)
            names = frame.collect_schema().names()
            limits.COLUMNS.check(len(names), request.name)
            if not names:
                raise request.refusal("has no columns. Write it again.")
            yield from _tables(_without_unreadable(frame, request), names, request, request.locale())
        except (*_FAULTS, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise _unreadable(error, request) from error


def _unreadable(error: BaseException, request: Request) -> InputError:
    """Translate an error of Polars into an `InputError`."""
    fault = shortened(str(error).partition("\n")[0].rpartition("`Err` value: ")[2], 120)
    if _ANY_ZONE in str(error):
        return request.refusal(f"has a time zone that Polars does not know. Set {_ANY_ZONE}=1, or write UTC.")
    if isinstance(error, pl.exceptions.DuplicateError) or _UNSUPPORTED.search(fault):
        return request.refusal(f"has a column that cannot be read: {fault}. Write it again without that one.")
    return request.refusal(f"is not a whole {str(request.reading.format).capitalize()} file. Copy or write it again.")


def _without_unreadable(frame: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """Empty the columns of types that Polars lacks, such as decimals of 256 bits. Refuses one that is needed."""
    for at, (name, kind) in enumerate(frame.collect_schema().items()):
        if not kind.is_float() and re.search("Decimal|Extension", str(kind)):
            try:
                frame.select(pl.nth(at)).head(1).collect()
            except _FAULTS as error:
                if request.expected.needs(name):
                    raise InputError(
                        f"{request.name}: column {quoted(name)} cannot be read, for its type {kind}. "
                        "Write it as floats or text, or leave it out (--ignore)."
                    ) from error
                frame = frame.with_columns(pl.lit(None, pl.String).alias(name))
    return frame


def _tables(frame: pl.LazyFrame, names: list[str], request: Request, locale: LocaleFormat) -> Iterator[FileTable]:
    """Yield batches from one window of rows at a time, since Polars' own batches read far ahead.

    It decodes whole pages, so a window must be long. A wide one is read some columns at a time, via a temporary file.
    """
    sizes = _bytes_a_row(frame, names)
    window = int(np.clip(min(_GROUP_BYTES / sizes.max(), _WINDOW_BYTES / sizes.sum()), MIN_ROWS, _WINDOW_ROWS))
    step = int(np.clip(_BATCH_BYTES / sizes.sum(), min(MIN_ROWS, _GROUP_BYTES // sizes.max() + 1), BATCH_ROWS))
    ends = np.flatnonzero(np.diff(sizes.cumsum() * window // _GROUP_BYTES)) + 1
    n_rows = frame.select(pl.len()).collect().item()
    for first in range(0, max(n_rows, 1), window):
        rows = frame.slice(first, window)
        if request.expected.holds_all or sizes.sum() * min(window, n_rows) <= 2 * _GROUP_BYTES:
            yield from in_batches(_table(rows.collect(), request, locale), step)
            continue
        with Spool() as spool:
            groups = (rows.select(pl.nth(own.tolist())).collect() for own in np.split(np.arange(len(names)), ends))
            places = [list(map(spool.put, in_batches(_table(group, request, locale), step))) for group in groups]
            for pieces in (list(map(spool.get, own)) for own in zip(*places, strict=True)):
                columns = [replace(column, locale=locale) for piece in pieces for column in piece.columns]
                aside = sum((piece.aside for piece in pieces), ())
                repeated = frozenset(name for piece in pieces for name in piece.repeated)
                yield FileTable(columns, has_names=True, aside=aside, repeated=repeated)


def _bytes_a_row(frame: pl.LazyFrame, names: list[str]) -> np.ndarray:
    """Estimate each column's bytes per row. Texts and lists are judged by the first rows."""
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


def _table(frame: pl.DataFrame, request: Request, locale: LocaleFormat) -> FileTable:
    """A Polars frame as a batch. pandas' unnamed index is set aside."""
    _check_lengths(frame, request)
    table = table_of_frame(nw.from_native(frame))
    columns = [replace(column, locale=locale) for column in table.columns]
    aside = tuple(name for name in frame.columns if name.startswith(_PANDAS_INDEX))
    return FileTable(columns, has_names=True, aside=aside, repeated=table.repeated)


def _check_lengths(frame: pl.DataFrame, request: Request, prefix: str = "") -> None:
    """Refuse a text past the limit of characters, in records too."""
    for name, kind in frame.schema.items():
        if kind == pl.Struct:
            _check_lengths(frame[name].struct.unnest(), request, f"{prefix}{name}.")
        elif kind == pl.String:
            longest: Any = frame[name].str.len_chars().max()
            limits.CHARACTERS.check(longest or 0, f"{request.name}, column {quoted(prefix + name)},")
