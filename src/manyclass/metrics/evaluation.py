"""From labels and probabilities to measures, overall and for each class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyclass.core.outcomes import Outcomes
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
    parts, squares, excesses = [], 0.0, np.zeros(1)
    for labels, probabilities, weights in batches:
        true = np.array([code_of.setdefault(label, len(code_of)) for label in labels], np.intp)
        parts.append(Outcomes.of(true, probabilities, weights))
        squares += weights @ squared_errors(probabilities, parts[-1].true_probability)
        excesses = excesses + class_excesses(true, probabilities, weights)
    outcomes, names = Outcomes.joined(parts), list(code_of)
    mistakes = _commonest_mistakes(outcomes, len(names))
    per_class, undefined = class_results(names, outcomes.class_totals(len(names)), mistakes)
    return Evaluation(
        rows=len(outcomes.true),
        accuracy=outcomes.accuracy(),
        macro_f1=outcomes.macro_f1(),
        log_loss=outcomes.log_loss(),
        ece=outcomes.ece(),
        per_class=per_class,
        unknown_labels=names[len(classes) :],
        undefined_classes=[names[code] for code in undefined if code < len(classes)],
        brier_score=float(squares / outcomes.weights.sum()),
        classwise_ece=float(np.abs(excesses).sum() / outcomes.weights.sum() / len(classes)),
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


def _commonest_mistakes(outcomes: Outcomes, n_classes: int) -> dict[int, int]:
    wrong = ~outcomes.correct & (outcomes.weights > 0)
    pairs, pair_of = np.unique(outcomes.true[wrong] * n_classes + outcomes.predicted[wrong], return_inverse=True)
    rarest_first = pairs[np.argsort(np.bincount(pair_of, outcomes.weights[wrong]), kind="stable")]
    return dict(divmod(pair, n_classes) for pair in rarest_first.tolist())
