"""What a policy takes and gives: the scores of some rows, the decisions on them, and their likeliest classes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

ACCEPT, REVIEW, OUT_OF_SCOPE = "accept", "review", "out_of_scope"
_FEW = 8


class Scored(NamedTuple):
    """All that decisions need to know of some rows.

    `is_outside` has a column for each that the model reads, and marks the cells unlike any that were held out.
    `is_shifted` has one for each of the model's shifts. `digests` tell its frequent rows, if it judges any alone.
    """

    probabilities: np.ndarray
    top_score: np.ndarray
    centroid_distance: np.ndarray | None = None
    is_outside: np.ndarray | None = None
    is_shifted: np.ndarray | None = None
    digests: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Decisions:
    """Arrays with an entry for each row. What was not asked for is None.

    prediction, probability : the predicted class, or with costs the cheapest, and its probability.
    decision : "accept", "review" or "out_of_scope".
    probabilities : of all `classes`, under the new `priors` if there are any.
    in_set : rows by classes, True for the members of each conformal set; `sets` lists their labels, likeliest first.
    expected_cost : of the prediction.
    familiarity : the share of held-out rows that looked as strange, or stranger.
    path, path_probability : where classes form a hierarchy, the prediction's path and its probability. With
        `min_precision`, an accepted path stops at the deepest node that can be vouched for.
    codes, nodes : each prediction's place among `classes`, and each path's among the nodes of the hierarchy.
    notes : the thresholds and what they promise, in sentences.
    """

    prediction: np.ndarray
    probability: np.ndarray
    decision: np.ndarray
    probabilities: np.ndarray = field(repr=False)
    classes: np.ndarray = field(repr=False)
    in_set: np.ndarray | None = field(repr=False)
    expected_cost: np.ndarray | None
    familiarity: np.ndarray | None
    priors: np.ndarray | None
    notes: list[str]
    codes: np.ndarray = field(repr=False)
    path: np.ndarray | None = None
    path_probability: np.ndarray | None = None
    nodes: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def sets(self) -> list[list[Any]] | None:
        return None if self.in_set is None else label_sets(self, self.classes)

    def to_pandas(self) -> "pd.DataFrame":
        """A pandas frame, with a column for each field that has one value a row, and `set` for any sets."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def to_polars(self) -> "pl.DataFrame":
        """The same as a Polars frame."""
        import polars as pl

        columns = self._columns().items()
        return pl.DataFrame(
            {name: own.tolist() if getattr(own, "dtype", None) == "O" else own for name, own in columns}
        )

    def _columns(self) -> dict[str, Any]:
        names = "prediction", "probability", "decision", "expected_cost", "familiarity", "path", "path_probability"
        columns = {name: getattr(self, name) for name in names} | {"set": self.sets}
        return {name: own for name, own in columns.items() if own is not None}


def label_sets(decisions: Decisions, names: np.ndarray) -> list[list[Any]]:
    """Each row's conformal set, likeliest first, with these `names` for the classes."""
    assert decisions.in_set is not None
    rows, codes = np.nonzero(decisions.in_set)
    members = names[codes[np.lexsort((-decisions.probabilities[rows, codes], rows))]].tolist()
    ends = decisions.in_set.sum(axis=1).cumsum().tolist()
    return [members[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def top_classes(probabilities: np.ndarray, count: int, first: np.ndarray | None = None) -> np.ndarray:
    """The columns of each row's `count` likeliest classes, after any that must come `first`. Ties go to the earlier."""
    count, remaining, rows = min(count, probabilities.shape[1]), probabilities.copy(), np.arange(len(probabilities))
    if count > _FEW:
        if first is not None:
            remaining[rows, first] = np.inf
        return np.argsort(-remaining, axis=1, kind="stable")[:, :count]
    top, cells, starts = np.empty((len(rows), count), np.intp), remaining.ravel(), rows * remaining.shape[1]
    for rank in range(count):
        top[:, rank] = remaining.argmax(axis=1) if rank or first is None else first
        cells[starts + top[:, rank]] = -np.inf
    return top
