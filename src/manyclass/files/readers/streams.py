"""Opening a data file: standard input, compression, and the text encoding."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, Any

from manyclass.core.errors import InputError, warn
from manyclass.files.source import STANDARD_INPUT, display_name

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEAD_BYTES = 2**21
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4}")
_OF_WORKBOOKS = {"[Content_Types].xml", "mimetype"}


class _Rewound(io.RawIOBase):
    """A stream whose first bytes have been read, with those bytes put back. A pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


def _peek(stream: Any, size: int) -> tuple[bytes, IO[bytes]]:
    head = stream.read(size)
    return head, io.BufferedReader(_Rewound(head, stream), 2**16)


@contextlib.contextmanager
def opened(path: str) -> Iterator[tuple[bytes, IO[bytes]]]:
    """The first few megabytes, and the whole stream, both decompressed."""
    name = display_name(path)
    with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else Path(path).open("rb") as file:
        try:
            yield _peek(_decompressed(*_peek(file, 10), name), _HEAD_BYTES)
        except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):  # from the system, where gzip and bzip2 raise theirs without a number
                raise
            raise InputError(f"{name} is compressed, but cut short or damaged. Copy it again.") from error
        except UnicodeError as error:
            encoding = getattr(error, "encoding", "such").replace("charmap", "Windows-1252").removesuffix("-sig")
            raise InputError(
                f"{name} is not {encoding} text throughout. Save it as UTF-8, or give its --encoding, such as cp1252."
            ) from error


def _decompressed(magic: bytes, stream: IO[bytes], name: str) -> Any:
    if magic.startswith(b"\x1f\x8b"):
        return gzip.open(stream)
    if magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        return bz2.open(stream)
    if magic.startswith(b"\xfd7zXZ\x00"):
        return lzma.open(stream)
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.open(stream)
    if magic.startswith(b"PK\x03\x04"):
        return _unzipped(io.BytesIO(stream.read()), name)
    return stream


def _unzipped(file: IO[bytes], name: str) -> IO[bytes]:
    """The only file in an archive. A workbook, or a set of arrays, is itself the file."""
    try:
        archive = opened_zip(file)
        files = [entry for entry in archive.namelist() if not entry.endswith("/") and not is_litter(entry)]
        if _OF_WORKBOOKS.intersection(files) or _are_arrays(files):
            file.seek(0)
            return file
        if len(files) != 1:
            raise InputError(f"{name} is a model, or an archive of several files. Name a data file, or unpack it.")
        return archive.open(files[0])
    except RuntimeError as error:  # or its kind NotImplementedError
        raise InputError(f"{name} has a password, or a rare kind of compression. Unpack it first.") from error


def opened_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """The library would follow a damaged index to before the start of the file."""
    archive = zipfile.ZipFile(file)
    if any(not 0 <= entry.header_offset < archive.start_dir for entry in archive.infolist()):
        raise zipfile.BadZipFile
    return archive


def _are_arrays(entries: list[str]) -> bool:
    return bool(entries) and all(entry.endswith(".npy") for entry in entries)


def is_litter(path: str) -> bool:
    """What operating systems and editors leave beside people's files."""
    parts = PurePath(path).parts
    return any(
        part.startswith((".", "~$")) or part.lower() in ("__macosx", "thumbs.db", "desktop.ini") for part in parts
    )


def decoded(stream: IO[bytes], encoding: str, keep_line_ends: bool = False) -> IO[str]:
    """Without a byte-order mark."""
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(stream, encoding, newline="" if keep_line_ends else None)


def encoding_of(head: bytes, name: str) -> str | None:
    """None if it is not text. The library would also offer encodings in which "crème" is "crčme"."""
    from charset_normalizer import from_bytes

    while len(head) > _HEAD_BYTES - 2**12 and head[-1] >= 0x80:  # end the sample between characters
        head = head[:-2]
    matches = from_bytes(
        head, threshold=float("inf"), cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    )
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    for encoding in ("utf_8", "utf_16", "cp1252"):
        if encoding in possible and (encoding == "utf_16" or head.count(0) <= 1 + len(head) / 100):
            if encoding == "cp1252" and _OTHER_SCRIPT.search(head):
                warn(f"{name} is not Unicode, so it is read as Windows-1252. For another script, give its --encoding.")
            return encoding.replace("_", "-")
    return None
