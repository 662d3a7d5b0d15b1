"""A linear model's scores for a single text. One kernel calls those that a batch takes, in arrays that are kept."""

import threading

import numpy as np

from manyclass.compute.compile import as_int, compiled
from manyclass.compute.scores import add_products
from manyclass.features.text.counts import CountArrays, weigh_counts
from manyclass.features.text.model import TextVectorizer
from manyclass.features.text.ngrams import Lengths, Ngrams, room_for_ngrams, scan_ngrams
from manyclass.features.text.tokens import BYTE_TABLES, normalised, split_words
from manyclass.features.text.vocabulary import UNKNOWN, number_keys

_KEPT_BYTES = 2**11  # a longer text gets arrays of its own

_Arrays = tuple[np.ndarray, ...]


class TextScorer:
    """Scores one text at a time, on any number of threads. `weights` is (n_features, n_scores)."""

    def __init__(self, features: TextVectorizer, weights: np.ndarray, intercept: np.ndarray) -> None:
        self._features, self._intercept, self._own = features, intercept[None], threading.local()
        self._lengths = lengths = Lengths(*features.lengths_.tolist())
        tables = BYTE_TABLES[features.punctuation_], features.vocabulary.table, features.idf_
        numbers = *lengths, lengths.per_byte, features.unknown_idf_, features.block_fraction
        self._model = *tables, np.ascontiguousarray(weights), *numbers

    def scores(self, text: str) -> np.ndarray:
        """The scores, (1, n_scores)."""
        raw, scores = normalised(text, self._features.punctuation_), self._intercept.copy()
        if len(raw) > _KEPT_BYTES:
            room = self._room_for(len(raw))
        elif not (room := getattr(self._own, "room", ())):
            room = self._own.room = self._room_for(_KEPT_BYTES)
        _add_scores(np.frombuffer(raw, np.uint8), self._model, room, scores)
        return scores

    def _room_for(self, n_bytes: int) -> _Arrays:
        words = np.empty(2 * n_bytes + 3, np.uint8)
        seen, runs, found = room_for_ngrams(1, len(words), len(words), self._lengths)
        columns = np.empty(len(found.keys), np.int32)
        values: np.ndarray = np.empty(len(found.keys), self._features.scoring_dtype)
        return words, np.zeros(2, np.int64), seen, runs, *found, columns, values


@compiled
def _add_scores(raw: np.ndarray, model: tuple, room: _Arrays, scores: np.ndarray) -> None:
    byte_table, vocabulary, idf, weights, n_words, shortest, longest, per_byte, unknown_idf, fraction = model
    words, span, seen, runs, offsets, keys, counts, places, columns, values = room
    ends = span[1:]
    ends[0] = len(raw)
    split_words(raw, byte_table, words, ends)
    seen[: 4 * per_byte * ends[0]] = 0  # as far as the scan of such a text reaches
    found = Ngrams(offsets, keys, counts, places)
    size = scan_ngrams(words, ends, Lengths(n_words, shortest, longest), per_byte, seen, runs, found)
    number_keys(vocabulary, keys[:size], as_int(UNKNOWN), columns, span)
    size = weigh_counts(CountArrays(offsets, columns, counts), idf, unknown_idf, fraction, span, values)
    add_products(span, columns[:size], values, weights, scores)
