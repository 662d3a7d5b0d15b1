"""The order of an ensemble's rows, what counts as one row, and which rows boosting holds out to stop early on."""

from collections.abc import Iterable

import numpy as np

from manyclass.compute.binning import hash_rows
from manyclass.core.folds import count_copies, repeat_naturally

MAX_HELD_OUT, MIN_HELD_OUT = 20_000, 10
FEW_HELD_OUT = 0.05  # of the rows: learning from them too would not repay the time
_MAX_COPIES = 32  # that stay rows of their own; more of them share these


def shuffled_rows(
    keys: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    value_counts: Iterable[int],
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers in a random order that depends only on their `keys`, and a weight for each.

    Copies that were made, as by oversampling, merge into one row, or each would give the others' label away to early
    stopping and to target statistics. Copies that arose naturally are separate evidence, and new rows will repeat too.
    `value_counts` has the number of different values in each column.
    """
    pairs = keys + labels.astype(np.uint64)
    if groups is not None:
        hash_rows(groups.astype(np.int64).view(np.uint8).reshape(len(keys), -1), pairs)
    order = np.argsort(pairs)
    pairs = pairs[order]
    starts = np.flatnonzero(np.r_[True, pairs[1:] != pairs[:-1]])
    rows, totals = order[starts], np.add.reduceat(weights[order], starts)
    copies = count_copies(weights[order], starts).clip(max=_MAX_COPIES)
    if copies.max() > 1 and repeat_naturally(keys[rows], labels[rows], copies, value_counts):
        rows, totals = rows.repeat(copies), (totals / copies).repeat(copies)
    order = random.permutation(len(rows))
    return rows[order], totals[order]


def held_out_mask(
    labels: np.ndarray, groups: np.ndarray | None, fraction: float, random: np.random.Generator
) -> np.ndarray:
    """Marks that fraction of each class, or of the groups, among rows in random order. Every class keeps a row."""
    if not fraction:
        return np.zeros(len(labels), bool)
    fraction, sizes = min(fraction, MAX_HELD_OUT / len(labels)), np.bincount(labels)
    if groups is None:
        order = np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")
        ranks, is_held = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes), np.empty(len(labels), bool)
        is_held[order] = ranks < np.repeat(np.rint(fraction * sizes), sizes)
    else:
        is_held = random.random(groups.max() + 1)[groups] < fraction
    is_held &= (np.bincount(labels, is_held) < sizes)[labels]
    return is_held & (np.count_nonzero(is_held) >= MIN_HELD_OUT)
