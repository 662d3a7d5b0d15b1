"""What online learners share: a batch of rows on only the features that it has, and classes that arrive late."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.compute.lanes import aligned_zeros, padded
from manyclass.compute.rows import on_own_columns, sparse_rows
from manyclass.compute.sparse import Matrix, SparseRows, as_dense
from manyclass.core.estimator import ClassWeight
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target, checked_labels
from manyclass.solvers.linear.dispatch import suits_sparse
from manyclass.utils.errors import InputError

_NO_CLASS = -1e30


class StreamBatch(NamedTuple):
    """Rows whose column j is feature `features[j]`. The last is a constant, which serves as the intercept."""

    rows: SparseRows
    features: np.ndarray

    def gather(self, state: np.ndarray, padding: float = 0.0) -> np.ndarray:
        """The batch's part of an array of features by classes, padded to whole vectors."""
        part = aligned_zeros(len(self.features), padded(state.shape[1]))
        part[:, : state.shape[1]], part[:, state.shape[1] :] = state[self.features], padding
        return part

    def scatter(self, part: np.ndarray, state: np.ndarray) -> None:
        state[slice(None) if len(self.features) == len(state) else self.features] = part[:, : state.shape[1]]


def batch_of(matrix: Matrix, centre: np.ndarray | None, constant: float) -> StreamBatch:
    """The rows less any `centre`, with a `constant` feature, on only the features that they have."""
    n_rows, width = matrix.shape
    if centre is not None:
        matrix = as_dense(matrix) - centre
    if not sp.issparse(matrix):
        cells = np.full((n_rows, width + 1), constant, np.float32)
        cells[:, :width] = matrix
        return StreamBatch(sparse_rows(cells), np.arange(width + 1))
    return StreamBatch(*on_own_columns(sparse_rows(matrix), width, constant))


def first_centre(matrix: Matrix, weights: np.ndarray, fit_intercept: bool) -> np.ndarray | None:
    """The means of dense columns in the first batch, or None. Uncentred, an offset would swamp every step."""
    if not fit_intercept or suits_sparse(matrix):
        return None
    rows = as_dense(matrix)
    first = rows[0].astype(np.float64)
    return first + weights @ (rows - first) / weights.sum()


def barred_lanes(n_classes: int) -> np.ndarray:
    """Score offsets, padded to whole vectors, that keep the padding from ever winning."""
    barred = aligned_zeros(padded(n_classes))
    barred[n_classes:] = _NO_CLASS
    return barred


def joined_classes(*lists: Input) -> np.ndarray:
    """All labels of those lists that are not None, sorted."""
    arrays = [checked_labels(labels) for labels in lists if labels is not None]
    kinds = {"text" if array.dtype.kind in "OUST" else "truth" if array.dtype == bool else "number" for array in arrays}
    if len(kinds) > 1:
        raise InputError(f"The labels mix {' and '.join(sorted(kinds))} types. Give every batch labels of one type.")
    labels = np.concatenate(arrays)
    return Target.from_labels(labels, len(labels)).classes


def places_in(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The index in `classes` of each label."""
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([place_of[label] for label in labels.tolist()], np.intp)


def widened(state: np.ndarray, places: np.ndarray, n_classes: int, fresh: ArrayLike = 0.0) -> np.ndarray:
    """An array of features by classes, with its columns moved to `places` and `fresh` in the others."""
    if len(places) == n_classes:
        return state
    wider = np.empty((len(state), n_classes), state.dtype)
    wider[:] = fresh
    wider[:, places] = state
    return wider


def batch_class_weight(class_weight: ClassWeight, labels: np.ndarray) -> ClassWeight:
    """`class_weight` for just these labels, since that of a stream may name classes that are yet to come."""
    if isinstance(class_weight, str):
        raise InputError('class_weight="balanced" needs all rows at once. Give partial_fit a dict of weights.')
    return class_weight and {label: class_weight.get(label, 1.0) for label in labels.tolist()}


def batch_target(y: Input, weights: np.ndarray, class_weight: ClassWeight) -> tuple[Target, np.ndarray]:
    """A batch's target, and each row's weight times that of its class."""
    target = Target.from_labels(y, len(weights))
    return target, target.row_weights(weights, batch_class_weight(class_weight, target.classes))
