"""Thousands of classes.

`LabelTree` and napkinXC's `PLT` both run at their defaults. The peer gets the quicker of its two searches, and the
accuracy of the better. `train` has no options.
"""

import tempfile
from functools import partial

import numpy as np
import scipy.sparse as sp
from napkinxc.models import PLT

import manyclass as mc
from benchmarks.data import sparse_problem, table
from benchmarks.harness import best_time, in_turns
from benchmarks.rows import Row
from benchmarks.trained import trained_and_evaluated


def run():
    (X, y), (X_test, y_test) = sparse_problem("wordnet"), sparse_problem("wordnet", "test")
    X, X_test = (sp.csr_matrix(rows, dtype=np.float32) for rows in (X, X_test))
    ours, lists = mc.LabelTree(n_jobs=1), [[label] for label in y.tolist()]
    with tempfile.TemporaryDirectory() as folder:
        peer = PLT(folder, threads=1)
        us, them = in_turns(partial(ours.fit, X, y), partial(peer.fit, X, lists), enough_seconds=45)
        searches = {
            name: partial(PLT(folder, threads=1, tree_search_type=name).predict, X_test, top_k=1)
            for name in ("exact", "beam")
        }
        name = min(searches, key=lambda name: best_time(searches[name]))
        sides = in_turns(partial(ours.predict, X_test), searches[name])
        best = max(
            np.mean([found == [true] for found, true in zip(search(), y_test, strict=True)])
            for search in searches.values()
        )
    us.accuracy, them.accuracy = ours.score(X_test, y_test), best
    yield Row("wordnet", us, them, "napkinXC", job="fit").aiming(3, points=0)
    yield Row("wordnet", *sides, f"napkinXC, {name} search", job="prediction").aiming(3)

    found, cost = trained_and_evaluated(table("wordnet"), table("wordnet", "test"))
    targets = {"55%": found["accuracy"] >= 0.55, "2 GB": cost.megabytes < 2e9 / 2**20}
    figures = {"ECE": f"{found['ece']:.3f}"}
    yield Row("wordnet", cost.side(found["accuracy"]), job="`train`", figures=figures, targets=targets)
