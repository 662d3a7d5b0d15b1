"""What a user hears when a solver stops short."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning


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
