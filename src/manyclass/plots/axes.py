"""The frame that all figures share."""

from typing import Any

from matplotlib.axes import Axes

_LONGEST_NAME = 40


def axes_for(ax: Axes | None, x_label: str, y_label: str, title: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.set_title(title, parse_math=False, usetex=False)  # a label may hold dollar signs
    ax.grid(alpha=0.3)
    return ax


def add_legend(ax: Axes, place: Any) -> None:
    for text in ax.legend(loc=place, fontsize="small").get_texts():
        text.set(parse_math=False, usetex=False)


def shown(label: Any) -> str:
    """In quotes, since a legend skips a name that begins with an underscore."""
    name = " ".join(str(label).split())
    return f'"{name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."}"'
