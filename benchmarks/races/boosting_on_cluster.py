"""Boosting on a cluster.

120 trees for 1,000,000 generated rows of 50 columns and 10 classes, on two Dask workers of one thread each, against one
process on the same two cores. A tree's sample of these rows is small enough to send to the client. The second row
forces the way of a sample of over 256 MB, in which the workers keep their rows and send histograms.
"""

import logging
from functools import partial
from unittest import mock

import dask
import dask.array as da
from distributed import Client, wait

import manyclass as mc
from benchmarks.generated import network_labelled
from benchmarks.harness import timed
from benchmarks.rows import Row, Side
from manyclass.solvers.ensemble.in_parts import PartsBooster

_ROWS, _TEST_ROWS, _CLASSES, _TREES = 1_000_000, 50_000, 10, 120


def run():
    X, y = network_labelled(_ROWS + _TEST_ROWS, _CLASSES)

    def side(rows, labels):
        mc.GradientBoosting(max_iter=4).fit(rows, labels)  # which compiles
        seconds, model = timed(partial(mc.GradientBoosting(max_iter=_TREES).fit, rows, labels))
        return Side(seconds, model.score(X[_ROWS:], y[_ROWS:]))

    name, alone = f"{_ROWS:,} x 50, {_CLASSES} classes", side(X[:_ROWS], y[:_ROWS])
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}),
        Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL),
    ):
        wait(given := dask.persist(*(da.from_array(own[:_ROWS], (_ROWS // 8, *own.shape[1:])) for own in (X, y))))
        yield Row(name, side(*given), alone, "one process", job="samples").aiming(points=0.3)
        with mock.patch.object(PartsBooster, "_samples_in_room", return_value=0):
            yield Row(name, side(*given), alone, "one process", job="histograms").aiming(points=0.3)
