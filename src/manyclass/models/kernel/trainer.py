"""Fits kernel machines to one set of training rows, for any gamma, folds and values of C: exactly, or by landmarks."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from manyclass.calibration.pairs import pair_count
from manyclass.compute.distance.heavy_rows import expand_gaps
from manyclass.compute.distance.points import narrowed, round_centre
from manyclass.compute.moments import column_moments
from manyclass.compute.sparse import canonical
from manyclass.core.validation import as_scipy
from manyclass.model_selection.dataset import Dataset
from manyclass.models.kernel import nystrom
from manyclass.models.kernel.model import KernelMachines, KernelSpec
from manyclass.models.model import Finish
from manyclass.solvers.kernel.binary import KernelExpansion
from manyclass.solvers.kernel.problem import Effort, KernelProblem, Plan
from manyclass.utils.arrays import check_spread
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

_MAX_EXACT_WORK = 3e13  # some minutes: 300,000 narrow rows, or 160,000 of 800 columns
_CELL_WORK = 300  # what the solver spends on a kernel value, counted in columns
_MAX_NOISE = 0.02  # of a margin of 1


class Fits(NamedTuple):
    """For one set of weights. Point p of each expansion is row `ids[p]`."""

    spec: KernelSpec
    ids: np.ndarray
    expansions: list[KernelExpansion]

    def stacked(self) -> tuple[sp.csr_array, np.ndarray]:
        """The coefficients and intercepts of all values of C, one after another."""
        coef = sp.hstack([expansion.coef for expansion in self.expansions], format="csr")
        return coef, np.concatenate([expansion.intercept for expansion in self.expansions])


class KernelTrainer:
    def __init__(self, model: Any, dataset: Dataset) -> None:
        """`model` is the `KernelSVM` whose parameters apply."""
        self.model = model
        self.dataset = dataset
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
        """How many to use, or None for the exact solver."""
        if self.model.landmarks != "auto":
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
        spec, model = self.spec(gamma), self.model
        if np.abs(self.problem.diagonal(spec.measure)).max() > 1e30:
            raise InputError("The kernel's values overflow. Scale the features, or lower gamma or degree.")
        if landmarks:
            arguments = self.dataset, self.problem.points, spec.measure, landmarks, model
            return [Fits(spec, *nystrom.solve(*arguments, part, Cs)) for part in weights]
        effort = Effort(model.tol, model.max_iter or 0, int(model.cache_size * 2**20))
        ids, expansions = self.problem.solve(spec.measure, plan, weights, Cs, effort)
        return [Fits(spec, ids, of_fold) for of_fold in expansions]

    def machines(self, fits: Fits) -> KernelMachines:
        return KernelMachines(fits.spec, self.problem.points, self.centre, fits.ids, *fits.stacked())

    def margins(self, fits: Fits, rows: np.ndarray, finish: Finish) -> np.ndarray:
        """Of those machines, for these rows of the training matrix."""
        if (gaps := self.problem.known_gaps(fits.spec.measure)) is None:
            return self.machines(fits).margins(self.dataset.design.matrix[rows], finish)
        coef, intercept = fits.stacked()

        def gaps_of(part: slice) -> np.ndarray:
            return gaps[rows[part]].T[fits.ids]

        return expand_gaps(gaps_of, len(rows), fits.spec.gamma, coef, lambda sums: finish(sums + intercept))

    def warn_if_unsure(self, fits: Fits, is_exact: bool) -> None:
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
    """Each row may have a coefficient or a margin for every other class."""
    n_pairs = pair_count(n_classes)
    what = f"One-vs-one for {n_classes:,} classes, which make {n_pairs:,} pairs,"
    check_memory(bytes_a_pair * n_pairs + 64 * n_rows * (n_classes - 1), what, f"Use {alternative}.")
