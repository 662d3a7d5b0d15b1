"""Choosing a calibrator: each method is fitted to half of the held-out rows, and judged by log-loss on the others."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from manyclass.calibration.calibrator import JOINT, PER_CLASS, SHARED, Calibrator, Sample
from manyclass.core.outcomes import Outcomes, paired_noise
from manyclass.utils.arrays import as_copies
from manyclass.utils.threads import OutOfTime, run_all, until

_MIN_MISTAKES = 20  # with fewer, no method could show that it beats a temperature
_MATERIAL = 0.005
_FINALISTS = 2  # the methods that did best on one half go on to the other
# Rows times classes, up to which the automatic choice tries a method. Wider problems have few rows for each weight.
_MAX_CELLS = dict.fromkeys(JOINT, 1e6) | dict.fromkeys(PER_CLASS, 2.5e5)
_MAX_MATRIX_CLASSES = 100


@dataclass(frozen=True)
class Choice:
    """`halves` are the same method's fits to each half of the rows, if it has enough weights to need them."""

    calibrator: Calibrator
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


class _Trials:
    """Methods fitted to one half, over the shared map `base`, and judged on the other."""

    def __init__(self, halves: list[Sample]) -> None:
        self.base, self._halves = SHARED[0], halves
        self._done: dict[tuple[str, int], tuple[Calibrator, Outcomes]] = {}

    def run(self, methods: Sequence[str], halves: Sequence[int] = (0, 1)) -> None:
        def trial(task: tuple[str, int]) -> tuple[Calibrator, Outcomes]:
            calibrator, other = self._halves[task[1]].fitted(task[0], self.base), self._halves[1 - task[1]]
            return calibrator, Outcomes.of(other.codes, calibrator.probabilities(other.scores), other.weights)

        tasks = list(product(methods, halves))
        self._done.update(zip(tasks, run_all(trial, tasks), strict=True))

    def outcomes(self, method: str) -> Outcomes:
        return Outcomes.joined([outcomes for (name, _), (_, outcomes) in self._done.items() if name == method])

    def loss(self, method: str) -> float:
        return self.outcomes(method).log_loss()

    def fits(self, method: str) -> list[Calibrator]:
        return [] if method in SHARED else [self._done[method, half][0] for half in (0, 1)]


def choose(method: str, sample: Sample, folds: np.ndarray | None = None, deadline: float = np.inf) -> Choice:
    """Rows of one fold stay in one half. Past the `deadline`, "auto" keeps to the shared maps, which are quick."""
    half_of = _halves(sample, folds)
    mistakes = as_copies(sample.weights) @ (sample.scores.argmax(axis=1) != sample.codes)
    if method in SHARED or half_of.all() or not half_of.any() or (method == "auto" and mistakes < _MIN_MISTAKES):
        return Choice(sample.fitted(SHARED[0] if method == "auto" else method), [], half_of)
    trials = _Trials([sample.take(half_of == half) for half in (0, 1)])
    if mistakes >= _MIN_MISTAKES:
        trials.run(SHARED)
        trials.base = SHARED[_beats(trials.outcomes(SHARED[1]), trials.outcomes(SHARED[0]), errors=1)]
    if method == "auto":
        method = trials.base
        with contextlib.suppress(OutOfTime), until(deadline):
            method = _best_method(sample, trials)
    else:
        trials.run([method])
    return Choice(sample.fitted(method, trials.base), trials.fits(method), half_of)


def _best_method(sample: Sample, trials: _Trials) -> str:
    """The others may change a row's class, and there are several, so they must win clearly and cost no accuracy."""
    trials.run(methods := _affordable(sample), halves=[0])
    trials.run(finalists := sorted(methods, key=trials.loss)[:_FINALISTS], halves=[1])
    # Both halves have the same shares of the classes, so a map that learns them gains this much on noise alone.
    unearned, shared = (
        (sample.scores.shape[1] - 1) / (2 * as_copies(sample.weights).sum()),
        trials.outcomes(trials.base),
    )
    for method in sorted(finalists, key=trials.loss):
        outcomes = trials.outcomes(method)
        if _beats(outcomes, shared, 2, unearned) and outcomes.accuracy() >= shared.accuracy() - 1e-12:
            return method
    return trials.base


def _affordable(sample: Sample) -> list[str]:
    n_rows, n_classes = sample.scores.shape
    names = [name for name, most in _MAX_CELLS.items() if n_rows * n_classes <= most]
    return [name for name in names if name != "matrix" or n_classes <= _MAX_MATRIX_CLASSES]


def _beats(outcomes: Outcomes, other: Outcomes, errors: float, handicap: float = 0.0) -> bool:
    """By a material share of the log-loss, and by some standard errors of the difference."""
    weights, gains = outcomes.weights, other.losses() - outcomes.losses()
    noise = paired_noise(gains, weights)
    return bool(np.average(gains, weights=weights) - handicap > max(errors * noise, _MATERIAL * other.log_loss()))


def _halves(sample: Sample, folds: np.ndarray | None) -> np.ndarray:
    """By fold; or failing that, by turns along each class's rows, shuffled in a way that their order has no say in."""
    if folds is not None and np.ptp(folds):
        return np.unique(folds, return_inverse=True)[1] % 2
    own = sample.scores[np.arange(len(sample.codes)), sample.codes]
    shuffled = np.random.default_rng(0).permutation(np.lexsort((sample.weights, sample.scores.max(axis=1), own)))
    order, counts = shuffled[np.argsort(sample.codes[shuffled], kind="stable")], np.bincount(sample.codes)
    return (np.argsort(order) - (counts.cumsum() - counts)[sample.codes]) % 2
