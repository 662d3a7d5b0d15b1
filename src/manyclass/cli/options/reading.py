"""The flags that say how to read DATA, which every verb that reads it shares."""

from typing import Annotated, Literal

import typer

from manyclass.io.source import ReadOptions
from manyclass.utils.errors import InputError, quoted

DATA_HELP = "Files or folders of data, perhaps compressed; - is standard input."
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help=DATA_HELP)]
DETECTED = ReadOptions()

_FORMATS = (
    "csv, tsv, excel, json, jsonl, parquet, arrow, numpy, libsvm, fasttext, arff, conll, or lines (one text a line); "
    "for a folder, images or texts. libsvm-0 and libsvm-1 say where its indices start."
)


def _reading(
    format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help=f"{_FORMATS} Default: detected.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="A workbook's sheet. Default: the one with the needed columns.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1250. Default: detected.")
    ] = None,
    header: Annotated[bool | None, typer.Option(help="Whether a row names the columns. Default: detected.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, for ambiguous numbers such as 1,234.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="Day or month first, for ambiguous dates such as 01/02/2025.")
    ] = None,
) -> ReadOptions:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {quoted(encoding)}. Give one such as utf-8, cp1251 or shift_jis."
        ) from None
    return ReadOptions(
        format, encoding, sheet, header, None if decimal is None else decimal == "comma", date_order or ""
    )


Reading = Annotated[ReadOptions, _reading]
