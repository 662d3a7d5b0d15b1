"""How much memory a job may take: the machine's, or the budget that a user's bound leaves."""

import contextlib
import ctypes
import gc
import math
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from manyclass.utils.context import setting
from manyclass.utils.errors import InputError, in_bytes

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"

_budget: ContextVar[int | None] = ContextVar("budget", default=None)
_MANY_CELLS = 4_000_000


def machine_memory() -> int:
    """The bytes of the machine's memory, or what a container or `ulimit -v` leaves of it."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.virtual_memory().total)
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit != resource.RLIM_INFINITY)


def memory_budget() -> int | None:
    """The memory budget in bytes, inside `within`."""
    return _budget.get()


def within(budget: int) -> contextlib.AbstractContextManager[None]:
    """Give the block's jobs a memory budget, in bytes."""
    return setting(_budget, budget)


def resident_bytes() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


def peak_bytes() -> int:
    """The most that this process has had resident, mapped pages included."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "linux":  # whose `ru_maxrss` starts at that of the parent
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def give_back(n_cells: float = math.inf) -> None:
    """Return freed memory to the system. glibc keeps it, though the next stage's arrays are too large to reuse it.

    That takes a twentieth of a second, so it is skipped after work on few cells.
    """
    if n_cells < _MANY_CELLS:
        return
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextlib.contextmanager
def pausing_collection() -> Iterator[None]:
    """Pause the garbage collector, for work that makes many objects and no garbage, such as importing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def check_memory(needed_bytes: int, what: str, remedy: str) -> int:
    """Refuse, before allocating, what this machine could never hold. Returns how many times over it fits."""
    memory = memory_budget() or machine_memory()
    if needed_bytes > memory:
        holder = "the bound on memory leaves" if memory_budget() else "this machine has"
        raise InputError(f"{what} needs {in_bytes(needed_bytes)}; {holder} {in_bytes(memory)}. {remedy}")
    return memory // max(needed_bytes, 1)
