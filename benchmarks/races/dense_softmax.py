"""Softmax on dense rows.

The peer is the fastest solver of scikit-learn and scikit-learn-intelex. C is 1, or 0.1 for Fashion-MNIST. All of ocr's
rows train, so it has no test accuracy.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import dense_problem
from benchmarks.objectives import linear_accuracy, softmax_objective
from benchmarks.peers import intelex, scikit_learn
from benchmarks.solving import mean_row, our_fit, solver_row

PROBLEMS = {"letter": 1, "phoneme": 1, "ocr": 1, "Fashion-MNIST": 0.1}
_MOST_CHOLESKY_WEIGHTS = 2000  # past this, one iteration takes longer than any other solver's whole fit


def run():
    rows = []
    for name, C in PROBLEMS.items():
        X, y = dense_problem(name)
        judge = None if name == "ocr" else partial(linear_accuracy, *dense_problem(name, "test"))
        ours, is_close = our_fit(mc.LogisticRegression(C=C, n_jobs=1), X, y, partial(softmax_objective, X, y, C))
        solvers = ["newton-cg", "lbfgs", "sag"]
        solvers += ["newton-cholesky"] * bool(X.shape[1] * (y.max() + 1) < _MOST_CHOLESKY_WEIGHTS)
        peers = [*intelex.softmax_solvers(X, y, C)] if intelex.IS_INSTALLED else []
        rows.append(solver_row(name, ours, [*peers, *scikit_learn.softmax_solvers(X, y, C, solvers)], is_close, judge))
        yield rows[-1]
    yield mean_row(rows, 5)
