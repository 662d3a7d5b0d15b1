"""The best split of one node on a category: which of its values go to the left.

A few values are split in every way. More are put in order along the first principal component of their class fractions,
and cut there (Coppersmith, Hong and Hosking 1999), which for two classes is exact.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, inline
from manyclass.solvers.tree.entries import Entries, level_of, row_of
from manyclass.solvers.tree.splits import Labels, Scan, allows, clear_side, side_score, summed_terms, takes_lead, term

FEW_VALUES = 10

_ROUNDS = 12  # of the power method


class Groups(NamedTuple):
    """Scratch. Group g is the node's entries from `starts[g]` on, which share a value."""

    starts: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    order: np.ndarray
    table: np.ndarray  # (FEW_VALUES, n_classes)
    direction: np.ndarray  # by class
    chosen: np.ndarray  # the levels on one side of the node's best split


def new_groups(max_groups: int, n_classes: int) -> Groups:
    (starts, weights, order, chosen) = np.zeros((4, max_groups + 1), np.int64)
    table = np.zeros((FEW_VALUES, n_classes), np.int64)
    return Groups(starts, weights, np.zeros(max_groups), order, table, np.zeros(n_classes), chosen)


@inline
def split_category(
    entries: Entries, labels: Labels, scan: Scan, groups: Groups, feature: int, start: int, stop: int
) -> None:
    """Try the splits of one category, whose entries run from `start` to `stop`."""
    count, cells = as_int(0), entries.cells
    for at in range(start, stop):
        if at == start or level_of(cells, at) != level_of(cells, at - 1):
            groups.starts[count], groups.weights[count] = at, 0
            count += 1
        groups.weights[count - 1] += labels.weights[row_of(cells, at)]
    groups.starts[count] = stop
    if count <= FEW_VALUES:
        size = _best_subset(cells, labels, scan, groups, feature, count)
    else:
        _order_by_component(cells, labels, scan, groups, count)
        size = _best_cut(cells, labels, scan, groups, feature, count)
    if size:
        scan.node[0].n_listed = size
        for at in range(size):
            groups.chosen[at] = level_of(cells, groups.starts[groups.order[at]])
    clear_side(labels, scan, cells, start, stop)


@inline
def _best_subset(cells: np.ndarray, labels: Labels, scan: Scan, groups: Groups, feature: int, count: int) -> int:
    """Try every subset, by a Gray code. If one takes the lead, put its groups first in `order` and count them."""
    node, subset, best = scan.node[0], 0, 0
    classes = scan.classes[: node.n_classes]
    for group in range(count):
        for code in classes:
            groups.table[group, code] = 0
        for at in range(groups.starts[group], groups.starts[group + 1]):
            groups.table[group, labels.codes[row_of(cells, at)]] += labels.weights[row_of(cells, at)]
    for number in range(1, 1 << (count - 1)):
        group = 0
        while not number >> group & 1:
            group += 1
        subset ^= 1 << group
        sign = 1 if subset >> group & 1 else -1
        for code in classes:
            scan.side[code] += sign * groups.table[group, code]
        weight, own_terms, rest_terms = summed_terms(labels, scan, labels.is_entropy)
        score = side_score(labels, own_terms, weight) + side_score(labels, rest_terms, node.weight - weight)
        if allows(labels, scan, weight) and takes_lead(scan, score, 1 / count, feature):
            best = subset
    size = 0
    for group in range(count):
        groups.order[size] = group
        size += best >> group & 1
    return size


@inline
def _order_by_component(cells: np.ndarray, labels: Labels, scan: Scan, groups: Groups, count: int) -> None:
    """Sort the groups along the first principal component, found by the power method."""
    scores, direction = groups.scores, groups.direction
    for group in range(count):
        scores[group], groups.order[group] = np.sin(1.0 + group * group), group
    for _ in range(_ROUNDS):
        mean, longest = 0.0, 1e-300
        for group in range(count):
            mean, longest = mean + groups.weights[group] * scores[group], max(longest, abs(scores[group]))
        for group in range(count):
            pull = (scores[group] - mean / scan.node[0].weight) / longest
            for at in range(groups.starts[group], groups.starts[group + 1]):
                direction[labels.codes[row_of(cells, at)]] += pull * labels.weights[row_of(cells, at)]
        for group in range(count):
            total = 0.0
            for at in range(groups.starts[group], groups.starts[group + 1]):
                total += direction[labels.codes[row_of(cells, at)]] * labels.weights[row_of(cells, at)]
            scores[group] = np.float32(total / groups.weights[group] / scan.node[0].weight)  # equal fractions must tie
        for code in scan.classes[: scan.node[0].n_classes]:
            direction[code] = 0
    gap = count
    while gap > 1:  # Shell's sort, since a kernel has no other
        gap = gap * 5 // 11 if gap > 4 else 1
        for last in range(gap, count):
            group, at = groups.order[last], last
            while at >= gap and scores[groups.order[at - gap]] > scores[group]:
                groups.order[at], at = groups.order[at - gap], at - gap
            groups.order[at] = group


@inline
def _best_cut(cells: np.ndarray, labels: Labels, scan: Scan, groups: Groups, feature: int, count: int) -> int:
    """Try each cut of `order`. If one takes the lead, return how many groups lie before it."""
    node, best, is_entropy = scan.node[0], 0, labels.is_entropy
    weight, own_terms, rest_terms = as_int(0), 0.0, node.terms
    for rank in range(count - 1):
        group = groups.order[rank]
        weight += groups.weights[group]
        for at in range(groups.starts[group], groups.starts[group + 1]):
            code, size = labels.codes[row_of(cells, at)], labels.weights[row_of(cells, at)]
            own, rest = scan.side[code], scan.totals[code] - scan.side[code]
            own_terms += term(labels, own + size, is_entropy) - term(labels, own, is_entropy)
            rest_terms += term(labels, rest - size, is_entropy) - term(labels, rest, is_entropy)
            scan.side[code] += size
        score = side_score(labels, own_terms, weight) + side_score(labels, rest_terms, node.weight - weight)
        if allows(labels, scan, weight) and takes_lead(scan, score, 1 / count, feature):
            best = rank + 1
    return best
