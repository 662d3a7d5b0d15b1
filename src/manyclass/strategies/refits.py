"""Fitting any classifier again on parts of X, which may be texts, a table or a kernel matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from manyclass.compute.threads import checkpoint
from manyclass.core.state import Declared
from manyclass.strategies.any_rows import are_copies_chance, keys_of, rows_of
from manyclass.strategies.fitting import weight_options
from manyclass.strategies.score_sources import last_step


@dataclass(frozen=True)
class Refits:
    estimator: Any
    X: Any
    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    is_kernel: bool

    def part(self, rows: np.ndarray, trained: np.ndarray) -> Any:
        """Of a kernel matrix, only the columns of the `trained` rows."""
        taken = rows_of(self.X, rows)
        return taken[:, trained] if self.is_kernel and len(trained) < len(self.weights) else taken

    def fitted(self, rows: np.ndarray, is_alone: bool = False) -> Any:
        checkpoint()
        model = clone(self.estimator)
        options = weight_options(model, self.weights[rows])
        if self.groups is not None and has_fit_parameter(model, "groups"):
            options["groups"] = self.groups[rows]
        if not is_alone and isinstance(last := last_step(model), Declared):
            last.set_params(n_jobs=1)  # type: ignore[attr-defined]
        model.fit(self.part(rows, rows), self.labels[rows], **options)
        return model

    def keys(self) -> np.ndarray:
        """Equal for the copies that must share a fold."""
        return np.arange(len(self.weights)) if are_copies_chance(self.X) else keys_of(self.X)


def is_fitted(estimator: Any) -> bool:
    if not hasattr(estimator, "__sklearn_tags__"):
        return hasattr(estimator, "classes_")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
