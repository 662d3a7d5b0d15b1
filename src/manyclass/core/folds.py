"""Folds as row numbers. They depend on what the rows hold, not on their order or the names of their classes."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sorting import sorted_distinct

FOLDS = 5
NEVER_HELD_OUT = -1


@dataclass(frozen=True)
class Folds:
    """`distinct` counts each fold's different rows. `confined` lists the classes that no fold can spare."""

    of_row: np.ndarray
    distinct: np.ndarray
    confined: np.ndarray

    @property
    def numbers(self) -> list[int]:
        return np.flatnonzero(self.distinct).tolist()

    def held_out(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.of_row == fold)


def row_keys(matrix: Any) -> np.ndarray:
    """A random projection: copies of a row share a key, and shifting a column leaves the keys in their order."""
    direction = np.random.default_rng(0).standard_normal(matrix.shape[1])
    # Not BLAS, whose rounding depends on where a row lies in the matrix.
    return matrix @ direction if sp.issparse(matrix) else np.einsum("ij,j->i", matrix, direction)


def repeat_by_chance(value_counts: Iterable[int], n_rows: int) -> bool:
    """Whether columns with so many different values allow so few different rows that new ones will be copies too.

    Holding copies out together would then test the model on values that it has never seen, which no new row has.
    """
    return all(possible <= n_rows / 5 for possible in accumulate(value_counts, mul))


def stratified_folds(
    codes: np.ndarray, weights: np.ndarray, keys: np.ndarray, groups: np.ndarray | None, seed: int
) -> Folds:
    """Rows that share a key or a group share a fold. Rows without weight are in none."""
    members = np.flatnonzero(weights)
    copy_of = np.unique(keys[members], return_inverse=True)[1]
    units = copy_of if groups is None else joined(copy_of, groups[members])
    units = np.random.default_rng(seed).permutation(units.max() + 1)[units]
    fold = _deal(units, codes[members], weights[members])[units]

    spread = np.bincount(np.unique(codes[members] * FOLDS + fold) // FOLDS)
    fold[spread[codes[members]] == 1] = NEVER_HELD_OUT
    of_row = np.full(len(codes), NEVER_HELD_OUT)
    of_row[members] = fold
    distinct = np.bincount(sorted_distinct((copy_of * FOLDS + fold)[fold >= 0]) % FOLDS, minlength=FOLDS)
    return Folds(of_row, distinct, np.flatnonzero(spread == 1))


def latest_fold(
    codes: np.ndarray, weights: np.ndarray, keys: np.ndarray, groups: np.ndarray | None, times: np.ndarray
) -> Folds:
    """One fold, of about the latest fifth of the rows. Rows of one moment go together.

    A row stays in training if its time is NaN, or if its group began earlier, or if its class did not.
    """
    is_timed = (weights > 0) & ~np.isnan(times)
    moments, counts = np.unique(times[is_timed], return_counts=True)
    later = counts[::-1].cumsum()[::-1] / counts.sum()
    is_held = is_timed & (times >= moments[1 + np.abs(np.log(later[1:] * FOLDS)).argmin()])
    if groups is not None:
        is_held &= np.bincount(groups, weights * ~is_held)[groups] == 0
    is_new = np.bincount(codes, weights * ~is_held) == 0
    is_held &= ~is_new[codes]
    distinct = np.pad([len(np.unique(keys[is_held]))], (0, FOLDS - 1))
    return Folds(np.where(is_held, 0, NEVER_HELD_OUT), distinct, np.flatnonzero(is_new))


def joined(copy_of: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rows linked by a chain of shared keys and groups form one unit."""
    group_nodes = copy_of.max() + 1 + groups
    return np.unique(linked(group_nodes.max() + 1, copy_of, group_nodes)[copy_of], return_inverse=True)[1]


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The component of each of `count` nodes, given the two ends of each link."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(sp.coo_array((np.ones(len(first)), (first, second)), (count, count)))[1].astype(np.intp)


def _deal(units: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each class's units go round the folds like cards. Units of several classes then level the folds' weights."""
    count = units.max() + 1
    unit_class, first_unit = np.zeros(count, np.intp), np.full(codes.max() + 1, count)
    unit_class[units] = codes
    mixed = np.bincount(units, codes != unit_class[units], count) > 0
    pure = np.flatnonzero(~mixed)
    np.minimum.at(first_unit, unit_class[pure], pure)
    fold = np.zeros(count, np.intp)
    fold[pure[np.argsort(first_unit[unit_class[pure]], kind="stable")]] = np.arange(len(pure)) % FOLDS

    sizes = np.bincount(units, weights, count)
    loads = sorted(zip(np.bincount(fold[pure], sizes[pure], FOLDS).tolist(), range(FOLDS), strict=True))
    for unit in sorted(np.flatnonzero(mixed).tolist(), key=lambda unit: -sizes[unit]):
        load, fold[unit] = loads[0]
        heapq.heapreplace(loads, (load + sizes[unit], int(fold[unit])))
    return fold


def sample_shares(fold_of: np.ndarray, codes: np.ndarray, keys: np.ndarray, seed: int) -> np.ndarray:
    """Rows under 0.1 are a tenth of each class in each fold, rounded up; and so on. Copies have one value."""
    copy_of = np.unique(keys, return_inverse=True)[1]
    shuffled, strata = (
        np.random.default_rng(seed).permutation(copy_of.max() + 1)[copy_of],
        codes * (FOLDS + 1) + fold_of + 1,
    )
    distinct, place_of = np.unique(strata * len(keys) + shuffled, return_inverse=True)
    sizes = np.bincount(distinct // len(keys))
    return (place_of - (sizes.cumsum() - sizes)[strata]) / sizes[strata]
