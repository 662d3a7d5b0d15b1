"""`manyclass evaluate`"""

import json
from typing import Annotated

import typer

from manyclass.cli.options import decision, scale
from manyclass.cli.options.common import (
    Encoder,
    Json,
    Label,
    Model,
    ModelThreads,
    NoRows,
    Report,
    check_report,
    top_count,
)
from manyclass.cli.options.reading import DETECTED, Data
from manyclass.cli.output import console
from manyclass.io.source import ReadOptions, Source
from manyclass.utils.devices import using_device
from manyclass.utils.permissions import derived_from


def evaluate(
    model_path: Model,
    data: Data,
    as_json: Json = False,
    label: Label = None,
    top: Annotated[str, typer.Option(metavar="K", help="Also measure the accuracy of the K likeliest classes.")] = "1",
    min_precision: decision.MinPrecision = None,
    confidence: decision.Confidence = None,
    set_coverage: decision.SetCoverage = None,
    set_kind: decision.SetKind = None,
    costs: decision.Costs = None,
    review_cost: decision.ReviewCost = None,
    out_of_scope: decision.OutOfScope = None,
    priors: decision.Priors = None,
    report: Report = None,
    no_rows: NoRows = False,
    device: scale.Device = None,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: ReadOptions = DETECTED,
) -> None:
    """Measure a model on labelled rows, list its hardest classes, and set what decisions promised beside the result."""
    flags = decision.DecisionFlags(
        min_precision, confidence, set_coverage, set_kind, costs, review_cost, out_of_scope, priors
    )
    count = top_count(top)
    with console.showing_progress(), using_device(device), derived_from([model_path, *data]):
        from manyclass.cli.kinds import kind_of
        from manyclass.cli.kinds.kind import Page
        from manyclass.runtime.persistence import load_pipeline

        check_report(report, no_rows, [model_path, *data, *flags.files])
        kind = kind_of(load_pipeline(model_path, embeddings, threads), model_path)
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
