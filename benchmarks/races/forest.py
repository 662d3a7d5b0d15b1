"""Random forests.

100 fully grown trees, on the tables and splits of the race `boosting`. We take the data frame; scikit-learn gets an
array with the categories as codes, made beforehand.
"""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import manyclass as mc
from benchmarks.harness import in_turns
from benchmarks.rows import Row, Side
from benchmarks.tabular import frames, geometric_mean, splits


def _coded(X):
    return X.apply(lambda column: column.cat.codes if column.dtype == "category" else column).to_numpy(np.float32)


def _measured(X, X_test, y, y_test):
    ours, peer = mc.RandomForest(n_jobs=1), RandomForestClassifier(random_state=0)
    us, them = in_turns(partial(ours.fit, X, y), partial(peer.fit, _coded(X), y), most_rounds=2)
    return (us.seconds, ours.score(X_test, y_test)), (them.seconds, peer.score(_coded(X_test), y_test))


def run():
    rows = []
    for name, table in frames():
        us, them = np.mean([_measured(*split) for split in splits(table)], axis=0)
        rows.append(Row(name, Side(*us), Side(*them), "scikit-learn"))
        yield rows[-1]
    ours, theirs = (np.mean([getattr(row, side).accuracy for row in rows]) for side in ("ours", "peer"))
    sides = Side(accuracy=ours), Side(accuracy=theirs)
    yield Row("all, as a mean", *sides, "scikit-learn", faster=geometric_mean(row.faster for row in rows)).aiming(
        5, points=0
    )
