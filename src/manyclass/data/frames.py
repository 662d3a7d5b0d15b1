"""Validation of tables: texts, records, arrays and frames of any library become named columns.

The readers share this module and `lists.py`, so that a file and a data frame of the same rows give the same model.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from manyclass.compute.sparse import is_sparse
from manyclass.data.image_io import IMAGE, is_picture
from manyclass.data.lists import as_words
from manyclass.data.objects import column_of_objects, columns_of_records
from manyclass.data.table import Column, Table
from manyclass.utils.errors import InputError
from manyclass.utils.tensors import on_host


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
    if not isinstance(X, np.ndarray):
        from manyclass.data.library_frames import table_or_array

        X = table_or_array(X)
    return X if isinstance(X, Table) else _table_of_array(np.asarray(X))


def _table_of_rows(rows: Sequence[Any]) -> Table:
    """A table from a list of records, texts, images or rows of cells."""
    if not rows:
        raise InputError("X is empty. It needs at least one row.")
    if isinstance(rows[0], Mapping):
        if odd := next((at for at, row in enumerate(rows) if not isinstance(row, Mapping)), 0):
            raise InputError(f"X[0] is a dict, but X[{odd}] is not. Pass a dict for every row.")
        if not (columns := columns_of_records(rows)):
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
        column = column_of_objects("text", array) if array.dtype == object else Column("text", array, range(len(array)))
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


def texts_of(X: object) -> list[str]:
    """Validate `X` as one column of texts. A missing text becomes an empty one."""
    table = table_of(X)
    if len(table.columns) != 1:
        raise InputError(f"X has {len(table.columns)} columns. Pass one column of texts, or use TableFeatures.")
    return as_words(table.columns[0]).strings()
