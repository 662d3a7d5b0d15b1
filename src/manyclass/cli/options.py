"""Arguments that several verbs share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from manyclass.core.errors import InputError, quoted

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by `train`.")]
DATA_HELP = "A CSV, TSV or Parquet file, perhaps compressed; - is standard input."
Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="Default: the label column of training.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="The rows' weights.")]
Format = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="csv, tsv, parquet, or lines (one text a line). Default: detected."),
]


def top_count(top: str) -> int:
    if top != "all" and not (top.isdecimal() and int(top) > 0):
        raise InputError(f"--top got {quoted(top)}. Give a number from 1 up, or all.")
    return sys.maxsize if top == "all" else int(top)


def check_ranks_nothing(top: int, model_path: Path) -> None:
    if top != 1:
        raise InputError(f"--top ranks classes, but {model_path} predicts a number. Leave it out.")
