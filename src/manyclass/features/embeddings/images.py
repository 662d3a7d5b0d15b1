"""Pictures as pixels and gradient histograms, or as the vectors of a pretrained encoder."""

import os
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from manyclass.core.model import Input
from manyclass.data.frames import table_of
from manyclass.data.image_io import Unreadable, fingerprint, load_image, pillow
from manyclass.features.embeddings.embedder import Embedder, is_keeping_vectors
from manyclass.features.embeddings.pretrained.hub import fetched
from manyclass.features.embeddings.pretrained.record import Pretrained
from manyclass.features.embeddings.pretrained.torch_vision import RUNTIME, TorchVision, check_libraries
from manyclass.format.schema import Nested, Schema, Value
from manyclass.utils import progress
from manyclass.utils.arrays import is_missing
from manyclass.utils.devices import current_device, using_device
from manyclass.utils.errors import InputError, needed, shortened, warn
from manyclass.utils.threads import checkpoint, pieces, run_all

_PIXELS_SIDE, _GRADIENTS_SIDE, _CELL_SIDES, _SHADES = 16, 64, (16, 8), 16
_PIXEL_SPREAD, _BLOCK_SPREAD = 0.25, 0.7  # about what a pixel, and a block of histograms, differ by between pictures
_PIXEL_PARTS = {
    "pixel": 3 * _PIXELS_SIDE**2,
    "shade": 3 * _SHADES,
    "gradient": sum(36 * (_GRADIENTS_SIDE // side - 1) ** 2 for side in _CELL_SIDES),
}
_PIXEL_WIDTH = sum(_PIXEL_PARTS.values())
_AT_ONCE, _BATCH, _DEVICE_BATCH = 256, 8, 128
_MAX_NAMED = 20


@dataclass(eq=False, repr=False)
class ImageEmbedder(Embedder):
    """A pretrained encoder of pictures, or without one their pixels and histograms."""

    encoder: str | os.PathLike[str] | None = None
    _: KW_ONLY
    device: Any = None
    n_jobs: int | None = None

    # The version covers how a picture is opened, and its pixels and histograms.
    schema = Schema(
        "image-features",
        1,
        {
            "_pretrained": Nested(Pretrained, nullable=True, attribute="pretrained_"),
            "_width": Value(int, size="features", attribute="width_"),
        },
    )

    def _set_up(self) -> None:
        if self.encoder is None:
            _histograms()
            self.pretrained_, self.width_ = None, _PIXEL_WIDTH
            return
        check_libraries()
        self.pretrained_ = Pretrained(fetched(os.fspath(self.encoder), *RUNTIME), RUNTIME)
        (blank,) = self._pretrained_vectors([pillow().new("RGB", (64, 64))], {})
        self.width_ = len(blank)

    @cached_property
    def _runner(self) -> TorchVision:
        assert self.pretrained_ is not None
        progress.report(f"Loading {self.pretrained_}")
        return TorchVision(self.pretrained_.snapshot(RUNTIME), self.pretrained_.name)

    def _cells(self, X: Input) -> list[Any]:
        if isinstance(X, str | bytes | os.PathLike | pillow().Image):
            raise InputError("X is a single path or image. Pass a list of them.")
        if (isinstance(X, list | tuple) and X) or (isinstance(X, np.ndarray) and X.ndim > 2 and len(X)):
            return list(X)
        if len(columns := table_of(X).columns) != 1:
            raise InputError(f"X has {len(columns)} columns. Pass one column of paths or images, or use TableFeatures.")
        return columns[0].cells.tolist()

    def _encoded(self, cells: list[Any]) -> np.ndarray:
        faults: dict[int, str] = {}
        pillow()
        found = (self._pretrained_vectors if self.pretrained_ else _pixel_vectors)(cells, faults)
        for place in sorted(faults)[:_MAX_NAMED]:
            name = os.fspath(cells[place]) if isinstance(cells[place], str | os.PathLike) else f"at position {place}"
            warn(f"Cannot read the image {shortened(name, 300)}: {faults[place]}.")
        if len(faults) > _MAX_NAMED:
            warn(f"Nor can {len(faults) - _MAX_NAMED:,} more images be read.")
        return self._gathered(found)

    def _pretrained_vectors(self, cells: list[Any], faults: dict[int, str]) -> list[Any]:
        # Imported late, since not every Python has SQLite.
        """Each cell's vector, from the cache or the encoder; or None, with any fault noted in `faults`."""
        from manyclass.features.embeddings.pretrained.vector_cache import Vectors, encoded_once

        assert self.pretrained_ is not None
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

        identity = repr([self.schema.version, self.pretrained_.digest])
        with using_device(self.device):
            found = encoded_once(identity, [keys[at] for at in readable], encode, "image", is_keeping_vectors.get())
        of_key = {keys[place]: fault for place, fault in faults.items()}
        faults |= {place: of_key[keys[place]] for place in readable if keys[place] not in found}
        return [found.get(key) for key in keys]

    def feature_names(self) -> np.ndarray:
        names = super().feature_names()
        if self.pretrained_ is None:
            names[:] = [f"{part} {at}" for part, count in _PIXEL_PARTS.items() for at in range(count)]
        return names

    def is_consistent(self) -> bool:
        return self.pretrained_ is not None or self.width_ == _PIXEL_WIDTH


def is_blank(cell: Input) -> bool:
    return not cell.strip() if isinstance(cell, str) else np.ndim(cell) == 0 and is_missing(cell)


def _each(work: Callable[[Any], Any], cells: list[Any], places: list[int], faults: dict[int, str]) -> list[Any]:
    """`work` on the cells at `places`. It is None for an empty cell, or for an unreadable one, whose fault is noted."""

    def attempt(place: int) -> object:
        checkpoint()
        try:
            return None if is_blank(cells[place]) else work(cells[place])
        except Unreadable as fault:
            faults[place] = str(fault)
            return None

    return run_all(attempt, places)


def _pixel_vectors(cells: list[Any], faults: dict[int, str]) -> list[Any]:
    found, work = list[Any](), partial(_pixels_and_gradients, _histograms())
    for start in pieces(len(cells), _AT_ONCE):
        found += _each(work, cells, list(range(start, min(start + _AT_ONCE, len(cells)))), faults)
        progress.report(f"Read {len(found):,} of {len(cells):,} images")
    return found


def _histograms() -> Callable[..., np.ndarray]:
    return needed("skimage.feature", "Reading images", "images").hog


def _pixels_and_gradients(histograms: Callable[..., np.ndarray], cell: object) -> np.ndarray:
    """A picture's pixels and histograms, of about equal weight. Square roots tell apart dark tones and rare shades."""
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
