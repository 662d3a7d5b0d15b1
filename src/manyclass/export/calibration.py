"""The calibrators as operators."""

import numpy as np

from manyclass.calibration.calibrator import PER_CLASS, Calibrator, SharedMap, TopMap
from manyclass.calibration.densities import ClassDensities
from manyclass.calibration.maps import AffineScaling, IsotonicCurves, TemperedSigmoid
from manyclass.calibration.sigmoids import ClassSigmoids
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, TemperatureScaling
from manyclass.compute.softmax import LEAK
from manyclass.export.families import widened
from manyclass.export.graph import Tensor
from manyclass.export.operations import expit, looked_up, search, softmax, where


def probabilities(calibrator: TemperatureScaling | Calibrator, scores: Tensor) -> Tensor:
    """As the calibrator's own `probabilities`."""
    if not isinstance(calibrator, Calibrator):
        return _shared(calibrator, scores)
    proba = _of_trained(calibrator, scores.take(calibrator.columns))
    return widened(proba, calibrator.columns, calibrator.n_classes, 0.0)


def _shared(shared: SharedMap, scores: Tensor) -> Tensor:
    if isinstance(shared, TemperatureScaling):
        proba = softmax(scores, shared.temperature) + where(scores > ABSENT_CLASS_SCORE, shared.floor, 0)
        return proba / proba.sum()
    past = (scores - shared.knee) * (shared.bend / shared.temperature)
    log_expit = past.minimum(0) - (1 + (-abs(past)).exp()).log()
    return softmax((1 - LEAK) * log_expit + LEAK * past, shared.bend / shared.slope)


def _of_trained(calibrator: Calibrator, scores: Tensor) -> Tensor:
    on_top, borrowed, is_curve = calibrator.on_top, calibrator.borrowed, isinstance(calibrator.shared, TemperedSigmoid)

    def floored(proba: Tensor) -> Tensor:
        return (proba + calibrator.floor) / (1 + calibrator.floor * len(borrowed))

    takes_odds = calibrator.of_logs and (is_curve or calibrator.method in PER_CLASS)
    inputs = _log_odds(scores, len(borrowed)) if takes_odds else scores
    proba = floored(_shared(calibrator.shared, inputs if is_curve else scores))
    if on_top is None:
        return proba
    if not isinstance(on_top, AffineScaling):
        chances = (1 - borrowed) * _chances(on_top, inputs) + np.maximum(borrowed, 1e-200) * proba
        return floored(chances / chances.sum())
    logits, is_thin = proba.log(), borrowed == 1
    scaled = softmax(
        (logits * on_top.slopes if len(on_top.slopes) == 1 else logits @ on_top.slopes) + logits + on_top.offsets
    )
    if is_thin.any():
        left, taken = ((part * ~is_thin).sum() for part in (proba, scaled))
        scaled = where(scores.graph.constant(is_thin), proba, scaled * (left / (taken + 1e-30)))
    return floored(scaled)


def _log_odds(logs: Tensor, n_classes: int) -> Tensor:
    is_top, behind = logs.argmax().equals(np.arange(n_classes)), logs - logs.max()
    rest, masses = where(is_top, -np.inf, logs), behind.exp()
    of_top = logs.max() - rest.max() - (rest - rest.max()).maximum(-700).exp().sum().log()
    return where(is_top, of_top, behind - (masses.sum() - masses).maximum(1).log())


def _chances(curves: TopMap, scores: Tensor) -> Tensor:
    """Each class's probability against the rest."""
    if isinstance(curves, ClassSigmoids):
        return expit(scores * curves.slopes + curves.offsets)
    if isinstance(curves, IsotonicCurves):
        offsets = np.r_[0, curves.ends]
        after = search(curves.knots, scores, offsets)
        before = (after - 1).maximum(offsets[:-1])
        (left, right), (low, high) = (
            [looked_up(own, at) for at in (before, after)] for own in (curves.knots, curves.heights)
        )
        return low + (high - low) * where(
            scores < right, (scores - left).maximum(0) / (right - left).maximum(1e-300), 1
        )
    assert isinstance(curves, ClassDensities)
    lowest, highest = curves.rising_range()
    scores = scores.maximum(lowest).minimum(highest)
    own, others = (_log_density(scores, density, curves.power) for density in (curves.own, curves.others))
    return expit(own - others + curves.prior_log_odds)


def _log_density(scores: Tensor, density: np.ndarray, power: int) -> Tensor:
    mode, left, right = density
    area = (left + right) * (np.pi / 2) ** ((power - 1) / 2)
    return (abs(scores - mode) / where(scores < mode, left, right)).apply("Pow", power) / -power - np.log(area)
