"""One curve for all classes: probabilities go with `sigmoid(a * score + b) ** power`.

Far below its knee this is a temperature. Above it a score gains little more, which suits one-vs-all margins: two
classes that both say yes are a doubt, however far apart they are. The curve rises, so no row changes its class.
"""

from typing import Self

import numpy as np

from manyclass.calibration.descent import minimize
from manyclass.calibration.temperature import TemperatureScaling, softmax
from manyclass.format.schema import Schema, Serializable, Value
from manyclass.solvers.stopping import Stopping
from manyclass.utils.arrays import as_copies

_LEAK = 0.01  # the share of the slope that is left above the knee, so that high scores never tie
_EXACT_RANKS, _RANK_GROWTH = 6, 1.5
_START, _PULL = np.array([0.3, -1.0, 0.0]), np.array([1.0, 0.5, 0.2])  # log slope, log bend, knee: a weak prior
_BOUNDS = np.array([-6, -6, -50]), np.array([6, 3, 50])
_KNEE_UNIT = 5.0
_STOPPING = Stopping(tol=1e-6, max_passes=60)


class TemperedSigmoid(Serializable):
    """With `x = (score - knee) / temperature`, a class's logit is `slope * log(sigmoid(bend * x)) / bend`."""

    schema = Schema("tempered-sigmoid", 1, {name: Value(float) for name in ("temperature", "slope", "bend", "knee")})

    def __init__(self, temperature: float, slope: float, bend: float, knee: float) -> None:
        self.temperature, self.slope, self.bend, self.knee = temperature, slope, bend, knee

    @classmethod
    def fitted(cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Self:
        (ranked, counts), start = _by_rank(scores), TemperatureScaling.fitted(scores, codes, weights)
        centre, shares = np.average(ranked[0], weights=weights), weights / weights.sum()
        x = ((np.vstack([scores[np.arange(len(codes)), codes], ranked]) - centre) / start.temperature).clip(-1e6, 1e6)
        pull = _PULL / as_copies(weights).sum()

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            held = point.clip(*_BOUNDS)  # beyond them only the prior pulls
            slope, bend, past = np.exp(held[0]), np.exp(held[1]), x - _KNEE_UNIT * held[2]
            bent = _log_sigmoid(bend * past)
            logits, rises = (1 - _LEAK) / bend * bent + _LEAK * past, (1 - _LEAK) * -np.expm1(bent) + _LEAK
            masses = counts * np.exp(slope * (logits[1:] - logits[1]))
            totals = masses.sum(axis=0)
            errors = slope * np.vstack([-shares, masses * (shares / totals)])
            by_slope, by_knee = np.vdot(errors, logits), np.vdot(errors, rises)
            gradient = np.array([by_slope, np.vdot(errors, rises * past) - by_slope, -_KNEE_UNIT * by_knee])
            value = shares @ (np.log(totals) + slope * (logits[1] - logits[0]))
            return value + pull @ (point - _START) ** 2, gradient * (held == point) + 2 * pull * (point - _START)

        best = minimize(loss, _START, _STOPPING).clip(*_BOUNDS)
        knee = centre + start.temperature * _KNEE_UNIT * best[2]
        return cls(start.temperature, float(np.exp(best[0])), float(np.exp(best[1])), float(knee))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        past = (scores - self.knee) * (self.bend / self.temperature)
        return softmax((1 - _LEAK) * _log_sigmoid(past) + _LEAK * past, self.bend / self.slope)

    def is_consistent(self) -> bool:
        return min(self.temperature, self.slope, self.bend) > 0


def _log_sigmoid(x: np.ndarray) -> np.ndarray:
    """Several times faster than SciPy's."""
    return np.minimum(x, 0) - np.log1p(np.exp(-np.minimum(np.abs(x), 80)))


def _by_rank(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranks by rows, highest first, and how many classes each stands for.

    Low ranks lie close together and hold little mass, so a growing run of them is replaced by its mean.
    """
    n_classes, starts = scores.shape[1], [0]
    while (start := starts[-1] + 1 if len(starts) <= _EXACT_RANKS else int(starts[-1] * _RANK_GROWTH)) < n_classes:
        starts.append(start)
    counts = np.diff(starts, append=n_classes)[:, None]
    return np.add.reduceat(np.sort(scores, axis=1)[:, ::-1], starts, axis=1, dtype=np.float64).T / counts, counts
