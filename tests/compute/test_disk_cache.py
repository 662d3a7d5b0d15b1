"""Each test starts new processes, since a process compiles a kernel only once."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manyclass

pytestmark = pytest.mark.slow

FIT = """
import hashlib, manyclass as mc
from manyclass.utils import progress
from tests.support import blobs
reports = []
with progress.listening(reports.append):
    model = mc.LogisticRegression().fit(*blobs(3000, 40, 10))
print(hashlib.sha256(model.coef_.tobytes()).hexdigest(), progress.COMPILING in reports)
"""
ROOT = Path(__file__).parents[2]


def fit_in_new_process(cache, **environment):
    """A digest of the weights, and whether anything was compiled."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | environment
    done = subprocess.run([sys.executable, "-c", FIT], env=environment, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    digest, compiled = done.stdout.split()
    return digest, compiled == "True"


def test_a_missing_corrupt_or_unwritable_cache_is_only_a_miss(tmp_path):
    expected, compiled = fit_in_new_process(tmp_path)
    assert compiled
    assert fit_in_new_process(tmp_path) == (expected, False)
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        stored = bytearray(path.read_bytes())
        stored[len(stored) // 2] ^= 1
        path.write_bytes(stored)
    assert fit_in_new_process(tmp_path) == (expected, True)
    assert fit_in_new_process(tmp_path) == (expected, False)
    (tmp_path / "file").touch()  # no folder can be made below a file, even by root
    assert fit_in_new_process(tmp_path / "file") == (expected, True)


def test_a_change_to_a_callee_in_another_file_is_a_miss(tmp_path):
    copy = shutil.copytree(Path(manyclass.__file__).parent, tmp_path / "source" / "manyclass")
    assert fit_in_new_process(tmp_path, PYTHONPATH=str(copy.parent))[1]
    with (copy / "compute" / "lanes.py").open("a") as source:
        source.write("# changed\n")
    assert fit_in_new_process(tmp_path, PYTHONPATH=str(copy.parent))[1]


@pytest.mark.kernels
@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX-512 is an x86 feature")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_kernels_are_right_without_avx512(tmp_path, processor, features):
    from llvmlite.binding import get_host_cpu_features

    if features and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    suites = ["tests/compute/test_lanes.py", "tests/solvers/test_optima.py", "tests/features/test_text.py"]
    suites += [
        "tests/compute/test_proximity.py",
        "tests/compute/test_products.py",
        "tests/solvers/test_ensemble.py",
        "tests/solvers/test_network_steps.py",
        "tests/models/test_kernel_svm.py::test_one_vs_all_is_libsvm_for_each_class",
    ]
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *suites]
    done = subprocess.run(command, env=os.environ | environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
