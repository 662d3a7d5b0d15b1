"""Softmax on text.

The peer is the fastest of scikit-learn's sag, saga, L-BFGS and Newton-CG. scikit-learn-intelex hands sparse rows to
those same solvers.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, sparse_problem
from benchmarks.objectives import linear_accuracy, softmax_objective
from benchmarks.peers.scikit_learn import softmax_solvers
from benchmarks.solving import mean_row, our_fit, solver_row


def run():
    rows = []
    for C in (10, 100):
        for name in TEXT_SETS:
            (X, y), judge = sparse_problem(name), partial(linear_accuracy, *sparse_problem(name, "test"))
            ours, is_close = our_fit(mc.LogisticRegression(C=C, n_jobs=1), X, y, partial(softmax_objective, X, y, C))
            peers = softmax_solvers(X, y, C, ["sag", "newton-cg", "saga", "lbfgs"])
            rows.append(solver_row(name, ours, peers, is_close, judge, f"C = {C}"))
            yield rows[-1]
    yield mean_row(rows, 20)
