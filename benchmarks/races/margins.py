"""Crammer-Singer and Weston-Watkins.

At C = 1. LIBLINEAR has no Weston-Watkins, so ours is held against its Crammer-Singer.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, sparse_problem
from benchmarks.harness import in_turns
from benchmarks.objectives import linear_accuracy, margin_objective
from benchmarks.peers.liblinear import crammer_singer_solvers
from benchmarks.rows import Row
from benchmarks.solving import fastest_peer, our_fit


def run():
    for name in TEXT_SETS:
        (X, y), judge = sparse_problem(name), partial(linear_accuracy, *sparse_problem(name, "test"))
        (largest, is_close), (every, _) = (
            our_fit(
                mc.LinearSVM(multi_class=kind, fit_intercept=False, n_jobs=1), X, y, partial(margin_objective, X, y)
            )
            for kind in ("crammer_singer", "weston_watkins")
        )
        peer = fastest_peer(name, crammer_singer_solvers(X, y, 1), is_close)
        largest, every, theirs = in_turns(largest, every, peer.fit, judge=judge)
        yield Row(name, largest, theirs, "LIBLINEAR", job="Crammer-Singer").aiming(3)
        yield Row(name, every, theirs, "its Crammer-Singer", job="Weston-Watkins").aiming(1.5)
