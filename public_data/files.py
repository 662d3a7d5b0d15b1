"""The files of a prepared set: writing them, and summing up what one holds."""

import gzip
import hashlib
import io
import lzma
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

Pictures = dict[str, np.ndarray]
Content = pd.DataFrame | Pictures | bytes
Files = Mapping[str, Content]

_COMPRESSORS = {".gz": gzip, ".xz": lzma}
_QUICK_COMPRESSION = {".gz": {"method": "gzip", "compresslevel": 4}, ".xz": {"method": "xz", "preset": 0}}


class Summary(NamedTuple):
    """The digest is of the content in its order, so the compressor's version has no say."""

    rows: int | None
    classes: int | None
    digest: str


def write(content: Content, path: Path) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False, lineterminator="\n", compression=_QUICK_COMPRESSION[path.suffix])
    else:
        _write_pictures(content, path)


def _write_pictures(pictures: Pictures, path: Path) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, pixels in pictures.items():
            png, member = io.BytesIO(), tarfile.TarInfo(name)
            Image.fromarray(pixels).save(png, "PNG")
            member.size = png.tell()
            png.seek(0)
            archive.addfile(member, png)


def read_pictures(path: Path) -> Pictures:
    with tarfile.open(path) as archive:
        # Pillow 13.1 cannot read a member's own stream, whose `fileno` raises the wrong error.
        return {own.name: np.array(Image.open(io.BytesIO(archive.extractfile(own).read()))) for own in archive}


def summary_of(path: Path) -> Summary:
    if path.name.endswith(".tar.gz"):
        pictures = read_pictures(path)
        content = b"".join(name.encode() + pixels.tobytes() for name, pixels in pictures.items())
        return Summary(len(pictures), len({name.split("/")[1] for name in pictures}), _digest(content))
    if path.suffix not in _COMPRESSORS:
        return Summary(None, None, _digest(path.read_bytes()))
    content = _COMPRESSORS[path.suffix].decompress(path.read_bytes())
    table = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)
    classes = len({label for cell in table.label for label in cell.split("|") if label}) if "label" in table else None
    return Summary(len(table), classes, _digest(content))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
