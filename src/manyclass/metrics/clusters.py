"""Classes clustered by their confusion (Godbole 2002).

A class is its normalised row of the confusion matrix. Ward's method joins classes by the L1 distance between those.
The paper cuts the tree where the distance jumps, but a good model leaves nearly all distances close to 2, and no jump.
So the groups are the branches that hold the most mistakes, beyond what they would if those fell on all classes alike.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # which imports each of its parts on first use
import scipy.sparse as sp

_BLOCK = 1000  # the most classes whose distances are held at once
_MAX_RIVALS = 100  # among thousands, chance would be so slight that any one mistake joined two groups
_MAX_ORDERED = 300  # the best order of the leaves takes cubic time


@dataclass(frozen=True)
class Clusters:
    """Classes in `groups`, which lie end to end in `order`. A class that is seldom confused stands alone.

    `linkage` is the dendrogram in SciPy's form, whose leaf i is class i of the matrix.
    """

    order: list[Any]
    groups: list[list[Any]]
    linkage: np.ndarray


def cluster(counts: sp.csr_array) -> tuple[np.ndarray, list[np.ndarray]]:
    """The linkage tree of a confusion matrix, and its groups in the order of its leaves."""
    if counts.shape[0] == 1:
        return np.zeros((0, 4)), [np.zeros(1, np.intp)]
    totals = counts.sum(axis=1)
    # A class without rows gets a 1 on the diagonal, which puts it near the classes that are predicted as it.
    rates = sp.csr_array(sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ counts)
    rates = rates + sp.diags_array((totals == 0).astype(np.float64))
    links = sp.triu(rates + rates.T, 1, format="coo")
    tree = _joined([(block, _ward(rates[block])) for block in _blocks(links)], len(totals))
    return tree, _best_branches(tree, links)


def _blocks(links: sp.coo_array) -> list[np.ndarray]:
    """Partition the classes into blocks of up to `_BLOCK`, to cluster separately, joining the strongest links first."""
    n_classes = links.shape[0]
    if n_classes <= _BLOCK:
        return [np.arange(n_classes)]
    sets = scipy.cluster.hierarchy.DisjointSet(range(n_classes))
    order = np.argsort(-links.data, kind="stable")[: 10 * n_classes]
    for first, second in zip(links.row[order].tolist(), links.col[order].tolist(), strict=True):
        if sets.subset_size(first) + sets.subset_size(second) <= _BLOCK:
            sets.merge(first, second)
    blocks: list[list[int]] = [[]]
    for members in sorted(sets.subsets(), key=len, reverse=True):
        if len(blocks[-1]) + len(members) > _BLOCK:
            blocks.append([])
        blocks[-1] += sorted(members)
    return [np.array(block) for block in blocks]


def _ward(rates: sp.csr_array) -> np.ndarray:
    """Ward's linkage on the L1 distances between the rows."""
    if rates.shape[0] == 1:
        return np.zeros((0, 4))
    rows = sp.csr_array((rates.data, rates.indices.astype(np.int32), rates.indptr.astype(np.int32)), rates.shape)
    from sklearn.metrics.pairwise import manhattan_distances  # slow to import

    distances = scipy.spatial.distance.squareform(manhattan_distances(rows), checks=False)
    tree = scipy.cluster.hierarchy.linkage(distances, "ward")
    return scipy.cluster.hierarchy.optimal_leaf_ordering(tree, distances) if rates.shape[0] <= _MAX_ORDERED else tree


def _joined(forest: list[tuple[np.ndarray, np.ndarray]], n_classes: int) -> np.ndarray:
    """The blocks' trees as one, with their roots joined at the top."""
    merges, roots, n_nodes = [], [], n_classes
    for leaves, tree in forest:
        nodes = np.r_[leaves, n_nodes + np.arange(len(tree))]
        merges.append(np.column_stack([nodes[tree[:, :2].astype(np.intp)], tree[:, 2:]]))
        roots.append((nodes[-1], len(leaves)))
        n_nodes += len(tree)
    top = max(tree[:, 2].max(initial=2) for _, tree in forest)
    root, size = roots[0]
    for other, count in roots[1:]:
        merges.append(np.array([[root, other, top, size + count]]))
        root, size, n_nodes = n_nodes, size + count, n_nodes + 1
    whole = np.vstack(merges)
    rising = np.argsort(whole[:, 2], kind="stable")
    whole[:, :2] = np.r_[np.arange(n_classes), n_classes + np.argsort(rising)][whole[:, :2].astype(np.intp)]
    return whole[rising]


def _best_branches(tree: np.ndarray, links: sp.coo_array) -> list[np.ndarray]:
    """Cut the tree into the branches that hold the most mistakes beyond chance, by dynamic programming."""
    n_classes = links.shape[0]
    children = tree[:, :2].astype(np.intp).tolist()
    total = links.sum() or 1
    order, sizes = scipy.cluster.hierarchy.leaves_list(tree), np.r_[np.ones(n_classes), tree[:, 3]].astype(np.intp)
    starts = np.r_[np.argsort(order), np.zeros(len(tree), np.intp)]
    split_at = np.empty(n_classes - 1, np.intp)  # the node that parts each leaf from the next
    for node, (left, right) in enumerate(children, n_classes):
        starts[node], split_at[starts[right] - 1] = starts[left], node
    meetings = _range_maxima(split_at, *np.sort([starts[links.row], starts[links.col]], axis=0))
    inside = np.bincount(meetings, links.data / total, len(sizes))
    ends = np.bincount(np.r_[links.row, links.col], np.tile(links.data, 2) / (2 * total), len(sizes))
    best, is_whole = np.zeros(len(sizes)), np.ones(len(sizes), bool)
    rivals = min(n_classes - 1, _MAX_RIVALS)
    for node, (left, right) in enumerate(children, n_classes):
        inside[node], ends[node] = inside[node] + inside[left] + inside[right], ends[left] + ends[right]
        together, apart = inside[node] - ends[node] * (sizes[node] - 1) / rivals, best[left] + best[right]
        is_whole[node], best[node] = together > apart + 1e-12, max(together, apart)
    groups, waiting = [], [len(sizes) - 1]
    while waiting:
        if is_whole[node := waiting.pop()]:
            groups.append(order[starts[node] : starts[node] + sizes[node]])
        else:
            waiting += reversed(children[node - n_classes])
    return groups


def _range_maxima(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The maximum of each `values[start:stop]`, from the two runs of a power of two that cover it."""
    maxima, run = np.zeros(len(starts), np.intp), 1
    while (rows := np.flatnonzero(stops - starts >= run)).size:
        maxima[rows] = np.maximum(values[starts[rows]], values[stops[rows] - run])
        values, run = np.maximum(values[:-run], values[run:]), 2 * run
    return maxima
