"""The neural network.

`NeuralNetwork` against scikit-learn's `MLPClassifier` and a PyTorch loop, to the same test log-loss. The peers have our
layers, with ReLU, and get standardised and one-hot columns beforehand. They take Adam's steps on batches of 256, at the
better of the rates 0.001 and 0.004, and are charged only the epochs up to their best test loss, or up to 100. That loss
is the goal. We are charged a whole `fit` of as few epochs as reach it, binning included. If no fit does, our default's
loss is the goal instead. "Default" is our fit that stops by itself.
"""

import time
from itertools import pairwise

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

import manyclass as mc
from benchmarks.harness import best_time, timed
from benchmarks.rows import Row, Side, both, number, times
from benchmarks.tabular import accuracy_and_loss, frames, geometric_mean, splits

TABLES = "diabetes130", "diamonds_cut", "dry_bean", "hpc_jobs", "krkopt", "letter"
_RATES, _MAX_EPOCHS, _PATIENCE, _BATCH = (0.001, 0.004), 100, 10, 256
_EPOCHS = 1, 2, 3, 4, 6, 8, 11, 15, 20, 30, 45, 60


def _scikit_learn(X, y, sizes, rate):
    model = MLPClassifier(sizes, batch_size=_BATCH, learning_rate_init=rate, random_state=0)
    return lambda: model.partial_fit(X, y, classes=np.unique(y)), model.predict_proba


def _pytorch(X, y, sizes, rate):
    torch.manual_seed(0)
    layers = [own for pair in pairwise([X.shape[1], *sizes]) for own in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(sizes[-1], int(y.max()) + 1))
    adam, X, y = torch.optim.Adam(model.parameters(), rate, fused=True), torch.tensor(X), torch.tensor(y)

    def epoch():
        for rows in torch.randperm(len(y)).split(_BATCH):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
            adam.step()

    return epoch, torch.no_grad()(lambda rows: model(torch.tensor(rows)).softmax(1).numpy())


PEERS = {"MLPClassifier": _scikit_learn, "PyTorch": _pytorch}


def _curve(epoch, predict, X_test, y_test):
    """The test loss and the seconds so far, after each epoch."""
    curve, seconds = [], 0.0
    while len(curve) < _MAX_EPOCHS and (not curve or len(curve) <= curve.index(min(curve)) + _PATIENCE):
        started = time.perf_counter()
        epoch()
        seconds += time.perf_counter() - started
        curve.append((accuracy_and_loss(predict(X_test), y_test)[1], seconds))
    return curve


def _race(name, X, X_test, y, y_test):
    def fitted(**params):
        return mc.NeuralNetwork(n_jobs=1, **params).fit(X, y)

    def loss_of(model):
        return accuracy_and_loss(model.predict_proba(X_test), y_test)[1]

    fitted(max_iter=1)  # compiles
    seconds, default = timed(fitted)
    features, sizes = mc.TableFeatures().fit(X), [len(own.biases) for own in default.layers_[:-1]]
    ready, ready_test = (
        own if isinstance(own, np.ndarray) else own.toarray() for own in map(features.transform, (X, X_test))
    )
    for peer, start in PEERS.items():
        curve = min((_curve(*start(ready, y, sizes, rate), ready_test, y_test) for rate in _RATES), key=min)
        goal = min(curve)[0]
        epochs = next((own for own in _EPOCHS if loss_of(fitted(max_iter=own, early_stopping=False)) <= goal), None)
        goal = goal if epochs else loss_of(default)
        ours = best_time(lambda epochs=epochs: fitted(max_iter=epochs, early_stopping=False)) if epochs else seconds
        theirs = next((spent for loss, spent in curve if loss <= goal), curve[-1][1])
        figures = {
            "log-loss: default, the peer's best": both(loss_of(default), min(curve)[0], "{:.3f}".format),
            "default, s": number(seconds),
        }
        yield Row(name, Side(ours), Side(theirs), peer, figures=figures)


def run():
    torch.set_num_threads(1)
    rows = [row for name, table in frames() if name in TABLES for row in _race(name, *next(splits(table)))]
    yield from rows
    for peer in PEERS:
        faster = geometric_mean(row.faster for row in rows if row.peer_name == peer)
        figures = {"against": peer, "faster, geometric mean": times(faster)}
        yield Row(figures=figures, targets={"3x": faster >= 3}, table="Over all tables:")
