"""`manyclass train`"""

import contextlib
import json
import math
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from manyclass.cli import console
from manyclass.cli.evaluate import say_evaluation
from manyclass.cli.options import Data, Format, Weight
from manyclass.compute import progress
from manyclass.core.errors import InputError, counted, quoted

Repeated = list[str] | None

_ESTIMATORS = (
    "auto, logistic, linear-svm, kernel-svm, neighbors, gaussian-discriminant, decision-tree, naive-bayes, perceptron, "
    "one-vs-all, one-vs-one, output-codes or robust-regression."
)


def train(
    data: Data,
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    estimator: Annotated[str, typer.Option(metavar="NAME", help=_ESTIMATORS)] = "auto",
    param: Annotated[Repeated, typer.Option(metavar="KEY=VALUE", help="Pin a parameter, such as C=10.")] = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Labelled rows to evaluate on afterwards.")] = None,
    ignore: Annotated[Repeated, typer.Option(metavar="COLUMN", help="Leave a column out.")] = None,
    weight: Weight = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Rows to hold out together.")] = None,
    time_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out the latest rows by it.")] = None,
    types: Annotated[
        Repeated,
        typer.Option(
            "--type", metavar="COLUMN=TYPE", help="text, category, number, boolean, date, date-dmy or date-mdy."
        ),
    ] = None,
    metric: Annotated[Literal["accuracy", "macro_f1", "log_loss"], typer.Option(help="What to aim at.")] = "accuracy",
    class_weight: Annotated[Literal["balanced"] | None, typer.Option(help="Give all classes equal weight.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="About how long to take at most.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the folds and solvers.")] = 0,
    format: Format = None,
) -> None:
    """Train a calibrated model on a labelled file."""
    started = time.monotonic()
    with console.showing_progress():
        from manyclass.auto.candidates import REGRESSION, candidates
        from manyclass.auto.classifier import AutoClassifier
        from manyclass.auto.regressor import TableRegression
        from manyclass.features.table_input import name_key, spelled
        from manyclass.features.times import times_in
        from manyclass.files.labelled import read_labelled
        from manyclass.files.model_file import save
        from manyclass.files.outputs import check_writable
        from manyclass.files.scoring import check_test_file, evaluate_file
        from manyclass.files.streams import blaming

        texts = _pairs(param, "--param", "C=10", split=str.partition)
        params = {key: text if key == "reference_class" else _value(text) for key, text in texts.items()}
        column_types = _pairs(types, "--type", "zip=category")
        candidates(estimator, params)
        if estimator == REGRESSION and (class_weight or metric != "accuracy" or budget or time_column):
            raise InputError("--time-column, --budget, --class-weight and --metric are for classes. Leave them out.")
        if budget is not None and not 0 < budget < math.inf:
            raise InputError(f"--budget got {budget:g}. Give a number of seconds above zero.")
        check_writable(output, [data, *([test] if test else [])])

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
        if (reference := params.get("reference_class")) is not None:  # labels from Parquet keep their type
            matches = (cell for cell in rows.labels.cells.tolist() if spelled(cell) == reference)
            params["reference_class"] = next(matches, reference)
        shared: Any = {"params": params or None, "types": column_types or None, "n_jobs": threads, "random_state": seed}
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
            evaluation = evaluate_file(model, test, format, label)
        console.say()
        say_evaluation(evaluation, test)


def _pairs(settings: Repeated, option: str, example: str, split: Any = str.rpartition) -> dict[str, str]:
    pairs = {}
    for setting in settings or []:
        key, _, value = split(setting, "=")
        if not key or not value:
            raise InputError(f"{option} got {quoted(setting)}. It takes a name and a value, as in {option} {example}.")
        pairs[key.strip()] = value.strip()
    return pairs


def _value(text: str) -> Any:
    """A number, JSON, a word such as True, numbers with commas between, or failing those the text itself."""
    if text.lower() == "none":
        return None
    for parse in (
        int,
        float,
        json.loads,
        lambda word: json.loads(word.lower()),
        lambda word: [*map(float, word.split(","))],
    ):
        with contextlib.suppress(ValueError):
            return parse(text)
    return text
