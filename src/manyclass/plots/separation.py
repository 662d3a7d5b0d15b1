"""ROC curves, precision-recall curves and score densities, each class against the rest."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.metrics import precision_recall_curve, roc_curve

from manyclass.calibration.densities import SHAPES, fit_density, log_density
from manyclass.metrics.inputs import Output, checked_scores
from manyclass.plots.axes import add_legend, axes_for, shown
from manyclass.utils.errors import InputError, check_known

_MAX_CURVES = 8


def roc(
    y: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    labels: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws the ROC curve of some classes, each against the rest, with its area.

    Parameters
    ----------
    y, classes, sample_weight : as for `metrics.evaluate`.
    scores : rows by classes: probabilities, or any scores that are higher for a likelier class.
    labels : the classes to draw. By default the eight hardest.
    ax : the Matplotlib axes to draw on, which are returned. By default those of a new figure.

    Examples
    --------
    >>> roc(["cat", "dog", "dog"], [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]], labels=["dog"]).lines[0].get_label()
    '"dog" (area 1.000)'
    """
    curves = list(_curves(roc_curve, checked_scores(y, scores, classes, sample_weight), labels))
    ax = axes_for(ax, "false positive rate", "true positive rate", "ROC, each class against the rest")
    for name, (false, true, _) in curves:
        ax.plot(false, true, label=f"{name} (area {np.trapezoid(true, false):.3f})")
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":")
    add_legend(ax, "lower right")
    return ax


def precision_recall(
    y: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    labels: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws precision against recall for some classes, each against the rest, with its average precision.

    Parameters
    ----------
    y, scores, classes, sample_weight, labels, ax : as for `roc`.

    Examples
    --------
    >>> ax = precision_recall(["cat", "dog", "dog"], [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]], labels=["dog"])
    >>> ax.lines[0].get_label()
    '"dog" (average 1.000)'
    """
    curves = list(_curves(precision_recall_curve, checked_scores(y, scores, classes, sample_weight), labels))
    ax = axes_for(ax, "recall", "precision", "Precision and recall, each class against the rest")
    for name, (precision, recall, _) in curves:
        average = -np.diff(recall) @ precision[:-1]
        ax.plot(recall, precision, drawstyle="steps-post", label=f"{name} (average {average:.3f})")
    ax.set(ylim=(0, 1.02))
    add_legend(ax, "lower left")
    return ax


def score_densities(
    y: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    label: Hashable = None,
    method: str = "asymmetric_laplace",
    ax: Axes | None = None,
) -> Axes:
    """Draws one class's scores on its own rows and on the others, and the densities that calibration fits to them.

    Parameters
    ----------
    y, scores, classes, sample_weight, ax : as for `roc`.
    label : the class. By default the hardest.
    method : "gaussian", "laplace", "asymmetric_gaussian" or "asymmetric_laplace", as for `Calibrated`.

    Examples
    --------
    >>> score_densities(["cat", "cat", "dog", "dog"], [-2.0, -0.5, 0.3, 1.5], label="dog").get_title()
    'Scores for "dog"'
    """
    check_known("density", method, SHAPES)
    output = checked_scores(y, scores, classes, sample_weight)
    column = _chosen_columns(output, None if label is None else [label])[0]
    order = np.argsort(output.values[:, column])
    order = order[output.weights[order] > 0]
    values, weights, is_own = output.values[order, column], output.weights[order], output.true[order] == column
    ax = axes_for(ax, "score", "density", f"Scores for {shown(output.classes[column])}")
    edges = np.histogram_bin_edges(values, 60)
    points = np.linspace(edges[0], edges[-1], 400)
    for rows, name, colour in ((is_own, "its own rows", "C0"), (~is_own, "other rows", "C1")):
        ax.hist(values[rows], edges.tolist(), weights=weights[rows], density=True, color=colour, alpha=0.3, label=name)
        density = fit_density(values[rows], weights[rows], method, np.ptp(values) or 1.0)
        ax.plot(points, np.exp(log_density(points, density, SHAPES[method][0])), color=colour, label=f"{method} fit")
    add_legend(ax, "upper right")
    return ax


def _curves(curve: Callable[..., Any], output: Output, labels: Sequence[Any] | None) -> Iterator[tuple[str, Any]]:
    for column in _chosen_columns(output, labels):
        found = curve(output.true == column, output.values[:, column], sample_weight=output.weights)
        yield shown(output.classes[column]), found


def _chosen_columns(output: Output, labels: Sequence[Any] | None) -> list[int]:
    """The columns of `labels`, or by default of the classes with the least area under their ROC curves."""
    rows = output.weights > 0
    counts = np.bincount(output.true[rows], minlength=len(output.classes))[: len(output.classes)]
    is_drawable = (counts > 0) & (counts < rows.sum())
    if labels is not None:
        columns = [output.column(label) for label in ([labels] if isinstance(labels, str) else labels)]
    else:

        def area(column: int) -> float:
            ranks = rankdata(output.values[rows, column])[output.true[rows] == column]
            return float(ranks.mean() - (len(ranks) + 1) / 2) / (rows.sum() - len(ranks))

        columns = sorted(np.flatnonzero(is_drawable).tolist(), key=area)[:_MAX_CURVES]
    if not columns or not is_drawable[columns].all():
        raise InputError("A class needs rows of its own, and rows of others, to be drawn. Choose one that has both.")
    return columns
