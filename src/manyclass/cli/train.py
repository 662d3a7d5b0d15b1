"""`manyclass train`"""

import math
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from manyclass.cli import console, settings, structure
from manyclass.cli.options import Data, Format, NoRows, Report, Weight, check_report
from manyclass.cli.wishes import Flags
from manyclass.compute import progress
from manyclass.core.errors import InputError, counted


def train(
    data: Data,
    label: structure.Labels,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    estimator: settings.Estimator = "auto",
    param: settings.Param = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Labelled rows to evaluate on afterwards.")] = None,
    ignore: settings.Ignore = None,
    weight: Weight = None,
    group: settings.Group = None,
    time_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out the latest rows by it.")] = None,
    types: settings.Types = None,
    metric: Annotated[Literal["accuracy", "macro_f1", "log_loss"], typer.Option(help="What to aim at.")] = "accuracy",
    class_weight: Annotated[Literal["balanced"] | None, typer.Option(help="Give all classes equal weight.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="About how long to take at most.")] = None,
    threads: settings.Threads = None,
    seed: settings.Seed = 0,
    format: Format = None,
    report: Report = None,
    no_rows: NoRows = False,
    path_separator: structure.PathSeparator = None,
    taxonomy: structure.Taxonomy = None,
    label_separator: structure.LabelSeparator = None,
    sequence: structure.Sequence = None,
) -> None:
    """Train a calibrated model on a labelled file."""
    started = time.monotonic()
    with console.showing_progress():
        from manyclass.auto.candidates import REGRESSION
        from manyclass.cli.kinds import kind_of
        from manyclass.cli.kinds.kind import Page
        from manyclass.features.table_input import name_key
        from manyclass.features.times import times_in
        from manyclass.files.labelled import read_labelled
        from manyclass.files.model_file import save
        from manyclass.files.outputs import check_writable
        from manyclass.files.scoring import check_test_file
        from manyclass.files.streams import blaming

        params, column_types = settings.parameters(param), settings.column_types(types)
        labels = structure.Structure(
            label, path_separator, taxonomy, label_separator, sequence, estimator == REGRESSION
        )
        shared = {"metric": metric, "class_weight": class_weight, "n_jobs": threads, "random_state": seed}
        model = labels.model(estimator, params=params, types=None, **shared)
        if estimator == REGRESSION and (class_weight or metric != "accuracy" or budget or time_column):
            raise InputError("--time-column, --budget, --class-weight and --metric are for classes. Leave them out.")
        if estimator == REGRESSION and report:
            raise InputError(
                "--report shows the confusion of classes, so it cannot go with a regression. Leave it out."
            )
        if budget is not None and not 0 < budget < math.inf:
            raise InputError(f"--budget got {budget:g}. Give a number of seconds above zero.")
        check_writable(output, inputs := [data, *filter(None, (test, taxonomy))])
        check_report(report, no_rows, [*inputs, output])

        progress.report(f"Reading {data}")
        rows = read_labelled(data, format, labels.label, ignore or [], weight, group, time_column, sequence=sequence)
        timing = {}
        if rows.times is not None:
            typed = next((name for name in column_types if name_key(name) == name_key(rows.times.name)), "")
            with blaming(data):
                timing["times"] = times_in(rows.times, column_types.pop(typed, None))
        if test:
            check_test_file(test, format, rows, column_types)
        if rows.unlabelled:
            console.note(f"Skipped {counted(rows.unlabelled, 'row')} without a label.")
        model.set_params(params=settings.with_typed_reference(params, rows.labels), types=column_types or None)
        if budget:
            model.set_params(budget=max(budget - (time.monotonic() - started), 1e-3))
        with blaming(data):
            labels.fit(model, rows, **timing)
        progress.report(f"Saving {output}")
        save(model, output)
    for line in model.notes_:
        console.note(line)
    kind, page = kind_of(model, output), Page(report, not no_rows) if report else None
    console.say(f"Saved {output} after {time.monotonic() - started:.1f} s.{kind.expectation}")
    if test:
        with console.showing_progress():
            result = kind.evaluate(kind.source(test, format, None), Flags(), 1, page)
        for line in result.notes:
            console.note(line)
        console.say()
        result.say()
    elif page:
        kind.report_training(rows.features, data, page)
    if report:
        console.note(f"Wrote {report}.")
