"""The verbs for several labels a row."""

from dataclasses import asdict
from functools import partial
from typing import Any

from manyclass.cli.kinds.kind import Answers, Kind, Page, Result, Style, say_classes, unknown_notes
from manyclass.cli.options.decision import DecisionFlags
from manyclass.cli.output import console
from manyclass.data.table import Table
from manyclass.decision.options import DecisionOptions
from manyclass.io.labelled import Roles
from manyclass.io.source import Source
from manyclass.metrics.label_sets import RANKS, SetEvaluation
from manyclass.runtime.output import output_columns
from manyclass.utils.errors import counted
from manyclass.workflows.deciding import set_tally
from manyclass.workflows.scoring import fresh_rows


class Sets(Kind):
    def answers(self, batches: Any, flags: DecisionFlags, style: Style) -> Answers:
        from manyclass.workflows.predictions import output_frame

        self.refuse(explain=style.explain, **flags.given)
        columns = ((batch, output_columns(self.model, proba, DecisionOptions(), style.top)) for batch, proba in batches)
        return (
            (batch.columns, output_frame(own, style.typed, style.raw, self.model.label_separator))
            for batch, own in columns
        )

    def evaluate(self, source: Source, label: str | None, flags: DecisionFlags, top: int, page: Page | None) -> Result:
        self.refuse(**flags.given)
        ranks = max(min(top, len(self.model.classes_)), RANKS)
        if page is None:
            tally, names = set_tally(self.model, source, label, ranks)
        else:
            from manyclass.workflows.reports import evaluated_sets

            tally, names, report = evaluated_sets(self.model, source, label, ranks, page.show_rows, self.path.name)
            report.save(page.path)
        evaluation, top = tally.evaluation(names, len(self.model.classes_)), min(top, ranks)
        measures = asdict(evaluation) | {f"precision_at_{top}": tally.precision_at(top)}
        return Result(
            measures, partial(_say, evaluation, measures, str(source)), unknown_notes(evaluation.unknown_labels)
        )

    def calibrate(self, source: Source, label: str | None, roles: Roles, method: str) -> None:
        self.refuse(method=method != "auto")
        rows = fresh_rows(self.model, source, label, roles)
        with source.errors_with_location():
            self.model.calibrate(*rows)

    def report_training(self, features: Table, source: Source, page: Page) -> None:
        from manyclass.workflows.reports import training_sets_report

        training_sets_report(self.model, features, page.show_rows, self.path.name, source).save(page.path)


def _say(evaluation: SetEvaluation, measures: dict[str, Any], name: str) -> None:
    console.say(f"On {counted(evaluation.rows, 'row')} of {name}:")
    lines = [
        ("micro-F1", f"{evaluation.micro_f1:.4f}"),
        ("macro-F1", f"{evaluation.macro_f1:.4f}"),
        *((key.replace("_", " "), f"{value:.2%}") for key, value in measures.items() if key.startswith("precision_at")),
        ("subset accuracy", f"{evaluation.subset_accuracy:.2%}"),
        ("Hamming loss", f"{evaluation.hamming_loss:.3g}"),
        ("log-loss", f"{evaluation.log_loss:.4f}"),
        ("calibration error (ECE)", f"{evaluation.ece:.4f}"),
    ]
    console.say_table(lines, "<>")
    say_classes(evaluation, "label")
