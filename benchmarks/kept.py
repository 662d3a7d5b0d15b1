"""Peers' results that take most of an hour. They are kept for the next run, in the folder that MANYCLASS_KEPT names."""

import hashlib
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import timed
from benchmarks.peers import auto_gluon, set_fit
from benchmarks.rows import CannotRun

_CATBOOST_CLASSES = 100


def _kept(peer: str, files: list[Path], write) -> tuple[float, np.ndarray]:
    """A peer's seconds and test probabilities for these files, which `write` saves to a path if they are not known."""
    digest = hashlib.sha256(b"".join(own.read_bytes() for own in files)).hexdigest()[:16]
    if not (path := Path(os.environ.get("MANYCLASS_KEPT", files[0].parent)) / f"{peer}-{digest}.npz").exists():
        write(path)
    with np.load(path) as result:
        return float(result["seconds"]), result["proba"]


def autogluon(train: Path, test: Path) -> tuple[float, np.ndarray]:
    def write(path):
        if not (python := os.environ.get("MANYCLASS_AUTOGLUON")):
            raise CannotRun("name a Python that has autogluon.tabular, its boosters and PyTorch in MANYCLASS_AUTOGLUON")
        subprocess.run([python, "-P", auto_gluon.__file__, train, test, path], check=True, capture_output=True)

    return _kept("autogluon", [train, test], write)


def booster(kind, split, train: Path, name: str = "", **options) -> tuple[float, np.ndarray]:
    def write(path):
        peer = kind(split[0], split[2])
        seconds = timed(lambda: peer.fit(**options))[0]
        np.savez(path, seconds=seconds, proba=peer.predict(peer.prepared(split[1])))

    return _kept(name or kind.__name__, [train], write)


def boosters(split, train: Path) -> list[tuple[float, np.ndarray]]:
    from benchmarks.peers.boosters import CatBoost, LightGBM  # which the other peers can do without

    return [booster(kind, split, train) for kind in (LightGBM, CatBoost)[: 1 + (max(split[2]) < _CATBOOST_CLASSES)]]


def setfit(encoder: str, train: Path, test: Path) -> np.ndarray:
    """Its test probabilities."""

    def write(path):
        examples, rows = (pd.read_csv(own, keep_default_na=False) for own in (train, test))
        seconds, model = timed(lambda: set_fit.trained(encoder, examples))
        np.savez(path, seconds=seconds, proba=set_fit.predict_proba(model, rows.text))

    return _kept(f"setfit-{encoder.rpartition('/')[2]}", [train, test], write)[1]
