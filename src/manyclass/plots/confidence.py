"""Reliability diagrams, and curves of precision against the fraction of rows accepted."""

from collections.abc import Hashable
from numbers import Integral

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from manyclass.core.outcomes import CALIBRATION_BINS
from manyclass.decision.acceptance import Cuts
from manyclass.metrics.curves import CONFIDENCE, Reliability, wilson_interval
from manyclass.metrics.inputs import checked_probabilities
from manyclass.plots.axes import add_legend, axes_for, shown
from manyclass.utils.errors import InputError


def reliability(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    label: Hashable = None,
    n_bins: int = CALIBRATION_BINS,
    ax: Axes | None = None,
) -> Axes:
    """Draws how often the top class was right against its probability, with 95% intervals.

    Parameters
    ----------
    y, probabilities, classes, sample_weight : as for `metrics.evaluate`.
    label : a class whose own probability is drawn, in place of the top one's.
    n_bins : how many equal bins the probabilities fall into.
    ax : the Matplotlib axes to draw on, which are returned. By default those of a new figure.

    Examples
    --------
    >>> reliability(["cat", "dog", "dog"], [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]], label="dog").get_title()
    'Reliability of "dog"'
    """
    if not (isinstance(n_bins, Integral) and 0 < n_bins <= 1000):
        raise InputError(f"n_bins got {n_bins}. Give a whole number from 1 to 1,000.")
    output = checked_probabilities(y, probabilities, classes, sample_weight)
    if label is None:
        outcomes = output.outcomes
        probability, came_true = outcomes.confidence, outcomes.correct
    else:
        probability = output.values[:, output.column(label)]
        came_true = output.true == output.column(label)
    bins = Reliability.of(probability, came_true, output.weights, n_bins)
    low, high = wilson_interval(bins.observed, bins.rows, CONFIDENCE)
    title = f"Reliability of {'the top class' if label is None else shown(label)}"
    ax = axes_for(ax, "probability", "share that came true", title)
    error, reaches = (
        bins.fractions @ np.abs(bins.predicted - bins.observed),
        [bins.observed - low, high - bins.observed],
    )
    ax.errorbar(bins.predicted, bins.observed, reaches, fmt="o-", capsize=2, label=f"observed (ECE {error:.3f})")
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":")
    ax.bar(bins.predicted, bins.fractions, width=0.4 / n_bins, color="grey", alpha=0.25, label="share of rows")
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    add_legend(ax, "upper left")
    return ax


def acceptance(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draws precision against the share of rows accepted, surest first, with a 95% interval at each point.

    Parameters
    ----------
    y, probabilities, classes, sample_weight : as for `metrics.evaluate`.
    ax : the Matplotlib axes to draw on, which are returned. By default those of a new figure.

    Examples
    --------
    >>> acceptance(["cat", "dog", "dog"], [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]]).get_title()
    'Precision against the share accepted'
    """
    output = checked_probabilities(y, probabilities, classes, sample_weight)
    outcomes, rows = output.outcomes, output.weights > 0
    cuts = Cuts.of(outcomes.confidence[rows], outcomes.correct[rows], output.weights[rows])
    accepted, precision = cuts.weights / cuts.weights[-1], 1 - cuts.error_rates
    ax = axes_for(ax, "share of rows accepted", "precision", "Precision against the share accepted")
    (line,) = ax.plot(accepted, precision, marker="o" if len(accepted) < 30 else "")
    ax.fill_between(accepted, *wilson_interval(precision, cuts.rows, CONFIDENCE), color=line.get_color(), alpha=0.2)
    lowest = precision[accepted >= 0.05].min()
    ax.set(xlim=(0, 1.01), ylim=(lowest - 0.2 * (1 - lowest) - 0.01, 1 + 0.03 * (1 - lowest) + 0.001))
    return ax
