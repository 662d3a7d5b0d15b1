"""The scores to calibrate, from any classifier or from a bare array."""

import copy
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from manyclass.calibration.pairs import pair_count
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.core.model import Input
from manyclass.core.rows import row_blocks
from manyclass.meta.multiclass.model import SeparateEstimators
from manyclass.models.model import ClassifierModel, Finish
from manyclass.utils.arrays import LARGEST_VALUE, class_scores, row_count
from manyclass.utils.errors import InputError


class Fitted(Protocol):
    """Any library's fitted classifier. Which methods it has is found at run time."""

    classes_: np.ndarray


def _steps(model: Any) -> list[Any]:  # noqa: ANN401  (scikit-learn's classes must not be imported here)
    """The steps that rows pass through, inside any pipelines and frozen estimators. The classifier is the last."""
    if _is_instance(model, "sklearn.frozen", "FrozenEstimator"):
        return _steps(model.estimator)
    return [*(step for _, step in model.steps[:-1]), *_steps(model[-1])] if is_pipeline(model) else [model]


def last_step(model: object) -> Fitted:
    return _steps(model)[-1]


def _at_last_step(model: object, X: Input) -> tuple[Any, Input]:
    """The classifier at the end of any pipeline, and the rows as they reach it."""
    *steps, classifier = _steps(model)
    for step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X  # a step may be "passthrough", or resample
    return classifier, X


def has_log_scores(model: object) -> bool:
    """Whether `scores_of` gives logs of probabilities, up to a constant."""
    return getattr(last_step(model), "has_log_scores", hasattr(model, "predict_proba"))


def scores_of(classifier: object, X: Input) -> np.ndarray:
    """Any classifier's scores, (n_samples, n_classes). A probability of zero gives minus infinity."""
    model, X = _at_last_step(classifier, X)
    if isinstance(model, ClassifierModel):
        return model.class_scores(model.validate(X))
    with np.errstate(divide="ignore"):
        if hasattr(model, "predict_log_proba"):
            scores = model.predict_log_proba(X)
        elif hasattr(model, "predict_proba"):
            scores = np.log(model.predict_proba(X), dtype=np.float64)
        elif hasattr(model, "decision_function"):
            scores = model.decision_function(X)
        else:
            scores = np.ravel(model.predict(X))[:, None] == np.asarray(model.classes_)
    scores = class_scores(np.asarray(scores, np.float64).reshape(row_count(X), -1))
    if scores.shape[1] != len(model.classes_) or not (scores < LARGEST_VALUE).all():
        raise InputError(f"{type(model).__name__} did not give a finite score for each class. Check how it was fitted.")
    return np.where(np.isinf(scores), scores, scores.clip(ABSENT_CLASS_SCORE / 4))


def are_probabilities(scores: np.ndarray) -> bool:
    is_bounded = scores.min() >= 0 and scores.max() <= 1
    return bool(is_bounded and (scores.shape[1] == 1 or np.allclose(scores.sum(axis=1), 1, atol=0.02)))


def are_log_probabilities(scores: np.ndarray) -> bool:
    return bool(scores.shape[1] > 1 and scores.max() <= 1e-6 and are_probabilities(np.exp(scores).clip(max=1)))


def logs_of(probabilities: np.ndarray) -> np.ndarray:
    """The logs of probabilities. A single column is taken for the second of two classes."""
    if probabilities.min() < 0 or probabilities.max() > 1 + 1e-6:
        raise InputError("The calibrator was fitted to probabilities, but these scores lie outside 0 to 1.")
    both = np.hstack([1 - probabilities, probabilities]) if probabilities.shape[1] == 1 else probabilities
    with np.errstate(divide="ignore"):
        return np.log(both.clip(0), dtype=np.float64)


def paired_classes(model: object) -> np.ndarray | None:
    """The places in `classes_` of a one-vs-one model's trained classes; None for any other, and for two classes."""
    last = last_step(model)
    classes = getattr(last, "present_", np.arange(len(last.classes_)))
    return classes if len(classes) > 2 and _margin_reader(last) else None


def pair_margins(model: object, X: Input, finish: Finish = np.asarray) -> np.ndarray:
    """`finish` of a one-vs-one model's margins, (n_samples, n_pairs)."""
    model, X = _at_last_step(model, X)
    reader = _margin_reader(model)
    assert reader is not None
    return reader(X, finish)


def _margin_reader(model: Any) -> Callable[[Input, Finish], np.ndarray] | None:  # noqa: ANN401
    """A function that gives the pairs' margins, if the model is one-vs-one."""
    if getattr(model, "has_pairs_", False):
        return lambda X, finish: model.pair_margins(model.validate(X), finish)
    if hasattr(model, "pairwise_indices_"):  # scikit-learn's, whose positive class is the second
        fitted = SeparateEstimators(list(model.estimators_), model.pairwise_indices_)
        return lambda X, finish: fitted.margins(X, lambda margins: finish(-margins))
    if not hasattr(model, "decision_function_shape"):
        return None
    by_pairs = copy.copy(model)
    by_pairs.decision_function_shape = "ovo"

    def read(X: Input, finish: Finish) -> np.ndarray:
        blocks = row_blocks(X, pair_count(len(model.classes_)))
        return np.concatenate([finish(by_pairs.decision_function(block)) for block in blocks])

    return read


def is_pipeline(model: object) -> bool:
    return _is_instance(model, "sklearn.pipeline", "Pipeline")


def _is_instance(model: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a module that nobody has used."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))
