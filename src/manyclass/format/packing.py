"""Arrays in a ZIP. In a file that must be small they are packed tightly, and still come back bit for bit."""

import math
import mmap
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from manyclass.utils.arrays import sorted_distinct
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import slices

INDEX = "model.json"
SEAL, DIGEST_LENGTH = b"manyclass sha256 ", 64
TIGHT_LEVEL = 6
_BLOCK_BYTES = 2**20
_JUDGED_PIECES, _JUDGED_VALUES = 16, 512
MIN_COARSE_VALUES = 10**5
_BLOCK_CODES = 2**16  # whose indices, which NumPy widens to 64 bits, stay in the cache
_MIN_PACKED_BYTES = 2000  # another entry costs some hundreds
_BAD_HEADER = (ValueError, TypeError, LookupError, OverflowError, SyntaxError, RecursionError, tokenize.TokenError)

Stored = str | dict[str, Any]  # an array in the index: the name of its entry, or how it is packed


def starts_as_model(head: bytes) -> bool:
    """Whether a file's first bytes are a model's: a zip archive that begins with its index."""
    return head.startswith(b"PK") and INDEX.encode() in head[:64]


def write_zip(file: IO[bytes], index: bytes, arrays: dict[str, np.ndarray], is_tight: bool) -> list[zipfile.ZipInfo]:
    """Write the index and the arrays, with a comment that the seal will overwrite. Returns the entries."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=TIGHT_LEVEL if is_tight else 1) as archive:
        archive.comment = SEAL + b"0" * DIGEST_LENGTH
        with archive.open(INDEX, "w") as entry:
            entry.write(index)
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_DEFLATED if is_tight or _shrinks(array) else zipfile.ZIP_STORED
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as entry:
                _write_array(entry, array)
        return archive.infolist()


def _write_array(entry: IO[bytes], array: np.ndarray) -> None:
    """As `numpy.save`, without its buffers of 16 MB."""
    header = npy.header_data_from_array_1_0(array)
    npy.write_array_header_1_0(entry, header)
    data = np.ascontiguousarray(array.T if header["fortran_order"] else array).reshape(-1).view(np.uint8)
    for start in range(0, len(data), _BLOCK_BYTES):
        entry.write(data[start : start + _BLOCK_BYTES].data)


def _shrinks(array: np.ndarray) -> bool:
    """Whether to compress, judged on a sample. Hashes and most floats would lose little, and take long over it."""
    pieces = np.array_split(array.ravel("K"), _JUDGED_PIECES)
    sample = b"".join(piece[:_JUDGED_VALUES].tobytes() for piece in pieces)
    return len(zlib.compress(sample, 1)) < 0.8 * len(sample)


def packed(array: np.ndarray, store: Callable[[np.ndarray], str], may_step: bool = True) -> Stored:
    """Store an array, with rising integers as their steps and few different values as codes. `store` makes an entry."""
    if array.nbytes < _MIN_PACKED_BYTES or array.dtype.kind not in "if" or array.itemsize not in (4, 8):
        return store(array)
    if may_step and array.dtype.kind == "i" and array.ndim == 1 and (array[1:] >= array[:-1]).all():
        return {"steps": packed(np.diff(array, prepend=array.dtype.type(0)), store, may_step=False)}
    bits = array.view(f"u{array.itemsize}")
    if len(levels := sorted_distinct(bits)) > min(2**16, array.size // 4):
        return store(array)
    codes = np.empty_like(array, np.min_scalar_type(len(levels) - 1))
    codes[...] = np.searchsorted(levels, bits)
    return {"levels": store(levels.view(array.dtype)), "codes": store(codes)}


def packed_if_coarse(array: np.ndarray, store: Callable[[np.ndarray], str]) -> Stored:
    """Store an array; as codes if it has many float32s of a few 16-bit values, which needs no sorting to find out."""
    if array.dtype != np.float32 or array.size < MIN_COARSE_VALUES or not array.flags.forc:
        return store(array)
    bits, is_used = array.ravel("K").view(np.uint32), np.zeros(2**16, bool)
    for block in slices(len(bits), _BLOCK_CODES):
        if (bits[block] & 0xFFFF).any():
            return store(array)
        is_used[bits[block] >> 16] = True
    if len(levels := np.flatnonzero(is_used).astype(np.uint32) << 16) > 256:
        return store(array)
    codes = np.empty_like(array, np.uint8)
    code_of, flat = (is_used.cumsum() - 1).astype(np.uint8), codes.ravel("K")
    for block in slices(len(bits), _BLOCK_CODES):
        flat[block] = code_of.take(bits[block] >> 16)
    return {"levels": store(levels.view(np.float32)), "codes": store(codes)}


def unpacked(stored: Stored, read: Callable[[str], np.ndarray]) -> np.ndarray:
    """The array that `packed` stored. `read` gives that of an entry."""
    if isinstance(stored, str):
        return read(stored)
    if "steps" in stored:
        if (steps := unpacked(stored["steps"], read)).dtype.kind != "i":
            raise TypeError
        return np.cumsum(steps, dtype=steps.dtype, out=steps)
    levels, codes = read(stored["levels"]), read(stored["codes"])
    are_codes = codes.ndim and codes.dtype.name in ("uint8", "uint16")
    if not are_codes or levels.ndim != 1 or levels.dtype.kind not in "if":
        raise TypeError
    check_memory((1 + levels.itemsize) * codes.nbytes, "The model", "Load it on a larger machine.")
    array = np.empty_like(codes, levels.dtype)
    flat, flat_codes = array.ravel("K"), codes.ravel("K")
    for block in slices(codes.size, _BLOCK_CODES):
        flat[block] = levels.take(flat_codes[block])
    return array


class BadArray(Exception):
    """A file in NumPy's format that cannot be read. The message says why."""


def let_go(array: np.ndarray) -> None:
    """Release the pages of a mapped array, which would stay resident once they had been read."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def read_array(file: IO[bytes], size: int, may_map: bool = False) -> np.ndarray:
    """Read a NumPy file of `size` bytes safely. If it `may_map`, it is on disk, and is read as the array is used."""
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_by_column, dtype = read_header(file)
        count = math.prod(map(int, shape))
        if dtype.hasobject:
            raise BadArray("it holds Python objects, which could run code")
        if not dtype.itemsize or min(shape, default=0) < 0 or count * dtype.itemsize != size - file.tell():
            raise BadArray("it is not of the size that it states")
        if may_map and count:
            return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_by_column else "C"))
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
    except _BAD_HEADER as error:
        raise BadArray("its header is malformed") from error
