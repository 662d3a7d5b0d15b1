"""From labels and probabilities to measures, overall and for each class; and the errors of a regression."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.core.outcomes import Outcomes, balanced_accuracy, bin_excesses, macro_f1
from manyclass.decision.order import ClassOrder, ordered_measures
from manyclass.metrics.inputs import checked_probabilities, codes_in, codes_of_predictions
from manyclass.metrics.measures import class_excesses, squared_errors

Batch = tuple[list[Any], np.ndarray, np.ndarray, np.ndarray | None]  # labels, probabilities, weights, predicted columns


@dataclass(frozen=True)
class ClassResult:
    """How one class fared.

    Attributes
    ----------
    label : the class.
    support : the weight of its rows.
    precision, recall, f1 : its measures. Precision is None if it was never predicted.
    mistaken_for : the class that it was most often taken for, or None.
    """

    label: Hashable
    support: float
    precision: float | None
    recall: float
    f1: float
    mistaken_for: Hashable


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    rows : how many were measured.
    accuracy, macro_f1, balanced_accuracy : of each row's predicted class. The last is the mean recall of the classes.
    mean_absolute_error, weighted_kappa : None unless the classes have an order. The error is in their numbers, or in
        steps of a listed order. Kappa is Cohen's, with quadratic weights on ranks. Both skip unknown labels.
    log_loss, ece, brier_score, classwise_ece : as the functions of those names give them.
    per_class : the `label`, `support`, `precision`, `recall`, `f1` and `mistaken_for` of each class that has rows,
        lowest F1 first.
    unknown_labels : those that are not among the model's classes. Their rows count as errors, with probability 1e-15.
    undefined_classes : those that were neither present nor predicted. `macro_f1` skips them.
    """

    rows: int
    accuracy: float
    macro_f1: float
    log_loss: float
    ece: float
    per_class: list[ClassResult]
    unknown_labels: list[Any]
    undefined_classes: list[Any]
    brier_score: float = np.nan
    classwise_ece: float = np.nan
    balanced_accuracy: float = np.nan
    mean_absolute_error: float | None = None
    weighted_kappa: float | None = None


def evaluate(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    predicted: ArrayLike | None = None,
    order: str | Sequence[object] | None = None,
) -> Evaluation:
    """Measures a model's probabilities against the true labels, overall and for each class, as an `Evaluation`.

    Parameters
    ----------
    y : the true label of each row. One that has no column counts as an error, with probability 1e-15.
    probabilities : rows by classes, each row summing to 1. A flat array is for the second of two classes.
    classes : the label of each column. By default the labels in sorted order; or the columns' numbers, if every label
        is one of those.
    sample_weight : a weight for each row, of zero or more. By default all are 1.
    predicted : the label that was predicted for each row, if that is not the likeliest.
    order : the classes from the lowest up, or "numeric", if they have an order.

    Examples
    --------
    >>> result = evaluate(["b", "a"], [[0.9, 0.1], [0.1, 0.9]], classes=["b", "a"])
    >>> result.accuracy, round(result.log_loss, 3), round(result.ece, 3)
    (1.0, 0.105, 0.1)
    """
    output = checked_probabilities(y, probabilities, classes, sample_weight)
    codes = None if predicted is None else codes_of_predictions(predicted, output.classes, len(output.labels))
    ranked = None if order is None else ClassOrder.of(order, np.array(output.classes, object))
    return evaluate_batches([(output.labels, output.values, output.weights, codes)], output.classes, ranked)


def evaluate_batches(batches: Iterable[Batch], classes: list[Any], order: ClassOrder | None = None) -> Evaluation:
    """`evaluate` for batches, of which only one is held at a time."""
    code_of = {name: code for code, name in enumerate(classes)}
    counts, n_rows, losses, squares = ClassAccumulator(), 0, 0.0, 0.0
    top_excesses, excesses = np.zeros(1), np.zeros(1)  # of each bin; the first batch gives them their length
    ordered_sums = np.zeros(1)
    for labels, probabilities, weights, predicted in batches:
        true = codes_in(code_of, labels)
        outcomes = Outcomes.of(true, probabilities, weights, predicted)
        ordered_sums = ordered_sums + (0 if order is None else order.measured(outcomes).sums())
        n_rows += len(true)
        counts.add(outcomes.class_totals(len(code_of)), outcomes)
        losses += weights @ outcomes.losses()
        squares += weights @ squared_errors(probabilities, outcomes.true_probability)
        top_excesses = top_excesses + bin_excesses(outcomes.confidence, outcomes.correct, weights)
        excesses = excesses + class_excesses(true, probabilities, weights)
    names = list(code_of)
    weight, _, hits = counts.totals.sum(axis=1)
    per_class, undefined = counts.results(names, last_of_equals=True)
    return Evaluation(
        rows=n_rows,
        accuracy=float(hits / weight),
        macro_f1=macro_f1(*counts.totals),
        log_loss=float(losses / weight),
        ece=float(np.abs(top_excesses).sum() / weight),
        per_class=per_class,
        unknown_labels=names[len(classes) :],
        undefined_classes=[names[code] for code in undefined if code < len(classes)],
        brier_score=float(squares / weight),
        classwise_ece=float(np.abs(excesses).sum() / weight / len(classes)),
        balanced_accuracy=balanced_accuracy(*counts.totals),
        **({} if order is None else ordered_measures(ordered_sums)),
    )


class ClassAccumulator:
    """Sums each class's totals and mistakes over batches, of which later ones may know more classes."""

    def __init__(self) -> None:
        self.totals, self._mistakes = np.zeros((3, 0)), sp.csr_array((0, 0))

    def add(self, totals: tuple[np.ndarray, ...], pairs: Outcomes) -> None:
        """Add a batch's `class_totals`. A pair with a code past them is no mistake of one class for another."""
        size = len(totals[0])
        self.totals = np.pad(self.totals, ((0, 0), (0, size - self.totals.shape[1]))) + np.array(totals)
        is_wrong = ~pairs.correct & (pairs.weights > 0) & (np.maximum(pairs.true, pairs.predicted) < size)
        self._mistakes.resize((size, size))
        wrong = pairs.take(is_wrong)
        self._mistakes += sp.csr_array((wrong.weights, (wrong.true, wrong.predicted)), (size, size))

    def results(self, names: list[Any], last_of_equals: bool) -> tuple[list[ClassResult], list[int]]:
        """The classes that have rows, lowest F1 first; and the codes of those neither present nor predicted."""
        cells = self._mistakes.tocoo()
        order = np.lexsort((cells.col if last_of_equals else -cells.col, cells.data))
        commonest = dict(zip(cells.row[order].tolist(), cells.col[order].tolist(), strict=True))
        actual, predicted, hits = self.totals.tolist()
        results = [
            ClassResult(
                label=name,
                support=actual[code],
                precision=hits[code] / predicted[code] if predicted[code] else None,
                recall=hits[code] / actual[code],
                f1=2 * hits[code] / (actual[code] + predicted[code]),
                mistaken_for=names[commonest[code]] if code in commonest else None,
            )
            for code, name in enumerate(names)
            if actual[code]
        ]
        undefined = [code for code in range(len(names)) if not actual[code] + predicted[code]]
        return sorted(results, key=lambda result: (result.f1, -result.support)), undefined


@dataclass(frozen=True)
class RegressionErrors:
    """The errors of a regression. `r2` is None where the true values are all the same."""

    rows: int
    mean_squared_error: float
    mean_absolute_error: float
    median_absolute_error: float
    r2: float | None

    @classmethod
    def of(cls, true: np.ndarray, predicted: np.ndarray) -> Self:
        errors = np.abs(predicted - true)
        squared = float(np.mean(errors**2))
        r2 = 1 - squared / float(true.var()) if np.ptp(true) > 0 else None
        return cls(len(true), squared, float(errors.mean()), float(np.median(errors)), r2)
