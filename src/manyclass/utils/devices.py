"""Which of PyTorch's devices a job runs on, if any."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias

from manyclass.utils.context import setting
from manyclass.utils.errors import InputError, needed, quoted

Torch: TypeAlias = Any  # a value of PyTorch, which has no type information here: a tensor, a device or a dtype
DEVICE: list[Any] = [object]  # as a constraint on a parameter: `checked_device` has the say

_device: ContextVar[Torch] = ContextVar("device", default=None)


def current_device() -> Torch:
    """The device of the job that is running, or None for our own kernels."""
    return _device.get()


def checked_device(name: object) -> Torch:
    """The device of this name, or an `InputError` if it cannot be used."""
    if name is None:
        return None
    torch = needed("torch", f"The device {quoted(name)}", "gpu", "PyTorch")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):  # others lack float64
        raise InputError(f'There is no device {quoted(name)} for manyclass. Give "cuda", "cuda:1" and so on, or "cpu".')
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        is_for_gpu = torch.version.cuda or torch.version.hip
        cause = f"PyTorch finds {count or 'no'} GPU" if is_for_gpu else "this PyTorch is built for no GPU"
        raise InputError(
            f"The device {quoted(name)} is not available: {cause}. "
            "Check the driver and the build of PyTorch, or leave the device out."
        )
    return device


@contextlib.contextmanager
def using_device(name: object) -> Iterator[None]:
    """Run the block's jobs on this device. With None, whatever device is in use stays so."""
    if name is None:
        yield
        return
    device, torch = checked_device(name), sys.modules["torch"]
    try:
        with setting(_device, device):
            yield
    except torch.OutOfMemoryError as error:
        error.__traceback__ = None  # its frames hold the tensors
        torch.cuda.empty_cache()
        raise InputError(
            f"The device {quoted(name)} has too little free memory for this job. "
            "Use fewer rows or a larger GPU, or leave the device out."
        ) from error
