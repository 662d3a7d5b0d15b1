"""Scores for a one-vs-one model from a sigmoid for each pair, coupled; and whether they beat its plain scores."""

import numpy as np

from manyclass.core.outcomes import Outcomes
from manyclass.probability.coupling import coupled
from manyclass.probability.pairs import class_count
from manyclass.probability.sigmoids import PairSigmoids, own_pairs
from manyclass.probability.temperature import TemperatureScaling


def coupled_scores(sigmoids: PairSigmoids, margins: np.ndarray) -> np.ndarray:
    return np.log(coupled(sigmoids.chances(margins), "wu_lin_weng"))


def cross_coupled(
    margins: np.ndarray, codes: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, PairSigmoids]:
    """The sigmoids are many, so each fold is scored by those of the others. Also returns those of all rows."""
    n_classes = class_count(margins.shape[1])
    own = np.take_along_axis(margins, own_pairs(codes, n_classes), axis=1)
    scores = np.empty((len(codes), n_classes), np.float32)
    for is_held in (folds == fold for fold in np.unique(folds)):
        sigmoids = PairSigmoids.fitted(own[~is_held], codes[~is_held], weights[~is_held], n_classes)
        scores[is_held] = coupled_scores(sigmoids, margins[is_held])
    return scores, PairSigmoids.fitted(own, codes, weights, n_classes)


def coupled_if_better(
    scores: np.ndarray, margins: np.ndarray, codes: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, PairSigmoids | None]:
    """Each is judged with a temperature on top."""

    def log_loss(scores: np.ndarray) -> float:
        probabilities = TemperatureScaling.fitted(scores, codes, weights).probabilities(scores)
        return Outcomes.of(codes, probabilities, weights).log_loss()

    if not np.ptp(folds):
        return scores, None
    by_coupling, sigmoids = cross_coupled(margins, codes, weights, folds)
    return (by_coupling, sigmoids) if log_loss(by_coupling) < log_loss(scores) else (scores, None)
