"""The compiled pass over LIBSVM lines: `labels [qid:N] index:value ... [# comment]`."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.io.readers.line_bytes import NEWLINE, digit_at, is_space, number_at
from manyclass.utils import limits
from manyclass.utils.arrays import LARGEST_VALUE

FINE, NO_PAIR, NO_NUMBER, INDEX_TOO_LARGE, VALUE_TOO_LARGE = range(5)

_COLON, _HASH, _COMMA, _Q, _I, _D = b":#,qid"
_LAST_INDEX = limits.FEATURE_INDEX.maximum


class Scanned(NamedTuple):
    """The buffers that `scan` fills. Labels and qids are lines of bytes."""

    indices: np.ndarray
    values: np.ndarray
    offsets: np.ndarray  # each row's first entry
    starts: np.ndarray  # each row's first byte
    labels: np.ndarray
    qids: np.ndarray


@inline
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == _HASH)


@inline
def _ends_word(byte: int) -> bool:
    return is_space(byte) | _ends_line(byte)


@inline
def _starts_qid(data: np.ndarray, at: int) -> bool:
    return data[at] == _Q and data[at + 1] == _I and data[at + 2] == _D and data[at + 3] == _COLON


@inline
def _starts_pair(data: np.ndarray, at: int) -> bool:
    stop = at
    while digit_at(data, stop) <= 9:
        stop += 1
    return stop > at and data[stop] == _COLON


@inline
def _copy_word(data: np.ndarray, at: int, copy: np.ndarray, size: int) -> tuple[int, int]:
    """Append a word to `copy`; return the next word's start and the copy's size. The # of C# starts no comment."""
    while data[at] != NEWLINE and not is_space(data[at]):
        copy[size] = data[at]
        size, at = size + 1, at + 1
    while is_space(data[at]):
        at += 1
    return at, size


@compiled
def scan(data: np.ndarray, found: Scanned) -> tuple[int, int, int, int, int]:
    """Fill `found`. Empty lines and comments make no row.

    Returns a fault and the start of its word; then the number of rows, and the bytes of labels and of qids.
    """
    indices, values, offsets, starts, labels, qids = found
    at = n_rows = n_entries = n_labels = n_qids = offsets[0] = 0
    while at < len(data):
        while is_space(data[at]):
            at += 1
        if not _ends_line(data[at]):
            starts[n_rows] = at
            goes_on = not (_starts_pair(data, at) or _starts_qid(data, at))
            while goes_on:  # labels may be written as 1, 2
                at, n_labels = _copy_word(data, at, labels, n_labels)
                goes_on = labels[n_labels - 1] == _COMMA and not (_ends_line(data[at]) or _starts_pair(data, at))
            if _starts_qid(data, at):
                at, n_qids = _copy_word(data, at + 4, qids, n_qids)
            while not _ends_line(data[at]):
                word, index = at, 0
                while digit_at(data, at) <= 9:
                    index, at = min(10 * index + digit_at(data, at), _LAST_INDEX + 1), at + 1
                if at == word or data[at] != _COLON:
                    return NO_PAIR, word, 0, 0, 0
                if index > _LAST_INDEX:
                    return INDEX_TOO_LARGE, word, 0, 0, 0
                value, at = number_at(data, at + 1)
                if value != value or not _ends_word(data[at]):
                    return NO_NUMBER, word, 0, 0, 0
                if abs(value) > LARGEST_VALUE:
                    return VALUE_TOO_LARGE, word, 0, 0, 0
                indices[n_entries], values[n_entries] = index, value
                n_entries += 1
                while is_space(data[at]):
                    at += 1
            labels[n_labels] = qids[n_qids] = NEWLINE
            n_labels, n_qids, n_rows = n_labels + 1, n_qids + 1, n_rows + 1
            offsets[n_rows] = n_entries
        while data[at] != NEWLINE:
            at += 1
        at += 1
    return FINE, at, n_rows, n_labels, n_qids
