"""The parameters that shape a penalty, as `LogisticRegression` and `RobustRegression` both take them."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.estimator import POSITIVE
from manyclass.models.linear.base import SOLVER_CONSTRAINTS
from manyclass.solvers.linear.penalty import Penalty
from manyclass.utils.errors import InputError

PENALTY_CONSTRAINTS: dict[str, list[Any]] = {
    **SOLVER_CONSTRAINTS,
    "C": [Interval(Real, 0, np.inf, closed="right"), StrOptions({"cv"})],
    "l1_ratio": [Interval(Real, 0, 1, closed="both")],
    "penalty_cap": [POSITIVE, None],
    "penalty_factor": ["array-like", None],
    "loss_cap": [POSITIVE, None],
    "cv_rule": [StrOptions({"best", "one_standard_error"})],
}


def check_penalty(model: Any) -> None:
    if model.penalty_cap is not None and not model.l1_ratio:
        raise InputError("penalty_cap caps the L1 part of the penalty, and l1_ratio=0 has none. Set l1_ratio above 0.")
    if np.inf == model.C and (model.l1_ratio or model.penalty_factor is not None):
        name = "l1_ratio" if model.l1_ratio else "penalty_factor"
        raise InputError(f"C=inf means no penalty, so {name} has nothing to shape. Give a finite C, or leave it out.")
    if model.cv_rule != "best" and model.C != "cv":
        raise InputError(f'cv_rule chooses C, but C is fixed at {model.C:g}. Set C="cv", or leave cv_rule out.')


def penalty_of(model: Any, n_terms: int) -> Penalty:
    return Penalty(float(model.l1_ratio), factors=_factors(model, n_terms), cap=model.penalty_cap)


def _factors(model: Any, n_terms: int) -> np.ndarray | None:
    if model.penalty_factor is None:
        return None
    try:
        factors = np.array(model.penalty_factor, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"penalty_factor must hold numbers ({error}).") from error
    if factors.shape != (n_terms,):
        terms = "features" if model.degree == 1 else f"features at degree={model.degree}"
        given = f"{len(factors):,} values" if factors.ndim == 1 else f"shape {factors.shape}"
        raise InputError(f"penalty_factor has {given}, but there are {n_terms:,} {terms}. Give one for each.")
    if (wrong := ~(np.isfinite(factors) & (factors >= 0))).any():
        raise InputError(f"penalty_factor holds {factors[wrong][0]}. Each factor must be finite, and zero or more.")
    return factors
