"""Single numbers for a model's probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from manyclass.core.outcomes import CALIBRATION_BINS, bin_of
from manyclass.metrics.inputs import checked_probabilities, checked_scores
from manyclass.utils.errors import check_count


def log_loss(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The mean of minus the natural log of the true class's probability.

    Parameters
    ----------
    y, probabilities, classes, sample_weight : as for `evaluate`.

    Examples
    --------
    >>> round(log_loss(["b", "a"], [[0.9, 0.1], [0.1, 0.9]], classes=["b", "a"]), 3)
    0.105
    """
    return checked_probabilities(y, probabilities, classes, sample_weight).outcomes.log_loss()


def brier_score(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The mean squared distance from a sure and right answer, summed over all classes: from 0 to 2.

    Parameters
    ----------
    y, probabilities, classes, sample_weight : as for `evaluate`.

    Examples
    --------
    >>> round(brier_score(["a", "b"], [[0.9, 0.1], [0.1, 0.9]]), 3)
    0.02
    """
    output = checked_probabilities(y, probabilities, classes, sample_weight)
    return float(np.average(squared_errors(output.values, output.outcomes.true_probability), weights=output.weights))


def ece(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """Expected calibration error: the mean gap between the top probability and accuracy, in 15 equal bins.

    Parameters
    ----------
    y, probabilities, classes, sample_weight : as for `evaluate`.

    Examples
    --------
    >>> round(ece(["a", "a", "a", "b"], [[0.95, 0.05]] * 4), 3)
    0.2
    """
    return checked_probabilities(y, probabilities, classes, sample_weight).outcomes.ece()


def classwise_ece(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The mean gap between a class's probability and how often it is true, in 15 equal bins, averaged over the classes.

    Parameters
    ----------
    y, probabilities, classes, sample_weight : as for `evaluate`.

    Examples
    --------
    >>> round(classwise_ece(["a", "a", "b", "c"], [[0.5, 0.4, 0.1]] * 4), 3)
    0.1
    """
    _, names, true, values, weights = checked_probabilities(y, probabilities, classes, sample_weight)
    return float(np.abs(class_excesses(true, values, weights)).sum() / weights.sum() / len(names))


def top_k_accuracy(
    y: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    k: int = 5,
) -> float:
    """The share of rows whose class is among the `k` highest. Ties go to the earlier column.

    Parameters
    ----------
    y, classes, sample_weight : as for `evaluate`.
    scores : rows by classes: probabilities, or any scores that are higher for a likelier class.
    k : how many guesses a row has.

    Examples
    --------
    >>> top_k_accuracy(["a", "b", "c"], [[3, 2, 1]] * 3, sample_weight=[2, 1, 1], k=2)
    0.75
    """
    check_count("k", k)
    output = checked_scores(y, scores, classes, sample_weight)
    return float(np.average(true_ranks(output.true, output.values) < k, weights=output.weights))


def squared_errors(probabilities: np.ndarray, true_probability: np.ndarray) -> np.ndarray:
    """Each row's Brier score."""
    squares = np.einsum("ik,ik->i", probabilities, probabilities, dtype=np.float64)
    return np.maximum(squares - 2 * true_probability + 1, 0)


def class_excesses(true: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each class and calibration bin, the predicted weight minus the observed. It can be summed over batches."""
    columns = np.arange(probabilities.shape[1])
    cells, excess = bin_of(probabilities) + CALIBRATION_BINS * columns, probabilities - (true[:, None] == columns)
    return np.bincount(cells.ravel(), (excess * weights[:, None]).ravel(), CALIBRATION_BINS * len(columns))


def true_ranks(true: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The rank of each row's true class, from 0; infinite for a label without a column."""
    columns, is_known = np.arange(scores.shape[1]), true < scores.shape[1]
    own = scores[np.arange(len(true)), true * is_known][:, None]
    return np.where(is_known, ((scores > own) | ((scores == own) & (columns < true[:, None]))).sum(axis=1), np.inf)
