"""Validation of tables: texts, records, arrays and frames of any library become named columns.

The readers share this module and `lists.py`, so that a file and a data frame of the same rows give the same model.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pyarrow_table

from manyclass.compute.sparse import is_sparse
from manyclass.data.cells import flat_record, record_columns, typed_column
from manyclass.data.image_io import IMAGE, is_picture
from manyclass.data.lists import as_words, holds_matrices
from manyclass.data.table import Column, LocaleFormat, Table, distinct_names
from manyclass.utils.arrays import is_missing
from manyclass.utils.errors import InputError
from manyclass.utils.tensors import on_host

_MANY_CELLS = 200
_LISTS = (list, tuple, np.ndarray, set, frozenset)


def table_of(X: object) -> Table:
    """Validate whatever an estimator takes as `X`, and return it as a table.

    A list of dicts is read as a JSON file's records are. A column of lists stays one column; see `lists.py`.
    """
    if isinstance(X := on_host(X), Table):
        return X
    if isinstance(X, str | bytes):
        raise InputError("X is a single text. Pass a list of texts, such as [text].")
    if is_sparse(X):
        raise InputError("X is sparse, and a table must be dense. Pass it straight to a classifier.")
    if isinstance(X, Mapping):
        raise InputError("X is a single dict. Pass a list with a dict for each row, such as [row], or a data frame.")
    if isinstance(X, Iterator | list | tuple):
        return _table_of_rows(list(X))
    X, repeated = _with_distinct_names(X)
    wrapped = nw.from_native(X, pass_through=True, eager_only=True, allow_series=True)
    if not isinstance(wrapped, nw.DataFrame):
        return _table_of_array(np.asarray(_cells_of(wrapped) if isinstance(wrapped, nw.Series) else X))
    if 0 in wrapped.shape:
        raise InputError(f"X has the shape {wrapped.shape}. It needs at least one row and one column.")
    table = table_of_frame(wrapped)
    return replace(table, repeated=repeated | table.repeated)


def _table_of_rows(rows: Sequence[Any]) -> Table:
    """A table from a list of records, texts, images or rows of cells."""
    if not rows:
        raise InputError("X is empty. It needs at least one row.")
    if isinstance(rows[0], Mapping):
        if odd := next((at for at, row in enumerate(rows) if not isinstance(row, Mapping)), 0):
            raise InputError(f"X[0] is a dict, but X[{odd}] is not. Pass a dict for every row.")
        if not (columns := _columns_of_records(rows)):
            raise InputError("The dicts in X have no keys. It needs at least one column.")
        return Table(columns, has_names=True)
    if all(isinstance(text, str) for text in rows):
        return Table([Column("text", np.array(rows, dtype=object), range(len(rows)))], has_names=False)
    if any(map(is_picture, rows[:100])):
        return Table([Column(IMAGE, np.fromiter(rows, object, len(rows)), range(len(rows)))], has_names=False)
    array = np.asarray(rows)  # among strings, NumPy turns numbers and NaN into strings too
    return _table_of_array(np.array(rows, dtype=object) if array.dtype.kind in "US" else array)


def _table_of_array(array: np.ndarray) -> Table:
    """A table from (n_samples,) texts or (n_samples, n_features) cells. Refusals are worded as scikit-learn's are."""
    if array.ndim == 1 and len(array) and array.dtype.kind in "OUT":
        column = _of_objects("text", array) if array.dtype == object else Column("text", array, range(len(array)))
        if column.cells.ndim == 1:
            return Table([column], has_names=False)
        array = column.cells
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass real numbers.")
    if array.ndim < 2:
        raise InputError(
            f"Expected 2D array, got {array.ndim}D array instead. Reshape your data: X.reshape(-1, 1) is one column, "
            "and X.reshape(1, -1) one row."
        )
    if array.ndim > 2:
        raise InputError(f"Found array with dim {array.ndim}, while dim <= 2 is required. Flatten each row.")
    if 0 in array.shape:
        lacking = "feature(s)" if len(array) else "sample(s)"
        raise InputError(f"Found array with 0 {lacking} (shape={array.shape}) while a minimum of 1 is required.")
    columns, rows = np.asfortranarray(array).T, range(len(array))
    return Table([Column(f"x{at}", cells, rows) for at, cells in enumerate(columns)], has_names=False)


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


def texts_of(X: object) -> list[str]:
    """Validate `X` as one column of texts. A missing text becomes an empty one."""
    table = table_of(X)
    if len(table.columns) != 1:
        raise InputError(f"X has {len(table.columns)} columns. Pass one column of texts, or use TableFeatures.")
    return as_words(table.columns[0]).strings()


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
        return [_of_objects(name, cells)]
    columns = _columns_of_records({name: cell} if isinstance(cell, Mapping) else {} for cell in cells.tolist())
    return columns or [typed_column(name, [None] * len(cells), LocaleFormat())]


def _columns_of_records(records: Iterable[Mapping[str, object]]) -> list[Column]:
    """A column for each key, in order of first appearance. A key that a record lacks is a missing cell."""
    rows = [flat_record({str(key): _plain(cell) for key, cell in record.items()}) for record in records]
    keys = dict.fromkeys(key for row in rows for key in row)
    return record_columns({key: [row.get(key) for row in rows] for key in keys}, LocaleFormat())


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


def _of_objects(name: str, cells: np.ndarray) -> Column:
    """A column of Python objects. Vectors, tuples and sets become lists; matrices stay, as they may be pixels."""
    rows, kinds = range(len(cells)), set(map(type, cells))
    if Decimal in kinds:  # as text, 5.125 could be taken for thousands; a long whole number keeps its digits
        cells = np.fromiter((float(own) if type(own) is Decimal and "." in str(own) else own for own in cells), object)
    if not any(issubclass(kind, _LISTS) for kind in kinds) or holds_matrices(cells):
        return Column(name, cells, rows)
    if kinds == {np.ndarray} and len({(cell.shape, cell.dtype) for cell in cells}) == 1:
        first = cells[0]
        if first.ndim == 1 and first.size and first.dtype.kind == "f":
            return Column(name, np.stack(cells.tolist()), rows, is_nested=True)
    plain = (None if is_missing(cell) else _plain(cell) for cell in cells.tolist())
    return Column(name, np.fromiter(plain, object, len(cells)), rows, is_nested=True)


def _plain(cell: object) -> object:
    """The cell in the types that JSON gives: lists, dicts and Python's own scalars."""
    if isinstance(cell, np.generic) or (isinstance(cell, np.ndarray) and cell.dtype != object):
        return cell.tolist()
    if isinstance(cell, Mapping):
        return {str(key): _plain(part) for key, part in cell.items()}
    if not isinstance(cell, _LISTS):
        return cell
    items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else list(cell)
    return items if set(map(type, items)) <= {float, int, str} else list(map(_plain, items))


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
