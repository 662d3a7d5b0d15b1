"""What `scipy.sparse.save_npz` writes. SciPy's own loader would trust its indices."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.io.file_table import FileTable
from manyclass.io.readers.libsvm import from_one
from manyclass.utils import limits
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

_ROW_BYTES = 64


def is_sparse(arrays: dict[str, np.ndarray]) -> bool:
    return {"format", "shape", "data"} <= set(arrays)


def sparse_table(arrays: dict[str, np.ndarray], name: str) -> FileTable:
    try:
        matrix = sp.csr_array(_checked(arrays, name), dtype=np.float64)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a whole CSR, CSC or COO matrix of finite numbers. Save it again.") from error
    matrix.sum_duplicates()
    return FileTable([from_one(matrix, 0, name, is_matrix=True)], has_names=False)


def _checked(arrays: dict[str, np.ndarray], name: str) -> Any:
    kind = arrays["format"].astype(str).item()
    shape = tuple(arrays["shape"].tolist())
    values = arrays["data"]
    limits.FEATURE_INDEX.check(shape[1], name)
    check_memory(_ROW_BYTES * shape[0], name, "Split it.")
    if values.dtype.kind not in "biuf" or (np.abs(values.astype(np.float64)) > LARGEST_VALUE).any():
        raise ValueError
    if kind == "coo":
        return sp.coo_array((values, arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])), shape)
    matrix = {"csr": sp.csr_array, "csc": sp.csc_array}[kind]((values, arrays["indices"], arrays["indptr"]), shape)
    matrix.check_format()
    return matrix
