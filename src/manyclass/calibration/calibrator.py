"""A fitted map from scores to probabilities, by any method: a map that all classes share, and perhaps one on top."""

import numpy as np

from manyclass.calibration.densities import SHAPES, ClassDensities
from manyclass.calibration.maps import AffineScaling, IsotonicCurves, TemperedSigmoid
from manyclass.calibration.sigmoids import ClassSigmoids
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.compute.softmax import floored, log_odds
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value

SHARED = ("temperature", "tempered_sigmoid")
JOINT = ("vector", "matrix")
PER_CLASS = ("sigmoid", "isotonic", *SHAPES)
METHODS = (*SHARED, *JOINT, *PER_CLASS)


SharedMap = TemperatureScaling | TemperedSigmoid
TopMap = AffineScaling | ClassSigmoids | IsotonicCurves | ClassDensities

_BLOCK_CELLS = 2**16


class Calibrator(Serializable):
    """Maps scores to probabilities, both (n_samples, n_classes). Only the classes in `columns` were trained.

    `borrowed` is the part of each class's probability that comes from the shared map: all of it if the class had too
    few rows, and otherwise just enough to keep the order of scores where its own curve is level. With `of_logs` the
    scores are log-probabilities, and a curve is given their log-odds.
    """

    schema = Schema(
        "calibrator",
        1,
        {
            "method": Value(str),
            "of_logs": Value(bool),
            "n_classes": Value(int, size="classes"),
            "columns": Array(("int64",), ("trained",), below="classes"),
            "floor": Value(float),
            "shared": Nested((TemperatureScaling, TemperedSigmoid)),
            "on_top": Nested((AffineScaling, ClassSigmoids, IsotonicCurves, ClassDensities), nullable=True),
            "borrowed": Array(("float64",), ("trained",)),
        },
    )
    on_top: TopMap | None = None

    def __init__(self, shared: SharedMap, n_classes: int, floor: float, of_logs: bool):
        self.method, self.shared = SHARED[isinstance(shared, TemperedSigmoid)], shared
        self.floor, self.of_logs, self.borrowed = floor, of_logs, np.ones(n_classes)
        self.place_among(n_classes, np.arange(n_classes))

    def place_among(self, n_classes: int, columns: np.ndarray) -> None:
        self.n_classes, self.columns = n_classes, columns.astype(np.int64)

    @property
    def temperature(self) -> float:
        return self.shared.temperature

    @property
    def thin_classes(self) -> np.ndarray:
        """The classes that had too few rows for the method."""
        return self.columns[(self.borrowed == 1) & (self.on_top is not None)]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        if len(self.columns) == self.n_classes and (scores.size <= _BLOCK_CELLS or not (self.on_top or self.of_logs)):
            return self._of_trained(scores).astype(scores.dtype, copy=False)  # its temporary arrays are small, or none
        proba, step = np.zeros(scores.shape, scores.dtype), max(16, _BLOCK_CELLS // self.n_classes)
        columns: np.ndarray | slice = self.columns if len(self.columns) < self.n_classes else slice(None)
        for start in range(0, len(scores), step):
            proba[start : start + step, columns] = self._of_trained(scores[start : start + step, columns])
        return proba

    def _of_trained(self, scores: np.ndarray) -> np.ndarray:
        """The probabilities of the trained classes, from their scores alone."""
        is_curve = isinstance(self.shared, TemperedSigmoid)
        inputs = log_odds(scores) if self.of_logs and (is_curve or self.method in PER_CLASS) else scores
        proba = floored(self.shared.probabilities(inputs if is_curve else scores), self.floor)
        if self.on_top is None:
            return proba
        if isinstance(self.on_top, AffineScaling):
            scaled = self.on_top.probabilities(proba)
            if (is_thin := self.borrowed == 1).any():  # the others must not rise at the cost of a class they never met
                left, taken = (part.sum(axis=1, where=~is_thin, keepdims=True) for part in (proba, scaled))
                scaled = np.where(is_thin, proba, scaled * (left / (taken + 1e-30)))
            return floored(scaled, self.floor)
        chances = np.maximum(self.borrowed, 1e-200) * proba
        chances += (1 - self.borrowed) * self.on_top.chances(inputs)
        chances /= np.einsum("ik->i", chances)[:, None]
        return floored(chances, self.floor)

    def is_consistent(self) -> bool:
        are_columns = len(self.columns) > 1 and (np.diff(self.columns) > 0).all()
        are_fractions = 0 <= self.floor < 1 and ((self.borrowed >= 0) & (self.borrowed <= 1)).all()
        top = self.on_top
        fits = self.method in SHARED if top is None else len(top) == len(self.columns) and self.floor > 0
        return bool(are_columns and are_fractions and fits and self.method in METHODS)
