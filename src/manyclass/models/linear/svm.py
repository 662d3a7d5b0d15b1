"""The linear support vector machine."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.utils._param_validation import StrOptions

from manyclass.core.estimator import CV, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.model_selection.dataset import Dataset
from manyclass.models.base import warn_if_short
from manyclass.models.binary import BinaryProblems
from manyclass.models.family import Family
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.linear.model import LinearEstimators, LinearSVMModel
from manyclass.solvers.linear.losses import SquaredHinge
from manyclass.solvers.linear.nonsmooth_losses import Hinge, Margins
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping
from manyclass.utils.devices import DEVICE
from manyclass.utils.errors import InputError


@dataclass(eq=False, repr=False)
class LinearSVM(LinearClassifier, LinearSVMModel):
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

    C: float | str = 1.0
    _: KW_ONLY
    multi_class: str = "one_vs_all"
    loss: str | None = None
    positive_weight: float | str = 1.0
    degree: int = 1
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    tol: float = 0.001
    max_iter: int = 1000
    device: object = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE, CV],
        "tol": [POSITIVE],
        "multi_class": [StrOptions({"one_vs_all", "crammer_singer", "weston_watkins"})],
        "loss": [StrOptions({"squared_hinge", "hinge"}), None],
        "positive_weight": [POSITIVE, StrOptions({"balanced"})],
        "device": DEVICE,
    }
    family = Family(
        candidates=({"C": "cv"},),
        label_set_candidates=({"C": "cv"}, {"C": "cv", "positive_weight": "balanced"}),
        balanced_labels={"positive_weight": "balanced"},
        n_fits=3,
        is_linear=True,
        takes_tensors=True,
        joins_estimators=True,
        shrinks_by="weights",
        weight_bytes=10,
    )

    def check_params(self) -> None:
        super().check_params()
        if self.multi_class != "one_vs_all" and (self.loss == "squared_hinge" or self.positive_weight != 1):
            name = 'loss="squared_hinge"' if self.loss == "squared_hinge" else "positive_weight"
            raise InputError(f'{name} has no meaning for multi_class="{self.multi_class}". It is for "one_vs_all".')

    def cv_metric(self) -> str:
        return "accuracy"

    def problem(self, dataset: Dataset, weights: np.ndarray) -> Problem:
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

    def fit_binary(self, problems: BinaryProblems, weightings: list[np.ndarray]) -> Iterator[LinearEstimators] | None:
        """Fit plain one-vs-all as its own multi-class problem, sixteen classes in each pass over the rows."""
        is_plain = self.class_weight is None and self.positive_weight == 1 and self.multi_class == "one_vs_all"
        if not is_plain or problems.positive_weight is None:
            return super().fit_binary(problems, weightings)
        dataset, model = problems.dataset(self.degree), clone(self).set_params(positive_weight=problems.positive_weight)

        def fit(weights: np.ndarray) -> LinearEstimators:
            model.tune_and_fit(replace(dataset, weights=weights), problems.groups)
            return LinearEstimators(model.coef_, model.intercept_, dataset.n_inputs, self.degree)

        return map(fit, weightings)

    def fit_label_sets(
        self, dataset: Dataset, weights: np.ndarray, start: Solution | None, slack: float
    ) -> tuple[LinearEstimators, Solution] | None:
        """Fit sixteen labels in each pass over the rows."""
        if self.multi_class != "one_vs_all" or self.loss == "hinge" or self.class_weight is not None or self.degree > 1:
            return None
        (sets, places), own = dataset.target.distinct, dataset.target.class_weights(weights)
        if self.positive_weight == "balanced":
            rest = weights.sum() - own
            factors = np.divide(rest, own, out=np.ones(len(own)), where=(own > 0) & (rest > 1e-9 * own))
        else:
            factors = np.full(len(own), float(self.positive_weight))
        problem = Problem(dataset.design, places, weights, SquaredHinge(factors, sets), self.fit_intercept)
        solution = self.solve_problem(problem, float(self.C), dataset.seed, start, slack)
        if slack == 1:
            warn_if_short("LinearSVM", Stopping(self.tol, self.max_iter).relative_error(solution.certificate), self.tol)
        return LinearEstimators(solution.weights.T, solution.intercept, dataset.n_inputs, 1), solution.as_start()
