"""Calibrators.

Each method of `Calibrated`, on two models' scores of news20. Half of the test rows fit a map and the others judge it,
so that neither is more like the training rows. scikit-learn is given the same scores. "Apart" is the mean of a row's
largest gap from its probabilities; its isotonic curves give some true classes probability zero. Our sigmoid and
isotonic fits also refit on each half, and summarise the rows for thresholds. scikit-learn is given naive Bayes'
log-odds, which our time includes. The last rows are of a small and a large input: 400 rows of digits, and 11,000 of
clinc150.
"""

from functools import partial

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import best_of
from benchmarks.peers.given import GivenScores
from benchmarks.rows import Row, Side, both
from manyclass.calibration.calibrator import METHODS
from manyclass.compute.softmax import log_odds

_PEER_METHODS = ("temperature", "sigmoid", "isotonic")
_CURVES = _PEER_METHODS[1:]


def _row(data, job, y, *fits):
    """A fit is its cost and its probabilities: ours, and perhaps the peer's."""
    results = [mc.metrics.evaluate(y, shares, range(shares.shape[1])) for _, shares in fits]
    sides = [Side(cost.seconds, own.accuracy, cost.megabytes) for (cost, _), own in zip(fits, results, strict=True)]
    ours, peer = [*results, None][:2]
    figures = {
        name: both(getattr(ours, key), peer and getattr(peer, key), "{:.3f}".format)
        for name, key in (("log-loss", "log_loss"), ("ECE", "ece"))
    }
    row = Row(data, *sides, job=job, figures=figures)
    if peer:
        gap = np.abs(fits[0][1] - fits[1][1]).max(axis=1).mean()
        row.peer_name, row.figures["apart"], row.targets["0.01 apart"] = "scikit-learn", f"{gap:.1g}", bool(gap < 0.01)
    return row.aiming(2) if job.strip("`") in _CURVES else row


def _rows(name, scores, y, fitted, judged, methods, are_logs=False):
    """A row for each method, fitted to some of the rows and judged on others."""
    for method in methods:
        ours = mc.Calibrated("precomputed", method, n_jobs=1)
        fits = [(best_of(partial(ours.fit, scores[fitted], y[fitted])), ours.predict_proba(scores[judged]))]
        if method in _PEER_METHODS:
            inputs = log_odds(scores) if are_logs and method != "temperature" else scores
            peer = CalibratedClassifierCV(FrozenEstimator(GivenScores().fit(inputs, y)), method=method)
            cost = best_of(partial(peer.fit, inputs[fitted], y[fitted]))
            fits.append((cost, peer.predict_proba(inputs[judged])))
        job = f"`auto`, which takes `{ours.method_}`" if method == "auto" else f"`{method}`"
        yield _row(name, job, y[judged], *fits)


def _other_rows(name, X, y, n_trained, n_fitted):
    """The curves on a linear SVM's scores. The rows that neither it nor the map is fitted to judge them."""
    trained, fitted, judged = np.split(np.random.default_rng(0).permutation(len(y)), [n_trained, n_trained + n_fitted])
    scores = mc.LinearSVM().fit(X[trained], y[trained]).decision_function(X)
    return _rows(f"linear SVM, {name}", scores, y, fitted, judged, _CURVES)


def run():
    X, y, X_test, y_test = split("news20")
    fitted, judged = np.array_split(np.random.default_rng(0).permutation(len(y_test)), 2)
    bayes = np.log(mc.NaiveBayes("multinomial", alpha=0.01).fit(X, y).predict_proba(X_test))
    yield _row("naive Bayes", "none", y_test[judged], (Side(), np.exp(bayes[judged])))
    for name, scores in (("naive Bayes", bayes), ("linear SVM", mc.LinearSVM().fit(X, y).decision_function(X_test))):
        yield from _rows(name, scores, y_test, fitted, judged, ("auto", *METHODS), are_logs=scores is bayes)
    X, y = load_digits(return_X_y=True)
    yield from _other_rows("digits", X / 16, y, 300, 400)
    yield from _other_rows("clinc150", *split("clinc150")[:2], 2000, 11_000)
