"""Sparse rows in which copies of a feature, or all the features that one row has alone, are folded into one.

Most n-grams occur in one row alone, and those within a rare word always occur together. Under an L2 penalty the weights
of such a group are multiples of one vector, so folding changes no optimum. It halves the weights of a typical text
model, and sparse solvers wait on memory. (Prefetching the next row's weights gains nothing, and skipping small steps
little.)
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import add_to, element, unpadded
from manyclass.compute.rows import mixed
from manyclass.compute.sparse import SparseRows
from manyclass.utils.arrays import frozen

_MIN_SAVING = 0.2  # of the features


class FoldedRows(NamedTuple):
    """Folded rows. Feature j's weight is `multiples[j]` times that of folded feature `places[j]`, if any was folded."""

    rows: SparseRows
    n_features: int
    places: np.ndarray | None = None
    multiples: np.ndarray | None = None

    def unfold(self, weights: np.ndarray, n_scores: int) -> np.ndarray:
        """The first `n_scores` columns, for the original features. May overwrite `weights`."""
        if self.places is None or self.multiples is None:
            return unpadded(weights, n_scores)
        whole = np.empty((len(self.places), n_scores), np.float32)
        self.unfold_into(whole, 0, weights)
        return whole

    def unfold_into(self, whole: np.ndarray, first: int, weights: np.ndarray) -> None:
        """Write the original features' weights to the columns of `whole` from `first` on, as far as there are any."""
        count = min(weights.shape[1], whole.shape[1] - first)
        if self.places is None or self.multiples is None:
            whole[:, first : first + count] = weights[:, :count]
        else:
            _spread(weights, self.places, self.multiples, whole, first, count)


class _Plan(NamedTuple):
    """How each original feature folds. Of a group of copies only the first has a factor; a lone feature has none."""

    is_lone: np.ndarray
    factors: np.ndarray
    places: np.ndarray
    multiples: np.ndarray


def folded_rows(rows: SparseRows, n_features: int) -> FoldedRows:
    """Fold the rows, unless that would save few features."""
    counts, n_rows = np.zeros((n_features, 2), np.uint64), len(rows.offsets) - 1
    _count_entries(rows, counts)
    is_lone = counts[:, 0] <= 1
    shared = np.flatnonzero(~is_lone)
    leaders, sizes, group_of = _groups(counts[shared, 1])
    if len(leaders) + min(n_rows, (n_features - len(shared)) // 2) > (1 - _MIN_SAVING) * n_features:
        return FoldedRows(rows, n_features)
    plan = _Plan(is_lone, *(np.zeros(n_features, dtype) for dtype in (np.float32, np.int32, np.float32)))
    plan.factors[shared[leaders]] = np.sqrt(sizes)
    plan.places[shared], plan.multiples[shared] = group_of, sizes[group_of] ** -0.5
    capacity = int(counts[shared[leaders], 0].sum()) + n_rows + 1
    offsets = np.zeros(n_rows + 1, np.int64)
    columns, values = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    width = _fold(rows, plan, len(leaders), SparseRows(offsets, columns, values))
    folded = SparseRows(frozen(offsets, np.int64), frozen(columns, np.int32), frozen(values, np.float32))
    return FoldedRows(folded, max(width, 1), plan.places, plan.multiples)


def _groups(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's first member and size, in the members' order; and each member's group. `np.unique` would take a
    stable sort for the first members, which is several times slower."""
    order = np.argsort(keys)
    is_new = np.ones(len(keys), bool)
    is_new[1:] = np.diff(keys[order]) != 0
    starts, leader_of = np.flatnonzero(is_new), np.empty(len(keys), np.intp)
    leader_of[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(keys)))
    is_leader = leader_of == np.arange(len(keys))
    group_of = (np.cumsum(is_leader) - 1)[leader_of]
    return np.flatnonzero(is_leader), np.bincount(group_of), group_of


@compiled
def _count_entries(rows: SparseRows, counts: np.ndarray) -> None:
    """Count each feature's entries, and sum a 64-bit hash that is equal for its copies."""
    for row in range(len(rows.offsets) - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            where, bits = 2 * element(rows.columns, at), np.float32(element(rows.values, at)).view(np.uint32)
            add_to(counts, where, np.uint64(1))
            add_to(counts, where + 1, mixed(np.uint64(row + 1) << np.uint64(32) | np.uint64(bits)))


@compiled
def _fold(rows: SparseRows, plan: _Plan, width: int, folded: SparseRows) -> int:
    """Write the `folded` rows, each with a new feature for its lone ones. Returns the number of features."""
    filled = 0
    for row in range(len(rows.offsets) - 1):
        start, stop, squares = rows.offsets[row], rows.offsets[row + 1], 0.0
        for at in range(start, stop):
            column, value = np.uint32(element(rows.columns, at)), element(rows.values, at)
            folded.columns[np.uint64(filled)] = plan.places[column]
            folded.values[np.uint64(filled)] = plan.factors[column] * value
            filled += plan.factors[column] > 0
            squares += plan.is_lone[column] * np.float64(value) ** 2
        if squares > 0:
            length = np.sqrt(squares)
            for at in range(start, stop):
                column = np.uint32(element(rows.columns, at))
                if plan.is_lone[column]:
                    plan.places[column], plan.multiples[column] = width, element(rows.values, at) / length
            folded.columns[filled], folded.values[filled] = width, length
            filled, width = filled + 1, width + 1
        folded.offsets[row + 1] = filled
    return width


@compiled
def _spread(
    weights: np.ndarray, places: np.ndarray, multiples: np.ndarray, whole: np.ndarray, first: int, count: int
) -> None:
    for feature in range(len(whole)):
        source, multiple, own = weights[places[feature]], multiples[feature], whole[feature, first : first + count]
        for k in range(len(own)):
            own[k] = multiple * source[k]
