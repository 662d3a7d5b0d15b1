"""The nodes of a decision tree, and the compiled passes over them: descent, smoothing and pruning."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled


class Nodes(NamedTuple):
    """A tree's nodes in preorder, so a node's left child comes next. A leaf has `right` 0.

    A number goes left up to `threshold`. A category goes left if it is in the node's part of `listed`, which is sorted.
    """

    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    right: np.ndarray
    listed_starts: np.ndarray
    listed: np.ndarray


@compiled
def descend_tree(nodes: Nodes, is_category: np.ndarray, rows: np.ndarray, leaves: np.ndarray) -> None:
    """Write the leaf that each row reaches to `leaves`."""
    for row in range(len(rows)):
        node = 0
        while nodes.right[node]:
            value = rows[row, nodes.feature[node]]
            goes_left = value <= nodes.threshold[node]
            if value != value:
                goes_left = nodes.missing_left[node]
            elif is_category[nodes.feature[node]]:
                low, high = nodes.listed_starts[node], nodes.listed_starts[node + 1]
                while high - low > 1:
                    middle = (low + high) >> 1
                    low, high = (middle, high) if nodes.listed[middle] <= value else (low, middle)
                goes_left = low < high and nodes.listed[low] == value
            node = node + 1 if goes_left else nodes.right[node]
        leaves[row] = node


@compiled
def smoothed_fractions(
    nodes: np.ndarray,
    parents: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
    borrowed: float,
    proba: np.ndarray,
) -> None:
    """Add each node's class fractions to `proba`, with `borrowed` rows of its parent's smoothed ones mixed in."""
    for row in range(len(nodes)):
        node, left = nodes[row], 1.0
        while node >= 0 and left > 1e-20:
            whole = weights[node] + (borrowed if node else 0.0)
            for at in range(offsets[node], offsets[node + 1]):
                proba[row, classes[at]] += left * counts[at] / whole
            node, left = parents[node], left * borrowed / whole


@compiled
def prune_nodes(right: np.ndarray, costs: np.ndarray, stand_ins: np.ndarray) -> None:
    """Point each pruned node's `stand_ins` at its new leaf. `costs`, each node's as a leaf, are overwritten."""
    for node in range(len(right) - 1, -1, -1):
        if right[node]:
            split = costs[node + 1] + costs[right[node]]
            if costs[node] <= split * (1 + 1e-12):
                stand_ins[node + 1] = stand_ins[right[node]] = node
            costs[node] = min(costs[node], split)
    for node in range(len(right)):
        if right[node] and stand_ins[node] != node:
            stand_ins[node + 1] = stand_ins[right[node]] = stand_ins[node]
