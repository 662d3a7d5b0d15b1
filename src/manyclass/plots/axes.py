"""The frame that all figures share."""

from typing import Any
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from manyclass.utils.errors import shortened

_LONGEST_NAME, _LONGEST_TICK = 40, 28
_WIDE = 1.6  # times the width of a small letter


def axes_for(
    ax: Axes | None, x_label: str, y_label: str, title: str, inches: tuple[float, float] | None = None
) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained", figsize=inches)[1]
    for set_text, text in ((ax.set_xlabel, x_label), (ax.set_ylabel, y_label), (ax.set_title, title)):
        set_text(text, parse_math=False, usetex=False)  # a label may hold dollar signs
    ax.grid(alpha=0.3)
    return ax


def add_legend(ax: Axes, place: Any) -> None:
    for text in ax.legend(loc=place, fontsize="small").get_texts():
        text.set(parse_math=False, usetex=False)


def name_ticks(axis: Axis, places: Any, labels: list[Any], **style: Any) -> None:
    """The more there are, the smaller."""
    points = 72 * axis.axes.bbox.height / axis.figure.dpi
    size = min(max(0.75 * points / len(labels), 4), 9)
    axis.set_ticks(
        places,
        [plain(label, _LONGEST_TICK) for label in labels],
        parse_math=False,
        usetex=False,
        fontsize=size,
        **style,
    )


def plain(label: Any, most: int = _LONGEST_NAME) -> str:
    """On one line, and without characters that have no glyph or that turn the text around."""
    name = "".join(filter(str.isprintable, " ".join(str(label).split())))
    widths = np.cumsum(
        [_WIDE if letter.isupper() or east_asian_width(letter) == "W" else 1 for letter in name[: most + 1]]
    )
    return shortened(name, int(np.searchsorted(widths, most, side="right")))


def shown(label: Any) -> str:
    """In quotes, since a legend skips a name that begins with an underscore."""
    return f'"{plain(label)}"'
