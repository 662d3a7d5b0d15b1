"""From each label's score to its probability, fitted on held-out rows.

The logit is linear in the score, and in how far that lies behind the row's best. All labels share one such map, from
which each may depart as far as its own rows give cause: a label with three rows still gets a sound probability.
"""

from typing import Self

import numpy as np
from scipy.special import expit

from manyclass.compute.threads import checkpoint, pieces
from manyclass.core.inputs import as_copies
from manyclass.core.state import Array, Declaration, Declared

_BLOCK_CELLS = 2**16
_SHARED_PRIOR, _OWN_PRIOR = 0.02, 1.0  # precisions, for inputs of about unit size
_WILD = 1e4


class LabelSigmoids(Declared):
    """Each label's `coef` are for its score, for the row's best score, and a constant."""

    _declaration = Declaration("label-sigmoids", 1, {"coef": Array(("float64",), (3, "labels"))})

    def __init__(self, coef: np.ndarray) -> None:
        self.coef = coef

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
        coef = _newton(*cells, shared.repeat(scores.shape[1], axis=1), _OWN_PRIOR)
        return cls(coef / [[scale], [scale], [1]])

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.clip(-_WILD, _WILD)
        logits = _logits(scores, scores.max(axis=1, keepdims=True), self.coef.astype(scores.dtype))
        surest = -np.log(np.finfo(logits.dtype).eps)  # no probability rounds to 1
        return expit(logits.clip(-surest, surest, out=logits), out=logits)


def _logits(scores: np.ndarray, best: np.ndarray, coef: np.ndarray) -> np.ndarray:
    return coef[0] * scores + (coef[1] * best + coef[2])


def _newton(
    scores: np.ndarray, is_true: np.ndarray, weights: np.ndarray, prior: np.ndarray, precision: float
) -> np.ndarray:
    """Logistic regressions around the `prior`, which has a column for each label, or one for them all."""
    coef, step, best = prior, np.zeros_like(prior), scores.max(axis=1, keepdims=True)
    values, block_rows = np.full(prior.shape[1], np.inf), max(1, _BLOCK_CELLS // scores.shape[1])
    for _ in range(100):
        checkpoint()
        trial, sums = coef + step, np.zeros((10, scores.shape[1]))
        for start in pieces(len(scores), block_rows):
            rows = slice(start, start + block_rows)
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
