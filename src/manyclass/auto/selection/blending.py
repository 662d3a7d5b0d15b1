"""Blending the finalists: a small stacker on their out-of-fold scores, from which those that do not pay are dropped.

The stacker is softmax regression with one weight a member. It is judged on rows that had no say in its members or
weights, and so is everything that follows from its scores: the choice, the calibration and the estimate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyclass.calibration.temperature import fit_temperature
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.meta.blend.model import bounded, weighted_sum
from manyclass.model_selection.search import Params, Search, SearchSpace, Split, Starts, Trial
from manyclass.utils import progress
from manyclass.utils.threads import checkpoint, run_all

_MIN_ROWS = 100  # different ones
_MAX_CELLS, _MIN_FITTED = 500_000, 1500  # of one member's scores, and the rows that are fitted to in any case
_PARTS = 3  # of a single fold's rows
_EVENNESS, _FULLNESS = 10.0, 2.0  # how many nats hold the weights near each other, and their sum near 1
_MIN_GAIN = 0.5  # nats over all rows, which a useless member gains by chance
_PRICE, _PRICED_WORK = 0.001, 1000  # of the loss, for a member with this work a row; it rises with the root of that
_MAX_STEPS = 20


@dataclass(frozen=True, eq=False)
class BlendSpace(SearchSpace):
    """The one setting of a blend: its `members`' spaces and parameters, heaviest first."""

    members: dict[SearchSpace, Params]
    weights: np.ndarray
    temperatures: np.ndarray

    def score_all(
        self, splits: list[Split], settings: list[Params], starts: Starts
    ) -> list[tuple[list[OutOfFoldScores], object]]:
        at_once = max(self.dataset.fits_at_once // len(splits), 1)
        of_members = run_all(lambda space: space.score_once(splits, self.members[space]), self.members, at_once)
        sums = (
            weighted_sum((own.scores for own in parts), self.weights, self.temperatures)
            for parts in zip(*of_members, strict=True)
        )
        return [([split.held_out(scores)], None) for split, scores in zip(splits, sums, strict=True)]

    def described(self, params: Params) -> str:
        shares = self.weights / self.weights.sum()
        *others, last = (f"{own.name} ({share:.0%})" for own, share in zip(self.members, shares, strict=True))
        return f"a blend of {', '.join(others)} and {last}"


class _Fit(NamedTuple):
    """The `weights` of some `members`, their loss summed over the rows, and the Hessian of that plus the prior."""

    members: np.ndarray
    weights: np.ndarray
    loss: float
    hessian: np.ndarray


class _Stacker:
    """Fits weights to the members' `scores`, (n_members, n_samples, n_classes)."""

    def __init__(self, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
        self._behind = scores - scores[:, np.arange(len(codes)), codes][:, :, None]
        self._weights = weights

    def _at(self, members: np.ndarray, weights: np.ndarray) -> tuple[_Fit, float, np.ndarray]:
        """The fit with these weights, its objective, and the gradient of that."""
        checkpoint()
        behind, count = self._behind[members], len(members)
        sums = np.tensordot(weights.astype(np.float32), behind, 1)
        top = sums.max(axis=1, keepdims=True)
        proba = np.exp((sums - top).clip(-40))
        proba /= (mass := proba.sum(axis=1, keepdims=True))
        loss, means = float(self._weights @ (np.log(mass) + top)[:, 0]), np.einsum("mik,ik->mi", behind, proba)
        behind -= means[:, :, None]
        behind *= np.sqrt(proba * self._weights[:, None].astype(np.float32))
        prior = 2 * (_EVENNESS * (np.eye(count) - 1 / count) + _FULLNESS)
        spread, offsets = behind.reshape(count, -1), weights - 1 / count
        fit = _Fit(members, weights, loss, spread @ spread.T + prior)
        return fit, loss + offsets @ prior @ offsets / 2, means @ self._weights + prior @ offsets

    def fitted(self, members: np.ndarray, start: np.ndarray) -> _Fit:
        """The best weights, of any sign, by Newton's method."""
        fit, objective, gradient = self._at(members, start)
        step = np.linalg.solve(fit.hessian, gradient)
        for _ in range(_MAX_STEPS):
            if step @ gradient < 0.01:
                break
            if (trial := self._at(members, fit.weights - step))[1] < objective:
                fit, objective, gradient = trial
                step = np.linalg.solve(fit.hessian, gradient)
            else:
                step = step / 2
        return fit

    def pruned(self, prices: np.ndarray) -> np.ndarray:
        """A weight for each member. It is zero unless the loss would rise without it by that fraction in `prices`."""
        fit = self.fitted(np.arange(len(prices)), np.full(len(prices), 1 / len(prices)))
        while len(fit.members) > 1:
            inverse, bars = np.linalg.inv(fit.hessian), prices[fit.members] * fit.loss + _MIN_GAIN
            weakest = np.argmin(fit.weights * np.abs(fit.weights) / np.diag(inverse) / bars)
            start = fit.weights - fit.weights[weakest] * inverse[weakest] / inverse[weakest, weakest]
            without = self.fitted(np.delete(fit.members, weakest), np.delete(start, weakest))
            if fit.weights[weakest] > 0 and without.loss - fit.loss > bars[weakest]:
                break
            fit = without
        return np.bincount(fit.members, fit.weights.clip(1e-3), len(prices))


def blend_of(search: Search, trials: list[Trial], works: list[float]) -> Trial | None:
    """The trial of the best blend of these `trials`, or None if that is one of them. `works` predict one row."""
    dataset, (rows, folds) = trials[0].space.dataset, (trials[0].held_out.rows, trials[0].held_out.folds)
    units = search.folds.units[rows]
    if len(trials) < 2 or len(np.unique(units)) < _MIN_ROWS:
        return None
    progress.report("Blending")
    codes, weights = dataset.target.codes[rows], dataset.weights[rows] / min(dataset.weights[rows].mean(), 1)
    temperatures = np.array([fit_temperature(own.held_out.scores, codes, weights) for own in trials])
    prices = _PRICE * np.sqrt(np.maximum(np.array(works) / _PRICED_WORK, 1))
    shuffled = np.random.default_rng(0).permutation(units.max() + 1)[units]
    n_fitted = max(_MAX_CELLS // dataset.target.n_classes, _MIN_FITTED)
    is_fitted = shuffled <= np.sort(shuffled)[:n_fitted][-1]
    scores = np.array([bounded(own.held_out.scores[is_fitted], T) for own, T in zip(trials, temperatures, strict=True)])

    def weights_from(is_used: np.ndarray) -> np.ndarray:
        places = is_used & is_fitted
        return _Stacker(scores[:, is_used[is_fitted]], codes[places], weights[places]).pruned(prices)

    if np.count_nonzero(final := weights_from(is_fitted)) < 2:
        return None
    part_of, blended = folds if np.ptp(folds) else shuffled % _PARTS, np.empty_like(trials[0].held_out.scores)
    for is_own in (part_of == part for part in np.unique(part_of)):
        blended[is_own] = weighted_sum(
            (own.held_out.scores[is_own] for own in trials), weights_from(~is_own), temperatures
        )
    kept = np.argsort(-final, kind="stable")[: np.count_nonzero(final)]
    members, scorer = {trials[at].space: trials[at].params for at in kept}, trials[0].space.scorer
    space = BlendSpace("blend", dataset, scorer, {}, members, final[kept], temperatures[kept])
    held_out = OutOfFoldScores(rows, folds, blended)
    return Trial(space, {}, held_out, scorer(held_out), sum(trials[at].seconds for at in kept))
