"""One-vs-all SVM.

The squared hinge at C = 1. The peer is the faster of LIBLINEAR's dual and primal solvers. scikit-learn's `LinearSVC`
is the same library, and scikit-learn-intelex has none of its own.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, sparse_problem
from benchmarks.objectives import hinge_objective, linear_accuracy
from benchmarks.peers.liblinear import one_vs_all_solvers
from benchmarks.solving import mean_row, our_fit, solver_row


def run():
    rows = []
    for name in TEXT_SETS:
        (X, y), judge = sparse_problem(name), partial(linear_accuracy, *sparse_problem(name, "test"))
        ours, is_close = our_fit(mc.LinearSVM(fit_intercept=False, n_jobs=1), X, y, partial(hinge_objective, X, y, 1))
        rows.append(solver_row(name, ours, one_vs_all_solvers(X, y, 1), is_close, judge))
        yield rows[-1]
    yield mean_row(rows, 6)
