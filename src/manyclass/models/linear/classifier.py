"""What linear classifiers share: labels, a row of weights for each class, and the predicted class."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, TemperatureScaling
from manyclass.core.dask.collections import is_dask, lazy_on_dask
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.core.outcomes import Outcomes
from manyclass.core.targets.multiclass import class_scores
from manyclass.core.validation import sample_weights, seed_from
from manyclass.format.schema import Array, ClassLabels, Field
from manyclass.model_selection.dataset import Dataset
from manyclass.models.base import calibrated_outcomes, labelled
from manyclass.models.device_input import rows_for
from manyclass.models.linear.base import COMMON_CONSTRAINTS, INPUT_FIELDS, SEARCH_FIELDS, LinearModel
from manyclass.models.out_of_core.on_cluster import fit_on_cluster
from manyclass.solvers.linear.problem import Solution
from manyclass.utils.devices import using_device
from manyclass.utils.threads import using_threads

CLASSIFIER_FIELDS: dict[str, Field] = {
    "classes_": ClassLabels("classes"),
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
        self.check_params()
        if is_dask(X) and "C" in self.get_params():
            fit_on_cluster(self, X, y, sample_weight, groups)
            return self
        matrix = rows_for(self, X, reset=True)
        target, weights = labelled(y, sample_weights(sample_weight, matrix.shape[0]), self.class_weight)
        with using_threads(self.n_jobs), using_device(self.device):
            self._fit(Dataset.of(matrix, target, weights, seed_from(self.random_state), self.degree), groups)
        return self

    def _judge(self, dataset: Dataset, held_out: OutOfFoldScores, calibrated: bool) -> Outcomes:
        if calibrated or self._cv_metric() != "loss":
            return calibrated_outcomes(dataset, held_out)
        return dataset.target.outcomes(
            held_out.rows, TemperatureScaling().probabilities(held_out.scores), dataset.weights
        )

    def _adopt(self, solution: Solution, dataset: Dataset) -> None:
        weights, intercept = solution.weights, solution.intercept
        if len(dataset.classes) == 2 and len(intercept) == 2:
            weights, intercept = np.diff(weights), np.diff(intercept)
        elif len(dataset.present) < len(dataset.classes):
            weights = np.zeros((len(weights), len(dataset.classes)), weights.dtype)
            intercept = np.full(len(dataset.classes), ABSENT_CLASS_SCORE)
            weights[:, dataset.present] = class_scores(solution.weights)
            intercept[dataset.present] = class_scores(solution.intercept[None])[0]
        self.classes_, self.coef_, self.intercept_ = dataset.classes, np.ascontiguousarray(weights).T, intercept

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

    def is_consistent(self) -> bool:
        n_scores = len(self.classes_) if len(self.classes_) != 2 else 1
        return len(self.intercept_) == n_scores > 0 and self._has_terms(self.coef_.shape[1])
