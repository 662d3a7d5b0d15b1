"""A model's predictions for labelled rows, stored in a few numbers a row however many classes there are."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.compute.sparse import as_dense
from manyclass.core.outcomes import LIKELY, Outcomes
from manyclass.core.targets.multiclass import checked_labels, column_classes
from manyclass.core.validation import sample_weights
from manyclass.metrics.inputs import check_finite, check_probabilities, check_shape, codes_in
from manyclass.utils.errors import InputError, listed

_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Predictions:
    """Outcomes, which index `names`: the model's `n_classes` classes, and then any labels that it lacks.

    `likely` holds every probability of at least `LIKELY`. It is None for a model that gave only labels.
    """

    names: list[Any]
    n_classes: int
    outcomes: Outcomes
    likely: sp.csr_array | None

    @classmethod
    def coded(
        cls,
        names: list[Any],
        true: np.ndarray,
        probabilities: np.ndarray,
        weights: np.ndarray,
        predicted: np.ndarray | None = None,
    ) -> Self:
        n_rows, n_classes = probabilities.shape
        rows, columns = np.divmod(np.flatnonzero(probabilities >= LIKELY), n_classes)
        likely = sp.csr_array((probabilities[rows, columns], (rows, columns)), (n_rows, n_classes), np.float32)
        return cls(names, n_classes, Outcomes.of(true, probabilities, weights, predicted), likely)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        outcomes = Outcomes.joined([part.outcomes for part in parts])
        likely = [part.likely for part in parts]
        return cls(parts[-1].names, parts[-1].n_classes, outcomes, sp.vstack(likely, format="csr"))

    def __len__(self) -> int:
        return len(self.outcomes.true)

    def predicting(self, probabilities: np.ndarray, predicted: np.ndarray) -> Self:
        """A copy in which the `predicted` columns of `probabilities` take the place of the likeliest classes."""
        return replace(self, outcomes=Outcomes.of(self.outcomes.true, probabilities, self.outcomes.weights, predicted))

    def renamed(self, name_of: Mapping[Hashable, Hashable]) -> Self:
        """The predictions with these classes renamed. Those that get one name are merged, with their probabilities."""
        if not name_of:
            return self
        code_of: dict[Hashable, int] = {}
        codes, outcomes = codes_in(code_of, [name_of.get(name, name) for name in self.names]), self.outcomes
        n_classes, true, likely = int(codes[: self.n_classes].max()) + 1, codes[outcomes.true], self.likely
        own = outcomes.true_probability
        if likely is not None:
            cells = likely.tocoo()
            is_merged = (codes[cells.col] == true[cells.row]) & (cells.col != outcomes.true[cells.row])
            own = np.minimum(own + np.bincount(cells.row, cells.data * is_merged, len(own)), 1)
            likely = sp.csr_array((cells.data, (cells.row, codes[cells.col])), (len(own), n_classes))
        merged = replace(outcomes, true=true, predicted=codes[outcomes.predicted], true_probability=own)
        return type(self)(list(code_of), n_classes, merged, likely)

    def take(self, rows: np.ndarray) -> Self:
        likely = None if self.likely is None else self.likely[rows]
        return type(self)(self.names, self.n_classes, self.outcomes.take(rows), likely)


class Collector:
    """Gathers `Predictions` a batch at a time."""

    def __init__(self, classes: list[Any]) -> None:
        self._code_of, self._parts = {name: code for code, name in enumerate(classes)}, list[Predictions]()

    def add(
        self,
        labels: list[Any],
        probabilities: np.ndarray,
        weights: np.ndarray | None = None,
        predicted: np.ndarray | None = None,
    ) -> Outcomes:
        true = codes_in(self._code_of, labels)
        part = Predictions.coded([], true, probabilities, np.ones(len(true)) if weights is None else weights, predicted)
        self._parts.append(part)
        return part.outcomes

    def predictions(self) -> Predictions:
        return replace(Predictions.joined(self._parts), names=list(self._code_of))


def checked_predictions(
    y: ArrayLike, predicted: ArrayLike | sp.sparray, classes: ArrayLike | None, sample_weight: ArrayLike | None = None
) -> Predictions:
    """Validate `y` and a label or a row of probabilities for each. A sparse row may leave the unlikely out."""
    labels = checked_labels(y)
    if not len(labels):
        raise InputError("There are no labels. Give at least one row.")
    weights, is_sparse = sample_weights(sample_weight, len(labels)), sp.issparse(predicted)
    values = sp.csr_array(predicted) if is_sparse else np.asarray(predicted)
    if values.ndim == 1 or values.shape[1:] == (1,):
        return _of_labels(labels, checked_labels(predicted), classes, weights)
    check_shape(values, len(labels), "probabilities")
    collector = Collector(column_classes(labels, values.shape[1], classes).tolist())
    step = max(1, _BLOCK_CELLS // values.shape[1])
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        block = as_dense(values[rows])
        block = block if block.dtype == np.float32 else block.astype(np.float64, copy=False)
        check_finite(block, "probabilities", start)
        check_probabilities(block, may_fall_short=is_sparse)
        collector.add(labels[rows].tolist(), block, weights[rows])
    predictions = collector.predictions()
    names, n_classes = predictions.names, predictions.n_classes
    if predictions.outcomes.true.min() >= n_classes and isinstance(names[0], str) != isinstance(names[-1], str):
        raise _type_mismatch(names[n_classes], names[:n_classes])
    return predictions


def _of_labels(labels: np.ndarray, guesses: np.ndarray, classes: ArrayLike | None, weights: np.ndarray) -> Predictions:
    """The predictions of a model that gave only labels."""
    if len(guesses) != len(labels):
        raise InputError(f"There are {len(labels):,} labels but {len(guesses):,} predictions. Give one for each.")
    if isinstance(labels[0], str) != isinstance(guesses[0], str):
        raise _type_mismatch(labels.tolist()[0], np.unique(guesses).tolist())
    names = sorted({*labels.tolist(), *guesses.tolist()}) if classes is None else checked_labels(classes).tolist()
    code_of = {name: code for code, name in enumerate(dict.fromkeys(names))}
    predicted = codes_in(code_of, guesses.tolist())
    n_classes = len(code_of)
    true = codes_in(code_of, labels.tolist())
    outcomes = Outcomes(true, predicted, np.ones(len(true)), (true == predicted).astype(np.float64), weights)
    return Predictions(list(code_of), n_classes, outcomes, None)


def _type_mismatch(label: Hashable, classes: list[Any]) -> InputError:
    return InputError(
        f"The labels, such as {label!r}, are of another type than the classes, which are {listed(classes)} "
        f"of type {type(classes[0]).__name__}. Convert one to the other."
    )
