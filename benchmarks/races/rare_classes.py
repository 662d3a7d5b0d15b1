"""Macro-F1 and balanced accuracy, when asked for.

`AutoClassifier(metric=...)` against LightGBM with balanced class weights, on the tables and splits of the race for the
best model.
"""

import tempfile
from itertools import islice

import numpy as np
from sklearn.metrics import balanced_accuracy_score, f1_score

import manyclass as mc
from benchmarks import kept
from benchmarks.peers.boosters import LightGBM
from benchmarks.rows import Row, both
from benchmarks.tabular import frames, splits, write_split

METRICS = {"macro_f1": lambda *labels: f1_score(*labels, average="macro"), "balanced_accuracy": balanced_accuracy_score}


def _one_split(split):
    X, X_test, y, y_test = split
    with tempfile.TemporaryDirectory() as folder:
        proba = kept.booster(LightGBM, split, write_split(split, folder)[0], "balanced", class_weight="balanced")[1]
    ours = (mc.AutoClassifier(metric=name, n_jobs=1).fit(X, y).predict(X_test) for name in METRICS)
    return [
        [score(y_test, own), score(y_test, proba.argmax(axis=1))]
        for own, score in zip(ours, METRICS.values(), strict=True)
    ]


def _row(name, pairs, **more):
    shown = (both(*pair, "{:.3f}".format, is_more_better=True) for pair in pairs)
    return Row(name, figures=dict(zip(["macro-F1: ours, LightGBM's", "balanced accuracy"], shown, strict=True)), **more)


def run():
    found = []
    for name, rows in frames():
        found.append(np.mean(list(map(_one_split, islice(splits(rows), 3))), axis=0))
        yield _row(name, found[-1])
    means = np.mean(found, axis=0)
    yield _row("mean", means, targets={"ahead in both": (means[:, 0] > means[:, 1]).all()})
