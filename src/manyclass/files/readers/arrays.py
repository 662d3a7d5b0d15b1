"""NumPy's `.npy` and `.npz`, and SciPy's sparse `.npz`. Arrays of Python objects are pickles, and are refused."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.errors import InputError, listed, quoted, warn
from manyclass.core.inputs import LARGEST_VALUE, check_memory
from manyclass.features.table_input import Column, name_key
from manyclass.files import limits
from manyclass.files.file_table import LABEL, TEXT, FileTable, numbered
from manyclass.files.npy import BadArray, read_array
from manyclass.files.readers.libsvm import from_one
from manyclass.files.readers.request import BATCH_ROWS, Request
from manyclass.files.readers.streams import opened_zip

_LABELS, _COLUMN_NAMES = ("y", "label", "labels", "target", "targets"), ("feature_names", "columns")
_PART = re.compile(r"(?:^|_)(train|test|val|valid|dev)(?:_|$)", re.IGNORECASE)


def read(request: Request) -> Iterator[FileTable]:
    return _tables(_arrays_in(request), request)


def paired(first: Request, second: Request) -> Iterator[FileTable] | None:
    """The features of one file and the labels of the other, unless both hold rows of the same kind."""
    features, labels = _arrays_in(first), _arrays_in(second)
    if list(features) == [""] and features[""].ndim == 1 and not _may_be_labels(labels.get("")):
        features, labels = labels, features
    if list(labels) != [""] or ("" in features and _is_continued(features[""], labels[""])):
        return None
    return _tables(features | {LABEL: labels[""]}, first)


def _may_be_labels(array: np.ndarray | None) -> bool:
    if array is None or array.dtype.names:
        return False
    return array.ndim == 1 or (array.dtype.kind in "biuf" and bool(np.isin(array[:100], (0, 1)).all()))


def _is_continued(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape:
        return first.shape[1:] == second.shape[1:]
    return first.dtype.names is not None or (first.ndim > 1 and _may_be_labels(first) == _may_be_labels(second))


def _arrays_in(request: Request) -> dict[str, np.ndarray]:
    try:
        with request.seekable() as file:
            if not request.head.startswith(b"PK"):
                return {"": _lone_array(file)}
            archive = opened_zip(file)
            check_memory(sum(entry.file_size for entry in archive.infolist()), request.name, "Split it.")
            return {
                e.filename.removesuffix(".npy"): read_array(archive.open(e), e.file_size) for e in archive.infolist()
            }
    except (BadArray, RuntimeError) as error:
        cause = error if isinstance(error, BadArray) else "its packing is unknown"
        raise InputError(
            f"{request.name} cannot be read as NumPy arrays: {cause}. Save numbers or str, with numpy.save."
        ) from error


def _lone_array(file: IO[bytes]) -> np.ndarray:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return read_array(file, size, may_map=not isinstance(file, io.BytesIO))


def _tables(arrays: dict[str, np.ndarray], request: Request) -> Iterator[FileTable]:
    """The arrays stand side by side. A lone matrix of features gives columns without names."""
    if {"format", "shape", "data"} <= set(arrays):
        yield _sparse_table(arrays, request)
        return
    arrays = _chosen_part(arrays, request)
    names = next(
        (
            arrays.pop(key).astype(str).ravel().tolist()
            for key in _COLUMN_NAMES
            if key in arrays and arrays[key].dtype.kind in "US"
        ),
        None,
    )
    label = next((key for key in arrays if name_key(key) in _LABELS and len(arrays) > 1), None)
    if not (lengths := [(array.size, len(array)) for array in arrays.values() if array.ndim and array.size]):
        raise InputError(f"{request.name} is empty. It needs rows of data.")
    n_rows = max(lengths)[1]
    if others := [key for key, array in arrays.items() if not array.ndim or len(array) != n_rows or not array.size]:
        if label in others or len(others) == len(arrays) - (label is not None):
            raise InputError(
                f"{request.name}: {listed(others)} must have {n_rows:,} rows, as another array has. Mend either."
            )
        warn(f"{request.name}: left out {listed(others)}, for not having {n_rows:,} rows as the others do.")
        arrays = {key: array for key, array in arrays.items() if key not in others}
    limits.COLUMNS.check(sum(array.size // n_rows for key, array in arrays.items() if key != label), request.name)
    for start in range(0, n_rows, BATCH_ROWS):
        yield _table({key: array[start : start + BATCH_ROWS] for key, array in arrays.items()}, label, names, request)


def _chosen_part(arrays: dict[str, np.ndarray], request: Request) -> dict[str, np.ndarray]:
    """Of `x_train, y_train, x_test, y_test`."""
    part_of = {key: match[1].lower() for key in arrays if (match := _PART.search(key))}
    if not (parts := list(dict.fromkeys(part_of.values()))):
        return dict(arrays)
    if len(parts) > 1 and request.reading.sheet is None:
        raise InputError(f"{request.name} has arrays for {listed(parts)}. Choose one with --sheet.")
    chosen = parts[0] if len(parts) == 1 else request.chosen_sheet(parts)
    kept = {key: array for key, array in arrays.items() if part_of.get(key, chosen) == chosen}
    return {
        key if name_key(key) in request.expected.keys else _PART.sub("", key) or key: array
        for key, array in kept.items()
    }


def _table(arrays: dict[str, np.ndarray], label: str | None, names: list[str] | None, request: Request) -> FileTable:
    features = {key: array for key, array in arrays.items() if key != label}
    if len(features) == 1 and (lone := next(iter(features.values()))).dtype.names:
        features = {name: lone[name] for name in lone.dtype.names}
    is_lone = len(features) == 1 and not any(name_key(key) in request.expected.keys for key in features if key)
    columns, has_names = list[Column](), not is_lone
    for key, array in features.items():
        cells = np.ascontiguousarray(_plain(array, key, request).reshape(len(array), -1).T)
        own = [key] if array.ndim == 1 else [f"{key}[{at}]" for at in range(len(cells))]
        if is_lone:
            has_names = names is not None and len(set(names)) == len(names) == len(cells)
            own = (
                names
                if has_names and names
                else [TEXT]
                if cells.dtype.kind == "T" and array.ndim == 1
                else numbered(len(cells))
            )
        columns += [Column(name, values, range(len(array))) for name, values in zip(own, cells, strict=True)]
    if not columns:
        raise InputError(f"{request.name} has no columns. Write it again.")
    if label is None:
        return FileTable(columns, has_names)
    return FileTable(
        [_labels(_plain(arrays[label], label, request), label), *columns], has_names, label, aside=(label,)
    )


def _plain(array: np.ndarray, key: str, request: Request) -> np.ndarray:
    if array.dtype.kind in "US":
        limits.CHARACTERS.check(array.dtype.itemsize // (4 if array.dtype.kind == "U" else 1), request.name)
        if array.dtype.kind == "S":
            array = np.strings.decode(array, errors="replace")
        with contextlib.suppress(TypeError, UnicodeError):  # of codes that are no characters
            return array.astype(array.dtype.newbyteorder("=")).astype("T")
    if array.dtype.kind not in "biufM":
        raise InputError(
            f"{request.name}: {quoted(key or 'the array')} holds {array.dtype.name}. Save real numbers or str."
        )
    return array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False)


def _labels(array: np.ndarray, name: str) -> Column:
    """A matrix of 0 and 1 has a column for each label."""
    rows, flat = range(len(array)), array.reshape(len(array), -1)
    if flat.shape[1] == 1:
        return Column(name, flat[:, 0], rows)
    is_indicator = flat.dtype.kind in "biuf" and np.isin(flat, (0, 1)).all()
    lists = (np.flatnonzero(row).tolist() for row in flat) if is_indicator else flat.tolist()
    return Column(name, np.fromiter(lists, object, len(flat)), rows, is_nested=True)


def _sparse_table(arrays: dict[str, Any], request: Request) -> FileTable:
    try:
        kind, shape, values = arrays["format"].astype(str).item(), tuple(arrays["shape"].tolist()), arrays["data"]
        limits.FEATURE_INDEX.check(shape[1], request.name)
        check_memory(64 * shape[0], request.name, "Split it.")
        if kind == "coo":
            matrix = sp.coo_array(
                (values, arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])), shape
            )
        else:
            matrix = {"csr": sp.csr_array, "csc": sp.csc_array}[kind](
                (values, arrays["indices"], arrays["indptr"]), shape
            )
            matrix.check_format()
        if values.dtype.kind not in "biuf" or (np.abs(values.astype(np.float64)) > LARGEST_VALUE).any():
            raise ValueError
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{request.name} is not a whole CSR, CSC or COO matrix of finite numbers. Save it again."
        ) from error
    matrix = sp.csr_array(matrix, dtype=np.float64)
    matrix.sum_duplicates()
    columns: list[Column] = [from_one(matrix, 0, request.name, is_matrix=True)]
    if (label := next((key for key in arrays if name_key(key) in _LABELS), None)) is None:
        return FileTable(columns, has_names=False)
    if not arrays[label].ndim or len(arrays[label]) != shape[0] or not arrays[label].size:
        raise InputError(
            f"{request.name}: the matrix has {shape[0]:,} rows, and its labels another number. Give one a row."
        )
    return FileTable([_labels(_plain(arrays[label], label, request), label), *columns], False, label, aside=(label,))
