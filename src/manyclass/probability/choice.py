"""Choosing a calibrator: each method is fitted to half of the held-out rows, and judged by log-loss on the others."""

import contextlib
from dataclasses import dataclass

import numpy as np

from manyclass.compute.threads import OutOfTime, run_all, until
from manyclass.core.inputs import as_copies
from manyclass.core.outcomes import Outcomes
from manyclass.probability.calibrator import JOINT, PER_CLASS, SHARED, Calibrator, Sample

_LEAST_MISTAKES = 20  # with fewer, no method could show that it beats a temperature
_MATERIAL = 0.005
# Rows times classes, up to which the automatic choice tries a method. Wider problems have few rows for each weight.
_MOST_CELLS = dict.fromkeys(JOINT, 1e6) | dict.fromkeys(PER_CLASS, 2.5e5)
_MOST_MATRIX_CLASSES = 100


@dataclass(frozen=True)
class Choice:
    """`losses` has the log-loss of each method that was tried. `halves` are the winner's fits to each half."""

    calibrator: Calibrator
    losses: dict[str, float]
    halves: list[Calibrator]
    half_of: np.ndarray

    def unseen(self, scores: np.ndarray) -> np.ndarray:
        """The probabilities of the sample's rows, from a map that cannot have learnt their labels by heart."""
        if not self.halves:
            return self.calibrator.probabilities(scores)
        shares = np.empty_like(scores)
        for half, calibrator in enumerate(self.halves):
            is_unseen = self.half_of != half
            shares[is_unseen] = calibrator.probabilities(scores[is_unseen])
        return shares


def choose(method: str, sample: Sample, folds: np.ndarray | None = None, deadline: float = np.inf) -> Choice:
    """Rows of one fold stay in one half. Past the `deadline`, "auto" keeps to the shared maps, which are quick."""
    half_of, losses = _halves(sample, folds), dict[str, float]()
    mistakes = as_copies(sample.weights) @ (sample.scores.argmax(axis=1) != sample.codes)
    if method in SHARED or half_of.all() or not half_of.any() or (method == "auto" and mistakes < _LEAST_MISTAKES):
        return Choice(sample.fitted(SHARED[0] if method == "auto" else method), losses, [], half_of)
    halves = [sample.take(half_of == half) for half in (0, 1)]

    def tried(name: str, base: str = SHARED[0]) -> tuple[list[Calibrator], Outcomes]:
        def fit(half: int) -> tuple[Calibrator, Outcomes]:
            calibrator, other = halves[half].fitted(name, base), halves[1 - half]
            return calibrator, Outcomes.of(other.codes, calibrator.probabilities(other.scores), other.weights)

        calibrators, parts = zip(*run_all(fit, (0, 1)), strict=True)
        outcomes = Outcomes.joined(list(parts))
        losses[name] = outcomes.log_loss()
        return list(calibrators), outcomes

    base = SHARED[0]
    if mistakes >= _LEAST_MISTAKES:
        shared = {name: tried(name)[1] for name in SHARED}
        base = SHARED[_beats(shared[SHARED[1]], shared[SHARED[0]], errors=1)]
    if method != "auto":
        return Choice(sample.fitted(method, base), losses, tried(method, base)[0], half_of)
    # Both halves have the same shares of the classes, so a map that learns them gains this much on noise alone.
    winners, unearned = {}, (sample.scores.shape[1] - 1) / (2 * as_copies(sample.weights).sum())
    with contextlib.suppress(OutOfTime), until(deadline):
        for name in _affordable(sample):
            fits, outcomes = tried(name, base)
            # These may change a row's class, and there are several, so they must win clearly and cost no accuracy.
            if _beats(outcomes, shared[base], 2, unearned) and outcomes.accuracy() >= shared[base].accuracy() - 1e-12:
                winners[name] = fits
    best = min(winners, key=losses.__getitem__, default=base)
    return Choice(sample.fitted(best, base), losses, winners.get(best, []), half_of)


def _affordable(sample: Sample) -> list[str]:
    n_rows, n_classes = sample.scores.shape
    names = [name for name, most in _MOST_CELLS.items() if n_rows * n_classes <= most]
    return [name for name in names if name != "matrix" or n_classes <= _MOST_MATRIX_CLASSES]


def _beats(outcomes: Outcomes, other: Outcomes, errors: float, handicap: float = 0.0) -> bool:
    """By a material share of the log-loss, and by some standard errors of the difference."""
    weights, gains = outcomes.weights, other.losses() - outcomes.losses()
    noise = np.sqrt(weights @ gains**2 * min(weights.mean(), 1)) / weights.sum()
    return bool(np.average(gains, weights=weights) - handicap > max(errors * noise, _MATERIAL * other.log_loss()))


def _halves(sample: Sample, folds: np.ndarray | None) -> np.ndarray:
    """By fold; or failing that, by turns along each class's rows, shuffled in a way that their order has no say in."""
    if folds is not None and np.ptp(folds):
        return np.unique(folds, return_inverse=True)[1] % 2
    own = sample.scores[np.arange(len(sample.codes)), sample.codes]
    shuffled = np.random.default_rng(0).permutation(np.lexsort((sample.weights, sample.scores.max(axis=1), own)))
    order, counts = shuffled[np.argsort(sample.codes[shuffled], kind="stable")], np.bincount(sample.codes)
    return (np.argsort(order) - (counts.cumsum() - counts)[sample.codes]) % 2
