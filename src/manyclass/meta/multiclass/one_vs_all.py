"""One binary classifier for each class, against all the others."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import StrOptions

from manyclass.core.estimator import POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.meta.multiclass.base import Reduction
from manyclass.meta.multiclass.model import OneVsAllModel
from manyclass.models.kernel.svm import one_vs_all_signs
from manyclass.solvers.kernel.problem import Plan


@dataclass(eq=False, repr=False)
class OneVsAll(Reduction, OneVsAllModel):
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

    estimator: BaseEstimator
    _: KW_ONLY
    positive_weight: float | str = 1.0
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {"positive_weight": [POSITIVE, StrOptions({"balanced"})]}

    def _plan(self, X: Input, target: Target, weights: np.ndarray, is_present: np.ndarray) -> Plan:
        return Plan(signs=one_vs_all_signs(target.class_weights(weights), self.positive_weight))
