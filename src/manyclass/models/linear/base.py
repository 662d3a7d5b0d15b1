"""What linear estimators share: the parameters of their penalty, the search for C, and the solve."""

from dataclasses import replace
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.estimator import COUNT, CV, POSITIVE, Constraints
from manyclass.core.outcomes import Outcomes, OutOfFoldScores
from manyclass.core.targets.regression import Errors
from manyclass.features.polynomial import MAX_DEGREE
from manyclass.model_selection.c_path import CPath, on_grid, usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import Learner, warn_if_short
from manyclass.models.family import DataProfile
from manyclass.models.linear.model import LinearModel
from manyclass.solvers.linear import dispatch
from manyclass.solvers.linear.path import min_C
from manyclass.solvers.linear.penalty import Penalty
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError, counted

FOLD_SLACK = 3  # times `tol`: held-out scores settle before the objective does


class LinearLearner(Learner, LinearModel):
    """A linear estimator. A subclass states its `problem`, and `adopt`s the solution."""

    _parameter_constraints: ClassVar[Constraints] = {
        "degree": [Interval(Integral, 1, MAX_DEGREE, closed="both")],
        "fit_intercept": ["boolean"],
        "max_iter": [COUNT],
    }
    _searchable: ClassVar[tuple[str, ...]] = ("C",)
    C: float | str
    tol: float
    max_iter: int
    unit_C: ClassVar[float] = 1.0  # the usual C for rows of unit length

    def problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
        """The loss and penalty, for the dataset's rows with these weights."""
        raise NotImplementedError

    def _outcomes(self, dataset: Dataset, held_out: OutOfFoldScores, calibrated: bool) -> Outcomes | Errors:
        """How the held-out rows fared."""
        raise NotImplementedError

    def adopt(self, solution: Solution, dataset: Dataset) -> None:
        """Set `coef_` and `intercept_` from the solution."""
        raise NotImplementedError

    def cv_metric(self) -> str:
        return "loss"

    @property
    def linear_degree(self) -> int:
        return self.degree

    def suits(self, data: DataProfile) -> bool:
        return not data.needs_label_tree

    def stopping(self, problem: Problem, C: float, slack: float = 1) -> Stopping:
        """The stopping rule, with `slack` times the tolerance."""
        return Stopping(slack * self.tol, self.max_iter)

    def solve(
        self, dataset: Dataset, weights: np.ndarray, C: float, start: Solution | None = None, slack: float = 1
    ) -> Solution:
        return self.solve_problem(self.problem(dataset, weights), C, dataset.seed, start, slack)

    def solve_problem(self, problem: Problem, C: float, seed: int, start: Solution | None, slack: float) -> Solution:
        """Minimise on the model's device. An infinite C drops the penalty."""
        if np.isinf(C):
            problem, C = without_penalty(problem), 1.0
        with using_device(self.device):
            return dispatch.solve(problem, C, self.stopping(problem, C, slack), seed, start)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def fit(split: Split, params: Params, start: Solution | None) -> tuple[np.ndarray, Solution]:
            solution = self.solve(dataset, split.weights, params["C"], start, FOLD_SLACK)
            with using_device(self.device):
                return dataset.design.scores(split.rows, solution), solution.as_start()

        empty_C, l1_ratio = None, getattr(self, "l1_ratio", 0)
        if self.C != "cv":
            C = float(self.C)
        elif (problem := self.problem(dataset, dataset.weights)).penalty.l1_ratio > 0:
            C = on_grid(30 * (empty_C := min_C(problem)))
        else:
            C = usual_C(self.unit_C * problem.loss.unit, dataset)
        return CPath(
            self.schema.tag + (f" (l1_ratio={l1_ratio:g})" if l1_ratio else ""),
            dataset,
            lambda held_out: self._outcomes(dataset, held_out, calibrated),
            {"C": C},
            fit,
            is_searched=self.C == "cv",
            empty_C=empty_C,
            one_standard_error=getattr(self, "cv_rule", None) == "one_standard_error",
        )

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        C = float(params["C"])
        self.keep_solution(self.solve(dataset, dataset.weights, C), C, dataset)

    def keep_solution(self, solution: Solution, C: float, dataset: Dataset) -> None:
        """Adopt the last fit's solution, with a warning if it stopped short."""
        stopping = self.stopping(self.problem(dataset, dataset.weights), 1.0 if np.isinf(C) else C)
        warn_if_short(type(self).__name__, stopping.relative_error(solution.certificate), self.tol)
        self.adopt(solution, dataset)
        self.n_features_in_, self.C_, self.n_iter_ = dataset.n_inputs, C, solution.passes


class PenalisedLearner(LinearLearner):
    """A linear estimator with an elastic-net penalty, which may be capped, and weighted for each feature."""

    _parameter_constraints: ClassVar[Constraints] = {
        "C": [Interval(Real, 0, np.inf, closed="right"), CV],
        "tol": [POSITIVE],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "penalty_cap": [POSITIVE, None],
        "penalty_factor": ["array-like", None],
        "loss_cap": [POSITIVE, None],
        "cv_rule": [StrOptions({"best", "one_standard_error"})],
    }
    l1_ratio: float
    penalty_cap: float | None

    def check_params(self) -> None:
        super().check_params()
        if self.penalty_cap is not None and not self.l1_ratio:
            raise InputError(
                "penalty_cap caps the L1 part of the penalty, and l1_ratio=0 has none. Set l1_ratio above 0."
            )
        if np.inf == self.C and (self.l1_ratio or self.penalty_factor is not None):
            name = "l1_ratio" if self.l1_ratio else "penalty_factor"
            raise InputError(
                f"C=inf means no penalty, so {name} has nothing to shape. Give a finite C, or leave it out."
            )
        if self.cv_rule != "best" and self.C != "cv":
            raise InputError(f'cv_rule chooses C, but C is fixed at {self.C:g}. Set C="cv", or leave cv_rule out.')

    def _penalty(self, n_terms: int) -> Penalty:
        factors = None if self.penalty_factor is None else _checked_factors(self.penalty_factor, n_terms, self.degree)
        return Penalty(float(self.l1_ratio), factors=factors, cap=self.penalty_cap)

    def fit_notes(self) -> list[str]:
        if not self.l1_ratio:
            return []
        in_use = np.atleast_2d(self.coef_) != 0
        n_features = f"{in_use.any(axis=0).sum():,} of {in_use.shape[1]:,}"
        return [f"Kept {counted(int(in_use.sum()), 'weight')}, on {n_features} features."]


def _checked_factors(given: ArrayLike, n_terms: int, degree: int) -> np.ndarray:
    try:
        factors = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"penalty_factor must hold numbers ({error}).") from error
    if factors.shape != (n_terms,):
        terms = "features" if degree == 1 else f"features at degree={degree}"
        found = f"{len(factors):,} values" if factors.ndim == 1 else f"shape {factors.shape}"
        raise InputError(f"penalty_factor has {found}, but there are {n_terms:,} {terms}. Give one for each.")
    if (wrong := ~(np.isfinite(factors) & (factors >= 0))).any():
        raise InputError(f"penalty_factor holds {factors[wrong][0]}. Each factor must be finite, and zero or more.")
    return factors


def without_penalty(problem: Problem) -> Problem:
    return replace(problem, penalty=replace(problem.penalty, factors=np.zeros(problem.design.n_features)))
