"""Data and independent answers that several suites share."""

import os

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from PIL import Image
from scipy.optimize import minimize
from scipy.special import logsumexp

from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Table
from manyclass.model_selection import dataset
from manyclass.solvers.linear import dispatch
from manyclass.solvers.linear.dual import hinge, margin, softmax
from manyclass.solvers.linear.losses import Softmax, SquaredHinge
from manyclass.solvers.linear.nonsmooth_losses import Hinge, Margins
from manyclass.solvers.linear.primal import batch

SOLVERS = ["dual", "batch", "newton", "sparse newton"]


def skip_without_data(reason):
    """Skips the test, or fails it where all data is meant to be at hand, as in `.ci/run`."""
    (pytest.fail if os.environ.get("MANYCLASS_REQUIRE_DATA") else pytest.skip)(reason)


def force_solver(monkeypatch, name, may_hand_over=False):
    """Send every fit to one solver, and fail if a fast one hands over to float64 without leave.

    "batch" is the fast solver for dense rows, which for a loss with kinks is the dual one. "newton" is whichever
    float64 solver suits the problem, and also serves where no fast one applies.
    """
    in_float64, was_fast = dispatch.solve_in_float64, set()

    def fast_solver(problem, C):
        loss, penalty = problem.loss, problem.penalty
        dual = {Softmax: softmax, SquaredHinge: hinge, Hinge: hinge, Margins: margin}.get(type(loss))
        is_plain = not penalty.grouped and penalty.factors is None and penalty.exempt is None and penalty.l1_ratio < 1
        largest = abs(problem.design.matrix.copy()).max()
        is_unpenalised = C * largest**2 > 1e9  # columns without a penalty are scaled to outweigh the ridge
        if (
            "newton" in name
            or is_unpenalised
            or dual is None
            or (penalty.l1_ratio and not (is_plain and name == "dual"))
        ):
            return None
        was_fast.add(True)
        return batch.solve if name == "batch" and isinstance(loss, Softmax | SquaredHinge) else dual.solve

    def in_storage(matrix):
        if name in ("dual", "sparse newton"):
            return matrix if sp.issparse(matrix) else sp.csr_array(matrix)
        return matrix.toarray() if sp.issparse(matrix) else matrix

    def guarded(*arguments):
        assert may_hand_over or not was_fast, f"the {name} solver fell back on float64"
        return in_float64(*arguments)

    monkeypatch.setattr(dispatch, "fast_solver", fast_solver)
    monkeypatch.setattr(dispatch, "solve_in_float64", guarded)
    monkeypatch.setattr(dataset, "in_best_storage", in_storage)


def blobs(n_rows=240, n_features=6, n_classes=4, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n_rows) % n_classes)
    return spread * random.normal(size=(n_classes, n_features))[y] + random.normal(size=(n_rows, n_features)), y


def drawn_from(probabilities, seed=0):
    """A class for each row."""
    return (
        np.random.default_rng([seed, 1]).random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]
    ).sum(axis=1)


def word_counts(n_rows=600, n_words=2000, n_classes=5, length=15, seed=0):
    """Rows like bags of words: common words for all, and a topic's words for each class."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n_rows) % n_classes)
    words = random.zipf(1.4, size=(n_rows, length)) % n_words
    topical = random.random((n_rows, length)) < 0.3
    words = np.where(topical, (words + 37 * (y[:, None] + 1)) % n_words, words)
    rows = np.repeat(np.arange(n_rows), length)
    return sp.coo_array((np.ones(words.size), (rows, words.ravel())), (n_rows, n_words)).tocsr(), y


def unit_rows(X):
    return sp.csr_array(sp.diags_array(1 / np.sqrt(X.power(2).sum(axis=1))) @ X)


TOPICS = {
    "card": ["card", "lost", "stolen", "arrive", "plastic"],
    "pin": ["pin", "code", "blocked", "forgot", "digits"],
    "refund": ["refund", "money", "back", "return", "charged"],
}
FILLER = ["my", "the", "please", "help", "why", "is", "it", "today", "how", "can", "I", "thanks"]


def tickets(n_rows=150, seed=0):
    random = np.random.default_rng(seed)
    labels = [list(TOPICS)[row % 3] for row in range(n_rows)]
    texts = [" ".join(random.permutation([*random.choice(TOPICS[y], 2), *random.choice(FILLER, 4)])) for y in labels]
    return texts, labels


def mixed_table(n_rows=3000, seed=0):
    """Numbers with gaps and a large offset, a category, a boolean and a date; each tells a little of the label."""
    random, (X, y) = np.random.default_rng(seed), blobs(n_rows, 4, 4, seed=seed)
    table = pd.DataFrame(X.round(4), columns=["a", "b", "c", "d"])
    table["b"] = table.b.mask(random.random(n_rows) < 0.1)
    table["d"] = (1e9 + table.d).round(2)
    table["colour"] = np.array(["red", "green", "blue", "grey", "pink"])[y + random.integers(2, size=n_rows)]
    table["paid"] = np.where(random.random(n_rows) < 0.2 * (y + 1), "yes", "no")
    table["day"] = (np.datetime64("2024-01-01") + 30 * y + random.integers(200, size=n_rows)).astype(str)
    return table.assign(label=[f"class {code}" for code in y])


def families(n_rows, letters="ACDEFGHIKLMNPQRSTVWY", n_families=3):
    """Sequences that keep four fifths of their family's ancestor, and lose a little of its end."""
    random, alphabet, labels = np.random.default_rng(0), list(letters), np.arange(n_rows) % n_families
    ancestors = random.choice(alphabet, (n_families, 60))[labels]
    mutated = np.where(random.random(ancestors.shape) < 0.2, random.choice(alphabet, ancestors.shape), ancestors)
    return ["".join(row[: random.integers(45, 60)]) for row in mutated], labels


AWKWARD_NAMES = [
    "</script><script>window.wasRun = true</script>",
    '<img src="x" onerror="window.wasRun = true">',
    "\"double\" 'single' &amp; {{ 7 * 7 }}",
    r"$\broken{$ or $5",
    "שלום עולם \u202egnirts",
    "W" * 500,
    "_hidden\x1b[2J",
    "=1+2",
]


def softmax_loss(scores, y, weights):
    positive = y[:, None] == np.arange(scores.shape[1])
    log_shares = scores - logsumexp(scores, axis=1, keepdims=True)
    return -weights @ log_shares[positive], weights[:, None] * (np.exp(log_shares) - positive)


def hinge_loss(scores, y, weights, positive_weight=1.0):
    signs = np.where(y[:, None] == np.arange(scores.shape[1]), 1, -1)
    costs, shortfall = weights[:, None] * np.where(signs > 0, positive_weight, 1), np.maximum(1 - signs * scores, 0)
    return (costs * shortfall**2).sum(), -2 * costs * signs * shortfall


def objective(loss, X, y, C, coef, intercept, weights=None):
    coef = coef.astype(np.float64)
    weights = np.ones(len(y)) if weights is None else weights
    return 0.5 * (coef**2).sum() + loss(X @ coef.T + intercept, y, C * weights)[0]


def optimum(loss, X, y, C, weights=None, fit_intercept=True, start=None, least_gain=1e-14):
    """The least objective, by SciPy's L-BFGS run until a step gains less than that share of it."""
    n_classes, weights = y.max() + 1, np.ones(len(y)) if weights is None else weights

    def value_and_gradient(flat):
        point = flat.reshape(-1, n_classes)
        value, slopes = loss(X @ point[:-1] + fit_intercept * point[-1], y, C * weights)
        gradient = np.vstack([X.T @ slopes + point[:-1], fit_intercept * slopes.sum(axis=0)])
        return value + 0.5 * (point[:-1] ** 2).sum(), gradient.ravel()

    first = np.zeros((X.shape[1] + 1) * n_classes) if start is None else np.vstack([start.coef_.T, start.intercept_])
    options = {"maxiter": 5000, "ftol": least_gain, "gtol": 1e-10, "maxcor": 20}
    return minimize(value_and_gradient, first.ravel(), jac=True, method="L-BFGS-B", options=options).fun


def chains(n_chains=40, n_classes=3, longest=4, seed=0, noise=1.0):
    """Rows, labels and names of sequences in which a class is mostly followed by the next."""
    random = np.random.default_rng(seed)
    names = np.arange(n_chains).repeat(random.integers(1, longest + 1, n_chains))
    y = np.cumsum(np.where(random.random(len(names)) < 0.9, 1, 2)) % n_classes
    return np.eye(n_classes)[y] + noise * random.normal(size=(len(y), n_classes)), y, names


def tagged(n_rows=200, n_labels=4, seed=0):
    """Rows and their indicator. Each label follows a feature, and is rarer than the one before."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_labels))
    return X, 3 * X + random.logistic(size=X.shape) > np.linspace(0, 4, n_labels)


def recorded_input(recorded):
    """Of a fixture: a frame, a list, pictures, or the three arrays of sparse features as a file would give them."""
    if "sparse" in recorded:
        rows = sp.csr_array(tuple(recorded["sparse"]))
        return Table([SparseColumn("features", rows, range(rows.shape[0]))], has_names=True)
    if "pictures" in recorded:
        return [Image.fromarray(np.array(pixels, np.uint8)) for pixels in recorded["pictures"]]
    return pd.DataFrame(recorded["input"]) if isinstance(recorded["input"], dict) else recorded["input"]
