"""The calibration maps whose fits need a solver, and so lie in `calibration.fitting.maps`."""

import numpy as np

from manyclass.compute.softmax import softmax
from manyclass.format.schema import Array, Schema, Serializable, Value


class TemperedSigmoid(Serializable):
    """One rising curve for all classes, so no row changes its class.

    With `x = (score - knee) / temperature`, a class's logit is `slope * log(sigmoid(bend * x)) / bend`. Far below the
    knee this is a temperature. Above it a score gains little more, which suits one-vs-all margins: a row is uncertain
    if two classes both claim it, however far apart their scores are.
    """

    schema = Schema("tempered-sigmoid", 1, {name: Value(float) for name in ("temperature", "slope", "bend", "knee")})

    def __init__(self, temperature: float, slope: float, bend: float, knee: float) -> None:
        self.temperature, self.slope, self.bend, self.knee = temperature, slope, bend, knee

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, self.bend / self.slope, self.knee, self.bend / self.temperature)

    def is_consistent(self) -> bool:
        return min(self.temperature, self.slope, self.bend) > 0


class AffineScaling(Serializable):
    """Vector or matrix scaling, `softmax(z + z D + b)`, of log-probabilities z that a shared map has calibrated.

    `slopes` is D, or for vector scaling its diagonal as one row.
    """

    schema = Schema(
        "affine-scaling",
        1,
        {"slopes": Array(("float64",), ("inputs", "classes")), "offsets": Array(("float64",), ("classes",))},
    )

    def __init__(self, slopes: np.ndarray, offsets: np.ndarray) -> None:
        self.slopes, self.offsets = slopes, offsets

    def scaled(self, logits: np.ndarray) -> np.ndarray:
        """`z + z D + b`, in the precision of the logits z."""
        slopes = self.slopes.astype(logits.dtype, copy=False)
        scaled = logits * slopes if len(slopes) == 1 else logits @ slopes
        scaled += logits
        scaled += self.offsets.astype(logits.dtype, copy=False)
        return scaled

    def probabilities(self, shared: np.ndarray) -> np.ndarray:
        return softmax(self.scaled(np.log(shared)))

    def __len__(self) -> int:
        return len(self.offsets)

    def is_consistent(self) -> bool:
        return len(self.slopes) in (1, len(self))


class IsotonicCurves(Serializable):
    """A rising curve for each class. Class k's joins the `knots` and `heights` up to `ends[k]`, and is level beyond."""

    schema = Schema(
        "isotonic-curves",
        1,
        {
            "ends": Array(("int64",), ("classes",)),
            "knots": Array(("float64",), ("knots",)),
            "heights": Array(("float64",), ("knots",)),
        },
    )

    def __init__(self, ends: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> None:
        self.ends, self.knots, self.heights = ends, knots, heights

    def chances(self, scores: np.ndarray) -> np.ndarray:
        columns, ends = np.array(scores.T, np.float64, order="C"), self.ends.tolist()
        for column, curve in zip(columns, map(slice, [0, *ends], ends), strict=False):
            column[:] = np.interp(column, self.knots[curve], self.heights[curve])
        return columns.T

    def __len__(self) -> int:
        return len(self.ends)

    def is_consistent(self) -> bool:
        are_ends = len(self) > 0 and (np.diff(self.ends, prepend=0) > 0).all() and self.ends[-1] == len(self.knots)
        return bool(are_ends and self.heights.min() >= 0 and self.heights.max() <= 1)
