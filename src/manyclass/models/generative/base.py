"""What models of each class's density share: priors, and Bayes' rule."""

from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, softmax
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.models.base import Classifier
from manyclass.utils.errors import InputError, listed

PRIORS = ["array-like", dict, StrOptions({"uniform"}), None]

_CREDIBLE = 50.0  # log-odds


class Generative(Classifier):
    _log_priors: np.ndarray

    def _log_likelihoods(self, matrix: Any) -> np.ndarray:
        """For each trained class, up to a constant for each row."""
        raise NotImplementedError

    def _log_joint(self, matrix: Any) -> np.ndarray:
        return self._log_likelihoods(matrix) + self._log_priors

    def _trained_scores(self, matrix: Any) -> np.ndarray:
        return compress_log_joint(self._log_joint(matrix))

    @lazy_on_dask
    def decision_function(self, X: Any) -> np.ndarray:
        """For each row of `X`, log-probabilities up to a constant; for two classes, the log-odds of the second."""
        return self._decision(X, self._log_joint)

    @lazy_on_dask
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, for each row of `X`, by Bayes' rule.

        They are too sure where the model's assumptions fail. `Calibrated` and `AutoClassifier` mend that.
        """
        return self._output(X, lambda matrix: softmax(self._log_joint(matrix)), 0.0)

    def _linear(self, weights: np.ndarray, absent: float) -> np.ndarray:
        """Terms by trained classes, as terms by the scores of `_decision`."""
        weights = self._widened(weights, absent)
        return np.diff(weights) if len(self.classes_) == 2 else weights


def compress_log_joint(log_joint: np.ndarray) -> np.ndarray:
    """Scores to calibrate. A Gaussian's grow with the square of a wild value, and one such row would set the
    temperature."""
    return -_CREDIBLE * np.log1p((log_joint.max(axis=1, keepdims=True) - log_joint) / _CREDIBLE)


def log_priors(priors: Any, classes: np.ndarray, present: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For the classes that are `present`, whose rows weigh `totals`."""
    shares = totals if priors is None else _given_priors(priors, classes)[present]
    if not shares.any():
        raise InputError("priors is zero for every class that has rows. Give one of them more.")
    return np.log(shares / shares.sum(), out=np.full(len(shares), ABSENT_CLASS_SCORE), where=shares > 0)


def _given_priors(priors: Any, classes: np.ndarray) -> np.ndarray:
    if isinstance(priors, str):
        return np.ones(len(classes))
    if isinstance(priors, dict):
        if missing := [label for label in classes.tolist() if label not in priors]:
            raise InputError(f"priors has no value for the class {listed(missing)}. Give one for each.")
        priors = [priors[label] for label in classes.tolist()]
    shares = np.asarray(priors, np.float64)
    if shares.shape != classes.shape:
        raise InputError(f"priors has the shape {shares.shape}, for {len(classes)} classes. Give one for each.")
    if not (np.isfinite(shares).all() and shares.min() >= 0):
        raise InputError("Each value of priors must be a finite number, zero or more.")
    return shares
