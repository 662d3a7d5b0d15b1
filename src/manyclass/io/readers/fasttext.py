"""fastText's format: a text a line, in which words that start with `__label__` are labels. Compiled for speed."""

from collections.abc import Iterator

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.data.table import Column
from manyclass.io.file_table import LABEL, TEXT, FileTable
from manyclass.io.readers.line_bytes import NEWLINE, SPACE, is_space, lines_in
from manyclass.io.readers.request import Request
from manyclass.utils.errors import counted, warn

_PREFIX = np.frombuffer(b"__label__", np.uint8)
_UNDERSCORE = ord("_")
_ROWS, _LABEL_BYTES, _TEXT_BYTES, _BLANKS, _WAITING, _FAULTY_LINE = range(6)


def read(request: Request) -> Iterator[FileTable]:
    """Yield batches with a column of space-separated labels and one of texts."""
    counts = np.zeros(6, np.int64)
    for first_line, block in request.blocks():
        labels, texts = np.empty(len(block), np.uint8), np.empty(len(block), np.uint8)
        if not _split(np.frombuffer(block, np.uint8), labels, texts, counts):
            line = first_line + counts[_FAULTY_LINE]
            raise request.error(line, "__label__ has no name after it. Write __label__NAME.")
        if count := int(counts[_ROWS]):
            parts = ((LABEL, labels[: counts[_LABEL_BYTES]]), (TEXT, texts[: counts[_TEXT_BYTES]]))
            columns = [Column(name, lines_in(own), range(count)) for name, own in parts]
            yield FileTable(columns, has_names=False, label=LABEL, separator=" ", aside=(LABEL,))
    if counts[_BLANKS]:
        warn(f"{request.name}: skipped {counted(counts[_BLANKS], 'empty line')}.")


@inline
def _starts_label(data: np.ndarray, at: int) -> bool:
    """Whether a word that starts with `__label__` begins here. The data's final newline stops the comparison."""
    matched = 0
    while matched < len(_PREFIX) and data[at + matched] == _PREFIX[matched]:
        matched += 1
    return matched == len(_PREFIX) and (at == 0 or data[at - 1] == NEWLINE or is_space(data[at - 1]))


@compiled
def _split(data: np.ndarray, labels: np.ndarray, texts: np.ndarray, counts: np.ndarray) -> bool:
    """Copy each line's labels and its text to a line of their own. Empty lines count once a row follows them."""
    at = n_labels = n_texts = n_rows = line = 0
    while at < len(data):
        first_label, first_text = n_labels, n_texts
        while is_space(data[at]):
            at += 1
        while data[at] != NEWLINE:
            if data[at] == _UNDERSCORE and _starts_label(data, at):
                at += len(_PREFIX)
                if data[at] == NEWLINE or is_space(data[at]):
                    counts[_FAULTY_LINE] = line
                    return False
                if n_labels > first_label:
                    labels[n_labels] = SPACE
                    n_labels += 1
                while data[at] != NEWLINE and not is_space(data[at]):
                    labels[n_labels] = data[at]
                    n_labels, at = n_labels + 1, at + 1
                while is_space(data[at]):
                    at += 1
            else:
                texts[n_texts] = data[at]
                n_texts, at = n_texts + 1, at + 1
        while n_texts > first_text and is_space(texts[n_texts - 1]):
            n_texts -= 1
        if n_labels == first_label and n_texts == first_text:
            counts[_WAITING] += 1
        else:
            labels[n_labels] = texts[n_texts] = NEWLINE
            n_labels, n_texts, n_rows = n_labels + 1, n_texts + 1, n_rows + 1
            counts[_BLANKS] += counts[_WAITING]
            counts[_WAITING] = 0
        at, line = at + 1, line + 1
    counts[_ROWS], counts[_LABEL_BYTES], counts[_TEXT_BYTES] = n_rows, n_labels, n_texts
    return True
