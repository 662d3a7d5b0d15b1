"""Fits kernel machines to one set of rows, exactly or by landmarks, and searches for their C and gamma."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from manyclass.calibration.pairs import led_by_votes, min_margins, pair_count
from manyclass.compute.distance.heavy_rows import expand_distances
from manyclass.compute.distance.proximity import narrowed, round_centre
from manyclass.compute.moments import column_moments
from manyclass.compute.sparse import canonical
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.validation import as_scipy
from manyclass.model_selection.c_path import on_grid
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search, SearchSpace, Split, Starts
from manyclass.models.kernel import nystrom
from manyclass.models.kernel.model import KernelMachines, KernelSpec
from manyclass.models.linear.svm import LinearSVM
from manyclass.models.model import Finish
from manyclass.solvers.kernel.binary import KernelExpansion
from manyclass.solvers.kernel.problem import Effort, KernelProblem, Plan
from manyclass.utils.arrays import check_spread, class_scores
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

_MAX_EXACT_WORK = 3e13  # some minutes: 300,000 narrow rows, or 160,000 of 800 columns
_CELL_WORK = 300  # what the solver spends on a kernel value, counted in columns
_MAX_NOISE = 0.02  # of a margin of 1
GAMMA_MARKS = (1, 2.2, 4.7)
_MAX_MOVES = 12
_MAX_MARGINS = 3e7  # to keep for coupling, over all rows


class Fits(NamedTuple):
    """An expansion for each C, fitted to one set of row weights. Point p of each is row `ids[p]`."""

    spec: KernelSpec
    ids: np.ndarray
    expansions: list[KernelExpansion]

    def stacked(self) -> tuple[sp.csr_array, np.ndarray]:
        """The coefficients and intercepts of all values of C, one after another."""
        coef = sp.hstack([expansion.coef for expansion in self.expansions], format="csr")
        return coef, np.concatenate([expansion.intercept for expansion in self.expansions])


class KernelParams(Protocol):
    """The parameters of a `KernelSVM` that its training reads."""

    C: float | str
    kernel: str
    gamma: float | str
    degree: int
    coef0: float
    multi_class: str
    positive_weight: float | str
    landmarks: int | str | None
    tol: float
    max_iter: int | None
    cache_size: float


class KernelTrainer:
    """Fits to one dataset, for any row weights, C and gamma. Its fits share kernel values."""

    def __init__(self, model: KernelParams, dataset: Dataset) -> None:
        self.model, self.dataset = model, dataset
        matrix = as_scipy(canonical(dataset.design.matrix))
        self.centre = None
        as_sparse = sp.issparse(matrix) and model.kernel != "precomputed"
        if model.kernel != "precomputed":
            self._moments = column_moments(matrix, dataset.weights)
            check_spread(self._moments.variance)
            if model.kernel != "poly" and not as_sparse:  # with a free intercept, a shift changes neither kernel's fit
                self.centre = round_centre(self._moments)
        elif matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix, and X has the shape {matrix.shape}.")
        points = as_scipy(narrowed(matrix, self.centre, as_sparse))
        self.problem = KernelProblem(points, dataset.target.codes, dataset.target.n_classes)

    def gamma(self, rule: float | str) -> float:
        """The value of gamma by this rule. A search starts from that of "variance"."""
        if not isinstance(rule, str):
            return float(rule)
        if self.model.kernel in ("linear", "precomputed"):
            return 1.0
        mean, spread = self._moments.mean, self._moments.variance.sum()
        if rule == "auto":
            return 1 / len(mean)
        if rule == "scale":
            spread += len(mean) * mean.var()
        return float(np.float32(1 / spread)) if spread > 0 else 1.0

    def spec(self, gamma: float) -> KernelSpec:
        return KernelSpec(self.model.kernel, float(gamma), int(self.model.degree), float(self.model.coef0))

    def landmarks(self, weights: np.ndarray, plan: Plan) -> int | None:
        """How many landmarks to use, or None for the exact solver."""
        if not isinstance(self.model.landmarks, str):
            return self.model.landmarks
        if self.model.kernel == "precomputed":
            return None
        n_rows, points = int(np.count_nonzero(weights)), self.problem.points
        # Pairs each need only their own rows. Other machines span all rows, and there are as many as classes.
        cells = n_rows**2 * (1 if len(plan.pairs) else 4)
        row_cost = _CELL_WORK + (points.nnz / points.shape[0] if sp.issparse(points) else points.shape[1])
        return nystrom.usual_landmarks(n_rows) if cells * row_cost > _MAX_EXACT_WORK else None

    def solve(
        self, gamma: float, plan: Plan, weights: list[np.ndarray], Cs: list[float], landmarks: int | None
    ) -> list[Fits]:
        """Fit the plan's machines for each set of row weights and each C."""
        spec, model = self.spec(gamma), self.model
        if np.abs(self.problem.diagonal(spec.measure)).max() > 1e30:
            raise InputError("The kernel's values overflow. Scale the features, or lower gamma or degree.")
        if landmarks:
            multi_class = "one_vs_all" if model.multi_class == "one_vs_one" else model.multi_class
            linear = LinearSVM(multi_class=multi_class, positive_weight=model.positive_weight, tol=model.tol)
            arguments = linear, self.dataset, self.problem.points, spec.measure, landmarks
            return [Fits(spec, *nystrom.solve(*arguments, part, Cs)) for part in weights]
        effort = Effort(model.tol, model.max_iter or 0, int(model.cache_size * 2**20))
        ids, expansions = self.problem.solve(spec.measure, plan, weights, Cs, effort)
        return [Fits(spec, ids, of_fold) for of_fold in expansions]

    def machines(self, fits: Fits) -> KernelMachines:
        return KernelMachines(fits.spec, self.problem.points, self.centre, fits.ids, *fits.stacked())

    def margins(self, fits: Fits, rows: np.ndarray, finish: Finish) -> np.ndarray:
        """The margins of those machines, for these rows of the training matrix."""
        if (distances := self.problem.known_distances(fits.spec.measure)) is None:
            return self.machines(fits).margins(self.dataset.design.matrix[rows], finish)
        coef, intercept = fits.stacked()

        def distances_of(part: slice) -> np.ndarray:
            return distances[rows[part]].T[fits.ids]

        return expand_distances(distances_of, len(rows), fits.spec.gamma, coef, lambda sums: finish(sums + intercept))

    def warn_if_unsure(self, fits: Fits, is_exact: bool) -> None:
        """Warn if the solver stopped short, or if float32 rounding blurs the margins."""
        (expansion,) = fits.expansions
        sizes = self.problem.diagonal(fits.spec.measure)[fits.ids]
        noise = np.finfo(np.float32).epsneg * np.sqrt((sizes**2 @ expansion.coef.power(2)).max())
        if expansion.error:
            fault = f"stopped short of tol={self.model.tol:g}. Lower C, scale the features, or raise max_iter or tol."
        elif is_exact and noise > _MAX_NOISE:
            fault = "has coefficients so large that rounding blurs its margins. Lower C, or scale the features."
        else:
            return
        warnings.warn(f"KernelSVM {fault}", ConvergenceWarning, stacklevel=5)


def check_pairs(n_classes: int, n_rows: int, alternative: str, bytes_a_pair: int = 200) -> None:
    """Raise if one-vs-one would not fit in memory: a row may have a number for every other class."""
    n_pairs = pair_count(n_classes)
    what = f"One-vs-one for {n_classes:,} classes, which make {n_pairs:,} pairs,"
    check_memory(bytes_a_pair * n_pairs + 64 * n_rows * (n_classes - 1), what, f"Use {alternative}.")


@dataclass(frozen=True, eq=False)
class KernelWalk(SearchSpace):
    """A search that moves C and gamma over their grids for as long as that gains."""

    trainer: KernelTrainer
    plan: Plan
    is_calibrated: bool  # or else it will predict by votes, and must be judged by them

    growth = 2.0

    def explore(self, search: Search, hint: Params | None) -> None:
        here, model = hint or self.default_params, self.trainer.model
        last_loss = np.inf
        for _ in range(_MAX_MOVES):
            Cs = [on_grid(here["C"] * 10 ** (step / 2)) for step in (-1, 0, 1)] if model.C == "cv" else [here["C"]]
            widths = [{key: value for key, value in here.items() if key != "C"}]
            if widths[0] and model.gamma == "cv":
                widths += [{"gamma": on_grid(here["gamma"] * 10 ** (step / 3), GAMMA_MARKS)} for step in (1, -1)]
            if not (better := self._first_gain(search, here, Cs, widths)):
                return
            loss = min(trial.loss for trial in search.trials_of(self))
            rival = min(search.rivals_of(self), key=lambda trial: trial.loss, default=None)
            if rival and loss - 3 * (last_loss - loss) > rival.loss + search.reach(rival):
                return  # a few more moves like the last would still leave it far behind
            here, last_loss = better, loss

    def _first_gain(self, search: Search, here: Params, Cs: list[float], widths: list[Params]) -> Params | None:
        """The first neighbour that gains. A narrower kernel goes first, or a huge C would make up for a wide one."""
        for width in widths:
            tried = [trial.params for trial in search.trials_of(self)]
            fresh = [params for C in Cs if (params := {"C": C} | width) not in tried]
            if fresh and (here | width not in tried or width is widths[0]):
                search.attempt(self, fresh)
            trials = search.trials_of(self)
            best = search.best(trials)
            current = next(trial for trial in trials if trial.params == here)
            may_move = width is not widths[0] or len(widths) == 1
            if may_move and best is not current and search.gains_on(best, [current]):
                return best.params
        return None

    def score_all(
        self, splits: list[Split], settings: list[Params], starts: Starts
    ) -> list[tuple[list[OutOfFoldScores], object]]:
        """Score all folds in one solve, so that they share kernel values."""
        weights, Cs = [split.weights for split in splits], [params["C"] for params in settings]
        landmarks = self.trainer.landmarks(self.dataset.weights, self.plan)  # as the last fit will
        solved = self.trainer.solve(settings[0].get("gamma", 1.0), self.plan, weights, Cs, landmarks)
        are_pairs = len(self.plan.pairs) > 1 and not landmarks
        return [(self._held_out(*pair, are_pairs), None) for pair in zip(splits, solved, strict=True)]

    def _held_out(self, split: Split, fits: Fits, are_pairs: bool) -> list[OutOfFoldScores]:
        """A fold's scores for each C, with the pairs' margins if calibration can use them."""
        n_classes, count = self.dataset.target.n_classes, len(fits.expansions)
        keeps = are_pairs and self.is_calibrated and len(self.plan.pairs) * len(split.weights) <= _MAX_MARGINS
        decode = class_scores if not are_pairs else min_margins if self.is_calibrated else led_by_votes

        def finish(margins: np.ndarray) -> np.ndarray:
            parts = np.split(margins, count, axis=1)
            scores = list(map(decode, parts))
            return np.stack([np.hstack(pair) for pair in zip(scores, parts, strict=True)] if keeps else scores, axis=1)

        found = self.trainer.margins(fits, split.rows, finish).astype(np.float32)
        return [
            split.held_out(part[:, :n_classes], part[:, n_classes:] if keeps else None) for part in found.swapaxes(0, 1)
        ]

    def complexity(self, params: Params) -> tuple[float, float]:
        return params.get("gamma", 0), params["C"]
