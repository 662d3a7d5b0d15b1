"""One binary classifier for each class, against all the others."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import log_expit
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from manyclass.calibration.temperature import softmax
from manyclass.core.targets.multiclass import Target, class_scores
from manyclass.format.schema import Schema
from manyclass.meta.multiclass.base import REDUCTION_FIELDS, Reduction
from manyclass.models.kernel.svm import one_vs_all_signs
from manyclass.models.linear.base import POSITIVE
from manyclass.solvers.kernel.problem import Plan


class OneVsAll(Reduction):
    """Fits a copy of any scikit-learn classifier to each class against the rest. Two classes need only one.

    It has probabilities if the classifier has: each class's own, divided by their sum.

    Parameters
    ----------
    estimator : the classifier, which may be a pipeline. `LinearSVM` and `KernelSVM` fit all classes in one solve.
    positive_weight : multiplies the weight of each class's own rows. "balanced" gives them that of the others.
    class_weight, n_jobs, random_state : as for `LogisticRegression`. A dict of class weights inside `estimator` counts
        too.

    Attributes
    ----------
    classes_, estimators_ : as for scikit-learn's `OneVsRestClassifier`.

    Examples
    --------
    >>> from sklearn.linear_model import RidgeClassifier
    >>> OneVsAll(RidgeClassifier()).fit([[0, 0], [0, 3], [3, 0]], ["a", "b", "c"]).predict([[4, 1]]).tolist()
    ['c']
    """

    schema = Schema("one-vs-all", 1, REDUCTION_FIELDS)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Reduction._parameter_constraints,
        "positive_weight": [POSITIVE, StrOptions({"balanced"})],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        positive_weight: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.positive_weight = positive_weight
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _plan(self, X: Any, target: Target, weights: np.ndarray, classes: np.ndarray, present: np.ndarray) -> Plan:
        return Plan(signs=one_vs_all_signs(target.class_weights(weights), self.positive_weight))

    def _machine_count(self) -> int:
        return len(self._present) if len(self._present) != 2 else 1

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        return class_scores(margins)

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row of `X`, each class's own probability, divided by their sum. The estimator must have some."""

        def shares(margins: np.ndarray) -> np.ndarray:
            # In logs, since every classifier may say no. The last term parts those that all say yes beyond rounding.
            logits = margins if margins.shape[1] > 1 else margins * [-1, 1]
            return softmax(log_expit(logits) + 1e-12 * np.log1p(logits.clip(0)))

        return self._output(X, lambda rows: self._machines.margins(rows, shares), 0.0)
