"""Running an image encoder with transformers. Weights come from safetensors, and code only from that library."""

import contextlib
import json
import threading
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from manyclass.compute.threads import allowed_threads
from manyclass.core.devices import current_device
from manyclass.core.errors import InputError, missing_extra, needed, quoted, shortened
from manyclass.features.pretrained.hub import CONFIG, PREPARATION, Snapshot
from manyclass.features.pretrained.record import Runtime

_LEAST_SIDE = 256
_WIDEST = 4  # times as wide as high; an encoder that scales the short side would make a ribbon enormous

_OWN_CODE = "it needs code of its own, and none from a hub is run"

_threads_lock = threading.Lock()


def _files(listing: list[str], name: str) -> list[str]:
    weights = [file for file in listing if file.startswith("model") and ".safetensors" in file and "/" not in file]
    if not {CONFIG, PREPARATION} <= set(listing):
        raise InputError(
            f"The encoder {quoted(name)} is not one of transformers for images: it has no {PREPARATION}. "
            "Choose one such as facebook/dinov2-small."
        )
    if not weights:
        raise InputError(
            f"The encoder {quoted(name)} has no weights as safetensors, and loading another format could run code. "
            "Choose one that has."
        )
    return [CONFIG, PREPARATION, *weights]


RUNTIME = Runtime(_files, "vision")


def check_libraries() -> None:
    """Without the seconds that importing them takes, since all vectors may be on disk."""
    for module in ("torch", "transformers"):
        if find_spec(module) is None:
            raise missing_extra("An image encoder", module, "vision")


class TorchVision:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self._torch, transformers = (
            needed(module, "An image encoder", "vision") for module in ("torch", "transformers")
        )
        self._name, local = name, {"local_files_only": True, "trust_remote_code": False}
        with self._blamed(), _quiet(transformers.logging):
            json.loads((snapshot.folder / CONFIG).read_bytes(), object_hook=_without_hub_code)
            self._prepare = transformers.AutoImageProcessor.from_pretrained(snapshot.folder, backend="pil", **local)
            self._model, loading = transformers.AutoModel.from_pretrained(
                snapshot.folder,
                use_safetensors=True,
                use_kernels=False,
                dtype="float32",
                output_loading_info=True,
                **local,
            )
            if any("pooler" not in key for key in loading["missing_keys"]):
                raise ValueError("some of its weights are missing")
        self._has_pooler = not loading["missing_keys"]  # a classifier's lacks one, which would then be random
        self.side = max(
            [_LEAST_SIDE, *(side for side in dict(self._prepare.size or {}).values() if side and side < 2048)]
        )

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, self._torch.OutOfMemoryError):
            raise
        except Exception as error:  # each architecture has its own ways to fail
            cause = shortened(" ".join(str(error).split()), 200).rstrip(".")
            if "trust_remote_code" in str(error):
                cause = _OWN_CODE
            raise InputError(f"The encoder {quoted(self._name)} cannot be run: {cause}. Choose another.") from error

    def prepared(self, image: Any) -> np.ndarray:
        width, height = (min(own, _WIDEST * min(image.size)) for own in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        with self._blamed():
            return self._prepare(image.crop((left, top, left + width, top + height)))["pixel_values"][0]

    def vectors(self, prepared: list[np.ndarray]) -> list[np.ndarray]:
        """Of unit length."""
        if len({own.shape for own in prepared}) > 1:
            return [self.vectors([own])[0] for own in prepared]
        torch, device = self._torch, current_device() or "cpu"
        with self._blamed(), torch.inference_mode(), _with_threads(torch):
            pooled = self._pooled(self._model.to(device), torch.from_numpy(np.stack(prepared)).float().to(device))
            return list(torch.nn.functional.normalize(pooled.flatten(1)).cpu().numpy())

    def _pooled(self, model: Any, pixels: Any) -> Any:
        output = getattr(model, "get_image_features", model)(pixel_values=pixels)  # CLIP has a half for texts too
        if self._has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


def _without_hub_code(settings: dict[str, Any]) -> dict[str, Any]:
    """For a special kind of attention, or for quantised weights, transformers would fetch compiled kernels."""
    for name, value in settings.items():
        if ("implementation" in name and value not in (None, "eager", "sdpa")) or name == "quantization_config":
            raise ValueError(_OWN_CODE)
    return settings


@contextlib.contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


@contextlib.contextmanager
def _with_threads(torch: Any) -> Iterator[None]:
    """The count belongs to the process, so callers take turns."""
    with _threads_lock:
        before = torch.get_num_threads()
        torch.set_num_threads(allowed_threads())
        try:
            yield
        finally:
            torch.set_num_threads(before)
