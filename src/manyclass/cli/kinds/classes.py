"""The verbs for one class a row, whether or not the classes lie in a tree, or the rows in sequences."""

from dataclasses import asdict
from typing import Any

from manyclass.cli.kinds.kind import Answers, Kind, Page, Result, Style, say_classes, unknown_notes
from manyclass.cli.options.decision import DecisionFlags
from manyclass.cli.output import console
from manyclass.data.table import Table, format_cell
from manyclass.io.labelled import Roles
from manyclass.io.source import Source
from manyclass.metrics import Evaluation
from manyclass.metrics.delivery import Promise
from manyclass.runtime.output import output_columns, output_labels, ranked_classes
from manyclass.utils.errors import counted, listed, warn
from manyclass.workflows.deciding import decided, evaluate_decisions, fresh_classes
from manyclass.workflows.matching.labels import class_names

_REASONS = 5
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


class Classes(Kind):
    def answers(self, batches: Any, flags: DecisionFlags, style: Style) -> Answers:
        from manyclass.workflows.predictions import SET_SEPARATOR, explanation_columns, output_frame

        model, options = self.model, flags.wishes(class_names(self.model))
        names = map(format_cell, output_labels(model).tolist())
        if options.set_coverage and (unclear := [name for name in names if SET_SEPARATOR in name]):
            warn(f'The column "set" has {SET_SEPARATOR} between its labels, and so do these within: {listed(unclear)}.')
        explainer = model.explainer() if style.explain else None
        rows = (((kept, features if style.explain else None), scored) for (kept, features, _), scored in batches)
        policy, decisions = decided(model, options, rows)
        for line in policy.notes:
            console.note(line)
        for (kept, features), batch in decisions:
            table = output_frame(output_columns(model, batch, options, style.top), style.typed, style.raw)
            if explainer:
                found = model.explain_contests(features, ranked_classes(batch, 2), _REASONS, explainer)
                table = table.hstack(explanation_columns(found, style.typed or style.raw))
            yield kept, table

    def evaluate(self, source: Source, label: str | None, flags: DecisionFlags, top: int, page: Page | None) -> Result:
        top = min(top, len(self.model.classes_))
        asked = source, label, flags.wishes(class_names(self.model)), top if top > 1 else None
        if page is None:
            evaluation, structure, promises, notes = evaluate_decisions(self.model, *asked)
        else:
            from manyclass.workflows.reports import Watcher

            watcher = Watcher(self.model, page.show_rows)
            evaluation, structure, promises, notes = evaluate_decisions(self.model, *asked, watcher.watch)
            watcher.report(self.path.name, source, structure).save(page.path)

        def say() -> None:
            _say_measures(evaluation, structure, str(source))
            say_classes(evaluation, "class")
            _say_depths(structure.get("by_depth", []))
            _say_promises(promises, top)

        decisions = {"decisions": {name: vars(promise) for name, promise in promises.items()}} if promises else {}
        return Result(asdict(evaluation) | structure | decisions, say, notes + unknown_notes(evaluation.unknown_labels))

    def calibrate(self, source: Source, label: str | None, roles: Roles, method: str) -> None:
        features, labels, weights, groups = fresh_classes(self.model, source, label, roles)
        with source.errors_with_location():
            self.model.calibrate(features, labels, weights, method, groups=groups)

    def report_training(self, features: Table, source: Source, page: Page) -> None:
        from manyclass.workflows.reports import training_report

        training_report(self.model, features, page.show_rows, self.path.name, source).save(page.path)


def _say_measures(evaluation: Evaluation, structure: dict[str, Any], name: str) -> None:
    of_sequences = f", in {counted(structure['sequences'], 'sequence')}," if "sequences" in structure else ""
    console.say(f"On {counted(evaluation.rows, 'row')}{of_sequences} of {name}:")
    added = ((key.replace("_", " ").replace("f1", "F1"), value) for key, value in structure.items())
    measures = [
        ("accuracy", f"{evaluation.accuracy:.2%}"),
        *((key, f"{value:.2%}") for key, value in added if isinstance(value, float)),
        ("macro-F1", f"{evaluation.macro_f1:.4f}"),
        ("log-loss", f"{evaluation.log_loss:.4f}"),
        ("Brier score", f"{evaluation.brier_score:.4f}"),
        ("calibration error (ECE)", f"{evaluation.ece:.4f}"),
        ("class-wise ECE", f"{evaluation.classwise_ece:.4f}"),
    ]
    console.say_table(measures, "<>")


def _say_depths(depths: list[dict[str, Any]]) -> None:
    if depths:
        rows = [(str(own["depth"]), f"{own['answered']:.2%}", f"{own['precision']:.2%}") for own in depths]
        console.say()
        console.say("Precision against depth:")
        console.say_table([("depth", "rows answered", "precision"), *rows], ">>>")


def _say_promises(promises: dict[str, Promise], top: int) -> None:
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
