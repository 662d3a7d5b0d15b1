"""One of the binary classifiers that were fitted as a single model, as `estimators_` shows it."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from manyclass.compute.softmax import softmax
from manyclass.core.model import available_if
from manyclass.core.validation import as_scipy, feature_matrix
from manyclass.models.model import JoinedEstimators
from manyclass.utils.arrays import class_scores
from manyclass.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class BinaryView:
    """A classifier of 0 and 1. A linear one has `coef_`; one with a kernel `support_` and `dual_coef_`."""

    joined: JoinedEstimators = field(repr=False)
    place: int
    has_probabilities: bool = field(repr=False)
    classes_ = np.arange(2)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        matrix = feature_matrix(BaseEstimator(), X, reset=True)
        if matrix.shape[1] != self.joined.width:
            raise InputError(f"X has {matrix.shape[1]} features, but the classifier takes {self.joined.width}.")
        return self.joined.margins(matrix, lambda margins: margins[:, self.place].copy())

    def predict(self, X: ArrayLike) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(np.intp)

    @available_if(lambda self: self.has_probabilities)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return softmax(class_scores(self.decision_function(X)[:, None]))

    def _column(self, name: str) -> sp.coo_array:
        return sp.coo_array(as_scipy(getattr(self.joined, name).matrix)[:, [self.place]])

    @property
    def coef_(self) -> np.ndarray:
        return self._column("weights").toarray().T

    @property
    def intercept_(self) -> np.ndarray:
        return self.joined.intercept[[self.place]]

    @property
    def dual_coef_(self) -> np.ndarray:
        return self._column("coef").data[None]

    @property
    def support_(self) -> np.ndarray:
        return getattr(self.joined, "support")[self._column("coef").row]  # noqa: B009
