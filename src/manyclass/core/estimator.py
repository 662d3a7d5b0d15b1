"""The base of every estimator: what scikit-learn's contract adds to a fitted `Model`."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input, Model
from manyclass.core.validation import feature_matrix
from manyclass.utils.devices import checked_device

Constraints = dict[str, list[object]]  # what each parameter may be, as scikit-learn states it
Seed = int | np.random.RandomState | None
ClassWeight = dict[Any, float] | str | None

POSITIVE = Interval(Real, 0, None, closed="neither")
COUNT = Interval(Integral, 1, None, closed="left")
CV = StrOptions({"cv"})
CLASS_WEIGHT: list[object] = [dict, StrOptions({"balanced"}), None]
COMMON_CONSTRAINTS: Constraints = {"n_jobs": [Integral, None], "random_state": ["random_state"]}


class Estimator(Model, BaseEstimator):
    """A fitted model's parameters, `fit` and validation. A subclass is a dataclass of its parameters."""

    _parameter_constraints: ClassVar[Constraints] = COMMON_CONSTRAINTS
    _fitted_attribute: ClassVar[str] = "classes_"  # the one that `fit` sets last

    @classmethod
    def from_params(cls, params: dict[str, object]) -> Self:
        (estimator := cls(**params))._validate_params()  # noqa: SLF001 (scikit-learn's own check)
        return estimator

    def check_params(self) -> None:
        """Raise if a parameter is invalid, by itself or beside the others."""
        self._validate_params()
        checked_device(self.device)

    def check_fitted(self) -> None:
        check_is_fitted(self)

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        return feature_matrix(self, X, reset=reset)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._fitted_attribute)
