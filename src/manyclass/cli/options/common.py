"""Arguments that several verbs share."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from manyclass.utils.errors import InputError, quoted

Repeated = list[str] | None
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by `train`.")]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="The label column. Default: as in training.")]
LabelMapFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Merge, rename or drop classes: a table of from and to.")
]
CorrectionFiles = Annotated[
    Repeated, typer.Option(metavar="FILE", help="Relabel rows, by an edited output of `audit`.")
]
PathSeparator = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Hierarchical labels: paths, with this between levels.")
]
Taxonomy = Annotated[str | None, typer.Option(metavar="FILE", help="Hierarchical labels: a table of child and parent.")]
LabelSeparator = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Multi-label: a row's labels are joined by this.")
]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of sample weights.")]
Keep = Annotated[Repeated, typer.Option(metavar="COLUMN", help="Copy a column to the output.")]
RawCells = Annotated[bool, typer.Option("--raw-cells", help="Do not escape cells that look like formulas.")]
TableOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help=".csv, .tsv, .parquet, .jsonl or .xlsx. Default: print CSV."),
]
Encoder = Annotated[
    str | None,
    typer.Option("--embeddings", metavar="NAME|FOLDER", help="Where the model's encoder is, if it has moved."),
]
ModelThreads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads to use. Default: as in training.")]
Top = Annotated[str, typer.Option(metavar="K|all", help="Give each row's K most probable classes.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Report = Annotated[
    Path | None, typer.Option(metavar="PAGE.html", help="Write an HTML report, with the confusion matrix.")
]
NoRows = Annotated[bool, typer.Option("--no-rows", help="Leave the rows, and words from them, out of the report.")]


def top_count(top: str) -> int:
    if top != "all" and not (top.isdecimal() and int(top) > 0):
        raise InputError(f"--top got {quoted(top)}. Give a number from 1 up, or all.")
    return sys.maxsize if top == "all" else int(top)


def with_flag_groups(verb: Callable[..., None]) -> Callable[..., None]:
    """The verb as Typer is to see it: each parameter `Annotated[Record, build]` becomes the parameters of `build`."""
    groups, shown = {}, list[inspect.Parameter]()
    for name, parameter in inspect.signature(verb).parameters.items():
        if inspect.isfunction(build := getattr(parameter.annotation, "__metadata__", [None])[0]):
            groups[name] = build, (flags := inspect.signature(build).parameters)
            shown += flags.values()
        else:
            shown.append(parameter)

    @functools.wraps(verb)
    def command(**given: object) -> None:
        records = {name: build(**{flag: given.pop(flag) for flag in flags}) for name, (build, flags) in groups.items()}
        verb(**given, **records)

    command.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return command
