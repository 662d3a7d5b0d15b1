"""A fitted map from scores to probabilities, by any method: a map that all classes share, and perhaps one on top."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from manyclass.calibration.affine import AffineScaling
from manyclass.calibration.densities import SHAPES, ClassDensities
from manyclass.calibration.isotonic import IsotonicCurves
from manyclass.calibration.sigmoids import ClassSigmoids
from manyclass.calibration.temperature import TemperatureScaling, fit_temperature, floor_for, softmax
from manyclass.calibration.tempered_sigmoid import TemperedSigmoid
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.utils.arrays import as_copies

SHARED = ("temperature", "tempered_sigmoid")
JOINT = ("vector", "matrix")
PER_CLASS = ("sigmoid", "isotonic", *SHAPES)
METHODS = (*SHARED, *JOINT, *PER_CLASS)

MIN_ROWS = 5  # of a class, and of the others, for it to have weights of its own

_HARDEST_ROWS, _EASIER_ROWS = 1200, 800
_BLOCK_CELLS = 2**16


class Calibrator(Serializable):
    """`borrowed` is the part of each class's probability that comes from the shared map: all of it if the class had
    too few rows, and otherwise just enough to keep the order of scores where its own curve is level.

    With `of_logs` the scores are log-probabilities, and a curve is given their log-odds. Only `columns` were trained.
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
    on_top: Any = None

    def __init__(self, shared: TemperatureScaling | TemperedSigmoid, n_classes: int, floor: float, of_logs: bool):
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
        """Those that had too few rows for the method."""
        return self.columns[(self.borrowed == 1) & (self.on_top is not None)]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        shares, step = np.zeros(scores.shape, scores.dtype), max(16, _BLOCK_CELLS // self.n_classes)
        columns: Any = self.columns if len(self.columns) < self.n_classes else slice(None)
        for start in range(0, len(scores), step):
            shares[start : start + step, columns] = self._of_trained(scores[start : start + step, columns])
        return shares

    def _of_trained(self, scores: np.ndarray) -> np.ndarray:
        is_curve = isinstance(self.shared, TemperedSigmoid)
        inputs = log_odds(scores) if self.of_logs and (is_curve or self.method in PER_CLASS) else scores
        shares = self._floored(self.shared.probabilities(inputs if is_curve else scores))
        if self.on_top is None:
            return shares
        if isinstance(self.on_top, AffineScaling):
            scaled = self.on_top.probabilities(shares)
            if (is_thin := self.borrowed == 1).any():  # the others must not rise at the cost of a class they never met
                left, taken = (part.sum(axis=1, where=~is_thin, keepdims=True) for part in (shares, scaled))
                scaled = np.where(is_thin, shares, scaled * (left / (taken + 1e-30)))
            return self._floored(scaled)
        chances = (1 - self.borrowed) * self.on_top.chances(inputs) + np.maximum(self.borrowed, 1e-200) * shares
        return self._floored(chances / chances.sum(axis=1, keepdims=True))

    def _floored(self, shares: np.ndarray) -> np.ndarray:
        shares += self.floor
        shares /= 1 + self.floor * shares.shape[1]
        return shares

    def is_consistent(self) -> bool:
        are_columns = len(self.columns) > 1 and (np.diff(self.columns) > 0).all()
        are_shares = 0 <= self.floor < 1 and ((self.borrowed >= 0) & (self.borrowed <= 1)).all()
        fits = (
            self.method in SHARED if self.on_top is None else len(self.on_top) == len(self.columns) and self.floor > 0
        )
        return bool(are_columns and are_shares and fits and self.method in METHODS)


def log_odds(logs: np.ndarray) -> np.ndarray:
    """Of each class against the rest, without rounding a sure class's to infinity."""
    rows, top = np.arange(len(logs)), logs.argmax(axis=1)
    behind, rest = logs - logs[rows, top][:, None], logs.copy()
    rest[rows, top] = -np.inf
    masses, second = np.exp(behind), rest.max(axis=1)
    others = masses.sum(axis=1, keepdims=True) - masses
    odds = behind - np.log(np.maximum(others, 1))  # for any class but the top one, the others include that
    odds[rows, top] = logs[rows, top] - second + np.log(softmax(rest).max(axis=1))
    return odds


@dataclass(frozen=True)
class Sample:
    """Held-out rows to fit calibrators to. Every weight is above zero."""

    scores: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    of_logs: bool = False
    _shared_maps: dict[str, Any] = field(default_factory=dict, init=False)

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.scores[rows], self.codes[rows], self.weights[rows], self.of_logs)

    @cached_property
    def _curve_inputs(self) -> np.ndarray:
        return log_odds(self.scores) if self.of_logs else self.scores

    def _shared_map(self, method: str) -> TemperatureScaling | TemperedSigmoid:
        """Not a `cached_property`, whose one lock in Python 3.11 would keep two samples from being fitted at once."""
        if method not in self._shared_maps and method == SHARED[1]:
            sample = self._thinned()
            self._shared_maps[method] = TemperedSigmoid.fitted(sample._curve_inputs, sample.codes, sample.weights)
        elif method not in self._shared_maps:
            self._shared_maps[method] = TemperatureScaling(fit_temperature(self.scores, self.codes, self.weights))
        return self._shared_maps[method]

    def _thinned(self) -> "Sample":
        """Enough for a few weights: the hardest rows, and one for each run of easier ones, with the run's weight."""
        count, rows = len(self.codes), np.arange(len(self.codes))
        if count <= _HARDEST_ROWS + _EASIER_ROWS:
            return self
        others = self.scores.copy()
        others[rows, self.codes] = -np.inf
        order = np.argsort(self.scores[rows, self.codes] - others.max(axis=1))
        edges = np.r_[:_HARDEST_ROWS, np.linspace(_HARDEST_ROWS, count, _EASIER_ROWS + 1).astype(np.intp)]
        thinned = self.take(order[(edges[:-1] + edges[1:]) // 2])
        return replace(thinned, weights=np.add.reduceat(self.weights[order], edges[:-1]))

    def fitted(self, method: str, base: str = "temperature") -> Calibrator:
        """`base` is the shared map under a method that is not one itself."""
        n_classes = self.scores.shape[1]
        shared = self._shared_map(method if method in SHARED else base)
        calibrator = Calibrator(shared, n_classes, floor_for(self.weights, n_classes), self.of_logs)
        if method in SHARED:
            return calibrator
        counts = np.bincount(self.codes, as_copies(self.weights), n_classes)
        is_own, rows = np.minimum(counts, counts.sum() - counts) >= MIN_ROWS, (self.codes, self.weights)
        if method in JOINT:
            on_top: Any = AffineScaling.fitted(calibrator.probabilities(self.scores), *rows, is_own, method == "matrix")
        elif method in SHAPES:
            on_top = ClassDensities.fitted(self._curve_inputs, *rows, method)
        else:
            on_top = (ClassSigmoids if method == "sigmoid" else IsotonicCurves).fitted(self._curve_inputs, *rows)
        calibrator.method, calibrator.on_top = method, on_top
        calibrator.borrowed = np.where(is_own, (method not in (*JOINT, "sigmoid")) / (counts + 2), 1)
        return calibrator
