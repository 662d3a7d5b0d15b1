"""A cluster.

Softmax on two Dask workers, against our own fit in one process. dask-ml fits only two classes.
"""

import logging
import os
import signal
import threading
from functools import partial

import dask
import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression as DaskLogistic
from distributed import Client, wait

import manyclass as mc
from benchmarks.data import sparse_problem
from benchmarks.generated import embeddings
from benchmarks.harness import best_time, timed
from benchmarks.objectives import softmax_objective
from benchmarks.rows import Row, Side
from benchmarks.solving import TOLERANCE, fastest_peer
from manyclass.core.dask.cluster import ClusterParts

_ROWS, _FEATURES, _C = 400_000, 200, 0.01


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

    def peer(solver, effort):
        return DaskLogistic(C=_C, solver=solver, max_iter=effort, tol=0).fit(rows, labels)

    ours = partial(mc.LogisticRegression(C=_C).fit, rows, labels)
    assert is_close(ours())
    data = f"{_ROWS:,} x {_FEATURES}, 2 classes"
    best_peer = fastest_peer(data, [(f"dask-ml {own}", partial(peer, own)) for own in ("lbfgs", "admm")], is_close)
    return Row(data, Side(best_time(ours)), Side(best_time(best_peer.fit)), best_peer.name).aiming(1)


def _counted(fit):
    """Seconds, the model, and how many times the workers were asked for something."""
    reduced, calls = ClusterParts.reduced, []
    ClusterParts.reduced = lambda *own, **options: calls.append(1) or reduced(*own, **options)
    try:
        return *timed(fit), len(calls)
    finally:
        ClusterParts.reduced = reduced


def _against_one_process(name, X, y, rows, labels, C):
    alone, reference = timed(partial(mc.LogisticRegression(C=C).fit, X, y))
    elapsed, model, rounds = _counted(partial(mc.LogisticRegression(C=C).fit, rows, labels))
    gap = softmax_objective(X, y, C, model) / softmax_objective(X, y, C, reference) - 1
    figures, targets = {"rounds": str(rounds), "objective against it": f"{gap:+.0e}"}, {"1e-3": gap <= TOLERANCE}
    return Row(name, Side(elapsed), Side(alone), "one process", figures=figures, targets=targets)


def run():
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL
    ) as client:
        yield _against_dask_ml()
        X, y = sparse_problem("banking77")
        yield _against_one_process(
            "banking77, C = 10", X, y, da.from_array(X, (len(y) // 4 + 1, -1), asarray=False), y, 10
        )
        problem, name = _problem(100), f"{_ROWS:,} x {_FEATURES}, 100 classes"
        mc.LogisticRegression(C=_C).fit(problem[0][:30_000], problem[1][:30_000])
        yield _against_one_process(name, *problem, _C)

        threading.Timer(4, os.kill, [min(client.run(os.getpid).values()), signal.SIGKILL]).start()
        yield _against_one_process(f"{name}, a worker killed after 4 s", *problem, _C)
