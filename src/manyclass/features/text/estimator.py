"""Word and character n-grams with sublinear TF-IDF."""

import copy
from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from manyclass.core.validation import sample_weights
from manyclass.data.frames import texts_of
from manyclass.features.text.counts import BLOCK_SHARE, Counts, idf_of
from manyclass.features.text.ngram_counts import NgramCounts
from manyclass.features.text.ngram_strings import NEWLINE, blanked_lines, chosen_lines, lines_of, strings_of
from manyclass.features.text.ngrams import LONGEST, Lengths, count_ngrams, is_of_characters
from manyclass.features.text.tokens import SPACE, words_of
from manyclass.features.text.vocabulary import UNKNOWN, Vocabulary
from manyclass.format.schema import Array, Schema, Serializable, Value, adding
from manyclass.utils.arrays import as_copies
from manyclass.utils.errors import InputError

_BATCH_CHARACTERS = 2**15
_SENTENCE_WORDS, _SHORT_TEXT_WORDS = 5, 60
_UNSPACED_WORD_BYTES = 24  # longer "words" than this are sentences of a script without spaces, or sequences
_FEW_TEXTS = 1000
_MIN_ROWS_TO_SPELL = 3
_DERIVED = ("_vocabulary", "_words_in")


class TextFeatures(TransformerMixin, Serializable, BaseEstimator, auto_wrap_output_keys=None):
    """Turns texts in any script into a sparse float32 matrix.

    An n-gram that occurs `count` times has the value `(1 + log count) (1 + log((1 + texts) / (1 + texts with it)))`.
    Words and characters each take an equal share of a row's unit length. N-grams outside the vocabulary have no
    column but count towards that length, so a text of unfamiliar words gives a short row, and a doubtful prediction.

    Parameters
    ----------
    word_ngrams : the longest run of words.
    char_ngrams : the shortest and longest run of characters within a word, or None. "auto" is (2, 5) for texts of
        a few words, (2, 4) for sentences and texts without spaces, and None for long texts, which gain little.
    min_df : how many texts an n-gram must occur in. "auto" is 2 for over 1,000 texts that are long or without spaces,
        and otherwise 1.

    Attributes
    ----------
    idf_ : the second factor above, for each feature.

    Examples
    --------
    >>> features = TextFeatures(char_ngrams=None).fit(["Lost card", "lost PIN"])
    >>> sorted(features.get_feature_names_out())
    ['card', 'lost', 'lost card', 'lost pin', 'pin']
    """

    schema = Schema(
        "text-features",
        2,
        {
            "_lengths": Array(("int64",), (3,)),
            "_keys": Array(("uint64",), ("features",)),
            "idf_": Array(("float32",), ("features",)),
            "_unknown_idf": Value(float),
            "_spellings": Array(("uint8",), ("bytes",)),
        },
        {1: adding()},  # which spelled out rare n-grams too
    )
    _is_rare: np.ndarray | None = None  # until the spellings of those n-grams are dropped
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "word_ngrams": [Interval(Integral, 1, LONGEST, closed="both")],
        "char_ngrams": [tuple, list, StrOptions({"auto"}), None],
        "min_df": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
    }

    def __init__(
        self, *, word_ngrams: int = 2, char_ngrams: tuple[int, int] | str | None = "auto", min_df: int | str = "auto"
    ) -> None:
        self.word_ngrams = word_ngrams
        self.char_ngrams = char_ngrams
        self.min_df = min_df

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the n-grams of the texts `X`, and their IDF."""
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> sp.csr_array:
        """A text of weight k counts as k texts; one of a weight under 1, but not zero, as one."""
        self._validate_params()
        texts = texts_of(X)
        weights = sample_weights(sample_weight, len(texts))
        copies = as_copies(weights)
        batches = [words_of(batch) for batch in _batches(texts)]
        lengths, min_df = self._settings(batches, copies)

        counts, found = _count_all(batches, lengths, copies)
        self._lengths, self._min_df = np.array(lengths, np.int64), min_df
        kept = self._learn(found, copies.sum())
        column_of = np.full(len(found.keys), UNKNOWN, np.int32)
        column_of[kept] = np.arange(len(kept))
        counts.renumber(column_of)
        return self._weighted(counts)

    def _learn(self, found: NgramCounts, n_texts: float, most: int | None = None) -> np.ndarray:
        """Returns the places in `found` of the n-grams that are kept."""
        kept = found.commonest(self._min_df, most)
        if len(kept) == 0:
            raise InputError(
                f"No word occurs in at least {self._min_df} of the texts. Check the texts, or lower min_df."
            )
        for name in _DERIVED:
            self.__dict__.pop(name, None)
        self._keys, frequencies, n_rows, self._spellings = found.take(kept)
        self._is_rare = n_rows < _MIN_ROWS_TO_SPELL
        self.idf_ = idf_of(frequencies, n_texts).astype(np.float32)
        self._unknown_idf = float(idf_of(1, n_texts))  # as if it had been seen once
        return kept

    def _only(self, kept: np.ndarray) -> Self:
        """A copy whose vocabulary is these features, in their order."""
        fewer = copy.copy(self)
        fewer._keys, fewer.idf_ = self._keys[kept], self.idf_[kept]
        fewer._spellings = chosen_lines(fewer._spellings, kept)
        return fewer

    def _found_in(self, texts: list[str], copies: np.ndarray) -> NgramCounts:
        return _count_all(list(map(words_of, _batches(texts))), Lengths(*self._lengths.tolist()), copies)[1]

    def transform(self, X: Any) -> sp.csr_array:
        """A sparse row for each text."""
        check_is_fitted(self, "idf_")
        return self._transform(texts_of(X))

    def _transform(self, texts: list[str], dtype: type = np.float32) -> sp.csr_array:
        lengths, counts = Lengths(*self._lengths.tolist()), Counts()
        for batch in _batches(texts):
            ngrams = count_ngrams(*words_of(batch), lengths)
            counts.append(ngrams, self._vocabulary.find(ngrams.keys))
        return self._weighted(counts, dtype)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The n-gram of each feature. Those of characters are in square brackets.

        One that under three training texts had is not saved or pickled readably, and is then "rare n-gram #N".
        """
        check_is_fitted(self, "idf_")
        pairs = enumerate(zip(strings_of(self._spellings), is_of_characters(self._keys), strict=True))
        names = [
            f"rare n-gram #{at}" if not name.strip() else f"[{name}]" if of_characters else name
            for at, (name, of_characters) in pairs
        ]
        return np.array(names, dtype=object)

    @property
    def _public_spellings(self) -> np.ndarray:
        """The spellings without those of rare n-grams, which may be somebody's name, number or password."""
        return self._spellings if self._is_rare is None else blanked_lines(self._spellings, self._is_rare)

    def saved_value(self, name: str) -> Any:
        return self._public_spellings if name == "_spellings" else getattr(self, name)

    def _settings(self, batches: list[tuple[np.ndarray, np.ndarray]], copies: np.ndarray) -> tuple[Lengths, int]:
        sizes = np.concatenate([np.diff(ends, prepend=0) for _, ends in batches])
        spaces = np.concatenate([_spaces_of(words, ends) for words, ends in batches])
        n_words = copies @ (spaces - 1)
        is_long = n_words > _SHORT_TEXT_WORDS * copies.sum()
        is_unspaced, characters = copies @ sizes >= _UNSPACED_WORD_BYTES * n_words, self.char_ngrams
        if isinstance(characters, str):
            # Runs of five tell in a name. In a sentence they mostly repeat its words, and drown the shorter runs.
            is_terse = n_words < _SENTENCE_WORDS * copies.sum()
            characters = (2, 4) if is_unspaced else None if is_long else (2, 5) if is_terse else (2, 4)
        elif characters is not None and not _is_range(characters):
            raise InputError(f"char_ngrams is {characters!r}. Give (shortest, longest), from 1 to {LONGEST}, or None.")
        min_df = self.min_df
        if isinstance(min_df, str):
            # A "word" that is a whole sentence would belong to one row alone, and let a model learn that by heart.
            min_df = 2 if (is_long or (is_unspaced and characters)) and copies.sum() > _FEW_TEXTS else 1
        return Lengths(int(self.word_ngrams), *map(int, characters or (0, 0))), min_df

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._keys)

    @cached_property
    def _words_in(self) -> np.ndarray:
        """For each feature, how many words it is a run of; none if it is of characters."""
        spaces = np.cumsum(self._spellings == SPACE)[self._spellings == NEWLINE]
        return np.where(is_of_characters(self._keys), 0, 1 + np.diff(spaces, prepend=0))

    def _weighted(self, counts: Counts, dtype: type = np.float32) -> sp.csr_array:
        return counts.into_matrix(self.idf_, self._unknown_idf, BLOCK_SHARE if self._lengths[2] else 1.0, dtype)

    def is_consistent(self) -> bool:
        words, *characters = self._lengths.tolist()
        lengths_fit = 1 <= words <= LONGEST and (characters == [0, 0] or _is_range(characters))
        spelled = np.count_nonzero(self._spellings == NEWLINE) == len(self._keys)
        weighable = self._unknown_idf >= 1 and (self.idf_ >= 1).all()
        return bool(lengths_fit and spelled and weighable and 0 < self._vocabulary.size == len(self._keys))

    def __getstate__(self) -> dict[str, Any]:
        """The hash table is rebuilt on demand; it may not be mapped read-only, as joblib does with large arrays."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _DERIVED}
        return state if self._is_rare is None else state | {"_spellings": self._public_spellings, "_is_rare": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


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


def _is_range(pair: Any) -> bool:
    return len(pair) == 2 and all(isinstance(n, Integral) for n in pair) and 1 <= pair[0] <= pair[1] <= LONGEST


def _batches(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for at, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _BATCH_CHARACTERS or at == len(texts):
            yield texts[start:at]
            start, size = at, 0


def _spaces_of(words: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.add.reduceat(words == SPACE, np.r_[0, ends[:-1]], dtype=np.int32)
