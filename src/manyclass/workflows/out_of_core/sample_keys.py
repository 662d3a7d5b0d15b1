"""Random numbers for a file's rows that owe nothing to their order: they come from what each row holds, and from how
many copies of it came before."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.rows import mixed
from manyclass.compute.sparse import is_sparse
from manyclass.data.table import Column, LocaleFormat, name_key
from manyclass.features.text.vocabulary import Vocabulary
from manyclass.io.readers.plain_numbers import plain_numbers_in
from manyclass.models.out_of_core.class_counts import group_keys
from manyclass.workflows.out_of_core.chunks import GROUPS, ROW_NUMBERS, WEIGHTS, Chunk, Packs

_KEY_BYTES = 80  # in the table that counts copies
_COPIES_TOGETHER = 64  # in one part, where a dual solver merges them
_NEVER_NAN = ~np.uint64(1 << 62)


def hashes_of(packs: Packs, chunk: Chunk, salts: dict[Any, np.ndarray]) -> np.ndarray:
    """Hashes, (2, n_samples): of the features, and of those with the label and the rest. `salts` is a cache."""

    def add(values: np.ndarray, names: tuple[Any, ...], sums: np.ndarray) -> None:
        if names not in salts:
            salts[names] = group_keys(f"{type(name).__name__} {name_key(str(name))}" for name in names)
        _add_cells(np.ascontiguousarray(values).reshape(len(names), len(sums)), salts[names], sums)

    sums = np.zeros((2, len(chunk[WEIGHTS])), np.uint64)
    for key, cells in chunk.items():
        if key in range(len(packs)):
            add(cells, packs[key], sums[0])
        elif is_sparse(cells):
            entries = np.zeros(cells.nnz + 1, np.uint64)
            add(cells.data, (key,), entries[1:])
            entries[1:] *= 2 * cells.indices.astype(np.uint64) + 1
            sums[0] += np.diff(entries.cumsum()[cells.indptr])
        elif key != ROW_NUMBERS:
            add(_bits_of(cells) if key == GROUPS else _as_values(cells), (key,), sums[0 if isinstance(key, str) else 1])
    sums[1] += sums[0]
    return sums


def _bits_of(keys: np.ndarray) -> np.ndarray:
    return (keys & _NEVER_NAN).view(np.float64)


def _as_values(cells: np.ndarray) -> np.ndarray:
    """The cells as floats to hash. A number is itself, whether or not its batch held words too."""
    if cells.dtype.kind == "f":
        return cells
    words, places = Column("", cells, range(len(cells))).distinct
    values = plain_numbers_in(words, LocaleFormat(decimal_comma=False))
    others = np.flatnonzero(np.isinf(values))
    values[others] = _bits_of(group_keys(words[at] for at in others.tolist()))
    return values[places]


@compiled
def _add_cells(values: np.ndarray, salts: np.ndarray, sums: np.ndarray) -> None:
    """Add each cell's hash to its row's. Numbers are rounded to float32, since their batch may have been."""
    for column in range(len(values)):
        cells, salt = values[column], salts[column]
        for row in range(len(sums)):
            value = np.float64(cells[row])
            value = np.float64(np.float32(value)) if 1e-30 < abs(value) < 2**24 else value
            sums[row] += mixed(np.float64(value).view(np.uint64) ^ salt) if value == value else np.uint64(0)


def draw(
    all_hashes: Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]], n_rows: int, budget: int, seed: int
) -> None:
    """Turn each result of `hashes_of`, in place, into random bits: each row's place in the shuffle, and its sample key.

    Beside each result is an array to count copies in. If the rows are too many for one pass, it takes several.
    """
    n_passes = 1 + n_rows * _KEY_BYTES // budget
    for turn in range(n_passes):
        seen, counts = Vocabulary(), np.zeros(0, np.uint64)
        for hashes, copies in all_hashes():
            rows = np.flatnonzero(hashes[1] % np.uint64(n_passes) == turn)
            numbers = seen.add(hashes[1, rows] | np.uint64(1 << 63))[0]
            if seen.size > len(counts):
                counts = np.pad(counts, (0, seen.size + seen.size // 4 - len(counts)))
            order = np.argsort(numbers, kind="stable")
            ordered = numbers[order]
            earlier = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
            copies[rows[order]] = counts[ordered] + earlier.astype(np.uint64)
            np.add.at(counts, numbers, np.uint64(1))
    for hashes, copies in all_hashes():
        _draw(hashes, copies, np.uint64(seed))


@compiled
def _draw(hashes: np.ndarray, copies: np.ndarray, seed: np.uint64) -> None:
    for row in range(len(copies)):
        hashes[0, row] = mixed(mixed(hashes[0, row] + seed) + copies[row] // np.uint64(_COPIES_TOGETHER))
        hashes[1, row] = mixed(mixed(hashes[1, row] - seed) + copies[row])


def as_uniform(drawn: np.ndarray) -> np.ndarray:
    """Random bits as numbers in [0, 1)."""
    return (drawn >> np.uint64(11)) / 2**53
