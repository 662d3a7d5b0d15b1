"""Fitting one classifier to many binary problems: in one solve where ours can, and otherwise on threads."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter

from manyclass.core.targets.multiclass import Target
from manyclass.format.schema import Serializable
from manyclass.meta.any_rows import rows_of
from manyclass.meta.multiclass.model import LinearMachines, SeparateMachines
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import tune
from manyclass.models.kernel.search import KernelWalk
from manyclass.models.kernel.svm import KernelSVM
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.linear.svm import LinearSVM
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.threads import checkpoint, run_all

LINEAR = (LinearSVM, LogisticRegression)

_BINARY = np.arange(2)


@dataclass(frozen=True)
class Problems:
    """`plan` has either pairs or signs. `positive_weight` is that of one-vs-all, and is in the signs already."""

    estimator: Any
    X: Any
    target: Target  # of the classes with weight
    weights: np.ndarray
    plan: Plan
    seed: int
    groups: Any = None
    positive_weight: float | str | None = None

    def __len__(self) -> int:
        return len(self.plan.pairs) + len(self.plan.signs)

    def fitted(self, weightings: list[np.ndarray]) -> Iterator[Any]:
        """Machines for each set of row weights."""
        kind, model = type(self.estimator), self.estimator
        is_plain = getattr(model, "class_weight", None) is None and getattr(model, "positive_weight", 1) == 1
        is_kernel = kind is KernelSVM and is_plain and model.multi_class in ("one_vs_one", "one_vs_all")
        if is_kernel and not self._kernel_search[0].trainer.landmarks(self.weights, self.plan):
            return self._kernel_machines(weightings)
        if kind is LinearSVM and is_plain and model.multi_class == "one_vs_all" and self.positive_weight is not None:
            return map(self._in_lanes, weightings)
        return map(self._linear_machines if kind in LINEAR else self._separate_machines, weightings)

    @cached_property
    def _dataset(self) -> Dataset:
        degree = self.estimator.degree if isinstance(self.estimator, LINEAR) else None
        return Dataset.of(self.X, self.target, self.weights, self.seed, degree)

    @cached_property
    def _kernel_search(self) -> tuple[KernelWalk, dict[str, float]]:
        """One C and gamma serve all machines, since they share kernel values."""
        model = clone(self.estimator).set_params(multi_class="one_vs_one" if len(self.plan.pairs) else "one_vs_all")
        space = model.search_space(self._dataset)
        params = tune(space, self.groups, "accuracy")[0] if "cv" in (model.C, model.gamma) else space.default_params
        return space, params

    def _kernel_machines(self, weightings: list[np.ndarray]) -> Iterator[Any]:
        space, params = self._kernel_search
        for fits in space.trainer.solve(params.get("gamma", 1.0), self.plan, weightings, [params["C"]], None):
            space.trainer.warn_if_unsure(fits, is_exact=True)
            yield space.trainer.machines(fits)

    def _in_lanes(self, weights: np.ndarray) -> LinearMachines:
        model = clone(self.estimator).set_params(positive_weight=self.positive_weight)
        model._fit(replace(self._dataset, weights=weights), self.groups)
        return LinearMachines(model.coef_, model.intercept_, self._dataset.n_inputs, model.degree)

    def _binary(self, machine: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The machine's rows, with their labels and weights."""
        checkpoint()
        progress.report(f"Fitting {len(self):,} binary classifiers")
        if len(self.plan.pairs):
            signs = np.zeros(self.target.n_classes)
            signs[self.plan.pairs[machine]] = 1, -1
            rows = np.sort(np.concatenate([self._rows_of[code] for code in self.plan.pairs[machine]]))
        else:
            signs, rows = self.plan.signs[machine], np.arange(len(weights))
        sizes = weights[rows] * signs[self.target.codes[rows]]
        kept = sizes != 0
        return rows[kept], (sizes[kept] > 0).astype(np.intp), np.abs(sizes[kept])

    @cached_property
    def _rows_of(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.target.codes, kind="stable"), np.bincount(self.target.codes).cumsum()[:-1])

    def _groups_of(self, rows: np.ndarray) -> Any:
        return None if self.groups is None else np.asarray(self.groups, dtype=object)[rows]

    def _linear_machines(self, weights: np.ndarray) -> LinearMachines:
        """Rows are checked and laid out once, and a problem that has them all needs no copy."""
        whole = self._dataset

        def fit(machine: int) -> tuple[Any, np.ndarray]:
            rows, labels, sizes = self._binary(machine, weights)
            model = clone(self.estimator)
            target = Target(_BINARY, labels)
            sizes = target.row_weights(sizes, model.class_weight)
            if len(rows) == len(weights):
                dataset = replace(whole, target=target, weights=sizes, classes=_BINARY, present=_BINARY)
            else:
                dataset = Dataset.of(whole.design.matrix[rows], target, sizes, self.seed, 1)
            model._fit(dataset, self._groups_of(rows))
            return sp.csr_array(model.coef_), model.intercept_

        coef, intercepts = zip(*run_all(fit, range(len(self)), whole.fits_at_once), strict=True)
        return LinearMachines(
            sp.vstack(coef, format="csr"), np.concatenate(intercepts), whole.n_inputs, self.estimator.degree
        )

    def _separate_machines(self, weights: np.ndarray) -> SeparateMachines:
        is_pairwise = get_tags(self.estimator).input_tags.pairwise

        def fit(machine: int) -> tuple[Any, np.ndarray | None]:
            rows, labels, sizes = self._binary(machine, weights)
            model = serial_clone(self.estimator)
            X = rows_of(self.X, rows)
            options = weight_options(model, sizes)
            if isinstance(self.estimator, Serializable):
                options["groups"] = self._groups_of(rows)
            model.fit(_safe_indexing(X, rows, axis=1) if is_pairwise else X, labels, **options)
            return model, rows if is_pairwise else None

        estimators, columns = zip(*run_all(fit, range(len(self))), strict=True)
        return SeparateMachines(list(estimators), list(columns) if is_pairwise else None)


def serial_clone(estimator: Any) -> Any:
    """One of many that are fitted side by side, so ours takes no threads of its own."""
    model = clone(estimator)
    return model.set_params(n_jobs=1) if isinstance(estimator, Serializable) else model


def weight_options(estimator: Any, weights: np.ndarray) -> dict[str, Any]:
    """For its `fit`. Plain rows need none, so a classifier that takes no weights can still serve."""
    return {} if (weights == 1).all() else {_weight_argument(estimator): weights}


def is_pipeline(model: Any) -> bool:
    """Without importing their module, which is slow."""
    return (module := sys.modules.get("sklearn.pipeline")) is not None and isinstance(model, module.Pipeline)


def _weight_argument(estimator: Any) -> str:
    if is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so rows, classes and positives cannot be weighted. "
            "Leave the weights out, or use a classifier that takes them."
        )
    return "sample_weight"
