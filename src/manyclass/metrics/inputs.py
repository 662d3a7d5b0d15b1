"""The door for measures: labels, and a model's output with a column for each class."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.core.errors import InputError, quoted, suggestion
from manyclass.core.inputs import sample_weights
from manyclass.core.outcomes import Outcomes
from manyclass.core.target import checked_labels, column_classes


class Output(NamedTuple):
    """`true` holds each row's column; a label that has none is numbered after the last."""

    labels: list[Any]
    classes: list[Any]
    true: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.true, self.values, self.weights)

    def column(self, label: Any) -> int:
        if label not in self.classes:
            raise InputError(f"There is no class {quoted(label)}. {suggestion(str(label), map(str, self.classes))}")
        return self.classes.index(label)


def checked_scores(y: Any, scores: Any, classes: Any, sample_weight: Any, name: str = "scores") -> Output:
    """A flat array is for two classes, and speaks of the second."""
    labels, values = checked_labels(y), np.asarray(scores, np.float64)
    if values.ndim == 1:
        values = np.column_stack([(name != "scores") - values, values])
    if values.ndim != 2 or len(values) != len(labels) or not values.size:
        raise InputError(
            f"{name} has shape {values.shape}. It needs a row for each of the {len(labels)} labels, "
            "and a column for each class."
        )
    if not np.isfinite(values).all():
        raise InputError(f"Row {np.isfinite(values).all(axis=1).argmin()} of {name} is not finite. Mend or drop it.")
    names = column_classes(labels, values.shape[1], classes).tolist()
    code_of = {label: code for code, label in enumerate(names)}
    true = np.array([code_of.get(label, len(names)) for label in labels.tolist()], np.intp)
    return Output(labels.tolist(), names, true, values, sample_weights(sample_weight, len(labels)))


def checked_probabilities(y: Any, probabilities: Any, classes: Any, sample_weight: Any) -> Output:
    output = checked_scores(y, probabilities, classes, sample_weight, "probabilities")
    if not ((output.values >= 0).all() and np.allclose(output.values.sum(axis=1), 1, atol=1e-3)):
        raise InputError("Each row of probabilities must be non-negative and sum to 1. Calibrate raw scores first.")
    return output
