"""Histograms of nodes whose rows lie in parts: each part adds its own, and the grower's search reads the sums.

A part keeps nothing from one request to the next. It finds a node's rows by replaying the splits that lead there.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lanes import HALF, aligned_zeros, element, load_half, put, store_half
from manyclass.compute.trees import COLUMN, LEAF, LOW, SPAN
from manyclass.solvers.ensemble.grower import (
    START,
    STOP,
    UNLIMITED,
    Columns,
    Limits,
    partition,
    search_node,
    search_scratch,
)
from manyclass.solvers.ensemble.histogram import GROUP, MASS, SLOTS, SLOTS_STRIDE, fill_histograms
from manyclass.solvers.ensemble.sampling import Sample

_Arrays = tuple[np.ndarray, ...]
_EVERY_BIN = np.ones(GROUP, np.int64)  # the row of `SLOTS` that gives each bin a slot


class Request(NamedTuple):
    """Node i is leaf `leaves[i]` of a tree with these `splits`, and wants the histograms of `columns[i]`."""

    splits: np.ndarray
    leaves: np.ndarray
    columns: np.ndarray


def histogram_bytes(n_columns: int) -> int:
    """Of one node."""
    return -(-n_columns // GROUP) * GROUP * SLOTS_STRIDE * 4


class NodeSums:
    """The answer to a request: each node's histograms, its number of rows, and its lowest and highest label."""

    def __init__(self, request: Request) -> None:
        n_nodes, n_columns = request.columns.shape
        self.histograms = aligned_zeros(n_nodes, histogram_bytes(n_columns) // 4)
        self.tallies = np.tile(np.array([0, UNLIMITED, -1], np.int64), (n_nodes, 1))

    def add(self, request: Request, sample: Sample) -> None:
        """Add the rows of one part."""
        rows, leaves = leaves_of(sample.cells, request.splits)
        columns = np.pad(request.columns, ((0, 0), (0, -request.columns.shape[1] % GROUP)))
        own = sample.cells, sample.sketches, sample.labels
        _add_rows(own, rows, leaves[request.leaves], columns, _EVERY_BIN, self.histograms, self.tallies)

    def joined(self, other: "NodeSums") -> "NodeSums":
        self.histograms += other.histograms
        (counts, lowest, highest), others = self.tallies.T, other.tallies.T
        self.tallies = np.column_stack(
            [counts + others[0], np.minimum(lowest, others[1]), np.maximum(highest, others[2])]
        )
        return self

    @property
    def masses(self) -> np.ndarray:
        """Each node's mass, or zero if all its rows have one label, since it is then not split."""
        return self.histograms[:, MASS:SLOTS_STRIDE:HALF].sum(axis=1) * (self.tallies[:, 1] < self.tallies[:, 2])

    def best_splits(
        self, request: Request, columns: Columns, limits: Limits, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's best split, as its COLUMN, LOW and SPAN; and its gain, which is 0 if there is none."""
        n_nodes, n_columns = request.columns.shape
        leaves, gains = np.zeros((n_nodes, 6), np.int32), np.zeros(n_nodes, np.float32)
        leaves[:, STOP] = self.tallies[:, 0].clip(max=UNLIMITED) * (self.masses > 2 * limits.min_mass)
        scratch = np.arange(n_columns), *search_scratch(n_columns)
        scratch[-1][0] = seed
        sums = self.histograms, columns.n_bins[request.columns], columns.is_categorical[request.columns]
        _search_sums(sums, np.zeros((0, 0), np.uint8), leaves, scratch, limits._replace(max_features=n_columns), gains)
        leaves[:, COLUMN] = request.columns[np.arange(n_nodes), leaves[:, COLUMN]]
        return leaves[:, [COLUMN, LOW, SPAN]], gains


def leaves_of(cells: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `rows` and `leaves` that a `Grower` would have, had it made these splits of these rows."""
    rows, leaves = np.arange(len(cells), dtype=np.int32), np.zeros((len(splits) + 1, 6), np.int32)
    leaves[0, STOP] = len(cells)
    _replay(cells, splits, rows, np.empty_like(rows), leaves)
    return rows, leaves


@compiled
def _replay(cells: np.ndarray, splits: np.ndarray, rows: np.ndarray, spare: np.ndarray, leaves: np.ndarray) -> None:
    for at in range(len(splits)):
        own = leaves[splits[at, LEAF]]
        own[COLUMN], own[LOW], own[SPAN] = splits[at, COLUMN], splits[at, LOW], splits[at, SPAN]
        middle = partition(cells, rows, spare, own)
        leaves[at + 1, START], leaves[at + 1, STOP], own[STOP] = middle, own[STOP], middle


@compiled
def _add_rows(
    sample: _Arrays,
    rows: np.ndarray,
    leaves: np.ndarray,
    columns: np.ndarray,
    grids: np.ndarray,
    histograms: np.ndarray,
    tallies: np.ndarray,
) -> None:
    cells, sketches, labels = sample
    for node in range(len(leaves)):
        start, stop, tally = as_int(leaves[node, START]), as_int(leaves[node, STOP]), tallies[node]
        for first in range(0, columns.shape[1], GROUP):
            own = histograms[node][first * SLOTS_STRIDE :]
            fill_histograms(own, cells, sketches, rows, start, stop, columns[node][first:], grids, as_int(0))
        tally[0] += stop - start
        for at in range(start, stop):
            if tally[1] < tally[2]:  # two labels are enough
                break
            label = element(labels, element(rows, at))
            tally[1], tally[2] = min(tally[1], label), max(tally[2], label)


@inline
def _fill_from_sums(
    histograms: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    columns: np.ndarray,
    grids: np.ndarray,
    twin: int,
) -> None:
    """In place of `fill_histograms`: merge the bins of a node's `sums` into slots."""
    for place in range(GROUP):
        for own in range(256):
            at = place * SLOTS_STRIDE + element(SLOTS, grids[place] * 256 + own)
            store_half(
                histograms, at, load_half(histograms, at) + load_half(sums, columns[place] * SLOTS_STRIDE + own * HALF)
            )


@compiled
def _search_sums(
    sums: _Arrays, no_cells: np.ndarray, leaves: np.ndarray, scratch: _Arrays, limits: Limits, gains: np.ndarray
) -> None:
    """Search each node that has rows. Only a forest's search would read cells or rows, so none are given."""
    histograms, n_bins, is_categorical = sums
    for node in range(len(leaves)):
        if leaves[node, STOP]:
            own, no_rows = (no_cells, histograms[node], gains, n_bins[node], is_categorical[node]), leaves[node][:0]
            put(
                gains,
                node,
                search_node(_fill_from_sums, own, no_rows, leaves[node], node, as_int(UNLIMITED), scratch, limits),
            )
