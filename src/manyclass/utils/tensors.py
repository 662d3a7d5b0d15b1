"""PyTorch's tensors beside NumPy's arrays. Nothing here imports PyTorch: whoever has a tensor has done so."""

import sys
from types import ModuleType

import numpy as np

from manyclass.utils.devices import Torch


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def library_of(array: object) -> ModuleType:
    """`torch` for a tensor and otherwise `numpy`, for code that keeps to the functions that both have."""
    return sys.modules["torch"] if is_tensor(array) else np


def on_host(value: Torch) -> Torch:
    """A tensor as an array, and anything else as it is."""
    if not is_tensor(value):
        return value
    tensor = value.detach().to_dense()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).cpu().numpy()


def placed(array: np.ndarray, device: Torch, dtype: Torch = None) -> Torch:
    """The array as a tensor on `device`. It goes by DLPack, since PyTorch would warn of a read-only array."""
    shared = sys.modules["torch"].from_dlpack(np.ascontiguousarray(array))
    return shared.to(device=device, dtype=dtype)
