"""Fitting the maps of `calibration.maps` to held-out scores, (n_samples, n_classes)."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from manyclass.calibration.maps import AffineScaling, IsotonicCurves, TemperedSigmoid
from manyclass.calibration.special import log_expit
from manyclass.calibration.temperature import fit_temperature
from manyclass.compute.softmax import LEAK, softmax
from manyclass.solvers import lbfgs
from manyclass.solvers.linear.losses import Whole
from manyclass.solvers.stopping import Stopping
from manyclass.utils.arrays import as_copies, sorted_distinct
from manyclass.utils.memory import check_memory

_EXACT_RANKS, _RANK_GROWTH = 6, 1.5
_START, _PULL = np.array([0.3, -1.0, 0.0]), np.array([1.0, 0.5, 0.2])  # log slope, log bend, knee: a weak prior
_BOUNDS = np.array([-6, -6, -50]), np.array([6, 3, 50])
_KNEE_UNIT = 5.0
_MAX_STEPS, _LONGEST_STEP, _SETTLED = 60, 1.5, 1e-6  # the last is a gain in log-loss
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
    """Minimise log-loss over the slope, bend and knee by Newton's method, starting from the best temperature."""
    (ranked, counts), temperature = _by_rank(scores), fit_temperature(scores, codes, weights)
    centre = np.average(ranked[0], weights=weights)
    x = ((np.vstack([scores[np.arange(len(codes)), codes], ranked]) - centre) / temperature).clip(-1e6, 1e6)
    loss = partial(_tempered_loss, x.astype(np.float32), counts.astype(np.float32), weights / weights.sum())
    pull, point, least, step = _PULL / as_copies(weights).sum(), _START, np.inf, np.zeros(3)
    for _ in range(_MAX_STEPS):
        value, gradient, hessian = loss(trial := (point + step).clip(*_BOUNDS))
        if not (value := value + pull @ (trial - _START) ** 2) < least:
            if np.abs(step := step / 4).max() < 1e-3:
                break
            continue
        point, least, gradient = trial, value, gradient + 2 * pull * (trial - _START)
        is_free = np.where(gradient > 0, point > _BOUNDS[0], point < _BOUNDS[1])
        curvatures, axes = np.linalg.eigh(hessian * np.outer(is_free, is_free) + np.diag(2 * pull))
        step = -axes @ (gradient * is_free @ axes / (np.abs(curvatures) + 1e-12))  # downhill even where it is concave
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        if -step @ gradient < _SETTLED:
            point = (point + step * (np.abs(step).max() < 0.1)).clip(*_BOUNDS)
            break
    knee = centre + temperature * _KNEE_UNIT * point[2]
    return TemperedSigmoid(temperature, float(np.exp(point[0])), float(np.exp(point[1])), float(knee))


def _tempered_loss(
    x: np.ndarray, counts: np.ndarray, fractions: np.ndarray, point: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-loss, and its gradient and Hessian by the log slope, the log bend and the knee.

    `x` has a column for each row: the score of its class, and then those of `_by_rank`, with their `counts`.
    """
    slope, bend, past = math.exp(point[0]), math.exp(point[1]), x - _KNEE_UNIT * float(point[2])
    bent = log_expit((bend * past).clip(max=30))
    below = np.exp(bent.clip(-30))
    logits = slope * (1 - LEAK) / bend * bent + slope * LEAK * past
    rises = slope - slope * (1 - LEAK) * below  # the logits' derivative by the score
    bows = slope * (1 - LEAK) * bend * below * (below - 1)  # and their second
    partials = np.array([logits, rises * past - logits, -_KNEE_UNIT * rises])
    partials -= partials[:, 1:2].copy()  # relative to the top class, which spares the sums a cancellation
    proba = counts * np.exp(partials[0, 1:].clip(-40, 0))
    proba /= (totals := proba.sum(axis=0))
    own = fractions.astype(np.float32)
    errors, means = np.vstack([-own, proba * own]), np.einsum("jrn,rn->jn", partials[:, 1:], proba)
    gradient = (means - partials[:, 0]) @ fractions
    spread = (partials[:, 1:] - means[:, None]).reshape(3, -1)
    hessian = ((spread * errors[1:].ravel()) @ spread.T).astype(np.float64)
    errors *= bows
    by_knee, mixed, by_bend = (
        _KNEE_UNIT**2 * errors.sum(),
        -_KNEE_UNIT * np.vdot(errors, past),
        np.vdot(errors, past**2),
    )
    hessian += [gradient, [gradient[1], by_bend - gradient[1], mixed], [gradient[2], mixed, by_knee]]
    return fractions @ (np.log(totals) - partials[0, 0]), gradient, hessian


def _by_rank(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scores sorted from the highest, (n_ranks, n_samples), and how many classes each stands for.

    Low ranks lie close together and hold little mass, so a growing run of them is replaced by its mean.
    """
    n_classes, starts = scores.shape[1], [0]
    while (start := starts[-1] + 1 if len(starts) <= _EXACT_RANKS else int(starts[-1] * _RANK_GROWTH)) < n_classes:
        starts.append(start)
    counts = np.diff(starts, append=n_classes)[:, None]
    return np.add.reduceat(np.sort(scores, axis=1)[:, ::-1], starts, axis=1).T / counts, counts


def fit_affine(
    shared: np.ndarray, codes: np.ndarray, weights: np.ndarray, is_own: np.ndarray, is_full: bool, tol: float = 0
) -> AffineScaling:
    """Fit matrix scaling if `is_full`, or else vector scaling, to the logs z of the positive probabilities `shared`.

        minimise  sum_i loss(softmax(z_i + z_i D + b)) + K |b|^2 + K |diagonal of D|^2 + K (K - 1) |rest of D|^2

    Each group's penalty is the number of its weights, so nothing is tuned. A class outside `is_own` keeps its logit.
    `tol` is a relative error that will do, if the fit need not be as close as it can be.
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

    change = units * minimize(loss, np.zeros_like(units), Stopping(max(1e-11 if is_exact else 3e-3, tol), 200))
    return AffineScaling(change[:-1], change[-1])


def fit_isotonic(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> IsotonicCurves:
    """Fit each class's rising curve with the least squared error.

    The other rows between two of a class's own share a level, so they are pooled first. The curves then lie end to end,
    each lifted above the last, so that one regression fits them all.
    """
    (n_rows, n_classes), own = scores.shape, scores[np.arange(len(codes)), codes]
    ascending, sizes = np.array(scores.T, order="C"), None
    if np.ptp(weights):
        sizes = weights[ascending.argsort(axis=1)].ravel()
    ascending.sort(axis=1)
    by_class = own.argsort()  # searches in order are quicker
    by_class = by_class[codes[by_class].astype(np.min_scalar_type(n_classes)).argsort(kind="stable")]
    own, weights, ends = own[by_class], weights[by_class], np.bincount(codes, minlength=n_classes).cumsum().tolist()
    ties = np.empty((2, len(codes)), np.intp)  # where the scores that equal each row's own start and stop
    for column, rows in zip(ascending, map(slice, [0, *ends], ends), strict=False):
        ties[0, rows], ties[1, rows] = column.searchsorted(own[rows]), column.searchsorted(own[rows], "right")
    ties += n_rows * codes[by_class].astype(np.intp)
    edges = sorted_distinct(np.r_[ties.ravel(), n_rows * np.arange(n_classes + 1)])
    totals = np.diff(edges) * weights[0] if sizes is None else np.add.reduceat(sizes, edges[:-1])
    hits = np.bincount(edges.searchsorted(ties[0]), weights, len(totals))
    runs = scipy.optimize.isotonic_regression(hits / totals + 2 * (edges[:-1] // n_rows), weights=totals).blocks
    levels = (np.add.reduceat(hits, runs[:-1]) / np.add.reduceat(totals, runs[:-1])).clip(0, 1)
    corners = np.column_stack([edges[runs[:-1]], edges[runs[1:]] - 1])
    knots = ascending.ravel()[corners].astype(np.float64)
    is_kept = np.column_stack([np.ones(len(knots), bool), knots[:, 1] > knots[:, 0]])
    n_knots = np.bincount(corners[is_kept] // n_rows).cumsum(dtype=np.int64)
    return IsotonicCurves(n_knots, knots[is_kept], levels.repeat(is_kept.sum(axis=1)))
