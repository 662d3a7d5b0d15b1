"""Fitting a model to rows that lie in blocks, on a disk or a cluster."""

import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from manyclass.compute.lanes import padded
from manyclass.compute.sparse import Matrix
from manyclass.core.targets.multiclass import Target
from manyclass.model_selection.dataset import Dataset
from manyclass.models.out_of_core.class_counts import LabelledRows
from manyclass.solvers.linear.blocks import products
from manyclass.solvers.linear.blocks.dual import BlockDual, dual_solver
from manyclass.solvers.linear.blocks.storage import Blocks, Outline
from manyclass.solvers.linear.dual.ascent import patience_for
from manyclass.solvers.linear.primal.preconditioner import MAX_WHITENED_FEATURES, sample_size
from manyclass.solvers.linear.problem import Design, Solution
from manyclass.solvers.stopping import FLOAT32_TOL, Stopping
from manyclass.utils.errors import InputError, quoted, warn
from manyclass.utils.memory import check_memory, give_back, machine_memory, memory_budget
from manyclass.utils.parts import Parts, Result
from manyclass.utils.threads import partway

if TYPE_CHECKING:
    from manyclass.models.linear.base import LinearLearner

BATCH_BYTES = 200  # for each weight: the point, the gradients and the history of L-BFGS
_MIN_PASSES = 2

# Any other value needs a solver that holds all rows.
_PLAIN = {
    "l1_ratio": (0,),
    "penalty_factor": (None,),
    "loss_cap": (None,),
    "degree": (1,),
    "multi_class": ("one_vs_all",),
    "loss": (None, "squared_hinge"),
    "device": (None,),
    "embeddings": (None,),
    "prompt": (None,),
    "max_size": (None,),
}


def check_plain(model: BaseEstimator, where: str) -> None:
    """Raise if a parameter needs all rows in one memory."""
    for name, value in model.get_params().items():
        is_other = name in _PLAIN and (np.ndim(value) > 0 or value not in _PLAIN[name])
        if is_other or (name == "C" and value == np.inf):
            raise InputError(
                f"{name}={quoted(value)} needs all rows in one memory, so it cannot be used {where}. Leave it out."
            )


def dataset_of_classes(target: Target, weights: np.ndarray, n_features: int, is_sparse: bool, seed: int) -> Dataset:
    """A dataset without features, each of whose rows stands for all those of one label."""
    weighted, present = target.without_weightless(weights)
    design = Design.without_values(len(weights), n_features, is_sparse)
    return Dataset(design, weighted, weights, target.classes, present, seed, 1, n_features)


def batch_bytes(n_features: int, n_classes: int, is_sparse: bool) -> int:
    """The memory that L-BFGS and its preconditioner take."""
    width, count = padded(n_classes), sample_size(n_features)
    preconditioner = count * (12 * n_features + 48 * n_classes) + 24 * min(n_features, MAX_WHITENED_FEATURES) ** 2
    return BATCH_BYTES * n_features * width + preconditioner * (not is_sparse)


def check_batch_memory(n_features: int, n_classes: int, is_sparse: bool) -> None:
    what = f"A linear model of {n_classes:,} classes and {n_features:,} features"
    check_memory(batch_bytes(n_features, n_classes, is_sparse), what, "Allow more memory, or use fewer of either.")


@dataclass(frozen=True)
class _Timed(Stopping):
    """Also stops at a `deadline`, by `time.monotonic`, once it has made a few passes."""

    deadline: float = math.inf

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def passes(self) -> Iterator[int]:
        return itertools.takewhile(lambda number: number < _MIN_PASSES or not self.is_late, super().passes())


@dataclass
class LinearFits:
    """Fits `model` at C, each time from where it last ended. `classes` is by `dataset_of_classes`, and
    `given_weights` are the sums of the blocks' own for its rows."""

    model: "LinearLearner"
    C: float
    classes: Dataset
    given_weights: np.ndarray
    blocks: Blocks
    deadline: float = math.inf
    _start: Solution | None = None
    _dual: BlockDual | None = None

    def fit(self, without_held: bool = False, slack: float = 1) -> None:
        """Fit to all rows, or to all but those held out, with `slack` times the tolerance and half of the time."""
        model, classes = self.model, self.classes
        model.__dict__.pop("coef_", None)  # so that two sets of weights are never held
        give_back()
        problem = model.problem(classes, classes.weights)
        factors = problem.row_weights / np.where(self.given_weights > 0, self.given_weights, 1)
        deadline = partway(self.deadline, 0.5) if without_held else self.deadline
        stopping = _Timed(**vars(model.stopping(problem, self.C, slack)), deadline=deadline)
        solution = self._solve(Outline(problem, factors, without_held), stopping)
        if without_held:
            model.adopt(solution, classes)
        elif stopping.is_late and not stopping.is_met(solution.certificate):
            warn(f"The budget left time for only {solution.passes:,} passes over the rows.")
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.keep_solution(solution, self.C, classes)
        else:
            model.keep_solution(solution, self.C, classes)

    def _solve(self, outline: Outline, stopping: _Timed) -> Solution:
        """Try dual ascent where it suits the blocks; otherwise, or if that stalls, use the batch solver."""
        blocks, start, seed = self.blocks, self._start, self.classes.seed
        self._dual = self._dual or dual_solver(blocks, outline.problem, self.C, seed)
        if start is None and self._dual:
            needed = batch_bytes(blocks.n_features, outline.problem.loss.n_scores, is_sparse=True)
            may_hand_over = needed < (memory_budget() or machine_memory())
            patience = patience_for(blocks.n_rows, blocks.n_features) if may_hand_over else stopping.max_passes
            with np.errstate(all="ignore"):
                start = self._dual.solve(outline, replace(stopping, tol=max(stopping.tol, FLOAT32_TOL)), patience)
            if stopping.is_met(start.certificate) or stopping.is_late or not may_hand_over:
                return start
            start = start if np.isfinite(start.certificate.objective) else None
        with np.errstate(all="ignore"):
            self._start = products.solve(outline, blocks, self.C, stopping, seed, start)
        return self._start


class PartsFit(Protocol):
    """Fits a model to all rows, or to all but those that are held out to calibrate it."""

    def __call__(self, without_held: bool) -> None: ...


class RawRows(NamedTuple):
    """A part's raw features, the codes of its trained classes, its weights, and each row's chance to be held out."""

    matrix: Matrix
    codes: np.ndarray
    weights: np.ndarray
    sample_keys: np.ndarray
    hold_chances: np.ndarray

    def take(self, rows: np.ndarray) -> "RawRows":
        return RawRows(*(own[rows] for own in self))


class RawParts(NamedTuple):
    """Parts of `LabelledRows`, and how to read one. `classes` is by `dataset_of_classes`."""

    parts: Parts
    raw: Callable[[LabelledRows], RawRows]
    classes: Dataset
    n_rows: int
    deadline: float = math.inf  # by `time.monotonic`


class PartsSource(Protocol):
    """Labelled rows on a disk or a cluster, in the forms that a family may ask for.

    `classes` has a row for each label, whose rows weigh `given_weights` together. Label i is class `codes[i]`, and the
    weights of its rows are multiplied by `factors[i]`.
    """

    classes: Dataset
    given_weights: np.ndarray
    codes: np.ndarray
    factors: np.ndarray
    raw_parts: RawParts

    def blocks(self, like: Design) -> Blocks:
        """The rows' features, stored as those of the sample are."""

    def reduce_raw(self, count: Callable[..., Result], join: Callable[..., Any], without_held: bool) -> Result:
        """`count(matrix=, codes=, weights=)` of each part's raw features, all joined."""
