"""Fitted linear models: `X @ coef_.T + intercept_`, on the features or on their products."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from manyclass.calibration.special import log_softmax
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.scores import linear_scores, tensor_scores
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix, is_sparse, sparse_product, take_columns, transpose
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import INPUT_FIELDS, Input, Model
from manyclass.core.stored_matrix import StoredMatrix, StoredWeights
from manyclass.features.polynomial import MAX_DEGREE, expanded, term_count
from manyclass.format.schema import Array, ClassLabels, Field, Nested, Schema, Serializable, Value
from manyclass.models.model import ClassifierModel, Finish
from manyclass.utils.arrays import class_scores, sorted_distinct
from manyclass.utils.tensors import is_tensor, on_host
from manyclass.utils.threads import map_blocks, slices

SEARCH_FIELDS: dict[str, Field] = {
    "C_": Value(float, may_be_infinite=True),
    "cv_curve_": Array(("float64",), ("trials", 2), optional=True),
}
_BLOCK_CELLS, _MARGIN_CELLS = 2**22, 2**20
_FIELDS: dict[str, Field] = {
    "classes_": ClassLabels("classes"),
    **INPUT_FIELDS,
    "n_iter_": Value(int),
    "coef_": Array(("float32", "float64"), ("scores", "terms")),
    "intercept_": Array(("float64",), ("scores",)),
    **SEARCH_FIELDS,
}


class LinearModel(Model):
    """Scores that are linear in the products of up to `degree` features."""

    applied_params: ClassVar[tuple[str, ...]] = ("degree",)
    degree: int
    fit_intercept: bool
    n_features_in_: int
    coef_: np.ndarray
    intercept_: Any

    def margins(self, matrix: Matrix) -> np.ndarray:
        """The scores of validated rows, (n_samples, n_scores). Two classes share one."""
        if self.degree == 1:
            return self.term_scores(matrix)
        matrix = on_host(matrix)
        blocks = slices(matrix.shape[0], _BLOCK_CELLS // term_count(matrix.shape[1], self.degree))
        return np.vstack([self.term_scores(expanded(matrix[block], self.degree)) for block in blocks])

    def term_scores(self, terms: Matrix) -> np.ndarray:
        """The scores of rows that are already expanded to `degree`."""
        coef, intercept = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        if coef.shape != (len(intercept), terms.shape[1]):
            raise ValueError(f"coef_ has shape {self.coef_.shape}, which fits neither intercept_ nor the features.")
        return (tensor_scores if is_tensor(terms) else linear_scores)(terms, coef.T, intercept)

    def _has_terms(self, count: int) -> bool:
        is_degree = type(self.degree) is int and 1 <= self.degree <= MAX_DEGREE
        return is_degree and count == term_count(self.n_features_in_, self.degree)


class LinearClassifierModel(LinearModel, ClassifierModel):
    """A row of weights for each class, or one for two classes. The intercept rules out a class without rows."""

    @property
    def present_(self) -> np.ndarray:  # type: ignore[override]
        return np.flatnonzero(class_scores(self.intercept_[None])[0] > ABSENT_CLASS_SCORE / 4)

    def class_scores(self, matrix: Matrix) -> np.ndarray:
        return class_scores(self.margins(matrix))[:, : len(self.classes_)]  # a stream may have one class so far

    def scores_by_features(self) -> tuple[np.ndarray, np.ndarray] | None:
        return (self.coef_.T, self.intercept_) if self.degree == 1 else None

    def weight_matrix(self) -> np.ndarray:
        return self.coef_.T

    def replace_weights(self, weights: np.ndarray, mean_row: np.ndarray) -> None:
        """Take these weights, and let any intercept make up for what the `mean_row` loses."""
        if self.degree == 1 and self.fit_intercept:
            self.intercept_ = self.intercept_ + mean_row @ (self.coef_.T - weights)[: len(mean_row)]
        self.coef_ = weights.T

    def _validated_scores(self, X: Input) -> np.ndarray:
        self.check_fitted()
        return self.class_scores(self.validate(X))

    @lazy_on_dask
    def decision_function(self, X: Input) -> np.ndarray:
        """A score for each class; for two classes, that of the second against the first."""
        self.check_fitted()
        scores = self.margins(self.validate(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @lazy_on_dask
    def predict(self, X: Input) -> np.ndarray:
        """The class with the highest score."""
        codes = self._validated_scores(X).argmax(axis=1)
        return self.classes_[codes]

    def is_consistent(self) -> bool:
        n_scores = len(self.classes_) if len(self.classes_) != 2 else 1
        return len(self.intercept_) == n_scores > 0 and self._has_terms(self.coef_.shape[1])


class LinearSVMModel(LinearClassifierModel):
    """The fitted half of `LinearSVM`."""

    schema = Schema("linear-svm", 2, _FIELDS)


class BayesSVMModel(LinearClassifierModel):
    """The fitted half of `BayesSVM`."""

    schema = Schema(
        "bayes-svm",
        1,
        _FIELDS | {"bayes_weight_": Value(float), "cv_curve_": Array(("float64",), ("trials", 3), optional=True)},
    )


@dataclass(eq=False)
class SoftmaxStream(Serializable):
    """The state of `partial_fit`: (n_terms + 1, n_classes) arrays, whose last row is for the intercept."""

    schema = Schema(
        "softmax-stream",
        1,
        {
            "sums": Array(("float32",), ("terms and constant", "classes")),
            "precisions": Array(("float32",), ("terms and constant", "classes")),
            "centre": Array(("float64",), ("terms",), nullable=True),
        },
    )
    sums: np.ndarray
    precisions: np.ndarray
    centre: np.ndarray | None  # that is taken from the columns

    def is_consistent(self) -> bool:
        return bool((self.precisions > 0).all()) and (self.centre is None or len(self.centre) == len(self.sums) - 1)


class LogisticModel(LinearClassifierModel):
    """The fitted half of `LogisticRegression`."""

    schema = Schema(
        "logistic",
        2,
        _FIELDS
        | {
            "_weight_seen": Value(float, optional=True, attribute="weight_seen_"),
            "_stream": Nested(SoftmaxStream, optional=True, attribute="stream_"),
        },
    )

    stream_: SoftmaxStream

    @lazy_on_dask
    def predict_proba(self, X: Input) -> np.ndarray:
        """The softmax of the scores, with a column for each of `classes_`."""
        return softmax(self._validated_scores(X))

    @lazy_on_dask
    def predict_log_proba(self, X: Input) -> np.ndarray:
        """The logarithm of `predict_proba`, without its underflow."""
        return log_softmax(self._validated_scores(X))

    def is_consistent(self) -> bool:
        wanted = (self.coef_.shape[1] + 1, len(self.classes_))
        return super().is_consistent() and (not hasattr(self, "stream_") or self.stream_.sums.shape == wanted)


class PerceptronModel(LinearClassifierModel):
    """The last weights of a `Perceptron`, and how far their average lags behind them."""

    applied_params = ("degree", "average")
    average: bool
    schema = Schema(
        "perceptron",
        1,
        {
            "classes_": ClassLabels("classes"),
            **INPUT_FIELDS,
            "n_iter_": Value(int),
            "_weights": Array(("float32",), ("terms and constant", "classes")),
            "_lags": Array(("float32",), ("terms and constant", "classes")),
            "_is_trained": Array(("bool",), ("classes",)),
            "_centre": Array(("float64",), ("terms",), nullable=True),
            "_constant": Value(float),
            "_clock": Value(int),
        },
    )
    _weights: np.ndarray
    _lags: np.ndarray
    _is_trained: np.ndarray
    _centre: np.ndarray | None
    _constant: float
    _clock: int

    def _in_use(self, features: np.ndarray | slice | int) -> np.ndarray:
        """The weights that predict, as features by scores."""
        weights = self._weights[features]
        if self.average:
            weights = weights - self._lags[features] / np.float32(max(self._clock, 1))
        return np.diff(weights) if len(self.classes_) == 2 else weights

    @property
    def coef_(self) -> np.ndarray:  # type: ignore[override]
        return self._in_use(slice(-1)).T

    @property
    def intercept_(self) -> np.ndarray:
        intercept = self._constant * self._in_use(-1).astype(np.float64)
        if self._centre is not None:
            intercept -= self.coef_ @ self._centre
        absent = np.where(self._is_trained, 0, ABSENT_CLASS_SCORE)
        return intercept + (np.diff(absent) if len(self.classes_) == 2 else absent)

    def term_scores(self, terms: Matrix) -> np.ndarray:
        """Average only the features that a few sparse rows have, which keeps a stream of single rows cheap."""
        if not is_sparse(terms) or terms.nnz > terms.shape[1]:
            return super().term_scores(terms)
        features = sorted_distinct(terms.indices)
        return linear_scores(take_columns(terms, features), self._in_use(features), self.intercept_)

    def is_consistent(self) -> bool:
        n_terms = len(self._weights) - 1
        return self._has_terms(n_terms) and (self._centre is None or len(self._centre) == n_terms) and self._clock >= 0


class RegressionModel(LinearModel):
    """The fitted half of `RobustRegression`."""

    takes_raw = False
    schema = Schema(
        "robust-regression",
        1,
        {
            **INPUT_FIELDS,
            "n_iter_": Value(int),
            "coef_": Array(("float64",), ("terms",)),
            "intercept_": Value(float),
            "huber_delta_": Value(float, nullable=True),
            "loss_cap_": Value(float, nullable=True),
            **SEARCH_FIELDS,
        },
    )

    def predict(self, X: Input) -> np.ndarray:
        """The fitted value for each row of `X`."""
        self.check_fitted()
        return self.margins(self.validate(X))[:, 0]

    def is_consistent(self) -> bool:
        return self._has_terms(len(self.coef_))


class LinearEstimators(StoredWeights):
    """Our binary linear models as one product. `weights` is (n_terms, n_estimators), and sparse if most are zero."""

    schema = Schema(
        "linear-machines",
        1,
        {
            "width": Value(int),
            "degree": Value(int),
            "weights": Nested(StoredMatrix),
            "intercept": Array(("float64",), ("machines",)),
        },
    )

    def __init__(self, coef: Matrix, intercept: np.ndarray, width: int, degree: int) -> None:
        if is_sparse(coef) and coef.nnz > 0.2 * coef.shape[0] * coef.shape[1]:
            coef = coef.toarray()
        self.weights = StoredMatrix(transpose(coef) if is_sparse(coef) else np.ascontiguousarray(coef.T))
        self.intercept, self.width, self.degree = intercept, width, degree

    def margins(self, matrix: Matrix, finish: Finish = np.asarray) -> np.ndarray:
        weights = self.weights.matrix

        def scored(block: slice) -> np.ndarray:
            terms = expanded(matrix[block], self.degree)
            if not is_sparse(weights):
                return finish(linear_scores(terms, weights, self.intercept))
            return finish(sparse_product(terms, weights) + self.intercept)

        step = _MARGIN_CELLS // (len(self.intercept) + (self.degree > 1) * weights.shape[0])
        return np.concatenate(map_blocks(scored, matrix.shape[0], step))

    def is_consistent(self) -> bool:
        has_sizes = self.width > 0 and 1 <= self.degree <= MAX_DEGREE
        return has_sizes and self.weights.matrix.shape == (term_count(self.width, self.degree), len(self.intercept))
