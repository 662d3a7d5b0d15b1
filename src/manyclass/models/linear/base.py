"""What linear estimators share: the parameters of their penalty, the search for C, and the solve."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.estimator import COMMON_CONSTRAINTS, COUNT, CV, POSITIVE, Constraints
from manyclass.core.outcomes import OutOfFoldScores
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

LINEAR_CONSTRAINTS: Constraints = {
    **COMMON_CONSTRAINTS,
    "degree": [Interval(Integral, 1, MAX_DEGREE, closed="both")],
    "fit_intercept": ["boolean"],
    "max_iter": [COUNT],
}
SOLVER_CONSTRAINTS: Constraints = {"C": [POSITIVE, CV], "tol": [POSITIVE]}

FOLD_SLACK = 3  # times `tol`: held-out scores settle before the objective does
PENALTY_CONSTRAINTS: dict[str, list[Any]] = {
    **SOLVER_CONSTRAINTS,
    "C": [Interval(Real, 0, np.inf, closed="right"), StrOptions({"cv"})],
    "l1_ratio": [Interval(Real, 0, 1, closed="both")],
    "penalty_cap": [POSITIVE, None],
    "penalty_factor": ["array-like", None],
    "loss_cap": [POSITIVE, None],
    "cv_rule": [StrOptions({"best", "one_standard_error"})],
}


class LinearLearner(Learner, LinearModel):
    """A subclass states its `problem`, and `adopt`s the solution."""

    _searchable: ClassVar[tuple[str, ...]] = ("C",)
    C: float | str
    tol: float
    max_iter: int
    _usual_C: ClassVar[float]  # for rows of unit length

    def problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
        raise NotImplementedError

    def _judge(self, dataset: Dataset, held_out: OutOfFoldScores, calibrated: bool) -> Any:
        """How the held-out rows fared."""
        raise NotImplementedError

    def adopt(self, solution: Solution, dataset: Dataset) -> None:
        raise NotImplementedError

    def cv_metric(self) -> str:
        return "loss"

    @property
    def linear_degree(self) -> int:
        return self.degree

    def suits(self, data: DataProfile) -> bool:
        return not data.needs_label_tree

    def fit_notes(self) -> list[str]:
        if not getattr(self, "l1_ratio", 0):
            return []
        in_use = np.atleast_2d(self.coef_) != 0
        n_features = f"{in_use.any(axis=0).sum():,} of {in_use.shape[1]:,}"
        return [f"Kept {counted(int(in_use.sum()), 'weight')}, on {n_features} features."]

    def stopping(self, problem: Problem, C: float, slack: float = 1) -> Stopping:
        return Stopping(slack * self.tol, self.max_iter)

    def solve(
        self, dataset: Dataset, weights: np.ndarray, C: float, start: Solution | None = None, slack: float = 1
    ) -> Solution:
        return self.solve_problem(self.problem(dataset, weights), C, dataset.seed, start, slack)

    def solve_problem(self, problem: Problem, C: float, seed: int, start: Solution | None, slack: float) -> Solution:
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
            C = usual_C(self._usual_C * problem.loss.unit, dataset)
        return CPath(
            self.schema.tag + (f" (l1_ratio={l1_ratio:g})" if l1_ratio else ""),
            dataset,
            lambda held_out: self._judge(dataset, held_out, calibrated),
            {"C": C},
            fit,
            is_searched=self.C == "cv",
            empty_C=empty_C,
            one_standard_error=getattr(self, "cv_rule", None) == "one_standard_error",
        )

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._fit_at(float(params["C"]), dataset)

    def _fit_at(self, C: float, dataset: Dataset) -> None:
        self.keep_solution(self.solve(dataset, dataset.weights, C), C, dataset)

    def keep_solution(self, solution: Solution, C: float, dataset: Dataset) -> None:
        self._warn_if_short(solution, C, dataset)
        self.adopt(solution, dataset)
        self.n_features_in_, self.C_, self.n_iter_ = dataset.n_inputs, C, solution.passes

    def _warn_if_short(self, solution: Solution, C: float, dataset: Dataset) -> None:
        stopping = self.stopping(self.problem(dataset, dataset.weights), 1.0 if np.isinf(C) else C)
        warn_if_short(type(self).__name__, stopping.relative_error(solution.certificate), self.tol)


def without_penalty(problem: Problem) -> Problem:
    return replace(problem, penalty=replace(problem.penalty, factors=np.zeros(problem.design.n_features)))


def check_penalty(model: Any) -> None:
    if model.penalty_cap is not None and not model.l1_ratio:
        raise InputError("penalty_cap caps the L1 part of the penalty, and l1_ratio=0 has none. Set l1_ratio above 0.")
    if np.inf == model.C and (model.l1_ratio or model.penalty_factor is not None):
        name = "l1_ratio" if model.l1_ratio else "penalty_factor"
        raise InputError(f"C=inf means no penalty, so {name} has nothing to shape. Give a finite C, or leave it out.")
    if model.cv_rule != "best" and model.C != "cv":
        raise InputError(f'cv_rule chooses C, but C is fixed at {model.C:g}. Set C="cv", or leave cv_rule out.')


def penalty_of(model: Any, n_terms: int) -> Penalty:
    return Penalty(float(model.l1_ratio), factors=_factors(model, n_terms), cap=model.penalty_cap)


def _factors(model: Any, n_terms: int) -> np.ndarray | None:
    if model.penalty_factor is None:
        return None
    try:
        factors = np.array(model.penalty_factor, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"penalty_factor must hold numbers ({error}).") from error
    if factors.shape != (n_terms,):
        terms = "features" if model.degree == 1 else f"features at degree={model.degree}"
        given = f"{len(factors):,} values" if factors.ndim == 1 else f"shape {factors.shape}"
        raise InputError(f"penalty_factor has {given}, but there are {n_terms:,} {terms}. Give one for each.")
    if (wrong := ~(np.isfinite(factors) & (factors >= 0))).any():
        raise InputError(f"penalty_factor holds {factors[wrong][0]}. Each factor must be finite, and zero or more.")
    return factors
