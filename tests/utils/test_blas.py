import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from manyclass.utils import blas
from manyclass.utils.threads import run_all, using_threads

LATE_SCIPY = """
import sys, numpy, threadpoolctl
from manyclass.utils.threads import using_threads
with using_threads(1):
    assert "scipy" not in sys.modules
import scipy.linalg
with threadpoolctl.threadpool_limits(2), using_threads(1):
    assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"} == {1}
"""


def limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_serial_inside_and_restored_after():
    with threadpool_limits(2):
        with using_threads(2):
            with using_threads(2):
                assert limits() == {1}
            assert limits() == {1}
        assert limits() == {2}


def test_the_limit_is_restored_after_an_error():
    with threadpool_limits(2):
        with pytest.raises(KeyError), using_threads(2):
            raise KeyError
        assert limits() == {2}


def test_jobs_may_start_and_end_on_different_threads():
    has_started, may_end = threading.Event(), threading.Event()

    def job():
        with using_threads(1):
            has_started.set()
            may_end.wait(30)
            return limits()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        with using_threads(1):
            later = pool.submit(job)
            has_started.wait(30)
        may_end.set()
        assert later.result() == {1}
        assert limits() == {2}
        assert pool.submit(job).result() == {1}


def test_a_limit_that_the_user_sets_meanwhile_stays():
    with threadpool_limits(2):
        with using_threads(1):
            threadpool_limits(3)
        assert limits() == {3}


def test_blas_is_left_alone_if_it_is_serial_or_the_work_does_not_call_it(monkeypatch):
    monkeypatch.setattr(blas, "_set_limit", None)
    with threadpool_limits(1), using_threads(2):
        assert limits() == {1}
    with threadpool_limits(2), using_threads(2, calls_blas=False):
        assert limits() == {2}


def test_a_limit_for_each_thread_reaches_the_workers_and_no_other_thread(monkeypatch):
    class LocalLibrary(threading.local):
        filepath, limit = "local", 4

        def get_num_threads(self):
            return self.limit

        def set_num_threads(self, limit):
            self.limit = limit

    library, both_here = LocalLibrary(), threading.Barrier(2, timeout=30)
    monkeypatch.setattr(blas, "_libraries", lambda n_modules: ([library], []))
    with using_threads(2), ThreadPoolExecutor(1) as pool:
        assert run_all(lambda _: (both_here.wait(), library.limit)[1], range(2)) == [1, 1]
        assert pool.submit(library.get_num_threads).result() == 4
    assert library.limit == 4


def test_scipy_is_not_imported_but_its_blas_is_limited_once_it_is():
    subprocess.run([sys.executable, "-c", LATE_SCIPY], check=True)
