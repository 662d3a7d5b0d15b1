"""`manyclass compare`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options.common import Encoder, Json, Label, LabelMapFile, ModelThreads, NoRows, Report
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.utils.errors import InputError
from manyclass.workflows.options import LabelChanges, checked_page


def compare(
    first: Annotated[Path, typer.Argument(metavar="MODEL", help="The baseline, such as the old model.")],
    second: Annotated[Path, typer.Argument(metavar="MODEL", help="The challenger.")],
    data: Data,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit with 1 if the second is significantly worse.")
    ] = False,
    as_json: Json = False,
    label: Label = None,
    label_map: LabelMapFile = None,
    report: Report = None,
    no_rows: NoRows = False,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Test whether a second model beats the first. It says for which classes; without labels, where the two disagree.

    manyclass compare old.model new.model test.csv --fail-if-worse
    """
    from manyclass.cli.comparisons import as_plain, notes_on, say_result
    from manyclass.metrics import Disagreement
    from manyclass.workflows import comparing
    from manyclass.workflows.scoring import ModelFile

    source, changes = Source(data, reading), LabelChanges(label_map)
    page = checked_page(report, no_rows, [first, second, *data, *changes.files])
    with console.showing_progress():
        one, other = (ModelFile.load(path, embeddings, threads, for_prediction=True) for path in (first, second))
        result, names = comparing.compare(one, other, source, label, page, changes), comparing.model_names(one, other)
    if fail_if_worse and isinstance(result, Disagreement):
        raise InputError(f"--fail-if-worse needs labels, and {source} has none. Give labelled rows, or --label.")
    console.note(*notes_on(result, names))
    if as_json:
        print(json.dumps(as_plain(result)))
    else:
        say_result(result, names, str(source))
    if report:
        console.note(f"Wrote {report}.")
    if fail_if_worse and not isinstance(result, Disagreement) and result.is_worse:
        raise typer.Exit(1)
