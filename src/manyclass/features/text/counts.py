"""TF-IDF: of n-gram counts that are gathered a batch at a time, and of a ready matrix of counts."""

from array import array
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.sparse import CSR, Matrix, as_csr, canonical, entry_rows, with_values
from manyclass.features.text.ngrams import Ngrams
from manyclass.features.text.vocabulary import UNKNOWN
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.arrays import as_copies, frozen

BLOCK_FRACTION = 0.5  # of a row's squared length, for words and for characters alike, if it has both


def idf_of(frequencies: np.ndarray | int, n_texts: float) -> np.ndarray:
    return 1 + np.log((1 + n_texts) / (1 + frequencies))


class CountArrays(NamedTuple):
    """As `Ngrams`, with numbers from a vocabulary in place of keys."""

    offsets: np.ndarray
    numbers: np.ndarray
    counts: np.ndarray


class Counts:
    """The n-gram counts of texts, gathered a batch at a time."""

    def __init__(self) -> None:
        # These grow in place. Joining a list of batches would hold everything twice.
        self._offsets, self._numbers, self._counts = array("q", [0]), array("i"), array("f")

    def append(self, ngrams: Ngrams, numbers: np.ndarray) -> None:
        self._offsets.frombytes((ngrams.offsets[1:] + len(self._numbers)).tobytes())
        self._numbers.frombytes(numbers.tobytes())
        self._counts.frombytes(ngrams.counts.tobytes())

    def _arrays(self) -> CountArrays:
        return CountArrays(np.asarray(self._offsets), np.asarray(self._numbers), np.asarray(self._counts))

    def frequencies(self, copies: np.ndarray, n_ngrams: int) -> np.ndarray:
        """How many texts have each n-gram, where a text counts `copies` times."""
        frequencies = np.zeros(n_ngrams)
        _add_frequencies(self._arrays(), copies, frequencies)
        return frequencies

    def renumber(self, column_of: np.ndarray) -> None:
        numbers = np.asarray(self._numbers)
        for start in range(0, len(numbers), 2**16):
            numbers[start : start + 2**16] = column_of.take(numbers[start : start + 2**16])

    def into_matrix(self, idf: np.ndarray, unknown_idf: float, fraction: float, dtype: type = np.float32) -> CSR:
        """The TF-IDF matrix, which uses up the counts. Words and characters each get a squared length of `fraction`."""
        offsets = np.zeros(len(self._offsets) // 2 + 1, np.int64)
        _, columns, counts = arrays = self._arrays()
        values = counts if dtype is np.float32 else np.empty(len(counts), dtype)
        size = weigh_counts(arrays, frozen(idf, np.float32), unknown_idf, fraction, offsets, values)
        offsets = offsets.astype(np.int32 if size < 2**31 else np.int64)
        # Sliced, not shrunk: a profiler may hold a frame with a view, and a viewed buffer refuses to change its size.
        return CSR(values[:size], columns[:size], offsets, (len(offsets) - 1, len(idf)))


@compiled
def _add_frequencies(counts: CountArrays, copies: np.ndarray, frequencies: np.ndarray) -> None:
    for text in range(len(copies)):
        for at in range(counts.offsets[2 * text], counts.offsets[2 * text + 2]):
            frequencies[counts.numbers[at]] += copies[text]


@compiled
def weigh_counts(
    counts: CountArrays, idf: np.ndarray, unknown_idf: float, fraction: float, offsets: np.ndarray, values: np.ndarray
) -> int:
    """Fill `offsets` and `values`, which may be the counts themselves, leaving out unknown n-grams."""
    size = 0
    for block in range(len(counts.offsets) - 1):
        first, squares = size, 0.0
        for at in range(counts.offsets[block], counts.offsets[block + 1]):
            column, count = counts.numbers[at], counts.counts[at]
            value = unknown_idf if column == UNKNOWN else idf[column]
            if count > 1:
                value *= 1 + np.log(np.float64(count))
            squares += value * value
            counts.numbers[size], values[size] = column, value
            size += column != UNKNOWN
        scale = np.sqrt(fraction / squares)
        for at in range(first, size):
            values[at] *= scale
        offsets[block // 2 + 1] = size
    return size


def are_counts(matrix: Matrix) -> bool:
    values = matrix.data
    return bool(values.size and values.min() >= 0 and (values == np.floor(values)).all())


class CountWeights(Serializable):
    """TF-IDF of ready counts: `(1 + log count) idf`, at unit length. A value under 1 is itself the first factor."""

    # The version covers the formula.
    schema = Schema("count-weights", 1, {"idf": Array(("float32",), ("features",))})

    def fit_weighted(self, matrix: Matrix, weights: np.ndarray) -> CSR:
        """Learn the IDF of sparse counts, and return their TF-IDF."""
        copies, rows = as_copies(weights), canonical(matrix)
        frequencies = np.bincount(rows.indices, copies[entry_rows(rows)] * (rows.data > 0), rows.shape[1])
        self.idf = idf_of(frequencies, copies.sum()).astype(np.float32)
        return self._tf_idf(rows)

    def weighted(self, matrix: Matrix) -> CSR:
        return self._tf_idf(canonical(as_csr(matrix)))

    def _tf_idf(self, rows: Matrix) -> CSR:
        values = (np.minimum(rows.data, 1) + np.log(np.maximum(rows.data, 1))) * self.idf[rows.indices]
        row_of = entry_rows(rows)
        lengths = np.sqrt(np.bincount(row_of, np.square(values, dtype=np.float64)))
        values = (values / np.where(lengths > 0, lengths, 1)[row_of]).astype(np.float32)
        return with_values(rows, values)

    def is_consistent(self) -> bool:
        return bool((self.idf >= 1).all())
