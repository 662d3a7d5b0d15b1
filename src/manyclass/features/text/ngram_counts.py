"""The n-grams of many texts with their frequencies, summed in bounded memory, and their strings, one to a line."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.features.text.tokens import SPACE
from manyclass.features.text.vocabulary import Vocabulary

NEWLINE = 10


class NgramCounts(NamedTuple):
    """Different n-grams. `frequencies` count their texts by weight, and `n_rows` count each once."""

    keys: np.ndarray
    frequencies: np.ndarray
    n_rows: np.ndarray
    spellings: np.ndarray

    def commonest(self, min_frequency: float, max_count: int | None) -> np.ndarray:
        """The places of the commonest, in that order, to share the cache. Keys settle ties, not the texts' order."""
        kept = np.flatnonzero(self.frequencies >= min_frequency)
        rarity = (2**16 - np.minimum(self.frequencies[kept], 2**16)).astype(np.uint64)
        return kept[np.argsort(rarity << np.uint64(48) | self.keys[kept] >> np.uint64(16))[:max_count]]

    def take(self, places: np.ndarray) -> "NgramCounts":
        return NgramCounts(
            self.keys[places], self.frequencies[places], self.n_rows[places], chosen_lines(self.spellings, places)
        )


class NgramAccumulator:
    """Sums n-gram counts: exactly up to `capacity` n-grams, and past that by forgetting the rarer half now and then."""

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


def lines_of(source: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The bytes of each span, on a line of its own."""
    lines = np.empty(int((spans[:, 1] - spans[:, 0]).sum()) + len(spans), np.uint8)
    _copy_spans(source, spans, lines)
    return lines


def strings_of(lines: np.ndarray) -> list[str]:
    return lines.tobytes().decode(errors="replace").split("\n")[:-1]


def blanked_lines(lines: np.ndarray, is_blanked: np.ndarray) -> np.ndarray:
    """The lines, with only the spaces left of those marked. The spaces tell how many words an n-gram has."""
    is_end = lines == NEWLINE
    is_kept = np.repeat(~is_blanked, np.diff(np.flatnonzero(is_end), prepend=-1))
    return lines[is_kept | is_end | (lines == SPACE)]


def chosen_lines(lines: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    stops = np.flatnonzero(lines == NEWLINE)
    return lines_of(lines, np.column_stack([np.where(chosen > 0, stops[chosen - 1] + 1, 0), stops[chosen]]))


@compiled
def _copy_spans(source: np.ndarray, spans: np.ndarray, lines: np.ndarray) -> None:
    size = 0
    for span in range(len(spans)):
        for at in range(spans[span, 0], spans[span, 1]):
            lines[size] = source[at]
            size += 1
        lines[size] = NEWLINE
        size += 1
