"""Nearest neighbours.

Five neighbours, timed from fitting to the last test row, against the fastest of scikit-learn's algorithms and
precisions. Its trees run only on letter.
"""

from functools import partial

from sklearn.neighbors import KNeighborsClassifier

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import in_turns, timed
from benchmarks.rows import Row

PROTOTYPES = "One neighbour among prototypes, against one among all rows:"


def accuracy(model, X, y, X_test, y_test):
    return model.fit(X, y).score(X_test, y_test)


def run():
    for name in ("letter", "Fashion-MNIST", "news20"):
        # scikit-learn's trees take no sparse rows, and cannot beat brute force on hundreds of columns.
        data, algorithms = split(name), ["brute", "kd_tree", "ball_tree"][: 3 if name == "letter" else 1]
        narrow = data[0].astype("float32"), data[1], data[2].astype("float32"), data[3]
        peers = {
            f"{algorithm}, {parts[0].dtype}": partial(accuracy, KNeighborsClassifier(algorithm=algorithm), *parts)
            for algorithm in algorithms
            for parts in (data, narrow)
        }
        ours, best = (
            partial(accuracy, mc.KNeighbors(n_jobs=1), *data),
            min(peers, key=lambda peer: timed(peers[peer])[0]),
        )
        sides = in_turns(ours, peers[best], judge=float)
        yield Row(name, *sides, f"scikit-learn {best}").aiming(1, points=0.2)

    data = split("letter")
    whole = accuracy(mc.KNeighbors(1), *data)
    for prototypes in ("condensed", "edited", "edited_condensed", "covering"):
        model = mc.KNeighbors(1, prototypes=prototypes)
        reached, share = accuracy(model, *data), len(model.prototypes_) / len(data[1])
        figures = {"accuracy, %": f"{100 * reached:.1f}", "with all": f"{100 * whole:.1f}", "rows kept": f"{share:.1%}"}
        targets = {"a fifth, within 4 points": share <= 0.2 and reached >= whole - 0.04}
        yield Row(
            "letter",
            job=prototypes,
            figures=figures,
            targets=targets if prototypes == "condensed" else {},
            table=PROTOTYPES,
        )
