"""Softmax on text.

The peer is the fastest of scikit-learn's sag, saga, L-BFGS and Newton-CG. scikit-learn-intelex hands sparse rows to
those same solvers. The unseen set is 18,000 lines of Python's standard library in 40 classes, on which nothing was
tuned. It stands outside the mean.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, split
from benchmarks.objectives import linear_accuracy, softmax_objective
from benchmarks.peers.scikit_learn import softmax_solvers
from benchmarks.solving import mean_row, our_fit, solver_row
from benchmarks.texts import unseen_problem


def _race(name, C, X, y, X_test, y_test):
    ours, is_close = our_fit(mc.LogisticRegression(C=C, n_jobs=1), X, y, partial(softmax_objective, X, y, C))
    peers = softmax_solvers(X, y, C, ["sag", "newton-cg", "saga", "lbfgs"])
    return solver_row(name, ours, peers, is_close, partial(linear_accuracy, X_test, y_test), f"C = {C}")


def run():
    rows = []
    for C in (10, 100):
        for name in TEXT_SETS:
            rows.append(_race(name, C, *split(name)))
            yield rows[-1]
    yield mean_row(rows, 20)
    yield _race("source code, unseen", 10, *unseen_problem()).aiming(20)
