"""How far predicted numbers are from the true ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class RegressionErrors:
    """The errors of a regression. `r2` is None where the true values are all the same."""

    rows: int
    mean_squared_error: float
    mean_absolute_error: float
    median_absolute_error: float
    r2: float | None

    @classmethod
    def of(cls, true: np.ndarray, predicted: np.ndarray) -> Self:
        errors = np.abs(predicted - true)
        squared = float(np.mean(errors**2))
        r2 = 1 - squared / float(true.var()) if np.ptp(true) > 0 else None
        return cls(len(true), squared, float(errors.mean()), float(np.median(errors)), r2)
