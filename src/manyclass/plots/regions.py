"""Decision regions: the class that any classifier predicts at each point of a plane."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from narwhals.typing import IntoDataFrame
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA

from manyclass.core.targets.multiclass import checked_labels
from manyclass.data.frames import table_of
from manyclass.data.table import Column
from manyclass.metrics.inputs import codes_in
from manyclass.plots.axes import add_legend, axes_for, plain, shown
from manyclass.utils.errors import InputError, quoted, suggestion

# Okabe and Ito's colours. Seven of them and five shapes give 35 classes a look of their own.
_COLOURS = to_rgba_array(["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"])
_SHAPES = "o^sDv"
_STEPS, _MAX_POINTS, _MAX_NAMED = 200, 2000, 14


class _Plane(NamedTuple):
    """The rows' `points`, and the columns' values for any others."""

    points: np.ndarray
    names: list[str]
    columns_at: Callable[[np.ndarray], list[np.ndarray]]


def decision_regions(
    model: BaseEstimator,
    X: ArrayLike | IntoDataFrame,
    y: ArrayLike | None = None,
    *,
    columns: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colours a plane by what a model predicts there, and draws some rows on it.

    Parameters
    ----------
    model : any fitted classifier.
    X : the rows, as an array or a data frame.
    y : their labels, which give them their colours. By default the model's predictions.
    columns : the two that span the plane, by name or number. The others stay at their median or commonest value. By
        default the only two, or else the first two principal components.
    ax : the Matplotlib axes to draw on, which are returned. By default those of a new figure.

    Examples
    --------
    >>> from manyclass import LinearSVM
    >>> X, y = [[0, 0], [0, 3], [3, 0]], ["a", "b", "c"]
    >>> decision_regions(LinearSVM().fit(X, y), X, y).get_title()
    'Decision regions'
    """
    table = table_of(X)
    if columns is None and len(table.columns) > 2:
        plane = _principal_plane(table.columns)
    else:
        plane = _plane_of(table.columns, (0, 1) if columns is None else columns)
    labels = checked_labels(model.predict(X) if y is None else y)
    if len(labels) != len(table):
        raise InputError(f"There are {len(table):,} rows but {len(labels):,} labels. Give one label for each row.")
    low, high = np.nanmin(plane.points, axis=0), np.nanmax(plane.points, axis=0)
    margin = np.where(high > low, 0.05 * (high - low), 0.5)
    left, bottom = low - margin
    right, top = high + margin
    grid = np.stack(np.meshgrid(np.linspace(left, right, _STEPS), np.linspace(bottom, top, _STEPS)), axis=-1)
    batches = (_shaped_like(X, plane.columns_at(part)) for part in np.split(grid.reshape(-1, 2), 20))
    predicted = np.concatenate([np.ravel(model.predict(batch)) for batch in batches])
    code_of = {label: code for code, label in enumerate(np.unique(labels).tolist())}
    regions = codes_in(code_of, predicted.tolist()).reshape(_STEPS, _STEPS)

    ax = axes_for(ax, plane.names[0], plane.names[1], "Decision regions")
    image = _COLOURS[regions % len(_COLOURS)] * [1, 1, 1, 0.2]
    image[:-1, :-1][(regions[:-1, :-1] != regions[1:, :-1]) | (regions[:-1, :-1] != regions[:-1, 1:])] = 0, 0, 0, 0.3
    ax.imshow(image, origin="lower", extent=(left, right, bottom, top), aspect="auto")
    drawn = np.random.default_rng(0).permutation(len(labels))[:_MAX_POINTS]
    codes = codes_in(code_of, labels[drawn].tolist())
    is_named, names = len(code_of) <= _MAX_NAMED, list(code_of)
    looks = codes if is_named else codes % (len(_COLOURS) * len(_SHAPES))
    for look in range(len(code_of)) if is_named else np.unique(looks).tolist():
        colour, shape = _COLOURS[look % len(_COLOURS)], _SHAPES[look % len(_SHAPES)]
        name = shown(names[look]) if is_named else None
        x, height = plane.points[drawn[looks == look]].T
        ax.scatter(x, height, s=20, color=colour, marker=shape, edgecolors="white", linewidths=0.4, label=name)
    ax.grid(False)
    if is_named:
        add_legend(ax, "best")
    return ax


def _numbers(column: Column, remedy: str) -> np.ndarray:
    """A column's values as floats. Raises `InputError`, with the `remedy`, if they are not finite numbers."""
    values = column.plain_numbers
    if values is None and column.kind == "O" and not any(isinstance(cell, str) for cell in column.cells):
        values = np.array([cell or "nan" for cell in column.strings()], np.float64)
    if values is None or np.isnan(values).all() or np.isinf(values).any():
        raise InputError(f"Column {quoted(column.name)} does not hold finite numbers, so it spans no plane. {remedy}")
    return values.astype(np.float64)


def _principal_plane(columns: list[Column]) -> _Plane:
    """The plane of the first two principal components of the standardised columns."""
    matrix = np.column_stack([_numbers(column, "Name two that do, as columns.") for column in columns])
    matrix = np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix)
    scales = np.where(matrix.std(axis=0) > 0, matrix.std(axis=0), 1)
    if len(matrix) < 3:
        raise InputError("Principal components need three rows or more. Give more, or name two columns.")
    pca = PCA(2, random_state=0).fit(matrix / scales)
    names = ["first principal component", "second principal component"]
    return _Plane(pca.transform(matrix / scales), names, lambda at: list((pca.inverse_transform(at) * scales).T))


def _plane_of(columns: list[Column], keys: Sequence[Any]) -> _Plane:
    """The plane of two columns, by name or number, with the others at their usual values."""
    names = [column.name for column in columns]
    keys = [keys] if isinstance(keys, str) else keys
    places = [names.index(key) if key in names else key for key in keys]
    for place in places:
        if not (isinstance(place, Integral) and 0 <= int(place) < len(names)):
            raise InputError(
                f"A plane takes two columns, and X has no column {quoted(place)}. {suggestion(str(place), names)}"
            )
    if len(places) != 2 or places[0] == places[1]:
        raise InputError("A plane takes two different columns. Name them as columns=(first, second).")
    usual = [_usual(column) for column in columns]

    def columns_at(points: np.ndarray) -> list[np.ndarray]:
        spanning = dict(zip(places, points.T, strict=True))
        return [spanning[at] if at in places else value.repeat(len(points)) for at, value in enumerate(usual)]

    points = np.column_stack([_numbers(columns[place], "Choose another.") for place in places])
    return _Plane(points, [plain(names[place]) for place in places], columns_at)


def _usual(column: Column) -> np.ndarray:
    """A column's median or commonest value: one of its own cells, so that it keeps its type."""
    if column.kind in "iuf":
        return np.sort(column.cells)[[max(int(np.count_nonzero(~np.isnan(column.cells))) - 1, 0) // 2]]
    places = column.distinct[1]
    return column.cells[[np.argmax(places == np.bincount(places).argmax())]]


def _shaped_like(X: object, columns: list[np.ndarray]) -> object:
    """The columns as an array, or as a data frame of the same library and names as `X`."""
    frame = nw.from_native(X, pass_through=True, eager_only=True)
    if not isinstance(frame, nw.DataFrame):
        return np.column_stack(columns)
    cells = {
        name: values.tolist() if values.dtype == object else values
        for name, values in zip(frame.columns, columns, strict=True)
    }
    return nw.from_dict(cells, backend=frame.implementation).to_native()
