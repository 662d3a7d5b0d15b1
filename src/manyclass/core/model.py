"""The fitted half of every estimator, which predicts without scikit-learn, SciPy or a solver."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from manyclass.compute.sparse import Matrix
from manyclass.format.schema import Field, Serializable, Strings, Value

Input: TypeAlias = Any  # rows or a column from a user: a list, or any library's frame, array or sparse matrix

INPUT_FIELDS: dict[str, Field] = {
    "n_features_in_": Value(int, size="features"),
    "feature_names_in_": Strings("features", as_array=True, optional=True),
}


class Model(Serializable):
    """Fitted state, and the code that applies it.

    An estimator is a subclass of its model and of `Estimator`, which adds the parameters, `fit` and the validation of
    input. `Predictor` loads models alone, and hands them only matrices that it made.
    """

    applied_params: ClassVar[tuple[str, ...]] = ()  # the estimator's parameters that prediction reads, besides n_jobs
    n_jobs: int | None = None
    device: object = None
    column_keys_: list[str]  # the order of a frame's columns, where they are named by numbers or tuples

    @classmethod
    def from_params(cls, params: dict[str, object]) -> Self:
        model = object.__new__(cls)
        vars(model).update({name: params[name] for name in ("n_jobs", *cls.applied_params) if name in params})
        if not (model.n_jobs is None or type(model.n_jobs) is int):
            raise TypeError
        return model

    def saved_params(self) -> dict[str, object]:
        # A device belongs to the machine, not to the model.
        return {own.name: getattr(self, own.name) for own in fields(self) if own.name != "device"}  # type: ignore[arg-type]

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        """`X` in the form that the model takes. With `reset` they are training rows, whose width and names it keeps."""
        return X

    def encoded(self, X: Input) -> Input:
        """The rows with whatever is slow to compute from them, for several uses."""
        return X

    def _forget(self, *attributes: str) -> None:
        """Drop what an earlier fit may have left."""
        for name in attributes:
            vars(self).pop(name, None)


class available_if:
    """Decorates a method that a model has only if `check(model)` holds, so that `hasattr` tells."""

    def __init__(self, check: Callable[[Any], bool]) -> None:
        self._check = check

    def __call__(self, method: Callable[..., np.ndarray]) -> Self:
        self._method = method
        return self

    def __get__(self, model: Model | None, owner: type) -> Callable[..., np.ndarray]:
        if model is not None and not self._check(model):
            raise AttributeError(f"This {owner.__name__!r} has no attribute {self._method.__name__!r}")
        return self._method if model is None else self._method.__get__(model, owner)
