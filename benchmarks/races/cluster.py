"""A cluster.

Two Dask workers of one thread each, which share this machine's cores with their scheduler.

The texts are spliced from banking77's, and tested on its test rows. Their job is the whole `train` command with
`linear-svm` at one C, calibrated, and includes starting the cluster. Its memory is that of the largest process. The
program with all rows' features and duals would not fit in 1.4 GB, so one process of that size trains from disk.

The other rows time softmax alone, against our own fit in memory. dask-ml fits only two classes, and is stopped
after 12 steps of L-BFGS, short of the tolerance.
"""

import logging
import os
import signal
import tempfile
import threading
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression as DaskLogistic
from distributed import Client, wait

import manyclass as mc
from benchmarks.data import sparse_problem, table
from benchmarks.generated import embeddings, spliced_texts
from benchmarks.harness import best_time, timed
from benchmarks.objectives import softmax_objective
from benchmarks.processes import CORES
from benchmarks.rows import Row, Side
from benchmarks.solving import TOLERANCE
from benchmarks.trained import trained_and_scored

_ROWS, _FEATURES, _C = 100_000, 200, 0.04
_PEER_STEPS = 12
_TEXTS, _FILES, _BOUND = 600_000, 8, 1400  # megabytes


def _problem(n_classes):
    X, y = map(np.concatenate, zip(*embeddings(_ROWS, _FEATURES, n_classes), strict=True))
    rows, labels = dask.persist(*(da.from_array(own, (_ROWS // 8, *own.shape[1:])) for own in (X, y)))
    wait([rows, labels])
    return X, y, rows, labels


def _binary_objective(X, y, model):
    coef = np.ravel(model.coef_).astype(np.float64)
    return 0.5 * coef @ coef + _C * np.logaddexp(0, (1 - 2 * y) * (X @ coef + model.intercept_)).sum()


def _against_dask_ml():
    """It has only two classes, and penalises the intercept, which matters little here."""
    X, y, rows, labels = _problem(2)
    best = _binary_objective(X, y, mc.LogisticRegression(C=_C, tol=1e-6).fit(X, y))

    def is_close(model):
        return _binary_objective(X, y, model) <= best * (1 + TOLERANCE)

    ours = partial(mc.LogisticRegression(C=_C).fit, rows, labels)
    assert is_close(ours())
    DaskLogistic(solver="lbfgs", max_iter=1).fit(rows, labels)  # which imports it on the workers
    elapsed, peer = timed(partial(DaskLogistic(C=_C, solver="lbfgs", max_iter=_PEER_STEPS, tol=0).fit, rows, labels))
    data = f"{_ROWS:,} x {_FEATURES}, 2 classes"
    assert not is_close(peer), "dask-ml reached the tolerance, so fewer steps might do"
    return Row(data, Side(best_time(ours)), Side(elapsed), "dask-ml lbfgs", is_peer_stopped=True).aiming(1)


def _against_one_process(name, X, y, rows, labels, C):
    alone, reference = timed(partial(mc.LogisticRegression(C=C).fit, X, y))
    elapsed, model = timed(partial(mc.LogisticRegression(C=C).fit, rows, labels))
    gap = softmax_objective(X, y, C, model) / softmax_objective(X, y, C, reference) - 1
    figures = {"passes": f"{model.n_iter_}, {reference.n_iter_}", "objective against it": f"{gap:+.0e}"}
    return Row(name, Side(elapsed), Side(alone), "one process", figures=figures, targets={"1e-3": gap <= TOLERANCE})


def _whole_command():
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder) / "parts").mkdir()
        for number, rows in spliced_texts(_TEXTS).groupby(np.arange(_TEXTS) * _FILES // _TEXTS):
            rows.to_parquet(data / f"{number}.parquet", index=False)
        family, bound = ("--estimator", "linear-svm", "--param", "C=0.1"), ("--memory", f"{_BOUND}MB")
        trained = partial(trained_and_scored, data, Path(folder) / "model", table("banking77", "test"), *family)
        name, ours = f"{_TEXTS:,} spliced texts", trained("--cluster", "local", "--threads", 2, cores=CORES[-2:])
        fits = {f"{_BOUND:,} MB a worker": ours.megabytes < _BOUND * 1e6 / 2**20}
        alone = trained(*bound, cores=CORES[-1:])
        yield Row(name, ours, alone, "one process from disk, on one core", targets=fits).aiming(1, points=0.2)
        yield Row(name, ours, trained(*bound, cores=CORES[-2:]), "one process from disk, on both cores")
        yield Row(name, ours, trained(cores=CORES[-2:]), "one process in memory, on both cores")


def run():
    yield from _whole_command()
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL
    ) as client:
        yield _against_dask_ml()
        X, y = sparse_problem("banking77")
        chunks = da.from_array(X, (len(y) // 4 + 1, -1), asarray=False)
        for rows in (X, chunks):  # which loads the kernels, here and on the workers
            mc.LogisticRegression(C=10).fit(rows, y)
        yield _against_one_process("banking77, C = 10", X, y, chunks, y, 10)
        problem, name = _problem(100), f"{_ROWS:,} x {_FEATURES}, 100 classes"
        mc.LogisticRegression(C=_C).fit(problem[0][:30_000], problem[1][:30_000])
        yield _against_one_process(name, *problem, _C)

        threading.Timer(1, os.kill, [min(client.run(os.getpid).values()), signal.SIGKILL]).start()
        yield _against_one_process(f"{name}, a worker killed after 1 s", *problem, _C)
