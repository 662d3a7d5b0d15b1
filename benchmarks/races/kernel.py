"""RBF SVM.

One-vs-one. LIBSVM is scikit-learn's `SVC`, with a cache as large as ours. Fashion-MNIST has its first 10,000 rows.
"Products" is the time that float32 BLAS takes for all pairs of rows, and nothing else.
"""

from functools import partial

import numpy as np
from sklearn.svm import SVC

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import best_time, in_turns
from benchmarks.peers import intelex
from benchmarks.rows import Row, number

# C, gamma, and the targets for fitting and predicting
PROBLEMS = {
    "letter": (10, 0.2, 8, 10),
    "isolet1": (10, 0.001, 3, None),
    "phoneme": (3, 0.001, 3, None),
    "Fashion-MNIST": (10, 0.02, 3, 10),
}
PREDICTING = "Predicting the test rows:"


def run():
    for name in PROBLEMS:
        yield from _race(name, *PROBLEMS[name])


def _race(name, C, gamma, fit_target, target):
    X, y, X_test, y_test = split(name, None if name == "letter" else 10_000)
    settings, narrow = {"C": C, "gamma": gamma, "cache_size": 1000}, X.astype(np.float32)
    models = [mc.KernelSVM(n_jobs=1, **settings), SVC(**settings)]
    models += [intelex.kernel_svm(**settings)] if intelex.IS_INSTALLED else []
    ours, libsvm, *others = in_turns(
        *(partial(model.fit, X, y) for model in models), judge=lambda model: model.score(X_test, y_test)
    )
    products = {} if name == "letter" else {"products, s": number(best_time(partial(np.matmul, narrow, narrow.T)))}
    yield Row(name, ours, libsvm, "LIBSVM", figures=products).aiming(fit_target, points=0.2)
    for other in others:
        yield Row(name, ours, other, "intelex").aiming(fit_target if name == "letter" else None)
    sides = in_turns(*(partial(model.predict, X_test) for model in models[:2]))
    yield Row(name, *sides, "LIBSVM", table=PREDICTING).aiming(target)
