"""Arrays as columns: dense ones side by side, or the parts of a matrix from `scipy.sparse.save_npz`."""

import contextlib

import numpy as np
import scipy.sparse as sp

from manyclass.data.table import Column
from manyclass.io.file_table import TEXT, FileTable, numbered
from manyclass.io.readers.libsvm.reader import numbered_from_one
from manyclass.io.readers.request import Request
from manyclass.utils import limits
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError, quoted
from manyclass.utils.memory import check_memory

_ROW_BYTES = 64


def feature_table(arrays: dict[str, np.ndarray], names: list[str], request: Request) -> FileTable:
    """The arrays side by side. A lone one gives unnamed columns, unless it has fields or `names` fits it."""
    if len(arrays) == 1 and (lone := next(iter(arrays.values()))).dtype.names:
        arrays = {name: lone[name] for name in lone.dtype.names}
    elif len(arrays) == 1 and not request.expected.has(key := next(iter(arrays))):
        cells = _by_column(arrays[key], key, request)
        if len(set(names)) == len(names) == len(cells):
            return FileTable(_columns(names, cells), has_names=True)
        is_text = cells.dtype.kind == "T" and arrays[key].ndim == 1
        return FileTable(_columns([TEXT] if is_text else numbered(len(cells)), cells), has_names=False)
    columns = []
    for key, array in arrays.items():
        cells = _by_column(array, key, request)
        columns += _columns([key] if array.ndim == 1 else [f"{key}[{at}]" for at in range(len(cells))], cells)
    if not columns:
        raise request.refusal("has no columns. Write it again.")
    return FileTable(columns, has_names=True)


def with_labels(table: FileTable, array: np.ndarray, name: str, request: Request) -> FileTable:
    """The table with `array` as its label. A matrix gives sets, by its columns' numbers if it holds 0 and 1."""
    rows, flat = range(len(array)), _plain(array, name, request).reshape(len(array), -1)
    if flat.shape[1] == 1:
        labels = Column(name, flat[:, 0], rows)
    else:
        is_indicator = flat.dtype.kind in "biuf" and np.isin(flat, (0, 1)).all()
        lists = (np.flatnonzero(row).tolist() for row in flat) if is_indicator else flat.tolist()
        labels = Column(name, np.fromiter(lists, object, len(flat)), rows, is_nested=True)
    return FileTable([labels, *table.columns], table.has_names, label=name, aside=(name,))


def _columns(names: list[str], cells: np.ndarray) -> list[Column]:
    return [Column(name, own, range(len(own))) for name, own in zip(names, cells, strict=True)]


def _by_column(array: np.ndarray, key: str, request: Request) -> np.ndarray:
    return np.ascontiguousarray(_plain(array, key, request).reshape(len(array), -1).T)


def _plain(array: np.ndarray, key: str, request: Request) -> np.ndarray:
    """The array in a type that columns take: native numbers, dates or strings. Refuses any other."""
    if array.dtype.kind in "US":
        limits.CHARACTERS.check(array.dtype.itemsize // (4 if array.dtype.kind == "U" else 1), request.name)
        if array.dtype.kind == "S":
            array = np.strings.decode(array, errors="replace")
        with contextlib.suppress(TypeError, UnicodeError):  # of codes that are no characters
            return array.astype(array.dtype.newbyteorder("=")).astype("T")
    if array.dtype.kind not in "biufM":
        what = quoted(key) if key else "the array"
        raise InputError(f"{request.name}: {what} holds {array.dtype.name}. Save real numbers or str.")
    return array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False)


def column_names(array: np.ndarray, key: str, request: Request) -> list[str]:
    return list(_plain(array, key, request).ravel().tolist())


def is_sparse(arrays: dict[str, np.ndarray]) -> bool:
    return {"format", "shape", "data"} <= set(arrays)


def sparse_table(arrays: dict[str, np.ndarray], name: str) -> FileTable:
    """A table with the saved matrix as its one column."""
    try:
        matrix = sp.csr_array(_checked(arrays, name), dtype=np.float64)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a whole CSR, CSC or COO matrix of finite numbers. Save it again.") from error
    matrix.sum_duplicates()
    return FileTable([numbered_from_one(matrix, 0, name, is_matrix=True)], has_names=False)


def _checked(arrays: dict[str, np.ndarray], name: str) -> sp.sparray:
    """Build the matrix and validate it, since SciPy's own loader would trust its indices."""
    kind, shape, values = arrays["format"].astype(str).item(), tuple(arrays["shape"].tolist()), arrays["data"]
    limits.FEATURE_INDEX.check(shape[1], name)
    check_memory(_ROW_BYTES * shape[0], name, "Split it.")
    if values.dtype.kind not in "biuf" or (np.abs(values.astype(np.float64)) > LARGEST_VALUE).any():
        raise ValueError
    if kind == "coo":
        return sp.coo_array((values, arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])), shape)
    matrix = {"csr": sp.csr_array, "csc": sp.csc_array}[kind]((values, arrays["indices"], arrays["indptr"]), shape)
    matrix.check_format()
    return matrix
