"""Bins and trees as operators."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.sparse import Matrix, as_csr, as_dense, entry_rows
from manyclass.compute.trees import COLUMN, LOW, SPAN
from manyclass.export.graph import Tensor
from manyclass.export.operations import hstack, looked_up, product, repeated, search, where
from manyclass.models.ensemble.features import MISSING_LEVEL, Binning, TargetStatistics
from manyclass.models.ensemble.model import Trees
from manyclass.models.tree.model import Tree


def bins_of(binning: Binning, raw: Tensor) -> Tensor:
    """As `Binning.transform`."""
    raw.graph.holds(binning.n_features)
    values = hstack([raw.take(binning.columns), *(_statistics(own, raw) for own in binning.statistics)])
    return where(values.is_nan(), 0, looked_up(binning.bins, search(binning.edges, values, binning.offsets)))


def _statistics(statistics: TargetStatistics, raw: Tensor) -> Tensor:
    """As `TargetStatistics.transform`."""
    values = raw.take(statistics.columns)
    if statistics.categories is None:
        levels = (~values.equals(0)).astype(np.float64)
        return product(levels, statistics.table) / levels.sum().maximum(1).apply("Sqrt")
    at = search(statistics.categories, values := where(values.is_nan(), MISSING_LEVEL, values))
    return where(looked_up(statistics.categories, at).equals(values), looked_up(statistics.table, at.reshape(-1)), 0)


class _Nodes(NamedTuple):
    """Trees end to end, each with its root first. A row goes to the first of a node's `children` if its feature is at
    most the threshold. Children count from their tree's root, so a leaf has zeros."""

    trees: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray


def _summed_leaves(features: Tensor, nodes: _Nodes, leaves: np.ndarray, values: Matrix) -> Tensor:
    """The sum over the trees of each row's `values`, whose row i belongs to the node `leaves[i]`."""
    ids, entries = np.arange(len(nodes.trees)) - np.searchsorted(nodes.trees, nodes.trees), as_csr(values)
    owners = leaves[entry_rows(entries)]
    sums = features.astype(np.float32).apply(
        "TreeEnsembleRegressor",
        n_targets=values.shape[1],
        nodes_treeids=nodes.trees,
        nodes_nodeids=ids,
        nodes_featureids=nodes.features,
        nodes_values=nodes.thresholds.astype(np.float32),
        nodes_modes=np.where(nodes.children[:, 0], "BRANCH_LEQ", "LEAF").tolist(),
        nodes_truenodeids=nodes.children[:, 0],
        nodes_falsenodeids=nodes.children[:, 1],
        target_treeids=nodes.trees[owners],
        target_nodeids=ids[owners],
        target_ids=entries.indices,
        target_weights=entries.data.astype(np.float32),
    )
    return sums.astype(np.float64)


def ensemble_scores(trees: Trees, raw: Tensor) -> Tensor:
    """As `Trees.scores`. A split keeps a range of bins, which is a threshold on the bins counted from its start."""
    splits, sizes = trees.splits.astype(np.int64), np.diff(trees.starts)
    if not len(splits):
        return repeated(trees.baseline + as_dense(trees.values.matrix).sum(axis=0, dtype=np.float64), raw)
    starts, which = np.unique(splits[:, [COLUMN, LOW]], axis=0, return_inverse=True)
    raw.graph.holds(len(starts))
    counted = (bins_of(trees.binning, raw).take(starts[:, 0]) - starts[:, 1]) % 256

    tree_of, n_nodes = np.arange(len(trees)).repeat(sizes), 2 * len(splits) + len(trees)
    inner = np.arange(len(splits)) + trees.starts[tree_of] + tree_of  # a tree's splits come before its leaves
    features, thresholds = np.zeros((2, n_nodes), int)
    nodes = _Nodes(np.arange(len(trees)).repeat(2 * sizes + 1), features, thresholds, np.zeros((n_nodes, 2), int))
    links, first, size = trees.joined.children, trees.starts[tree_of, None], sizes[tree_of, None]
    nodes.features[inner], nodes.thresholds[inner] = which.ravel(), splits[:, SPAN]
    nodes.children[inner] = np.where(links >= 0, links - first, size + ~links)
    leaves = np.flatnonzero(nodes.children[:, 0] == 0)
    return _summed_leaves(counted, nodes, leaves, trees.values.matrix) + trees.baseline


def tree_leaves(tree: Tree, raw: Tensor) -> Tensor:
    """As `Tree.leaves`, (n_samples, 1). All rows step down together, and a leaf leads to itself."""
    ids, depths = np.arange(len(tree.right)), np.zeros(len(tree.right), int)
    for node in np.flatnonzero(tree.right).tolist():
        depths[[node + 1, tree.right[node]]] = depths[node] + 1
    # A category and a node that lists it make one number, to be sought among those of all nodes.
    levels = np.unique(np.append(tree.listed, np.inf))
    pairs = np.append(
        ids.repeat(np.diff(tree.listed_starts)) * len(levels) + np.searchsorted(levels, tree.listed), 2**62
    )

    def descend(nodes: Tensor, _: Tensor) -> list[Tensor]:
        values = raw.take_along(looked_up(tree.feature, nodes))
        pair = nodes * len(levels) + (level := search(levels, values))
        is_listed = looked_up(levels, level).equals(values) & looked_up(pairs, search(pairs, pair)).equals(pair)
        is_category = looked_up(tree.is_category[tree.feature], nodes) > 0
        goes_left = (is_category & is_listed) | (~is_category & (values <= looked_up(tree.threshold, nodes)))
        goes_left |= values.is_nan() & (looked_up(tree.missing_left, nodes) > 0)
        left, right = (looked_up(np.where(tree.right, own, ids), nodes) for own in (ids + 1, tree.right))
        return [where(goes_left, left, right).reshape(-1, 1)]  # older runtimes must see a shape

    roots = repeated(np.zeros(1, np.int64), raw)
    return raw.graph.scan(descend, [roots], [raw.like(np.zeros(max(depths.max(), 1)))])[0]
