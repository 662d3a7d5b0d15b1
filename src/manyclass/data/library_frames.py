"""The frames and series of any library as tables, by Narwhals. A list of rows does without this module."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pyarrow_table

from manyclass.data.cells import typed_column
from manyclass.data.objects import column_of_objects, columns_of_records
from manyclass.data.table import Column, LocaleFormat, Table, distinct_names
from manyclass.utils.arrays import is_missing
from manyclass.utils.errors import InputError

_MANY_CELLS = 200


def table_or_array(X: object) -> Table | np.ndarray:
    """A frame as a table, and a series or anything else as an array."""
    X, repeated = _with_distinct_names(X)
    wrapped = nw.from_native(X, pass_through=True, eager_only=True, allow_series=True)
    if not isinstance(wrapped, nw.DataFrame):
        return np.asarray(_cells_of(wrapped) if isinstance(wrapped, nw.Series) else X)
    if 0 in wrapped.shape:
        raise InputError(f"X has the shape {wrapped.shape}. It needs at least one row and one column.")
    table = table_of_frame(wrapped)
    return replace(table, repeated=repeated | table.repeated)


def _with_distinct_names(X: object) -> tuple[object, frozenset[str]]:
    """The frame with repeated column names numbered, as Narwhals refuses those; and the names that were repeated."""
    frame: Any = X  # neither library has type information here
    if is_pandas_like_dataframe(X) and not frame.columns.is_unique:
        names, repeated = distinct_names(list(map(str, frame.columns)))
        return frame.set_axis(names, axis="columns"), repeated
    if is_pyarrow_table(X) and len(set(frame.column_names)) < frame.num_columns:
        names, repeated = distinct_names(frame.column_names)
        return frame.rename_columns(names), repeated
    return X, frozenset()


def table_of_frame(frame: nw.DataFrame[Any]) -> Table:
    """A Narwhals frame as a table. The fields of a record become columns, such as `user.name`."""
    pairs = zip(map(str, frame.columns), frame.iter_columns(), strict=True)
    columns = [column for name, series in pairs for column in _columns_of(name, series)]
    names, repeated = distinct_names([column.name for column in columns])
    if repeated:
        columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    has_names = any(isinstance(name, str) for name in frame.columns)
    return Table(columns, has_names, has_keys=not has_names, repeated=repeated)


def _columns_of(name: str, series: nw.Series[Any]) -> list[Column]:
    """A series as one column, or as one for each field if it holds records."""
    kind, rows = series.dtype, range(len(series))
    if kind.is_float():
        return [Column(name, _cells_of(series), rows)]
    if (vectors := _polars_vectors(series)) is not None:
        return [Column(name, vectors, rows, is_nested=True)]
    if isinstance(kind, nw.Struct) and series.implementation.is_polars():
        fields = (field.name for field in kind.fields)
        return [own for field in fields for own in _columns_of(f"{name}.{field}", series.struct.field(field))]
    is_categorical = kind in (nw.Categorical, nw.Enum)
    if (is_categorical or kind == nw.String) and (coded := _factorised(series, is_categorical)):
        return [Column(name, coded[0], rows, is_categorical=is_categorical).expanded(coded[1])]
    cells = _cells_of(series)
    if cells.dtype != object or not (kind.is_nested() or kind in (nw.Object, nw.Unknown, nw.Decimal)):
        return [Column(name, cells, rows, is_categorical=is_categorical)]
    filled = [cell for cell in cells.tolist() if not is_missing(cell)]
    if not (filled and all(isinstance(cell, Mapping) for cell in filled)):
        return [column_of_objects(name, cells)]
    columns = columns_of_records({name: cell} if isinstance(cell, Mapping) else {} for cell in cells.tolist())
    return columns or [typed_column(name, [None] * len(cells), LocaleFormat())]


def _factorised(series: nw.Series[Any], is_categorical: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """The distinct cells in order of appearance and each row's code, if the series' library finds those faster."""
    native = series.to_native()
    if len(native) < _MANY_CELLS or not (is_categorical or series[:_MANY_CELLS].n_unique() < _MANY_CELLS / 2):
        return None
    if series.implementation.is_polars():
        values = native.unique(maintain_order=True)
        places = native.replace_strict(values, np.arange(len(values))).to_numpy()
    elif series.implementation.is_pandas() and native.dtype != object:  # objects may be of any type
        places, values = native.array.factorize(use_na_sentinel=False)
        if native.dtype == "category":  # far faster than its own conversion
            values = np.array([*values.categories.tolist(), None], object)[values.codes]
    else:
        return None
    return np.asarray(values, object), places


def _polars_vectors(series: nw.Series[Any]) -> np.ndarray | None:
    """Lists of equally many floats as one (n_samples, length) array, with no Python object for each; or None."""
    kind = series.dtype
    if not (isinstance(kind, nw.List | nw.Array) and kind.inner.is_float() and series.implementation.is_polars()):
        return None
    native = series.to_native()
    if isinstance(kind, nw.List):
        if (lengths := native.list.len()).n_unique() != 1 or not lengths[0]:
            return None
        native = native.list.to_array(lengths[0])
    return vectors if not native.null_count() and (vectors := native.to_numpy()).ndim == 2 else None


def _cells_of(series: nw.Series[Any]) -> np.ndarray:
    """A series as an array, with durations in seconds. Objects are used where no NumPy type holds the cells exactly."""
    kind = series.dtype
    if kind == nw.Duration:
        return np.asarray(series.to_numpy()) / np.timedelta64(1, "s")
    if kind.is_numeric() or kind == nw.Datetime or kind == nw.Date:
        cells = np.asarray(series.to_numpy())
        is_widened = kind.is_integer() and cells.dtype.kind == "f"  # as floats, long integers would lose digits
        if cells.dtype != object and not is_widened:
            return cells
    cells = np.fromiter(series.to_list(), object, len(series))
    return cells.astype(bool) if kind == nw.Boolean and not series.null_count() else cells
