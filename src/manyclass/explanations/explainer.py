"""The reasons for predictions, in the form that suits the model."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input
from manyclass.explanations.contributions import strongest
from manyclass.explanations.model_view import ModelView
from manyclass.features.tabular.raw import RawColumns


class Neighbour(NamedTuple):
    """A training row, counting from 0. The distance is between features."""

    row: int
    label: Any
    distance: float


@dataclass(frozen=True)
class Explanation:
    """The reasons for one prediction. One of the lists is filled, by the kind of model.

    `features` are words or cells, each with what it adds to the prediction's lead in the model's own scores.
    """

    prediction: Any
    runner_up: Any
    features: list[tuple[str, float]] = field(default_factory=list)
    neighbours: list[Neighbour] = field(default_factory=list)
    path: list[str] = field(default_factory=list)


class Explainer:
    """Explains predictions by a tree's path, by the nearest training rows, or by words and columns."""

    def __init__(self, view: ModelView, skipped_rows: np.ndarray | None) -> None:
        """`skipped_rows` were in the training file, but not among the rows that the model was given."""
        self._view, self._model = view, view.model
        self._columns = RawColumns(view.features) if view.features else None
        self._skipped = np.zeros(0, np.int64) if skipped_rows is None else skipped_rows

    def explain(self, matrix: Matrix, X: Input, contests: np.ndarray, most: int) -> list[Explanation]:
        """Explain each row of `X`, whose features are `matrix`. `contests` has the codes of its two classes."""
        reasons: Any
        if (paths := self._model.decision_paths(matrix, self._columns)) is not None:
            kind, reasons = "path", paths
        elif (examples := self._model.nearest_examples(matrix, most)) is not None:
            kind, reasons = "neighbours", self._neighbours(*examples)
        else:
            kind, reasons = "features", strongest(self._view, matrix, X, contests, most)
        names = self._model.classes_[contests].tolist()
        return [Explanation(first, second, **{kind: own}) for (first, second), own in zip(names, reasons, strict=True)]

    def _neighbours(self, rows: np.ndarray, codes: np.ndarray, distances: np.ndarray) -> list[list[Neighbour]]:
        """The examples with their labels, and their row numbers in the training file."""
        rows = rows + np.searchsorted(self._skipped - np.arange(len(self._skipped)), rows, side="right")
        labels = self._model.classes_[self._model.present_[codes]]
        return [
            [near for near in map(Neighbour, *of_row) if np.isfinite(near.distance)]
            for of_row in zip(rows.tolist(), labels.tolist(), distances.tolist(), strict=True)
        ]
