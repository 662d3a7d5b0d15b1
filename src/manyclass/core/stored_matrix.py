"""A matrix, dense or sparse, as declared state."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.format.schema import Array, Cached, Schema, Value
from manyclass.utils.devices import current_device


class StoredMatrix(Cached):
    """Without `offsets`, `values` holds every cell, row by row."""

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

    def __init__(self, matrix: Any) -> None:
        is_sparse = sp.issparse(matrix)
        self.width = int(matrix.shape[1])
        self.values = matrix.data if is_sparse else matrix.reshape(-1)
        self.columns: Any = matrix.indices.astype(np.int32, copy=False) if is_sparse else None
        self.offsets: Any = matrix.indptr.astype(np.int64, copy=False) if is_sparse else None

    @cached_property
    def matrix(self) -> Any:
        if self.offsets is None:
            return self.values.reshape(-1, self.width)
        return sp.csr_array((self.values, self.columns, self.offsets), (len(self.offsets) - 1, self.width))

    def on_device(self) -> Any:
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
