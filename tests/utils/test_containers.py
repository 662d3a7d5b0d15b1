"""What a container or a shared machine changes: the home folder, the quota, and who may write to a cache."""

import os
import subprocess
import sys
import time
from pathlib import Path

import joblib
import psutil
import pytest

import manyclass as mc
from manyclass.compute import disk_cache
from manyclass.compute.compile import compiled
from manyclass.utils import memory, progress, threads
from manyclass.utils.threads import thread_count
from tests.support import blobs


def doubled(value):
    return 2 * value


def is_compiled_anew():
    heard = []
    with progress.listening(heard.append):
        assert compiled(doubled)(21) == 42
    return progress.COMPILING in heard


@pytest.fixture
def generation(tmp_path, monkeypatch):
    """The folder of a cache that holds one kernel."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert (is_compiled_anew(), is_compiled_anew()) == (True, False)
    return next((tmp_path / "manyclass").iterdir())


@pytest.mark.parametrize("opened", ["folder", "file"])
def test_a_cache_that_others_may_write_is_not_unpickled(generation, opened):
    (generation if opened == "folder" else next(generation.iterdir())).chmod(0o777)
    assert is_compiled_anew()


def test_nor_is_one_that_another_user_owns(generation, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: generation.stat().st_uid + 1)
    assert is_compiled_anew()


def test_only_a_few_recent_generations_are_kept(tmp_path, monkeypatch):
    ages = {"0" * 16: 1, "1" * 16: 2, "2" * 16: 3, "3" * 16: 100, "vectors": 100}
    for name, days in ages.items():
        (folder := tmp_path / "manyclass" / name).mkdir(parents=True)
        (folder / "kernel").touch()
        os.utime(folder, (time.time() - 86_400 * days,) * 2)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert is_compiled_anew()
    assert set(ages) & {path.name for path in (tmp_path / "manyclass").iterdir()} == {"0" * 16, "1" * 16, "vectors"}


def test_the_key_covers_the_constants_that_kernels_import():
    package = Path(mc.__file__).parent
    covered = {path.relative_to(package).as_posix() for path in disk_cache.kernel_sources(package)}
    assert {"core/validation.py", "compute/lanes.py", "utils/progress.py"} <= covered
    assert "cli/train.py" not in covered


def test_a_user_without_a_home_can_predict(tmp_path):
    X, y = blobs(spread=10)
    mc.save(mc.LinearSVM().fit(X, y), tmp_path / "model")
    script = f"""
import pwd, manyclass as mc
def nobody(_):
    raise KeyError
pwd.getpwuid = nobody
print(*mc.load("model").predict({X[:3].tolist()}))
"""
    unset = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (list(map(str, y[:3])), "")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_default_thread_count_keeps_to_a_quota(monkeypatch):
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 5)
    assert (thread_count(None), thread_count(-2), thread_count(8)) == (5, 4, 8)


def test_windows_knows_its_memory(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert memory.machine_memory() == psutil.virtual_memory().total
