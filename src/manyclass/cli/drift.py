"""`manyclass drift`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options import scale
from manyclass.cli.options.common import Encoder, Json, Model, ModelThreads, NoRows
from manyclass.cli.options.decision import fraction_option
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.utils.devices import using_device
from manyclass.utils.errors import counted, listed, quoted
from manyclass.workflows.options import checked_page

if TYPE_CHECKING:
    from manyclass.runtime.drift.result import ColumnDrift, Drift, Share

_DRIFTED = 1  # the exit status
_MAX_COLUMNS, _MAX_A_COLUMN, _MAX_CLASSES, _MAX_STEADY_CLASSES = 20, 5, 10, 3


def drift(
    model_path: Model,
    data: Data,
    as_json: Json = False,
    min_precision: Annotated[
        float | None, fraction_option(help="Report the fraction of rows accepted at this precision. Default: 0.95.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="Write an HTML report of what drifted.")
    ] = None,
    no_rows: NoRows = False,
    device: scale.Device = None,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Check new, unlabelled rows for drift. The exit status is 1 if they differ from the training rows enough to
    matter.

    manyclass drift tickets.model this-week.csv --report drift.html
    """
    from manyclass.workflows import drifting
    from manyclass.workflows.scoring import ModelFile

    source, page = Source(data, reading), checked_page(report, no_rows, [model_path, *data])
    with console.showing_progress(), using_device(device):
        saved = ModelFile.load(model_path, embeddings, threads, for_prediction=True)
        found = drifting.drift(saved, source, min_precision, page)
    console.note(*found.notes)
    if as_json:
        print(json.dumps(found.as_dict()))
    else:
        _say_drift(found, source)
    if report:
        console.note(f"Wrote {report}.")
    if found.drifted:
        raise typer.Exit(_DRIFTED)


def _sizes(share: "Share") -> tuple[str, str]:
    return "" if share.before is None else f"{'<= ' * share.is_rare}{share.before:.1%}", f"{share.now:.1%}"


def _line(label: str, share: "Share") -> tuple[str, ...]:
    return console.short(label), *_sizes(share), "moved" * share.moved


def _say_drift(found: "Drift", source: Source) -> None:
    console.say(f"Set {counted(found.rows, 'row')} of {source} beside {found.reference_rows:,} of the model's own.")
    console.say(found.verdict)
    moved = [column for column in found.columns if column.moved]
    changes = [
        (console.short(column.name) * (rank == 0), console.short(share.label), *_sizes(share))
        for column in moved[:_MAX_COLUMNS]
        for rank, share in enumerate(column.changes[:_MAX_A_COLUMN])
    ]
    which = f"The {_MAX_COLUMNS} columns that moved most" if len(moved) > _MAX_COLUMNS else "Columns that moved"
    console.say_section(f"{which}:", changes, "<<>>", ("column", "share", "before", "now"))
    _say_unknowns([own for own in found.columns if own.unknown_words or own.new_values][:_MAX_COLUMNS])

    classes = found.moved_classes[:_MAX_CLASSES] or found.classes[:_MAX_STEADY_CLASSES]
    heading = "Classes that moved" if found.moved_classes else "No class moved. The largest changes"
    if len(found.moved_classes) > _MAX_CLASSES:
        heading = f"{len(found.moved_classes):,} classes moved, and these the most"
    lines = [(console.short(own.what if own.name is None else own.name), *_sizes(own)) for own in classes]
    console.say_section(f"{heading}:", lines, "<>>", ("class", "before", "now"))

    answers = [_line(own.what, own) for own in (found.confidence, found.unfamiliar)]
    if found.accepted:
        answers.append(_line(f"accepted at {100 * found.min_precision:g}% precision", found.accepted))
    answers.append(("accuracy, estimated", f"{found.reference_accuracy:.1%}", f"{found.accuracy.value:.1%}", ""))
    console.say_section("Predictions:", answers, "<>><", ("", "before", "now", ""))
    console.say()
    console.say(f"Expect an accuracy of about {found.accuracy}.")
    console.say(found.caveat)


def _say_unknowns(columns: "list[ColumnDrift]") -> None:
    """A line for each column on its unknown words or categories."""
    if columns:
        console.say()
    for column in columns:
        commonest = listed([own.name for own in column.new_values[:_MAX_A_COLUMN]])
        if (unknown := column.unknown_words) is None:
            console.say(f"New values in {quoted(column.name)}: {commonest}.")
            continue
        before = "" if unknown.before is None else f", and were {unknown.before:.1%}"
        examples = f" The commonest: {commonest}." if commonest else ""
        console.say(f"Unknown words are {unknown.now:.1%} of those in {quoted(column.name)}{before}.{examples}")
