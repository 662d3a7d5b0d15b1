"""Growth with the classes.

`LabelTree` on generated texts with ten rows a class. The peer is our own flat `LinearSVM`, and the seconds are those of
the fit. The last row is the whole of `AutoClassifier` with C pinned: a fit to four folds, the calibration on the
fifth, and the last fit.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

import manyclass as mc
from benchmarks.harness import best_of, best_time, once
from benchmarks.rows import Row, Side, both

ROWS_A_CLASS, WORDS, VOCABULARY, TEST_ROWS = 10, 30, 50_000, 2000


def _generated(n_classes):
    """A third of a text's words are of its topic, which 30 classes share, and a fifth of its class."""
    random = np.random.default_rng(0)
    y = np.r_[np.arange(ROWS_A_CLASS * n_classes) % n_classes, random.integers(n_classes, size=TEST_ROWS)]
    of_topic, of_class = (random.integers(VOCABULARY, size=(count, 40)) for count in (n_classes // 30, n_classes))
    topical, own = (random.integers(40, size=(len(y), WORDS // part)) for part in (3, 5))
    common = random.zipf(1.2, (len(y), WORDS - topical.shape[1] - own.shape[1])) % VOCABULARY
    words = np.hstack([common, of_topic[y[:, None] // 30, topical], of_class[y[:, None], own]])
    counts = sp.csr_array((np.ones(words.size), (np.arange(len(y)).repeat(WORDS), words.ravel())), (len(y), VOCABULARY))
    X = TfidfTransformer().fit_transform(counts).astype(np.float32)
    return X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:]


def _one_by_one(model, rows):
    for row in rows:
        model.predict(row)


def _measured(model, X, y, X_test, y_test):
    """The fit; microseconds a row in a batch; and milliseconds for a row alone."""
    measure, rows = best_of if y.max() < 300 else once, [X_test[[row]] for row in range(100)]
    fit = measure(partial(model.fit, X, y), lambda fitted: fitted.score(X_test, y_test))
    in_batch, alone = best_time(partial(model.predict, X_test)), best_time(partial(_one_by_one, model, rows))
    return fit, 1e6 * in_batch / TEST_ROWS, 1e3 * alone / len(rows)


def run():
    for n_classes in (300, 3000, 30_000):
        problem, has_peer = _generated(n_classes), n_classes <= 3000
        ours = _measured(mc.LabelTree(n_jobs=1), *problem)
        flat = _measured(mc.LinearSVM(n_jobs=1), *problem) if has_peer else (Side(), None, None)
        figures = {"µs a row, in a batch": both(ours[1], flat[1]), "ms for one row alone": both(ours[2], flat[2])}
        yield Row(f"{n_classes:,} classes", ours[0], flat[0], "`LinearSVM`" * has_peer, figures=figures)
    model = mc.AutoClassifier("label-tree", params={"C": 1}, n_jobs=1)
    whole, estimate = once(partial(model.fit, *problem[:2])), model.estimates_[0]
    figures = {"rows that judge it": f"{model.out_of_fold_[0].sum():,}", "estimate": str(estimate).partition(" on ")[0]}
    whole.accuracy = model.score(*problem[2:])
    yield Row(f"{n_classes:,} classes", whole, figures=figures, table="The whole job")
