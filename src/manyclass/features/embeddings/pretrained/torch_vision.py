"""Running an image encoder with transformers. Weights come from safetensors, and code only from that library."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from manyclass.features.embeddings.pretrained import torch_guards as guards
from manyclass.features.embeddings.pretrained.hub import CONFIG, PREPARATION, Snapshot
from manyclass.features.embeddings.pretrained.record import Runtime
from manyclass.utils.devices import current_device
from manyclass.utils.errors import InputError, needed, quoted

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

_MIN_SIDE = 256
_WIDEST = 4  # times as wide as high; an encoder that scales the short side would make a ribbon enormous
_LIBRARIES = "torch", "transformers"


def _files(snapshot: Snapshot) -> list[str]:
    """The settings and weights of an image encoder."""
    listing, name = snapshot.listing, snapshot.name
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
    guards.check_installed(_LIBRARIES, "An image encoder", RUNTIME.extra)


class TorchVision:
    """Encodes images with transformers, which would fetch compiled kernels unless told not to."""

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self._torch, transformers = (needed(module, "An image encoder", RUNTIME.extra) for module in _LIBRARIES)
        self._name, folder = name, snapshot.folder
        with guards.errors_with_location(name), guards.quiet():
            guards.check_settings(folder / CONFIG)
            self._prepare = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **guards.LOCAL)
            options = guards.LOCAL | guards.PLAIN_WEIGHTS
            self._model, loading = transformers.AutoModel.from_pretrained(folder, output_loading_info=True, **options)
            if any("pooler" not in key for key in loading["missing_keys"]):
                raise ValueError("some of its weights are missing")
        self._has_pooler = not loading["missing_keys"]  # a classifier's lacks one, which would then be random
        sides = dict(self._prepare.size or {}).values()
        self.side = max([_MIN_SIDE, *(side for side in sides if side and side < 2048)])

    def prepared(self, image: "Image") -> np.ndarray:
        """The encoder's input for an image, cropped first if it is very long."""
        width, height = (min(own, _WIDEST * min(image.size)) for own in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        with guards.errors_with_location(self._name):
            return self._prepare(image.crop((left, top, left + width, top + height)))["pixel_values"][0]

    def vectors(self, prepared: list[np.ndarray]) -> list[np.ndarray]:
        """A vector of unit length for each prepared image."""
        if len({own.shape for own in prepared}) > 1:
            return [self.vectors([own])[0] for own in prepared]
        torch, device = self._torch, current_device() or "cpu"
        with guards.errors_with_location(self._name), torch.inference_mode(), guards.with_threads():
            pooled = self._pooled(self._model.to(device), torch.from_numpy(np.stack(prepared)).float().to(device))
            return list(torch.nn.functional.normalize(pooled.flatten(1)).cpu().numpy())

    def _pooled(self, model: Callable[..., Any], pixels: "Tensor") -> "Tensor":
        """The pooler's output; or else the first token's state, or the mean of a feature map."""
        output = getattr(model, "get_image_features", model)(pixel_values=pixels)  # CLIP has a half for texts too
        if self._has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))
