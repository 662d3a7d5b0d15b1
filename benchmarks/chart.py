"""Time against accuracy: a panel for each data set, in which a line joins us to the peer at each job."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from benchmarks.records import Record
from benchmarks.rows import Row, number

_TEXTS, _TABLES = ("banking77", "clinc150", "news20"), ("letter", "phoneme", "Fashion-MNIST")
_MODELS = {"dense_softmax": "softmax", "kernel": "RBF SVM", "tree": "tree", "neighbours": "neighbours"}
_OURS, _PEER = "#0b62a4", "#c8551b"
_LEAST_POINTS = 4  # on an axis of accuracy, so that a chance tenth does not fill it
_STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def draw(records: dict[str, Record], path: Path) -> None:
    def rows(race: str, data: str) -> list[Row]:
        own = records[race].rows if race in records else []
        return [row for row in own if row.data == data and not row.table and _can_be_drawn(row)]

    with mpl.rc_context(_STYLE):
        figure = Figure((10, 5.8), layout="constrained")
        above, below = figure.subplots(2, 3)
        for axes, data in zip(above, _TEXTS, strict=True):
            _panel(
                axes, f"{data}: the whole job", [("manyclass", row.peer_name, row) for row in rows("whole_job", data)]
            )
        for axes, data in zip(below, _TABLES, strict=True):
            fastest = {race: min(rows(race, data), key=lambda row: row.faster, default=None) for race in _MODELS}
            _panel(axes, f"{data}: one model", [(_MODELS[race], "", row) for race, row in fastest.items() if row])
        marks = [Line2D([], [], color=hue, marker=mark, ls="") for hue, mark in ((_OURS, "o"), (_PEER, "s"))]
        figure.legend(marks, ["manyclass", "peer"], loc="outside upper right", ncols=2, frameon=False)
        figure.supxlabel("seconds on one thread", size=10)
        figure.supylabel("test accuracy, %", size=10)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _can_be_drawn(row: Row) -> bool:
    return None not in (row.ours.seconds, row.faster, row.ours.accuracy, row.peer.accuracy)


def _panel(axes, title: str, pairs: list[tuple[str, str, Row]]) -> None:
    names = {}
    for our_name, peer_name, row in pairs:
        ours = row.ours.seconds, 100 * row.ours.accuracy
        peer = row.ours.seconds * row.faster, 100 * row.peer.accuracy
        axes.plot(*zip(ours, peer, strict=True), color="0.75", linewidth=1)
        axes.plot(*ours, "o", color=_OURS)
        axes.plot(*peer, "s", color=_PEER)
        names |= {(our_name, _OURS): ours, (peer_name, _PEER): peer}
    for (name, hue), point in names.items():
        rise = 7 if hue == _OURS else -13
        axes.annotate(name, point, (0, rise), textcoords="offset points", ha="center", color=hue)
    axes.set(title=title, xscale="log")
    axes.margins(0.2, 0.25)
    low, high = axes.get_ylim()
    widening = max(_LEAST_POINTS - (high - low), 0) / 2
    axes.set_ylim(low - widening, high + widening)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 3)),
        major_formatter=FuncFormatter(lambda seconds, _: number(seconds)),
        minor_locator=NullLocator(),
    )
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
