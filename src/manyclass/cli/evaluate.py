"""`manyclass evaluate`"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyclass.cli import console, wishes
from manyclass.cli.options import (
    Data,
    Format,
    Json,
    Label,
    Model,
    NoRows,
    Report,
    check_report,
    refuse_for_numbers,
    top_count,
)
from manyclass.core.errors import counted, listed

if TYPE_CHECKING:
    from manyclass.metrics import Evaluation
    from manyclass.metrics.delivery import Promise
    from manyclass.metrics.regression import RegressionErrors

_HARDEST = 10
_PROMISES = {
    "precision": "precision of accepted rows",
    "accepted": "share accepted",
    "coverage": "coverage of sets",
    "class_coverage": "mean coverage of a class",
    "set_size": "mean size of a set",
    "false_alarms": "known classes flagged",
    "unknown_flagged": "unknown labels flagged",
    "cost": "mean cost",
}


def evaluate(
    model_path: Model,
    data: Data,
    as_json: Json = False,
    label: Label = None,
    format: Format = None,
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
) -> None:
    """Measure a model on labelled rows, list its hardest classes, and set what decisions promised beside the result."""
    flags = wishes.Flags(min_precision, confidence, set_coverage, set_kind, costs, review_cost, out_of_scope, priors)
    count, promises, notes = top_count(top), dict[str, "Promise"](), list[str]()
    with console.showing_progress():
        from manyclass.auto.classifier import AutoClassifier
        from manyclass.files.scoring import class_names, load_table_model, regression_errors

        check_report(report, no_rows, [model_path, data, *flags.files])
        model = load_table_model(model_path)
        evaluation: Evaluation | RegressionErrors
        rows = data, format, label or model._label_name or "label"
        if isinstance(model, AutoClassifier):
            wished, count = flags.wishes(class_names(model)), min(count, len(model.classes_))
            page = (report, model_path.name, not no_rows) if report else None
            evaluation, promises, notes = evaluated(model, rows, wished, count if count > 1 else None, page)
        else:
            refuse_for_numbers(model_path, top=count != 1, report=report, **flags.given)
            evaluation = regression_errors(model, *rows)
    for line in notes:
        console.note(line)
    if as_json:
        _note_unknown(evaluation)
        decisions = {"decisions": {name: vars(promise) for name, promise in promises.items()}} if promises else {}
        print(json.dumps(dataclasses.asdict(evaluation) | decisions))
    else:
        say_evaluation(evaluation, data)
        _say_promises(promises, count)
    if report:
        console.note(f"Wrote {report}.")


def evaluated(
    model: Any, rows: tuple[str, str | None, str], wished: Any, top: int | None, page: tuple[Path, str, bool] | None
) -> tuple["Evaluation", dict[str, "Promise"], list[str]]:
    """`rows` are a file, its format and its label column. A `page` has a path, a title, and whether it shows rows."""
    from manyclass.files.deciding import evaluate_decisions

    if page is None:
        return evaluate_decisions(model, *rows, wished, top)
    from manyclass.report.from_files import Watcher

    watcher = Watcher(model, show_rows=page[2])
    results = evaluate_decisions(model, *rows, wished, top, watcher.watch)
    watcher.report(page[1], rows[0]).save(page[0])
    return results


def _say_promises(promises: dict[str, "Promise"], top: int) -> None:
    def cell(name: str, value: float | None) -> str:
        return "-" if value is None else f"{value:.3g}" if name in ("set_size", "cost") else f"{value:.2%}"

    names = _PROMISES | {"top_k_accuracy": f"top-{top} accuracy"}
    rows = [
        (names[name], cell(name, promise.promised), cell(name, promise.delivered), f"{promise.rows:,}")
        for name, promise in promises.items()
    ]
    if rows:
        console.say()
        console.say("Decisions:")
        console.say_table([("", "promised", "delivered", "rows"), *rows], "<>>>")


def _note_unknown(evaluation: "Evaluation | RegressionErrors") -> None:
    if unknown := getattr(evaluation, "unknown_labels", None):
        console.note(
            f"Warning: {counted(len(unknown), 'label')} unknown to the model, counted as errors: {listed(unknown)}."
        )


def say_evaluation(evaluation: "Evaluation | RegressionErrors", name: str) -> None:
    from manyclass.metrics.regression import RegressionErrors

    _note_unknown(evaluation)
    console.say(f"On {counted(evaluation.rows, 'row')} of {name}:")
    if isinstance(evaluation, RegressionErrors):
        errors = {key: value for key, value in vars(evaluation).items() if key != "rows" and value is not None}
        console.say_table([(key.replace("_", " "), f"{value:.4g}") for key, value in errors.items()], "<>")
    else:
        _say_classes(evaluation)


def _say_classes(evaluation: "Evaluation") -> None:
    measures = [
        ("accuracy", f"{evaluation.accuracy:.2%}"),
        ("macro-F1", f"{evaluation.macro_f1:.4f}"),
        ("log-loss", f"{evaluation.log_loss:.4f}"),
        ("Brier score", f"{evaluation.brier_score:.4f}"),
        ("calibration error (ECE)", f"{evaluation.ece:.4f}"),
        ("class-wise ECE", f"{evaluation.classwise_ece:.4f}"),
    ]
    console.say_table(measures, "<>")
    if undefined := evaluation.undefined_classes:
        console.say(
            f"Macro-F1 skips {counted(len(undefined), 'class')} neither present nor predicted: {listed(undefined)}."
        )
    hardest = [
        (
            console.short(result.label),
            f"{result.support:,.0f}",
            "-" if result.precision is None else f"{result.precision:.2f}",
            f"{result.recall:.2f}",
            f"{result.f1:.2f}",
            "" if result.mistaken_for is None else console.short(result.mistaken_for),
        )
        for result in evaluation.per_class[:_HARDEST]
        if result.f1 < 1
    ]
    if hardest:
        console.say()
        console.say("Hardest classes:")
        console.say_table([("class", "rows", "precision", "recall", "F1", "most often taken for"), *hardest], "<>>>><")
