"""One array in NumPy's format, read without trusting the size that it states."""

import math
import mmap
import tokenize
import warnings
from typing import IO, Any

import numpy as np


class BadArray(Exception):
    pass


def let_go(array: np.ndarray) -> None:
    """The pages of a mapped array would stay resident once they had been read."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def read_array(file: IO[bytes], size: int, may_map: bool = False) -> np.ndarray:
    """`size` is that of the whole file. If it `may_map`, the file is on disk, and is read as the array is used."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of headers that Python 2 wrote, or that are damaged
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            )
            shape, is_by_column, dtype = read_header(file)
            count = math.prod(map(int, shape))
            if dtype.hasobject:
                raise BadArray("it holds Python objects, which could run code")
            if not dtype.itemsize or min(shape, default=0) < 0 or count * dtype.itemsize != size - file.tell():
                raise BadArray("it is not of the size that it states")
            if may_map and count:
                return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_by_column else "C"))
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)
    except (
        ValueError,
        TypeError,
        LookupError,
        OverflowError,
        SyntaxError,
        RecursionError,
        tokenize.TokenError,
    ) as error:
        raise BadArray("its header is malformed") from error
