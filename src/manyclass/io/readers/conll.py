"""CoNLL: a token a line, with its tags beside it, and an empty line after each sentence. Also CoNLL-U."""

import re
from collections.abc import Iterator

import numpy as np

from manyclass.data.table import Column
from manyclass.io.file_table import SENTENCE, FileTable, numbered
from manyclass.io.readers.request import PAUSE, Request, batched
from manyclass.utils import limits

_UNIVERSAL = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_NO_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's id for a span of words, or for one that is left unsaid
_BATCH_SENTENCES = 512

_Sentence = list[list[str]]


def read(request: Request) -> Iterator[FileTable]:
    """Yield batches of whole sentences, with a row for each token."""
    return map(_table, filter(None, batched(_sentences(request), 1, max_rows=_BATCH_SENTENCES)))


def _sentences(request: Request) -> Iterator[_Sentence]:
    """Yield each sentence as its tokens' cells, without comments and CoNLL-U's spans."""
    sentence, width, number = _Sentence(), 0, 0
    for line in request.lines():
        if not line:
            yield PAUSE
            continue
        number, line = number + 1, line.strip(" \t\n")
        cells = line.split("\t") if "\t" in line else [cell for cell in line.split(" ") if cell]
        if not cells or cells[0] == "-DOCSTART-":
            if sentence:
                yield sentence
            sentence = []
        elif not (line.startswith("# ") and (" = " in line or len(cells) != width)):  # or "#" is a token
            if not width:
                limits.COLUMNS.check(width := len(cells), request.name)
            if len(cells) != width:
                fault = f"{len(cells)} cells, but the first token has {width}. If a token holds spaces, use tabs."
                raise request.error(number, fault)
            if not (width == len(_UNIVERSAL) and _NO_WORD.fullmatch(cells[0])):
                sentence.append(cells)
    if sentence:
        yield sentence


def _table(sentences: list[_Sentence]) -> FileTable:
    """A batch of sentences, with a last column that numbers them from 0."""
    cells = np.array([token for sentence in sentences for token in sentence], "T").T
    is_universal = len(cells) == len(_UNIVERSAL) and cells[0, 0] == "1"
    names, rows = _UNIVERSAL if is_universal else numbered(len(cells)), range(cells.shape[1])
    columns = [Column(name, own.copy(), rows) for name, own in zip(names, cells, strict=True)]
    columns.append(Column(SENTENCE, np.arange(len(sentences)).repeat(list(map(len, sentences))), rows))
    if not is_universal:
        return FileTable(columns, has_names=False, aside=(SENTENCE,), tokens=names[0])
    aside = (*(name for name in names if name != "form"), SENTENCE)  # new text comes without annotations
    return FileTable(columns, has_names=True, label="upos", aside=aside, tokens="form")
