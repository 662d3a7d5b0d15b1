"""Fitting any classifier, ours or another library's, inside one of our estimators."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from manyclass.format.schema import Serializable
from manyclass.meta.score_sources import is_pipeline
from manyclass.utils.errors import InputError


def serial_clone(estimator: Any) -> Any:
    """One of many that are fitted side by side, so ours takes no threads of its own."""
    model = clone(estimator)
    return model.set_params(n_jobs=1) if isinstance(estimator, Serializable) else model


def weight_options(estimator: Any, weights: np.ndarray) -> dict[str, Any]:
    """For its `fit`. Plain rows need none, so a classifier that takes no weights can still serve."""
    return {} if (weights == 1).all() else {_weight_argument(estimator): weights}


def _weight_argument(estimator: Any) -> str:
    if is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so rows, classes and positives cannot be weighted. "
            "Leave the weights out, or use a classifier that takes them."
        )
    return "sample_weight"
