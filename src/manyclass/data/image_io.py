"""Opening an image as people see it: upright, in 8-bit colour, and on white where it is transparent.

Pillow's warnings of stray metadata reach the caller, since a filter would be process-wide.
"""

import contextlib
import functools
import hashlib
import io
import os
import re
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import IO, TYPE_CHECKING

import numpy as np

from manyclass.utils.errors import needed

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE = "image"
MAX_PIXELS = 150_000_000
_SUFFIX = re.compile(r".\.(?:jpe?g|jpe|jfif|png|gif|bmp|tiff?|webp|avif|hei[cf]|p[bgpn]m|jp2)\s*\Z", re.IGNORECASE)
_FORMATS = "JPEG PNG GIF BMP TIFF WEBP AVIF PPM JPEG2000"  # not EPS, for which Pillow would start a program


class ImagePath(str):
    """A cell that a reader knows to be the path of an image."""


class Unreadable(Exception):
    """A cell cannot be read as an image. The message says why."""


def has_image_suffix(name: str) -> bool:
    return _SUFFIX.search(name[-16:]) is not None


def is_picture(cell: object) -> bool:
    """Whether the cell's type says that it is an image. A plain string may be anything."""
    pillow = sys.modules.get("PIL.Image")
    if isinstance(cell, os.PathLike):
        return has_image_suffix(os.fsdecode(cell))
    return isinstance(cell, ImagePath) or (pillow is not None and isinstance(cell, pillow.Image))


@functools.cache
def pillow() -> ModuleType:
    """The module `PIL.Image`, with its own formats loaded."""
    module = needed("PIL.Image", "Reading images", "images")
    module.init()
    return module


def load_image(cell: object, side: int) -> "Image":
    """Decode a path, a file's bytes, an array of pixels or Pillow's image. Raises `Unreadable`.

    A large JPEG is decoded only as finely as a short `side` of that many pixels needs.
    """
    from PIL import Image, ImageOps

    with _errors_as_unreadable():
        if isinstance(cell, Image.Image | np.ndarray):
            return _to_rgb(ImageOps.exif_transpose(_from_array(cell) if isinstance(cell, np.ndarray) else cell))
        with _opened(cell) as file, _read_header(file) as image:
            image.draft(None, (2 * side, 2 * side))
            image.load()
            with contextlib.suppress(Exception):  # a damaged tag is no reason to lose the picture
                ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)


def fingerprint(cell: object) -> bytes:
    """A digest of an image's content, so that a cached result survives a move and cannot go stale."""
    digest = hashlib.sha256()
    with _errors_as_unreadable():
        if isinstance(cell, pillow().Image | np.ndarray):
            image = load_image(cell, 0)
            digest.update(repr(image.size).encode() + image.tobytes())
        else:
            with _opened(cell) as file:
                _read_header(file)
                file.seek(0)
                hashlib.file_digest(file, lambda: digest)  # type: ignore[call-overload]
    return digest.digest()[:16]


def _read_header(file: IO[bytes]) -> "Image":
    """Open an image without decoding it.

    `Image.open` would warn from 89 million pixels, and open HEIF only after a process-wide registration.
    """
    start = file.read(16)
    for opener, accepts in _plugins():
        if accepts(start) is True:  # a string says that the decoder is not installed
            file.seek(0)
            with contextlib.suppress(SyntaxError, IndexError, TypeError, struct.error):  # as `Image.open` does
                image = opener(file, "")
                if image.width * image.height > MAX_PIXELS:
                    raise pillow().DecompressionBombError
                return image
    raise Unreadable("it is in no known format")


@functools.cache
def _plugins() -> list[tuple[Callable[..., "Image"], Callable[[bytes], bool | str]]]:
    """Each format's opener, and its test of a file's first bytes."""
    plugins = [pillow().OPEN[name] for name in _FORMATS.split() if name in pillow().OPEN]
    with contextlib.suppress(ImportError):
        from pi_heif import HeifImageFile, is_supported

        plugins.append((HeifImageFile, is_supported))
    return plugins


def _opened(cell: object) -> IO[bytes]:
    """A cell's bytes, or the file that it names, as a stream."""
    if isinstance(cell, bytes):
        return io.BytesIO(cell)
    if not isinstance(cell, str | os.PathLike):
        raise Unreadable("it is neither a path nor an image")
    if not Path(cell).is_file():
        is_address = "://" in str(cell)
        raise Unreadable("it is an address, and nothing is downloaded" if is_address else "there is no such file")
    return Path(cell).open("rb")


@contextlib.contextmanager
def _errors_as_unreadable() -> Iterator[None]:
    """Turn any failure to open or decode an image into `Unreadable`."""
    try:
        yield
    except Unreadable:
        raise
    except pillow().DecompressionBombError:
        raise Unreadable(f"it has over {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # each decoder has its own ways to fail
        raise Unreadable((getattr(error, "strerror", None) or "it is damaged or cut short").lower()) from error


def _from_array(pixels: np.ndarray) -> "Image":
    """An image from (height, width) or (height, width, n_channels) pixels."""
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if not (pixels.size and pixels.dtype.kind in "biuf" and pixels.ndim in (2, 3) and pixels.shape[2:] <= (4,)):
        raise Unreadable("an array must be height by width, or height by width by channels")
    return pillow().fromarray(pixels if pixels.dtype == np.uint8 else _to_uint8(pixels))


def _to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Scale pixels to 0..255. Floats run to 1 and integers to 255 or 65,535, but a sensor may leave bits unused."""
    top = float(np.nanmax(pixels, initial=0, where=np.isfinite(pixels)))
    if pixels.dtype.kind in "bf" and top <= 1:
        white = 1.0
    else:
        white = next((2.0**bits - 1 for bits in (8, 12, 16) if top < 2**bits), top)
    return np.nan_to_num(pixels * np.float32(255 / white)).clip(0, 255).round().astype(np.uint8)


def _to_rgb(image: "Image") -> "Image":
    """The image in 8-bit RGB, on white where it is transparent."""
    if image.mode[0] in "IF":  # Pillow would clip all but the darkest to white
        image = pillow().fromarray(_to_uint8(np.asarray(image)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = pillow().new("RGBA", image.size, "white")
    return pillow().alpha_composite(white, image.convert("RGBA")).convert("RGB")
