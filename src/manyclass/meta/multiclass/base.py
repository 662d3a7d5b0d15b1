"""What the ways of splitting classes into binary problems share."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.validation import validate_data

from manyclass.compute.sparse import as_dense
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import feature_matrix, seed_from
from manyclass.format.schema import Field, Nested, Value
from manyclass.meta.any_rows import indexable
from manyclass.meta.multiclass.fitting import LINEAR, Problems
from manyclass.meta.multiclass.model import LinearMachines, SeparateMachines
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search, SearchSpace, Split
from manyclass.models.base import FIELDS, Classifier, calibrated_outcomes
from manyclass.models.kernel.model import KernelMachines
from manyclass.models.kernel.svm import KernelSVM
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.arrays import row_count
from manyclass.utils.threads import using_threads

REDUCTION_FIELDS: dict[str, Field] = {
    **FIELDS,
    "n_features_in_": Value(int, size="features", optional=True),
    "_machines": Nested((KernelMachines, LinearMachines, SeparateMachines)),
}


class Reduction(MetaEstimatorMixin, Classifier):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Classifier._parameter_constraints,
        "estimator": [HasMethods(["fit", "predict"])],
    }

    def _plan(self, X: Any, target: Target, weights: np.ndarray, classes: np.ndarray, present: np.ndarray) -> Plan:
        """The binary problems. `target` has the classes with weight, which are `classes[present]`."""
        raise NotImplementedError

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        """A score for each trained class."""
        raise NotImplementedError

    def _machine_count(self) -> int:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits all the binary classifiers, and returns the model.

        Parameters
        ----------
        X : the rows, in any form that `estimator` takes.
        y : the label of each row.
        sample_weight : a weight for each row, of zero or more. By default all are 1.
        groups : a name for each row. Wherever rows are held out, those that share one go together.
        """
        self.check_params()
        X = self._matrix(X, reset=True)
        target, weights = self._labelled(y, sample_weight, row_count(X))
        # A binary problem has other labels, so weights by name become row weights here.
        by_name = {key: value for key, value in self.estimator.get_params().items() if _is_by_name(key, value)}
        for class_weight in by_name.values():
            weights = target.row_weights(weights, class_weight)
        estimator = clone(self.estimator).set_params(**dict.fromkeys(by_name))
        weighted, present = target.without_weightless(weights)
        with using_threads(self.n_jobs):
            self._solve(estimator, X, weighted, weights, target.classes, present, groups)
        self.classes_, self._present = target.classes, present
        return self

    def check_params(self) -> None:
        super().check_params()
        if hasattr(self.estimator, "check_params"):
            self.estimator.check_params()

    def _solve(
        self,
        estimator: Any,
        X: Any,
        target: Target,
        weights: np.ndarray,
        classes: np.ndarray,
        present: np.ndarray,
        groups: Any,
    ) -> None:
        plan = self._plan(X, target, weights, classes, present)
        seed = seed_from(self.random_state)
        positive_weight = getattr(self, "positive_weight", None)
        self._fit_machines(Problems(estimator, X, target, weights, plan, seed, groups, positive_weight))

    def _fit_machines(self, problems: Problems) -> None:
        (self._machines,) = problems.fitted([problems.weights])

    def _matrix(self, X: Any, reset: bool) -> Any:
        """Other classifiers check X for themselves: it may be text, or a table."""
        if type(self.estimator) in (KernelSVM, *LINEAR) or not (reset or isinstance(self._machines, SeparateMachines)):
            return feature_matrix(self, X, reset=reset)
        X = indexable(X)
        if reset:
            self.__dict__.pop("n_features_in_", None)
        if reset or (hasattr(self, "n_features_in_") and not hasattr(self, "feature_names_in_") and np.ndim(X) == 2):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _trained_scores(self, matrix: Any) -> np.ndarray:
        return self._machines.margins(matrix, self._decoded)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row of `X` and each class; for two classes, that of the second against the first."""
        return self._decision(X, self._trained_scores)

    @property
    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    @property
    def estimators_(self) -> list[Any]:
        """Where they were fitted or are stored as one, these are copies to predict with."""
        if isinstance(self._machines, SeparateMachines):
            return self._machines.estimators
        return [_alone(self.estimator, self._machines, machine) for machine in range(self._machine_count())]

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        """For our own estimators. A linear one's C is searched on the binary problems; any other's settings on the
        problem as a whole."""

        def fit(split: Split, params: Params, start: None) -> tuple[np.ndarray, None]:
            model = copy.copy(self)
            model._train(params, dataset, split.weights)
            return model._trained_scores(dataset.design.matrix[split.rows]), None

        self._plan(dataset.design.matrix, dataset.target, dataset.weights, dataset.classes, dataset.present)
        is_linear, name = isinstance(self.estimator, LinearClassifier), self.schema.tag
        inner = self.estimator.search_space(dataset.linear(self.estimator.degree) if is_linear else dataset)
        arguments = f"{name} of {inner.name}", dataset, partial(calibrated_outcomes, dataset), inner.default_params, fit
        if isinstance(inner, CPath):
            return CPath(*arguments, is_searched=inner.is_searched, empty_C=inner.empty_C)
        return _Borrowing(*arguments, inner=inner)

    def _train(self, params: Params, dataset: Dataset, weights: np.ndarray | None = None) -> None:
        estimator = clone(self.estimator).set_params(**params)
        weights = dataset.weights if weights is None else weights
        self._solve(estimator, dataset.design.matrix, dataset.target, weights, dataset.classes, dataset.present, None)

    def is_consistent(self) -> bool:
        machines = self._machines
        if isinstance(machines, SeparateMachines):
            return len(machines.estimators) == self._machine_count() > 0
        return len(machines.intercept) == self._machine_count() > 0 and machines.width == self.n_features_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags


@dataclass(frozen=True, eq=False)
class _Borrowing(CPath):
    """Takes the setting that `inner` does best with."""

    inner: Any = None

    def explore(self, search: Search, hint: Params | None) -> None:
        own = search.afresh()
        self.inner.explore(own, hint)
        search.attempt(self, [own.best(own.trials).params])


def _is_by_name(key: str, value: Any) -> bool:
    return key.rpartition("__")[2] == "class_weight" and isinstance(value, dict)


def _alone(estimator: Any, machines: Any, machine: int) -> Any:
    model = clone(estimator)
    if isinstance(machines, KernelMachines):
        model._machines = machines.only(machine)
        model._are_pairs = False
        model._present = np.arange(2)
        model._vector_codes = (model._machines.coef.values > 0).astype(np.int64)
    else:
        model.coef_ = as_dense(machines.weights.matrix[:, [machine]]).T
        model.intercept_ = machines.intercept[[machine]]
    model.classes_, model.n_features_in_ = np.arange(2), machines.width
    return model
