"""Validating rows that a linear model can use where they are: on one of PyTorch's devices."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from manyclass.core.validation import feature_matrix
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.devices import checked_device
from manyclass.utils.tensors import is_tensor


def stays_on_device(estimator: Any, X: Any) -> bool:
    """A tensor on the CPU is as good as an array, unless a device was asked for."""
    return is_tensor(X) and (estimator.device is not None or X.device.type != "cpu") and not X.is_sparse


def rows_for(estimator: Any, X: Any, *, reset: bool) -> Any:
    """As `feature_matrix`, which also words the complaint about a tensor that will not do."""
    if stays_on_device(estimator, X) and X.ndim == 2 and X.numel() and not X.is_complex():
        tensor, device = X.detach(), checked_device(estimator.device)
        if device is not None and (device.type != X.device.type or device.index is not None):
            tensor = tensor.to(device)
        tensor = tensor if tensor.is_floating_point() else tensor.float()
        if all(abs(float(end)) <= LARGEST_VALUE for end in tensor.aminmax()):
            validate_data(estimator, np.zeros((1, X.shape[1])), reset=reset)
            return tensor
    return feature_matrix(estimator, X, reset=reset)
