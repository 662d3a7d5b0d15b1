"""Arguments that several verbs share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from manyclass.utils.errors import InputError, quoted

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by `train`.")]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="Default: the label column of training.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="The rows' weights.")]
Keep = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column to the output.")]
RawCells = Annotated[bool, typer.Option("--raw-cells", help="Keep even cells that a spreadsheet would run.")]
TableOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help=".csv, .tsv, .parquet, .jsonl or .xlsx. Default: print CSV."),
]
Encoder = Annotated[
    str | None,
    typer.Option(
        "--embeddings", metavar="NAME|FOLDER", help="The model's encoder, if it is not where training had it."
    ),
]
ModelThreads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: as in training.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Write a page that shows the confusions.")]
NoRows = Annotated[bool, typer.Option("--no-rows", help="Leave the rows, and words from them, out of the report.")]


def top_count(top: str) -> int:
    if top != "all" and not (top.isdecimal() and int(top) > 0):
        raise InputError(f"--top got {quoted(top)}. Give a number from 1 up, or all.")
    return sys.maxsize if top == "all" else int(top)


def check_report(report: Path | None, no_rows: bool, others: list[str | Path]) -> None:
    """`others` are the command's other files, read or written."""
    from manyclass.io.outputs import PAGE, check_writable

    if report is None:
        if no_rows:
            raise InputError("--no-rows leaves the rows out of a --report. Give that too.")
        return
    if report == Path("-"):
        raise InputError("--report needs the name of a file, such as report.html.")
    check_writable(report, PAGE, others)
    if any(report.resolve() == Path(other).resolve() for other in others):
        raise InputError(
            f"Cannot write the report to {report}: the command has another use for it. Choose another name."
        )
