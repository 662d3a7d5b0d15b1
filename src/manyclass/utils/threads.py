"""Serial kernels on Python threads, over families, folds, blocks of classes or stripes of rows.

The outermost work has first call on the threads, and inner work takes any that fall idle. Work is cut by the data alone
and summed in order, so no result depends on the thread count. Start-up, reading, counting n-grams and one sparse
softmax fit are serial.
"""

import contextlib
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextvars import ContextVar, copy_context
from typing import Generic, TypeVar

from manyclass.utils.blas import limit_own_thread, serial_blas
from manyclass.utils.context import setting

Task = TypeVar("Task")
Result = TypeVar("Result")

_allowed: ContextVar[int] = ContextVar("allowed", default=1)
_idle: ContextVar["_Idle | None"] = ContextVar("idle", default=None)
_cancelled: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancelled", default=())
_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


def thread_count(n_jobs: int | None) -> int:
    """The number of threads for `n_jobs`: None and -1 mean all cores, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _cores() + 1 + (n_jobs or -1))


@functools.cache
def _cores() -> int:
    """The number of cores that this process may use, within a container's quota."""
    import joblib

    return joblib.cpu_count()


@contextlib.contextmanager
def using_threads(n_jobs: int | None, calls_blas: bool = True) -> Iterator[None]:
    """Let `run_all` use this many threads, and BLAS only one. Unless the work `calls_blas`, BLAS is left alone."""
    count = thread_count(n_jobs)
    blas = serial_blas() if calls_blas else contextlib.nullcontext()
    with setting(_allowed, count), setting(_idle, _Idle(count - 1) if count > 1 else None), blas:
        yield


def allowed_threads() -> int:
    return _allowed.get()


def run_all(work: Callable[[Task], Result], tasks: Iterable[Task], at_once: int | None = None) -> list[Result]:
    """The results of `work` on each task, in order. The caller works too, and takes on any allowed thread that falls
    idle, so the last fold of a search spreads its blocks of classes."""
    tasks, idle = list(tasks), _idle.get()
    n_threads = min(len(tasks), at_once or len(tasks))
    if idle is None or n_threads <= 1:
        return [work(task) for task in tasks]
    return _Team(work, tasks, n_threads - 1, idle).results()


@contextlib.contextmanager
def waiting() -> Iterator[None]:
    """Let a third thread work in this one's place, while it waits for another."""
    if (idle := _idle.get()) is None:
        yield
        return
    idle.add(1)
    try:
        yield
    finally:
        idle.add(-1)


class _Idle:
    """How many more threads may work. A thread that has waited never waits again for its turn, since it may hold a lock
    that the others need. So for a moment the count can be below zero."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()

    @property
    def count(self) -> int:
        return max(self._count, 0)

    def add(self, count: int) -> None:
        with self._lock:
            self._count += count

    def take(self) -> bool:
        with self._lock:
            has_one = self._count > 0
            self._count -= has_one
        return has_one


class _Team(Generic[Task, Result]):
    """The threads of one `run_all`. They live for that call, so a forked child never inherits them."""

    def __init__(self, work: Callable[[Task], Result], tasks: list[Task], max_helpers: int, idle: _Idle) -> None:
        self._work, self._idle, self._places = work, idle, _Idle(max_helpers)
        self._futures = [Future[Result]() for _ in tasks]
        self._queue, self._cancelled = deque(zip(tasks, self._futures, strict=True)), threading.Event()
        self._context = copy_context()
        self._context.run(_allowed.set, 1)
        self._context.run(_cancelled.set, (*_cancelled.get(), self._cancelled))

    def results(self) -> list[Result]:
        """Run the tasks and return their results, or raise the error of the first that failed."""
        try:
            self._drain(Exception)
            with contextlib.nullcontext() if all(map(Future.done, self._futures)) else waiting():
                return [future.result() for future in self._futures]
        finally:
            self._queue.clear()
            self._cancelled.set()

    def _drain(self, passed_on: type[BaseException]) -> None:
        """Run tasks until none is left. An error of the kind `passed_on` goes to its future, and ends the queue."""
        while True:
            try:
                task, future = self._queue.popleft()
            except IndexError:
                return
            self._recruit()
            try:
                future.set_result(self._context.copy().run(self._work, task))
            except passed_on as error:
                self._queue.clear()
                future.set_exception(error)

    def _recruit(self) -> None:
        """Start a helper, if tasks wait and a thread is idle."""
        if self._queue and self._places.take():
            if self._idle.take():
                threading.Thread(target=self._help).start()
            else:
                self._places.add(1)

    def _help(self) -> None:
        try:
            limit_own_thread()
            self._drain(BaseException)
        finally:
            self._idle.add(1)


class Workspaces(Generic[Result]):
    """Scratch space for tasks: as many are made as are ever in use at once. No result may depend on which one is."""

    def __init__(self, make: Callable[[], Result]) -> None:
        self._make, self._free = make, deque[Result]()

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Result]:
        try:
            workspace = self._free.pop()
        except IndexError:
            workspace = self._make()
        yield workspace
        self._free.append(workspace)


def partition(count: int) -> list[range]:
    """`range(count)` dealt out to this thread and the idle ones, for independent jobs that gain from a shared cache."""
    n_threads = min(1 + idle.count if (idle := _idle.get()) else 1, count)
    return [range(first, count, n_threads) for first in range(n_threads)]


class OutOfTime(Exception):
    """The deadline of `until` has passed."""


def until(deadline: float) -> contextlib.AbstractContextManager[None]:
    """Once `time.monotonic()` has passed `deadline`, the next checkpoint raises `OutOfTime`."""
    return setting(_deadline, deadline)


def partway(deadline: float, fraction: float) -> float:
    """The time by which this `fraction` of what is left until `deadline` has passed."""
    now = time.monotonic()
    return now + fraction * (deadline - now)


def checkpoint() -> None:
    """End a worker whose caller has gone, after Ctrl-C or another worker's error. Call it between passes."""
    if (events := _cancelled.get()) and any(cancelled.is_set() for cancelled in events):
        raise CancelledError
    if time.monotonic() > _deadline.get():
        raise OutOfTime


def pieces(count: int, size: int) -> Iterator[int]:
    """Where each piece of a long job starts, with a checkpoint before it."""
    for start in range(0, count, size):
        checkpoint()
        yield start


def slices(count: int, size: int) -> Iterator[slice]:
    """The `pieces` of a long job as slices. A `size` of 0 counts as 1."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in pieces(count, size))


def map_blocks(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """The results of `work` on each of those slices, in order, on all allowed threads."""

    def run(block: slice) -> Result:
        checkpoint()
        return work(block)

    return [run(slice(0, count))] if 0 < count <= size else run_all(run, list(slices(count, size)))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_cores.cache_clear)
