"""Decision trees.

Fully grown. scikit-learn settles equal splits at random, so its accuracy is the mean over its timed fits.
"""

from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import in_turns
from benchmarks.rows import Row


def run():
    for name in ("letter", "Fashion-MNIST", "news20"):
        (X, y, X_test, y_test), ours, peers = split(name), mc.DecisionTree(n_jobs=1), []

        def fit_peer(X=X, y=y, peers=peers):
            peers.append(DecisionTreeClassifier(random_state=len(peers)).fit(X, y))

        us, them = in_turns(partial(ours.fit, X, y), fit_peer)
        us.accuracy, them.accuracy = ours.score(X_test, y_test), np.mean([own.score(X_test, y_test) for own in peers])
        yield Row(name, us, them, "scikit-learn").aiming(None if name == "news20" else 3, points=0.2)
