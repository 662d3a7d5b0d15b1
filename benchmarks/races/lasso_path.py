"""The lasso path.

A path has 100 values of C, starting where the first weight enters: two decades on news20, and four on phoneme. news20
is cut to every fifth row, and to the words of at least ten of those. Every model on the path must be within the
tolerance, and glmnet gets the loosest `thresh` for which that holds. It is tightened no further once it has used 6
times our time. The race needs R with glmnet (Debian's `r-cran-glmnet`).
"""

from functools import partial

import numpy as np

import manyclass as mc
from benchmarks.data import dense_problem, sparse_problem
from benchmarks.harness import best_of
from benchmarks.objectives import softmax_objective
from benchmarks.peers import glmnet
from benchmarks.rows import CannotRun, Row, Side
from benchmarks.solving import TOLERANCE

_TARGET, _LEAST_TEXTS = 2, 10


def run():
    if not glmnet.is_installed():
        raise CannotRun("install R with glmnet, such as Debian's r-cran-glmnet")
    X, y = (own[::5] for own in sparse_problem("news20"))
    texts = X[:, X.getnnz(axis=0) >= _LEAST_TEXTS], y
    for name, (X, y), decades in [("news20", texts, 2), ("phoneme", dense_problem("phoneme"), 4)]:
        model = mc.LogisticRegression(l1_ratio=1, n_jobs=1)
        Cs = model.path(X, y, Cs=1).Cs[0] * np.logspace(0, decades, 100)
        ours = best_of(partial(model.path, X, y, Cs=Cs))
        reached, optima = (
            np.array([softmax_objective(X, y, fit.C, fit) for fit in model.set_params(tol=tol).path(X, y, Cs=Cs)])
            for tol in (model.tol, 1e-6)
        )
        assert (reached <= optima * (1 + TOLERANCE)).all(), "our defaults stopped short of the tolerance"
        for threshold in (mark * 10.0**-power for power in range(4, 12) for mark in (0.3, 0.1)):
            elapsed, objectives = glmnet.lasso_path(X, y, Cs, threshold)
            assert (objectives > optima * (1 - 1e-4)).all(), "a peer found a better optimum than the reference"
            error = (objectives / optima).max() - 1
            if error <= TOLERANCE or elapsed > 3 * _TARGET * ours.seconds:  # a tighter `thresh` only takes longer
                break
        figures = {"`thresh`": f"{threshold:.0e}", "its largest error": f"{error:.2%}"}
        row = Row(name, ours, Side(elapsed), "glmnet", figures=figures, is_peer_stopped=bool(error > TOLERANCE))
        yield row.aiming(_TARGET)
