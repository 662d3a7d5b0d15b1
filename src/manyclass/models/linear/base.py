"""What linear models share: polynomial features, the search for C, the solve and the scores."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.compute.scores import linear_scores, tensor_scores
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.features.polynomial import MAX_DEGREE, expanded, term_count
from manyclass.format.schema import Array, Field, Serializable, Strings, Value
from manyclass.model_selection.c_path import CPath, on_grid, usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split, tune
from manyclass.models.base import warn_if_short
from manyclass.solvers.linear.dispatch import solve
from manyclass.solvers.linear.path import least_C
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping
from manyclass.utils.devices import checked_device, using_device
from manyclass.utils.tensors import is_tensor, on_host
from manyclass.utils.threads import pieces

POSITIVE = Interval(Real, 0, None, closed="neither")
COUNT = Interval(Integral, 1, None, closed="left")

INPUT_FIELDS: dict[str, Field] = {
    "n_features_in_": Value(int, size="features"),
    "feature_names_in_": Strings("features", as_array=True, optional=True),
    "n_iter_": Value(int),
}
SEARCH_FIELDS: dict[str, Field] = {
    "C_": Value(float, may_be_infinite=True),
    "cv_curve_": Array(("float64",), ("trials", 2), optional=True),
}
COMMON_CONSTRAINTS: dict[str, list[Any]] = {
    "degree": [Interval(Integral, 1, MAX_DEGREE, closed="both")],
    "fit_intercept": ["boolean"],
    "max_iter": [COUNT],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
}
SOLVER_CONSTRAINTS: dict[str, list[Any]] = {"C": [POSITIVE, StrOptions({"cv"})], "tol": [POSITIVE]}

FOLD_SLACK = 3  # times `tol`: held-out scores settle before the objective does
_BLOCK_CELLS = 2**22


class LinearModel(Serializable, BaseEstimator):
    _usual_C: ClassVar[float]  # for rows of unit length
    device: Any = None

    def _problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
        raise NotImplementedError

    def _judge(self, dataset: Dataset, held_out: OutOfFoldScores, calibrated: bool) -> Any:
        """How the held-out rows fared."""
        raise NotImplementedError

    def _adopt(self, solution: Solution, dataset: Dataset) -> None:
        raise NotImplementedError

    def _cv_metric(self) -> str:
        return "loss"

    def check_params(self) -> None:
        """Each by itself, and then their combination."""
        self._validate_params()
        checked_device(self.device)

    def _stopping(self, problem: Problem, C: float, slack: float = 1) -> Stopping:
        return Stopping(slack * self.tol, self.max_iter)

    def _solve(
        self, dataset: Dataset, weights: np.ndarray, C: float, start: Solution | None = None, slack: float = 1
    ) -> Solution:
        return self._solve_problem(self._problem(dataset, weights), C, dataset.seed, start, slack)

    def _solve_problem(self, problem: Problem, C: float, seed: int, start: Solution | None, slack: float) -> Solution:
        if np.isinf(C):
            problem, C = without_penalty(problem), 1.0
        with using_device(self.device):
            return solve(problem, C, self._stopping(problem, C, slack), seed, start)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def fit(split: Split, params: Params, start: Solution | None) -> tuple[np.ndarray, Solution]:
            solution = self._solve(dataset, split.weights, params["C"], start, FOLD_SLACK)
            with using_device(self.device):
                return dataset.design.scores(split.rows, solution), solution.as_start()

        problem, empty_C = self._problem(dataset, dataset.weights), None
        if self.C != "cv":
            C = float(self.C)
        elif problem.penalty.l1_ratio > 0:
            C = on_grid(30 * (empty_C := least_C(problem)))
        else:
            C = usual_C(self._usual_C * problem.loss.unit, dataset)
        return CPath(
            self.schema.tag + (f" (l1_ratio={l1_ratio:g})" if (l1_ratio := problem.penalty.l1_ratio) else ""),
            dataset,
            lambda held_out: self._judge(dataset, held_out, calibrated),
            {"C": C},
            fit,
            is_searched=self.C == "cv",
            empty_C=empty_C,
            one_standard_error=getattr(self, "cv_rule", None) == "one_standard_error",
        )

    def _fit(self, dataset: Dataset, groups: Any) -> None:
        self.__dict__.pop("cv_curve_", None)
        params = {"C": self.C}
        if self.C == "cv":
            params, self.cv_curve_ = tune(self.search_space(dataset), groups, self._cv_metric())
        self.fit_dataset(params, dataset)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._fit_at(float(params["C"]), dataset)

    def _fit_at(self, C: float, dataset: Dataset) -> None:
        self._keep(self._solve(dataset, dataset.weights, C), C, dataset)

    def _keep(self, solution: Solution, C: float, dataset: Dataset) -> None:
        self._warn_if_short(solution, C, dataset)
        self._adopt(solution, dataset)
        self.n_features_in_, self.C_, self.n_iter_ = dataset.n_inputs, C, solution.passes

    def _warn_if_short(self, solution: Solution, C: float, dataset: Dataset) -> None:
        stopping = self._stopping(self._problem(dataset, dataset.weights), 1.0 if np.isinf(C) else C)
        warn_if_short(type(self).__name__, stopping.relative_error(solution.certificate), self.tol)

    def _scores(self, matrix: Any) -> np.ndarray:
        """For a matrix that has been through the door."""
        if self.degree == 1:
            return self._term_scores(matrix)
        matrix = on_host(matrix)
        step = max(1, _BLOCK_CELLS // term_count(matrix.shape[1], self.degree))
        blocks = (expanded(matrix[start : start + step], self.degree) for start in pieces(matrix.shape[0], step))
        return np.vstack([self._term_scores(block) for block in blocks])

    def _term_scores(self, terms: Any) -> np.ndarray:
        coef, intercept = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        if coef.shape != (len(intercept), terms.shape[1]):
            raise ValueError(f"coef_ has shape {self.coef_.shape}, which fits neither intercept_ nor the features.")
        return (tensor_scores if is_tensor(terms) else linear_scores)(terms, coef.T, intercept)

    def _has_terms(self, count: int) -> bool:
        is_degree = type(self.degree) is int and 1 <= self.degree <= MAX_DEGREE
        return is_degree and count == term_count(self.n_features_in_, self.degree)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def without_penalty(problem: Problem) -> Problem:
    return replace(problem, penalty=replace(problem.penalty, factors=np.zeros(problem.design.n_features)))
