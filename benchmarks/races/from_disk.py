"""A table from disk.

`train --memory 600MB` on a CSV file of 1,000,000 generated rows, 50 columns and 10 classes (those of `boosting_large`),
with its search and calibration. In memory is Polars' reader and one of our own fits, with neither. XGBoost, in external
memory at its default learning rate and depth, is given as long as our boosting took. All are whole processes on all
cores. The machine's memory can cache the temporary files.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import manyclass as mc
from benchmarks.generated import network_labelled
from benchmarks.objectives import softmax_objective
from benchmarks.peers import external_xgboost
from benchmarks.processes import CORES, measured
from benchmarks.rows import Row
from benchmarks.solving import TOLERANCE

_ROWS, _FIRST_ROWS, _TEST_ROWS, _CLASSES, _C, _BOUND = 1_000_000, 50_000, 50_000, 10, 0.01, 600e6
_FLAGS = {"logistic": ["--param", f"C={_C}"], "boosting": []}
_IN_MEMORY = f"""
import sys, polars as pl, manyclass as mc
frame = pl.read_csv(sys.argv[1], schema=dict.fromkeys(pl.scan_csv(sys.argv[1]).collect_schema().names(), pl.Float32))
y, X = frame["label"].cast(int).to_numpy(), frame.drop("label").to_numpy(order="c", writable=True)
del frame
if sys.argv[3] == "logistic":
    X -= X.mean(axis=0, dtype=float)
    X /= X.std(axis=0, dtype=float)
mc.save((mc.LogisticRegression(C={_C}) if sys.argv[3] == "logistic" else mc.GradientBoosting()).fit(X, y), sys.argv[2])
"""


def _fits(data, family):
    """The cost and the model, from disk and in memory."""
    bounded, free = data.with_name("bounded"), data.with_name("free")
    flags = "--label", "label", "--memory", f"{_BOUND:.0f}B", "--estimator", family, *_FLAGS[family]
    ours = measured(["-m", "manyclass", "train", data, "-o", bounded, *flags], CORES)
    peer = measured(["-c", _IN_MEMORY, data, free, family], CORES)
    return (ours, peer), (mc.load(bounded), mc.load(free))


def _row(name, family, costs, accuracies):
    row = Row(name, *(cost.side(own) for cost, own in zip(costs, accuracies, strict=True)), "in memory", job=family)
    row.targets["600 MB"] = costs[0].megabytes < _BOUND / 2**20
    row.targets["twice as long at most"] = costs[0].seconds <= 2 * costs[1].seconds
    return row.aiming(points=0.3)


def run():
    X, y = network_labelled(_ROWS + _TEST_ROWS, _CLASSES)
    table = pl.DataFrame(X := X.round(3)).with_columns(label=y)
    X_test, y_test, mean, scale = X[_ROWS:], y[_ROWS:], X[:_ROWS].mean(axis=0), X[:_ROWS].std(axis=0)

    def accuracy(model, rows):
        return float(np.mean(model.predict(rows).astype(int) == y_test))

    with tempfile.TemporaryDirectory() as folder:
        data, test = Path(folder) / "rows.csv", Path(folder) / "test.csv"
        table[:_FIRST_ROWS].write_csv(data)
        for family in _FLAGS:  # which compiles
            _fits(data, family)
        table[:_ROWS].write_csv(data)
        table[_ROWS:].write_csv(test)
        name, frame = f"{data.stat().st_size / 1e6:.0f} MB of CSV", table[_ROWS:].drop("label")

        costs, (ours, peer) = _fits(data, "logistic")
        row = _row(name, "softmax", costs, (accuracy(ours, frame), accuracy(peer, (X_test - mean) / scale)))
        scaled = (X[:_ROWS] - mean) / scale
        found, wanted = (softmax_objective(scaled, y[:_ROWS], _C, own) for own in (ours.estimator_, peer))
        row.figures["objective against it"] = f"{found / wanted - 1:+.0e}"
        row.targets["objective 1e-3"] = bool(found / wanted - 1 <= TOLERANCE)
        yield row

        costs, (ours, peer) = _fits(data, "boosting")
        yield (row := _row(name, "boosting", costs, (accuracy(ours, frame), accuracy(peer, X_test))))

        rival = measured(["-P", external_xgboost.__file__, data, test, costs[0].seconds], CORES)
    reached, rounds = rival.output.split()
    facts = {"job": "boosting", "figures": {"its rounds": rounds}, "is_peer_stopped": True}
    yield Row(name, row.ours, rival.side(float(reached)), "XGBoost", **facts).aiming(points=0)
