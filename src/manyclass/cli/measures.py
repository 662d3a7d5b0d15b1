"""The measures of `evaluate`, printed for people."""

from typing import Any

from manyclass.cli import console
from manyclass.metrics.delivery import Promise
from manyclass.metrics.evaluation import Evaluation
from manyclass.metrics.label_sets import SetEvaluation
from manyclass.utils.errors import counted, listed
from manyclass.workflows.evaluating import Measures

_HARDEST = 10
_PROMISES = {
    "precision": "precision of accepted rows",
    "label_precision": "precision of accepted labels",
    "label_recall": "true labels accepted",
    "accepted": "share accepted",
    "coverage": "coverage of sets",
    "class_coverage": "mean coverage of a class",
    "set_size": "mean size of a set",
    "false_alarms": "known classes flagged",
    "unknown_flagged": "unknown labels flagged",
    "cost": "mean cost",
}


def say_measures(measures: Measures, source: object) -> None:
    evaluation, more = measures.evaluation, measures.more
    of_sequences = f", in {counted(more['sequences'], 'sequence')}," if "sequences" in more else ""
    console.say(f"On {counted(evaluation.rows, 'row')}{of_sequences} of {source}:")
    if isinstance(evaluation, Evaluation):
        console.say_table(_class_lines(evaluation, more), "<>")
        _say_hardest(evaluation, "class")
        depths = more.get("by_depth", [])
        rows = [(str(own["depth"]), f"{own['answered']:.2%}", f"{own['precision']:.2%}") for own in depths]
        console.say_section("Precision against depth:", rows, ">>>", ("depth", "rows answered", "precision"))
        _say_promises(measures.promises, measures.top)
    elif isinstance(evaluation, SetEvaluation):
        console.say_table(_set_lines(evaluation, vars(evaluation) | more), "<>")
        _say_hardest(evaluation, "label")
        _say_promises(measures.promises, measures.top)
    else:
        errors = {key: value for key, value in vars(evaluation).items() if key != "rows" and value is not None}
        console.say_table([(key.replace("_", " "), f"{value:.4g}") for key, value in errors.items()], "<>")


def _class_lines(evaluation: Evaluation, structure: dict[str, Any]) -> list[tuple[str, str]]:
    added = ((key.replace("_", " ").replace("f1", "F1"), value) for key, value in structure.items())
    ordered = {"mean absolute error": evaluation.mean_absolute_error, "weighted kappa": evaluation.weighted_kappa}
    return [
        ("accuracy", f"{evaluation.accuracy:.2%}"),
        *((key, f"{value:.2%}") for key, value in added if isinstance(value, float)),
        ("balanced accuracy", f"{evaluation.balanced_accuracy:.2%}"),
        ("macro-F1", f"{evaluation.macro_f1:.4f}"),
        *((name, f"{value:.4f}") for name, value in ordered.items() if value is not None),
        ("log-loss", f"{evaluation.log_loss:.4f}"),
        ("Brier score", f"{evaluation.brier_score:.4f}"),
        ("calibration error (ECE)", f"{evaluation.ece:.4f}"),
        ("class-wise ECE", f"{evaluation.classwise_ece:.4f}"),
    ]


def _set_lines(evaluation: SetEvaluation, measures: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        ("micro-F1", f"{evaluation.micro_f1:.4f}"),
        ("macro-F1", f"{evaluation.macro_f1:.4f}"),
        *((key.replace("_", " "), f"{value:.2%}") for key, value in measures.items() if key.startswith("precision_at")),
        ("subset accuracy", f"{evaluation.subset_accuracy:.2%}"),
        ("Hamming loss", f"{evaluation.hamming_loss:.3g}"),
        ("log-loss", f"{evaluation.log_loss:.4f}"),
        ("calibration error (ECE)", f"{evaluation.ece:.4f}"),
    ]


def _say_hardest(evaluation: Evaluation | SetEvaluation, noun: str) -> None:
    """Print the classes that macro-F1 skips, and the hardest."""
    if undefined := evaluation.undefined_classes:
        console.say(
            f"Macro-F1 skips {counted(len(undefined), noun)} neither present nor predicted: {listed(undefined)}."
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
    header = noun, "rows", "precision", "recall", "F1", "most often taken for"
    console.say_section(f"Hardest {counted(2, noun).removeprefix('2 ')}:", hardest, "<>>>><", header)


def _say_promises(promises: dict[str, Promise], top: int) -> None:
    def cell(name: str, value: float | None) -> str:
        return "-" if value is None else f"{value:.3g}" if name in ("set_size", "cost") else f"{value:.2%}"

    names = _PROMISES | {"top_k_accuracy": f"top-{top} accuracy"}
    rows = [
        (names[name], cell(name, promise.promised), cell(name, promise.delivered), f"{promise.rows:,}")
        for name, promise in promises.items()
    ]
    console.say_section("Decisions:", rows, "<>>>", ("", "promised", "delivered", "rows"))
