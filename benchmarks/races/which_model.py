"""Each family by itself.

Tuned and calibrated as by `train --estimator`. A cell has the test accuracy in per cent, the seconds to train, the
microseconds to predict a row, and the megabytes of the saved estimator. Fashion-MNIST has its first 10,000 rows, and
banking77 its word 1-2-grams, which are too many columns for `gaussian-discriminant`.
docs/tables.md draws the lessons.
"""

import tempfile
from functools import partial
from pathlib import Path

import manyclass as mc
from benchmarks.data import TEXT_SETS, split
from benchmarks.harness import timed
from benchmarks.rows import Row, number

FAMILIES = [
    "logistic",
    "linear-svm",
    "boosting",
    "neural-network",
    "forest",
    "kernel-svm",
    "neighbors",
    "gaussian-discriminant",
    "decision-tree",
    "naive-bayes",
]


def run():
    names = "letter", "phoneme", "Fashion-MNIST", "banking77"
    problems = {name: split(name, 10_000 if name == "Fashion-MNIST" else None) for name in names}
    for family in FAMILIES:
        suited = (name for name in names if family != "gaussian-discriminant" or name not in TEXT_SETS)
        yield Row(job=f"`{family}`", figures={name: _cell(family, *problems[name]) for name in suited})


def _cell(family, X, y, X_test, y_test):
    model = mc.AutoClassifier(family, n_jobs=1)
    fitting = min(timed(partial(model.fit, X, y))[0] for _ in range(2))
    predicting, accuracy = min(timed(partial(model.score, X_test, y_test)) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        mc.save(model.estimator_, path := Path(folder) / "model")
        size = path.stat().st_size / 1e6
    return f"{100 * accuracy:.1f}, {number(fitting)}, {1e6 * predicting / len(y_test):.0f}, {size:.2g}"
