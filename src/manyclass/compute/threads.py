"""Serial kernels on Python threads. Work is cut by the data alone, so no result depends on the thread count."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_allowed: ContextVar[int] = ContextVar("allowed", default=1)
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean all cores, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + (n_jobs or -1))


@contextlib.contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Let `run_all` use this many threads, and BLAS only one."""
    token = _allowed.set(thread_count(n_jobs))
    try:
        with _serial_blas:
            yield
    finally:
        _allowed.reset(token)


def allowed_threads() -> int:
    return _allowed.get()


def run_all(work: Callable[[Task], Result], tasks: Iterable[Task], at_once: int | None = None) -> list[Result]:
    """`work` on each task, in order. Only the outermost call with several tasks takes threads."""
    tasks = list(tasks)
    workers = min(_allowed.get(), len(tasks), at_once or len(tasks))
    if workers <= 1:
        return [work(task) for task in tasks]
    cancelled = threading.Event()

    def run(task: Task) -> Result:
        _allowed.set(1)
        _cancelled.set(cancelled)
        return work(task)

    # A pool that lives for one call is never inherited by a forked child.
    pool = ThreadPoolExecutor(workers)
    try:
        return [future.result() for future in [pool.submit(copy_context().run, run, task) for task in tasks]]
    finally:
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)


def shares(count: int) -> list[range]:
    """`range(count)` dealt out to the threads, for jobs that are independent but gain from a shared cache."""
    hands = min(_allowed.get(), count)
    return [range(first, count, hands) for first in range(hands)]


class OutOfTime(Exception):
    pass


@contextlib.contextmanager
def until(deadline: float) -> Iterator[None]:
    """Once `time.monotonic()` has passed `deadline`, the next checkpoint raises `OutOfTime`."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def checkpoint() -> None:
    """End a worker whose caller has gone, after Ctrl-C or another worker's error. Call it between passes."""
    cancelled = _cancelled.get()
    if cancelled and cancelled.is_set():
        raise CancelledError
    if time.monotonic() > _deadline.get():
        raise OutOfTime


def pieces(count: int, size: int) -> Iterator[int]:
    """Where each piece of a long job starts, with a checkpoint before it."""
    for start in range(0, count, size):
        checkpoint()
        yield start


@functools.cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """The BLAS limit belongs to the process, so the first fit to start sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _blas().limit(limits=1)
            self._users += 1

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            if self._users == 0:
                self._limit.restore_original_limits()


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.reset)
