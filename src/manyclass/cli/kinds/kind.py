"""What every kind of label answers to."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from manyclass.cli.options.decision import DecisionFlags
from manyclass.cli.output import console
from manyclass.data.table import Table
from manyclass.decision.estimate import expectation
from manyclass.io.labelled import Roles
from manyclass.io.source import Source
from manyclass.utils.errors import InputError, counted, listed

_HARDEST = 10

Answers = Iterator[tuple[list[Any], Any]]


class Page(NamedTuple):
    path: Path
    show_rows: bool


class Style(NamedTuple):
    """Of the table of predictions."""

    top: int
    typed: bool
    raw: bool
    explain: bool


class Result(NamedTuple):
    """`measures` are for JSON; `say` prints them for people."""

    measures: dict[str, Any]
    say: Callable[[], None]
    notes: list[str]


@dataclass(frozen=True)
class Kind:
    model: Any
    path: Path

    def refuse(self, **is_given: object) -> None:
        for flag in (name for name, value in is_given.items() if value):
            use = (
                "ranks classes" if flag == "top" else "is for classes" + ", one a row" * hasattr(self.model, "classes_")
            )
            raise InputError(
                f"--{flag.replace('_', '-')} {use}, but {self.path} predicts {self.model.predicts}. Leave it out."
            )

    @property
    def expectation(self) -> str:
        estimates = getattr(self.model, "estimates_", None)
        return f" {expectation(estimates)}" if estimates else ""

    def answers(self, batches: Any, flags: DecisionFlags, style: Style) -> Answers:
        """For each batch of `scored_batches`, the columns to keep and a Polars frame of results."""
        raise NotImplementedError

    def answers_or_blanks(self, batches: Any, flags: DecisionFlags, style: Style) -> Answers:
        """A row whose image cannot be read keeps its place, without a prediction."""
        from manyclass.workflows.predictions import blanked

        waiting: deque[Any] = deque()

        def noted() -> Iterator[Any]:
            for batch, output in batches:
                waiting.append(batch.unusable)
                yield batch, output

        return ((kept, blanked(table, waiting.popleft())) for kept, table in self.answers(noted(), flags, style))

    def evaluate(self, source: Source, label: str | None, flags: DecisionFlags, top: int, page: Page | None) -> Result:
        raise NotImplementedError

    def calibrate(self, source: Source, label: str | None, roles: Roles, method: str) -> None:
        raise InputError(f"{self.path} predicts {self.model.predicts}, so it has no probabilities to calibrate.")

    def report_training(self, features: Table, source: Source, page: Page) -> None:
        raise NotImplementedError


def unknown_notes(unknown: list[Any]) -> list[str]:
    warning = f"Warning: {counted(len(unknown), 'label')} unknown to the model, counted as errors: {listed(unknown)}."
    return [warning] * bool(unknown)


def say_classes(evaluation: Any, noun: str) -> None:
    """Those that macro-F1 skips, and the hardest."""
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
    if hardest:
        console.say()
        console.say(f"Hardest {counted(2, noun).removeprefix('2 ')}:")
        console.say_table([(noun, "rows", "precision", "recall", "F1", "most often taken for"), *hardest], "<>>>><")
