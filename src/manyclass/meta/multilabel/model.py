"""A binary classifier for each label: all in one solve, one by one, or chained."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.meta.any_rows import rows_of
from manyclass.meta.multiclass.fitting import serial_clone, weight_options
from manyclass.meta.multiclass.model import SeparateMachines
from manyclass.model_selection.dataset import Dataset
from manyclass.models.linear.svm import LinearSVM
from manyclass.solvers.linear.losses import SquaredHinge
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.utils import progress
from manyclass.utils.threads import checkpoint, run_all

_SETTLED = 3.0  # the margin of a label that all rows have, or none


def fits_lanes(estimator: Any) -> bool:
    if type(estimator) is not LinearSVM:
        return False
    is_plain = estimator.multi_class == "one_vs_all" and estimator.loss != "hinge"
    return is_plain and estimator.class_weight is None and estimator.degree == 1


def solve_in_lanes(
    model: LinearSVM, dataset: Dataset, weights: np.ndarray, C: float, start: Solution | None, slack: float
) -> Solution:
    """Sixteen labels share each pass over the rows."""
    sets, places = dataset.target.distinct
    own = dataset.target.class_weights(weights)
    if model.positive_weight == "balanced":
        rest = weights.sum() - own
        factors = np.divide(rest, own, out=np.ones(len(own)), where=(own > 0) & (rest > 1e-9 * own))
    else:
        factors = np.full(len(own), float(model.positive_weight))
    problem = Problem(dataset.design, places, weights, SquaredHinge(factors, sets), model.fit_intercept)
    return model._solve_problem(problem, C, dataset.seed, start, slack)


class LabelMachines(Serializable):
    """Machine m is for label `order[m]`. Any other label was in all rows or none, and has only its `settled` margin.

    In a chain, a machine also sees the labels before it: the true ones in training, and later those predicted.
    """

    schema = Schema(
        "label-machines",
        1,
        {
            "machines": Nested(SeparateMachines),
            "settled": Array(("float64",), ("labels",)),
            "order": Array(("int64",), ("machines",), below="labels"),
            "is_chain": Value(bool),
        },
    )

    def __init__(self, estimators: list[Any], order: np.ndarray, settled: np.ndarray, is_chain: bool) -> None:
        self.machines, self.order = SeparateMachines(estimators, None), order.astype(np.int64)
        self.settled, self.is_chain = settled, is_chain

    @classmethod
    def fitted(cls, estimator: Any, dataset: Dataset, weights: np.ndarray, chain: np.ndarray | None) -> Self:
        """`chain` is the order of the labels, if they are linked."""
        rows = np.flatnonzero(weights)
        matrix = rows_of(dataset.design.matrix, rows)
        members = sp.csc_array(dataset.target.members[rows])
        counts = members.sum(axis=0)
        order = np.arange(len(counts)) if chain is None else chain
        order = order[(counts[order] > 0) & (counts[order] < len(rows))]

        def fit(place: int) -> Any:
            checkpoint()
            progress.report(f"Fitting {len(order):,} binary classifiers")
            model = serial_clone(estimator)
            labels = members[:, [order[place]]].toarray()[:, 0].astype(np.intp)
            X = matrix if chain is None else _beside(matrix, members[:, order[:place]].toarray())
            return model.fit(X, labels, **weight_options(model, weights[rows]))

        estimators = run_all(fit, range(len(order)), dataset.fits_at_once)
        return cls(estimators, order, np.where(counts > 0, _SETTLED, -_SETTLED), chain is not None)

    def margins(self, matrix: Any) -> np.ndarray:
        margins = np.tile(self.settled, (matrix.shape[0], 1))
        if self.is_chain:
            for place, label in enumerate(self.order):
                earlier = margins[:, self.order[:place]] > 0
                margins[:, label] = self.machines.margins_of(place, _beside(matrix, earlier))
        elif len(self.order):
            margins[:, self.order] = self.machines.margins(matrix)
        return margins

    def is_consistent(self) -> bool:
        return len(self.machines.estimators) == len(self.order)


def _beside(matrix: Any, flags: np.ndarray) -> Any:
    return sp.hstack([matrix, sp.csr_array(flags)], format="csr") if sp.issparse(matrix) else np.hstack([matrix, flags])
