"""Peers' results that take most of an hour, kept from one run of a race to the next on the same machine."""

import hashlib
import os
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.peers import auto_gluon
from benchmarks.rows import CannotRun


def autogluon(train: Path, test: Path) -> tuple[float, np.ndarray]:
    """AutoGluon's seconds and test probabilities. They are kept in the folder MANYCLASS_KEPT, if that is set."""
    digest = hashlib.sha256(train.read_bytes() + test.read_bytes()).hexdigest()[:16]
    path = Path(os.environ.get("MANYCLASS_KEPT", train.parent)) / f"autogluon-{digest}.npz"
    if not path.exists():
        if not (python := os.environ.get("MANYCLASS_AUTOGLUON")):
            raise CannotRun("name a Python that has autogluon.tabular[all] in MANYCLASS_AUTOGLUON")
        subprocess.run([python, "-P", auto_gluon.__file__, train, test, path], check=True, capture_output=True)
    with np.load(path) as result:
        return float(result["seconds"]), result["proba"]
