"""The reasons for predictions, in the form that suits the model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from manyclass.compute.distance.nearest import Nearest
from manyclass.compute.distance.points import narrowed
from manyclass.explanations.contributions import strongest
from manyclass.explanations.model_view import ModelView
from manyclass.features.tabular.raw import RawColumns
from manyclass.models.kernel.svm import KernelSVM
from manyclass.models.neighbors.estimator import KNeighbors
from manyclass.models.tree.estimator import DecisionTree
from manyclass.models.tree.rules import conditions


class Neighbour(NamedTuple):
    """A training row, counting from 0. The distance is between features."""

    row: int
    label: Any
    distance: float


@dataclass(frozen=True)
class Explanation:
    """One of the lists is filled, by the kind of model. `features` are words or cells, each with what it adds to the
    prediction's lead in the model's own scores."""

    prediction: Any
    runner_up: Any
    features: list[tuple[str, float]] = field(default_factory=list)
    neighbours: list[Neighbour] = field(default_factory=list)
    path: list[str] = field(default_factory=list)


class Explainer:
    def __init__(self, view: ModelView, skipped_rows: np.ndarray | None) -> None:
        """`skipped_rows` were in the training file, but not among the rows that the model was given."""
        self._subject, self._model = view, view.model
        self._skipped = np.zeros(0, np.int64) if skipped_rows is None else skipped_rows

    def explain(self, matrix: Any, X: Any, contests: np.ndarray, most: int) -> list[Explanation]:
        """`matrix` is what the model makes of `X`; `contests` has the codes of each row's two classes."""
        reasons: Any
        if isinstance(self._model, DecisionTree):
            kind, reasons = "path", self._paths(matrix)
        elif isinstance(self._model, KNeighbors | KernelSVM):
            kind, reasons = "neighbours", self._neighbours(matrix, most)
        else:
            kind, reasons = "features", strongest(self._subject, matrix, X, contests, most)
        names = self._model.classes_[contests].tolist()
        return [Explanation(first, second, **{kind: own}) for (first, second), own in zip(names, reasons, strict=True)]

    @cached_property
    def _columns(self) -> RawColumns:
        features = self._subject.features
        return RawColumns(features) if features else self._model._columns(self._model.n_features_in_)

    def _paths(self, matrix: Any) -> list[list[str]]:
        tree, has_gaps = self._model._tree, self._model._has_gaps
        leaves, places = np.unique(tree.leaves(matrix), return_inverse=True)
        paths = [conditions(tree, leaf, self._columns, has_gaps) for leaf in leaves]
        return [list(paths[place]) for place in places]

    @cached_property
    def _support(self) -> Nearest:
        return Nearest(self._model._machines.vectors.matrix, is_manhattan=False)

    def _neighbours(self, matrix: Any, most: int) -> list[list[Neighbour]]:
        """The rows that voted; or the nearest support vectors, since a kernel model keeps no other rows."""
        model = self._model
        if isinstance(model, KNeighbors):
            points = model._set
            distances, ids = points.search(matrix, min(most, model.n_neighbors_))
            rows, codes = points.rows[points.starts[ids]], points.weights.matrix[ids.ravel()].argmax(axis=1)
        else:
            machines = model._machines
            distances, ids = self._support.to(
                narrowed(matrix, machines.centre, machines.vectors.offsets is not None), most
            )
            rows, codes = machines.support[ids], model._vector_codes[ids]
        rows = rows + np.searchsorted(self._skipped - np.arange(len(self._skipped)), rows, side="right")
        labels = model.classes_[model._present[codes]].reshape(ids.shape)
        return [
            [near for near in map(Neighbour, *of_row) if np.isfinite(near.distance)]
            for of_row in zip(rows.tolist(), labels.tolist(), distances.tolist(), strict=True)
        ]
