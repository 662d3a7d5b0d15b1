"""What a check for drift finds."""

from dataclasses import asdict, dataclass, field

from manyclass.decision.estimate import Estimate
from manyclass.utils.errors import counted, listed, quoted

CLASS, VALUE, WORD = "class", "value", "word"


@dataclass(frozen=True)
class Share:
    """The share of the rows that are `what`: `before`, among the model's own rows, and `now`.

    `name` is the class, value or word, if it is about one. It `moved` if the change matters and is beyond noise.
    `before` is None if the model does not know it. For a word that `is_rare`, it is the most that it can have been.
    """

    what: str
    name: str | None
    before: float | None
    now: float
    moved: bool = False
    is_rare: bool = False

    @property
    def label(self) -> str:
        return self.what if self.name is None else f"{self.what} {quoted(self.name)}"


@dataclass(frozen=True)
class ColumnDrift:
    """One column. `changes` are the shares that moved, most first, and `shares` show its whole distribution.

    A text has its `unknown_words`, as the mean fraction of a row's words. `new_values` are the commonest words or
    categories that the model does not know.
    """

    name: str
    type: str
    changes: list[Share]
    shares: list[Share] = field(repr=False)
    unknown_words: Share | None = None
    new_values: list[Share] = field(default_factory=list, repr=False)

    @property
    def moved(self) -> bool:
        return bool(self.changes)


@dataclass(frozen=True)
class Drift:
    """The result of `drift`, whose docstring describes the fields."""

    rows: int
    reference_rows: int
    columns: list[ColumnDrift] = field(repr=False)
    classes: list[Share] = field(repr=False)
    confidence: Share
    unfamiliar: Share
    min_precision: float
    accepted: Share | None
    accuracy: Estimate
    reference_accuracy: float
    notes: list[str]

    @property
    def moved_columns(self) -> list[str]:
        return [column.name for column in self.columns if column.moved]

    @property
    def moved_classes(self) -> list[Share]:
        return [share for share in self.classes if share.moved]

    @property
    def drifted(self) -> bool:
        return bool(self.findings)

    @property
    def findings(self) -> list[str]:
        """What moved, in a few words each."""
        names = self.moved_columns
        found = {
            f"{'column' if len(names) == 1 else counted(len(names), 'column') + ':'} {listed(names, 5)}": bool(names),
            "the classes' shares": bool(self.moved_classes),
            "the model's confidence": self.confidence.moved,
            "the share of unfamiliar rows": self.unfamiliar.moved,
        }
        return [finding for finding, is_found in found.items() if is_found]

    @property
    def verdict(self) -> str:
        return f"Drift that matters, in {'; '.join(self.findings)}." if self.drifted else "No drift that matters."

    @property
    def caveat(self) -> str:
        """The limits of the estimate of accuracy."""
        if self.drifted:
            return (
                "The estimate trusts the model's probabilities, which drift spoils, so the truth is often lower. "
                "To know, label a random few hundred of these rows."
            )
        return (
            "The estimate trusts the model's probabilities. Only labels can show that the right answers have changed."
        )

    def as_dict(self) -> dict[str, object]:
        """All of it as plain values, as for JSON."""
        columns = [{"moved": column.moved} | asdict(column) for column in self.columns]
        accuracy = {name: getattr(self.accuracy, name) for name in ("value", "low", "high")}
        summary = {"drifted": self.drifted, "findings": self.findings, "moved_columns": self.moved_columns}
        return summary | asdict(self) | {"columns": columns, "accuracy": accuracy}
