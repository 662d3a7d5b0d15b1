"""Fitting the maps of `calibration.maps` to held-out scores, (n_samples, n_classes)."""

from collections.abc import Callable

import numpy as np
import scipy

from manyclass.calibration.maps import AffineScaling, IsotonicCurves, TemperedSigmoid
from manyclass.calibration.special import log_expit
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.compute.softmax import LEAK, softmax
from manyclass.solvers import lbfgs
from manyclass.solvers.linear.losses import Whole
from manyclass.solvers.stopping import Stopping
from manyclass.utils.arrays import as_copies
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import pieces

_EXACT_RANKS, _RANK_GROWTH = 6, 1.5
_START, _PULL = np.array([0.3, -1.0, 0.0]), np.array([1.0, 0.5, 0.2])  # log slope, log bend, knee: a weak prior
_BOUNDS = np.array([-6, -6, -50]), np.array([6, 3, 50])
_KNEE_UNIT = 5.0
_STOPPING = Stopping(tol=1e-6, max_passes=60)
_EXACT_CELLS = 50_000  # above this, float32 and a looser stop lose nothing that the rows could show


def minimize(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, stopping: Stopping
) -> np.ndarray:
    """Minimise by the solvers' own L-BFGS: importing SciPy's takes longer than most of these fits.

    `loss` gives a value and its gradient, in units that make the Hessian's diagonal about one.
    """

    def evaluate(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = loss(point)
        return np.array([value]), gradient

    unscaled = lbfgs.Builder(lambda point: np.copy, 0)
    with np.errstate(all="ignore"):  # a step that overflows is taken back
        return lbfgs.minimise(evaluate, start, Whole().inner, unscaled, stopping)[0]


def fit_tempered_sigmoid(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> TemperedSigmoid:
    """Minimise log-loss over the slope, bend and knee, starting from the best temperature."""
    (ranked, counts), start = _by_rank(scores), TemperatureScaling.fitted(scores, codes, weights)
    centre, fractions = np.average(ranked[0], weights=weights), weights / weights.sum()
    x = ((np.vstack([scores[np.arange(len(codes)), codes], ranked]) - centre) / start.temperature).clip(-1e6, 1e6)
    pull = _PULL / as_copies(weights).sum()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        held = point.clip(*_BOUNDS)  # beyond them only the prior pulls
        slope, bend, past = np.exp(held[0]), np.exp(held[1]), x - _KNEE_UNIT * held[2]
        bent = log_expit(bend * past)
        logits, rises = (1 - LEAK) / bend * bent + LEAK * past, (1 - LEAK) * -np.expm1(bent) + LEAK
        masses = counts * np.exp(slope * (logits[1:] - logits[1]))
        totals = masses.sum(axis=0)
        errors = slope * np.vstack([-fractions, masses * (fractions / totals)])
        by_slope, by_knee = np.vdot(errors, logits), np.vdot(errors, rises)
        gradient = np.array([by_slope, np.vdot(errors, rises * past) - by_slope, -_KNEE_UNIT * by_knee])
        value = fractions @ (np.log(totals) + slope * (logits[1] - logits[0]))
        return value + pull @ (point - _START) ** 2, gradient * (held == point) + 2 * pull * (point - _START)

    best = minimize(loss, _START, _STOPPING).clip(*_BOUNDS)
    knee = centre + start.temperature * _KNEE_UNIT * best[2]
    return TemperedSigmoid(start.temperature, float(np.exp(best[0])), float(np.exp(best[1])), float(knee))


def _by_rank(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scores sorted from the highest, (n_ranks, n_samples), and how many classes each stands for.

    Low ranks lie close together and hold little mass, so a growing run of them is replaced by its mean.
    """
    n_classes, starts = scores.shape[1], [0]
    while (start := starts[-1] + 1 if len(starts) <= _EXACT_RANKS else int(starts[-1] * _RANK_GROWTH)) < n_classes:
        starts.append(start)
    counts = np.diff(starts, append=n_classes)[:, None]
    return np.add.reduceat(np.sort(scores, axis=1)[:, ::-1], starts, axis=1, dtype=np.float64).T / counts, counts


def fit_affine(
    shared: np.ndarray, codes: np.ndarray, weights: np.ndarray, is_own: np.ndarray, is_full: bool
) -> AffineScaling:
    """Fit matrix scaling if `is_full`, or else vector scaling, to the logs z of the positive probabilities `shared`.

        minimise  sum_i loss(softmax(z_i + z_i D + b)) + K |b|^2 + K |diagonal of D|^2 + K (K - 1) |rest of D|^2

    Each group's penalty is the number of its weights, so nothing is tuned. A class outside `is_own` keeps its logit.
    """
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
        errors = softmax(AffineScaling(change[:-1], change[-1]).scaled(logits))
        value = -sizes[:, 0] @ np.log(errors[rows, codes].astype(np.float64) + 1e-37)
        errors[rows, codes] -= 1
        errors *= sizes
        gradient = units * (pulled_back(logits, errors) + 2 * penalties * change)
        return value + np.vdot(penalties, change**2), gradient

    change = units * minimize(loss, np.zeros_like(units), Stopping(1e-11 if is_exact else 3e-3, 200))
    return AffineScaling(change[:-1], change[-1])


def fit_isotonic(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> IsotonicCurves:
    """Fit each class's rising curve with the least squared error."""
    curves = [_isotonic_curve(scores[:, code], codes == code, weights) for code in pieces(scores.shape[1], 1)]
    knots, heights = zip(*curves, strict=True)
    ends = np.cumsum(list(map(len, knots)), dtype=np.int64)
    return IsotonicCurves(ends, np.concatenate(knots, dtype=np.float64), np.concatenate(heights))


def _isotonic_curve(scores: np.ndarray, is_own: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots and heights of one class's curve: the ends of its level runs."""
    values, places = np.unique(scores, return_inverse=True)
    totals = np.bincount(places, weights)
    fit = scipy.optimize.isotonic_regression(np.bincount(places, weights * is_own) / totals, weights=totals)
    corners = np.unique(np.r_[fit.blocks[:-1], fit.blocks[1:] - 1])
    return values[corners], fit.x[corners].clip(0, 1)
