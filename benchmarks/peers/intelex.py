"""scikit-learn-intelex, which speeds up L-BFGS and Newton-CG on x86 processors."""

from importlib.util import find_spec

from benchmarks.peers import scikit_learn

IS_INSTALLED = find_spec("sklearnex") is not None


def softmax_solvers(X, y, C):
    from sklearnex.linear_model import LogisticRegression

    return scikit_learn.softmax_solvers(X, y, C, ["lbfgs", "newton-cg"], LogisticRegression, "intelex", n_jobs=1)


def kernel_svm(**settings):
    from sklearnex.svm import SVC

    return SVC(n_jobs=1, **settings)
