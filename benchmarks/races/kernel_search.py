"""The search over C and gamma.

`GridSearchCV` is given just the settings that our search tried, and the fold that it used. Both sides refit.
"""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import manyclass as mc
from benchmarks.data import split
from benchmarks.harness import in_turns
from benchmarks.rows import Row
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import seed_from
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Search


def run():
    X, y, X_test, y_test = split("letter")
    ours = mc.KernelSVM("cv", gamma="cv", n_jobs=1).fit(X, y)
    dataset = Dataset.of(X, Target.from_labels(y, len(y)), np.ones(len(y)), seed_from(ours.random_state), None)
    folds = [
        (np.flatnonzero(part.weights), part.rows)
        for part in Search(dataset.folds(None), dataset.weights, "accuracy").splits
    ]
    grid = [{"C": [C], "gamma": [gamma]} for C, gamma, _ in ours.cv_curve_]
    fits = (partial(model.fit, X, y) for model in (ours, GridSearchCV(SVC(cache_size=1000), grid, cv=folds)))
    sides = in_turns(*fits, judge=lambda model: model.score(X_test, y_test))
    yield Row("letter", *sides, "`GridSearchCV`", figures={"settings": str(len(grid))}).aiming(20, points=0.2)
