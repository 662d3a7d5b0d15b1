"""How a label tree's times grow with the classes, on generated texts. The peer's column is a flat linear model."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

import manyclass as mc
from benchmarks.harness import Row, best_time, seconds, timed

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


def run():
    times = []
    for n_classes in (300, 3000, 30_000):
        X, y, X_test, y_test = _generated(n_classes)
        rows, cells = [X_test[[row]] for row in range(100)], []
        for model in [mc.LabelTree(n_jobs=1), *[mc.LinearSVM(n_jobs=1)] * (n_classes <= 3000)]:
            fit = min(timed(partial(model.fit, X, y))[0] for _ in range(1 + (n_classes == 300)))
            in_batch = best_time(partial(model.predict, X_test)) / TEST_ROWS
            alone = best_time(partial(_one_by_one, model, rows)) / len(rows)
            speed = f"{1e6 * in_batch:.1f} µs a row, {seconds(alone)} alone"
            cells.append(f"{model.score(X_test, y_test):.1%}; fit {seconds(fit)}; {speed}")
            times += [(in_batch, alone)] * isinstance(model, mc.LabelTree)
        yield Row("growth", f"{n_classes:,} classes", cells[0], "".join(cells[1:]), "")
    in_batch, alone = np.divide(times[-1], times[0])
    yield Row("growth of a prediction", "100 times the classes", f"{in_batch:.1f}x a row, {alone:.1f}x alone", "", "")
