"""Texts that share most of their words and pairs of words, such as a post and a reply that quotes it.

Comparing all pairs would be quadratic. So rows are sorted by a few min-hashes (Broder 1997), in several ways, and
only neighbours are compared.
"""

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import compiled
from manyclass.core.folds import joined, linked
from manyclass.utils.arrays import frozen, sorted_distinct

_HASHES, _MIN_AGREEING = 16, 3
_NEAR, _NEAR_IF_LONG, _NEARER = 0.8, 0.5, 0.9  # by Dice's coefficient
_LONG = 100  # words and pairs: from here on, no two texts share half of them by chance


def with_near_duplicates(
    matrix: sp.csr_array, is_word: np.ndarray, rows: np.ndarray, codes: np.ndarray, groups: np.ndarray | None
) -> np.ndarray | None:
    """`groups`, joined wherever two of `rows` are near-duplicates in the columns that are `is_word`.

    Texts from a template chain together, and a class that was one group could never be held out. So a group of over
    half a class, or a tenth of all rows, keeps only its closest links, or failing that none.
    """
    first, second, overlap, is_near = _candidate_pairs(matrix, is_word, rows)
    if not is_near.any():
        return groups
    classes, class_sizes = codes[rows], np.bincount(codes[rows])
    for closest in (_NEARER, np.inf):
        units = linked(len(rows), first[is_near], second[is_near])
        units = units if groups is None else joined(units, groups[rows])
        _, cell, cell_sizes = np.unique(units * len(class_sizes) + classes, return_inverse=True, return_counts=True)
        rules_class = (cell_sizes[cell] > 1) & (cell_sizes[cell] > class_sizes[classes] / 2)
        is_too_large = (np.bincount(units, rules_class) > 0) | (np.bincount(units) > max(len(rows) / 10, 2))
        is_near &= ~is_too_large[units[first]] | (overlap >= closest)
    units = linked(len(codes), rows[first[is_near]], rows[second[is_near]])
    return units if groups is None else joined(units, groups)


def _candidate_pairs(matrix: sp.csr_array, is_word: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Likely pairs, as places in `rows`; their overlap; and whether that makes them near-duplicates."""
    entries = frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32), frozen(is_word, np.bool_)
    factors = np.random.default_rng(0).integers(2**32, size=_HASHES, dtype=np.uint32) | np.uint32(1)
    hashes, sizes = np.full((len(rows), _HASHES), 2**32 - 1, np.uint32), np.zeros(len(rows), np.int64)
    _min_hashes(*entries, rows, factors, hashes, sizes)
    worded = np.flatnonzero(sizes)
    marks, pairs = (hashes[worded] >> 4).astype(np.uint16), []
    for turn in range(_HASHES):
        order = np.argsort(np.roll(marks, turn, axis=1)[:, :4].copy().view(">u8")[:, 0].astype("u8"), kind="stable")
        is_likely = (marks[order[1:]] == marks[order[:-1]]).sum(axis=1) >= _MIN_AGREEING
        ends = np.sort([worded[order[1:][is_likely]], worded[order[:-1][is_likely]]], axis=0)
        pairs.append(ends[0] * len(rows) + ends[1])
    first, second = np.divmod(sorted_distinct(np.concatenate(pairs)), len(rows))
    shared = np.zeros(len(first))
    _count_shared(*entries, rows[first], rows[second], np.full(len(is_word), -1, np.int32), shared)
    overlap = 2 * shared / (sizes[first] + sizes[second])
    bar = np.where(np.minimum(sizes[first], sizes[second]) >= _LONG, _NEAR_IF_LONG, _NEAR)
    return first, second, overlap, overlap >= bar


@compiled
def _min_hashes(
    offsets: np.ndarray,
    columns: np.ndarray,
    is_word: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    hashes: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Fill in each row's min-hashes and its number of words."""
    for place, row in enumerate(rows):
        minima = hashes[place]
        for column in columns[offsets[row] : offsets[row + 1]]:
            if is_word[column]:
                spread = np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
                mixed = np.uint32(spread ^ spread >> np.uint64(32))
                sizes[place] += 1
                for turn in range(len(factors)):
                    minima[turn] = min(minima[turn], np.uint32(mixed * factors[turn]))


@compiled
def _count_shared(
    offsets: np.ndarray,
    columns: np.ndarray,
    is_word: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    last_seen_in: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Count the words that each pair of rows has in common. The pairs are sorted by `first`."""
    for pair in range(len(first)):
        row, other, count = first[pair], second[pair], 0
        if pair == 0 or row != first[pair - 1]:
            for column in columns[offsets[row] : offsets[row + 1]]:
                last_seen_in[column] = row
        for column in columns[offsets[other] : offsets[other + 1]]:
            count += is_word[column] & (last_seen_in[column] == row)
        shared[pair] = count
