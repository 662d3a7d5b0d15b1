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

from manyclass.compute import progress
from manyclass.compute.threads import checkpoint, run_all
from manyclass.core.errors import InputError
from manyclass.core.state import Declared
from manyclass.core.target import Target
from manyclass.models.kernel_search import KernelWalk
from manyclass.models.kernel_svm import KernelSVM
from manyclass.models.linear_svm import LinearSVM
from manyclass.models.logistic import LogisticRegression
from manyclass.models.search import tuned
from manyclass.models.training import Training
from manyclass.solvers.kernel_problem import Plan
from manyclass.strategies.any_rows import rows_of
from manyclass.strategies.machines import LinearMachines, SeparateMachines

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
    def _training(self) -> Training:
        degree = self.estimator.degree if isinstance(self.estimator, LINEAR) else None
        return Training.of(self.X, self.target, self.weights, self.seed, degree)

    @cached_property
    def _kernel_search(self) -> tuple[KernelWalk, dict[str, float]]:
        """One C and gamma serve all machines, since they share kernel values."""
        model = clone(self.estimator).set_params(multi_class="one_vs_one" if len(self.plan.pairs) else "one_vs_all")
        family = model._family(self._training)
        setting = tuned(family, self.groups, "accuracy")[0] if "cv" in (model.C, model.gamma) else family.untuned
        return family, setting

    def _kernel_machines(self, weightings: list[np.ndarray]) -> Iterator[Any]:
        family, setting = self._kernel_search
        for fits in family.trainer.solve(setting.get("gamma", 1.0), self.plan, weightings, [setting["C"]], None):
            family.trainer.warn_if_unsure(fits, is_exact=True)
            yield family.trainer.machines(fits)

    def _in_lanes(self, weights: np.ndarray) -> LinearMachines:
        model = clone(self.estimator).set_params(positive_weight=self.positive_weight)
        model._fit(replace(self._training, weights=weights), self.groups)
        return LinearMachines(model.coef_, model.intercept_, self._training.n_inputs, model.degree)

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
        whole = self._training

        def fit(machine: int) -> tuple[Any, np.ndarray]:
            rows, labels, sizes = self._binary(machine, weights)
            model = clone(self.estimator)
            target = Target(_BINARY, labels)
            sizes = target.row_weights(sizes, model.class_weight)
            if len(rows) == len(weights):
                training = replace(whole, target=target, weights=sizes, classes=_BINARY, present=_BINARY)
            else:
                training = Training.of(whole.design.matrix[rows], target, sizes, self.seed, 1)
            model._fit(training, self._groups_of(rows))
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
            if isinstance(self.estimator, Declared):
                options["groups"] = self._groups_of(rows)
            model.fit(_safe_indexing(X, rows, axis=1) if is_pairwise else X, labels, **options)
            return model, rows if is_pairwise else None

        estimators, columns = zip(*run_all(fit, range(len(self))), strict=True)
        return SeparateMachines(list(estimators), list(columns) if is_pairwise else None)


def serial_clone(estimator: Any) -> Any:
    """One of many that are fitted side by side, so ours takes no threads of its own."""
    model = clone(estimator)
    return model.set_params(n_jobs=1) if isinstance(estimator, Declared) else model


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
