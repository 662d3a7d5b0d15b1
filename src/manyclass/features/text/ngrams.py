"""Counting the n-grams of texts. An n-gram is a 64-bit key and a span of the words; no string is built.

Model files hold these keys, so any change to the hash needs a new version of `TextFeatures`.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import element
from manyclass.features.text.tokens import SPACE

_PRIME, _MIX = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
_SEED = np.uint64(0xCBF29CE484222325)
_WORDS, _CHARACTERS = np.uint64(2), np.uint64(3)  # the last two bits of a key, which is thus never zero
LONGEST = 16


class Lengths(NamedTuple):
    """Words from 1 to `words`; characters from `shortest` to `longest`, within a word and the spaces around it."""

    words: int
    shortest: int
    longest: int

    @property
    def per_byte(self) -> int:
        """The most n-grams that a byte of words can give."""
        return (self.words + 1) // 2 + (self.longest - self.shortest + 1 if self.longest else 0)


class Ngrams(NamedTuple):
    """The different n-grams of each text. Text t has its words' from `offsets[2t]`, its characters' from the next."""

    offsets: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    spans: np.ndarray  # start and stop of the first occurrence


def is_of_characters(keys: np.ndarray) -> np.ndarray:
    return (keys & np.uint64(3)) == _CHARACTERS


def count_ngrams(words: np.ndarray, ends: np.ndarray, lengths: Lengths) -> Ngrams:
    """Count the different n-grams of each text, given the result of `words_of`."""
    longest_text = len(words) if len(ends) == 1 else int(np.diff(ends, prepend=0).max())
    seen, runs, found = room_for_ngrams(len(ends), len(words), longest_text, lengths)
    size = scan_ngrams(words, ends, lengths, lengths.per_byte, seen, runs, found)
    return Ngrams(found.offsets, found.keys[:size], found.counts[:size], found.spans[:size])


def room_for_ngrams(
    n_texts: int, n_bytes: int, longest: int, lengths: Lengths
) -> tuple[np.ndarray, np.ndarray, Ngrams]:
    """The `seen`, `runs` and `found` of `scan_ngrams`, for `n_bytes` of words, at most `longest` in a text."""
    capacity = lengths.per_byte * n_bytes
    found = Ngrams(
        np.zeros(2 * n_texts + 1, np.int64),
        np.empty(capacity, np.uint64),
        np.empty(capacity, np.float32),
        np.empty((capacity, 2), np.int64),
    )
    seen = np.zeros(2 << (lengths.per_byte * longest).bit_length(), np.uint32)
    return seen, np.empty((LONGEST, 2), np.uint64), found


@inline
def _word_at(words: np.ndarray, at: int) -> tuple[np.uint64, int]:
    """The digest of the word that starts `at`, and where it ends."""
    digest = _SEED
    while element(words, at) != SPACE:
        digest = (digest ^ np.uint64(element(words, at))) * _PRIME
        at += 1
    return digest, at


@inline
def _key(digest: np.uint64, kind: np.uint64) -> np.uint64:
    return (((digest ^ digest >> np.uint64(29)) + kind) * _MIX) & ~np.uint64(3) | kind


@compiled
def list_words(words: np.ndarray, ends: np.ndarray, keys: np.ndarray, starts: np.ndarray, offsets: np.ndarray) -> None:
    """The key and the start of every word, repeats included. Text t has those from `offsets[t]` on."""
    at = size = 0
    for text in range(len(ends)):
        at += 1
        while at < ends[text]:
            digest, stop = _word_at(words, at)
            keys[size], starts[size] = _key(digest, _WORDS), at
            at, size = stop + 1, size + 1
        offsets[text + 1] = size


@inline
def _count_one(
    digest: np.uint64,
    kind: np.uint64,
    start: int,
    stop: int,
    seen: np.ndarray,
    mask: np.uint64,
    first: int,
    size: int,
    found: Ngrams,
) -> int:
    """Count one occurrence, and return the new number of entries.

    `seen` is a hash table of entry numbers plus one. Those from before `first` mark free slots, so it is never wiped.
    """
    key = _key(digest, kind)
    slot = (key >> np.uint64(32)) & mask
    while seen[slot] > first:
        entry = np.uintp(seen[slot] - 1)
        if found.keys[entry] == key:
            found.counts[entry] += 1
            return size
        slot = (slot + np.uint64(1)) & mask
    entry = np.uintp(size)
    seen[slot], found.keys[entry], found.counts[entry] = size + 1, key, 1
    found.spans[entry, 0], found.spans[entry, 1] = start, stop
    return size + 1


@compiled
def scan_ngrams(
    words: np.ndarray,
    ends: np.ndarray,
    lengths: Lengths,
    per_byte: int,
    seen: np.ndarray,
    runs: np.ndarray,
    found: Ngrams,
) -> int:
    """Fill `found`, and return its size. `runs[n]` holds the digest and the start of the last n + 1 words."""
    size = begin = 0
    for text in range(len(ends)):
        end, first, mask = ends[text], size, np.uint64(1)
        while mask < 2 * per_byte * (end - begin):  # a short text keeps to a corner of the table, in the fastest cache
            mask = mask << np.uint64(1) | np.uint64(1)

        at, known = begin + 1, 0
        while at < end:
            start, (word, at) = at, _word_at(words, at)
            known = min(known + 1, lengths.words)
            for n in range(known - 1, -1, -1):
                runs[n, 0] = runs[n - 1, 0] * _MIX + word if n else word
                runs[n, 1] = runs[n - 1, 1] if n else np.uint64(start)
                size = _count_one(runs[n, 0], _WORDS, int(np.intp(runs[n, 1])), at, seen, mask, first, size, found)
            at += 1
        found.offsets[2 * text + 1] = size

        for start in range(begin, end - 1 if lengths.longest else begin):
            if element(words, start) & 0xC0 == 0x80:  # inside a character
                continue
            at, gram = start, _SEED
            for n in range(1, lengths.longest + 1):
                lead = element(words, at)
                for _ in range(1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)):
                    gram = (gram ^ np.uint64(element(words, at))) * _PRIME
                    at += 1
                if n >= lengths.shortest:
                    size = _count_one(gram, _CHARACTERS, start, at, seen, mask, first, size, found)
                if lead == SPACE and n > 1:
                    break
        found.offsets[2 * text + 2], begin = size, end
    return size
