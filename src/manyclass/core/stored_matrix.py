"""A dense or sparse matrix that can be saved."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from manyclass.compute.sparse import CSR, Matrix, is_sparse
from manyclass.format.schema import Array, Cached, Schema, Serializable, Value
from manyclass.utils.devices import current_device

if TYPE_CHECKING:
    from manyclass.compute.distance.device import DevicePoints

_LEVELS = 127  # steps from zero to the largest value


class StoredMatrix(Cached):
    """A matrix as the arrays of CSR; or without `offsets`, with every cell in `values`, row by row."""

    schema = Schema(
        "matrix",
        1,
        {
            "width": Value(int, size="columns"),
            "values": Array(("float32", "float64"), ("entries",)),
            "columns": Array(("int32",), ("entries",), below="columns", nullable=True),
            "offsets": Array(("int64",), ("rows and end",), nullable=True),
        },
    )

    def __init__(self, matrix: Matrix) -> None:
        self.width = int(matrix.shape[1])
        self.values = matrix.data if (has_offsets := is_sparse(matrix)) else matrix.reshape(-1)
        self.columns: Any = matrix.indices.astype(np.int32, copy=False) if has_offsets else None
        self.offsets: Any = matrix.indptr.astype(np.int64, copy=False) if has_offsets else None

    @cached_property
    def matrix(self) -> Matrix:
        if self.offsets is None:
            return self.values.reshape(-1, self.width)
        return CSR(self.values, self.columns, self.offsets, (len(self.offsets) - 1, self.width))

    def quantize(self) -> None:
        """Give the values 8 bits each, as a small file needs. Values that are few already stay exact."""
        if len(np.unique(self.values)) > 2 * _LEVELS + 2:
            # A few wild values must not coarsen all the others.
            step = float(np.quantile(np.abs(self.values), 0.999) or np.abs(self.values).max()) / _LEVELS
            self.values = (np.round(self.values / step) * step + 0).astype(self.values.dtype)
            vars(self).pop("matrix", None)

    def on_device(self) -> "DevicePoints | None":
        """Its `DevicePoints`, if a device is in use and it is dense. They are copied there once."""
        if (device := current_device()) is None or self.offsets is not None or not self.matrix.size:
            return None
        from manyclass.compute.distance.device import DevicePoints

        copies = self.__dict__.setdefault("_on_devices", {})
        return copies.get(device) or copies.setdefault(device, DevicePoints(self.matrix, device))

    def is_consistent(self) -> bool:
        if self.offsets is None or self.columns is None:
            return self.offsets is self.columns and len(self.values) % self.width == 0
        return self.offsets[0] == 0 and self.offsets[-1] == len(self.values) and (np.diff(self.offsets) >= 0).all()


class StoredWeights(Serializable):
    """A linear part of a model, whose `weights` are features by scores."""

    weights: StoredMatrix

    def weight_matrix(self) -> Matrix:
        return self.weights.matrix

    def replace_weights(self, weights: Matrix, mean_row: np.ndarray) -> None:
        self.weights = StoredMatrix(weights)
