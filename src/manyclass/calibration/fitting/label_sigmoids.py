"""Fitting `LabelSigmoids` to held-out scores.

All labels share one linear map, from which each may depart as far as its own rows give cause: a label with three rows
still gets a sound probability.
"""

import numpy as np

from manyclass.calibration.fitting.maps import minimize
from manyclass.calibration.label_sigmoids import KNOTS, MAX_SCORE, LabelSigmoids, label_logits
from manyclass.calibration.special import expit
from manyclass.solvers.stopping import Stopping
from manyclass.utils.arrays import as_copies
from manyclass.utils.threads import slices

_SHARED_PRIOR, _OWN_PRIOR = 0.02, 1.0  # precisions, for inputs of about unit size
_BEND_PRIOR, _BINS_A_LOGIT = 3.0, 8
_MIN_SLOPE = 0.01
_BLOCK_CELLS = 2**16


def fit_label_sigmoids(scores: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> LabelSigmoids:
    """Fit the shared map, then each label's own, then the curve. Both matrices are (n_samples, n_labels)."""
    scores, weights = scores.clip(-MAX_SCORE, MAX_SCORE), weights * as_copies(weights).sum() / weights.sum()
    scale = float(np.sqrt(np.average(np.einsum("ik,ik->i", scores, scores), weights=weights) / scores.shape[1])) or 1
    cells = np.divide(scores, scale, dtype=np.float32), is_true, weights.astype(np.float32)
    shared = _newton(*cells, np.array([[1.0], [0.0], [0.0]]), _SHARED_PRIOR)
    coef = _with_positive_slopes(_newton(*cells, shared.repeat(scores.shape[1], axis=1), _OWN_PRIOR), cells[0], weights)
    sigmoids = LabelSigmoids(coef / [[scale], [scale], [1]])
    sigmoids.bends = _fit_bends(sigmoids.linear_logits(scores), is_true, weights)
    return sigmoids


def _with_positive_slopes(coef: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Raise the slopes but keep the mean logit: where features tell nothing, held-out scores run against the labels."""
    own = np.maximum(coef[0], _MIN_SLOPE)
    best = np.maximum(coef[1], _MIN_SLOPE - own)
    fractions = (weights / weights.sum()).astype(scores.dtype)
    shift = (own - coef[0]) * (fractions @ scores) + (best - coef[1]) * (fractions @ scores.max(axis=1))
    return np.array([own, best, coef[2] - shift])


def _fit_bends(logits: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit the shared curve, by a logistic regression on the cells, pooled in narrow bins."""
    low, high = 2 * KNOTS[[0, -1]]
    centres = np.arange(low, high + 1, 1 / _BINS_A_LOGIT)
    counts = np.zeros(2 * len(centres))
    for rows in slices(len(logits), max(1, _BLOCK_CELLS // logits.shape[1])):
        bins = 2 * np.rint((logits[rows].clip(low, high) - low) * _BINS_A_LOGIT).astype(np.intp) + is_true[rows]
        counts += np.bincount(bins.ravel(), weights[rows].repeat(logits.shape[1]), len(counts))
    basis = np.column_stack([np.interp(centres, KNOTS, unit) for unit in np.eye(len(KNOTS))])
    totals, hits = counts[::2] + counts[1::2], counts[1::2]
    units = (totals * expit(centres) * expit(-centres) @ basis**2 + _BEND_PRIOR) ** -0.5

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        bends = units * point
        bent = centres + basis @ bends
        loss = totals @ np.logaddexp(0, bent) - hits @ bent + 0.5 * _BEND_PRIOR * bends @ bends
        return loss, units * ((totals * expit(bent) - hits) @ basis + _BEND_PRIOR * bends)

    bends = units * minimize(objective, np.zeros(len(KNOTS)), Stopping(1e-9, 200))
    return np.maximum.accumulate(bends + 0.9 * KNOTS) - 0.9 * KNOTS  # a slope of a tenth at least


def _newton(
    scores: np.ndarray, is_true: np.ndarray, weights: np.ndarray, prior: np.ndarray, precision: float
) -> np.ndarray:
    """Fit logistic regressions around the `prior`, which has a column for each label, or one for them all."""
    coef, step, best = prior, np.zeros_like(prior), scores.max(axis=1, keepdims=True)
    values = np.full(prior.shape[1], np.inf)
    for _ in range(100):
        trial, sums = coef + step, np.zeros((10, scores.shape[1]))
        for rows in slices(len(scores), max(1, _BLOCK_CELLS // scores.shape[1])):
            sums += _taylor_terms(scores[rows], best[rows], is_true[rows], weights[rows], trial.astype(np.float32))
        sums = sums if prior.shape[1] > 1 else sums.sum(axis=1, keepdims=True)
        value = sums[0] + 0.5 * precision * ((trial - prior) ** 2).sum(axis=0)
        gradient = sums[1:4] + precision * (trial - prior)
        hessian = sums[[4, 5, 6, 5, 7, 8, 6, 8, 9]].T.reshape(-1, 3, 3)
        ridge = precision + 1e-6 * np.trace(hessian, axis1=1, axis2=2)[:, None, None]  # against float32's rounding
        newton = -np.linalg.solve(hessian + ridge * np.eye(3), gradient.T[:, :, None])[:, :, 0].T
        is_better = value <= values * (1 + 1e-6)
        coef, values = np.where(is_better, trial, coef), np.where(is_better, value, values)
        step = np.where(is_better, newton, step / 2)
        if np.abs(step).max() < 0.01:
            break
    return coef + step


def _taylor_terms(
    scores: np.ndarray, best: np.ndarray, is_true: np.ndarray, weights: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """For each label: the loss, its three slopes, and the upper triangle of its Hessian."""
    logits = label_logits(scores, best, coef).clip(-60, 60)
    odds = np.exp(logits)
    proba = odds / (1 + odds)
    errors, bends = proba - is_true, proba / (1 + odds)
    powers = np.array([weights * best[:, 0] ** 2, weights * best[:, 0], weights])
    loss, bent_scores = weights @ (np.log1p(odds) - logits * is_true), bends * scores
    slopes = weights @ (errors * scores), *(powers[1:] @ errors)
    return np.array([loss, *slopes, weights @ (bent_scores * scores), *(powers[1:] @ bent_scores), *(powers @ bends)])
