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
    """The reasons for one prediction. A tree gives its `path`, and any other model `features`.

    `features` are words or cells, each with what it adds to the prediction's lead in the model's own scores. A
    model that keeps training rows also gives the nearest, as `neighbours`.
    """

    prediction: Any
    runner_up: Any
    features: list[tuple[str, float]] = field(default_factory=list)
    neighbours: list[Neighbour] = field(default_factory=list)
    path: list[str] = field(default_factory=list)


class Explainer:
    """Explains predictions by a tree's path, or by words and cells."""

    def __init__(self, views: list[ModelView], skipped_rows: np.ndarray | None) -> None:
        """`skipped_rows` were in the training file, but not among the rows that the model was given."""
        self._views, self._model, self.kinds = views, views[0].model, {own.model.takes_raw for own in views}
        self._columns = RawColumns(views[0].features) if views[0].features else None
        self._skipped = np.zeros(0, np.int64) if skipped_rows is None else skipped_rows

    def explain(self, matrices: dict[bool, Matrix], X: Input, contests: np.ndarray, most: int) -> list[Explanation]:
        """Explain each row of `X`. `contests` has the codes of its two classes.

        `matrices` has the rows for each of the `kinds`: raw if that is true, and otherwise as features.
        """
        model, matrix, is_alone = self._model, matrices[self._model.takes_raw], len(self._views) == 1
        names = model.classes_[contests].tolist()
        if is_alone and (paths := model.decision_paths(matrix, self._columns)) is not None:
            return [Explanation(first, second, path=path) for (first, second), path in zip(names, paths, strict=True)]
        reasons = strongest([(own, matrices[own.model.takes_raw]) for own in self._views], X, contests, most)
        examples = model.nearest_examples(matrix, most) if is_alone else None
        nearest = [[] for _ in names] if examples is None else self._neighbours(*examples)
        return [
            Explanation(own[0], own[1], cells, near) for own, cells, near in zip(names, reasons, nearest, strict=True)
        ]

    def _neighbours(self, rows: np.ndarray, codes: np.ndarray, distances: np.ndarray) -> list[list[Neighbour]]:
        """The examples with their labels, and their row numbers in the training file."""
        rows = rows + np.searchsorted(self._skipped - np.arange(len(self._skipped)), rows, side="right")
        labels = self._model.classes_[self._model.present_[codes]]
        return [
            [near for near in map(Neighbour, *of_row) if np.isfinite(near.distance)]
            for of_row in zip(rows.tolist(), labels.tolist(), distances.tolist(), strict=True)
        ]
