"""Pictures as pixels and gradient histograms, or as the vectors of a pretrained encoder."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from manyclass.data.frames import table_of
from manyclass.data.image_io import Unreadable, fingerprint, load_image, opening_pictures, pillow
from manyclass.features.embeddings.embedder import ENCODER, Embedder, Vectors
from manyclass.features.embeddings.pretrained.hub import fetched
from manyclass.features.embeddings.pretrained.record import Pretrained
from manyclass.features.embeddings.pretrained.torch_vision import RUNTIME, TorchVision, check_libraries
from manyclass.format.schema import Nested, Schema, Value
from manyclass.utils import progress
from manyclass.utils.arrays import is_missing
from manyclass.utils.devices import DEVICE, checked_device, current_device, using_device
from manyclass.utils.errors import InputError, needed, shortened, warn
from manyclass.utils.threads import checkpoint, pieces, run_all

_PIXELS_SIDE, _GRADIENTS_SIDE, _CELL_SIDES, _SHADES = 16, 64, (16, 8), 16
_PIXEL_SPREAD, _BLOCK_SPREAD = 0.25, 0.7  # about what a pixel, and a block of histograms, differ by between pictures
_PLAIN_PARTS = {
    "pixel": 3 * _PIXELS_SIDE**2,
    "shade": 3 * _SHADES,
    "gradient": sum(36 * (_GRADIENTS_SIDE // side - 1) ** 2 for side in _CELL_SIDES),
}
_PLAIN_WIDTH = sum(_PLAIN_PARTS.values())
_AT_ONCE, _BATCH, _DEVICE_BATCH = 256, 8, 128
_MAX_NAMED = 20


class ImageFeatures(Embedder):
    """Turns pictures of any size into float32 vectors. Takes paths, Pillow's images or arrays of pixels.

    One that cannot be read is named in a warning, and gives zeros. Needs the extra `images`, or with an encoder
    `vision`.

    Parameters
    ----------
    encoder : None gives 16 x 16 colour pixels, and histograms of the shades and gradients of 64 x 64. Otherwise a
        folder or a name on Hugging Face, such as "facebook/dinov2-small", which `fit` then downloads. Its vectors have
        unit length, and are kept on disk.
    device : where the encoder runs, such as "cuda".
    n_jobs : how many threads to use. None is all cores.

    Examples
    --------
    >>> ImageFeatures().fit_transform([np.eye(20), np.zeros((30, 40, 3))]).shape
    (2, 2904)
    """

    schema = Schema(
        "image-features", 1, {"_pretrained": Nested(Pretrained, nullable=True), "_width": Value(int, size="features")}
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Embedder._parameter_constraints,
        "encoder": [*ENCODER, None],
        "device": DEVICE,
    }

    def __init__(
        self, encoder: str | os.PathLike[str] | None = None, *, device: Any = None, n_jobs: int | None = None
    ) -> None:
        self.encoder = encoder
        self.device = device
        self.n_jobs = n_jobs

    def _set_up(self) -> None:
        if self.encoder is None:
            _histograms()
            self._pretrained, self._width = None, _PLAIN_WIDTH
            return
        check_libraries()
        checked_device(self.device)
        self._pretrained = Pretrained(fetched(os.fspath(self.encoder), *RUNTIME), RUNTIME)
        (blank,) = self._pretrained_vectors([pillow().new("RGB", (64, 64))], {})
        self._width = len(blank)

    @cached_property
    def _runner(self) -> TorchVision:
        assert self._pretrained is not None
        progress.report(f"Loading {self._pretrained}")
        return TorchVision(self._pretrained.snapshot(RUNTIME), self._pretrained.name)

    def _cells(self, X: Any) -> list[Any]:
        if isinstance(X, str | bytes | os.PathLike | pillow().Image):
            raise InputError("X is a single path or image. Pass a list of them.")
        if (isinstance(X, list | tuple) and X) or (isinstance(X, np.ndarray) and X.ndim > 2 and len(X)):
            return list(X)
        if len(columns := table_of(X).columns) != 1:
            raise InputError(f"X has {len(columns)} columns. Pass one column of paths or images, or use TableFeatures.")
        return columns[0].cells.tolist()

    def _encoded(self, cells: list[Any]) -> np.ndarray:
        faults: dict[int, str] = {}
        with opening_pictures():
            found = (self._pretrained_vectors if self._pretrained else _plain_vectors)(cells, faults)
        for place in sorted(faults)[:_MAX_NAMED]:
            name = os.fspath(cells[place]) if isinstance(cells[place], str | os.PathLike) else f"at position {place}"
            warn(f"Cannot read the image {shortened(name, 300)}: {faults[place]}.")
        if len(faults) > _MAX_NAMED:
            warn(f"Nor can {len(faults) - _MAX_NAMED:,} more images be read.")
        return self._gathered(found)

    def _pretrained_vectors(self, cells: list[Any], faults: dict[int, str]) -> list[Any]:
        from manyclass.features.embeddings.pretrained.vector_cache import encoded_once  # not every Python has SQLite

        assert self._pretrained is not None
        keys = _each(fingerprint, cells, list(range(len(cells))), faults)
        readable = [place for place, key in enumerate(keys) if key is not None]

        def encode(missing: list[int]) -> Iterator[Vectors]:
            runner = self._runner
            step = _DEVICE_BATCH if current_device() else _BATCH
            for start in pieces(len(missing), step):
                places = [readable[at] for at in missing[start : start + step]]
                inputs = _each(lambda cell: runner.prepared(load_image(cell, runner.side)), cells, places, faults)
                if ready := {keys[place]: own for place, own in zip(places, inputs, strict=True) if own is not None}:
                    yield dict(zip(ready, runner.vectors(list(ready.values())), strict=True))

        identity = repr([self.schema.version, self._pretrained.digest])
        with using_device(self.device):
            found = encoded_once(identity, [keys[place] for place in readable], encode, "image")
        of_key = {keys[place]: fault for place, fault in faults.items()}
        faults |= {place: of_key[keys[place]] for place in readable if keys[place] not in found}
        return [found.get(key) for key in keys]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of the vectors. `input_features` is ignored."""
        names = super().get_feature_names_out()
        if self._pretrained is None:
            names[:] = [f"{part} {at}" for part, count in _PLAIN_PARTS.items() for at in range(count)]
        return names

    def is_consistent(self) -> bool:
        return self._pretrained is not None or self._width == _PLAIN_WIDTH


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else np.ndim(cell) == 0 and is_missing(cell)


def _each(work: Callable[[Any], Any], cells: list[Any], places: list[int], faults: dict[int, str]) -> list[Any]:
    """None for an empty cell, and for one that cannot be read, whose fault is noted."""

    def attempt(place: int) -> Any:
        checkpoint()
        try:
            return None if is_blank(cells[place]) else work(cells[place])
        except Unreadable as fault:
            faults[place] = str(fault)
            return None

    return run_all(attempt, places)


def _plain_vectors(cells: list[Any], faults: dict[int, str]) -> list[Any]:
    found, work = list[Any](), partial(_pixels_and_gradients, _histograms())
    for start in pieces(len(cells), _AT_ONCE):
        found += _each(work, cells, list(range(start, min(start + _AT_ONCE, len(cells)))), faults)
        progress.report(f"Read {len(found):,} of {len(cells):,} images")
    return found


def _histograms() -> Callable[..., np.ndarray]:
    return needed("skimage.feature", "Reading images", "images").hog


def _pixels_and_gradients(histograms: Callable[..., np.ndarray], cell: Any) -> np.ndarray:
    """Pixels and gradients each have about half the say. Square roots tell dark tones apart, and rare shades."""
    smooth = pillow().Resampling.BILINEAR
    image = load_image(cell, _GRADIENTS_SIDE).resize((_GRADIENTS_SIDE,) * 2, smooth)
    pixels = np.asarray(image.resize((_PIXELS_SIDE,) * 2, smooth), np.float32).ravel() / 255
    shades = np.reshape(image.histogram(), (3 * _SHADES, -1)).sum(axis=1)
    parts = [np.sqrt(pixels / len(pixels)) / _PIXEL_SPREAD, np.sqrt(shades / shades.sum())]
    grey = np.asarray(image.convert("L"), np.float32) / 255
    for side in _CELL_SIDES:
        blocks = histograms(grey, pixels_per_cell=(side, side), cells_per_block=(2, 2))
        parts.append(blocks / (_BLOCK_SPREAD * (len(_CELL_SIDES) * len(blocks) / 36) ** 0.5))
    return np.concatenate(parts, dtype=np.float32)
