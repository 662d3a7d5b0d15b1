"""Validating input: matrices and weights are checked here once, and trusted afterwards.

scikit-learn is imported late, here and in `targets`, so that measuring a saved model need not wait for it.
"""

from functools import lru_cache

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import CSR, Matrix, values_of
from manyclass.core.model import Input, Model
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.devices import checked_device
from manyclass.utils.errors import InputError, listed
from manyclass.utils.tensors import is_tensor, on_host

_MATRIX = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C", "ensure_all_finite": False}


def feature_matrix(estimator: Model, X: Input, *, reset: bool, allow_nan: bool = False) -> Matrix:
    """X as CSR or a C-contiguous array of finite floats. Records or checks the estimator's feature count and names."""
    from sklearn.utils.validation import validate_data

    matrix = validate_data(estimator, as_scipy(on_host(X)), reset=reset, **_MATRIX)
    _check_column_keys(estimator, X, reset)
    values = values_of(matrix)
    if values.size and not (values.min() >= -LARGEST_VALUE and values.max() <= LARGEST_VALUE):
        _refuse_values(matrix, allow_nan)
    if sp.issparse(matrix):
        _check_indices(matrix)
    return matrix


def _check_column_keys(estimator: Model, X: Input, reset: bool) -> None:
    """Records or checks the order of columns that are named by numbers or tuples, which scikit-learn ignores."""
    columns = getattr(X, "columns", [])
    keys = [] if len(columns) and isinstance(columns[0], str) else list(map(str, columns))
    if reset:
        vars(estimator).pop("column_keys_", None)
        if keys:
            estimator.column_keys_ = keys
    elif keys != (trained := getattr(estimator, "column_keys_", [])) and keys and set(keys) == set(trained):
        raise InputError(f"The columns of X must be in the same order as they were in fit: {listed(trained)}.")


def _refuse_values(matrix: Matrix, allow_nan: bool) -> None:
    """Raise `InputError` at the first value that is huge, or NaN unless that is allowed."""
    if allow_nan and not (np.abs(values_of(matrix)) > LARGEST_VALUE).any():
        return
    cells = sp.coo_array(matrix)
    at = np.flatnonzero((np.abs(cells.data) > LARGEST_VALUE) | (np.isnan(cells.data) & (not allow_nan)))[0]
    value = cells.data[at]
    remedy = "AutoClassifier and TableFeatures accept missing values" if np.isnan(value) else "rescale or remove it"
    raise InputError(
        f"X holds {'NaN' if np.isnan(value) else value} in row {cells.row[at]}, column {cells.col[at]}. "
        f"Values must be finite and within ±{LARGEST_VALUE:g}: {remedy}."
    )


def _check_indices(matrix: Matrix) -> None:
    """Refuse indices outside the shape: SciPy allows them, and our kernels would follow them out of bounds."""
    offsets, columns = matrix.indptr, matrix.indices
    if matrix.shape[1] >= 2**31:
        raise InputError(f"X has {matrix.shape[1]:,} columns, and the limit is 2**31 - 1. Drop the empty ones.")
    in_order = offsets[0] == 0 and (np.diff(offsets) >= 0).all() and offsets[-1] <= min(len(columns), len(matrix.data))
    if not in_order or (len(columns) and (columns.min() < 0 or columns.max() >= matrix.shape[1])):
        raise InputError("X is a sparse matrix whose indices lie outside its shape. Build it again.")


def sample_weights(sample_weight: Input, n_rows: int) -> np.ndarray:
    """A validated float64 copy of the weights, one for each row. By default all are 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    from sklearn.utils import check_array

    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(on_host(sample_weight), ensure_2d=False, dtype=float, copy=True, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows. Give one for each.")
    if (weights < 0).any():
        raise InputError(f"Row {np.argmax(weights < 0)} has a negative weight. Weights must be zero or more.")
    if not weights.any():
        raise InputError("Every weight is zero. At least one row must have a weight above zero.")
    return weights


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """The seed of one fit, drawn from `random_state`."""
    from sklearn.utils import check_random_state

    if isinstance(random_state, int):
        return _first_draw(random_state)
    return int(check_random_state(random_state).randint(2**31))


@lru_cache(64)  # seeding a `RandomState` takes a tenth of a tiny fit
def _first_draw(seed: int) -> int:
    return int(np.random.RandomState(seed).randint(2**31))


def as_scipy(matrix: Matrix) -> Matrix:
    """One of our `CSR` matrices as SciPy's, on the same arrays. Any other matrix is returned as it is."""
    if not isinstance(matrix, CSR):
        return matrix
    return sp.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)


def stays_on_device(estimator: Model, X: Input) -> bool:
    """Whether X is a tensor to use where it lies. One on the CPU is an array, unless a device was asked for."""
    return is_tensor(X) and (estimator.device is not None or X.device.type != "cpu") and not X.is_sparse


def rows_for(estimator: Model, X: Input, *, reset: bool) -> Matrix:
    """As `feature_matrix`, but a valid tensor stays on its device."""
    if stays_on_device(estimator, X) and X.ndim == 2 and X.numel() and not X.is_complex():
        tensor, device = X.detach(), checked_device(estimator.device)
        if device is not None and (device.type != X.device.type or device.index is not None):
            tensor = tensor.to(device)
        tensor = tensor if tensor.is_floating_point() else tensor.float()
        if all(abs(float(end)) <= LARGEST_VALUE for end in tensor.aminmax()):
            feature_matrix(estimator, np.zeros((1, X.shape[1])), reset=reset)
            return tensor
    return feature_matrix(estimator, X, reset=reset)
