"""Fitted binary classifiers, which together give a margin for each row and machine. See also `KernelMachines`."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from manyclass.compute.scores import linear_scores
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.features.polynomial import MAX_DEGREE, expanded, term_count
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.meta.any_rows import row_blocks
from manyclass.models.base import Classifier
from manyclass.models.kernel.model import Finish
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.utils.threads import run_all

_BLOCK_CELLS = 2**20
_SURE = 20.0  # a logit past which probabilities have too few digits left


class LinearMachines(Serializable):
    """Our linear models as one product. `weights` is terms by machines, and sparse if most are zero."""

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

    def __init__(self, coef: Any, intercept: np.ndarray, width: int, degree: int) -> None:
        if sp.issparse(coef) and coef.nnz > 0.2 * coef.shape[0] * coef.shape[1]:
            coef = coef.toarray()
        self.weights = StoredMatrix(sp.csr_array(coef.T) if sp.issparse(coef) else np.ascontiguousarray(coef.T))
        self.intercept, self.width, self.degree = intercept, width, degree

    def margins(self, matrix: Any, finish: Finish = np.asarray) -> np.ndarray:
        weights = self.weights.matrix

        def scored(start: int) -> np.ndarray:
            terms = expanded(matrix[start : start + step], self.degree)
            if not sp.issparse(weights):
                return finish(linear_scores(terms, weights, self.intercept))
            return finish((sp.csr_array(terms, dtype=np.float64) @ weights).toarray() + self.intercept)

        step = max(1, _BLOCK_CELLS // (len(self.intercept) + (self.degree > 1) * weights.shape[0]))
        return np.concatenate(run_all(scored, range(0, matrix.shape[0], step)))

    def is_consistent(self) -> bool:
        has_sizes = self.width > 0 and 1 <= self.degree <= MAX_DEGREE
        return has_sizes and self.weights.matrix.shape == (term_count(self.width, self.degree), len(self.intercept))


class SeparateMachines(Serializable):
    """Any classifiers, fitted to the labels 0 and 1. One that has probabilities gives their logit."""

    schema = Schema("separate-machines", 1, {"estimators": Nested((Classifier, LinearClassifier), many=True)})
    columns: list[np.ndarray] | None = None  # of a precomputed kernel: the rows that each was fitted to

    def __init__(self, estimators: list[Any], columns: list[np.ndarray] | None) -> None:
        self.estimators, self.columns = estimators, columns

    def margins(self, X: Any, finish: Finish = np.asarray) -> np.ndarray:
        machines = range(len(self.estimators))
        blocks = (run_all(partial(self.margins_of, X=rows), machines) for rows in row_blocks(X, len(machines)))
        return np.concatenate([finish(np.array(found, np.float64).T) for found in blocks])

    def margins_of(self, machine: int, X: Any) -> np.ndarray:
        estimator = self.estimators[machine]
        X = X if self.columns is None else _safe_indexing(X, self.columns[machine], axis=1)
        has_margins = hasattr(estimator, "decision_function")
        if not hasattr(estimator, "predict_proba"):
            return np.ravel(estimator.decision_function(X)) if has_margins else 2.0 * np.ravel(estimator.predict(X)) - 1
        logs = np.log(np.asarray(estimator.predict_proba(X), np.float64).clip(1e-300))
        logits = logs[:, 1] - logs[:, 0]
        if has_margins and (np.abs(logits) > _SURE).any():  # rounding must not make a tie of -1000 and -2000
            sizes = np.abs(np.ravel(estimator.decision_function(X))).clip(_SURE)
            return np.where(np.abs(logits) > _SURE, np.sign(logits) * sizes, logits)
        return logits.clip(-_SURE, _SURE)

    def is_consistent(self) -> bool:
        return all(len(estimator.classes_) == 2 for estimator in self.estimators)
