"""The frame that all figures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from manyclass.core.errors import shortened

_LONGEST_NAME, _LONGEST_TICK = 40, 28


def axes_for(ax: Axes | None, x_label: str, y_label: str, title: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    for set_text, text in ((ax.set_xlabel, x_label), (ax.set_ylabel, y_label), (ax.set_title, title)):
        set_text(text, parse_math=False, usetex=False)  # a label may hold dollar signs
    ax.grid(alpha=0.3)
    return ax


def add_legend(ax: Axes, place: Any) -> None:
    for text in ax.legend(loc=place, fontsize="small").get_texts():
        text.set(parse_math=False, usetex=False)


def name_ticks(axis: Axis, places: Any, labels: list[Any], **style: Any) -> None:
    """The more there are, the smaller."""
    size = min(max(260 / len(labels), 4), 9)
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
    return shortened("".join(filter(str.isprintable, " ".join(str(label).split()))), most)


def shown(label: Any) -> str:
    """In quotes, since a legend skips a name that begins with an underscore."""
    return f'"{plain(label)}"'
