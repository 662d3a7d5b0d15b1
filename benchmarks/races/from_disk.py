"""A table from disk.

1,000,000 generated rows of 1,000 columns and 20 classes, with `--memory 1GB`: softmax at one C, calibrated. The peer is
Polars' reader, scaling and one of our own fits, in memory. Both are whole processes on all cores. The temporary disk
writes about 400 MB/s, and the machine's 24 GB can cache the chunks.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logsumexp

import manyclass as mc
from benchmarks.generated import embeddings
from benchmarks.processes import CORES, measured
from benchmarks.rows import Row
from benchmarks.solving import TOLERANCE

_SHAPE, _C = (1_000_000, 1000, 20), 0.01
# Polars' reader and one fit, with no search, no calibration and no guessing of types.
_IN_MEMORY = f"""
import sys, numpy as np, polars as pl, manyclass as mc
names = pl.scan_csv(sys.argv[1]).collect_schema().names()
frame = pl.read_csv(sys.argv[1], schema=dict.fromkeys(names, pl.Float32))
y, frame = frame["label"].to_numpy(), frame.drop("label")
mean, scale, X = frame.mean().to_numpy(), frame.std(ddof=0).to_numpy(), frame.to_numpy(order="c", writable=True)
del frame
X -= mean
X /= scale
model = mc.LogisticRegression(C={_C}).fit(X, y)
np.savez(sys.argv[2], mean=mean, scale=scale, coef=model.coef_, intercept=model.intercept_)
"""


def _write(path, n_rows, n_features, n_classes):
    with path.open("wb") as file:
        for number, (X, y) in enumerate(embeddings(n_rows, n_features, n_classes)):
            pl.DataFrame(X.round(4)).with_columns(label=y).write_csv(file, include_header=not number)


def _objectives(fitted, model):
    """Of both, on the features of the fit in memory."""
    ours, order = model.estimator_, np.argsort(model.classes_.astype(int))
    weights = [(ours.coef_[order], ours.intercept_[order]), (fitted["coef"], fitted["intercept"])]
    values = np.array([0.5 * (coef**2).sum() for coef, _ in weights])
    for X, y in embeddings(*_SHAPE):
        X = (X.round(4).astype(np.float64) - fitted["mean"]) / fitted["scale"]
        for at, scores in enumerate(X @ coef.T + intercept for coef, intercept in weights):
            values[at] += _C * (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
    return values


def run():
    with tempfile.TemporaryDirectory() as folder:
        data, model, fitted = (Path(folder) / name for name in ("rows.csv", "model", "fitted.npz"))
        flags = "--label", "label", "-o", model, "--memory", "1GB", "--estimator", "logistic", "--param", f"C={_C}"
        for shape in ((30_000, *_SHAPE[1:]), _SHAPE):  # the first compiles
            _write(data, *shape)
            ours = measured(["-m", "manyclass", "train", data, *flags], CORES)
            peer = measured(["-c", _IN_MEMORY, data, fitted], CORES)
        name = f"{data.stat().st_size / 1e9:.1f} GB of CSV"
        found, wanted = _objectives(dict(np.load(fitted)), mc.load(model))
        scoring = measured(["-m", "manyclass", "evaluate", model, data], CORES)
    gap = found / wanted - 1
    targets = {
        "1 GB": ours.megabytes < 1e9 / 2**20,
        "twice as long at most": ours.seconds <= 2 * peer.seconds,
        "objective 1e-3": gap <= TOLERANCE,
    }
    figures = {"objective against it": f"{gap:+.0e}"}
    yield Row(name, ours.side(), peer.side(), "in memory", job="`train`", figures=figures, targets=targets)
    yield Row(name, scoring.side(), job="`evaluate`")
