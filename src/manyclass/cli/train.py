"""`manyclass train`"""

import math
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from manyclass.cli import console, settings
from manyclass.cli.evaluate import evaluated, say_evaluation
from manyclass.cli.options import Data, Format, NoRows, Report, Weight, check_report
from manyclass.compute import progress
from manyclass.core.errors import InputError, counted


def train(
    data: Data,
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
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
) -> None:
    """Train a calibrated model on a labelled file."""
    started = time.monotonic()
    with console.showing_progress():
        from manyclass.auto.candidates import REGRESSION, candidates
        from manyclass.auto.classifier import AutoClassifier
        from manyclass.auto.regressor import TableRegression
        from manyclass.features.table_input import name_key
        from manyclass.features.times import times_in
        from manyclass.files.labelled import read_labelled
        from manyclass.files.model_file import save
        from manyclass.files.outputs import check_writable
        from manyclass.files.scoring import check_test_file, regression_errors
        from manyclass.files.streams import blaming
        from manyclass.probability.wishes import Wishes

        params, column_types = settings.parameters(param), settings.column_types(types)
        candidates(estimator, params)
        if estimator == REGRESSION and (class_weight or metric != "accuracy" or budget or time_column):
            raise InputError("--time-column, --budget, --class-weight and --metric are for classes. Leave them out.")
        if estimator == REGRESSION and report:
            raise InputError(
                "--report shows the confusion of classes, so it cannot go with a regression. Leave it out."
            )
        if budget is not None and not 0 < budget < math.inf:
            raise InputError(f"--budget got {budget:g}. Give a number of seconds above zero.")
        check_writable(output, inputs := [data, *([test] if test else [])])
        check_report(report, no_rows, [*inputs, output])

        progress.report(f"Reading {data}")
        rows = read_labelled(data, format, label, ignore or [], weight, group, estimator == REGRESSION, time_column)
        timing = {}
        if rows.times is not None:
            typed = next((name for name in column_types if name_key(name) == name_key(rows.times.name)), "")
            with blaming(data):
                timing["times"] = times_in(rows.times, column_types.pop(typed, None))
        if test:
            check_test_file(test, format, rows, column_types)
        if rows.unlabelled:
            console.note(f"Skipped {counted(rows.unlabelled, 'row')} without a label.")
        pinned = settings.with_typed_reference(params, rows.labels)
        shared: Any = {"params": pinned, "types": column_types or None, "n_jobs": threads, "random_state": seed}
        model: AutoClassifier | TableRegression = TableRegression(**shared)
        if estimator != REGRESSION:
            left = budget and max(budget - (time.monotonic() - started), 1e-3)
            model = AutoClassifier(estimator, metric=metric, budget=left, class_weight=class_weight, **shared)
        with blaming(data):
            model.fit(rows.features, rows.labels, rows.weights, rows.groups, **timing)
        progress.report(f"Saving {output}")
        save(model, output)
    for line in model.notes_:
        console.note(line)
    accuracy = getattr(model, "accuracy_", None)
    estimate = "" if accuracy is None else f" Expect an accuracy of about {accuracy:.1%} on rows like these."
    console.say(f"Saved {output} after {time.monotonic() - started:.1f} s.{estimate}")
    if test:
        with console.showing_progress():
            if isinstance(model, AutoClassifier):
                page = (report, output.name, not no_rows) if report else None
                evaluation: Any = evaluated(model, (test, format, label), Wishes(), None, page)[0]
            else:
                evaluation = regression_errors(model, test, format, label)
        console.say()
        say_evaluation(evaluation, test)
    elif report and isinstance(model, AutoClassifier):
        from manyclass.report.from_files import training_report

        training_report(model, rows.features, not no_rows, output.name, data).save(report)
    if report:
        console.note(f"Wrote {report}.")
