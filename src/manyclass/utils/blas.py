"""Holding BLAS to one thread: its own threads would compete with ours, and its sums depend on their number.

MKL, and OpenBLAS built on OpenMP, have a limit for each thread. The OpenBLAS in NumPy's and SciPy's wheels has one pool
for the process, which even `openblas_set_num_threads_local` changes. There the first job to start lowers the limit and
the last to end restores it, unless it was 1 already or the user has set another meanwhile.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterable, Iterator

from threadpoolctl import LibController, ThreadpoolController

_Limits = dict[str, tuple[LibController, int]]  # by the library's path


@functools.lru_cache(1)
def _libraries(n_modules: int) -> tuple[list[LibController], list[LibController]]:
    """The loaded libraries that have a limit for each thread, and the others. Any import may have loaded one more."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    local = [own for own in found if _has_local_limit(own)]
    return local, [own for own in found if own not in local]


def _has_local_limit(library: LibController) -> bool:
    is_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp" and sys.platform != "win32"
    return is_openmp or library.internal_api == "mkl"


def _set_limit(library: LibController, limit: int) -> None:
    # Only the thread that first set OpenBLAS's limit is heard by threadpoolctl, but our jobs start and end on any.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(limit)
    release(force=False)


def _lower(libraries: Iterable[LibController]) -> _Limits:
    """Set each limit to 1, and return those that were higher."""
    higher = {own.filepath: (own, limit) for own in libraries if (limit := own.get_num_threads() or 1) > 1}
    for library, _ in higher.values():
        _set_limit(library, 1)
    return higher


def _restore(limits: _Limits) -> None:
    for library, limit in limits.values():
        if library.get_num_threads() == 1:
            _set_limit(library, limit)


class _SharedLimits:
    """The limits that belong to the process, lowered for as long as any job runs."""

    def __init__(self) -> None:
        self._lock, self._n_jobs, self._originals = threading.Lock(), 0, _Limits()

    def __enter__(self) -> None:
        libraries = _libraries(len(sys.modules))[1]
        with self._lock:
            self._originals |= _lower(libraries)
            self._n_jobs += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_jobs = max(self._n_jobs - 1, 0)
            if self._n_jobs == 0:
                _restore(self._originals)
                self._originals.clear()

    def forget_jobs(self) -> None:
        """A forked child has none of its parent's other threads, and so none of their jobs."""
        self._lock, self._n_jobs = threading.Lock(), 0


_shared_limits = _SharedLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_limits.forget_jobs)


def limit_own_thread() -> _Limits:
    """Lower the limits that belong to the calling thread, and return what they were."""
    return _lower(_libraries(len(sys.modules))[0])


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold every BLAS that is loaded by now to one thread. A thread started inside must call `limit_own_thread`."""
    originals = limit_own_thread()
    try:
        with _shared_limits:
            yield
    finally:
        _restore(originals)
