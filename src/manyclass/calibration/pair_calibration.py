"""Scores for a one-vs-one model from a sigmoid for each pair, coupled; and whether they beat its plain scores."""

import numpy as np

from manyclass.calibration.coupling import coupled
from manyclass.calibration.sigmoids import PairSigmoids, own_pairs
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.outcomes import Outcomes
from manyclass.utils.threads import run_all


def coupled_scores(sigmoids: PairSigmoids, margins: np.ndarray) -> np.ndarray:
    """Log-probabilities, (n_samples, n_classes), from the pairs' margins, (n_samples, n_pairs)."""
    return np.log(coupled(sigmoids.chances(margins), "wu_lin_weng"))


def coupled_if_better(
    scores: np.ndarray,
    margins: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    is_forced: bool = False,
) -> tuple[np.ndarray, PairSigmoids | None]:
    """The coupled scores and their sigmoids if they lower the log-loss; otherwise `scores` and None.

    The sigmoids are many, so each fold is scored by those of the others. Both sides are judged with a temperature.
    """

    def log_loss(scores: np.ndarray) -> float:
        probabilities = TemperatureScaling.fitted(scores, codes, weights).probabilities(scores)
        return Outcomes.of(codes, probabilities, weights).log_loss()

    if not (is_forced or np.ptp(folds)):
        return scores, None
    n_classes = scores.shape[1]
    own, by_coupling = np.take_along_axis(margins, own_pairs(codes, n_classes), axis=1), np.empty(scores.shape, "f4")

    def score_fold(fold: int) -> None:
        is_held = folds == fold
        sigmoids = PairSigmoids.fitted(own[~is_held], codes[~is_held], weights[~is_held], n_classes)
        by_coupling[is_held] = coupled_scores(sigmoids, margins[is_held])

    run_all(score_fold, np.unique(folds))
    if is_forced or log_loss(by_coupling) < log_loss(scores):
        return by_coupling, PairSigmoids.fitted(own, codes, weights, n_classes)
    return scores, None
