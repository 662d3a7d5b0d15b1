"""The softmax and its kin as kernels, which are quick for a single row and for few classes too.

They compute in float64, with an `exp` and a `log1p` that have no branch, so that LLVM vectorises their loops.
"""

import math

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import accumulate
from manyclass.compute.lanes import element, put

LEAK = 0.01  # the fraction of the slope that is left above a knee, so that high scores never tie

_LOG_TWO_HIGH, _LOG_TWO_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # the first times k is exact
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a whole number, with the exponent's bias, in the last bits
_UNDERFLOW = -708.0
_EXP = tuple(1 / math.factorial(power) for power in range(14))
_ATANH = tuple(2 / odd for odd in range(1, 32, 2))
_BLOCK_CELLS = 2**11


def softmax(scores: np.ndarray, temperature: float = 1.0, knee: float = 0.0, sharpness: float = 0.0) -> np.ndarray:
    """The probabilities of each row of `scores`, (n_samples, n_classes), in their precision.

    With a `sharpness` the scores are first bent, as `TemperedSigmoid` describes.
    """
    proba = np.array(scores, np.float32 if scores.dtype == np.float32 else np.float64, order="C")
    _softmax(proba, float(temperature), float(knee), float(sharpness))
    return proba


def floored(proba: np.ndarray, floor: float) -> np.ndarray:
    """`proba` with `floor` added to each class, and scaled to sum to 1 again. It may be overwritten."""
    _add_floor(proba := np.ascontiguousarray(proba), float(floor))
    return proba


def log_odds(logs: np.ndarray) -> np.ndarray:
    """Each class's log-odds against the rest, from log-probabilities, without rounding a sure class's to infinity."""
    odds = np.array(logs, np.float32 if logs.dtype == np.float32 else np.float64, order="C")
    _log_odds(odds, np.empty(odds.shape[1]))
    return odds


@inline
def _cubic(c: tuple[float, ...], x: float) -> float:
    return (c[0] + c[1] * x) + (c[2] + c[3] * x) * (x * x)


@inline
def _exp(x: float) -> float:
    """e to the x, for x up to 0."""
    rounded = max(x, _UNDERFLOW) * (1 / math.log(2)) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LOG_TWO_HIGH - (rounded - _ROUNDER) * _LOG_TWO_LOW
    r4 = (r * r) * (r * r)
    high = _cubic(_EXP[8:12], r) + r4 * (_EXP[12] + _EXP[13] * r)
    series = _cubic(_EXP[:4], r) + r4 * (_cubic(_EXP[4:8], r) + r4 * high)
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return 0.0 if x < _UNDERFLOW else float(series * power)


@inline
def _log1p(x: float) -> float:
    """The log of 1 + x, for x from 0 to 1."""
    ratio = x / (2 + x)
    s = ratio * ratio
    s4 = (s * s) * (s * s)
    high = _cubic(_ATANH[8:12], s) + s4 * _cubic(_ATANH[12:], s)
    return ratio * (_cubic(_ATANH[:4], s) + s4 * (_cubic(_ATANH[4:8], s) + s4 * high))


@compiled
def _softmax(values: np.ndarray, temperature: float, knee: float, sharpness: float) -> None:
    """Turn scores into probabilities in place, a cache's worth of rows at a time."""
    width, inverse = values.shape[1], 1 / temperature
    step = width * (1 + _BLOCK_CELLS // max(width, 1))
    for start in range(0, values.size, max(step, 1)):
        stop = min(start + step, values.size)
        for at in range(start, stop if sharpness else start):
            past = (element(values, at) - knee) * sharpness
            put(values, at, (1 - LEAK) * (min(past, 0.0) - _log1p(_exp(-min(abs(past), 40.0)))) + LEAK * past)
        for first in range(start, stop, width):
            top = element(values, first)
            for at in range(first, first + width):
                top = max(top, element(values, at))
            for at in range(first, first + width):
                put(values, at, element(values, at) - top)
        for at in range(start, stop):
            put(values, at, _exp(element(values, at) * inverse))
        for first in range(start, stop, width):
            total = 0.0
            for at in range(first, first + width):
                total = accumulate(total, element(values, at))
            for at in range(first, first + width):
                put(values, at, element(values, at) / total)


@compiled
def _add_floor(proba: np.ndarray, floor: float) -> None:
    scale = 1 / (1 + floor * proba.shape[1])
    for at in range(proba.size):
        put(proba, at, (element(proba, at) + floor) * scale)


@compiled
def _log_odds(values: np.ndarray, masses: np.ndarray) -> None:
    """Turn log-probabilities into log-odds in place. `masses` is scratch, as long as a row."""
    width = values.shape[1]
    for row in values:
        top, best, second = 0, element(row, 0), -np.inf
        for at in range(1, width):
            value = element(row, at)
            second, top = max(second, min(value, best)), at if value > best else top
            best = max(best, value)
        rest = 0.0
        for at in range(width):  # relative to the second class: to the top one, all might underflow
            put(masses, at, _exp(min(element(row, at) - second, 0.0)) * (at != top))
            rest = accumulate(rest, element(masses, at))
        scale = _exp(second - best)
        total = 1 + rest * scale
        shift = best + math.log(total)
        for at in range(width):  # no class but the top one has odds above 1
            mass = element(masses, at) * scale
            put(row, at, element(row, at) - shift + _log1p(mass / (total - mass)))
        row[top] = best - second - math.log(rest)
