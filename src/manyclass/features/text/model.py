"""Word and character n-grams with sublinear TF-IDF. `TextFeatures` is their face in scikit-learn."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from manyclass.compute.sparse import CSR
from manyclass.core.model import Model
from manyclass.features.text.counts import BLOCK_FRACTION, Counts, idf_of
from manyclass.features.text.ngram_counts import NEWLINE, NgramCounts, blanked_lines, chosen_lines, lines_of, strings_of
from manyclass.features.text.ngrams import LONGEST, Lengths, count_ngrams, is_of_characters
from manyclass.features.text.tokens import SPACE, words_of
from manyclass.features.text.vocabulary import UNKNOWN, Vocabulary
from manyclass.format.schema import Array, Schema, Value, adding
from manyclass.utils.arrays import as_copies
from manyclass.utils.errors import InputError

_BATCH_CHARACTERS = 2**15
_SENTENCE_WORDS, _SHORT_TEXT_WORDS = 5, 60
_UNSPACED_WORD_BYTES = 24  # longer "words" than this are sentences of a script without spaces, or sequences
LONG_TEXT = 300  # characters
_FEW_TEXTS = 1000
MIN_ROWS_TO_NAME = 3
_STARTS_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_DERIVED = ("vocabulary", "words_in")


@dataclass(eq=False, repr=False, kw_only=True)
class TextVectorizer(Model):
    """A vocabulary of n-grams with their IDF: learnt from some texts, and applied to others."""

    word_ngrams: int = 2
    char_ngrams: tuple[int, int] | str | None = "auto"
    min_df: int | str = "auto"
    punctuation: bool | str = "auto"

    # The version covers the tokeniser and the hash. A rare n-gram's saved string has only its spaces.
    schema = Schema(
        "text-features",
        3,
        {
            "_lengths": Array(("int64",), (3,), attribute="lengths_"),
            "_keys": Array(("uint64",), ("features",), attribute="keys_"),
            "idf_": Array(("float32",), ("features",)),
            "_unknown_idf": Value(float, attribute="unknown_idf_"),
            "_spellings": Array(("uint8",), ("bytes",), attribute="ngram_strings_"),
            "punctuation_": Value(bool),
        },
        {1: adding(punctuation_=False)},  # which spelled out rare n-grams too
    )
    _is_rare = None  # until the spellings of those n-grams are dropped

    def fit_vectorize(self, texts: list[str], weights: np.ndarray) -> CSR:
        """Learn the n-grams of `texts`, and return their features."""
        copies = as_copies(weights)
        is_long = copies @ np.fromiter(map(len, texts), np.float64) > LONG_TEXT * copies.sum()
        self.punctuation_ = bool(not is_long if self.punctuation == "auto" else self.punctuation)
        batches = list(map(self.words_of, _batches(texts)))
        lengths, min_df = self._settings(batches, copies)

        counts, found = _count_all(batches, lengths, copies)
        self.lengths_, self._min_df = np.array(lengths, np.int64), min_df
        kept = self.learn(found, copies.sum())
        column_of = np.full(len(found.keys), UNKNOWN, np.int32)
        column_of[kept] = np.arange(len(kept))
        counts.renumber(column_of)
        return self.weighted(counts)

    def words_of(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The texts' words, by the tokeniser that it was fitted with."""
        return words_of(texts, self.punctuation_)

    def learn(self, found: NgramCounts, n_texts: float, max_count: int | None = None) -> np.ndarray:
        """Keep the commonest n-grams as the vocabulary, and return their places in `found`."""
        kept = found.commonest(self._min_df, max_count)
        if len(kept) == 0:
            fault = f"No word occurs in at least {self._min_df} of the texts."
            raise InputError(f"{fault} Check the texts, or lower min_df.")
        self._forget(*_DERIVED)
        self.keys_, frequencies, n_rows, self.ngram_strings_ = found.take(kept)
        self._is_rare = n_rows < MIN_ROWS_TO_NAME
        self.idf_ = idf_of(frequencies, n_texts).astype(np.float32)
        self.unknown_idf_ = float(idf_of(1, n_texts))  # as if it had been seen once
        return kept

    def only(self, kept: np.ndarray) -> Self:
        """A copy whose vocabulary is these features, in their order."""
        fewer = copy.copy(self)
        fewer.keys_, fewer.idf_ = self.keys_[kept], self.idf_[kept]
        fewer.ngram_strings_ = chosen_lines(fewer.ngram_strings_, kept)
        return fewer

    def found_in(self, texts: list[str], copies: np.ndarray) -> NgramCounts:
        """All n-grams of the texts with their frequencies, where a text counts `copies` times."""
        return _count_all(list(map(self.words_of, _batches(texts))), Lengths(*self.lengths_.tolist()), copies)[1]

    def vectorize(self, texts: list[str], dtype: type = np.float32) -> CSR:
        """The features of the texts."""
        lengths, counts = Lengths(*self.lengths_.tolist()), Counts()
        for batch in _batches(texts):
            ngrams = count_ngrams(*self.words_of(batch), lengths)
            counts.append(ngrams, self.vocabulary.find(ngrams.keys))
        return self.weighted(counts, dtype)

    def feature_names(self) -> np.ndarray:
        """The n-gram of each feature."""
        pairs = enumerate(zip(strings_of(self.ngram_strings_), is_of_characters(self.keys_), strict=True))
        names = [
            f"rare n-gram #{at}" if not name.strip() else f"[{name}]" if of_characters else name
            for at, (name, of_characters) in pairs
        ]
        return np.array(names, dtype=object)

    @property
    def public_strings(self) -> np.ndarray:
        """The n-grams' strings without those of rare ones, which may be somebody's name, number or password."""
        return self.ngram_strings_ if self._is_rare is None else blanked_lines(self.ngram_strings_, self._is_rare)

    def saved_value(self, name: str) -> object:
        return self.public_strings if name == "ngram_strings_" else getattr(self, name)

    def _settings(self, batches: list[tuple[np.ndarray, np.ndarray]], copies: np.ndarray) -> tuple[Lengths, int]:
        """The n-gram lengths and `min_df`, with any "auto" settled by the lengths of the texts."""
        sizes = np.concatenate([np.diff(ends, prepend=0) for _, ends in batches])
        n_words = copies @ np.concatenate([_word_counts(*batch) for batch in batches])
        is_long = n_words > _SHORT_TEXT_WORDS * copies.sum()
        is_unspaced, characters = copies @ sizes >= _UNSPACED_WORD_BYTES * n_words, self.char_ngrams
        if isinstance(characters, str):
            # Runs of five tell in a name. In a sentence they mostly repeat its words, and drown the shorter runs.
            is_terse = n_words < _SENTENCE_WORDS * copies.sum() and not is_unspaced
            characters = None if is_long and not is_unspaced else (2, 5 if is_terse else 4)
        elif characters is not None and not _is_range(characters):
            raise InputError(f"char_ngrams is {characters!r}. Give (shortest, longest), from 1 to {LONGEST}, or None.")
        min_df = self.min_df
        if isinstance(min_df, str):
            # A "word" that is a whole sentence would belong to one row alone, and let a model learn that by heart.
            min_df = 2 if (is_long or (is_unspaced and characters)) and copies.sum() > _FEW_TEXTS else 1
        return Lengths(int(self.word_ngrams), *map(int, characters or (0, 0))), min_df

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.keys_)

    @cached_property
    def words_in(self) -> np.ndarray:
        """For each feature, how many words it is a run of; none if it is of characters."""
        spaces = np.cumsum(self.ngram_strings_ == SPACE)[self.ngram_strings_ == NEWLINE]
        return np.where(is_of_characters(self.keys_), 0, 1 + np.diff(spaces, prepend=0))

    @property
    def block_fraction(self) -> float:
        return BLOCK_FRACTION if self.lengths_[2] else 1.0

    @property
    def scoring_dtype(self) -> type:
        """Scoring by words cannot round features to float32, and a text's scores must not depend on its batch."""
        return np.float64 if self.lengths_[2] else np.float32

    def weighted(self, counts: Counts, dtype: type = np.float32) -> CSR:
        return counts.into_matrix(self.idf_, self.unknown_idf_, self.block_fraction, dtype)

    def is_consistent(self) -> bool:
        words, *characters = self.lengths_.tolist()
        lengths_fit = 1 <= words <= LONGEST and (characters == [0, 0] or _is_range(characters))
        spelled = np.count_nonzero(self.ngram_strings_ == NEWLINE) == len(self.keys_)
        weighable = self.unknown_idf_ >= 1 and (self.idf_ >= 1).all()
        return bool(lengths_fit and spelled and weighable and 0 < self.vocabulary.size == len(self.keys_))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the hash table, which may not be mapped read-only as joblib would, and rare n-grams' strings."""
        state = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return state if self._is_rare is None else state | {"ngram_strings_": self.public_strings, "_is_rare": None}


def _count_all(
    batches: list[tuple[np.ndarray, np.ndarray]], lengths: Lengths, copies: np.ndarray
) -> tuple[Counts, NgramCounts]:
    """The counts in each text, and all n-grams in the order first met. Empties `batches` as it goes."""
    vocabulary, counts, keys, spellings = Vocabulary(), Counts(), bytearray(), bytearray()
    while batches:
        words, ends = batches.pop(0)
        ngrams = count_ngrams(words, ends, lengths)
        numbers, fresh = vocabulary.add(ngrams.keys)
        counts.append(ngrams, numbers)
        keys += ngrams.keys[fresh].tobytes()
        spellings += lines_of(words, ngrams.spans[fresh]).tobytes()
    frequencies = counts.frequencies(copies, vocabulary.size)
    n_rows = frequencies if copies.max() == 1 else counts.frequencies(np.sign(copies), vocabulary.size)
    return counts, NgramCounts(np.frombuffer(keys, np.uint64), frequencies, n_rows, np.frombuffer(spellings, np.uint8))


def _word_counts(words: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How many words each text has, besides ASCII's marks."""
    starts = np.r_[False, (words[:-1] == SPACE) & _STARTS_WORD[words[1:]]]
    return np.add.reduceat(starts, np.r_[0, ends[:-1]], dtype=np.int32)


def _is_range(pair: Sequence[int]) -> bool:
    return len(pair) == 2 and all(isinstance(n, Integral) for n in pair) and 1 <= pair[0] <= pair[1] <= LONGEST


def _batches(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for at, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _BATCH_CHARACTERS or at == len(texts):
            yield texts[start:at]
            start, size = at, 0
