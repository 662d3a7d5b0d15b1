"""Checked training data, in the form that every fit and fold shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.core.folds import FOLDS, Folds, latest_folds
from manyclass.core.model import Input
from manyclass.core.near_duplicates import with_near_duplicates
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.core.targets.regression import RegressionTarget
from manyclass.features.polynomial import expanded
from manyclass.features.tabular.raw import RawColumns
from manyclass.solvers.linear.dispatch import in_best_storage
from manyclass.solvers.linear.problem import Design, TensorDesign
from manyclass.utils.arrays import is_missing, sorted_distinct
from manyclass.utils.devices import current_device
from manyclass.utils.errors import InputError, counted, listed, warn
from manyclass.utils.memory import check_memory
from manyclass.utils.tensors import is_tensor, on_host

AnyTarget = Target | MultilabelTarget | RegressionTarget

_MIN_LATEST = 50  # rows to choose a model on, unless all the rows are few


@dataclass(frozen=True)
class Dataset:
    """Validated rows. `target` has only the classes with weight; `present` gives their places in `classes`."""

    design: Design
    target: Any  # an `AnyTarget`, whose kind each estimator knows
    weights: np.ndarray
    classes: np.ndarray
    present: np.ndarray
    seed: int
    fits_at_once: int  # as far as memory goes
    n_inputs: int  # features before they were multiplied together
    columns: RawColumns | None = None  # if the matrix holds the raw features of a table

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        target: AnyTarget,
        weights: np.ndarray,
        seed: int,
        degree: int | None,
        as_stored: bool = False,
    ) -> Self:
        """Lay out the rows for a linear model of this `degree`, if any. K-mers stay `as_stored`: dense is too wide."""
        weighted, present = target.without_weightless(weights)
        design = TensorDesign(matrix) if is_tensor(matrix) else Design(matrix if as_stored else in_best_storage(matrix))
        dataset = cls(design, weighted, weights, target.classes, present, seed, FOLDS, matrix.shape[1])
        return dataset.linear(degree) if degree else dataset

    def linear(self, degree: int) -> Self:
        """The dataset for a linear model in the features' products. Raises if that would not fit in memory."""
        design = self.design if degree == 1 else Design(in_best_storage(expanded(self.design.matrix, degree)))
        n_classes = max(len(self.classes), self.target.n_classes)
        n_scored = 0 if design.device or (current_device() and not design.is_sparse) else design.n_rows
        fits_at_once = check_memory(
            8 * (n_scored + design.n_features) * max(n_classes, 16),
            f"A linear model of {n_classes:,} classes, {design.n_features:,} features and {design.n_rows:,} rows",
            "Use fewer features or classes.",
        )
        return replace(self, design=design, fits_at_once=fits_at_once)

    @cached_property
    def n_distinct(self) -> int:
        """The number of different rows with weight. Forecasts go by it, so that copies and weights are alike."""
        return len(sorted_distinct(self.design.keys()[self.weights > 0]))

    @cached_property
    def blind_loss(self) -> float:
        """The log-loss of knowing only the classes' priors; infinite unless a row has one class."""
        if not isinstance(self.target, Target):
            return np.inf
        priors = (totals := self.target.class_weights(self.weights))[totals > 0] / totals.sum()
        return float(-priors @ np.log(priors))

    def folds(
        self,
        groups: Input,
        keys: np.ndarray | None = None,
        is_word: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> Folds:
        """Split the rows. Equal keys share a fold, as do near-duplicates in the columns that are `is_word`. With
        `times` the latest rows are held out instead, since the future will repeat the past as they do.
        """
        target = self.target
        codes = target.units(group_codes(groups, self.design.n_rows))
        keys = self.design.keys() if keys is None else keys
        if times is not None:
            folds = latest_folds(target.codes, self.weights, keys, codes, times, self.seed)
            count = int(np.count_nonzero(folds.of_row >= 0))
            if count >= min(_MIN_LATEST, np.count_nonzero(self.weights) / (2 * FOLDS)):
                return with_warning(folds, target, "earlier rows" + " in different groups" * (groups is not None))
            raise InputError(
                f"Only {counted(count, 'row')} can be held out as the latest, which is too few to choose a model on: "
                "the others share one time, or their classes have no earlier rows. Leave out the times."
            )
        if is_word is not None and is_word.any():
            members = np.flatnonzero(self.weights)
            distinct = members[np.unique(keys[members], return_index=True)[1]]
            codes = with_near_duplicates(sp.csr_array(self.design.matrix), is_word, distinct, target.codes, codes)
        folds = target.folds(self.weights, keys, codes, self.seed)
        return with_warning(folds, target, "different rows" if groups is None else "different groups")


def with_warning(folds: Folds, target: Target, lacking: str) -> Folds:
    """Return `folds`, after a warning about any classes that they cannot hold out."""
    if len(confined := folds.confined[folds.confined < target.n_classes]):  # a set of labels may be empty
        warn(
            f"{counted(len(confined), 'class')} cannot be held out, for lack of {lacking}: "
            f"{listed(target.classes[confined])}. "
            "Their rows stay in training, and held-out figures do not cover them."
        )
    return folds


def group_codes(groups: Input, n_rows: int) -> np.ndarray | None:
    """A code for each row's group. A row whose group is missing is a group of its own."""
    if groups is None:
        return None
    names = np.asarray(on_host(groups), dtype=object)
    if names.shape != (n_rows,):
        raise InputError(f"groups has shape {names.shape}, but there are {n_rows} rows. Give one for each.")
    code_of: dict[object, int] = {}
    return np.array([code_of.setdefault(object() if is_missing(name) else name, len(code_of)) for name in names])
