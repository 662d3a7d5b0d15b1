"""Each method of `Calibrated`, on scores of news20. The peer is scikit-learn's, given the same scores.

Half of the test rows fit a map and the others judge it, so that neither is more like the training rows.
"""

from functools import partial

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import Row, best_time, seconds
from benchmarks.peers.given import GivenScores
from manyclass.probability.calibrator import METHODS, log_odds

_PEER_METHODS = ("temperature", "sigmoid", "isotonic")


def _judged(y, probabilities):
    result = mc.metrics.evaluate(y, probabilities, range(probabilities.shape[1]))
    return f"{result.log_loss:.3f}, {result.ece:.3f}, {result.accuracy:.1%}"


def run():
    X, y, X_test, y_test = split("news20")
    fitted, judged = np.array_split(np.random.default_rng(0).permutation(len(y_test)), 2)
    bayes = np.log(mc.NaiveBayes("multinomial", alpha=0.01).fit(X, y).predict_proba(X_test))
    for name, scores in (("naive Bayes", bayes), ("SVM", mc.LinearSVM().fit(X, y).decision_function(X_test))):
        data, rows, are_logs = f"news20, {name}", (scores[fitted], y_test[fitted]), scores is bayes
        if are_logs:
            yield Row("uncalibrated", data, _judged(y_test[judged], np.exp(scores[judged])), "", "")
        for method in ("auto", *METHODS):
            ours = mc.Calibrated("precomputed", method, n_jobs=1)
            elapsed, found = best_time(partial(ours.fit, *rows)), ours.predict_proba(scores[judged])
            race, cell = ours.method_, f"{_judged(y_test[judged], found)}, {seconds(elapsed)}"
            if method not in _PEER_METHODS:
                yield Row(f"auto: {race}" if method == "auto" else race, data, cell, "", "")
                continue
            inputs = log_odds(scores) if are_logs and method != "temperature" else scores
            peer = CalibratedClassifierCV(FrozenEstimator(GivenScores().fit(inputs, y_test)), method=method)
            elapsed = best_time(partial(peer.fit, inputs[fitted], y_test[fitted]))
            theirs = peer.predict_proba(inputs[judged])
            gap, cells = (
                np.abs(found - theirs).max(axis=1).mean(),
                f"{_judged(y_test[judged], theirs)}, {seconds(elapsed)}",
            )
            yield Row(race, data, cell, cells, f"{gap:.1g} apart", "0.01", bool(gap < 0.01))
