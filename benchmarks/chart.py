"""The page's chart: how many times faster than a peer the main jobs are, with a dot for each data set."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from benchmarks.records import Record
from benchmarks.rows import Row, times
from benchmarks.summary import by_rival, points_ahead

# Under each heading: a line's label, its race, and the peer as the race's rows name it.
JOBS = {
    "The whole job, with no options": [
        ("tables, against AutoGluon", "best_model", "AutoGluon"),
        ("text, against a scikit-learn script", "best_text_model", "the script"),
        ("text, against one fit of fastText", "whole_job", "fastText"),
    ],
    "Fitting one model": [
        ("softmax on text, against scikit-learn", "sparse_softmax", "scikit-learn"),
        ("boosted trees, against LightGBM", "boosting", "LightGBM"),
        ("RBF SVM, against LIBSVM", "kernel", "LIBSVM"),
        ("neural network, against PyTorch", "network", "PyTorch"),
        ("linear SVM, against LIBLINEAR", "one_vs_all", "LIBLINEAR"),
        ("random forest, against scikit-learn", "forest", "scikit-learn"),
        ("dense softmax, against scikit-learn-intelex", "dense_softmax", "intelex"),
    ],
    "Predicting": [
        ("one record, against LightGBM", "one_row", "LightGBM"),
        ("a file of texts, against fastText", "predicting", "fastText"),
        ("one text, against fastText", "one_row", "fastText"),
    ],
}
_FASTER, _SLOWER, _GREY = "#0b62a4", "#c8551b", "0.35"
_STYLE = {"font.size": 10, "svg.fonttype": "none", "svg.hashsalt": ""}


def draw(records: dict[str, Record], path: Path) -> None:
    with mpl.rc_context(_STYLE):
        figure = Figure((9, 5.6), layout=ConstrainedLayoutEngine(rect=(0.01, 0, 0.95, 1)))  # browsers differ in fonts
        axes, labels = figure.subplots(), []
        for heading, jobs in JOBS.items():
            labels.append(heading)
            for label, race, peer in jobs:
                if rows := by_rival(records[race].rows if race in records else []).get(peer):
                    _line(axes, len(labels), [row for row in rows if "mean" not in row.data])
                    labels.append(label)
        _beside(axes, 0, "mean", "accuracy", color=_GREY)
        _frame(axes, labels)
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def _line(axes: Axes, place: int, rows: list[Row]) -> None:
    ratios = [row.faster for row in rows]
    mean = geometric_mean(ratios)
    hue = _FASTER if mean >= 1 else _SLOWER
    axes.barh(place, mean - 1, 0.62, left=1, color=hue, alpha=0.35)
    axes.plot(ratios, [place] * len(ratios), "o", color=hue, markersize=3.5)
    _beside(axes, place, times(mean), points_ahead(rows), color=hue)


def _beside(axes: Axes, place: int, *cells: str, color: str) -> None:
    for across, cell in zip((1.06, 1.19), cells, strict=True):
        axes.text(across, place, cell, transform=axes.get_yaxis_transform(), ha="center", va="center", color=color)


def _frame(axes: Axes, labels: list[str]) -> None:
    axes.set(xscale="log", xlim=(0.2, None), ylim=(len(labels) - 0.4, -0.6))
    axes.set_xlabel(
        "times faster than the peer, on one thread\n"
        "bars: geometric means; dots: data sets; accuracy: our lead in points"
    )
    axes.set_yticks(range(len(labels)), labels)
    for label in axes.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in JOBS else "normal")
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 3)),
        major_formatter=FuncFormatter(lambda ratio, _: f"{ratio:g}x"),
        minor_locator=NullLocator(),
    )
    axes.axvline(1, color=_GREY, linewidth=1)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
