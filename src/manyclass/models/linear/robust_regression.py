"""Linear regression with losses that withstand wild targets."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import StrOptions

from manyclass.core.estimator import POSITIVE, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.targets.regression import Errors, RegressionTarget
from manyclass.core.validation import sample_weights
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params
from manyclass.models.family import Family
from manyclass.models.linear.base import PenalisedLearner
from manyclass.models.linear.model import RegressionModel
from manyclass.solvers.linear.losses import Huber, weighted_median
from manyclass.solvers.linear.nonsmooth_losses import Absolute
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping
from manyclass.utils.errors import InputError

_MEDIAN_ERROR = 0.6745  # in standard deviations, of normal noise
_HUBER_DEVIATIONS = 1.345  # loses 5% of the efficiency of least squares on normal noise
_CAP_DEVIATIONS = 3.0
_MAX_RESCALINGS = 30


@dataclass(eq=False, repr=False)
class RobustRegression(RegressorMixin, PenalisedLearner, RegressionModel):
    """Linear regression on dense or sparse rows.

        minimise  (1 - l1_ratio) / 2 |w|^2 + l1_ratio |w|_1 + C sum_i weight_i loss(w x_i + b - y_i)

    The intercept b is not penalised. The absolute losses depend on the units of y, as does an L1 part: choose C to
    match, or use `C="cv"`.

    Parameters
    ----------
    C : weight of the loss; `np.inf` for no penalty; or "cv" to choose it on held-out rows.
    loss : "squared" (`e^2 / 2`), "absolute", "huber" (squared up to `huber_delta`, and straight beyond), or
        "capped_absolute" (`min(|e|, loss_cap)`).
    huber_delta : by default 1.345 times the noise, which is estimated from the median error along with the fit.
    loss_cap : the most that a row's loss can count, for any loss. For "capped_absolute", by default 3 times the noise.
    l1_ratio, penalty_cap, penalty_factor, cv_rule, degree, fit_intercept, tol, max_iter, n_jobs, random_state : as for
        `LogisticRegression`.

    Attributes
    ----------
    coef_, intercept_, n_iter_ : as in scikit-learn.
    C_, huber_delta_, loss_cap_ : the values that were used, or None.
    cv_curve_ : with `C="cv"`, a row of (C, held-out error) for each value tried. The error is the mean square for the
        plain squared loss, and otherwise the mean size, with wild errors cut off.

    Examples
    --------
    >>> model = RobustRegression(C=np.inf, loss="absolute").fit([[0], [1], [2], [3], [4]], [1, 3, 500, 7, 9])
    >>> model.coef_.round(3).tolist(), round(model.intercept_, 3)
    ([2.0], 1.0)
    """

    C: float | str = 1.0
    _: KW_ONLY
    loss: str = "huber"
    huber_delta: float | None = None
    loss_cap: float | None = None
    l1_ratio: float = 0.0
    penalty_cap: float | None = None
    penalty_factor: Input = None
    cv_rule: str = "best"
    degree: int = 1
    fit_intercept: bool = True
    tol: float = 0.001
    max_iter: int = 1000
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "loss": [StrOptions({"squared", "absolute", "huber", "capped_absolute"})],
        "huber_delta": [POSITIVE, None],
    }
    _fitted_attribute = "coef_"
    family = Family(candidates=({"C": "cv"},), is_automatic=False)

    def _labelled(self, y: Input, sample_weight: ArrayLike | None, n_rows: int) -> tuple[RegressionTarget, np.ndarray]:
        return RegressionTarget.from_labels(y, n_rows), sample_weights(sample_weight, n_rows)

    def tune_and_fit(self, dataset: Dataset, groups: Input) -> None:
        """Fit to y less its median, or its last digits would be lost."""
        offset = weighted_median(dataset.target.codes, dataset.weights) if self.fit_intercept else 0.0
        super().tune_and_fit(replace(dataset, target=RegressionTarget(dataset.target.codes - offset)), groups)
        self.intercept_ += offset

    def check_params(self) -> None:
        super().check_params()
        if self.huber_delta is not None and self.loss != "huber":
            raise InputError(f'huber_delta has no meaning for loss="{self.loss}". Set loss="huber", or leave it out.')

    def problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
        """The loss and penalty. Thresholds that are left to the data start from the spread of y."""
        spread = _deviation(dataset.target.codes, weights)
        if self.loss.endswith("absolute"):
            loss: Absolute | Huber = Absolute(spread)
        else:
            loss = Huber(np.inf if self.loss == "squared" else self.huber_delta or _HUBER_DEVIATIONS * spread)
        penalty = self._penalty(dataset.design.n_features)
        return Problem(dataset.design, dataset.target.codes, weights, loss, self.fit_intercept, penalty, self.loss_cap)

    def stopping(self, problem: Problem, C: float, slack: float = 1) -> Stopping:
        """The error counts against no more than the loss of errors as large as the spread of y."""
        spread = np.array([_deviation(problem.codes, problem.row_weights)])
        ceiling = C * problem.row_weights.sum() * float(problem.loss.of_rows(np.zeros((1, 1)), spread)[0])
        return Stopping(slack * self.tol, self.max_iter, 1e-6 * ceiling, np.inf if self.loss == "squared" else ceiling)

    def _with_thresholds(
        self, dataset: Dataset, weights: np.ndarray, C: float, start: Solution | None, slack: float
    ) -> tuple[Problem, Solution | None]:
        """The problem with its thresholds: Huber fits repeat until the noise that they leave is the one assumed."""
        problem = self.problem(dataset, weights)
        needs_delta = self.loss == "huber" and self.huber_delta is None
        if not needs_delta and not (self.loss == "capped_absolute" and self.loss_cap is None):
            return problem, start
        noise = spread = _deviation(problem.codes, weights)
        fit = start if needs_delta else None
        for _ in range(_MAX_RESCALINGS):
            huber = replace(problem, loss=Huber(_HUBER_DEVIATIONS * noise), loss_cap=None)
            # Huber's slope is delta times that of the absolute loss, so C shrinks to give the penalty the same say.
            fit = self.solve_problem(huber, C if needs_delta else C / spread, dataset.seed, fit, slack)
            median_error = weighted_median(np.abs(problem.scores(fit)[:, 0] - problem.codes), weights)
            assumed, noise = noise, max(median_error / _MEDIAN_ERROR, 1e-4 * spread)
            if abs(noise - assumed) < 0.002 * noise:
                break
        if needs_delta:
            return replace(problem, loss=huber.loss), fit
        return replace(problem, loss_cap=_CAP_DEVIATIONS * noise), start

    def solve(
        self, dataset: Dataset, weights: np.ndarray, C: float, start: Solution | None = None, slack: float = 1
    ) -> Solution:
        problem, start = self._with_thresholds(dataset, weights, C, start, slack)
        return self.solve_problem(problem, C, dataset.seed, start, slack)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        C = float(params["C"])
        problem, start = self._with_thresholds(dataset, dataset.weights, C, None, 1)
        self.keep_solution(self.solve_problem(problem, C, dataset.seed, start, 1), C, dataset)
        self.huber_delta_ = problem.loss.delta if self.loss == "huber" else None
        self.loss_cap_ = problem.loss_cap

    def _outcomes(self, dataset: Dataset, held_out: OutOfFoldScores, calibrated: bool) -> Errors:
        errors = np.abs(held_out.scores[:, 0] - dataset.target.codes[held_out.rows])
        if self.loss == "squared" and self.loss_cap is None:
            return Errors(errors**2, dataset.weights[held_out.rows])
        wild = _CAP_DEVIATIONS * _deviation(dataset.target.codes, dataset.weights)
        return Errors(np.minimum(errors, wild), dataset.weights[held_out.rows])

    def adopt(self, solution: Solution, dataset: Dataset) -> None:
        self.coef_, self.intercept_ = solution.weights[:, 0].astype(np.float64), float(solution.intercept[0])


def _deviation(values: np.ndarray, weights: np.ndarray) -> float:
    """A standard deviation about zero that wild values do not sway, and that is never zero."""
    sizes = np.abs(values)
    if not (weights @ (sizes > 0)):
        return 1.0
    return weighted_median(sizes, weights * (sizes > 0)) / _MEDIAN_ERROR
