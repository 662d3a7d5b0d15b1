"""Parts that lie on the workers of a Dask cluster.

Whatever a task needs reaches it through the scheduler's graph, so what a dead worker held is simply computed again.
"""

import contextlib
import copy
import importlib.metadata
import itertools
import logging
import operator
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import reduce
from types import ModuleType
from typing import TYPE_CHECKING, Any

from manyclass.utils.errors import InputError, needed, quoted
from manyclass.utils.parts import Result
from manyclass.utils.threads import thread_count, using_threads

if TYPE_CHECKING:
    from distributed import Client, Future

LOCAL = "local"

_LOOPBACK = "127.0.0.1"  # whoever reaches a scheduler can run code on it
_WAIT_SECONDS = 5
_FAN_IN = 4
# Ctrl-C is for the command, which ends its workers.
_DEAF = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
# Dask has glibc give back all freed memory at once. A solver then spends a third of its time on page faults.
_REUSING_MEMORY = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


def _distributed() -> ModuleType:
    return needed("distributed", "A cluster", "cluster", "Dask")


@contextlib.contextmanager
def connected(address: str | None = None, n_jobs: int | None = None) -> Iterator["Client"]:
    """A client of that scheduler, or of `n_jobs` local processes; without an address, the user's or one of threads."""
    distributed = _distributed()
    import dask

    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
        try:
            yield _client(address, thread_count(n_jobs), stack)
        except distributed.KilledWorker as error:
            raise InputError(
                "Several workers died on the same task. Give them more memory, or cut the data into smaller parts."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise InputError("The scheduler has gone, or has cancelled the work. Check it, and start again.") from error


def _client(address: str | None, n_workers: int, stack: contextlib.ExitStack) -> "Client":
    """Connect or start a cluster, which `stack` will close. Remote workers must have this version of manyclass."""
    distributed = _distributed()
    if address is None:
        with contextlib.suppress(ValueError):
            return distributed.get_client()
    if address in (None, LOCAL):
        import dask

        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="manyclass-", ignore_cleanup_errors=True))
        stack.enter_context(dask.config.set(_REUSING_MEMORY, temporary_directory=folder))
        processes = {"n_workers": n_workers, "threads_per_worker": 1, "preload": [_DEAF]}
        shape = processes if address else {"threads_per_worker": n_workers}
        quiet = {
            "dashboard_address": None,
            "worker_dashboard_address": f"{_LOOPBACK}:0",
            "silence_logs": logging.CRITICAL,
            "scheduler_kwargs": {"dashboard_address": f"{_LOOPBACK}:0", "dashboard": False},
        }
        cluster = stack.enter_context(distributed.LocalCluster(processes=bool(address), **shape, **quiet))
        return stack.enter_context(distributed.Client(cluster, set_as_default=False))
    try:
        client = stack.enter_context(distributed.Client(address, timeout=_WAIT_SECONDS, set_as_default=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}. Give its address, as in tcp://HOST:8786, or {LOCAL}."
        ) from error
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        versions = set(client.run(importlib.metadata.version, "manyclass").values())
    except TimeoutError:
        raise InputError(
            f"The scheduler at {quoted(address)} has no workers. Start some, with `dask worker`."
        ) from None
    except ImportError:
        versions = set()
    if versions != {own := importlib.metadata.version("manyclass")}:
        raise InputError(
            f"The workers at {quoted(address)} lack manyclass {own}. Install it there, and on the scheduler."
        )
    return client


@dataclass(frozen=True)
class _Parcel:
    """A function in a wrapper that Dask leaves closed. It looks inside tuples, lists and partials for tasks."""

    work: Callable[..., Any]

    def __call__(self, *arguments: object) -> object:
        with using_threads(1):
            return self.work(*arguments)


def _delivered(parcel: _Parcel) -> _Parcel:
    return parcel


def _shared(client: "Client", work: Callable[..., object]) -> "Future":
    """A future of `work`, which is sent once and then passed from worker to worker."""
    return client.submit(_delivered, _Parcel(work), pure=False)


def _on_some(parcel: _Parcel, parts: list[object], *arguments: object) -> object:
    return parcel(parts, *arguments)


def _joined(join: Callable[[Result, Result], Result], first: Result, *others: Result) -> Result:
    return reduce(join, others, copy.deepcopy(first))  # a task may be run again, so its inputs must not change


@dataclass(frozen=True)
class Shard:
    """Parts whose tasks run on one worker, or anywhere once that has died."""

    client: "Client"
    worker: str | None
    parts: list["Future"]
    n_threads: int = 1

    def apply(self, task: Callable[..., object], *arguments: object) -> "Future":
        """A future of `task(*arguments)`, in which futures stand for their results."""
        place = {} if self.worker is None else {"workers": [self.worker], "allow_other_workers": True}
        return self.client.submit(task, *arguments, pure=False, **place)

    def submit(self, work: Callable[..., object], *arguments: object) -> "Future":
        """A future of `work(parts, *arguments)`."""
        return self.apply(_on_some, _Parcel(work), self.parts, *arguments)


@dataclass(frozen=True)
class ClusterParts:
    """Provides `Parts`."""

    client: "Client"
    futures: list["Future"]

    def _holders(self) -> list[str | None]:
        """The worker of each part. Where several have a copy, it is the one with the fewest parts so far."""
        for _ in _distributed().as_completed(self.futures, loop=self.client.loop):
            pass
        who_has = self.client.who_has(self.futures)
        loads = defaultdict[Any, int](int)
        holders = []
        for future in self.futures:
            holders.append(min(who_has.get(future.key) or [None], key=loads.__getitem__))
            loads[holders[-1]] += 1
        return holders

    def shards(self) -> list[Shard]:
        """The parts of each worker."""
        held, threads = defaultdict(list), self.client.nthreads()
        for worker, part in zip(self._holders(), self.futures, strict=True):
            held[worker].append(part)
        return [Shard(self.client, worker, parts, threads.get(worker, 1)) for worker, parts in held.items()]

    def mapped(self, work: Callable[[Any], Any]) -> "ClusterParts":
        parcel = _shared(self.client, work)
        pairs = zip(self._holders(), self.futures, strict=True)
        futures = [Shard(self.client, worker, []).apply(operator.call, parcel, part) for worker, part in pairs]
        return ClusterParts(self.client, futures)

    def reduced(
        self, work: Callable[[Iterable[Any]], Result], join: Callable[[Result, Result], Result], is_large: bool = False
    ) -> Result:
        """Each thread of a worker takes some of that worker's parts, and the results are joined up a tree."""
        parcel, results = _shared(self.client, work), []
        for shard in self.shards():
            hands = 1 if is_large else min(shard.n_threads, len(shard.parts))
            own = [shard.apply(_on_some, parcel, shard.parts[first::hands]) for first in range(hands)]
            results.append(own[0] if hands == 1 else shard.apply(_joined, join, *own))
        while len(results) > _FAN_IN:
            groups = (results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN))
            results = [self.client.submit(_joined, join, *group, pure=False) for group in groups]
        return reduce(join, self.client.gather(results))


def submitted(client: "Client", work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator["Future"]:
    """A future of `work` on each item. The workers take turns, and each gets its own copy of `work`, so that they all
    start importing at once."""
    turns = itertools.cycle(worker for worker, count in sorted(client.nthreads().items()) for _ in range(count))
    return (Shard(client, next(turns, None), []).apply(operator.call, _Parcel(work), item) for item in items)


def in_order(client: "Client", work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """`work` on each item, a few ahead of the reader, so that results do not pile up."""
    ahead, pending, parcel = 2 * sum(client.nthreads().values()), [], _shared(client, work)
    for item in items:
        pending.append(client.submit(operator.call, parcel, item, pure=False))
        if len(pending) > ahead:
            yield pending.pop(0).result()
    while pending:
        yield pending.pop(0).result()
