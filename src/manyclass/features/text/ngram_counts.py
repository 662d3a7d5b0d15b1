"""How many texts have each n-gram, summed over any number of texts in bounded memory."""

from typing import NamedTuple

import numpy as np

from manyclass.features.text.ngram_strings import chosen_lines
from manyclass.features.text.vocabulary import Vocabulary


class NgramCounts(NamedTuple):
    """`frequencies` count the texts by their weights, and `n_rows` count each once."""

    keys: np.ndarray
    frequencies: np.ndarray
    n_rows: np.ndarray
    spellings: np.ndarray

    def commonest(self, least: float, most: int | None) -> np.ndarray:
        """Common n-grams come first, to share the cache; the key settles ties, whatever the order of the texts."""
        kept = np.flatnonzero(self.frequencies >= least)
        rarity = (2**16 - np.minimum(self.frequencies[kept], 2**16)).astype(np.uint64)
        return kept[np.argsort(rarity << np.uint64(48) | self.keys[kept] >> np.uint64(16))[:most]]

    def take(self, places: np.ndarray) -> "NgramCounts":
        return NgramCounts(
            self.keys[places], self.frequencies[places], self.n_rows[places], chosen_lines(self.spellings, places)
        )


class NgramAccumulator:
    """Exact up to `capacity` different n-grams. Past that, the rarer half is forgotten from time to time."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._clear()

    def _clear(self) -> None:
        self._vocabulary = Vocabulary()
        self._keys, self._frequencies, self._n_rows, self._spellings = (bytearray() for _ in range(4))

    def add(self, found: NgramCounts) -> None:
        numbers, fresh = self._vocabulary.add(found.keys)
        self._keys += found.keys[fresh].tobytes()
        self._spellings += chosen_lines(found.spellings, fresh).tobytes()
        self._frequencies += bytes(8 * len(fresh))
        np.frombuffer(self._frequencies)[numbers] += found.frequencies
        self._n_rows += bytes(4 * len(fresh))
        np.frombuffer(self._n_rows, np.float32)[numbers] += found.n_rows
        if self._vocabulary.size > self._capacity:
            everything = self.counts
            self._clear()
            self.add(everything.take(everything.commonest(0, self._capacity // 2)))

    @property
    def counts(self) -> NgramCounts:
        return NgramCounts(
            np.frombuffer(self._keys, np.uint64),
            np.frombuffer(self._frequencies),
            np.frombuffer(self._n_rows, np.float32),
            np.frombuffer(self._spellings, np.uint8),
        )
