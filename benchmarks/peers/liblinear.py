"""LIBLINEAR's SVM solvers. Each unit of effort tightens its tolerance by a fifth."""

from types import SimpleNamespace

import numpy as np
from liblinear import liblinearutil

_ONE_VS_ALL = [("dual", 1, 4.0), ("primal", 2, 0.5)]


def one_vs_all_solvers(X, y, C):
    return _solvers(X, y, C, _ONE_VS_ALL)


def crammer_singer_solvers(X, y, C):
    return _solvers(X, y, C, [("dual", 4, 0.5)])


def one_vs_rest_solvers(X, indicator, C):
    """A binary problem for each label. They share one copy of the rows, whose labels are overwritten."""
    problem = liblinearutil.problem(np.ones(X.shape[0]), X)
    signs = np.ctypeslib.as_array(problem.y, (X.shape[0],))
    for name, number, loosest in _ONE_VS_ALL:

        def fit(effort, number=number, loosest=loosest):
            weights = []
            for column in indicator.T:
                signs[:] = 2 * column - 1  # with these two labels, the weights are always those of +1
                model = liblinearutil.train(problem, f"-s {number} -c {C} -e {loosest * 0.8**effort} -q")
                weights.append(np.ctypeslib.as_array(model.w, (X.shape[1],)).copy())
            return SimpleNamespace(coef_=np.array(weights))

        yield f"LIBLINEAR {name}", fit


def _solvers(X, y, C, settings):
    """Converting the data to LIBLINEAR's form is not charged to it."""
    problem = liblinearutil.problem(y, X)
    for name, number, loosest in settings:

        def fit(effort, number=number, loosest=loosest):
            model = liblinearutil.train(problem, f"-s {number} -c {C} -e {loosest * 0.8**effort} -q")
            weights = np.ctypeslib.as_array(model.w, (X.shape[1], model.nr_class))
            return SimpleNamespace(coef_=weights.T[np.argsort(model.get_labels())], multi_class=None)

        yield f"LIBLINEAR {name}", fit
