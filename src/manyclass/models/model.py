"""The fitted half of every classifier: from a matrix to a score for each class."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.sparse import Matrix
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import INPUT_FIELDS, Input, Model
from manyclass.format.schema import Array, ClassLabels, Field
from manyclass.utils.threads import using_threads

Finish = Callable[[np.ndarray], np.ndarray]  # takes the margins of a block of rows, so that all need never be held

CLASSIFIER_FIELDS: dict[str, Field] = {
    "classes_": ClassLabels("classes"),
    **INPUT_FIELDS,
    "_present": Array(("int64",), ("trained",), below="classes", attribute="present_"),
    "cv_curve_": Array(("float64",), ("trials", "settings and score"), optional=True),
}


class JoinedEstimators(Protocol):
    """Binary estimators on `width` features that were fitted, and are applied, as one model."""

    width: int
    intercept: np.ndarray

    def margins(self, matrix: Matrix, finish: Finish = ...) -> np.ndarray:
        """`finish` of the margins, (n_samples, n_estimators)."""


class ClassifierModel(Model):
    """A fitted classifier. It scores only the classes that had weight in training: `classes_[present_]`."""

    takes_raw: ClassVar[bool] = False  # a table's raw features, with categories and missing values as they are
    classes_: np.ndarray
    present_: np.ndarray
    n_features_in_: int
    has_pairs_ = False  # whether its scores come from `pair_margins`

    @property
    def has_log_scores(self) -> bool:
        """Whether its scores are the logarithms of probabilities, up to a constant."""
        return hasattr(self, "predict_proba")

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        """Scores that a temperature can turn into probabilities, (n_samples, n_trained), for validated input."""
        raise NotImplementedError

    def class_scores(self, matrix: Matrix) -> np.ndarray:
        """`trained_scores`, (n_samples, n_classes), with `ABSENT_CLASS_SCORE` for each class that was not trained."""
        return self.widen(self.trained_scores(matrix), ABSENT_CLASS_SCORE)

    def pair_margins(self, matrix: Matrix, finish: Finish) -> np.ndarray:
        """`finish` of the margins of every pair of trained classes, if it `has_pairs_`."""
        raise NotImplementedError

    def scores_by_features(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Its weights, (n_features, n_scores), and intercepts, if its scores are just that product."""
        return None

    def widen(self, values: np.ndarray, absent: float) -> np.ndarray:
        """`values` for the trained classes, with a column of `absent` for each other class."""
        if len(self.present_) == len(self.classes_):
            return values
        wide = np.full((len(values), len(self.classes_)), absent)
        wide[:, self.present_] = values
        return wide

    def _output(self, X: Input, values_of: Callable[[Matrix], np.ndarray], absent: float) -> np.ndarray:
        """`values_of` the validated rows, with a column for every class."""
        self.check_fitted()
        matrix = self.validate(X)
        with using_threads(self.n_jobs):
            return self.widen(values_of(matrix), absent)

    def _decision(self, X: Input, scores_of: Callable[[Matrix], np.ndarray]) -> np.ndarray:
        """`scores_of` the validated rows in scikit-learn's shape: for two classes, the second against the first."""
        scores = self._output(X, scores_of, ABSENT_CLASS_SCORE)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @lazy_on_dask
    def predict(self, X: Input) -> np.ndarray:
        """The best class for each row of `X`."""
        if hasattr(self, "predict_proba"):
            codes = self.predict_proba(X).argmax(axis=1)
        else:
            scores = self.decision_function(X)  # type: ignore[attr-defined]
            codes = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return self.classes_[codes]
