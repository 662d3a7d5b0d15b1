"""Validation for the measures: labels, and a model's output with a column for each class."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from manyclass.compute.sparse import Matrix
from manyclass.core.outcomes import Outcomes
from manyclass.core.targets.multiclass import checked_labels, column_classes
from manyclass.core.validation import sample_weights
from manyclass.utils.errors import InputError, check_known


class Output(NamedTuple):
    """A model's validated output. `true` holds each row's column; a label without one is numbered after the last."""

    labels: list[Any]
    classes: list[Any]
    true: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.true, self.values, self.weights)

    def column(self, label: Hashable) -> int:
        check_known("class", label, self.classes)
        return self.classes.index(label)


def checked_scores(
    y: ArrayLike, scores: ArrayLike, classes: ArrayLike | None, sample_weight: ArrayLike | None, name: str = "scores"
) -> Output:
    """Validate labels and scores. A flat array of scores is for the second of two classes."""
    labels, values = checked_labels(y), np.asarray(scores, np.float64)
    if values.ndim == 1:
        values = np.column_stack([-values if name == "scores" else 1 - values, values])
    check_shape(values, len(labels), name)
    check_finite(values, name)
    names = column_classes(labels, values.shape[1], classes).tolist()
    code_of = {label: code for code, label in enumerate(names)}
    true = np.array([code_of.get(label, len(names)) for label in labels.tolist()], np.intp)
    return Output(labels.tolist(), names, true, values, sample_weights(sample_weight, len(labels)))


def checked_probabilities(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None, sample_weight: ArrayLike | None
) -> Output:
    output = checked_scores(y, probabilities, classes, sample_weight, "probabilities")
    check_probabilities(output.values)
    return output


def codes_in(code_of: dict[Any, int], labels: Iterable[Any]) -> np.ndarray:
    """The code of each label. One that `code_of` lacks is added to it, with the next number."""
    return np.array([code_of.setdefault(label, len(code_of)) for label in labels], np.intp)


def check_shape(values: Matrix, n_rows: int, name: str) -> None:
    if values.ndim != 2 or values.shape[0] != n_rows or 0 in values.shape:
        raise InputError(
            f"{name} has shape {values.shape}. It needs a row for each of the {n_rows} labels, "
            "and a column for each class."
        )


def check_finite(values: np.ndarray, name: str, first_row: int = 0) -> None:
    if not (is_finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"Row {first_row + is_finite.argmin()} of {name} is not finite. Mend or drop it.")


def check_probabilities(values: np.ndarray, may_fall_short: bool = False) -> None:
    excess = values.sum(axis=1) - 1
    if values.min() < 0 or (excess if may_fall_short else np.abs(excess)).max() > 1.01e-3:
        raise InputError("Each row of probabilities must be non-negative and sum to 1. Calibrate raw scores first.")


def codes_of_predictions(predicted: ArrayLike, classes: list[Any], n_rows: int) -> np.ndarray:
    """The column of each predicted label."""
    codes = codes_in({name: code for code, name in enumerate(classes)}, checked_labels(predicted).tolist())
    if len(codes) != n_rows or codes.max() >= len(classes):
        raise InputError(f"predicted must have one of the classes for each of the {n_rows:,} rows.")
    return codes
