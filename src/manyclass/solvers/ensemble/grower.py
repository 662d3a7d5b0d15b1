"""Growing one tree on the sketches of a sample of rows, for boosting and for forests.

The splits have the form that `compute.trees` describes. Each node looks for its own among a few random columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_float32, as_int, compiled, inline, keep_apart
from manyclass.compute.lanes import HALF, aligned_zeros, element, prefetch, put
from manyclass.compute.trees import COLUMN, LEAF, LOW, SPAN
from manyclass.solvers.ensemble import histogram
from manyclass.solvers.ensemble.histogram import GROUP, MASS, MAX_SHIFT, SLOTS, SLOTS_STRIDE, TWIN, fill_histograms
from manyclass.solvers.ensemble.sampling import AHEAD, CACHED_ROWS, Sample, random_below
from manyclass.solvers.ensemble.splitting import SIDES_SIZE, best_side, bins_of_side, list_sides, random_side

_Arrays = tuple[np.ndarray, ...]

START, STOP, DEPTH = 0, 4, 5  # of a leaf, beside the COLUMN, LOW and SPAN of its best split
UNLIMITED = 2**31 - 1
_MIN_GAIN = 1e-6  # for each unit of mass; less is rounding
_SEARCHED_ROWS = 2048  # in a sampled node, at least
LIGHT = 8  # times the least mass
_MIN_SLOTS = 16  # one vector of candidates
_MANY_ROWS = 256  # in a node, from which twin histograms pay, and finding the range of its bins does not


class Limits(NamedTuple):
    """What bounds a tree, and the search at each of its nodes.

    Each child needs `min_mass`, and the mass of `min_rows` average rows. A node searches `max_features` columns, with
    a slot for every `rows_per_slot` rows. If it `samples_nodes`, the largest are searched on only some of their rows.
    Without `max_leaves`, leaves are split in turn; with it, the one that gains most comes first.
    """

    max_leaves: int
    max_depth: int
    max_features: int
    min_rows: int
    min_mass: float = 0.0
    ridge: float = 0.0
    samples_nodes: bool = False
    rows_per_slot: int = 1
    has_random_thresholds: bool = False


class Columns(NamedTuple):
    """Column j has the bins from 0 to `n_bins[j]`."""

    n_bins: np.ndarray
    is_categorical: np.ndarray


class BinnedRows(NamedTuple):
    """The rows to fit to. `cells` are `padded_cells`."""

    cells: np.ndarray
    n_bins: np.ndarray
    is_categorical: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_classes: int

    @property
    def columns(self) -> Columns:
        return Columns(self.n_bins, self.is_categorical)


def search_scratch(n_features: int) -> _Arrays:
    """What `search_node` needs after its pool of columns. The last array is the state of its random numbers."""
    floats = aligned_zeros(2 * TWIN), aligned_zeros(SIDES_SIZE), aligned_zeros(HALF)
    return *floats, np.full(n_features, -1, np.int64), np.zeros((4, GROUP), np.int64), np.zeros(1, np.uint64)


class Grower:
    """The scratch space of one thread: draw its `sample`, write the sketches, and `grow` a tree.

    Leaf j then has the places `rows[leaves[j, START]:leaves[j, STOP]]` in the sample.
    """

    def __init__(self, sample: Sample, columns: Columns, limits: Limits) -> None:
        self.sample, self.columns, self.limits = sample, columns, limits
        self.rows, self._spare = np.zeros((2, len(sample.labels)), np.int32)
        max_leaves = max(min(limits.max_leaves, len(sample.labels)), 1)
        self.leaves, self._splits = np.zeros((max_leaves, 6), np.int32), np.zeros((max_leaves, 4), np.int32)
        self._gains, self._scratch = np.zeros((2, max_leaves), np.float32), search_scratch(len(columns.n_bins))

    def grow(
        self, n_drawn: int, pool: np.ndarray, seed: int, max_leaves: int = UNLIMITED
    ) -> tuple[np.ndarray, np.ndarray]:
        """The splits of a tree, and their gains. Columns are drawn from `pool`, where one may stand several times."""
        sample = self.sample.cells, self.sample.sketches, self.sample.labels, *self.columns
        tree = self.rows, self._spare, self.leaves[:max_leaves], self._splits, self._gains
        count = _grow(sample, tree, (pool.copy(), *self._scratch), self.limits, n_drawn, seed)
        return self._splits[:count].copy(), self._gains[1, :count].copy()


@compiled
def _grow(sample: _Arrays, tree: _Arrays, scratch: _Arrays, limits: Limits, n_rows: int, seed: int) -> int:
    """Grow a tree, and return its number of splits. `gains` has what each leaf could gain, and what each split did."""
    (cells, sketches, labels), (rows, spare, leaves, splits, gains) = sample[:3], tree
    tried_by, state = scratch[4], scratch[6]
    state[0] = seed
    for at in range(n_rows):
        put(rows, at, at)
    for at in range(len(tried_by)):
        put(tried_by, at, -1)
    leaves[0, START], leaves[0, STOP], leaves[0, DEPTH] = 0, n_rows, 0
    n_splits, leaf, first_open = 0, 0, 0
    max_rows = max(_SEARCHED_ROWS, n_rows // 4) if limits.samples_nodes else n_rows
    while n_splits + 1 < len(leaves):
        for side in range(1 + (n_splits > 0)):
            child, node, gain = n_splits if side else leaf, 2 * n_splits + side, 0.0
            if _may_split(labels, sketches, rows, leaves[child], limits):
                gain = search_node(fill_histograms, sample, rows, leaves[child], node, max_rows, scratch, limits)
            put(gains, child, gain)
        while first_open <= n_splits and element(gains, first_open) == 0:
            first_open += 1
        if first_open > n_splits:
            break
        leaf, best = first_open, element(gains, first_open)
        for other in range(first_open + 1, n_splits + 1 if limits.max_leaves < UNLIMITED else 0):
            if element(gains, other) > best:
                leaf, best = other, element(gains, other)
        own, split, gains[1, n_splits] = leaves[leaf], splits[n_splits], best
        split[LEAF], split[COLUMN], split[LOW], split[SPAN] = leaf, own[COLUMN], own[LOW], own[SPAN]
        n_splits += 1
        middle, own[DEPTH] = partition(cells, rows, spare, own), own[DEPTH] + 1
        leaves[n_splits, START], leaves[n_splits, STOP], leaves[n_splits, DEPTH] = middle, own[STOP], own[DEPTH]
        own[STOP] = middle
    return n_splits


@inline
def _may_split(labels: np.ndarray, sketches: np.ndarray, rows: np.ndarray, leaf: np.ndarray, limits: Limits) -> bool:
    """Whether the leaf is shallow enough, and has several classes and the mass for two children."""
    first, mass, is_mixed = element(labels, element(rows, leaf[START])), 0.0, False
    for at in range(as_int(leaf[START]), as_int(leaf[STOP]) if leaf[DEPTH] < limits.max_depth else 0):
        row = element(rows, at)
        mass, is_mixed = mass + element(sketches, row * HALF + MASS), is_mixed | (element(labels, row) != first)
        if is_mixed & (mass > 2 * limits.min_mass):
            return True
    return False


@inline
def partition(cells: np.ndarray, rows: np.ndarray, spare: np.ndarray, leaf: np.ndarray) -> int:
    """Put the leaf's rows that stay before those that leave, in their order. Returns where those begin."""
    keep_apart()
    column, low, span, stride = as_int(leaf[COLUMN]), as_int(leaf[LOW]), as_int(leaf[SPAN]), cells.shape[1]
    middle, stop, n_moved = as_int(leaf[START]), as_int(leaf[STOP]), as_int(0)
    for at in range(middle, stop):
        if len(cells) > CACHED_ROWS:
            prefetch(cells, element(rows, min(at + AHEAD, stop - 1)) * stride + column)
        row = element(rows, at)
        stays = element(cells, row * stride + column) - low & 255 <= span
        put(rows, middle, row)
        put(spare, n_moved, row)
        middle, n_moved = middle + stays, n_moved + 1 - stays
    for at in range(n_moved):
        put(rows, middle + at, element(spare, at))
    return middle


@inline
def search_node(
    fill: Callable[..., None],
    sample: _Arrays,
    rows: np.ndarray,
    leaf: np.ndarray,
    node: int,
    max_rows: int,
    scratch: _Arrays,
    limits: Limits,
) -> float:
    """Write the best split of some random columns to `leaf`, and return its gain. `fill` makes their histograms.

    More columns are tried until one can be split, unless the node's small mass is the likely cause. The gain is then 0.
    """
    cells, sketches, _, n_bins, is_categorical = sample
    pool, histograms, sides, mean, tried_by, group, state = scratch
    columns, grids, firsts, counts = group[0], group[1], group[2], group[3]
    start, n_rows = as_int(leaf[START]), as_int(leaf[STOP] - leaf[START])
    stop = start + min(n_rows, max_rows)  # the rows are in random order
    max_slots, twin = max((stop - start) // limits.rows_per_slot, _MIN_SLOTS), TWIN * (n_rows >= _MANY_ROWS)
    # Where few rows are left, slots that span the whole column might not tell them apart.
    needs_range = limits.min_mass == 0 and not twin
    n_drawn, n_tried, best = 0, 0, 0.0
    while n_tried < len(n_bins) and (n_tried < limits.max_features or best == 0):
        n_chosen = min(GROUP, (limits.max_features if n_tried < limits.max_features else len(n_bins)) - n_tried)
        for place in range(n_chosen):
            while True:
                at = n_drawn + random_below(state, len(pool) - n_drawn)
                column = columns[place] = element(pool, at)
                put(pool, at, element(pool, n_drawn))
                put(pool, n_drawn, column)
                n_drawn += 1
                if element(tried_by, column) != node:
                    break
            put(tried_by, column, node)
            low, high, shift = as_int(1), as_int(element(n_bins, column)), 0
            if needs_range and high > _MIN_SLOTS:
                low, high = histogram.bin_range(cells, rows, start, stop, column)
            while high - low >> shift >= max_slots - (shift > 0) and not is_categorical[column]:
                shift += 1
            width = 1 << min(shift, MAX_SHIFT)
            grid = grids[place] = width + random_below(state, width)
            firsts[place] = element(SLOTS, grid * 256 + low) // HALF
            counts[place] = element(SLOTS, grid * 256 + high) // HALF + 1 - firsts[place]
        for place in range(n_chosen, GROUP):  # these are filled with the others, all into one slot
            columns[place], grids[place] = columns[0], 0
        fill(histograms, cells, sketches, rows, start, stop, columns, grids, twin)
        for place in range(n_chosen, GROUP):
            histogram.take_slot(histograms, place * SLOTS_STRIDE, twin)
        n_tried += n_chosen
        mass = min_mass = as_float32(0)
        for place in range(n_chosen):
            first, count, is_category = firsts[place], counts[place], is_categorical[columns[place]]
            n_sides, mass = list_sides(histograms, place * SLOTS_STRIDE, twin, first, count, is_category, sides, mean)
            min_fraction = (limits.min_rows - 0.5) / (stop - start) if limits.min_rows > 1 else 1e-6
            min_mass, at = as_float32(max(limits.min_mass, min_fraction * mass)), as_int(0)
            if limits.has_random_thresholds:
                at = random_side(sides, n_sides, count, mass, state)
                n_sides = at + 1
            gain, at = best_side(sides, at, n_sides, mean, mass, as_float32(limits.ridge), min_mass)
            if gain > max(best, _MIN_GAIN * mass):
                best, leaf[COLUMN] = float(gain), columns[place]
                leaf[LOW], leaf[SPAN] = bins_of_side(sides, at, first, count, grids[place], is_category, mass)
        if mass <= 2 * min_mass or (n_tried >= limits.max_features and mass < LIGHT * min_mass):
            break
    return best * n_rows / (stop - start)
