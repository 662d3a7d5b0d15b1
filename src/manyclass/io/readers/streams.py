"""Opening a data file: standard input, live pipes and compression."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import select
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from manyclass.format.archive import opened_zip
from manyclass.io.readers.text_encoding import undecodable
from manyclass.io.source import STANDARD_INPUT, display_name
from manyclass.utils.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEAD_BYTES = 2**21
_COMPRESSED = _GZIP, _BZIP2, _XZ, _ZSTD, _ZIP = b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
_LITTER = "__macosx", "thumbs.db", "desktop.ini"
_OF_WORKBOOKS = {"[Content_Types].xml", "mimetype"}
_PAUSE_SECONDS = 0.002  # a writer of whole blocks sends the next one sooner; one of single lines is answered at once
_BLOCK_BYTES, _READ_BYTES = 2**12, 2**20


class Pipe(io.RawIOBase):
    """A pipe that seems to end after the last whole line wherever its writer pauses, until told to `resume`.

    The buffers above it then hand over all that they hold and the reader ends its batch, so `predict` answers at once.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lines, self._unfinished = descriptor, io.BytesIO(), b""
        self._pauses, self._is_after_line, self.is_paused = True, False, False

    @staticmethod
    def suits(file: IO[bytes]) -> bool:
        """Whether this is a pipe, a socket or a terminal, on a system that can wait for one."""
        return os.name == "posix" and not file.seekable()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        """Give whole lines where possible, and nothing if the writer has paused after one."""
        if count := self._lines.readinto(buffer):
            return count
        if self._pauses and self._is_after_line and not self.is_paused:
            seconds = _PAUSE_SECONDS * (self._lines.tell() + len(self._unfinished) >= _BLOCK_BYTES)
            self.is_paused = not select.select([self._descriptor], [], [], seconds)[0]
        if self.is_paused:
            return 0
        data = self._unfinished + os.read(self._descriptor, _READ_BYTES)
        end = data.rfind(b"\n") + 1
        self._is_after_line, end = end > 0, end or len(data)
        self._lines, self._unfinished = io.BytesIO(data[:end]), data[end:]
        return self._lines.readinto(buffer)

    def resume(self) -> bool:
        """Let the next read wait for more. Returns whether there was a pause, and not the true end."""
        was_paused, self.is_paused, self._is_after_line = self.is_paused, False, False
        return was_paused

    def stop_pausing(self) -> None:
        """Read on through pauses, for content in which a newline's byte ends nothing."""
        self._pauses = self.is_paused = False


class Opened(NamedTuple):
    """A decompressed `stream` and a copy of its `head`: a few megabytes, or what a `pipe` gave before it paused."""

    head: bytes
    stream: IO[bytes]
    pipe: Pipe | None


class _Rewound(io.RawIOBase):
    """A stream whose first bytes have been read, with those bytes put back. A pipe cannot seek."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


def _peek(stream: IO[bytes] | io.BufferedIOBase, size: int) -> tuple[bytes, io.BufferedReader]:
    """A stream's first bytes, and a stream that still starts with them."""
    head = stream.read(size)
    return head, io.BufferedReader(_Rewound(head, cast(io.BufferedIOBase, stream)), 2**16)


@contextlib.contextmanager
def opened(path: str, is_live: bool = False) -> Iterator[Opened]:
    """Open and decompress a file or standard input. If it `is_live`, a pipe's lines are given as they arrive."""
    name = display_name(path)
    with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else Path(path).open("rb") as file:
        try:
            pipe = Pipe(file.fileno()) if is_live and Pipe.suits(file) else None
            magic, stream = _peek(io.BufferedReader(pipe) if pipe else file, 10)
            if pipe and magic.startswith(_COMPRESSED):
                pipe.stop_pausing()
            yield Opened(*_peek(_decompressed(magic, stream, name), _HEAD_BYTES), pipe)
        except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):  # from the system, where gzip and bzip2 raise theirs without a number
                raise
            raise InputError(f"{name} is compressed, but cut short or damaged. Copy it again.") from error
        except UnicodeError as error:
            raise undecodable(name, error) from error


def _decompressed(magic: bytes, stream: io.BufferedReader, name: str) -> IO[bytes] | io.BufferedIOBase:
    """The stream, decompressed if its `magic` bytes call for it."""
    if magic.startswith(_GZIP):
        return gzip.open(stream)
    if magic.startswith(_BZIP2) and magic[4:] == b"1AY&SY":
        return bz2.open(stream)
    if magic.startswith(_XZ):
        return lzma.open(stream)
    if magic.startswith(_ZSTD):
        return zstd.open(stream)
    if magic.startswith(_ZIP):
        return _unzipped(io.BytesIO(stream.read()), name)
    return stream


def _unzipped(file: IO[bytes], name: str) -> IO[bytes]:
    """The only file in an archive. A workbook, or a set of arrays, is itself the file."""
    try:
        archive = opened_zip(file)
        files = [entry for entry in archive.namelist() if not entry.endswith("/") and not is_litter(entry)]
        if _OF_WORKBOOKS.intersection(files) or (files and all(entry.endswith(".npy") for entry in files)):
            file.seek(0)
            return file
        if len(files) != 1:
            raise InputError(f"{name} is a model, or an archive of several files. Name a data file, or unpack it.")
        return archive.open(files[0])
    except RuntimeError as error:  # or its kind NotImplementedError
        raise InputError(f"{name} has a password, or a rare kind of compression. Unpack it first.") from error


def is_litter(path: str) -> bool:
    """Whether a file is of those that operating systems and editors leave beside people's own."""
    return any(part.startswith((".", "~$")) or part.lower() in _LITTER for part in PurePath(path).parts)
