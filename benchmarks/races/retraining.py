"""Retraining without a search.

The old model has 70% of the training rows, and lacks the second commonest class. On all the rows, `retrain` then
stands against a new search, whose accuracy it should keep.
"""

from functools import partial

import numpy as np

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import in_turns
from benchmarks.rows import Row
from benchmarks.tabular import frames, splits

_TABLES = ("diamonds_cut", "dry_bean", "gss_occupation", "wine_quality", "letter")


def _problems():
    for name in ("banking77", "clinc150"):
        train, test = table(name), table(name, "test")
        yield name, train[["text"]], test[["text"]], train.label.to_numpy(), test.label.to_numpy()
    yield from ((name, *next(splits(rows))) for name, rows in frames() if name in _TABLES)


def run():
    for name, X, X_test, y, y_test in _problems():
        classes, counts = np.unique(y, return_counts=True)
        is_old = (np.random.default_rng(0).random(len(y)) < 0.7) & (y != classes[np.argsort(counts)[-2]])
        old = mc.AutoClassifier(n_jobs=1).fit(X[is_old], y[is_old])
        works = partial(old.retrain, X, y), partial(mc.AutoClassifier(n_jobs=1).fit, X, y)
        us, them = in_turns(*works, judge=lambda model, X=X_test, y=y_test: model.score(X, y), most_rounds=2)
        yield Row(name, us, them, "a new search").aiming(points=0.5)
