"""The format of LIBSVM, LIBLINEAR and SVMlight. Indices are kept as they are, unless the user says where they start."""

import re
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column
from manyclass.io.file_table import FEATURES, LABEL, FileTable
from manyclass.io.readers.libsvm.scan import (
    INDEX_TOO_LARGE,
    NO_NUMBER,
    NO_PAIR,
    VALUE_TOO_LARGE,
    Outcome,
    Scanned,
    scan,
)
from manyclass.io.readers.line_bytes import lines_in
from manyclass.io.readers.request import MIN_ROWS, Request
from manyclass.utils import limits
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError, counted, quoted, warn

_QID = "qid"
_FIRST = {"libsvm-0": 0, "libsvm-1": 1}
_SIZES = re.compile(rb"\d+ \d+ \d+ *(?=\n)")  # extreme classification sets start with their rows, features and labels
_HOLLOW = re.compile(rb"\n (?=\n)")  # how such a row is written
_FAULTS = {
    NO_PAIR: "is not a feature. After the labels, write each as INDEX:VALUE, as in 3:0.5.",
    NO_NUMBER: "has no finite number after its colon. Write one as in 3:0.5, or leave the feature out.",
    VALUE_TOO_LARGE: f"has a value beyond ±{LARGEST_VALUE:g}. Rescale the feature.",
}


def read(request: Request) -> Iterator[FileTable]:
    first, has_rows = _FIRST.get(request.reading.format or ""), False
    room, hollow = _room_for(0), 0
    for line, block in request.blocks(MIN_ROWS):
        if line == 1 and (sizes := _SIZES.match(block)):
            block = block[sizes.end() :]
        room = room if len(block) <= len(room.labels) else _room_for(len(block) * 9 // 8)
        matrix, labels, qids = _parsed(block, line, room, request)
        hollow += len(_HOLLOW.findall(block)) if b"\n \n" in block else 0
        if rows := range(len(labels)):
            columns = [
                Column(LABEL, labels, rows),
                Column(_QID, qids, rows),
                SparseColumn(FEATURES, matrix, rows) if first is None else from_one(matrix, first, request.name),
            ]
            yield FileTable(columns, has_names=False, label=LABEL, separator=",", aside=(LABEL, _QID))
            has_rows = True
    if not has_rows:
        raise InputError(f"{request.name} is empty. It needs rows of data.")
    if hollow:
        warn(f"{request.name}: skipped {counted(hollow, 'line')} with neither a label nor a feature.")


def from_one(matrix: sp.csr_array, first: int, name: str, is_matrix: bool = False) -> SparseColumn:
    """Features that are known to count from `first` are numbered from 1, as LIBSVM's own are."""
    if matrix.indices.min(initial=first) < first:
        raise InputError(f"{name} has the index 0, so it does not count from 1. Give --format libsvm-0.")
    arrays = matrix.data, matrix.indices.astype(np.int64) + 1 - first, matrix.indptr
    shifted = sp.csr_array(arrays, (matrix.shape[0], matrix.shape[1] + 1 - first))
    return SparseColumn(FEATURES, shifted, range(matrix.shape[0]), first=1, is_matrix=is_matrix)


def _room_for(size: int) -> Scanned:
    """An entry takes four bytes or more, and a row two. Pages that are not written to cost nothing."""
    entries, rows = size // 4 + 1, size // 2 + 1
    shapes = (entries, "u4"), (entries, "f8"), (rows, "i4"), (rows, "i4"), (size, "u1"), (size, "u1")
    return Scanned(*(np.empty(*shape) for shape in shapes))


def _parsed(
    block: bytes, first_line: int, found: Scanned, request: Request
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    def line_of(at: int) -> int:
        return first_line + block.count(b"\n", 0, at)

    outcome = Outcome(*scan(np.frombuffer(block, np.uint8), found))
    if outcome.fault == INDEX_TOO_LARGE:
        raise limits.FEATURE_INDEX.error(f"{request.name}, line {line_of(outcome.at)},")
    if outcome.fault:
        word = re.split(rb"[ \t\n]", block[outcome.at : outcome.at + 100])[0].decode(errors="replace")
        raise request.error(line_of(outcome.at), f"{quoted(word)} {_FAULTS[outcome.fault]}")
    offsets = found.offsets[: outcome.n_rows + 1]
    indices, values = found.indices[: offsets[-1]], found.values[: offsets[-1]]
    narrow = values.astype(np.float32)  # counts and flags lose nothing in half the room
    values = narrow if np.array_equal(narrow, values) else values.copy()
    width = int(indices.max(initial=0)) + 1
    kind = np.int32 if width < 2**31 else np.int64
    matrix = sp.csr_array((values, indices.astype(kind), offsets.astype(kind)), (outcome.n_rows, width))
    if (repeat := _first_repeat(matrix)) is not None:
        raise request.error(line_of(found.starts[repeat[0]]), f"index {repeat[1]} occurs twice. Keep one value.")
    return matrix, lines_in(found.labels[: outcome.label_bytes]), lines_in(found.qids[: outcome.qid_bytes])


def _first_repeat(matrix: sp.csr_array) -> tuple[int, int] | None:
    """Sorts each row, and finds the first to have an index twice."""
    if matrix.has_canonical_format:
        return None
    matrix.sort_indices()
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    repeats = np.flatnonzero((np.diff(matrix.indices) == 0) & (np.diff(rows) == 0))
    return (int(rows[repeats[0]]), int(matrix.indices[repeats[0]])) if len(repeats) else None
