"""A hash table from n-gram keys to consecutive numbers."""

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import prefetch
from manyclass.utils.arrays import frozen

UNKNOWN = -1
_AHEAD = 16  # keys whose slots are being fetched while one is looked up


class Vocabulary:
    """Numbers keys in the order in which they are added. It probes linearly; a key of zero marks a free slot."""

    def __init__(self, keys: np.ndarray | None = None) -> None:
        self.size = 0
        self.table = np.zeros((64, 2), np.uint64)  # key and number side by side, in one cache line
        if keys is not None:
            self.add(keys)

    def add(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each key, and the places in `keys` of those that were new, in the order of their numbers."""
        if (wanted := int(1.4 * (self.size + len(keys)))) > len(self.table):
            old, self.table = self.table, np.zeros((1 << wanted.bit_length(), 2), np.uint64)
            _move(old, self.table)
        numbers, fresh = np.empty(len(keys), np.int32), np.empty(len(keys), np.intp)
        added = number_keys(self.table, frozen(keys, np.uint64), self.size, numbers, fresh)
        self.size += added
        return numbers, fresh[:added]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key, or `UNKNOWN`."""
        numbers = np.empty(len(keys), np.int32)
        number_keys(self.table, frozen(keys, np.uint64), UNKNOWN, numbers, _NO_PLACES)
        return numbers


_NO_PLACES = np.empty(0, np.intp)


@inline
def _home(table: np.ndarray, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(24)) & np.uint64(len(table) - 1)


@inline
def _slot(table: np.ndarray, key: np.uint64) -> np.uint64:
    slot = _home(table, key)
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    return slot


@compiled
def number_keys(table: np.ndarray, keys: np.ndarray, size: int, numbers: np.ndarray, fresh: np.ndarray) -> int:
    """Number the keys, and count the new. With a `size` of UNKNOWN none is added, so threads may share the table."""
    added = 0
    for at in range(len(keys)):
        prefetch(table, 2 * np.intp(_home(table, keys[min(at + _AHEAD, len(keys) - 1)])))
        slot = _slot(table, keys[at])
        if table[slot, 0] == 0 and size != UNKNOWN:
            table[slot, 0], table[slot, 1], fresh[added] = keys[at], size + added, at
            added += 1
        numbers[at] = np.intp(table[slot, 1]) if table[slot, 0] != 0 else UNKNOWN
    return added


@compiled
def _move(old: np.ndarray, table: np.ndarray) -> None:
    for at in range(len(old)):
        if old[at, 0] != 0:
            slot = _slot(table, old[at, 0])
            table[slot, 0], table[slot, 1] = old[at, 0], old[at, 1]
