"""Folds as row numbers. They depend on what the rows hold, not on their order or the names of their classes."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import mul

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.utils.arrays import in_one_fold, sorted_distinct

FOLDS = 5
NEVER_HELD_OUT, EVERY_FOLD = -1, -2
_MOSTLY_NEW = 0.8  # of the latest rows, whose groups then need no folds of their own


@dataclass(frozen=True)
class Folds:
    """The fold of each row. Rows of one of the `units` were kept together.

    `distinct` counts each fold's different rows, and `confined` lists the classes that no fold can spare. A row is also
    left out of the fit for the fold that it is `barred_from`, which may be `EVERY_FOLD`.
    """

    of_row: np.ndarray
    distinct: np.ndarray
    confined: np.ndarray
    units: np.ndarray
    barred_from: np.ndarray | None = None
    given: tuple[np.ndarray, ...] = ()  # the rows that each fold is fitted to, if the user chose the folds

    @property
    def are_given(self) -> bool:
        return bool(self.given)

    @classmethod
    def of(cls, of_row: np.ndarray, keys: np.ndarray, confined: np.ndarray, units: np.ndarray) -> "Folds":
        held = np.flatnonzero(of_row >= 0)
        copy_of = np.unique(keys[held], return_inverse=True)[1]
        return cls(of_row, _count_distinct(copy_of, of_row[held]), confined, units)

    @property
    def numbers(self) -> list[int]:
        return np.flatnonzero(self.distinct).tolist()

    def parts_copies(self, keys: np.ndarray) -> bool:
        """Whether rows with equal `keys` may lie on both sides of a fold, as they can in the user's own."""
        is_held = self.of_row >= 0
        return (
            self.are_given
            and not in_one_fold(np.unique(keys, return_inverse=True)[1], self.of_row, is_held)[is_held].all()
        )

    def held_out(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.of_row == fold)

    def fit_weights(self, fold: int, weights: np.ndarray) -> np.ndarray:
        """`weights`, with zero for the rows that the model which scores this fold must not see."""
        is_out = self.of_row == fold
        if self.given:
            is_out |= np.bincount(self.given[fold], minlength=len(weights)) == 0
        if self.barred_from is not None:
            is_out |= (self.barred_from == fold) | (self.barred_from == EVERY_FOLD)
        return np.where(is_out, 0, weights)


def row_keys(matrix: Matrix) -> np.ndarray:
    """A key for each row, equal for duplicates: a random projection, whose order survives shifting a column."""
    direction = np.random.default_rng(0).standard_normal(matrix.shape[1])
    # Not BLAS, whose rounding depends on where a row lies in the matrix.
    return matrix @ direction if sp.issparse(matrix) else np.einsum("ij,j->i", matrix, direction)


def repeat_by_chance(value_counts: Iterable[int], n_rows: int) -> bool:
    """Whether columns with so many different values allow so few different rows that new ones will be copies too.

    Holding copies out together would then test the model on values that it has never seen, which no new row has.
    """
    return all(possible <= n_rows / 5 for possible in accumulate(value_counts, mul))


def repeat_naturally(keys: np.ndarray, labels: np.ndarray, copies: np.ndarray, value_counts: Iterable[int]) -> bool:
    """Whether the `copies` of these distinct rows look like chance, and not as if they were made by oversampling.

    They do if the rows fill half of all that the columns allow. Otherwise the largest class must have its part of them,
    and either equal rows have different labels, or copies grow rarer with their number.
    """
    n_keys = len(sorted_distinct(keys))
    if sum(map(math.log, value_counts)) <= math.log(2 * n_keys):
        return True
    _, once, twice, thrice, _ = np.bincount(np.minimum(copies, 4), minlength=5) / len(copies)
    is_spread = np.mean(copies[labels == np.bincount(labels).argmax()] > 1) > (1 - once) / 2
    has_conflicts = len(keys) > 1.03 * n_keys
    return bool(is_spread and (once > 0.1 if has_conflicts else once > max(0.5, 1.5 * twice) and twice > 1.5 * thrice))


def count_copies(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How many rows each run of copies stands for: its weight if all weights are whole, or else its length."""
    totals = np.add.reduceat(weights, starts)
    return (
        (totals if (totals == np.rint(totals)).all() else np.diff(starts, append=len(weights)))
        .clip(max=2**31)
        .astype(np.intp)
    )


def stratified_folds(
    codes: np.ndarray, weights: np.ndarray, keys: np.ndarray, groups: np.ndarray | None, seed: int, n_folds: int = FOLDS
) -> Folds:
    """Stratified folds that keep together the rows of one key or group. Rows without weight are in none."""
    members = np.flatnonzero(weights)
    copy_of = np.unique(keys[members], return_inverse=True)[1]
    units = _units(copy_of, None if groups is None else groups[members])
    unit_of = len(codes) + np.arange(len(codes))
    unit_of[members] = units
    units = np.random.default_rng(seed).permutation(units.max() + 1)[units]
    fold = _deal(units, codes[members], weights[members], n_folds)

    spread = np.bincount(np.unique(codes[members] * n_folds + fold) // n_folds)
    fold[spread[codes[members]] == 1] = NEVER_HELD_OUT
    of_row = np.full(len(codes), NEVER_HELD_OUT)
    of_row[members] = fold
    return Folds(of_row, _count_distinct(copy_of, fold), np.flatnonzero(spread == 1), unit_of)


def _count_distinct(copy_of: np.ndarray, fold_of: np.ndarray) -> np.ndarray:
    """How many different rows each fold holds out."""
    n_folds = max(int(fold_of.max(initial=0)) + 1, FOLDS)
    return np.bincount(sorted_distinct((copy_of * n_folds + fold_of)[fold_of >= 0]) % n_folds, minlength=n_folds)


def _units(copy_of: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Each row's unit: copies and groups joined, unless a shared row would chain over a fold's worth of groups."""
    if groups is None:
        return copy_of
    units, apart = joined(copy_of, groups), np.unique(groups, return_inverse=True)[1]
    largest = max(np.bincount(apart).max(), np.bincount(copy_of).max())
    return apart if np.bincount(units).max() > largest + len(units) / FOLDS else units


def latest_folds(
    codes: np.ndarray, weights: np.ndarray, keys: np.ndarray, groups: np.ndarray | None, times: np.ndarray, seed: int
) -> Folds:
    """Hold out about the latest fifth of the rows. Rows of one moment go together, and one without a time stays.

    No row is scored by a model that saw its group. So where groups return, they are dealt into folds, and each fold's
    latest rows are scored from the earlier rows of the others. A class without such earlier rows stays in training.
    """
    is_timed = (weights > 0) & ~np.isnan(times)
    moments, counts = np.unique(times[is_timed], return_counts=True)
    later = counts[::-1].cumsum()[::-1] / counts.sum()
    is_late = is_timed & (times >= moments[1 + np.abs(np.log(later[1:] * FOLDS)).argmin()])
    is_new = np.bincount(codes, weights * ~is_late) == 0
    is_late &= ~is_new[codes]
    units = _units(np.unique(keys, return_inverse=True)[1], groups)
    is_held = is_late if groups is None else is_late & (np.bincount(groups, weights * ~is_late)[groups] == 0)
    if is_held.sum() >= _MOSTLY_NEW * is_late.sum():
        return Folds.of(np.where(is_held, 0, NEVER_HELD_OUT), keys, np.flatnonzero(is_new), units)
    assert groups is not None
    fold = _deal(np.random.default_rng(seed).permutation(groups.max() + 1)[groups], codes, weights)
    early = np.bincount(codes * FOLDS + fold, (weights > 0) & ~is_late, len(is_new) * FOLDS).reshape(-1, FOLDS)
    is_confined = np.count_nonzero(early, axis=1) < 2
    is_late &= ~is_confined[codes]
    folds = Folds.of(np.where(is_late, fold, NEVER_HELD_OUT), keys, np.flatnonzero(is_confined), units)
    return replace(folds, barred_from=np.where(is_late, EVERY_FOLD, np.where(is_confined[codes], NEVER_HELD_OUT, fold)))


def period_folds(codes: np.ndarray, weights: np.ndarray, times: np.ndarray) -> Folds:
    """A fold for each fifth of the rows in the order of their times. A class of one period stays in training."""
    timed = np.flatnonzero((weights > 0) & ~np.isnan(times))
    _, moment_of, counts = np.unique(times[timed], return_inverse=True, return_counts=True)
    of_row = np.full(len(codes), NEVER_HELD_OUT)
    of_row[timed] = ((counts.cumsum() - counts / 2) * FOLDS // len(timed))[moment_of]
    spread = np.bincount(np.unique((codes * (FOLDS + 1) + of_row + 1)[weights > 0]) // (FOLDS + 1))
    of_row[timed[spread[codes[timed]] == 1]] = NEVER_HELD_OUT
    rows = np.arange(len(codes))
    return Folds.of(of_row, rows, np.flatnonzero(spread == 1), rows)


def joined(copy_of: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's unit: the rows that a chain of common keys and groups links to it."""
    group_nodes = copy_of.max() + 1 + groups
    return np.unique(linked(group_nodes.max() + 1, copy_of, group_nodes)[copy_of], return_inverse=True)[1]


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The component of each of `count` nodes, given the two ends of each link."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(sp.coo_array((np.ones(len(first)), (first, second)), (count, count)))[1].astype(np.intp)


def _deal(units: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_folds: int = FOLDS) -> np.ndarray:
    """Each row's fold. A class's units go round like cards, and units of several classes then level the weights."""
    count = units.max() + 1
    unit_class, first_unit = np.zeros(count, np.intp), np.full(codes.max() + 1, count)
    unit_class[units] = codes
    mixed = np.bincount(units, codes != unit_class[units], count) > 0
    pure = np.flatnonzero(~mixed)
    np.minimum.at(first_unit, unit_class[pure], pure)
    fold = np.zeros(count, np.intp)
    fold[pure[np.argsort(first_unit[unit_class[pure]], kind="stable")]] = np.arange(len(pure)) % n_folds

    sizes = np.bincount(units, weights, count)
    loads = sorted(zip(np.bincount(fold[pure], sizes[pure], n_folds).tolist(), range(n_folds), strict=True))
    for unit in sorted(np.flatnonzero(mixed).tolist(), key=lambda unit: -sizes[unit]):
        load, fold[unit] = loads[0]
        heapq.heapreplace(loads, (load + sizes[unit], int(fold[unit])))
    return fold[units]


def sample_keys(fold_of: np.ndarray, codes: np.ndarray, keys: np.ndarray, seed: int) -> np.ndarray:
    """A sample key for each row, equal for duplicates: those under 0.1 are a tenth of each class in each fold."""
    copy_of = np.unique(keys, return_inverse=True)[1]
    shuffled = np.random.default_rng(seed).permutation(copy_of.max() + 1)[copy_of]
    strata = codes * (max(fold_of.max(), FOLDS - 1) + 2) + fold_of + 1
    distinct, place_of = np.unique(strata * len(keys) + shuffled, return_inverse=True)
    sizes = np.bincount(distinct // len(keys))
    return (place_of - (sizes.cumsum() - sizes)[strata]) / sizes[strata]
