"""The reader of saved arrays. Arrays of Python objects are pickles, and are refused."""

import io
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from manyclass.data.table import name_key
from manyclass.format.archive import opened_zip
from manyclass.format.packing import BadArray, let_go, read_array
from manyclass.io.file_table import LABEL, FileTable
from manyclass.io.readers.numpy.columns import column_names, feature_table, is_sparse, sparse_table, with_labels
from manyclass.io.readers.request import BATCH_ROWS, MIN_ROWS, Request
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed, quoted, warn
from manyclass.utils.memory import check_memory

_LABELS, _COLUMN_NAMES = ("y", "label", "labels", "target", "targets"), ("feature_names", "columns")
_BATCH_CELLS = 2**21
_PART = re.compile(r"(?:^|_)(train|test|val|valid|dev)(?:_|$)", re.IGNORECASE)


def read(request: Request) -> Iterator[FileTable]:
    return _tables(_arrays_in(request), request)


def paired(first: Request, second: Request) -> Iterator[FileTable] | None:
    """The batches of one file's features beside the other's labels, or None if both hold rows of the same kind."""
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
    """Whether the second array holds more rows like the first's, and not their labels."""
    if first.shape != second.shape:
        return first.shape[1:] == second.shape[1:]
    return first.dtype.names is not None or (first.ndim > 1 and _may_be_labels(first) == _may_be_labels(second))


def _arrays_in(request: Request) -> dict[str, np.ndarray]:
    """A file's arrays by name. That of a `.npy` file is named ""."""
    try:
        with request.seekable() as file:
            if not request.head.startswith(b"PK"):
                return {"": _lone_array(file)}
            archive = opened_zip(file)
            entries = archive.infolist()
            check_memory(sum(entry.file_size for entry in entries), request.name, "Split it.")
            return {own.filename.removesuffix(".npy"): read_array(archive.open(own), own.file_size) for own in entries}
    except (BadArray, RuntimeError) as error:
        cause = error if isinstance(error, BadArray) else "its packing is unknown"
        fault = f"cannot be read as NumPy arrays: {cause}. Save numbers or str, with numpy.save."
        raise request.refusal(fault) from error


def _lone_array(file: IO[bytes]) -> np.ndarray:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return read_array(file, size, may_map=not isinstance(file, io.BytesIO))


def _tables(arrays: dict[str, np.ndarray], request: Request) -> Iterator[FileTable]:
    """Yield batches of the arrays, with one named like `y` or `label` as the label."""
    arrays = _chosen_part(arrays, request)
    label = next((key for key in arrays if name_key(key) in _LABELS and len(arrays) > 1), None)
    labels = None if label is None else arrays.pop(label)
    if is_sparse(arrays):
        whole = sparse_table(arrays, request.name)
        tables, n_rows = iter([whole]), len(whole)
    else:
        tables, n_rows = _dense_tables(arrays, request)
    if labels is not None and (labels.shape[:1] != (n_rows,) or not labels.size):
        raise InputError(f"{request.name}: {quoted(label)} must have {n_rows:,} rows, as the features do. Mend either.")
    done = 0
    for table in tables:
        yield table if labels is None else with_labels(table, labels[done : done + len(table)], str(label), request)
        done += len(table)


def _dense_tables(arrays: dict[str, np.ndarray], request: Request) -> tuple[Iterator[FileTable], int]:
    """The batches of dense arrays, and their number of rows, which is that of the largest array."""
    named = next((key for key in _COLUMN_NAMES if key in arrays and arrays[key].dtype.kind in "US"), None)
    names = [] if named is None else column_names(arrays.pop(named), named, request)
    if not (sizes := [(array.size, len(array)) for array in arrays.values() if array.ndim and array.size]):
        raise request.refusal("is empty. It needs rows of data.")
    n_rows = max(sizes)[1]
    kept = {key: array for key, array in arrays.items() if array.size and array.shape[:1] == (n_rows,)}
    if others := [key for key in arrays if key not in kept]:
        warn(f"{request.name}: left out {listed(others)}, for not having {n_rows:,} rows as the others do.")
    width = sum(array.size // n_rows for array in kept.values())
    limits.COLUMNS.check(width, request.name)
    step = min(BATCH_ROWS, max(MIN_ROWS, _BATCH_CELLS // width))

    def table_from(first: int) -> FileTable:
        table = feature_table({key: np.array(own[first : first + step]) for key, own in kept.items()}, names, request)
        for array in kept.values():
            let_go(array)
        return table

    return map(table_from, range(0, n_rows, step)), n_rows


def _chosen_part(arrays: dict[str, np.ndarray], request: Request) -> dict[str, np.ndarray]:
    """The arrays of the part that `--sheet` names, where there are such as `x_train` and `x_test`."""
    part_of = {key: match[1].lower() for key in arrays if (match := _PART.search(key))}
    if not (parts := list(dict.fromkeys(part_of.values()))):
        return dict(arrays)
    if len(parts) > 1 and request.reading.sheet is None:
        raise request.refusal(f"has arrays for {listed(parts)}. Choose one with --sheet.")
    chosen = parts[0] if len(parts) == 1 else request.chosen_sheet(parts)
    kept = {key: array for key, array in arrays.items() if part_of.get(key, chosen) == chosen}
    return {key if request.expected.has(key) else _PART.sub("", key) or key: array for key, array in kept.items()}
