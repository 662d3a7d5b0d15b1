"""The verbs for a regression."""

from typing import Any

from manyclass.cli.kinds.kind import Answers, Kind, Page, Result, Style
from manyclass.cli.options.decision import DecisionFlags
from manyclass.cli.output import console
from manyclass.io.source import Source
from manyclass.utils.errors import counted
from manyclass.workflows.scoring import regression_errors


class Numbers(Kind):
    def answers(self, batches: Any, flags: DecisionFlags, style: Style) -> Answers:
        import polars as pl

        self.refuse(top=style.top != 1, explain=style.explain, **flags.given)
        return ((batch.columns, pl.DataFrame({"prediction": numbers})) for batch, numbers in batches)

    def evaluate(self, source: Source, label: str | None, flags: DecisionFlags, top: int, page: Page | None) -> Result:
        self.refuse(top=top != 1, report=page, **flags.given)
        errors = vars(regression_errors(self.model, source, label))

        def say() -> None:
            console.say(f"On {counted(errors['rows'], 'row')} of {source}:")
            shown = {key: value for key, value in errors.items() if key != "rows" and value is not None}
            console.say_table([(key.replace("_", " "), f"{value:.4g}") for key, value in shown.items()], "<>")

        return Result(errors, say, [])
