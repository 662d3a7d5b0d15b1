"""The linear support vector machine."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from manyclass.format.schema import Schema
from manyclass.model_selection.dataset import Dataset
from manyclass.models.linear.base import POSITIVE, SOLVER_CONSTRAINTS
from manyclass.models.linear.classifier import CLASSIFIER_FIELDS, LinearClassifier
from manyclass.solvers.linear.losses import SquaredHinge
from manyclass.solvers.linear.nonsmooth_losses import Hinge, Margins
from manyclass.solvers.linear.problem import Problem
from manyclass.utils.devices import DEVICE
from manyclass.utils.errors import InputError


class LinearSVM(LinearClassifier):
    """A linear support vector machine, on dense or sparse rows.

        minimise  0.5 |W|^2 + C sum_i weight_i loss(s_i),   s_i = W x_i + b

    The intercept b is not penalised. Scores are not probabilities: `AutoClassifier("linear-svm")` calibrates them.

    Parameters
    ----------
    C : weight of the loss, or "cv" to choose it by accuracy on held-out rows.
    multi_class : the loss of a row of class y.
        "one_vs_all": `sum_k max(0, 1 - sign_k s_k)^2`, where the sign is 1 for y and -1 for the others. Two classes
        make one such problem, whose positives are the second.
        "crammer_singer": `max_k max(0, 1 + s_k - s_y)` over the other classes.
        "weston_watkins": the sum of the same terms.
    loss : "squared_hinge", the default for one-vs-all, or "hinge", which drops the square. The others have only that.
    positive_weight : for one-vs-all, multiplies C for each class's positives. "balanced" gives them the weight of
        the negatives.
    degree, fit_intercept, class_weight, tol, max_iter, device, n_jobs, random_state : as for `LogisticRegression`. A
        class weight goes with the class's rows, also where they are negatives. A device serves the squared hinge.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in scikit-learn.
    C_ : the C that was used.
    cv_curve_ : with `C="cv"`, a row of (C, held-out accuracy) for each value tried.

    Examples
    --------
    >>> LinearSVM().fit([[0, 0], [0, 3], [3, 0]], ["a", "b", "c"]).predict([[4, 1]]).tolist()
    ['c']
    """

    schema = Schema("linear-svm", 2, CLASSIFIER_FIELDS)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LinearClassifier._parameter_constraints,
        **SOLVER_CONSTRAINTS,
        "multi_class": [StrOptions({"one_vs_all", "crammer_singer", "weston_watkins"})],
        "loss": [StrOptions({"squared_hinge", "hinge"}), None],
        "positive_weight": [POSITIVE, StrOptions({"balanced"})],
        "device": DEVICE,
    }
    _usual_C = 1.0

    def __init__(
        self,
        C: float | str = 1.0,
        *,
        multi_class: str = "one_vs_all",
        loss: str | None = None,
        positive_weight: float | str = 1.0,
        degree: int = 1,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int = 1000,
        device: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.multi_class = multi_class
        self.loss = loss
        self.positive_weight = positive_weight
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_params(self) -> None:
        super().check_params()
        if self.multi_class != "one_vs_all" and (self.loss == "squared_hinge" or self.positive_weight != 1):
            name = 'loss="squared_hinge"' if self.loss == "squared_hinge" else "positive_weight"
            raise InputError(f'{name} has no meaning for multi_class="{self.multi_class}". It is for "one_vs_all".')

    def _cv_metric(self) -> str:
        return "accuracy"

    def _problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
        codes, n_scores = dataset.target.codes, dataset.target.n_classes
        if self.multi_class != "one_vs_all":
            margins = Margins(n_scores, shares_cost=self.multi_class == "crammer_singer")
            return Problem(dataset.design, codes, weights, margins, self.fit_intercept)
        if n_scores == 2:
            codes, n_scores = 1 - codes, 1
        if self.positive_weight == "balanced":
            positives = np.bincount(codes, weights)[:n_scores]
            positive_weights = (weights.sum() - positives) / positives
        else:
            positive_weights = np.full(n_scores, float(self.positive_weight))
        loss = (Hinge if self.loss == "hinge" else SquaredHinge)(positive_weights)
        return Problem(dataset.design, codes, weights, loss, self.fit_intercept)
