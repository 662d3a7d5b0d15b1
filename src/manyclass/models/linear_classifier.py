"""What linear classifiers share: labels, a row of weights for each class, and the predicted class."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from manyclass.compute.threads import using_threads
from manyclass.core.dask_input import is_dask, lazy_on_dask
from manyclass.core.devices import using_device
from manyclass.core.held_out import HeldOut
from manyclass.core.inputs import sample_weights, seed_from
from manyclass.core.outcomes import Outcomes
from manyclass.core.state import Array, Field, Labels
from manyclass.core.target import class_scores
from manyclass.models.classifier import calibrated_outcomes, labelled
from manyclass.models.device_input import rows_for
from manyclass.models.linear import COMMON_CONSTRAINTS, INPUT_FIELDS, SEARCH_FIELDS, LinearModel
from manyclass.models.on_cluster import fit_on_cluster
from manyclass.models.training import Training
from manyclass.probability.temperature import NEVER, TemperatureScaling
from manyclass.solvers.problem import Solution

CLASSIFIER_FIELDS: dict[str, Field] = {
    "classes_": Labels("classes"),
    **INPUT_FIELDS,
    "coef_": Array(("float32", "float64"), ("scores", "terms")),
    "intercept_": Array(("float64",), ("scores",)),
    **SEARCH_FIELDS,
}


class LinearClassifier(ClassifierMixin, LinearModel):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **COMMON_CONSTRAINTS,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """A `sample_weight` of k counts as k rows. With `C="cv"`, rows that share a value of `groups` are held out
        together."""
        self._check_parameters()
        if is_dask(X) and "C" in self.get_params():
            fit_on_cluster(self, X, y, sample_weight, groups)
            return self
        matrix = rows_for(self, X, reset=True)
        target, weights = labelled(y, sample_weights(sample_weight, matrix.shape[0]), self.class_weight)
        with using_threads(self.n_jobs), using_device(self.device):
            self._fit(Training.of(matrix, target, weights, seed_from(self.random_state), self.degree), groups)
        return self

    def _judge(self, training: Training, held_out: HeldOut, calibrated: bool) -> Outcomes:
        if calibrated or self._cv_metric() != "loss":
            return calibrated_outcomes(training, held_out)
        return training.target.outcomes(
            held_out.rows, TemperatureScaling().probabilities(held_out.scores), training.weights
        )

    def _adopt(self, solution: Solution, training: Training) -> None:
        weights, intercept = solution.weights, solution.intercept
        if len(training.classes) == 2 and len(intercept) == 2:
            weights, intercept = np.diff(weights), np.diff(intercept)
        elif len(training.present) < len(training.classes):
            weights = np.zeros((len(weights), len(training.classes)), weights.dtype)
            intercept = np.full(len(training.classes), NEVER)
            weights[:, training.present] = class_scores(solution.weights)
            intercept[training.present] = class_scores(solution.intercept[None])[0]
        self.classes_, self.coef_, self.intercept_ = training.classes, np.ascontiguousarray(weights).T, intercept

    @lazy_on_dask
    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class; for two classes, that of the second against the first."""
        check_is_fitted(self, "classes_")
        scores = self._scores(rows_for(self, X, reset=False))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _class_scores(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return class_scores(scores.reshape(len(scores), -1))[:, : len(self.classes_)]  # a stream may have one so far

    @lazy_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score."""
        codes = self._class_scores(X).argmax(axis=1)
        return self.classes_[codes]

    def _is_consistent(self) -> bool:
        n_scores = len(self.classes_) if len(self.classes_) != 2 else 1
        return len(self.intercept_) == n_scores > 0 and self._has_terms(self.coef_.shape[1])
