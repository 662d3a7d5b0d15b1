"""A table with every plain type of column, for the tests of single rows, of the server and of export."""

import functools

import numpy as np
import pandas as pd

import manyclass as mc
from tests.support import blobs

FAMILIES = [
    "boosting",
    "forest",
    "neural-network",
    "decision-tree",
    "logistic",
    "linear-svm",
    "kernel-svm",
    "neighbors",
    "naive-bayes",
    "gaussian-discriminant",
    "label-tree",
    "perceptron",
]
DECISIONS = [
    {},
    {"min_precision": 0.8},
    {"min_precision": 0.8, "set_coverage": 0.9, "out_of_scope": 0.05},
    {"costs": 1 - np.eye(4) + np.eye(4, k=1), "review_cost": 0.4, "priors": [4, 3, 2, 1]},
]


def typed_table(n_rows=400, seed=0):
    random, (X, y) = np.random.default_rng(seed), blobs(n_rows, 4, 4, seed=0)
    X = X + random.normal(0, 0.3, X.shape)
    moments = np.datetime64("2021-03-01T00:00:00") + random.integers(0, 10**8, n_rows) + 31500 * y
    columns = {
        "amount": np.where(random.random(n_rows) < 0.1, np.nan, X[:, 0].round(3)),
        "far": 1e9 + X[:, 1].round(2),
        "count": (3 * X[:, 2]).astype(int),
        "colour": np.array(["red", "Green", "dark blue", "None", None])[(y + random.integers(0, 2, n_rows)) % 5],
        "code": [f"c{own}" for own in 10 * y + random.integers(0, 20, n_rows)],
        "is_new": X[:, 3] > 0,
        "when": np.datetime_as_string(moments),
        "at": [f"{(5 * own + random.integers(9)) % 24:02}:{random.integers(60):02}" for own in y],
    }
    return pd.DataFrame(columns), np.array(["a", "b", "c", "d"])[y]


def new_rows():
    """Fresh rows, of which the last have cells unlike any in training, or spelled otherwise."""
    table = typed_table(60, seed=1)[0].astype({"far": float})
    odd = {"far": [np.nan, -5.0], "colour": ["purple", "RED"], "code": [None, "new"], "when": ["2031-12-31", None]}
    rows = iter(table.index[::-1])
    for name, cells in odd.items():
        for cell in cells:
            table.loc[next(rows), name] = cell
    return table


def records_of(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


@functools.cache
def fitted(family="auto"):
    return mc.AutoClassifier(family, types={"code": "category"}, random_state=0).fit(*typed_table())


def repeating_table(n_rows=1500):
    """Rows that recur, each with a label of its own, which only their copies can tell."""
    random = np.random.default_rng(0)
    distinct = pd.DataFrame(random.normal(size=(1500, 3)).round(3), columns=["x", "y", "z"])
    distinct = distinct.assign(k=random.choice(["p", "q"], 1500), yes=random.random(1500) < 0.5)
    picks = random.integers(1500, size=n_rows)
    return distinct.iloc[picks].reset_index(drop=True), random.choice(["a", "b", "c"], 1500)[picks]
