"""The container of a model file: a ZIP of `model.json` and NumPy arrays, whose comment seals every byte."""

import hashlib
import io
import json
import shutil
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from manyclass.compute.atomic import replacing
from manyclass.core.errors import InputError
from manyclass.core.inputs import check_memory
from manyclass.files import limits
from manyclass.files.npy import BadArray, read_array
from manyclass.files.readers.streams import opened_zip

_INDEX = "model.json"
_SEAL = b"manyclass sha256 "
_DIGEST_LENGTH = 64
_BLOCK_BYTES = 2**20
_PACKINGS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED  # others cannot be unpacked a block at a time
_ROOM_A_BYTE_OF_JSON = 16


class Damaged(Exception):
    """The file claims to be a model, but what it holds is not one."""


def write_archive(path: Path, index: Any, arrays: dict[str, np.ndarray]) -> None:
    # Sealing reads the finished bytes back, which a pipe would not allow.
    with replacing(path) as file, nullcontext(file) if file.readable() else io.BytesIO() as draft:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.comment = _SEAL + b"0" * _DIGEST_LENGTH
            with archive.open(_INDEX, "w") as entry:
                entry.write(_checked_index(json.dumps(index, allow_nan=False).encode(), path))
            for name, array in arrays.items():
                archive.compression = zipfile.ZIP_DEFLATED if _shrinks(array) else zipfile.ZIP_STORED
                with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as entry:
                    _write_array(entry, array)
            _checked_size(archive.infolist(), path)
        draft.write(_digest(draft))
        if draft is not file:
            draft.seek(0)
            shutil.copyfileobj(draft, file)


def _write_array(entry: IO[bytes], array: np.ndarray) -> None:
    """As `numpy.save`, without its buffers of 16 MB."""
    header = np.lib.format.header_data_from_array_1_0(array)
    np.lib.format.write_array_header_1_0(entry, header)
    data = np.ascontiguousarray(array.T if header["fortran_order"] else array).reshape(-1).view(np.uint8)
    for start in range(0, len(data), _BLOCK_BYTES):
        entry.write(data[start : start + _BLOCK_BYTES].data)


def _digest(file: IO[bytes]) -> bytes:
    """Of all that comes before the digest's own place, where it leaves the file."""
    digest, left = hashlib.sha256(), file.seek(0, io.SEEK_END) - _DIGEST_LENGTH
    file.seek(0)
    while left > 0 and (block := file.read(min(left, _BLOCK_BYTES))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


def _shrinks(array: np.ndarray) -> bool:
    """Floats that are seldom zero would lose a tenth of their size, for more time than training took."""
    return array.dtype.kind != "f" or int(np.count_nonzero(array)) < 0.7 * array.size


class Archive:
    """Reads from an open file, once its seal has been checked."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        start, size = file.read(64), file.seek(0, io.SEEK_END)
        file.seek(max(0, size - len(_SEAL) - _DIGEST_LENGTH))
        end = file.read()
        if not end.startswith(_SEAL):
            if start.startswith(b"PK") and _INDEX.encode() in start:
                raise Damaged("it is cut short, or its end has changed")
            raise InputError(f"{path} is not a manyclass model. Make one with `manyclass train` or `manyclass.save`.")
        if _digest(file) != end[len(_SEAL) :]:
            raise Damaged("its checksum does not match")
        self._zip, self._path = opened_zip(file), path
        entries = self._zip.infolist()
        if any(entry.compress_type not in _PACKINGS for entry in entries):
            raise Damaged("an entry is packed in an unknown way")
        check_memory(_checked_size(entries, path), str(path), "Load it on a larger machine.")
        self._unread = {entry.filename: entry for entry in entries}

    def index(self) -> Any:
        entry = self._unread.pop(_INDEX)
        with self._zip.open(entry) as file:
            return json.loads(_checked_index(file.read(entry.file_size), self._path))

    def array(self, name: str) -> np.ndarray:
        """Only once, so that the sizes of the entries bound the memory."""
        entry = self._unread.pop(name)
        try:
            with self._zip.open(entry) as file:
                array = read_array(file, entry.file_size)
        except BadArray as error:
            raise Damaged(f"of {name}, {error}") from error
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def _checked_index(text: bytes, path: Path) -> bytes:
    limits.MODEL_PARTS.check(text.count(b"[") + text.count(b"{"), str(path))
    return text


def _checked_size(entries: list[zipfile.ZipInfo], path: Path) -> int:
    """About the memory that loading takes."""
    size, index_size = (sum(e.file_size for e in entries if name in (None, e.filename)) for name in (None, _INDEX))
    limits.MODEL_BYTES.check(size, str(path))
    limits.MODEL_INDEX_BYTES.check(index_size, str(path))
    return size + _ROOM_A_BYTE_OF_JSON * index_size
