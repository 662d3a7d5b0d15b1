"""The single words of some texts: the share of the texts that have each, and how many a vocabulary does not know."""

from typing import NamedTuple, Self

import numpy as np

from manyclass.decision.share_tests import effective_size
from manyclass.features.text.model import MIN_ROWS_TO_NAME, TextVectorizer
from manyclass.features.text.ngram_counts import NgramCounts, lines_of
from manyclass.features.text.ngrams import Lengths, count_ngrams
from manyclass.features.text.vocabulary import UNKNOWN
from manyclass.format.schema import Array, Schema, Serializable, Value
from manyclass.utils.arrays import ratio_or_zero

_WORD_BYTES = 6
_MIN_SHARE, _MAX_WORDS = 0.002, 2000
_MAX_CHARACTERS = 2**22  # whose words are listed at once
_ROUNDING = 0.01  # of a frequency that is worked out from a float32 IDF


class Words(NamedTuple):
    """The different words of each of `n_texts`: their texts' `rows`, their `keys`, and their `spans` in `spelled`."""

    n_texts: int
    rows: np.ndarray
    keys: np.ndarray
    spans: np.ndarray
    spelled: np.ndarray

    @classmethod
    def of(cls, vectorizer: TextVectorizer, texts: list[str]) -> Self:
        spelled, ends = vectorizer.words_of(texts)
        found = count_ngrams(spelled, ends, Lengths(1, 0, 0))
        rows = np.arange(len(texts)).repeat(np.diff(found.offsets[::2]))
        return cls(len(texts), rows, found.keys, found.spans, spelled)

    def counts(self) -> NgramCounts:
        """Each word, with the number of texts that have it."""
        keys, firsts, counts = np.unique(self.keys, return_index=True, return_counts=True)
        return NgramCounts(keys, counts, counts, lines_of(self.spelled, self.spans[firsts]))

    def fractions(self, is_marked: np.ndarray) -> np.ndarray:
        """For each text, the fraction of its words that are marked."""
        marked, all_words = (np.bincount(self.rows, own, self.n_texts) for own in (is_marked, None))
        return ratio_or_zero(marked, all_words)

    def are_unknown(self, vectorizer: TextVectorizer) -> np.ndarray:
        return vectorizer.vocabulary.find(self.keys) == UNKNOWN

    def would_be_unknown(self, vectorizer: TextVectorizer, units: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """Of training texts: marks the words that the vocabulary would lack without the texts of their own unit.

        A text counted `copies` times in training. The IDF tells how many texts had each word.
        """
        frequencies = 2 * np.exp(vectorizer.unknown_idf_ - vectorizer.idf_.astype(np.float64)) - 1
        places = vectorizer.vocabulary.find(self.keys)
        pair_of = np.unique(units[self.rows] * (len(frequencies) + 1) + places, return_inverse=True)[1]
        left = frequencies[places] - np.bincount(pair_of, copies[self.rows])[pair_of]
        return (places == UNKNOWN) | (left < frequencies.min() - _ROUNDING)


def stride_for(texts: list[str]) -> int:
    """The n for which every n-th text makes a batch of `Words` that takes little time and memory."""
    return min(1 + sum(map(len, texts)) // _MAX_CHARACTERS, len(texts))


class WordShares(Serializable):
    """The `shares` of some texts that have each common word, by its sorted `keys`. No other word has over `floor`.

    `unknown` is the mean fraction of a text's words that are outside the vocabulary. The texts are worth
    `n_effective` of equal weight.
    """

    schema = Schema(
        "word-shares",
        1,
        {
            "keys": Array(("uint32",), ("words",)),
            "shares": Array(("float16",), ("words",)),
            **dict.fromkeys(("floor", "unknown", "n_effective"), Value(float)),
        },
    )

    def __init__(self, words: Words, weights: np.ndarray, unknown: np.ndarray, size_budget: float) -> None:
        """Keep as many words as about `size_budget` bytes of a file hold. `unknown` has each text's fraction."""
        self.n_effective, weights = effective_size(weights), weights / weights.sum()
        keys, word_of, n_rows = np.unique(_narrowed(words.keys), return_inverse=True, return_counts=True)
        shares = np.bincount(word_of, weights[words.rows], len(keys)).clip(max=1)
        common = np.flatnonzero((shares >= _MIN_SHARE) & (n_rows >= MIN_ROWS_TO_NAME))
        count = int(min(_MAX_WORDS, size_budget / _WORD_BYTES))
        kept = np.sort(common[np.argsort(-shares[common], kind="stable")[:count]])
        self.keys, self.shares = keys[kept], shares[kept].astype(np.float16)
        self.floor, self.unknown = float(np.delete(shares, kept).max(initial=0)), min(float(weights @ unknown), 1.0)

    def of(self, keys: np.ndarray) -> np.ndarray:
        """The share of each of these words, or for a rare one the most that it can be."""
        narrow, shares = _narrowed(keys), np.full(len(keys), self.floor)
        is_kept = np.isin(narrow, self.keys)
        shares[is_kept] = self.shares[np.searchsorted(self.keys, narrow[is_kept])]
        return shares

    def is_consistent(self) -> bool:
        shares = np.r_[self.shares, self.floor, self.unknown]
        are_sorted = (self.keys[1:] > self.keys[:-1]).all()
        return bool(shares.min() >= 0 and shares.max() <= 1 and are_sorted and self.n_effective > 0)


def _narrowed(keys: np.ndarray) -> np.ndarray:
    return (keys >> np.uint64(32)).astype(np.uint32)
