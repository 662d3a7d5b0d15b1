"""`manyclass evaluate`"""

import json
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options import scale
from manyclass.cli.options.common import (
    Encoder,
    Json,
    Label,
    LabelMapFile,
    Model,
    ModelThreads,
    NoRows,
    Report,
    top_count,
)
from manyclass.cli.options.decision import Decisions
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.utils.devices import using_device
from manyclass.workflows.options import NO_DECISIONS, LabelChanges, checked_page


def evaluate(
    model_path: Model,
    data: Data,
    as_json: Json = False,
    label: Label = None,
    label_map: LabelMapFile = None,
    top: Annotated[str, typer.Option(metavar="K", help="Also measure the top-K accuracy.")] = "1",
    decisions: Decisions = NO_DECISIONS,
    report: Report = None,
    no_rows: NoRows = False,
    device: scale.Device = None,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Measure a model on labelled rows. It lists the hardest classes, and checks any decision's promise against the
    result.

    manyclass evaluate tickets.model test.csv
    manyclass evaluate tickets.model test.csv --min-precision 0.98 --report page.html
    """
    from manyclass.cli.measures import say_measures
    from manyclass.workflows import evaluating
    from manyclass.workflows.scoring import ModelFile

    count, source, changes = top_count(top), Source(data, reading), LabelChanges(label_map)
    page = checked_page(report, no_rows, [model_path, *data, *decisions.files, *changes.files])
    with console.showing_progress(), using_device(device):
        saved = ModelFile.load(model_path, embeddings, threads, for_prediction=page is None)
        measures = evaluating.evaluate(saved, source, label, decisions, count, page, changes)
    console.note(*measures.notes)
    if as_json:
        print(json.dumps(measures.as_dict()))
    else:
        say_measures(measures, source)
    if report:
        console.note(f"Wrote {report}.")
