"""The container of a model file: a ZIP of `model.json` and NumPy arrays, whose comment seals every byte."""

import hashlib
import io
import json
import shutil
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from manyclass.format.packing import DIGEST_LENGTH, INDEX, SEAL, BadArray, read_array, starts_as_model, write_zip
from manyclass.format.schema import State
from manyclass.utils import limits
from manyclass.utils.atomic import replacing
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

_BLOCK_BYTES = 2**20
_PACKINGS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED  # others cannot be unpacked a block at a time
_MEMORY_A_BYTE_OF_JSON = 16


class Damaged(Exception):
    """The file claims to be a model, but what it holds is not one."""


def write_archive(path: Path, index: State, arrays: dict[str, np.ndarray], is_tight: bool = False) -> int:
    """Write and seal a model file, atomically. Returns its size."""
    # Sealing reads the finished bytes back, which a pipe would not allow.
    with replacing(path) as file, nullcontext(file) if file.readable() else io.BytesIO() as draft:
        text = _checked_index(json.dumps(index, allow_nan=False).encode(), path)
        _checked_size(write_zip(draft, text, arrays, is_tight), path)
        draft.write(_digest(draft))
        if draft is not file:
            draft.seek(0)
            shutil.copyfileobj(draft, file)
        return draft.tell()


def _digest(file: IO[bytes]) -> bytes:
    """The SHA-256 of all that comes before the digest's own place, where it leaves the file."""
    digest, left = hashlib.sha256(), file.seek(0, io.SEEK_END) - DIGEST_LENGTH
    file.seek(0)
    while left > 0 and (block := file.read(min(left, _BLOCK_BYTES))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


class Archive:
    """Reads from an open file, once its seal has been checked."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        start, size = file.read(64), file.seek(0, io.SEEK_END)
        file.seek(max(0, size - len(SEAL) - DIGEST_LENGTH))
        end = file.read()
        if not end.startswith(SEAL):
            if starts_as_model(start):
                raise Damaged("it is cut short, or its end has changed")
            raise InputError(f"{path} is not a manyclass model. Make one with `manyclass train` or `manyclass.save`.")
        if _digest(file) != end[len(SEAL) :]:
            raise Damaged("its checksum does not match")
        self._zip, self._path = opened_zip(file), path
        entries = self._zip.infolist()
        if any(entry.compress_type not in _PACKINGS for entry in entries):
            raise Damaged("an entry is packed in an unknown way")
        check_memory(_checked_size(entries, path), str(path), "Load it on a larger machine.")
        self._unread = {entry.filename: entry for entry in entries}

    def index(self) -> State:
        entry = self._unread.pop(INDEX)
        with self._zip.open(entry) as file:
            return json.loads(_checked_index(file.read(entry.file_size), self._path))

    def array(self, name: str) -> np.ndarray:
        """Read an array. Each can be read only once, so that the sizes of the entries bound the memory."""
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
    """Check the entries against the limits, and return about the memory that loading takes."""
    size, index_size = (sum(e.file_size for e in entries if name in (None, e.filename)) for name in (None, INDEX))
    limits.MODEL_BYTES.check(size, str(path))
    limits.MODEL_INDEX_BYTES.check(index_size, str(path))
    return size + _MEMORY_A_BYTE_OF_JSON * index_size


def opened_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """Open a ZIP archive, refusing an index that the library would follow to before the start of the file."""
    archive = zipfile.ZipFile(file)
    if any(not 0 <= entry.header_offset < archive.start_dir for entry in archive.infolist()):
        raise zipfile.BadZipFile
    return archive
