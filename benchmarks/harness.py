"""Timing work in this process, and the memory that it takes. Needs Linux and the GNU C library."""

import ctypes
import gc
import time
import warnings
from collections.abc import Callable
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

from benchmarks.rows import Side

SLOW_SECONDS = 5.0  # a peer that takes longer runs once


def timed(work: Callable):
    started = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # peers are stopped early on purpose
        warnings.filterwarnings("ignore", "(?i).*line search")  # or run on until rounding stops them
        result = work()
    return time.perf_counter() - started, result


def _resident_megabytes(key: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0]) / 2**10


def once(work: Callable, judge: Callable | None = None) -> Side:
    """Its seconds, how far it raised the resident memory, and the accuracy that `judge` finds in its result."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier work freed would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
    before = _resident_megabytes("VmRSS")
    elapsed, result = timed(work)
    extra = max(_resident_megabytes("VmHWM") - before, 0)
    return Side(elapsed, float(judge(result)) if judge else None, extra)


def in_turns(*works: Callable, judge: Callable | None = None, most_rounds=15, enough_seconds=8.0) -> list[Side]:
    """Each one's least time in two or more rounds. Taking turns lets a busy spell on the machine slow all alike.

    The first is ours. Memory is that of the second round, since the first may compile or import.
    """
    sides, started = [once(work, judge) for work in works], time.perf_counter()
    repeated = [at for at, side in enumerate(sides) if at == 0 or side.seconds < SLOW_SECONDS]
    for turn in range(1, most_rounds):
        for at in repeated:
            again = once(works[at]) if turn == 1 else Side(timed(works[at])[0], None, sides[at].megabytes)
            sides[at].seconds, sides[at].megabytes = min(sides[at].seconds, again.seconds), again.megabytes
        if time.perf_counter() - started > enough_seconds:
            break
    return sides


def best_of(work: Callable, judge: Callable | None = None) -> Side:
    """Of two to five runs."""
    return in_turns(work, judge=judge, most_rounds=5, enough_seconds=3)[0]


def best_time(work: Callable) -> float:
    return best_of(work).seconds
