"""Bare loops that show what one core of this machine can do at most."""

from functools import partial
from pathlib import Path

import numpy as np
from numba import njit

from benchmarks.harness import in_turns
from manyclass.compute.lanes import WIDTH, aligned_zeros, load, splat, store, total

LINE = 4 * WIDTH  # bytes
RAM = 2**29  # bytes: more than any cache holds
_TOUCHES = 2**22


def cache_bytes(level: int) -> int:
    folders = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")
    sizes = {int((own / "level").read_text()): int((own / "size").read_text().rstrip("K\n")) for own in folders}
    return 2**10 * sizes[level]


@njit
def _read(values, firsts, lines):
    """Two sums, so that no load waits for the last one's addition."""
    even = odd = splat(0.0)
    for at in range(0, len(firsts) - 1, 2):
        for k in range(0, lines * WIDTH, WIDTH):
            even += load(values, firsts[at] + k)
            odd += load(values, firsts[at + 1] + k)
    return total(even + odd)


@njit
def _update(values, firsts, lines):
    for first in firsts:
        for k in range(0, lines * WIDTH, WIDTH):
            store(values, first + k, load(values, first + k) + 1.0)


def _seconds(work) -> float:
    """A limit is the best of many short runs, since any other work can only lower it."""
    return in_turns(work, most_rounds=30, enough_seconds=2)[0].seconds


def lines_a_second(places: np.ndarray, lines: int = 1, is_writing: bool = True) -> float:
    """In an array whose rows have so many cache lines, the pace of visiting the rows that `places` names."""
    values, firsts = aligned_zeros((places.max() + 1) * lines * WIDTH), (places * lines * WIDTH).astype(np.int32)
    values[:] = 1  # untouched pages would all be one page of zeros
    return len(places) * lines / _seconds(partial(_update if is_writing else _read, values, firsts, lines))


def random_lines_a_second(n_bytes: int) -> float:
    return lines_a_second(np.random.default_rng(0).integers(n_bytes // LINE, size=_TOUCHES))


def streamed_bytes_a_second() -> float:
    return LINE * lines_a_second(np.arange(2), RAM // LINE // 2, is_writing=False)


def flops() -> float:
    square = np.ones((1024, 1024), np.float32)
    return 2 * len(square) ** 3 / _seconds(partial(np.matmul, square, square.copy()))
