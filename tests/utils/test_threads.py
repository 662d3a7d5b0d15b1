import threading
import time

import pytest

from manyclass.utils.atomic import replacing
from manyclass.utils.threads import checkpoint, partition, run_all, using_threads


def test_results_keep_their_order_and_inner_calls_stay_on_their_thread_while_all_are_busy():
    all_here = threading.Barrier(3, timeout=30)

    def outer(task):
        all_here.wait()
        threads = set(run_all(lambda _: threading.get_ident(), range(4)))
        all_here.wait()
        return task, threads == {threading.get_ident()}

    with using_threads(3):
        assert run_all(outer, range(6)) == [(task, True) for task in range(6)]


def test_an_inner_call_takes_on_a_thread_that_has_no_work():
    all_here = threading.Barrier(3, timeout=30)
    with using_threads(3):
        found = run_all(lambda count: run_all(lambda _: all_here.wait(), range(count)), [2, 1])
    assert sorted(found[0] + found[1]) == [0, 1, 2]


def test_work_is_dealt_to_the_threads_that_are_idle_even_inside_a_task():
    both_here = threading.Barrier(2, timeout=30)

    def hands(_):
        both_here.wait()
        count = len(partition(10))
        both_here.wait()
        return count

    with using_threads(3):
        assert partition(4) == [range(0, 4, 3), range(1, 4, 3), range(2, 4, 3)]
        assert run_all(hands, range(2)) == [2, 2]
    assert partition(4) == [range(4)]


def test_no_more_tasks_run_at_once_than_asked():
    def work(_):
        time.sleep(0.002)
        return threading.get_ident()

    with using_threads(8):
        assert len(set(run_all(work, range(40), at_once=2))) <= 2


def test_the_first_task_to_fail_in_order_gives_the_error():
    later_has_failed = threading.Event()

    def work(task):
        if task == 1:
            later_has_failed.set()
        later_has_failed.wait(30)
        raise KeyError(task)

    with using_threads(2), pytest.raises(KeyError, match="0"):
        run_all(work, range(4))


def test_an_error_ends_the_other_workers():
    started, ended = threading.Event(), threading.Event()

    def work(task):
        if task == 0:
            started.wait(30)
            raise KeyError
        try:
            started.set()
            for _ in range(6000):
                checkpoint()
                time.sleep(0.01)
        finally:
            ended.set()

    with using_threads(2), pytest.raises(KeyError):
        run_all(work, range(2))
    assert ended.wait(30)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    def write_then_fail():
        with replacing(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_then_fail()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
