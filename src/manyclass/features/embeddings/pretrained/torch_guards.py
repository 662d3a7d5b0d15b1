"""What holds whenever transformers runs an encoder: no code from a hub, no chatter, our threads and our errors."""

import contextlib
import json
import logging
import threading
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from manyclass.utils.errors import InputError, missing_extra, quoted, shortened
from manyclass.utils.threads import allowed_threads

OWN_CODE = "it needs code of its own, and none from a hub is run"

LOCAL = {"local_files_only": True, "trust_remote_code": False}
PLAIN_WEIGHTS = {"use_safetensors": True, "use_kernels": False, "dtype": "float32"}
_threads_lock = threading.Lock()


def check_installed(modules: Iterable[str], need: str, extra: str) -> None:
    """Look for libraries without the seconds that importing them takes, since all vectors may be on disk."""
    for module in modules:
        if find_spec(module) is None:
            raise missing_extra(need, module, extra)


def check_settings(path: Path) -> None:
    """Refuse a special kind of attention, or quantised weights, for which transformers would fetch compiled kernels."""

    def check(settings: dict[str, object]) -> dict[str, object]:
        for name, value in settings.items():
            if ("implementation" in name and value not in (None, "eager", "sdpa")) or name == "quantization_config":
                raise ValueError(OWN_CODE)
        return settings

    json.loads(path.read_bytes(), object_hook=check)


@contextlib.contextmanager
def errors_with_location(name: str) -> Iterator[None]:
    """Turn a failure within the libraries into an error that names the encoder."""
    import torch

    try:
        yield
    except (InputError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # each architecture has its own ways to fail
        cause = shortened(" ".join(str(error).split()), 200).rstrip(".")
        if "trust_remote_code" in str(error):
            cause = OWN_CODE
        raise InputError(f"The encoder {quoted(name)} cannot be run: {cause}. Choose another.") from error


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hide the libraries' progress bars, and their messages short of errors."""
    from transformers.utils import logging as bars

    levels = {logger: logger.level for logger in map(logging.getLogger, ("transformers", "sentence_transformers"))}
    had_bars = bars.is_progress_bar_enabled()
    for logger in levels:
        logger.setLevel(logging.ERROR)
    bars.disable_progress_bar()
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        if had_bars:
            bars.enable_progress_bar()


@contextlib.contextmanager
def with_threads() -> Iterator[None]:
    """Give PyTorch the allowed threads. The count belongs to the process, so callers take turns."""
    import torch

    with _threads_lock:
        before = torch.get_num_threads()
        torch.set_num_threads(allowed_threads())
        try:
            yield
        finally:
            torch.set_num_threads(before)
