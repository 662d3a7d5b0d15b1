"""What estimators of each class's density share: their priors."""

import numpy as np
from sklearn.utils._param_validation import StrOptions

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input
from manyclass.models.base import Classifier
from manyclass.models.generative.model import GenerativeModel
from manyclass.utils.errors import InputError, listed

PRIORS = ["array-like", dict, StrOptions({"uniform"}), None]


class Generative(Classifier, GenerativeModel):
    """A classifier that fits each class's density."""

    def additive_scores(self, matrix: Matrix) -> np.ndarray:
        return self.widen(self.log_joint(matrix), 0.0)

    def _linear(self, weights: np.ndarray, absent: float) -> np.ndarray:
        """Weights, (n_terms, n_trained), with the columns of `decision_function`."""
        weights = self.widen(weights, absent)
        return np.diff(weights) if len(self.classes_) == 2 else weights


def log_priors(priors: Input, classes: np.ndarray, present: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The log prior of each class that is `present`: as given, or from the `totals` of their rows' weights."""
    sizes = totals if priors is None else _given_priors(priors, classes)[present]
    if not sizes.any():
        raise InputError("priors is zero for every class that has rows. Give one of them more.")
    return np.log(sizes / sizes.sum(), out=np.full(len(sizes), ABSENT_CLASS_SCORE), where=sizes > 0)


def _given_priors(priors: Input, classes: np.ndarray) -> np.ndarray:
    if isinstance(priors, str):
        return np.ones(len(classes))
    if isinstance(priors, dict):
        if missing := [label for label in classes.tolist() if label not in priors]:
            raise InputError(f"priors has no value for the class {listed(missing)}. Give one for each.")
        priors = [priors[label] for label in classes.tolist()]
    sizes = np.asarray(priors, np.float64)
    if sizes.shape != classes.shape:
        raise InputError(f"priors has the shape {sizes.shape}, for {len(classes)} classes. Give one for each.")
    if not (np.isfinite(sizes).all() and sizes.min() >= 0):
        raise InputError("Each value of priors must be a finite number, zero or more.")
    return sizes
