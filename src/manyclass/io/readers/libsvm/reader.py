"""The reader of LIBSVM lines. Indices are kept as they are, unless the user says where they start."""

import re
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import entry_rows
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column
from manyclass.io.file_table import FEATURES, LABEL, FileTable
from manyclass.io.readers.libsvm.scan import INDEX_TOO_LARGE, NO_NUMBER, NO_PAIR, VALUE_TOO_LARGE, Scanned, scan
from manyclass.io.readers.line_bytes import lines_in
from manyclass.io.readers.request import MIN_ROWS, Request
from manyclass.utils import limits
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError, counted, quoted, warn

_QID = "qid"
_FIRST = {"libsvm-0": 0, "libsvm-1": 1}
_SIZES = re.compile(rb"\d+ \d+ \d+ *(?=\n)")  # extreme classification sets start with their rows, features and labels
_BLANK_ROW = re.compile(rb"\n (?=\n)")  # how such a row is written
_FAULTS = {
    NO_PAIR: "is not a feature. After the labels, write each as INDEX:VALUE, as in 3:0.5.",
    NO_NUMBER: "has no finite number after its colon. Write one as in 3:0.5, or leave the feature out.",
    VALUE_TOO_LARGE: f"has a value beyond ±{LARGEST_VALUE:g}. Rescale the feature.",
}


def read(request: Request) -> Iterator[FileTable]:
    """Yield batches with columns of labels, query ids and sparse features."""
    first, name = _FIRST.get(request.reading.format or ""), request.name
    buffers, n_blank = _buffers_for(0), 0
    for line, block in request.blocks(MIN_ROWS):
        if line == 1 and (sizes := _SIZES.match(block)):
            block = block[sizes.end() :]
        buffers = buffers if len(block) <= len(buffers.labels) else _buffers_for(len(block) * 9 // 8)
        matrix, labels, qids = _parsed(block, line, buffers, request)
        n_blank += len(_BLANK_ROW.findall(block)) if b"\n \n" in block else 0
        if rows := range(len(labels)):
            features = SparseColumn(FEATURES, matrix, rows) if first is None else numbered_from_one(matrix, first, name)
            columns = [Column(LABEL, labels, rows), Column(_QID, qids, rows), features]
            yield FileTable(columns, has_names=False, label=LABEL, separator=",", aside=(LABEL, _QID))
    if n_blank:
        warn(f"{name}: skipped {counted(n_blank, 'line')} with neither a label nor a feature.")


def numbered_from_one(matrix: sp.csr_array, first: int, name: str, is_matrix: bool = False) -> SparseColumn:
    """A column of features that are known to count from `first`, renumbered from 1 as LIBSVM's own are."""
    if matrix.indices.min(initial=first) < first:
        raise InputError(f"{name} has the index 0, so it does not count from 1. Give --format libsvm-0.")
    arrays = matrix.data, matrix.indices.astype(np.int64) + 1 - first, matrix.indptr
    shifted = sp.csr_array(arrays, (matrix.shape[0], matrix.shape[1] + 1 - first))
    return SparseColumn(FEATURES, shifted, range(matrix.shape[0]), first=1, is_matrix=is_matrix)


def _buffers_for(size: int) -> Scanned:
    """Buffers for a block of `size` bytes: an entry takes 4 or more, and a row 2. Unwritten pages cost nothing."""
    entries, rows = size // 4 + 1, size // 2 + 1
    shapes = (entries, "u4"), (entries, "f8"), (rows, "i4"), (rows, "i4"), (size, "u1"), (size, "u1")
    return Scanned(*(np.empty(*shape) for shape in shapes))


def _parsed(
    block: bytes, first_line: int, found: Scanned, request: Request
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """Parse a block into its features, labels and query ids, with `found` as scratch space."""

    def line_of(byte: int) -> int:
        return first_line + block.count(b"\n", 0, byte)

    fault, at, n_rows, label_bytes, qid_bytes = scan(np.frombuffer(block, np.uint8), found)
    if fault == INDEX_TOO_LARGE:
        raise limits.FEATURE_INDEX.error(f"{request.name}, line {line_of(at)},")
    if fault:
        word = re.split(rb"[ \t\n]", block[at : at + 100])[0].decode(errors="replace")
        raise request.error(line_of(at), f"{quoted(word)} {_FAULTS[fault]}")
    offsets = found.offsets[: n_rows + 1]
    indices, values = found.indices[: offsets[-1]], found.values[: offsets[-1]]
    narrow = values.astype(np.float32)  # counts and flags lose nothing in half the memory
    values = narrow if np.array_equal(narrow, values) else values.copy()
    width = int(indices.max(initial=0)) + 1
    kind = np.int32 if width < 2**31 else np.int64
    matrix = sp.csr_array((values, indices.astype(kind), offsets.astype(kind)), (n_rows, width))
    if (repeat := _first_repeat(matrix)) is not None:
        raise request.error(line_of(found.starts[repeat[0]]), f"index {repeat[1]} occurs twice. Keep one value.")
    return matrix, lines_in(found.labels[:label_bytes]), lines_in(found.qids[:qid_bytes])


def _first_repeat(matrix: sp.csr_array) -> tuple[int, int] | None:
    """Sort each row's indices, and return the first (row, index) that occurs twice."""
    if matrix.has_canonical_format:
        return None
    matrix.sort_indices()
    rows = entry_rows(matrix)
    repeats = np.flatnonzero((np.diff(matrix.indices) == 0) & (np.diff(rows) == 0))
    return (int(rows[repeats[0]]), int(matrix.indices[repeats[0]])) if len(repeats) else None
