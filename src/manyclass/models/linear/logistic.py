"""Softmax regression, with every penalty."""

import copy
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval

from manyclass.core.dask.collections import is_dask
from manyclass.core.estimator import ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import SoftTarget, Target
from manyclass.core.validation import sample_weights
from manyclass.model_selection.c_path import usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params
from manyclass.models.family import Family
from manyclass.models.linear.base import without_penalty
from manyclass.models.linear.logistic_online import OnlineLogistic, refuse_both
from manyclass.models.linear.path import RegularizationPath, checked_Cs
from manyclass.solvers.linear.dispatch import solve
from manyclass.solvers.linear.losses import Softmax
from manyclass.solvers.linear.path import min_C, solve_path
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.linear.rescaling import MIN_RIDGE, with_min_ridge
from manyclass.solvers.stopping import Stopping
from manyclass.utils.devices import DEVICE, using_device
from manyclass.utils.errors import InputError
from manyclass.utils.threads import using_threads

_NEGLIGIBLE = -10  # a log-probability


@dataclass(eq=False, repr=False)
class LogisticRegression(OnlineLogistic):
    """Multinomial logistic regression, on dense or sparse rows.

        minimise  (1 - l1_ratio) / 2 |W|^2 + l1_ratio |W|_1 + C sum_i weight_i (log sum_k exp(s_ik) - s_iy)

    where `s_i = W x_i + b`, and the intercept b is not penalised. Two classes share one row of `coef_`. C and
    `l1_ratio` mean what they do in scikit-learn.

    To withstand wrong labels, set `loss_cap` near the logarithm of the number of classes. Caps make the objective
    non-convex, so the fit is a local optimum. With `penalty_cap` on separable classes, keep `l1_ratio` under 1.
    `reference_class` changes the fit unless C is infinite. A `degree` that gives over 1,000,000 products is refused;
    scale the columns first. A class without weight keeps its column, and is never predicted.

    `partial_fit` needs no learning rate, but shuffle the rows first. It can go on after `fit`, `save` or `load`. It is
    not available with caps, `grouped`, `C="cv"` or `C=np.inf`. On a `device`, products are TF32 unless `tol` is under
    1e-4, and float64 if it is under 1e-5 or float32 stalls.

    With `C=np.inf`, separable classes draw a `ConvergenceWarning`. Under `loss_cap`, each class keeps at least its best
    row. With a `degree`, `coef_` and `penalty_factor` follow `PolynomialFeatures`, without its constant.

    Parameters
    ----------
    C : weight of the loss; `np.inf` for no penalty; or "cv" to choose it by log-loss on held-out rows.
    l1_ratio : from 0 (ridge) to 1 (lasso). Above 0, weights can be exactly zero.
    grouped : whether the L1 part measures a feature's weights by their joint length, and so drops them together.
    penalty_cap : the size beyond which a weight, or group, adds nothing more to the L1 part.
    penalty_factor : multiplies the penalty of each feature; 0 for one that must stay.
    loss_cap : the most that a row's loss can count. A row whose class gets less than `exp(-loss_cap)` has no say.
    label_smoothing : the fraction of each target that is spread evenly over all classes.
    reference_class : a class whose weights and intercept are held at zero, so that the others' are log-odds against it.
    cv_rule : "best", or "one_standard_error" for the least C whose held-out loss is within that of the best.
    degree : above 1, the model uses all products of up to this many features.
    fit_intercept : whether there is a b.
    class_weight : a dict from label to weight, or "balanced". It multiplies `sample_weight`.
    tol : the relative error of the objective at which to stop.
    max_iter : passes over the rows that a solver may take.
    device : "cuda" or another of PyTorch's devices, for dense rows and a ridge penalty. X may be a tensor.
    n_jobs : threads; all cores by default. The result does not depend on it.
    random_state : seeds the folds and the order in which rows are visited.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in scikit-learn.
    C_ : the C that was used.
    cv_curve_ : with `C="cv"`, a row of (C, held-out log-loss) for each value tried; with `loss_cap`, of accuracy.

    Examples
    --------
    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.coef_.round(3).tolist(), model.predict([[2.5]]).tolist()
    ([[0.958]], ['yes'])
    >>> model = LogisticRegression(C=np.inf).fit([[0], [1]], targets=[[3, 1], [1, 3]], classes=["no", "yes"])
    >>> model.predict_proba([[1]]).round(3).tolist()
    [[0.25, 0.75]]
    """

    C: float | str = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.0
    grouped: bool = False
    penalty_cap: float | None = None
    penalty_factor: Input = None
    loss_cap: float | None = None
    label_smoothing: float = 0.0
    reference_class: object = None
    cv_rule: str = "best"
    degree: int = 1
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    tol: float = 0.001
    max_iter: int = 1000
    device: object = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "grouped": ["boolean"],
        "label_smoothing": [Interval(Real, 0, 1, closed="left")],
        "reference_class": [str, Real, "boolean", None],
        "device": DEVICE,
    }
    unit_C = 30.0
    family = Family(
        candidates=({"C": "cv"},),
        n_fits=3,
        is_linear=True,
        is_softmax=True,
        takes_tensors=True,
        joins_estimators=True,
        shrinks_by="weights",
        weight_bytes=10,
    )

    def fit(
        self,
        X: Input,
        y: Input = None,
        sample_weight: ArrayLike | None = None,
        groups: Input = None,
        *,
        targets: Input = None,
        classes: Input = None,
    ) -> Self:
        """Fits the model to `y`, or to `targets`: for each row, a count or probability of each class. `classes` names
        its columns; by default they are a frame's own names, or numbers. With `C="cv"`, rows that share a value of
        `groups` are held out together.
        """
        self.check_params()
        if is_dask(X):
            if targets is not None or classes is not None:
                raise InputError("targets needs all rows in one memory, so it cannot be used on a cluster. Give y.")
            self._forget("stream_")
            return super().fit(X, y, sample_weight, groups)
        with using_threads(self.n_jobs), using_device(self.device):
            self.tune_and_fit(self.checked_dataset(X, y, sample_weight, targets, classes), groups)
        return self

    def path(
        self,
        X: Input,
        y: Input = None,
        sample_weight: ArrayLike | None = None,
        *,
        Cs: ArrayLike = 100,
        targets: Input = None,
        classes: Input = None,
    ) -> RegularizationPath:
        """Fits a copy of this model for each of `Cs`, far faster than one by one. A number asks for that many values:
        with an L1 part, from where the first weight enters to 10,000 times that (1,000 if features outnumber rows)."""
        model, Cs, fits = clone(self).set_params(C=1.0, cv_rule="best"), checked_Cs(Cs), []
        model.check_params()
        with using_threads(self.n_jobs), using_device(self.device):
            dataset = model.checked_dataset(X, y, sample_weight, targets, classes)
            problem, design = model.problem(dataset, dataset.weights), dataset.design
            if isinstance(Cs, int) and model.l1_ratio:
                Cs = min_C(problem) * np.logspace(0, 4 if design.n_rows > design.n_features else 3, Cs)
            elif isinstance(Cs, int):
                Cs = usual_C(self.unit_C, dataset) * np.logspace(-4, 2, Cs)
            solutions = solve_path(problem, Cs.tolist(), model.stopping(problem, Cs[0]), dataset.seed)
            for C, solution in zip(Cs.tolist(), solutions, strict=True):
                used = np.flatnonzero(solution.weights.any(axis=1)) if solution.support is None else solution.support
                (fitted := copy.copy(model)).C = C
                fitted.keep_solution(solution._replace(weights=solution.weights[used]), C, dataset)
                fits.append((fitted, used))
        return RegularizationPath(fits, design.n_features)

    def check_params(self) -> None:
        super().check_params()
        if self.grouped and not self.l1_ratio:
            raise InputError(
                "grouped shapes the L1 part of the penalty, and l1_ratio=0 has none. Set l1_ratio above 0."
            )

    def checked_dataset(self, X: Input, y: Input, sample_weight: Input, targets: Input, classes: Input) -> Dataset:
        """Validate the rows, and either `y` or `targets`."""
        matrix = self.validate(X, reset=True)
        refuse_both(y, targets)
        target: Target
        if targets is not None:
            weights = sample_weights(sample_weight, matrix.shape[0])
            target, weights = SoftTarget.from_rows(targets, classes, weights, self.class_weight)
        elif classes is not None:
            raise InputError("classes names the columns of targets, and there are none. Leave it out.")
        else:
            target, weights = self._labelled(y, sample_weight, matrix.shape[0])
        return self._dataset(matrix, target, weights)

    def problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
        target, n_classes = dataset.target, dataset.target.n_classes
        codes, targets = target.codes, None
        if isinstance(target, SoftTarget):
            codes, targets = np.arange(len(codes)), target.proba
        if self.label_smoothing:
            targets = np.eye(n_classes) if targets is None else targets
            targets = (1 - self.label_smoothing) * targets + self.label_smoothing / n_classes
        penalty, reference = self._penalty(dataset.design.n_features), self.reference_among(target.classes)
        if n_classes == 2 and reference is None and self.l1_ratio:
            reference = 0
        elif n_classes == 2 and reference is None:
            weights = 0.5 * weights  # the columns -w/2 and w/2 bear half the penalty of w, so the loss is halved too
        penalty = replace(penalty, grouped=bool(self.grouped) and n_classes > 2, reference=reference)
        loss = Softmax(n_classes, targets)
        return Problem(dataset.design, codes, weights, loss, self.fit_intercept, penalty, self.loss_cap)

    def cv_metric(self) -> str:
        """The log-loss; or with `loss_cap` accuracy, since mislabelled rows would dominate the loss."""
        return "loss" if self.loss_cap is None else "accuracy"

    def stopping(self, problem: Problem, C: float, slack: float = 1) -> Stopping:
        """Without a penalty the optimum may be zero, so the error counts against part of the empty model's loss."""
        penalty = problem.penalty
        has_free_weights = penalty.factors is not None and not penalty.factors.all()
        is_free = np.inf == self.C or penalty.cap is not None or has_free_weights
        return Stopping(slack * self.tol, self.max_iter, floor=1e-3 * C * problem.row_weights.sum() * is_free)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._forget("stream_")
        if np.isfinite(params["C"]):
            return super().fit_dataset(params, dataset)
        problem = self.problem(dataset, dataset.weights)
        solution = solve_unpenalised(problem, self.stopping(problem, 1, slack=0.01), dataset.seed)
        self.keep_solution(solution, np.inf, dataset)

    def adopt(self, solution: Solution, dataset: Dataset) -> None:
        reference = self.reference_among(dataset.target.classes)
        shift = solution.intercept.mean() if reference is None else solution.intercept[reference]
        super().adopt(solution._replace(intercept=solution.intercept - shift * self.fit_intercept), dataset)
        self.weight_seen_ = float(dataset.weights.sum())


def solve_unpenalised(problem: Problem, stopping: Stopping, seed: int) -> Solution:
    """The maximum-likelihood fit, with a warning if separable classes leave it without one.

    To tell, the least ridge is relaxed a thousandfold. A maximum would stay put; where classes are separable, what is
    already unlikely grows yet more so, while nothing else changes.
    """
    problem = without_penalty(problem)
    held = solve(with_min_ridge(problem, 1.0, 1000 * MIN_RIDGE), 1.0, stopping, seed)
    if not (is_separable := _fits_every_row(problem, held)):
        free = solve(problem, 1.0, stopping, seed, held)
        before, after = (log_softmax(problem.scores(fit)[problem.members], axis=1) for fit in (held, free))
        changes, held = np.abs(after - before), free._replace(passes=held.passes + free.passes)
        is_separable = changes.max() > max(0.5, 300 * changes[after > _NEGLIGIBLE].max())
    if is_separable:
        warnings.warn(
            "Some classes are separable, so with C=inf the likelihood has no maximum: their weights are arbitrarily "
            "large, and their probabilities too sure. Give a finite C, or label_smoothing.",
            ConvergenceWarning,
            stacklevel=6,
        )
    return held


def _fits_every_row(problem: Problem, solution: Solution) -> bool:
    """Whether every row's loss is under log 2, which puts its class ahead. A mixed target is never fitted so."""
    targets = problem.loss.targets
    is_mixed = targets is not None and targets[problem.codes[problem.members]].max(1).min() < 1
    losses = problem.loss.of_rows(problem.scores(solution), problem.codes)[problem.members]
    return not is_mixed and bool(losses.max() < 0.69)
