"""Choosing a calibrator: each method is fitted to half of the held-out rows, and judged by log-loss on the others."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from manyclass.calibration.calibrator import JOINT, PER_CLASS, SHARED, Calibrator, SharedMap, TopMap
from manyclass.calibration.densities import SHAPES, ClassDensities
from manyclass.calibration.fitting.maps import fit_affine, fit_isotonic, fit_tempered_sigmoid
from manyclass.calibration.sigmoids import ClassSigmoids
from manyclass.calibration.special import top_scores
from manyclass.calibration.temperature import TemperatureScaling, fit_temperature, floor_for
from manyclass.compute.softmax import log_odds
from manyclass.core.outcomes import Outcomes, paired_noise
from manyclass.utils.arrays import as_copies
from manyclass.utils.threads import OutOfTime, run_all, until

_MIN_MISTAKES = 20  # with fewer, no method could show that it beats a temperature
_MATERIAL = 0.005
_FINALISTS = 2  # the methods that gained most on one half go on to the other
# Rows times classes, up to which the automatic choice tries a method. Wider problems have few rows for each weight.
_MAX_CELLS = dict.fromkeys(JOINT, 1e6) | dict.fromkeys(PER_CLASS, 2.5e5)
_MAX_MATRIX_CLASSES = 100
_HALF_TOL = 1e-3  # of a fit that is only compared, far below `_MATERIAL`
_MIN_ROWS = 5  # of a class, and of the others, for it to have weights of its own
_HARDEST_ROWS, _EASIER_ROWS = 1200, 800


@dataclass(frozen=True)
class Sample:
    """Held-out rows to fit calibrators to. Every weight is above zero."""

    scores: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    of_logs: bool = False
    is_half: bool = False
    _shared_maps: dict[str, SharedMap] = field(default_factory=dict, init=False)

    def take(self, rows: np.ndarray, is_half: bool = False) -> "Sample":
        taken = Sample(self.scores[rows], self.codes[rows], self.weights[rows], self.of_logs, is_half)
        if self.of_logs and "curve_inputs" in vars(self):
            vars(taken)["curve_inputs"] = self.curve_inputs[rows]
        return taken

    @cached_property
    def curve_inputs(self) -> np.ndarray:
        return log_odds(self.scores) if self.of_logs else self.scores

    def _shared_map(self, method: str) -> SharedMap:
        """Fit a shared map once. `cached_property` has one lock in Python 3.11, so two samples would take turns."""
        if method not in self._shared_maps and method == SHARED[1]:
            sample = self._thinned()
            self._shared_maps[method] = fit_tempered_sigmoid(sample.curve_inputs, sample.codes, sample.weights)
        elif method not in self._shared_maps:
            self._shared_maps[method] = TemperatureScaling(fit_temperature(self.scores, self.codes, self.weights))
        return self._shared_maps[method]

    def _thinned(self) -> "Sample":
        """The hardest rows, and one with the weight of each run of easier ones: enough to fit a few parameters."""
        count, rows = len(self.codes), np.arange(len(self.codes))
        if count <= _HARDEST_ROWS + _EASIER_ROWS:
            return self
        others = self.scores.copy()
        others[rows, self.codes] = -np.inf
        own = self.scores[rows, self.codes]
        order = np.lexsort((own, own - top_scores(others)))  # so that the rows' order settles no tie
        edges = np.r_[:_HARDEST_ROWS, np.linspace(_HARDEST_ROWS, count, _EASIER_ROWS + 1).astype(np.intp)]
        thinned = self.take(order[(edges[:-1] + edges[1:]) // 2])
        return replace(thinned, weights=np.add.reduceat(self.weights[order], edges[:-1]))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, as_copies(self.weights), self.scores.shape[1])

    @property
    def has_own_weights(self) -> np.ndarray:
        """Marks the classes that have rows enough for weights of their own."""
        return np.minimum(self.counts, self.counts.sum() - self.counts) >= _MIN_ROWS

    def mistakes(self) -> float:
        """How many rows have another class on top than their own."""
        return float(as_copies(self.weights) @ (self.scores.argmax(axis=1) != self.codes))

    def fitted(self, method: str, base: str = "temperature", whole: Calibrator | None = None) -> Calibrator:
        """Fit a calibrator by `method`. `base` is the shared map under a method that is not one itself.

        `whole` is the same method's fit to all rows, of which these are some. It lends its shared map, which has too
        few parameters to overfit.
        """
        n_classes = self.scores.shape[1]
        shared = whole.shared if whole else self._shared_map(method if method in SHARED else base)
        calibrator = Calibrator(shared, n_classes, floor_for(self.weights, n_classes), self.of_logs)
        if method in SHARED:
            return calibrator
        is_own, rows = self.has_own_weights, (self.codes, self.weights)
        if method in JOINT:
            tol = _HALF_TOL * self.is_half
            on_top: TopMap = fit_affine(calibrator.probabilities(self.scores), *rows, is_own, method == "matrix", tol)
        elif method in SHAPES:
            on_top = ClassDensities.fitted(self.curve_inputs, *rows, method)
        elif method == "sigmoid":
            start = whole.on_top if whole and isinstance(whole.on_top, ClassSigmoids) else None
            on_top = ClassSigmoids.fitted(self.curve_inputs, *rows, start)
        else:
            on_top = fit_isotonic(self.curve_inputs, *rows)
        calibrator.method, calibrator.on_top = method, on_top
        calibrator.borrowed = np.where(is_own, (method not in (*JOINT, "sigmoid")) / (self.counts + 2), 1)
        return calibrator


@dataclass(frozen=True)
class Choice:
    """The chosen calibrator, and its method's fits to the `halves` of the rows if it has enough weights to overfit."""

    calibrator: Calibrator
    halves: list[Calibrator]
    half_of: np.ndarray

    def unseen(self, scores: np.ndarray, half_of: np.ndarray) -> np.ndarray:
        """Probabilities from a map that cannot have overfitted their rows. A row that is in no half has -1."""
        if not self.halves:
            return self.calibrator.probabilities(scores)
        proba = np.empty_like(scores)
        for half, calibrator in ((1, self.halves[0]), (0, self.halves[1]), (-1, self.calibrator)):
            if (is_unseen := half_of == half).any():
                proba[is_unseen] = calibrator.probabilities(scores[is_unseen])
        return proba


class _Trials:
    """Methods fitted to one half, over the shared map `base`, and judged on the other."""

    def __init__(self, halves: list[Sample]) -> None:
        self.base, self._halves = SHARED[0], halves
        self._done: dict[tuple[str, int], tuple[Calibrator, Outcomes]] = {}

    def run(self, methods: Sequence[str], halves: Sequence[int] = (0, 1)) -> None:
        """Fit each method to each of the `halves`, in parallel, and score it on the other half."""

        def trial(task: tuple[str, int]) -> tuple[Calibrator, Outcomes]:
            calibrator, other = self._halves[task[1]].fitted(task[0], self.base), self._halves[1 - task[1]]
            return calibrator, Outcomes.of(other.codes, calibrator.probabilities(other.scores), other.weights)

        tasks = list(product(methods, halves))
        self._done.update(zip(tasks, run_all(trial, tasks), strict=True))

    def outcomes(self, method: str, halves: Sequence[int] = (0, 1)) -> Outcomes:
        """How the rows fared under the method's fits to those `halves`, as far as they have been run."""
        return Outcomes.joined([self._done[method, half][1] for half in halves if (method, half) in self._done])

    def loss(self, method: str, halves: Sequence[int] = (0, 1)) -> float:
        return self.outcomes(method, halves).log_loss()

    def fits(self, method: str) -> list[Calibrator]:
        return [] if method in SHARED else [self._done[method, half][0] for half in (0, 1)]


def choose(method: str, sample: Sample, folds: np.ndarray | None = None, deadline: float = np.inf) -> Choice:
    """Fit `method`, or for "auto" the best one; past the `deadline` only the shared maps, which are quick, compete."""
    if method in SHARED:
        return Choice(sample.fitted(method), [], np.zeros(len(sample.codes), np.intp))
    half_of = _halves(sample, folds)

    def half(number: int) -> Sample:
        return sample.take(np.flatnonzero(half_of == number), is_half=True)

    # Under a curve for each class the shared map only settles ties, unless some class falls back on it.
    shared_matters = method not in ("sigmoid", "isotonic") or not sample.has_own_weights.all()
    can_compare = shared_matters and sample.mistakes() >= _MIN_MISTAKES
    if half_of.all() or not half_of.any() or (method == "auto" and not can_compare):
        return Choice(sample.fitted(SHARED[0] if method == "auto" else method), [], half_of)
    base = SHARED[0]
    if can_compare:
        trials = _Trials([half(0), half(1)])
        trials.run(SHARED)
        base = trials.base = SHARED[_beats(trials.outcomes(SHARED[1]), trials.outcomes(SHARED[0]), errors=1)]
        if method == "auto":
            method = base
            with contextlib.suppress(OutOfTime), until(deadline):
                method = _best_method(sample, trials)
            return Choice(sample.fitted(method, base), trials.fits(method), half_of)
    whole = sample.fitted(method, base)
    return Choice(whole, run_all(lambda number: half(number).fitted(method, base, whole), (0, 1)), half_of)


def _best_method(sample: Sample, trials: _Trials) -> str:
    """The shared map, unless another wins clearly and costs no accuracy: they are many, and may change a class."""
    # Both halves have the same class priors, so a map that learns them gains this much on noise alone.
    unearned = (sample.scores.shape[1] - 1) / (2 * sample.counts.sum())
    trials.run(methods := _affordable(sample), halves=[0])
    promising = [method for method in methods if trials.loss(method) + unearned < trials.loss(trials.base, halves=[0])]
    trials.run(finalists := sorted(promising, key=trials.loss)[:_FINALISTS], halves=[1])
    shared = trials.outcomes(trials.base)
    for method in sorted(finalists, key=trials.loss):
        outcomes = trials.outcomes(method)
        if _beats(outcomes, shared, 2, unearned) and outcomes.accuracy() >= shared.accuracy() - 1e-12:
            return method
    return trials.base


def _affordable(sample: Sample) -> list[str]:
    n_rows, n_classes = sample.scores.shape
    names = [name for name, limit in _MAX_CELLS.items() if n_rows * n_classes <= limit]
    return [name for name in names if name != "matrix" or n_classes <= _MAX_MATRIX_CLASSES]


def _beats(outcomes: Outcomes, other: Outcomes, errors: float, handicap: float = 0.0) -> bool:
    """Whether the log-loss is lower by a material fraction, and by `errors` standard errors of the difference."""
    weights, gains = outcomes.weights, other.losses() - outcomes.losses()
    noise = paired_noise(gains, weights)
    return bool(np.average(gains, weights=weights) - handicap > max(errors * noise, _MATERIAL * other.log_loss()))


def _halves(sample: Sample, folds: np.ndarray | None) -> np.ndarray:
    """Each row's half: by fold, or else by turns along each class's rows, shuffled regardless of their order."""
    if folds is not None and np.ptp(folds):
        return np.unique(folds, return_inverse=True)[1] % 2
    own = sample.scores[np.arange(len(sample.codes)), sample.codes]
    shuffled = np.random.default_rng(0).permutation(np.lexsort((sample.weights, top_scores(sample.scores), own)))
    order, counts = shuffled[np.argsort(sample.codes[shuffled], kind="stable")], np.bincount(sample.codes)
    return (np.argsort(order) - (counts.cumsum() - counts)[sample.codes]) % 2
