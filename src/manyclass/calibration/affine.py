"""Vector and matrix scaling of log-probabilities z that a shared map has already calibrated.

    minimise  sum_i loss(softmax(z_i + z_i D + b)) + K |b|^2 + K |diagonal of D|^2 + K (K - 1) |rest of D|^2

Each group's penalty is the number of its weights, so nothing is tuned. Vector scaling has only the diagonal.
"""

from typing import Self

import numpy as np

from manyclass.calibration.descent import minimize
from manyclass.calibration.temperature import softmax
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.solvers.stopping import Stopping
from manyclass.utils.arrays import as_copies
from manyclass.utils.memory import check_memory

_EXACT_CELLS = 50_000  # above this, float32 and a looser stop lose nothing that the rows could show


class AffineScaling(Serializable):
    """`slopes` is D, or its diagonal as one row."""

    schema = Schema(
        "affine-scaling",
        1,
        {"slopes": Array(("float64",), ("inputs", "classes")), "offsets": Array(("float64",), ("classes",))},
    )

    def __init__(self, slopes: np.ndarray, offsets: np.ndarray) -> None:
        self.slopes, self.offsets = slopes, offsets

    @classmethod
    def fitted(
        cls, shared: np.ndarray, codes: np.ndarray, weights: np.ndarray, is_own: np.ndarray, is_full: bool
    ) -> Self:
        """`shared` holds probabilities above zero. The logit of a class outside `is_own` stays as it is."""
        n_classes, rows = shared.shape[1], np.arange(len(codes))
        count = as_copies(weights).sum()
        is_exact = count * n_classes <= _EXACT_CELLS
        logits = np.log(shared, dtype=np.float64 if is_exact else np.float32)
        sizes = (weights * (count / weights.sum())).astype(logits.dtype)[:, None]
        penalties = np.full((2, n_classes), float(n_classes))
        if is_full:
            check_memory(300 * n_classes**2, f"Matrix scaling of {n_classes:,} classes", 'Use the method "vector".')
            penalties = n_classes * np.where(np.eye(n_classes + 1, n_classes), 1.0, n_classes - 1)
            penalties[-1] = n_classes

        def pulled_back(inputs: np.ndarray, errors: np.ndarray) -> np.ndarray:
            by_slope = inputs.T @ errors if is_full else np.einsum("ik,ik->k", inputs, errors)
            return np.vstack([by_slope, errors.sum(axis=0, dtype=np.float64)])

        # In these units the Hessian's diagonal starts at one.
        units = is_own / np.sqrt(pulled_back(logits**2, sizes * shared * (1 - shared)) + 2 * penalties)

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            change = units * point
            errors = softmax(cls(change[:-1], change[-1])._scaled(logits))
            value = -sizes[:, 0] @ np.log(errors[rows, codes].astype(np.float64) + 1e-37)
            errors[rows, codes] -= 1
            errors *= sizes
            gradient = units * (pulled_back(logits, errors) + 2 * penalties * change)
            return value + np.vdot(penalties, change**2), gradient

        change = units * minimize(loss, np.zeros_like(units), Stopping(1e-11 if is_exact else 3e-3, 200))
        return cls(change[:-1], change[-1])

    def _scaled(self, logits: np.ndarray) -> np.ndarray:
        slopes = self.slopes.astype(logits.dtype, copy=False)
        scaled = logits * slopes if len(slopes) == 1 else logits @ slopes
        scaled += logits
        scaled += self.offsets.astype(logits.dtype, copy=False)
        return scaled

    def probabilities(self, shared: np.ndarray) -> np.ndarray:
        return softmax(self._scaled(np.log(shared)))

    def __len__(self) -> int:
        return len(self.offsets)

    def is_consistent(self) -> bool:
        return len(self.slopes) in (1, len(self))
