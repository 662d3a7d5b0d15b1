"""Coarser numbers for a fitted model. They stay floats, but take so few values that they pack into a few bits."""

import copy
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.packing import TIGHT_LEVEL
from manyclass.format.schema import Serializable, parts_of
from manyclass.meta.multiclass.model import LinearMachines
from manyclass.models.ensemble.base import Ensemble
from manyclass.models.kernel.model import KernelMachines
from manyclass.models.label_tree.model import NodeScores
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.linear.svm import LinearSVM
from manyclass.models.neighbors.model import NeighborSet

_DEAD_ZONE = 0.7  # of a step: a smaller weight is dropped, which saves more bytes than it costs accuracy
_FINEST, _LEVELS = 2000, 127  # steps from zero to the largest value
_JUDGED_WEIGHTS, _PLACE_BYTES = 2**18, 1.3
_HALVINGS = 9


def _holders(model: Any) -> Iterator[Any]:
    """A perceptron is left out: it keeps two sets of weights, so as to go on learning."""
    return parts_of(model, LinearSVM | LogisticRegression | LinearMachines | NodeScores)


def weights_in(model: Any) -> list[Any]:
    """Each matrix has a row for a feature, or for a product of them. In a chain, the earlier labels follow."""
    return list(map(_weights_of, _holders(model)))


def _weights_of(holder: Any) -> Any:
    return holder.coef_.T if isinstance(holder, LinearClassifier) else holder.weights.matrix


def _values(matrix: Any) -> np.ndarray:
    return matrix.data if sp.issparse(matrix) else matrix


def _steps(values: np.ndarray, step: float) -> np.ndarray:
    return np.where(np.abs(values) < _DEAD_ZONE * step, 0, np.round(values / step))


def step_for(model: Any, room: float) -> float:
    """The finest at which its weights take about `room` bytes. A sample of their rows is packed to tell."""
    matrices = weights_in(model)
    stride = 1 + sum(own.size for own in matrices) // _JUDGED_WEIGHTS
    samples = [(_values(own[::stride]), sp.issparse(own)) for own in matrices]

    def size(step: float) -> float:
        total = 0.0
        for values, is_sparse in samples:
            steps = _steps(values, step).ravel()
            steps = steps[steps != 0] if is_sparse else steps
            levels, codes = np.unique(steps, return_inverse=True)
            codes = codes.astype(np.min_scalar_type(len(levels)))
            total += len(zlib.compress(codes.tobytes(), TIGHT_LEVEL)) + _PLACE_BYTES * len(codes) * is_sparse
        return stride * total

    coarse = 2 * max(float(np.abs(_values(own)).max(initial=1e-30)) for own in matrices)
    fine = coarse / 2 / _FINEST
    for _ in range(_HALVINGS):
        middle = (coarse * fine) ** 0.5
        coarse, fine = (middle, fine) if size(middle) <= room else (coarse, middle)
    return coarse


def with_rounded_weights(model: Any, step: float, mean_row: np.ndarray) -> Any:
    """A copy. An intercept makes up for what the `mean_row` loses."""
    for own in _holders(model := copy.deepcopy(model)):
        exact = _weights_of(own)
        rounded: Any = exact.astype(np.float32)
        _values(rounded)[...] = _steps(_values(rounded), step) * step + 0  # which takes the sign from -0
        if sp.issparse(rounded):
            rounded.eliminate_zeros()
        if isinstance(own, LinearClassifier):
            own.coef_ = rounded.T
            own.intercept_ = own.intercept_ + (
                mean_row @ (exact - rounded)[: len(mean_row)] if own.degree == 1 and own.fit_intercept else 0
            )
        else:
            own.weights = StoredMatrix(rounded)
    return model


def with_rounded_leaves(model: Serializable) -> Serializable:
    """A copy, in which the leaves of every ensemble are rounded."""
    for own in parts_of(model := copy.deepcopy(model), Ensemble):
        own._trees = own._trees.rounded()
    return model


def with_rounded_rows(model: Any) -> Any:
    """A copy, whose training rows and their coefficients have 8 bits. Values that are few already stay exact."""
    model = copy.deepcopy(model)
    stored = [own.points for own in parts_of(model, NeighborSet)]
    stored += [matrix for own in parts_of(model, KernelMachines) for matrix in (own.vectors, own.coef)]
    for matrix in (own for own in stored if len(np.unique(own.values)) > 2 * _LEVELS + 2):
        # A few wild values must not coarsen all the others.
        step = float(np.quantile(np.abs(matrix.values), 0.999) or np.abs(matrix.values).max()) / _LEVELS
        matrix.values = (np.round(matrix.values / step) * step + 0).astype(matrix.values.dtype)
    return model
