"""Fitting any classifier inside one of ours, on any rows that it takes: texts, a table or a matrix."""

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from manyclass.core.folds import repeat_by_chance, row_keys
from manyclass.core.model import Input
from manyclass.features.tabular.cell_values import matrix_digests, string_digests
from manyclass.format.schema import Serializable
from manyclass.meta.score_sources import is_pipeline
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError


def serial_clone(estimator: BaseEstimator) -> BaseEstimator:
    """A clone to fit beside many others, so that one of ours takes no threads of its own."""
    model = clone(estimator)
    return model.set_params(n_jobs=1) if isinstance(estimator, Serializable) else model


def weight_options(estimator: BaseEstimator, weights: np.ndarray) -> dict[str, object]:
    """The arguments that give its `fit` these weights. Unit weights need none, so any classifier can serve."""
    return {} if (weights == 1).all() else {_weight_argument(estimator): weights}


def _weight_argument(estimator: BaseEstimator) -> str:
    """The name under which its `fit` takes weights. Raises if it takes none."""
    if is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so rows, classes and positives cannot be weighted. "
            "Leave the weights out, or use a classifier that takes them."
        )
    return "sample_weight"


def indexable(X: Input) -> Input:
    if sp.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "__getitem__") else np.asarray(X)


def numbers_in(X: Input) -> np.ndarray | None:
    """X as a dense array of numbers, if it is one."""
    if sp.issparse(X) or _holds_texts(X):
        return None
    numbers = np.asarray(X)
    return numbers if numbers.ndim == 2 and numbers.size > 0 and numbers.dtype.kind in "biuf" else None


def as_points(X: Input) -> np.ndarray | None:
    """X as a dense array of finite numbers, if it is one."""
    points = numbers_in(X)
    return points if points is not None and -LARGEST_VALUE <= points.min() <= points.max() <= LARGEST_VALUE else None


def are_copies_chance(X: Input) -> bool:
    """Whether X is a table whose columns allow so few different rows that new ones will be copies too."""
    if sp.issparse(X) or (cells := _cells_of(X)).ndim != 2:
        return False
    counts = (len(set(map(str, own)) if own.dtype == object else np.unique(own)) for own in cells.T)
    return repeat_by_chance(counts, len(cells))


def digests_of(X: Input) -> np.ndarray:
    """64 bits for each row, equal for copies. Rows of anything but numbers go by how they print."""
    cells = X if sp.issparse(X) else _cells_of(X)
    if cells.dtype.kind in "biuf":
        return matrix_digests(cells if cells.ndim == 2 else cells.reshape(len(cells), -1))
    return string_digests(map(str, cells.tolist()))


def keys_of(X: Input) -> np.ndarray:
    """A number for each row, equal for duplicates: `row_keys` for a matrix of numbers. Texts go by the alphabet."""
    matrix = X if sp.issparse(X) else _cells_of(X)
    if matrix.ndim == 1 and all(isinstance(text, str) for text in matrix):
        return np.unique(matrix, return_inverse=True)[1].astype(np.float64)
    if matrix.ndim == 2 and matrix.dtype.kind in "biuf" and not np.isnan(keys := row_keys(matrix)).any():
        return keys
    return np.unique(digests_of(matrix), return_inverse=True)[1].astype(np.float64)


def _cells_of(X: Input) -> np.ndarray:
    return np.asarray(X, dtype=object if _holds_texts(X) else None)


def _holds_texts(X: Input) -> bool:
    return isinstance(X, list | tuple) and not isinstance(X[0], list | tuple | np.ndarray)
