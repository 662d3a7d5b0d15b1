"""Applying trees to tiles of binned rows.

A tree starts as leaf 0. Its split s parts the leaf LEAF by the bins of one COLUMN: rows from LOW to LOW + SPAN stay,
and the others form leaf s + 1. That gives thresholds, with missing values on either side, and single categories.

A small tree is replayed: each split in turn relabels a whole tile of rows, with a few vector instructions and no
branch. A large one is walked, a level at a time, by the rows that have not reached a leaf. So is any, by few rows.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from manyclass.compute import lanes
from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lanes import HALF, TILE, WIDTH, add_to, element, load, load_half, put, store, store_half
from manyclass.compute.sparse import Matrix

LEAF, COLUMN, LOW, SPAN = range(4)  # the fields of a split
MAX_REPLAYED = 255  # splits, since a leaf's number must fit a byte
_FEW_ROWS = 8

_Arrays = tuple[np.ndarray, ...]


def score_stride(n_classes: int) -> int:
    """The width of a row of scores or of leaf values, in whole vectors."""
    return HALF if n_classes <= HALF else lanes.padded(n_classes)


def tree_scratch() -> _Arrays:
    return np.empty(TILE, np.uint8), np.empty(2 * TILE, np.int32)


class Tree(NamedTuple):
    """One tree. `gains` has an entry for each split. `values`, dense or CSR, and `weights` have one for each leaf."""

    splits: np.ndarray
    gains: np.ndarray
    values: Matrix
    weights: np.ndarray


class JoinedTrees:
    """Trees end to end. Tree t has the `splits` from `starts[t]`, and the rows of `values` from `starts[t] + t`.

    Dense values are as wide as `score_stride` says.
    """

    def __init__(self, splits: np.ndarray, starts: np.ndarray, values: Matrix) -> None:
        self.children = np.empty((len(splits), 2), np.int32)
        self.links = splits, self.children, starts
        _link_children(splits, starts, self.children, np.empty(len(splits) + 1, np.int32))
        if isinstance(values, np.ndarray):
            self.values = values.reshape(-1), np.zeros(0, np.int64), np.zeros(0, np.int32)
        else:
            self.values = values.data, values.indptr.astype(np.int64), values.indices.astype(np.int32, copy=False)

    @classmethod
    def of(cls, trees: list[Tree]) -> "JoinedTrees":
        """Join trees that have dense values."""
        if len(trees) == 1:
            return cls(trees[0].splits, np.array([0, len(trees[0].splits)]), trees[0].values)
        starts = np.array([0, *accumulate(len(tree.splits) for tree in trees)])
        return cls(np.concatenate([own.splits for own in trees]), starts, np.concatenate([own.values for own in trees]))

    def add_to(self, scores: np.ndarray, tiles: np.ndarray) -> None:
        """Add to each row of `scores` the values of the leaves that it reaches."""
        add_trees(tiles, self.links, self.values, scores, tree_scratch())

    def credits(self, tiles: np.ndarray, n_rows: int, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How the splits on each column change each row's expected value, (n_samples, n_features).

        `values` and `weights` have one number for each leaf. A row's credits add up to its leaves' values, less the
        trees' weighted means.
        """
        out, leaves = np.zeros((n_rows, tiles.shape[1])), (values.astype(np.float64), weights.astype(np.float64))
        _credit_columns(tiles, self.links, leaves, np.empty(self.links[1].shape), out)
        return out


@compiled
def _link_children(splits: np.ndarray, starts: np.ndarray, children: np.ndarray, latest: np.ndarray) -> None:
    """Write where each split sends the rows that stay and those that leave: to a later split, or to `~leaf`."""
    for tree in range(len(starts) - 1):
        first = starts[tree]
        for leaf in range(starts[tree + 1] - first + 1):
            latest[leaf] = ~leaf
        for split in range(starts[tree + 1] - 1, first - 1, -1):
            leaf = splits[split, LEAF]
            children[split, 0], children[split, 1] = latest[leaf], latest[split - first + 1]
            latest[leaf] = split


@inline
def _next_node(splits: np.ndarray, children: np.ndarray, split: int, tile: np.ndarray, row: int) -> int:
    found = element(tile, element(splits, 4 * split + COLUMN) * TILE + row)
    leaves = found - element(splits, 4 * split + LOW) & 255 > element(splits, 4 * split + SPAN)
    return element(children, 2 * split + leaves)


@inline
def _find_leaves(tile: np.ndarray, n_rows: int, links: _Arrays, tree: int, scratch: _Arrays) -> None:
    """Write the leaf that each row of a tile reaches in one tree to the second array of `scratch`."""
    (splits, children, starts), (labels, nodes) = links, scratch
    first, last = starts[tree], starts[tree + 1]
    if last - first <= (MAX_REPLAYED if n_rows > _FEW_ROWS else 0):
        for row in range(TILE):
            put(labels, row, 0)
        for split in range(first, last):
            leaf, low = as_int(element(splits, 4 * split + LEAF)), as_int(element(splits, 4 * split + LOW))
            rule = leaf, split - first + 1, low, as_int(element(splits, 4 * split + SPAN))
            lanes.relabel(labels, tile, element(splits, 4 * split + COLUMN) * TILE, rule)
        for row in range(TILE):
            put(nodes, row, element(labels, row))
        return
    for row in range(n_rows):
        put(nodes, row, first)
        put(nodes, TILE + row, row)
    n_walking = n_rows
    while n_walking:
        n_left = 0
        for at in range(n_walking):
            row = as_int(element(nodes, TILE + at))
            node = _next_node(splits, children, as_int(element(nodes, row)), tile, row)
            put(nodes, row, node)
            put(nodes, TILE + n_left, row)
            n_left += node >= 0
        n_walking = n_left
    for row in range(n_rows):
        put(nodes, row, ~element(nodes, row))


@compiled
def add_trees(tiles: np.ndarray, links: _Arrays, leaves: _Arrays, scores: np.ndarray, scratch: _Arrays) -> None:
    """Add the leaves' values to `scores`. They are CSR; or without offsets, rows as wide as the scores."""
    (values, offsets, classes), starts, nodes, stride = leaves, links[2], scratch[1], scores.shape[1]
    for tile in range(len(tiles)):
        n_rows, own = min(TILE, len(scores) - tile * TILE), scores[tile * TILE :]
        for tree in range(len(starts) - 1):
            _find_leaves(tiles[tile], n_rows, links, tree, scratch)
            first_leaf = starts[tree] + tree
            if len(offsets):
                for row in range(n_rows):
                    leaf = first_leaf + element(nodes, row)
                    for at in range(element(offsets, leaf), element(offsets, leaf + 1)):
                        add_to(own, row * stride + element(classes, at), element(values, at))
            elif stride == HALF:
                for row in range(n_rows):
                    step = load_half(values, (first_leaf + element(nodes, row)) * HALF)
                    store_half(own, row * HALF, load_half(own, row * HALF) + step)
            else:
                for row in range(n_rows):
                    source = (first_leaf + element(nodes, row)) * stride
                    for k in range(0, stride, WIDTH):
                        store(own, row * stride + k, load(own, row * stride + k) + load(values, source + k))


@compiled
def _credit_columns(tiles: np.ndarray, links: _Arrays, leaves: _Arrays, changes: np.ndarray, out: np.ndarray) -> None:
    """Add up `JoinedTrees.credits` in `out`. Overwrites `leaves`. `changes` is scratch, (n_splits, 2)."""
    (splits, children, starts), (values, weights) = links, leaves
    for tree in range(len(starts) - 1):
        first, last = starts[tree], starts[tree + 1]
        for split in range(last - 1, first - 1, -1):  # undo the splits, so that leaves merge into their parents
            kept, new = first + tree + splits[split, LEAF], split + tree + 1
            weight = weights[kept] + weights[new]
            mean = (weights[kept] * values[kept] + weights[new] * values[new]) / weight
            changes[split, 0], changes[split, 1] = values[kept] - mean, values[new] - mean
            values[kept], weights[kept] = mean, weight
        for row in range(len(out) if last > first else 0):
            split = first
            while split >= 0:
                child = as_int(_next_node(splits, children, split, tiles[row // TILE], row % TILE))
                out[row, splits[split, COLUMN]] += changes[split, as_int(child == children[split, 1])]
                split = child
