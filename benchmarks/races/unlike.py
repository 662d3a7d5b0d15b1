"""Data unlike the other races'.

Everything runs at its defaults, on the problems of `benchmarks/unlike_data.py`. `AutoClassifier` is held to the test
accuracy of the best of scikit-learn's classifiers, chosen in hindsight: on tables a forest, boosting, and `SVC`,
`LinearSVC` and softmax on raw and on standardised columns; on texts and counts `LinearSVC`, softmax and complement
naive Bayes, with `TfidfVectorizer` over words and over characters for texts. It searches and calibrates where they fit
once, so only like estimators race for time, on the same matrix. Those peers often stop short of the optimum. Test sets
have from 312 rows up. Iris, wine and digits have fewer, and only race for time.
"""

import warnings
from functools import partial

import scipy.sparse as sp
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import manyclass as mc
from benchmarks.harness import in_turns, once
from benchmarks.rows import Row, Side
from benchmarks.unlike_data import PROBLEMS, TOYS
from manyclass.utils.errors import DataWarning

_MANY_CLASSES = 1000  # from which only the quicker of the peer's linear models is tried
_LONG, _WIDE = 5000, 500  # characters of a text, and columns; past these, a slow peer is left out


def _forms(X, X_test, is_huge):
    """The matrices that a peer is given. The first is the plain one."""
    if X.dtype != object:
        yield "", X, X_test
        if not (sp.issparse(X) or is_huge):
            scaler = StandardScaler().fit(X)
            yield ", standardised", scaler.transform(X), scaler.transform(X_test)
        return
    vectorizers = {"": TfidfVectorizer(), ", characters": TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3))}
    for name, vectorizer in list(vectorizers.items())[: 1 if is_huge or len(X[0]) > _LONG else 2]:
        yield name, vectorizer.fit_transform(X), vectorizer.transform(X_test)


def _other_peers(X, is_plain):
    linear = [] if is_plain else [LinearSVC(), LogisticRegression()]
    if sp.issparse(X):
        return [*linear, ComplementNB()]
    trees = [RandomForestClassifier(random_state=0), HistGradientBoostingClassifier(random_state=0)]
    return [*linear, SVC(), *trees[: is_plain * (1 if X.shape[1] > _WIDE else 2)]]


def _like_pairs():
    return [(mc.LinearSVM(n_jobs=1), LinearSVC()), (mc.LogisticRegression(n_jobs=1), LogisticRegression())]


def _timed_row(name, ours, peer, X, y, judge):
    us, them = in_turns(partial(ours.fit, X, y), partial(peer.fit, X, y), judge=judge, enough_seconds=0.3)
    return Row(name, us, them, type(peer).__name__, table=f"`{type(ours).__name__}`").aiming(2)


def _race(name):
    X, y, X_test, y_test = PROBLEMS[name]()
    is_huge, rivals = len(set(y)) > _MANY_CLASSES, {}
    for form, rows, test_rows in _forms(X, X_test, is_huge):
        judge = partial(_accuracy, test_rows, y_test)
        for ours, peer in [] if form else [_like_pairs()[not sp.issparse(rows)]] if is_huge else _like_pairs():
            yield (row := _timed_row(name, ours, peer, rows, y, judge))
            rivals[row.peer_name] = row.peer.accuracy
        for peer in [] if is_huge else _other_peers(rows, is_plain=not form):
            rivals[type(peer).__name__ + form] = once(partial(peer.fit, rows, y), judge).accuracy
    model, best = mc.AutoClassifier(n_jobs=1), max(rivals, key=rivals.get)
    us = once(partial(model.fit, X, y), partial(_accuracy, X_test, y_test))
    chosen = {"chosen": type(model.estimator_).__name__}
    yield Row(name, us, Side(accuracy=rivals[best]), best, figures=chosen, table="`AutoClassifier`").aiming(points=0)


def _accuracy(X, y, model):
    return model.score(X, y)


def run():
    warnings.simplefilter("ignore", DataWarning)  # of classes too small to be held out
    for name in list(PROBLEMS)[:2]:  # compiles
        mc.AutoClassifier(n_jobs=1).fit(*PROBLEMS[name]()[:2])
    for name in PROBLEMS:
        yield from _race(name)
    for name, problem in TOYS.items():
        X, y, *test = problem()
        yield from (_timed_row(name, *pair, X, y, partial(_accuracy, *test)) for pair in _like_pairs())
