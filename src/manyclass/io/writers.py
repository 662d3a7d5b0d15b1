"""Writing batches of results to a file, whose name picks the format."""

import contextlib
import gzip
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from manyclass.data.results import Coded, ResultColumn, Results, Typed, texts_in
from manyclass.data.table import format_cell
from manyclass.utils.arrays import sorted_distinct
from manyclass.utils.atomic import replacing
from manyclass.utils.errors import InputError

_TYPED = (".parquet", ".jsonl", ".ndjson", ".json", ".xlsx")
_UNWRITTEN = (".xls", ".xlsm", ".ods", ".npy", ".npz", ".arff", ".arrow", ".feather", ".zip", ".bz2", ".xz", ".zst")
_FORMULA = re.compile(r"(?=[\t\r]|\s*+[=+\-@])(?!\s*+[+-]?[\d.,]*+(?:[eE][+-]?\d++)?%?\s*+\Z)")  # and no number


def _suffix(output: Path | None) -> str:
    return "" if output is None else Path(output.name.lower().removesuffix(".gz")).suffix


def check_table_name(output: Path | None) -> None:
    """Refuse a name that promises a format which cannot be written."""
    if (suffix := _suffix(output)) in _UNWRITTEN:
        raise InputError(f"Cannot write {suffix} files. End the name with .csv, .tsv, .parquet, .jsonl or .xlsx.")


def escaped(text: str) -> str:
    """The text, after an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    """The text as it was before `escaped`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def write_results(batches: Iterable[Results], output: Path | None, shown: Callable[[str], str] = escaped) -> None:
    """Write the batches to `output`, which is replaced only once it is whole. None is standard output.

    In CSV, each text is written as it is `shown`.
    """
    check_table_name(output)
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output and output.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile(filename="", mode="wb", fileobj=file))
        if (suffix := _suffix(output)) in _TYPED:
            from manyclass.io.typed_writers import WRITERS, as_frame

            WRITERS[suffix](map(as_frame, batches), file)
        else:
            _write_delimited(batches, file, "\t" if suffix == ".tsv" else ",", shown)


def _write_delimited(batches: Iterable[Results], file: IO[bytes], separator: str, shown: Callable[[str], str]) -> None:
    """Write CSV. The `csv` module would look for quotes in every row's label, which takes twice as long."""
    needs_quotes = re.compile(f'[{separator}"\r\n]').search

    def field(text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text := shown(text)) else text

    for number, results in enumerate(batches):
        rows = zip(*(_fields(column, field) for column in results.values()), strict=True)
        header = [] if number else [separator.join(map(field, results))]
        file.write("\n".join([*header, *map(separator.join, rows), ""]).encode(errors="replace"))
        file.flush()


def _fields(column: ResultColumn, field: Callable[[str], str]) -> list[str]:
    """A column's cells as they stand in the file. Probabilities get six significant digits."""
    if isinstance(column, Coded):
        used, labels = sorted_distinct(column.codes[column.codes >= 0]), np.full(len(column.values) + 1, "", object)
        labels[used] = [field(format_cell(own)) for own in column.values[used].tolist()]
        return labels[column.codes].tolist()
    if isinstance(column, np.ndarray):
        return ("%.6g " * len(column) % tuple(column.tolist())).replace("nan", "").split(" ")[:-1]
    cells = column.values if isinstance(column, Typed) else texts_in(column)
    return ["" if cell is None else field(str(cell)) for cell in cells]
