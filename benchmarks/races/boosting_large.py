"""Boosted trees on many rows.

The tables of over 20,000 rows at their full size, and a million rows of 50 Gaussian columns. Their classes are drawn
from the softmax of a random network of 32 tanh units, on 20 of the columns. The settings are those above.
"""

import math
from functools import partial

import manyclass as mc
from benchmarks.generated import network_labelled
from benchmarks.harness import in_turns, once
from benchmarks.peers.boosters import LightGBM
from benchmarks.processes import CORES
from benchmarks.rows import Row, both, times
from benchmarks.tabular import MAX_ROWS, accuracy_and_loss, frames, splits

_ROWS, _TEST_ROWS = 1_000_000, 20_000


def _row(name, ours, us, peer, them, X_test, y_test):
    us.accuracy, our_loss = accuracy_and_loss(ours.predict_proba(X_test), y_test)
    them.accuracy, their_loss = accuracy_and_loss(peer.predict(X_test), y_test)
    figures = {"log-loss": both(our_loss, their_loss, "{:.3f}".format)}
    return Row(name, us, them, "LightGBM", figures=figures, is_peer_stopped=peer.is_stopped)


def generated(n_classes, aim, may_stop_peer=False):
    X, y = network_labelled(_ROWS + _TEST_ROWS, n_classes)
    ours, peer = mc.GradientBoosting(n_jobs=1), LightGBM(X[:_ROWS], y[:_ROWS])
    us = once(partial(ours.fit, X[:_ROWS], y[:_ROWS]))
    them = once(partial(peer.fit, 1.1 * aim * us.seconds if may_stop_peer else math.inf))
    row = _row(f"a million rows, {n_classes} classes", ours, us, peer, them, X[_ROWS:], y[_ROWS:]).aiming(aim)
    row.targets["no more memory"] = us.megabytes <= them.megabytes
    if len(CORES) > 1:
        gain = us.seconds / once(partial(ours.set_params(n_jobs=2).fit, X[:_ROWS], y[:_ROWS])).seconds
        row.figures["two threads"], row.targets["1.6x on two threads"] = times(gain), gain >= 1.6
    return row


def run():
    for name, rows in frames():
        if len(rows) > MAX_ROWS:
            ((X, X_test, y, y_test),) = splits(rows, len(rows))
            ours, peer = mc.GradientBoosting(n_jobs=1), LightGBM(X, y)
            us, them = in_turns(partial(ours.fit, X, y), peer.fit, most_rounds=3, enough_seconds=1)
            yield _row(name, ours, us, peer, them, X_test, y_test).aiming(2)
    yield generated(3, 2)
