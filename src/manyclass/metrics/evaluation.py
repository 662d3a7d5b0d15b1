"""From labels and probabilities to measures, overall and for each class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyclass.core.outcomes import Outcomes, bin_excesses, macro_f1
from manyclass.metrics.class_tally import ClassTally
from manyclass.metrics.inputs import checked_probabilities
from manyclass.metrics.measures import class_excesses, squared_errors


@dataclass(frozen=True)
class ClassResult:
    """`support` is the weight of the class's rows. Precision is None if it was never predicted."""

    label: Any
    support: float
    precision: float | None
    recall: float
    f1: float
    mistaken_for: Any


@dataclass(frozen=True)
class Evaluation:
    """`per_class` holds the classes that have rows, lowest F1 first.

    `unknown_labels` are not among the model's classes: their rows count as errors, with probability 1e-15.
    `undefined_classes` were neither present nor predicted, and `macro_f1` skips them.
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


def evaluate(y: Any, probabilities: Any, classes: Any = None, sample_weight: Any = None) -> Evaluation:
    """Measure `probabilities`, whose columns follow `classes` in the order given, against the labels `y`.

    >>> result = evaluate(["b", "a"], [[0.9, 0.1], [0.1, 0.9]], classes=["b", "a"])
    >>> result.accuracy, round(result.log_loss, 3), round(result.ece, 3)
    (1.0, 0.105, 0.1)
    """
    output = checked_probabilities(y, probabilities, classes, sample_weight)
    return evaluate_batches([(output.labels, output.values, output.weights)], output.classes)


def evaluate_batches(batches: Iterable[tuple[list[Any], np.ndarray, np.ndarray]], classes: list[Any]) -> Evaluation:
    """The same for batches of labels, probabilities and weights, of which only one is held at a time."""
    code_of = {name: code for code, name in enumerate(classes)}
    n_rows, tally, sums, of_top, excesses = 0, ClassTally(), np.zeros(2), np.zeros(1), np.zeros(1)
    for labels, probabilities, weights in batches:
        true = np.array([code_of.setdefault(label, len(code_of)) for label in labels], np.intp)
        outcomes, n_rows = Outcomes.of(true, probabilities, weights), n_rows + len(true)
        tally.add(outcomes.class_totals(len(code_of)), outcomes)
        sums += weights @ outcomes.losses(), weights @ squared_errors(probabilities, outcomes.true_probability)
        of_top = of_top + bin_excesses(outcomes.confidence, outcomes.correct, weights)
        excesses = excesses + class_excesses(true, probabilities, weights)
    names, (weight, _, hits) = list(code_of), tally.totals.sum(axis=1)
    per_class, undefined = class_results(names, tuple(tally.totals), tally.commonest_mistakes(last_of_equals=True))
    return Evaluation(
        rows=n_rows,
        accuracy=float(hits / weight),
        macro_f1=macro_f1(*tally.totals),
        log_loss=float(sums[0] / weight),
        ece=float(np.abs(of_top).sum() / weight),
        per_class=per_class,
        unknown_labels=names[len(classes) :],
        undefined_classes=[names[code] for code in undefined if code < len(classes)],
        brier_score=float(sums[1] / weight),
        classwise_ece=float(np.abs(excesses).sum() / weight / len(classes)),
    )


def class_results(
    names: list[Any], totals: tuple[np.ndarray, ...], mistakes: dict[int, int]
) -> tuple[list[ClassResult], list[int]]:
    """Of the classes that have rows, lowest F1 first; and the codes of those neither present nor predicted."""
    actual, predicted, hits = (own.tolist() for own in totals)
    results = [
        ClassResult(
            label=name,
            support=actual[code],
            precision=hits[code] / predicted[code] if predicted[code] else None,
            recall=hits[code] / actual[code],
            f1=2 * hits[code] / (actual[code] + predicted[code]),
            mistaken_for=names[mistakes[code]] if code in mistakes else None,
        )
        for code, name in enumerate(names)
        if actual[code]
    ]
    undefined = [code for code in range(len(names)) if not actual[code] + predicted[code]]
    return sorted(results, key=lambda result: (result.f1, -result.support)), undefined
