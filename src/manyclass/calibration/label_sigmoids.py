"""From each label's score to its probability, fitted on held-out rows.

The logit is linear in the score, and in how far that lies behind the row's best. All labels share one such map, from
which each may depart as far as its own rows give cause: a label with three rows still gets a sound probability. A
rising curve that all labels share then bends the logit, since margins seldom follow a sigmoid all the way.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.special import expit

from manyclass.calibration.descent import minimize
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.solvers.stopping import Stopping
from manyclass.utils.arrays import as_copies
from manyclass.utils.threads import pieces

_BLOCK_CELLS = 2**16
_SHARED_PRIOR, _OWN_PRIOR = 0.02, 1.0  # precisions, for inputs of about unit size
_WILD, _MIN_SLOPE = 1e4, 0.01
_KNOTS = np.array([-9, -6, -4, -2.5, -1, 0.5, 2, 4, 7])
_BEND_PRIOR, _BINS_A_LOGIT = 3.0, 8


class LabelSigmoids(Serializable):
    """Each label's `coef` are for its score, for the row's best score, and a constant. `bends` are added to the
    logits at `_KNOTS`."""

    schema = Schema(
        "label-sigmoids", 1, {"coef": Array(("float64",), (3, "labels")), "bends": Array(("float64",), (len(_KNOTS),))}
    )

    def __init__(self, coef: np.ndarray) -> None:
        self.coef, self.bends = coef, np.zeros(len(_KNOTS))

    @classmethod
    def plain(cls, n_labels: int, slope: float = 1.0) -> Self:
        return cls(np.array([[slope], [0.0], [0.0]]).repeat(n_labels, axis=1))

    @classmethod
    def fitted(cls, scores: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> Self:
        scores, weights = scores.clip(-_WILD, _WILD), weights * as_copies(weights).sum() / weights.sum()
        scale = (
            float(np.sqrt(np.average(np.einsum("ik,ik->i", scores, scores), weights=weights) / scores.shape[1])) or 1
        )
        cells = np.divide(scores, scale, dtype=np.float32), is_true, weights.astype(np.float32)
        shared = _newton(*cells, np.array([[1.0], [0.0], [0.0]]), _SHARED_PRIOR)
        coef = _rising(_newton(*cells, shared.repeat(scores.shape[1], axis=1), _OWN_PRIOR), cells[0], weights)
        sigmoids = cls(coef / [[scale], [scale], [1]])
        sigmoids.bends = _bends(sigmoids._straight(scores), is_true, weights)
        return sigmoids

    def _straight(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.clip(-_WILD, _WILD)
        return _logits(scores, scores.max(axis=1, keepdims=True), self.coef.astype(scores.dtype))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self._straight(scores)
        for rows in _blocks(logits):
            logits[rows] += np.interp(logits[rows], _KNOTS, self.bends)
        surest = -np.log(np.finfo(logits.dtype).eps)  # no probability rounds to 1
        return expit(logits.clip(-surest, surest, out=logits), out=logits)


def _blocks(cells: np.ndarray) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // cells.shape[1])
    return (slice(start, start + step) for start in pieces(len(cells), step))


def _rising(coef: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where features tell nothing, held-out scores run against the labels. A higher score must still never lower a
    probability, so slopes are raised, and the mean logit is kept."""
    own = np.maximum(coef[0], _MIN_SLOPE)
    best = np.maximum(coef[1], _MIN_SLOPE - own)
    shares = (weights / weights.sum()).astype(scores.dtype)
    shift = (own - coef[0]) * (shares @ scores) + (best - coef[1]) * (shares @ scores.max(axis=1))
    return np.array([own, best, coef[2] - shift])


def _bends(logits: np.ndarray, is_true: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A logistic regression on the cells, pooled in narrow bins."""
    low, high = 2 * _KNOTS[[0, -1]]
    centres = np.arange(low, high + 1, 1 / _BINS_A_LOGIT)
    counts = np.zeros(2 * len(centres))
    for rows in _blocks(logits):
        bins = 2 * np.rint((logits[rows].clip(low, high) - low) * _BINS_A_LOGIT).astype(np.intp) + is_true[rows]
        counts += np.bincount(bins.ravel(), weights[rows].repeat(logits.shape[1]), len(counts))
    basis = np.column_stack([np.interp(centres, _KNOTS, unit) for unit in np.eye(len(_KNOTS))])
    totals, hits = counts[::2] + counts[1::2], counts[1::2]
    units = (totals * expit(centres) * expit(-centres) @ basis**2 + _BEND_PRIOR) ** -0.5

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        bends = units * point
        bent = centres + basis @ bends
        loss = totals @ np.logaddexp(0, bent) - hits @ bent + 0.5 * _BEND_PRIOR * bends @ bends
        return loss, units * ((totals * expit(bent) - hits) @ basis + _BEND_PRIOR * bends)

    bends = units * minimize(objective, np.zeros(len(_KNOTS)), Stopping(1e-9, 200))
    return np.maximum.accumulate(bends + 0.9 * _KNOTS) - 0.9 * _KNOTS  # a slope of a tenth at least


def _logits(scores: np.ndarray, best: np.ndarray, coef: np.ndarray) -> np.ndarray:
    return coef[0] * scores + (coef[1] * best + coef[2])


def _newton(
    scores: np.ndarray, is_true: np.ndarray, weights: np.ndarray, prior: np.ndarray, precision: float
) -> np.ndarray:
    """Logistic regressions around the `prior`, which has a column for each label, or one for them all."""
    coef, step, best = prior, np.zeros_like(prior), scores.max(axis=1, keepdims=True)
    values = np.full(prior.shape[1], np.inf)
    for _ in range(100):
        trial, sums = coef + step, np.zeros((10, scores.shape[1]))
        for rows in _blocks(scores):
            sums += _expansion(scores[rows], best[rows], is_true[rows], weights[rows], trial.astype(np.float32))
        sums = sums if prior.shape[1] > 1 else sums.sum(axis=1, keepdims=True)
        value = sums[0] + 0.5 * precision * ((trial - prior) ** 2).sum(axis=0)
        gradient, hessian = (
            sums[1:4] + precision * (trial - prior),
            sums[[4, 5, 6, 5, 7, 8, 6, 8, 9]].T.reshape(-1, 3, 3),
        )
        ridge = precision + 1e-6 * np.trace(hessian, axis1=1, axis2=2)[:, None, None]  # against float32's rounding
        newton = -np.linalg.solve(hessian + ridge * np.eye(3), gradient.T[:, :, None])[:, :, 0].T
        is_better = value <= values * (1 + 1e-6)
        coef, values = np.where(is_better, trial, coef), np.where(is_better, value, values)
        step = np.where(is_better, newton, step / 2)
        if np.abs(step).max() < 0.01:
            break
    return coef + step


def _expansion(
    scores: np.ndarray, best: np.ndarray, is_true: np.ndarray, weights: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """For each label: the loss, its three slopes, and the upper triangle of its Hessian."""
    logits = _logits(scores, best, coef).clip(-60, 60)
    odds = np.exp(logits)
    shares = odds / (1 + odds)
    errors, bends = shares - is_true, shares / (1 + odds)
    powers = np.array([weights * best[:, 0] ** 2, weights * best[:, 0], weights])
    loss, bent_scores = weights @ (np.log1p(odds) - logits * is_true), bends * scores
    slopes = weights @ (errors * scores), *(powers[1:] @ errors)
    return np.array([loss, *slopes, weights @ (bent_scores * scores), *(powers[1:] @ bent_scores), *(powers @ bends)])
