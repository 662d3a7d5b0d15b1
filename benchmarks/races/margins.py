"""Crammer-Singer and Weston-Watkins.

At C = 1. LIBLINEAR has no Weston-Watkins, so ours is held against its Crammer-Singer. The unseen set is 18,000 lines
of Python's standard library in 40 classes, on which nothing was tuned.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, split
from benchmarks.harness import in_turns
from benchmarks.objectives import linear_accuracy, margin_objective
from benchmarks.peers.liblinear import crammer_singer_solvers
from benchmarks.rows import Row
from benchmarks.solving import fastest_peer, our_fit
from benchmarks.texts import unseen_problem


def _race(name, X, y, X_test, y_test):
    (largest, is_close), (every, _) = (
        our_fit(mc.LinearSVM(multi_class=kind, fit_intercept=False, n_jobs=1), X, y, partial(margin_objective, X, y))
        for kind in ("crammer_singer", "weston_watkins")
    )
    peer = fastest_peer(name, crammer_singer_solvers(X, y, 1), is_close)
    judge = partial(linear_accuracy, X_test, y_test)
    largest, every, theirs = in_turns(largest, every, peer.fit, judge=judge, enough_seconds=4)
    yield Row(name, largest, theirs, "LIBLINEAR", job="Crammer-Singer").aiming(4)
    yield Row(name, every, theirs, "its Crammer-Singer", job="Weston-Watkins").aiming(1.5)


def run():
    for name in TEXT_SETS:
        yield from _race(name, *split(name))
    yield from _race("source code, unseen", *unseen_problem())
