"""Lasso and elastic net.

Softmax at C = 10 on text and C = 1 on phoneme; the elastic net has an `l1_ratio` of 0.5. saga, in float32, would need
minutes. Its passes are tripled until it has used 15 times our time. If they suffice first, it is charged a third of
them. Its accuracy is that of its last fit, wherever that stopped.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, dense_problem, sparse_problem
from benchmarks.harness import best_of, once
from benchmarks.objectives import linear_accuracy, softmax_objective
from benchmarks.peers.scikit_learn import softmax_solvers
from benchmarks.rows import Row
from benchmarks.solving import our_fit

_TARGET = 10


def run():
    for l1_ratio, job in ((1, "lasso"), (0.5, "elastic net")):
        for name in [*TEXT_SETS, "phoneme"]:
            yield _race(name, l1_ratio, job).aiming(_TARGET)


def _race(name, l1_ratio, job):
    problem, C = (sparse_problem, 10) if name in TEXT_SETS else (dense_problem, 1)
    (X, y), judge = problem(name), partial(linear_accuracy, *problem(name, "test"))
    model = mc.LogisticRegression(C=C, l1_ratio=l1_ratio, n_jobs=1)
    our_work, is_close = our_fit(model, X, y, partial(softmax_objective, X, y, C))
    ours, (_, fit) = best_of(our_work, judge), next(softmax_solvers(X, y, C, ["saga"], l1_ratio=l1_ratio))
    fitted = []
    while True:
        peer = once(lambda: fitted.append(fit(3 ** len(fitted))), lambda _: judge(fitted[-1]))
        if is_close(fitted[-1]):
            peer.seconds /= 3
            break
        if peer.seconds > 1.5 * _TARGET * ours.seconds:
            break
    return Row(name, ours, peer, "scikit-learn saga", job=job, is_peer_stopped=True)
