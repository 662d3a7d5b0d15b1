"""One-vs-one against one-vs-all.

A cell has the test accuracy in per cent, and the seconds for one fit. `KernelSVM` has C = 10, and gamma 0.2 on letter
and 0.3 on clinc150; `LinearSVM` has its defaults.
"""

from functools import partial

import numpy as np

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import best_time
from benchmarks.rows import Row


def _measured(model, X, y, X_test, y_test):
    elapsed = best_time(partial(model.fit, X, y))
    return f"{100 * model.score(X_test, y_test):.1f}, {elapsed:.2g}"


def run():
    cases = [("letter", rows, 26) for rows in (1000, 4000, 16_000)] + [
        ("clinc150", None, count) for count in (10, 50, 150)
    ]
    for name, n_rows, n_classes in cases:
        X, y, X_test, y_test = split(name, n_rows)
        chosen = np.random.default_rng(0).permutation(y.max() + 1)[:n_classes]
        train, test = np.isin(y, chosen), np.isin(y_test, chosen)
        data = X[train], y[train], X_test[test], y_test[test]
        insides = {"kernel": mc.KernelSVM(10, gamma=0.2 if name == "letter" else 0.3), "linear": mc.LinearSVM()}
        figures = {
            f"{kind}, {way}": _measured(strategy(inside, n_jobs=1), *data)
            for kind, inside in insides.items()
            for way, strategy in (("one-vs-one", mc.OneVsOne), ("one-vs-all", mc.OneVsAll))
        }
        yield Row(name, figures={"rows": f"{train.sum():,}", "classes": str(n_classes), **figures})
