"""The held-out rows that promises rest on, for rows like them and for each way in which new rows may differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyclass.decision.summary import HeldOutSummary
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.utils.errors import quoted


class Shift(Serializable):
    """New rows of a kind that is judged apart: with a new group in `column`, or with a date there after `latest`.

    A group is new if it is not among the `known` numbers or digests, or else among the column's categories. `summary`
    has held-out rows of that kind. It is None if none can speak for the rows to come.
    """

    schema = Schema(
        "shift",
        1,
        {
            "column": Value(str),
            "latest": Value(float, nullable=True),
            "known": Array(("float64",), ("groups",), nullable=True),
            "summary": Nested(HeldOutSummary, nullable=True),
        },
    )

    def __init__(self, column: str, latest: float | None = None, known: np.ndarray | None = None) -> None:
        self.column, self.latest, self.known = column, latest, known
        self.summary: HeldOutSummary | None = None

    def judged_by(self, summary: HeldOutSummary | None) -> "Shift":
        shift = Shift(self.column, self.latest, self.known)
        shift.summary = summary
        return shift

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Mark the rows of this kind, given the column's dates, numbers or codes. A missing group is a new one."""
        if self.latest is not None:
            return values > self.latest
        return ~(values >= 0) if self.known is None else ~np.isin(values, self.known)

    @property
    def rows(self) -> str:
        return f"rows with a {'new' if self.latest is None else 'later'} {quoted(self.column)}"


class Evidence(NamedTuple):
    """The held-out summaries. `held_out` counts duplicates once; `traffic`, if rows repeat, as often as they occur.

    A promise must hold for both: duplicates are no further evidence, but a frequent row's errors are frequent too.
    """

    held_out: HeldOutSummary
    traffic: HeldOutSummary | None = None
    shifts: Sequence[Shift] = ()

    @property
    def summaries(self) -> list[HeldOutSummary]:
        return [self.held_out] if self.traffic is None else [self.held_out, self.traffic]
