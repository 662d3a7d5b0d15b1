"""A fitted blend: a weighted sum of its members' scores, and so a weighted geometric mean of their probabilities."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input
from manyclass.format.schema import Array, Nested, Schema
from manyclass.models.model import ClassifierModel
from manyclass.utils.errors import InputError

MAX_LOG_ODDS = 15.0  # of a member's best class over any other, so that none can veto a class by itself


def bounded(scores: np.ndarray, temperature: float) -> np.ndarray:
    """A member's scores as calibrated log-odds."""
    scores = scores / scores.dtype.type(temperature)
    return np.maximum(scores, scores.max(axis=1, keepdims=True) - MAX_LOG_ODDS, out=scores)


def weighted_sum(scores: Iterable[np.ndarray], weights: np.ndarray, temperatures: np.ndarray) -> np.ndarray:
    parts = zip(scores, weights.tolist(), temperatures.tolist(), strict=True)
    return np.asarray(sum(weight * bounded(own, temperature) for own, weight, temperature in parts))


class Blend(ClassifierModel):
    """The `members_` that `AutoClassifier` chose, heaviest first, with their `weights_` and `temperatures_`."""

    schema = Schema(
        "blend",
        1,
        {
            "members_": Nested(ClassifierModel, many=True),
            "weights_": Array(("float64",), ("members",)),
            "temperatures_": Array(("float64",), ("members",)),
        },
    )

    def __init__(self, members: list[ClassifierModel], weights: np.ndarray, temperatures: np.ndarray) -> None:
        self.members_, self.weights_, self.temperatures_ = members, weights, temperatures

    def __getattr__(self, name: str) -> object:
        if name not in ("classes_", "present_", "n_features_in_"):
            raise AttributeError(f"A blend has no attribute {name!r}. See its members_.")
        return getattr(self.members_[0], name)

    def __repr__(self) -> str:
        shares = self.weights_ / self.weights_.sum()
        return f"Blend({' + '.join(f'{own:.2f} {one!r}' for own, one in zip(shares, self.members_, strict=True))})"

    def saved_params(self) -> dict[str, object]:
        return {}

    def scores_of(self, matrix_for: Callable[[bool], Matrix]) -> np.ndarray:
        """`trained_scores`, given a function that makes the rows' raw matrix (True) or their features (False)."""
        matrix_for = cache(matrix_for)
        scores = (own.class_scores(matrix_for(own.takes_raw))[:, own.present_] for own in self.members_)
        return weighted_sum(scores, self.weights_, self.temperatures_)

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return self.scores_of(lambda is_raw: matrix)

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        if len({own.takes_raw for own in self.members_}) > 1:
            raise InputError("The members of this blend read different features. Predict with its AutoClassifier.")
        return self.members_[0].validate(X)

    def predict_proba(self, X: Input) -> np.ndarray:
        """Probabilities before calibration, for rows as the members take them."""
        return self._output(X, lambda matrix: softmax(self.trained_scores(matrix)), 0.0)

    def is_consistent(self) -> bool:
        members = self.members_
        return (
            len(members) == len(self.weights_) > 1
            and bool((self.weights_ > 0).all() and (self.temperatures_ > 0).all())
            and not any(isinstance(own, Blend) for own in members)
            and all(np.array_equal(own.classes_, self.classes_) for own in members)
            and all(np.array_equal(own.present_, self.present_) for own in members)
        )


def members_of(model: ClassifierModel) -> list[tuple[ClassifierModel, float]]:
    """A blend's members, each with the factor on its scores; or any other model by itself."""
    if not isinstance(model, Blend):
        return [(model, 1.0)]
    return list(zip(model.members_, (model.weights_ / model.temperatures_).tolist(), strict=True))
