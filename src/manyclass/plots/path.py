"""The regularisation path: a linear model's weights against C."""

from collections.abc import Hashable, Iterable

import numpy as np
from matplotlib.axes import Axes

from manyclass.models.linear.path import RegularizationPath, weights_in_use
from manyclass.plots.axes import add_legend, axes_for, shown
from manyclass.utils.errors import InputError, check_known

_MAX_NAMED, _MAX_DRAWN = 8, 200


def regularization_path(
    path: RegularizationPath,
    feature_names: Iterable[Hashable] | None = None,
    *,
    label: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws each feature's weight against C. The 200 largest are drawn, and the first eight named.

    Parameters
    ----------
    path : the result of `LogisticRegression.path`.
    feature_names : one for each feature. By default those that the model saw, or their numbers.
    label : the class whose weights are drawn. By default, the length of a feature's weights over all classes.
    ax : the Matplotlib axes to draw on, which are returned. By default those of a new figure.

    Examples
    --------
    >>> from manyclass import LogisticRegression
    >>> path = LogisticRegression().path([[0, 1], [1, 1], [2, 0], [3, 1]], ["no", "no", "yes", "yes"], Cs=[0.1, 1, 10])
    >>> regularization_path(path, ["size", "age"], label="yes").get_ylabel()
    'weight for "yes"'
    """
    if not isinstance(path, RegularizationPath):
        raise InputError("path must be the result of LogisticRegression.path(X, y).")
    model = path[0]
    classes, width = model.classes_.tolist(), model.coef_.shape[1]
    if label is not None:
        check_known("class", label, classes)
    names = getattr(model, "feature_names_in_", ()) if feature_names is None else list(feature_names)
    if feature_names is not None and len(names) != width:
        raise InputError(f"There are {len(names):,} feature_names for {width:,} features. Give one for each.")
    used, weights = weights_in_use(path, None if label is None else classes.index(label))
    sizes = np.abs(weights).sum(axis=0)
    largest = np.argsort(-sizes, kind="stable")[: min(_MAX_DRAWN, np.count_nonzero(sizes))]
    y_label = "length of the weights" if label is None else f"weight for {shown(label)}"
    ax = axes_for(ax, "C", y_label, "Regularisation path")
    for rank, at in enumerate(largest.tolist()):
        if rank < _MAX_NAMED:
            name = shown(names[used[at]]) if len(names) == width else f"x{used[at]}"
            ax.plot(path.Cs, weights[:, at], marker="o" * (len(path) == 1), label=name)
        else:
            ax.plot(path.Cs, weights[:, at], color="lightgrey", linewidth=0.7, zorder=1)
    ax.set_xscale("log")
    if len(largest):
        add_legend(ax, "best")
    return ax
