"""The perceptron, and streams.

Both perceptrons make ten passes, or fewer if ours makes no more mistakes. `partial_fit` makes five, in batches of a
twentieth of the rows.
"""

from functools import partial

import numpy as np
from sklearn.linear_model import Perceptron

import manyclass as mc
from benchmarks.data import TEXT_SETS, sparse_problem
from benchmarks.harness import in_turns
from benchmarks.rows import Row, Side

_PASSES = 10


def run():
    for name in TEXT_SETS:
        (X, y), test = sparse_problem(name), sparse_problem(name, "test")
        X = X.astype(np.float32)  # the faster type for the peer
        ours = mc.Perceptron(max_iter=_PASSES).fit(X, y)
        peer = Perceptron(max_iter=ours.n_iter_, tol=None)
        fits = partial(ours.fit, X, y), partial(peer.fit, X, y)
        sides = in_turns(*fits, judge=lambda model, test=test: model.score(*test))
        yield Row(name, *sides, "scikit-learn", job="perceptron").aiming(5, points=0)
    (X, y), test, random = sparse_problem("banking77"), sparse_problem("banking77", "test"), np.random.default_rng(0)
    for C in (10, 100):
        online = mc.LogisticRegression(C=C)
        for _ in range(5):
            for rows in np.array_split(random.permutation(len(y)), 20):
                online.partial_fit(X[rows], y[rows])
        us, batch = online.score(*test), mc.LogisticRegression(C=C).fit(X, y).score(*test)
        row = Row("banking77", Side(accuracy=us), Side(accuracy=batch), "our `fit`", job=f"`partial_fit`, C = {C}")
        yield row.aiming(points=1.5)
