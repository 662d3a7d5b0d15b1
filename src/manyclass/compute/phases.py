"""Threads that share the phases of one kernel call, where a phase is too short for `run_all` and the GIL.

Every phase has the same number of parts, and starts when all parts of the one before are done. Each thread calls the
kernel, which loops over `claim_part` and `finish_part`. No part belongs to a thread, so any one of them can finish
the call alone: a thread may start late or never, and one that has waited too long leaves. So a machine with fewer free
cores than threads can neither deadlock nor spin for long.
"""

import numpy as np

from manyclass.compute.compile import inline
from manyclass.compute.lanes import aligned_zeros, atomic_add, atomic_element, atomic_maximum

_LINE = 8  # counts to a cache line


def new_board(n_parts: int) -> np.ndarray:
    """The counts of one call, a cache line each: for each part the phases claimed, and last all the parts done."""
    return aligned_zeros(n_parts + 1, _LINE, dtype=np.int64)


@inline
def claim_part(board: np.ndarray, n_phases: int, own: int, patience: int) -> tuple[int, int]:
    """Wait for a part to do, and return its phase and its number: `own` if that is free, as its data is in this cache.

    The phase is `n_phases` once all are done, or after `patience` looks at the board in which no part was finished.
    """
    n_parts, seen, n_looks = len(board) - 1, -1, 0
    while n_looks < patience:
        n_done, n_looks = atomic_element(board, n_parts * _LINE), n_looks + 1
        if n_done != seen:
            seen, phase, n_looks = n_done, n_done // n_parts, 0
            for turn in range(n_parts):
                part = (own + turn) % n_parts
                if phase == n_phases or atomic_maximum(board, part * _LINE, phase + 1) == phase:
                    return phase, part
    return n_phases, own


@inline
def finish_part(board: np.ndarray) -> None:
    """Count a claimed part as done, which shows its results to the other threads."""
    atomic_add(board, board.size - _LINE, 1)
