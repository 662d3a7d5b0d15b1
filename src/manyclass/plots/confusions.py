"""The confusion matrix in the order of its clusters, and the tree that gave that order."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from manyclass.compute.sparse import Matrix
from manyclass.metrics.confusions import Confusion
from manyclass.plots.axes import axes_for, name_ticks

_MAX_NAMED, _MAX_NUMBERED, _MAX_PIXELS = 80, 22, 300
_RIGHT = LinearSegmentedColormap.from_list("right", ["#d6e8f3", "#0072b2"])
_MISTAKEN = LinearSegmentedColormap.from_list("mistaken", ["#fbe9dc", "#d55e00"])


def confusion_matrix(
    confusion: Confusion | Matrix, classes: ArrayLike | None = None, *, shares: bool = False, ax: Axes | None = None
) -> Axes:
    """Draws a confusion matrix in the order of its clusters, with each group of classes framed.

    Mistakes have their own colour scale. Past 80 classes the names are left off, and past 300 a pixel sums some cells.

    Parameters
    ----------
    confusion : a `metrics.Confusion`, or a bare matrix with the true classes down.
    classes : the labels of its rows and columns. By default its own, or their numbers.
    shares : whether to show percentages of each true class, in place of counts.
    ax : the Matplotlib axes to draw on, which are returned. By default those of a new figure.

    Examples
    --------
    >>> confusion_matrix([[8, 2, 0], [3, 7, 0], [0, 0, 10]], ["cat", "dog", "fish"], shares=True).get_title()
    'Confusion matrix, in percent of each class'
    """
    confusion, _, groups = _clustered(confusion, classes)
    order, totals = np.concatenate(groups), confusion.matrix.sum(axis=1)
    cells, size = sp.coo_array(confusion.matrix[order][:, order]), len(order)
    values = 100 * cells.data / totals[order][cells.row] if shares else cells.data
    title, inches = "Confusion matrix" + ", in percent of each class" * shares, _inches(size)
    ax = axes_for(ax, "predicted", "true", title, (inches + 1, inches))
    pixels = min(size, _MAX_PIXELS)
    for chosen, colours, power in ((cells.row == cells.col, _RIGHT, 1), (cells.row != cells.col, _MISTAKEN, 0.6)):
        if not chosen.any():
            continue
        places = tuple(at[chosen].astype(np.int64) * pixels // size for at in cells.coords)
        image = np.ma.masked_equal(sp.coo_array((values[chosen], places), (pixels, pixels)).toarray(), 0)
        norm = PowerNorm(power, 0, image.max())
        drawn = ax.imshow(image, colours, norm, interpolation="nearest", extent=(0, size, size, 0))
        if colours is _MISTAKEN:
            ax.figure.colorbar(drawn, ax=ax, shrink=0.7, label="percent mistaken" if shares else "rows mistaken")
        if size <= _MAX_NUMBERED:
            for row, column, value in zip(*places, values[chosen], strict=True):
                text = f"{value:.3g}" if value < 100 and not shares else f"{value:.0f}"
                style: Any = {"color": "white" if norm(value) > 0.7 else "black", "fontsize": min(130 / size, 10)}
                ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", **style)
    for stop, count in zip(np.cumsum([len(group) for group in groups]), map(len, groups), strict=True):
        if count > max(1, size / _MAX_PIXELS):
            ax.add_patch(Rectangle((stop - count, stop - count), count, count, fill=False, color="grey", linewidth=0.8))
    ax.grid(False)
    if size <= _MAX_NAMED:
        names = [confusion.classes[code] for code in order]
        name_ticks(ax.xaxis, np.arange(size) + 0.5, names, rotation=90 * any(len(str(name)) > 2 for name in names))
        name_ticks(ax.yaxis, np.arange(size) + 0.5, names)
    return ax


def dendrogram(confusion: Confusion | Matrix, classes: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draws how classes join by their confusion, with the groups in alternating colours.

    Parameters
    ----------
    confusion, classes, ax : as for `confusion_matrix`.

    Examples
    --------
    >>> dendrogram([[8, 2, 0], [3, 7, 0], [0, 0, 10]], ["cat", "dog", "fish"]).get_title()
    'Classes clustered by their confusion'
    """
    confusion, tree, groups = _clustered(confusion, classes)
    order, size = np.concatenate(groups), len(confusion.classes)
    # Drawn here, since SciPy's recurses once a level, and thousands of classes can be as many levels deep.
    heights, places = np.r_[np.zeros(size), tree[:, 2]], np.r_[np.argsort(order), np.zeros(len(tree))]
    group_of, brackets = np.full(len(heights), -1), []
    for number, group in enumerate(group for group in groups if len(group) > 1):
        group_of[group] = number
    for node, (left, right) in enumerate(tree[:, :2].astype(int).tolist(), size):
        places[node] = (places[left] + places[right]) / 2
        group_of[node] = group_of[left] if group_of[left] == group_of[right] else -1
        corners = (left, left), (node, left), (node, right), (right, right)
        brackets.append([(heights[at], places[end]) for at, end in corners])
    x_label = "Ward distance between the classes' rows of the matrix"
    ax = axes_for(ax, x_label, "", "Classes clustered by their confusion", (7, _inches(size)))
    colours = ["darkgrey" if group < 0 else ("#0072b2", "#d55e00")[group % 2] for group in group_of[size:]]
    ax.add_collection(LineCollection(brackets, colors=colours, linewidths=min(1.5, 150 / size + 0.2)))
    low, high = tree[:, 2].min(initial=2), tree[:, 2].max(initial=2)
    x_limits = max(0, low - 0.15 * (high - low) - 0.02), high + 0.03 * (high - low) + 0.01
    ax.set(xlim=x_limits, ylim=(size - 0.5, -0.5), yticks=[])
    ax.grid(False)
    if size <= _MAX_NAMED:
        name_ticks(ax.yaxis, np.arange(size), [confusion.classes[code] for code in order])
    return ax


def _inches(n_classes: int) -> float:
    return 5.5 + 0.08 * n_classes if n_classes <= _MAX_NAMED else 8


def _clustered(given: Confusion | Matrix, classes: ArrayLike | None) -> tuple[Confusion, np.ndarray, list[list[int]]]:
    """The confusion, its linkage tree, and its groups as numbers of classes."""
    if not isinstance(given, Confusion):
        given = Confusion(given, classes)
    elif classes is not None:
        given = Confusion(given.matrix, classes)
    clusters, code_of = given.clusters(), {label: code for code, label in enumerate(given.classes)}
    return given, clusters.linkage, [[code_of[label] for label in group] for group in clusters.groups]
