"""CRFsuite's L-BFGS, with every feature and transition. Its effort is the number of iterations."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pycrfsuite


def crf_solver(X, y, starts, C, folder):
    """Handing over the data is not charged to it, nor is reading its weights back."""
    trainer = pycrfsuite.BaseTrainer(verbose=False)
    for start, stop in pairwise(starts):
        trainer.append([list(map(str, np.flatnonzero(row))) for row in X[start:stop]], list(map(str, y[start:stop])))
    settings = {"c2": 1 / (2 * C), "epsilon": 0, "delta": 0}
    trainer.set_params(settings | {"feature.possible_states": True, "feature.possible_transitions": True})

    def fit(effort):
        trainer.set("max_iterations", effort)
        trainer.train(path := str(Path(tempfile.mkdtemp(dir=folder)) / "model"))
        return path

    return "CRFsuite", fit


def weights_in(path, n_features, n_classes):
    tagger, weights = pycrfsuite.Tagger(), np.zeros((n_features, n_classes))
    tagger.open(path)
    info, transitions = tagger.info(), np.zeros((n_classes, n_classes))
    for array, cells in ((weights, info.state_features), (transitions, info.transitions)):
        for (row, column), value in cells.items():
            array[int(row), int(column)] = value
    return weights, transitions
