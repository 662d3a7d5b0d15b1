"""Sequences.

Handwritten words: fold 1 of ocr trains and the other nine test, and the accuracy is that of letters. Against CRFsuite,
the CRF has every feature and transition, no intercept, and CRFsuite's default penalty. The linear chains have the raw
pixels.
"""

import tempfile
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import logsumexp

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import once
from benchmarks.peers.crfsuite import crf_solver, weights_in
from benchmarks.rows import Row
from benchmarks.solving import our_fit, solver_row
from benchmarks.trained import trained_and_evaluated

C = 0.5  # CRFsuite's default


def _objective(X, y, starts, model):
    is_ours = isinstance(model, mc.SequenceClassifier)
    weights, steps = (model._emissions.weights, model.transitions_) if is_ours else weights_in(model, X.shape[1], 26)
    emissions, loss = X @ weights, 0.0
    for start, stop in pairwise(starts):
        sums, path = emissions[start], y[start:stop]
        for row in range(start + 1, stop):
            sums = logsumexp(sums[:, None] + steps, axis=0) + emissions[row]
        loss += logsumexp(sums) - emissions[np.arange(start, stop), path].sum() - steps[path[:-1], path[1:]].sum()
    return 0.5 * ((weights**2).sum() + (steps**2).sum()) + C * loss


def _arrays(rows):
    return rows.filter(regex=r"^p\d").to_numpy(float), np.unique(rows.label, return_inverse=True)[1], rows.word_id


def run():
    rows = table("ocr", "all")
    train, test = rows[rows.fold == 1], rows[rows.fold != 1]
    (X, y, words), (X_test, y_test, test_words) = _arrays(train), _arrays(test)
    starts = np.r_[np.flatnonzero(np.diff(words, prepend=-1)), len(y)]
    model = mc.SequenceClassifier(C, fit_intercept=False, tol=1e-3, n_jobs=1)
    ours, is_close = our_fit(model, X, y, partial(_objective, X, y, starts), sequences=words)
    with tempfile.TemporaryDirectory() as folder:
        yield solver_row("ocr", ours, [crf_solver(X, y, starts, C, folder)], is_close, job="CRF").aiming(5)

    for method in ("perceptron", "max_margin", "crf"):
        model = mc.SequenceClassifier("cv", method=method, n_jobs=1)
        side = once(
            partial(model.fit, X, y, sequences=words), lambda own: own.score(X_test, y_test, sequences=test_words)
        )
        yield Row("ocr", side, job=f"linear `{method}`, C searched")

    flags = ["--sequence", "word_id", "--ignore", "fold", "--ignore", "position"]
    for pinned, target in (([], 0.195), (["--param", "kernel=linear"], 0.195), (["--param", "degree=3"], 0.14)):
        found, cost = trained_and_evaluated(train, test, *flags, *pinned)
        yield Row(
            "ocr",
            cost.side(found["accuracy"]),
            job=f"`{' '.join(['train --sequence', *pinned])}`",
            figures={"words right": f"{found['sequence_accuracy']:.0%}"},
            targets={f"{1 - target:.1%}": found["accuracy"] >= 1 - target},
        )
