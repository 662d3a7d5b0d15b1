"""A linear model's scores for many short texts, a word at a time.

Character n-grams lie within words, and many texts share few words. So each different word is scored once, as if counts
were not damped by their logarithm. A text sums its words' scores, and corrects for the n-grams that it repeats. This
cannot round the features to float32, so a small batch is scored in float64 too, and the two agree.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import element
from manyclass.compute.scores import add_sparse_scores
from manyclass.compute.sparse import CSR, SparseRows
from manyclass.features.text.counts import BLOCK_FRACTION, Counts
from manyclass.features.text.model import TextVectorizer
from manyclass.features.text.ngrams import Lengths, count_ngrams, list_words
from manyclass.features.text.tokens import SPACE
from manyclass.features.text.vocabulary import UNKNOWN, Vocabulary
from manyclass.utils.threads import slices

_DAMPED = 1 + np.log(np.arange(32).clip(1))  # of small counts
_TEXTS_AT_ONCE = 500  # whose n-grams and scores stay in the processor's cache
_WORDS_AT_ONCE = 2**13  # a vocabulary makes room for all the keys that it is given, though few are new


class _Lexicon(NamedTuple):
    """Word w has the n-grams `grams[offsets[w]:offsets[w + 1]]`, which index `columns` and `idf`."""

    offsets: np.ndarray
    grams: np.ndarray
    counts: np.ndarray
    columns: np.ndarray
    idf: np.ndarray


def scores_by_words(
    features: TextVectorizer, texts: list[str], weights: np.ndarray, intercept: np.ndarray
) -> np.ndarray:
    """The linear scores of the texts' float64 features. `features` must have character n-grams."""
    (words, ends), lengths = features.words_of(texts), Lengths(*features.lengths_.tolist())
    offsets, numbers, starts = _numbered_words(words, ends)
    scores = np.tile(intercept, (len(texts), 1))
    if not len(starts):
        return scores
    lexicon = _lexicon(features, words, starts, lengths)
    columns, values = lexicon.columns[lexicon.grams], lexicon.counts * lexicon.idf[lexicon.grams]
    word_scores, sizes = np.zeros((len(starts), len(intercept))), np.diff(lexicon.offsets)
    add_sparse_scores(lexicon.offsets, columns.clip(0), values * (columns != UNKNOWN), weights, word_scores)
    squares = np.bincount(np.arange(len(starts)).repeat(sizes), values * lexicon.idf[lexicon.grams], len(starts))

    for block in slices(len(texts), _TEXTS_AT_ONCE):
        begin = ends[block.start - 1] if block.start else 0
        runs = _word_ngrams(features, words[begin : ends[block][-1]], ends[block] - begin, lengths)
        add_sparse_scores(runs.indptr, runs.indices, runs.data, weights, scores[block])
        spans = offsets[block.start : block.stop + 1]
        own = numbers[spans[0] : spans[-1]]
        sums, capacity = SparseRows(spans - spans[0], own, np.empty(len(own))), int(sizes[own].sum()) + 1
        corrections = SparseRows(np.zeros_like(spans), np.empty(capacity, np.int32), np.empty(capacity))
        _weigh(lexicon, squares, sums, corrections, np.zeros(len(lexicon.idf), np.int64))
        add_sparse_scores(*sums, word_scores, scores[block])
        add_sparse_scores(*corrections, weights, scores[block])
    return scores


def _numbered_words(words: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each text's words start among the numbers, those numbers, and where each different word first occurs."""
    count, offsets = int(np.count_nonzero(words == SPACE)) - len(ends), np.zeros(len(ends) + 1, np.int32)
    keys, starts, vocabulary = np.empty(count, np.uint64), np.empty(count, np.int64), Vocabulary()
    list_words(words, ends, keys, starts, offsets)
    numbers, firsts = np.empty(count, np.int32), [starts[:0]]
    for block in slices(count, _WORDS_AT_ONCE):
        numbers[block], fresh = vocabulary.add(keys[block])
        firsts.append(starts[block][fresh])
    return offsets, numbers, np.concatenate(firsts)


def _word_ngrams(features: TextVectorizer, words: np.ndarray, ends: np.ndarray, lengths: Lengths) -> CSR:
    """The texts' features without their character n-grams."""
    counts, ngrams = Counts(), count_ngrams(words, ends, Lengths(lengths.words, 0, 0))
    counts.append(ngrams, features.vocabulary.find(ngrams.keys))
    return features.weighted(counts, np.float64)


def _lexicon(features: TextVectorizer, words: np.ndarray, starts: np.ndarray, lengths: Lengths) -> _Lexicon:
    """The character n-grams of the words that begin at `starts`."""
    spaces = np.flatnonzero(words == SPACE)
    sizes = spaces[np.searchsorted(spaces, starts)] - starts + 2  # with a space on either side
    ends = np.cumsum(sizes)
    spelled = words[np.arange(ends[-1]) + (starts - 1 - (ends - sizes)).repeat(sizes)]
    ngrams = count_ngrams(spelled, ends, lengths._replace(words=0))
    grams, firsts = Vocabulary().add(ngrams.keys)
    columns = features.vocabulary.find(ngrams.keys[firsts])
    idf = np.where(columns == UNKNOWN, features.unknown_idf_, features.idf_[columns].astype(np.float64))
    return _Lexicon(ngrams.offsets[::2].astype(np.int32), grams, ngrams.counts.astype(np.int32), columns, idf)


@compiled
def _weigh(
    lexicon: _Lexicon, squares_of: np.ndarray, sums: SparseRows, corrections: SparseRows, running_counts: np.ndarray
) -> None:
    """Fills the values of `sums`, and all of `corrections`. `squares_of` a word is its counts times IDF squared.

    Each text counts from a higher `zero` than the last, so the counts are never wiped.
    """
    size = 0
    for text in range(len(sums.offsets) - 1):
        zero, squares, first = text << 32, 0.0, size
        for place in range(sums.offsets[text], sums.offsets[text + 1]):
            word = element(sums.columns, place)
            squares += element(squares_of, word)
            for at in range(element(lexicon.offsets, word), element(lexicon.offsets, word + 1)):
                gram = np.uint32(element(lexicon.grams, at))
                before = max(running_counts[gram], zero)
                running_counts[gram] = after = before + element(lexicon.counts, at)
                corrections.columns[np.uint64(size)] = gram
                size += (before <= zero + 1) & (after > zero + 1)  # a repeat is listed once, without a branch
        for at in range(first, size):
            gram = np.uint32(corrections.columns[at])
            count, idf, column = running_counts[gram] - zero, lexicon.idf[gram], lexicon.columns[gram]
            damped = _DAMPED[count] if count < len(_DAMPED) else 1 + np.log(count)
            squares += idf * idf * (damped * damped - count)
            corrections.columns[at] = max(column, 0)
            corrections.values[at] = (column != UNKNOWN) * idf * (damped - count)
        scale = np.sqrt(BLOCK_FRACTION / squares) if squares else 0.0
        for at in range(first, size):
            corrections.values[at] *= scale
        for place in range(sums.offsets[text], sums.offsets[text + 1]):
            sums.values[place] = scale
        corrections.offsets[text + 1] = size
