"""What a record says of the machine that it was taken on."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba import config

from benchmarks.processes import CORES

_PACKAGES = (
    "numpy numba scikit-learn scikit-learn-intelex liblinear-official fasttext-numpy2 napkinxc hiclass "
    "python-crfsuite mapie cleanlab dask-ml sentence-transformers torch lightgbm catboost xgboost xgboost-cpu"
)


def instructions() -> str:
    """The widest vectors that our kernels are compiled for."""
    features = get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
    names = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+neon": "Neon", "+sse2": "SSE2"}
    return next((name for feature, name in names.items() if feature in features.split(",")), platform.machine())


def this_machine() -> dict:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
    packages = {name: versions[name] for name in _PACKAGES.split() if name in versions}
    return {
        "processor": f"{model[1] if model else platform.machine()} ({get_host_cpu_name()})",
        "cores": len(CORES),
        "instructions": instructions(),
        "packages": {"Python": platform.python_version(), **packages},
    }
