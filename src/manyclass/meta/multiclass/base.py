"""The base class of the reductions to binary problems, and the fitting of their binary estimators."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.validation import validate_data

from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.estimator import Constraints
from manyclass.core.model import Input
from manyclass.core.rows import take_rows
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import as_scipy, feature_matrix, seed_from
from manyclass.format.schema import Serializable, is_ours
from manyclass.meta.inner import indexable, serial_clone, weight_options
from manyclass.meta.multiclass.model import ReductionModel, SeparateEstimators
from manyclass.meta.multiclass.views import BinaryView
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search, SearchSpace, Split
from manyclass.models.base import Classifier, calibrated_outcomes
from manyclass.models.binary import BinaryProblems
from manyclass.models.family import Family
from manyclass.models.linear.model import LinearEstimators
from manyclass.models.model import JoinedEstimators
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.arrays import class_scores, row_count
from manyclass.utils.threads import run_all, using_threads


class Reduction(MetaEstimatorMixin, Classifier, ReductionModel):
    """A classifier made of binary ones. A subclass plans their problems."""

    family = Family(is_automatic=False, is_wrapper=True)
    _parameter_constraints: ClassVar[Constraints] = {"estimator": [HasMethods(["fit", "predict"])]}

    def _plan(self, X: Input, target: Target, weights: np.ndarray, is_present: np.ndarray) -> Plan:
        """The binary problems. `target` has the classes with weight, which `is_present` marks among all."""
        raise NotImplementedError

    def fit(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None) -> Self:
        """Fits all the binary classifiers, and returns the model. `X` may be in any form that `estimator` takes."""
        self.check_params()
        X = self.validate(X, reset=True)
        target, weights = self._labelled(y, sample_weight, row_count(X))
        # A binary problem has other labels, so weights by name become row weights here.
        by_name = {key: value for key, value in self.estimator.get_params().items() if _is_by_name(key, value)}
        for class_weight in by_name.values():
            weights = target.row_weights(weights, class_weight)
        estimator = clone(self.estimator).set_params(**dict.fromkeys(by_name))
        weighted, present = target.without_weightless(weights)
        with using_threads(self.n_jobs):
            problems = self._problems(X, weighted, weights, np.bincount(present, minlength=target.n_classes) > 0)
            self._fit_problems(estimator, replace(problems, groups=groups))
        self.classes_, self.present_ = target.classes, present
        return self

    def check_params(self) -> None:
        super().check_params()
        if hasattr(self.estimator, "check_params"):
            self.estimator.check_params()

    def _problems(self, X: Input, target: Target, weights: np.ndarray, is_present: np.ndarray) -> BinaryProblems:
        plan, seed = self._plan(X, target, weights, is_present), seed_from(self.random_state)
        return BinaryProblems(X, target, weights, plan, seed, positive_weight=getattr(self, "positive_weight", None))

    def _fit_problems(self, estimator: BaseEstimator, problems: BinaryProblems) -> None:
        (self.binary_estimators_,) = fit_estimators(estimator, problems, [problems.weights])

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        """Validate a matrix for joined estimators. Others check X for themselves: it may be text, or a table."""
        if _joins_estimators(self.estimator) or not (reset or isinstance(self.binary_estimators_, SeparateEstimators)):
            return feature_matrix(self, X, reset=reset)
        X = indexable(X)
        if reset:
            self._forget("n_features_in_")
        if reset or (hasattr(self, "n_features_in_") and not hasattr(self, "feature_names_in_") and np.ndim(X) == 2):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    @property
    def estimators_(self) -> list[BaseEstimator]:
        """The binary classifiers. If they were fitted or stored as one model, these are views of it."""
        if isinstance(self.binary_estimators_, SeparateEstimators):
            return self.binary_estimators_.estimators
        return [BinaryView(self.binary_estimators_, at, self._has_probabilities) for at in range(self._n_problems())]

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        """The search space, if `estimator` is one of ours.

        A linear estimator's C is tuned on the binary problems. Any other's hyper-parameters are tuned on the
        multi-class problem, and then reused.
        """

        def fit(split: Split, params: Params, start: None) -> tuple[np.ndarray, None]:
            model = copy.copy(self)
            model.fit_dataset(params, replace(dataset, weights=split.weights))
            return model.trained_scores(dataset.design.matrix[split.rows]), None

        self._plan(*_labelled_rows(dataset))  # to raise any input error before the search
        degree, name = self.estimator.linear_degree, self.schema.tag
        inner = self.estimator.search_space(dataset.linear(degree) if degree else dataset)
        arguments = f"{name} of {inner.name}", dataset, partial(calibrated_outcomes, dataset), inner.default_params, fit
        if isinstance(inner, CPath):
            return CPath(*arguments, is_searched=inner.is_searched, empty_C=inner.empty_C)
        return _ReusedSearch(*arguments, inner=inner)

    def _train(self, params: Params, dataset: Dataset) -> None:
        self._fit_problems(clone(self.estimator).set_params(**params), self._problems(*_labelled_rows(dataset)))

    def linear_weights(self) -> np.ndarray | None:
        """For each class, the sum of its binary estimators' weights."""
        if not isinstance(fitted := self.binary_estimators_, LinearEstimators) or fitted.degree > 1:
            return None
        return self.widen(class_scores(as_dense(self._class_weights(as_scipy(fitted.weights.matrix)))), 0.0)

    def _class_weights(self, weights: Matrix) -> Matrix:
        """The binary estimators' weights, (n_features, n_estimators), summed for each trained class."""
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReusedSearch(CPath):
    """A space that tries only the parameters that `inner` does best with."""

    inner: SearchSpace

    def explore(self, search: Search, hint: Params | None) -> None:
        (own := copy.copy(search)).forget_trials()
        self.inner.explore(own, hint)
        search.attempt(self, [own.best(own.trials).params])


def _labelled_rows(dataset: Dataset) -> tuple[Matrix, Target, np.ndarray, np.ndarray]:
    is_present = np.bincount(dataset.present, minlength=len(dataset.classes)) > 0
    return dataset.design.matrix, dataset.target, dataset.weights, is_present


def _is_by_name(key: str, value: object) -> bool:
    return key.rpartition("__")[2] == "class_weight" and isinstance(value, dict)


def _joins_estimators(estimator: BaseEstimator) -> bool:
    return is_ours(estimator) and isinstance(estimator, Classifier) and estimator.family.joins_estimators


def fit_estimators(
    estimator: BaseEstimator, problems: BinaryProblems, weightings: list[np.ndarray]
) -> Iterator[JoinedEstimators | SeparateEstimators]:
    """Fit the problems for each set of row weights: as one model if the estimator can, or else a copy each."""
    if _joins_estimators(estimator) and (joined := estimator.fit_binary(problems, weightings)) is not None:
        return joined
    is_pairwise = get_tags(estimator).input_tags.pairwise

    def fit(weights: np.ndarray, number: int) -> tuple[BaseEstimator, np.ndarray]:
        rows, labels, sizes = problems.rows_of(number, weights)
        model, X = serial_clone(estimator), take_rows(problems.X, rows)
        options = weight_options(model, sizes)
        if isinstance(estimator, Serializable):
            options["groups"] = problems.groups_of(rows)
        model.fit(_safe_indexing(X, rows, axis=1) if is_pairwise else X, labels, **options)
        return model, rows if is_pairwise else rows[:0].copy()

    def fit_all(weights: np.ndarray) -> SeparateEstimators:
        estimators, columns = zip(*run_all(partial(fit, weights), range(len(problems))), strict=True)
        return SeparateEstimators(list(estimators), list(columns) if is_pairwise else None)

    return map(fit_all, weightings)
