"""`manyclass evaluate`"""

import json
from typing import Annotated

import typer

from manyclass.cli import console, scale, wishes
from manyclass.cli.options import Encoder, Json, Label, Model, ModelThreads, NoRows, Report, check_report, top_count
from manyclass.cli.reading import DETECTED, Data
from manyclass.compute.permissions import derived_from
from manyclass.core.devices import using_device
from manyclass.files.source import Reading, Source


def evaluate(
    model_path: Model,
    data: Data,
    as_json: Json = False,
    label: Label = None,
    top: Annotated[str, typer.Option(metavar="K", help="Also measure the accuracy of the K likeliest classes.")] = "1",
    min_precision: wishes.MinPrecision = None,
    confidence: wishes.Confidence = None,
    set_coverage: wishes.SetCoverage = None,
    set_kind: wishes.SetKind = None,
    costs: wishes.Costs = None,
    review_cost: wishes.ReviewCost = None,
    out_of_scope: wishes.OutOfScope = None,
    priors: wishes.Priors = None,
    report: Report = None,
    no_rows: NoRows = False,
    device: scale.Device = None,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Measure a model on labelled rows, list its hardest classes, and set what decisions promised beside the result."""
    flags = wishes.Flags(min_precision, confidence, set_coverage, set_kind, costs, review_cost, out_of_scope, priors)
    count = top_count(top)
    with console.showing_progress(), using_device(device), derived_from([model_path, *data]):
        from manyclass.cli.kinds import kind_of
        from manyclass.cli.kinds.kind import Page
        from manyclass.files.scoring import load_table_model

        check_report(report, no_rows, [model_path, *data, *flags.files])
        kind = kind_of(load_table_model(model_path, embeddings, threads), model_path)
        page = Page(report, not no_rows) if report else None
        result = kind.evaluate(Source(data, reading), label, flags, count, page)
    for line in result.notes:
        console.note(line)
    if as_json:
        print(json.dumps(result.measures))
    else:
        result.say()
    if report:
        console.note(f"Wrote {report}.")
