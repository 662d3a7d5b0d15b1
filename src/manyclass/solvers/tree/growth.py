"""Growing a decision tree, depth first (Breiman and others 1984).

A node owns a range of the rows and a range of the sorted entries. A split parts both ranges and keeps their order.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from manyclass.compute.compile import as_int, compiled, inline, keep_apart
from manyclass.compute.lanes import element
from manyclass.compute.sparse import Matrix
from manyclass.compute.tree_nodes import Nodes
from manyclass.solvers.tree.categories import Groups, new_groups, split_category
from manyclass.solvers.tree.entries import Entries, end_of, entries_of, level_of, row_of
from manyclass.solvers.tree.splits import NODE, Labels, Scan, side_score, split_number, term
from manyclass.utils.threads import checkpoint

_ENTRIES_A_CALL = 2**24
_MAX_LOGS = 2**22
_TASK = np.dtype([(name, np.int64) for name in ("start", "stop", "first", "last", "depth", "parent")])


class Limits(NamedTuple):
    """The criterion, and what stops a node from splitting."""

    is_entropy: bool
    depth: int
    min_split: float  # weights that must be exceeded
    min_leaf: float


class Grown(NamedTuple):
    """A tree, with each node's class counts and impurity."""

    nodes: Nodes
    counts: sp.csr_array  # (n_nodes, n_classes)
    impurity: np.ndarray  # times the node's weight


class _Work(NamedTuple):
    """The stack of nodes to grow, and the counts of those that are done."""

    sizes: np.ndarray  # of the stack, and of the nodes so far
    stack: np.ndarray
    rows: np.ndarray
    goes_right: np.ndarray  # by row
    spare: np.ndarray
    impurity: np.ndarray
    count_starts: np.ndarray
    count_classes: np.ndarray
    count_weights: np.ndarray


def grow(
    matrix: Matrix, codes: np.ndarray, weights: np.ndarray, n_classes: int, is_category: np.ndarray, limits: Limits
) -> Grown:
    """Grow a tree on the rows that have weight."""
    members = np.flatnonzero(weights)
    entries, count = entries_of(matrix if len(members) == len(weights) else matrix[members], is_category), len(members)
    sizes, unit = _in_units(weights[members])
    limits = limits._replace(min_split=limits.min_split / unit)
    wholes = np.arange(sizes.sum() + 1.0 if limits.is_entropy and sizes.sum() < _MAX_LOGS else 0.0)
    logs = xlogy(wholes, wholes)
    labels = Labels(codes[members].astype(np.int32), sizes, limits.is_entropy, limits.min_leaf / unit, logs)
    scan = Scan(np.zeros(1, NODE), *np.zeros((3, n_classes), np.int64))
    groups = new_groups(count, n_classes) if is_category.any() else None  # their code is then not even compiled
    feature, right, listed_starts, count_starts = np.zeros((4, 2 * count), np.int64)
    nodes = Nodes(feature, np.zeros(2 * count), np.zeros(2 * count, bool), right, listed_starts, np.zeros(2 * count))
    stack, spare = np.zeros(count + 1, _TASK), np.empty(max(len(entries.cells), count) + 1, np.int64)
    stack[0] = 0, count, 0, len(entries.cells), 0, -1
    n_counts = 4 * count + n_classes
    by_node = np.zeros(2 * count), count_starts, np.zeros(n_counts, np.int64), np.zeros(n_counts)
    work = _Work(np.array([1, 0]), stack, np.arange(count), np.zeros(count, np.uint8), spare, *by_node)
    while work.sizes[0]:
        checkpoint()
        if count_starts[work.sizes[1]] + n_classes > len(work.count_classes):
            classes, totals = np.tile(work.count_classes, 2), np.tile(work.count_weights, 2)
            work = work._replace(count_classes=classes, count_weights=totals)
        if listed_starts[work.sizes[1]] + count > len(nodes.listed):
            nodes = nodes._replace(listed=np.tile(nodes.listed, 2))
        _grow(entries, labels, scan, groups, nodes, work, limits)
    size, n_counts = work.sizes[1], count_starts[work.sizes[1]]
    cells = unit * work.count_weights[:n_counts], work.count_classes[:n_counts], count_starts[: size + 1]
    kept = *(part[:size] for part in nodes[:4]), listed_starts[: size + 1], nodes.listed[: listed_starts[size]]
    counts = sp.csr_array(cells, (size, n_classes), copy=True)
    return Grown(Nodes(*(part.copy() for part in kept)), counts, unit * work.impurity[:size].clip(0))


def _in_units(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights as integers, and their unit. Light rows are scaled up together, so that counts read as rows."""
    weights = weights / min(weights.mean(), 1)
    unit = 1.0 if (weights == np.round(weights)).all() and weights.sum() < 2**50 else weights.sum() / 2**50
    return np.maximum(np.round(weights / unit), 1).astype(np.int64), unit


@compiled
def _grow(
    entries: Entries, labels: Labels, scan: Scan, groups: Groups | None, nodes: Nodes, work: _Work, limits: Limits
) -> None:
    """Work on for a moment, or until the output may be full."""
    node, cells, budget = scan.node[0], entries.cells, _ENTRIES_A_CALL
    while work.sizes[0] and budget > 0:
        number, task = work.sizes[1], work.stack[work.sizes[0] - 1]
        if work.count_starts[number] + len(scan.totals) > len(work.count_classes):
            return
        if nodes.listed_starts[number] + len(work.rows) > len(nodes.listed):
            return
        start, stop, first, last, depth = task.start, task.stop, task.first, task.last, task.depth
        work.sizes[0], work.sizes[1] = work.sizes[0] - 1, number + 1
        if task.parent >= 0:
            nodes.right[task.parent] = number
        _count(labels, scan, work, number, start, stop)
        nodes.listed_starts[number + 1] = nodes.listed_starts[number]
        if node.n_classes > 1 and depth < limits.depth and node.weight > limits.min_split:
            at, budget = first, budget - (last - first)
            while at < last:
                feature = as_int(entries.features[level_of(cells, at)])
                end = end_of(cells, at, min(at + stop - start, last), entries.bounds[feature, 2])
                if entries.is_category[feature]:
                    if groups is not None:
                        split_category(entries, labels, scan, groups, feature, at, end)
                elif end - at < stop - start or level_of(cells, at) != level_of(cells, end - 1):
                    positive, missing = end_of(cells, at, end, entries.bounds[feature, 0]), end
                    if entries.bounds[feature, 1] < entries.bounds[feature, 2]:
                        missing = end_of(cells, positive, end, entries.bounds[feature, 1])
                    split_number(entries, labels, scan, feature, at, positive, missing, end)
                at = end
        if node.feature >= 0:
            _send_rows(entries, labels, scan, work.rows if groups is None else groups.chosen, nodes, work, number)
            middle = _part(work.rows, start, stop, work.goes_right, work.spare)
            may_go_on = depth + 1 < limits.depth and stop - start > 2
            cut = _part(cells, first, last, work.goes_right, work.spare) if may_go_on else first
            _push(work, middle, stop, cut, last, depth + 1, number)
            _push(work, start, middle, first, cut, depth + 1, as_int(-1))
        for code in scan.classes[: node.n_classes]:
            scan.totals[code] = 0


@inline
def _push(work: _Work, start: int, stop: int, first: int, last: int, depth: int, parent: int) -> None:
    task = work.stack[work.sizes[0]]
    task.start, task.stop, task.first, task.last, task.depth, task.parent = start, stop, first, last, depth, parent
    work.sizes[0] += 1


@inline
def _count(labels: Labels, scan: Scan, work: _Work, number: int, start: int, stop: int) -> None:
    """Sum the node's classes. Its score without a split is the one to match."""
    node, weight, terms, found = scan.node[0], as_int(0), 0.0, 0
    for row in work.rows[start:stop]:
        if scan.totals[labels.codes[row]] == 0:
            scan.classes[found] = labels.codes[row]
            found += 1
        scan.totals[labels.codes[row]] += labels.weights[row]
        weight += labels.weights[row]
    first = work.count_starts[number]
    for at, code in enumerate(scan.classes[:found]):
        work.count_classes[first + at], work.count_weights[first + at] = code, scan.totals[code]
        terms += term(labels, scan.totals[code], labels.is_entropy)
    node.weight, node.terms, node.n_rows, node.n_classes = weight, terms, stop - start, found
    node.score, node.slack, node.gap, node.feature = side_score(labels, terms, weight), 1e-11 * weight, -1, -1
    work.count_starts[number + 1] = first + found
    work.impurity[number] = -node.score / np.log(2) if labels.is_entropy else weight - node.score


@inline
def _send_rows(
    entries: Entries, labels: Labels, scan: Scan, chosen: np.ndarray, nodes: Nodes, work: _Work, number: int
) -> None:
    """Record the best split, and mark each row's side. What the node never saw will go with its heavier side."""
    task = work.stack[work.sizes[0]]  # which was taken off just now
    node, cells, rows = scan.node[0], entries.cells, work.rows[task.start : task.stop]
    end = end_of(cells, task.first, task.last, entries.bounds[node.feature, 2])
    at, has_missing, right_weight = end, False, 0
    for row in rows:
        work.goes_right[row] = entries.is_category[node.feature] or node.threshold < 0
    if entries.is_category[node.feature]:
        for level in chosen[: node.n_listed]:
            first = end_of(cells, task.first, end, level)
            for at in range(first, end_of(cells, first, end, level + 1)):
                work.goes_right[row_of(cells, at)] = False
    else:
        for at in range(end - 1, task.first - 1, -1):
            if entries.features[level_of(cells, at)] != node.feature:
                break
            value = entries.values[level_of(cells, at)]
            work.goes_right[row_of(cells, at)] = value > node.threshold if value == value else not node.missing_left
    for row in rows:
        right_weight += labels.weights[row] * work.goes_right[row]
    is_left_heavier = 2 * right_weight < node.weight
    if entries.is_category[node.feature]:
        for row in rows:
            work.goes_right[row] ^= is_left_heavier
        is_left_heavier, node.threshold, last_level = False, 0, -1
        for at in range(end - len(rows), end):
            level = level_of(cells, at)
            if level != last_level and not work.goes_right[row_of(cells, at)] and not np.isnan(entries.values[level]):
                nodes.listed[nodes.listed_starts[number + 1]] = entries.values[level]
                nodes.listed_starts[number + 1] += 1
            last_level = level
    if end > task.first and entries.features[level_of(cells, end - 1)] == node.feature:
        has_missing = np.isnan(entries.values[level_of(cells, end - 1)])
    nodes.missing_left[number] = not work.goes_right[row_of(cells, end - 1)] if has_missing else is_left_heavier
    nodes.feature[number], nodes.threshold[number] = node.feature, node.threshold


@inline
def _part(cells: np.ndarray, start: int, stop: int, sides: np.ndarray, spare: np.ndarray) -> int:
    """Put the cells of rows that go left first, keeping their order. Returns where the others start."""
    keep_apart()
    left, right = np.uint64(start), np.uint64(0)
    for at in range(start, stop):
        goes_right = element(sides, row_of(cells, at))
        cells[left] = spare[right] = element(cells, at)
        left, right = left + np.uint64(1) - goes_right, right + goes_right
    moved = cells[left:stop]
    for at in range(len(moved)):
        moved[at] = spare[at]
    return as_int(left)
