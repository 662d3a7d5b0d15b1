"""What the classifiers that are not linear share: the door, the search for their settings, and the predicted class."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, TemperatureScaling
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.core.outcomes import Outcomes
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import feature_matrix, sample_weights, seed_from
from manyclass.format.schema import Array, ClassLabels, Field, Serializable, Strings, Value
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import GridSpace, Params, SearchSpace, tune
from manyclass.utils.devices import checked_device
from manyclass.utils.threads import using_threads

CV = StrOptions({"cv"})
FIELDS: dict[str, Field] = {
    "classes_": ClassLabels("classes"),
    "n_features_in_": Value(int, size="features"),
    "feature_names_in_": Strings("features", as_array=True, optional=True),
    "_present": Array(("int64",), ("trained",), below="classes"),
    "cv_curve_": Array(("float64",), ("trials", "settings and merit"), optional=True),
}


def labelled(y: Any, weights: np.ndarray, class_weight: Any) -> tuple[Target, np.ndarray]:
    """The target, and the rows' `weights` times those of their classes."""
    target = Target.from_labels(y, len(weights))
    target.refuse_ids()
    return target, target.row_weights(weights, class_weight)


def calibrated_outcomes(dataset: Dataset, held_out: OutOfFoldScores) -> Outcomes:
    rows, scores = held_out.rows, held_out.scores
    scaling = TemperatureScaling.fitted(scores, dataset.target.codes[rows], dataset.weights[rows])
    return dataset.target.outcomes(rows, scaling.probabilities(scores), dataset.weights)


class Classifier(ClassifierMixin, Serializable, BaseEstimator):
    """A subclass knows only the classes that had weight, which are `classes_[_present]`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    _searchable: ClassVar[tuple[str, ...]] = ()  # the parameters that take "cv"

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        raise NotImplementedError

    def _train(self, params: Params, dataset: Dataset) -> None:
        raise NotImplementedError

    def _trained_scores(self, matrix: Any) -> np.ndarray:
        """For each trained class, something that a temperature can turn into a probability."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the model, and returns it.

        Parameters
        ----------
        X : the rows.
        y : the label of each row.
        sample_weight : a weight for each row, of zero or more. By default all are 1.
        groups : a name for each row. Where a parameter is "cv", rows that share one are held out together.
        """
        return self._fit(X, y, sample_weight, groups, lambda target: target)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, linked: Callable[[Target], Target]) -> Self:
        """`linked` adds to the target whatever ties its rows together."""
        self.check_params()
        matrix = self._matrix(X, reset=True)
        target, weights = self._labelled(y, sample_weight, matrix.shape[0])
        self.__dict__.pop("cv_curve_", None)
        with using_threads(self.n_jobs):
            dataset = self._dataset(matrix, linked(target), weights)
            space = self.search_space(dataset)
            params = space.default_params
            if any(getattr(self, name) == "cv" for name in self._searchable):
                params, self.cv_curve_ = tune(space, groups, "accuracy")
            self._fit_space(space, params)
        return self

    def _labelled(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Target, np.ndarray]:
        return labelled(y, sample_weights(sample_weight, n_rows), self.class_weight)

    def check_params(self) -> None:
        """Each by itself, and then their combination."""
        self._validate_params()
        checked_device(getattr(self, "device", None))

    def _matrix(self, X: Any, reset: bool) -> Any:
        return feature_matrix(self, X, reset=reset)

    def _dataset(self, matrix: Any, target: Target, weights: np.ndarray) -> Dataset:
        return Dataset.of(matrix, target, weights, seed_from(self.random_state), None)

    def _grid(self, dataset: Dataset, default_params: Params, settings: list[Params], scores: Any) -> SearchSpace:
        return GridSpace(
            self.schema.tag, dataset, partial(calibrated_outcomes, dataset), default_params, settings, scores
        )

    def _fit_space(self, space: SearchSpace, params: Params) -> None:
        self.fit_dataset(params, space.dataset)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._train(params, dataset)
        self._keep_classes(dataset)

    def _keep_classes(self, dataset: Dataset) -> None:
        self.classes_, self._present = dataset.classes, dataset.present.astype(np.int64)
        if getattr(self, "_table", None) is None:
            self.n_features_in_ = dataset.n_inputs

    def _widened(self, values: np.ndarray, absent: float) -> np.ndarray:
        """With a column for every class."""
        if len(self._present) == len(self.classes_):
            return values
        wide = np.full((len(values), len(self.classes_)), absent)
        wide[:, self._present] = values
        return wide

    def _scores(self, matrix: Any) -> np.ndarray:
        """For a matrix that has been through the door."""
        return self._widened(self._trained_scores(matrix), ABSENT_CLASS_SCORE)

    def _output(self, X: Any, values_of: Any, absent: float) -> np.ndarray:
        check_is_fitted(self, "classes_")
        matrix = self._matrix(X, reset=False)
        with using_threads(self.n_jobs):
            return self._widened(values_of(matrix), absent)

    def _decision(self, X: Any, scores_of: Any) -> np.ndarray:
        """In scikit-learn's shape: for two classes, the second against the first."""
        scores = self._output(X, scores_of, ABSENT_CLASS_SCORE)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """The best class for each row of `X`."""
        if hasattr(self, "predict_proba"):
            codes = self.predict_proba(X).argmax(axis=1)
        else:
            scores = self.decision_function(X)
            codes = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return self.classes_[codes]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def warn_if_short(who: str, error: float, tol: float) -> None:
    """`error` is relative."""
    if not error <= tol:
        reached = (
            f"at a relative error of {error:.1e}" if np.isfinite(error) else "before it could bound its relative error"
        )
        warnings.warn(
            f"{who} stopped {reached}, short of tol={tol:g}. Lower C, scale the features, or raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=8,
        )
