"""Classes that have an order, and how far a prediction falls from the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyclass.core.outcomes import Outcomes
from manyclass.core.targets.class_spelling import ClassNames
from manyclass.data.numbers import parse_numbers
from manyclass.data.table import format_cell
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.errors import InputError, check_known, listed, quoted

NUMERIC = "numeric"


@dataclass(frozen=True)
class OrderedOutcomes(Outcomes):
    """Outcomes with each row's absolute `errors`, and the ranks of its classes. An unknown label has no place."""

    errors: np.ndarray
    true_ranks: np.ndarray
    predicted_ranks: np.ndarray
    placed_weights: np.ndarray

    def sums(self) -> np.ndarray:
        """Weighted sums, which add up over batches: of 1, the errors, both ranks, their squares and their product."""
        true, guessed = self.true_ranks, self.predicted_ranks
        terms = np.ones(len(true)), self.errors, true, guessed, true**2 + guessed**2, true * guessed
        return np.array(terms) @ self.placed_weights

    def mean_absolute_error(self) -> float:
        return ordered_measures(self.sums())["mean_absolute_error"]

    def weighted_kappa(self) -> float:
        return ordered_measures(self.sums())["weighted_kappa"]


def ordered_measures(sums: np.ndarray) -> dict[str, float]:
    """The mean absolute error, and Cohen's kappa with quadratic weights, from `OrderedOutcomes.sums`."""
    _, error, true, guessed, squares, products = (sums / (sums[0] or 1)).tolist()
    by_chance = squares - 2 * true * guessed
    kappa = 1 - (squares - 2 * products) / by_chance if by_chance > 1e-12 else 1.0
    return {"mean_absolute_error": error, "weighted_kappa": kappa}


class ClassOrder(Serializable):
    """Each class's `ranks`, and its `values`, in which errors are measured: its number, or else its rank."""

    schema = Schema("class-order", 1, dict.fromkeys(("ranks", "values"), Array(("float64",), ("classes",))))

    def __init__(self, ranks: np.ndarray, values: np.ndarray) -> None:
        self.ranks, self.values = ranks.astype(np.float64), values.astype(np.float64)

    @classmethod
    def of(cls, order: str | Sequence[object], classes: np.ndarray) -> Self:
        """The order of `classes`: `NUMERIC`, or their names from the lowest up. It may name others too."""
        names = list(map(format_cell, classes.tolist()))
        if isinstance(order, str):
            check_known("order", order, [NUMERIC])
            values = parse_numbers(names, False, is_sure=True)[0]
            if not np.isfinite(values).all():
                word = quoted(names[np.argmin(np.isfinite(values))])
                raise InputError(f"The order is numeric, but the class {word} is no number. List the classes in order.")
            return cls(np.unique(values, return_inverse=True)[1], values)
        spelling = ClassNames(names)
        given = [own if own in names else spelling.canonical(own.strip()) for own in map(format_cell, order)]
        if twice := [own for own in dict.fromkeys(given) if given.count(own) > 1]:
            raise InputError(f"The order names {listed(twice)} twice. Name each class once, from the lowest up.")
        if missing := [own for own in names if own not in given]:
            raise InputError(f"The order lacks {listed(missing)}. Name every class, from the lowest up.")
        return cls(ranks := np.array([given.index(own) for own in names]), ranks)

    def among(self, columns: np.ndarray) -> "ClassOrder":
        return ClassOrder(self.ranks[columns], self.values[columns])

    def measured(self, outcomes: Outcomes) -> OrderedOutcomes:
        """The outcomes with their distances."""
        is_known, guessed = outcomes.true < len(self.ranks), outcomes.predicted
        true, errors = outcomes.true * is_known, np.abs(self.values[outcomes.true * is_known] - self.values[guessed])
        plain = outcomes.true, guessed, outcomes.confidence, outcomes.true_probability, outcomes.weights
        return OrderedOutcomes(*plain, errors, self.ranks[true], self.ranks[guessed], outcomes.weights * is_known)
