"""Axes, legends and tick labels for all the figures."""

from collections.abc import Hashable
from typing import Any, Literal
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from manyclass.utils.errors import shortened

_LONGEST_NAME, _LONGEST_TICK = 40, 28
_WIDE = 1.6  # times the width of a small letter


def axes_for(
    ax: Axes | None, x_label: str, y_label: str, title: str, inches: tuple[float, float] | None = None
) -> Axes:
    """Label `ax`, or the axes of a new figure, and return them."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained", figsize=inches)[1]
    for set_text, text in ((ax.set_xlabel, x_label), (ax.set_ylabel, y_label), (ax.set_title, title)):
        set_text(text, parse_math=False, usetex=False)  # a label may hold dollar signs
    ax.grid(alpha=0.3)
    return ax


def add_legend(ax: Axes, place: Literal["best", "lower left", "lower right", "upper left", "upper right"]) -> None:
    for text in ax.legend(loc=place, fontsize="small").get_texts():
        text.set(parse_math=False, usetex=False)


def name_ticks(axis: Axis, places: ArrayLike, labels: list[Any], rotation: int | None = None) -> None:
    """Put labels on an axis, the smaller the more there are."""
    points = 72 * axis.axes.bbox.height / axis.figure.dpi
    size = min(max(0.75 * points / len(labels), 4), 9)
    names = [plain(label, _LONGEST_TICK) for label in labels]
    axis.set_ticks(places, names, parse_math=False, usetex=False, fontsize=size, rotation=rotation)


def plain(label: Hashable, limit: int = _LONGEST_NAME) -> str:
    """A label on one short line, without characters that have no glyph or that turn the text around."""
    name = "".join(filter(str.isprintable, " ".join(str(label).split())))
    widths = [_WIDE if letter.isupper() or east_asian_width(letter) == "W" else 1 for letter in name[: limit + 1]]
    return shortened(name, int(np.searchsorted(np.cumsum(widths), limit, side="right")))


def shown(label: Hashable) -> str:
    """A label for a legend: in quotes, since a legend skips a name that begins with an underscore."""
    return f'"{plain(label)}"'
