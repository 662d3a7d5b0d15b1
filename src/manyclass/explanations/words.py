"""Attributing a text's n-gram features to its whole words."""

import re

import numpy as np
import scipy.sparse as sp

from manyclass.core.validation import as_scipy
from manyclass.features.text.model import TextVectorizer

# The tokeniser splits "don't" at the apostrophe. A rare letter in its place keeps the word whole.
_INNER_APOSTROPHE, _GLUE = re.compile(r"['’](?<=\w.)(?=\w)"), "\ua717"
_PIECES = re.compile("[^']+|'")


def word_parts(
    features: TextVectorizer, texts: list[str], matrix: sp.csr_array
) -> tuple[np.ndarray, np.ndarray, sp.csr_array]:
    """For each different word of each text: its row, its string, and its part of that row of `matrix`.

    An n-gram is split equally among the words that it occurs in, so a row's parts add up to the row.
    """
    rows, words, spellings = _whole_words(features, texts)
    if not len(words) or not matrix.nnz:
        return np.zeros(0, np.intp), spellings[:0], matrix[:0]
    parts, part_of = np.unique(rows * len(spellings) + words, return_inverse=True)
    lefts = np.flatnonzero(rows[1:] == rows[:-1])
    pairs, pair_of = np.unique(words[lefts] * len(spellings) + words[lefts + 1], return_inverse=True)
    neighbours = zip(*(spellings[ends] for ends in np.divmod(pairs, len(spellings))), strict=True)
    bridges = [f"{_PIECES.findall(left)[-1]} {_PIECES.findall(right)[0]}" for left, right in neighbours]

    holds = sp.coo_array(as_scipy(features.vectorize([*spellings, *bridges])))
    holds.data[:] = (holds.row < len(spellings)) | (features.words_in[holds.col] == 2)
    holds.eliminate_zeros()
    links = np.r_[part_of, part_of[lefts], part_of[lefts + 1]], np.r_[words, np.tile(len(spellings) + pair_of, 2)]
    claims = sp.csr_array((np.ones(len(links[0]), np.float32), links), (len(parts), holds.shape[0])) @ holds.tocsr()

    rows, cells = parts // len(spellings), sp.coo_array(matrix.sorted_indices())
    wanted = rows.repeat(np.diff(claims.indptr)) * cells.shape[1] + claims.indices
    keys = cells.row.astype(np.int64) * cells.shape[1] + cells.col
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    claims.data *= keys[places] == wanted
    claims.data *= (cells.data / np.bincount(places, claims.data, len(keys)).clip(1))[places]
    return rows, spellings[parts % len(spellings)], claims


def _whole_words(features: TextVectorizer, texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each word's row and number, in order; and the spelling for each number."""
    words, ends = features.words_of([_INNER_APOSTROPHE.sub(_GLUE, text) for text in texts])
    lines, number_of = [line.tobytes().split() for line in np.split(words, ends[:-1])], dict[bytes, int]()
    numbers = np.array([number_of.setdefault(word, len(number_of)) for line in lines for word in line], np.int64)
    spellings = np.array([word.decode(errors="replace").replace(_GLUE, "'") for word in number_of], dtype=object)
    return np.arange(len(lines)).repeat([len(line) for line in lines]), numbers, spellings
