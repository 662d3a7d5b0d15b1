"""The best split of one node on a number.

A split's score is minus the summed weight times impurity of its sides, up to a constant. For Gini a side adds `sum_k
w_k^2 / w`, and for entropy `sum_k w_k log w_k - w log w`. Either changes in one class's term as a row crosses, so a
feature costs its entries and not its classes. Of splits that score alike, the one through the widest gap wins.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_bool, as_int, inline, keep_apart
from manyclass.compute.lanes import add_to, element
from manyclass.solvers.tree.entries import Entries, level_of, row_of

ALL_KNOWN = 1e300  # the threshold of a split between missing values and the rest

NODE = np.dtype(
    [(name, np.float64) for name in ("terms", "slack", "score", "gap", "threshold")]
    + [(name, np.int64) for name in ("weight", "n_rows", "n_classes", "feature", "missing_left", "n_listed")]
)


class Labels(NamedTuple):
    """The rows' classes and weights. Those are integers, so that sums are exact and a counter in memory is faster."""

    codes: np.ndarray
    weights: np.ndarray
    is_entropy: bool
    min_leaf: float
    logs: np.ndarray  # `w log w` for whole numbers, or empty if they are too large


class Scan(NamedTuple):
    """What the search of one node keeps."""

    node: np.ndarray  # one record: the node's totals, and its best split so far
    totals: np.ndarray  # by class
    classes: np.ndarray  # those in the node
    side: np.ndarray  # by class; zero between scans


@inline
def term(labels: Labels, weight: int, is_entropy: bool) -> float:
    """A class's term in a side's score: `w^2` for Gini, and `w log w` for entropy."""
    if not is_entropy:
        return np.float64(weight) * weight
    if len(labels.logs):
        return element(labels.logs, weight)
    return weight * np.log(weight) if weight > 0 else 0.0


@inline
def side_score(labels: Labels, terms: float, weight: int) -> float:
    if labels.is_entropy:
        return terms - term(labels, weight, labels.is_entropy)
    return terms / weight if weight > 0 else 0.0


@inline
def allows(labels: Labels, scan: Scan, weight: int) -> bool:
    return min(weight, scan.node[0].weight - weight) > labels.min_leaf


@inline
def takes_lead(scan: Scan, score: float, gap: float, feature: int) -> bool:
    """Make this split the node's best, if it scores more, or as much through a wider gap."""
    node = scan.node[0]
    is_wider = gap > 1.001 * node.gap or (gap >= 0.999 * node.gap and feature < node.feature)
    if score > node.score + node.slack or (score >= node.score - node.slack and is_wider):
        node.score, node.gap, node.feature = score, gap, feature
        return True
    return False


@inline
def clear_side(labels: Labels, scan: Scan, cells: np.ndarray, start: int, stop: int) -> None:
    if stop - start < scan.node[0].n_classes:
        for at in range(start, stop):
            scan.side[np.uint64(element(labels.codes, row_of(cells, at)))] = 0
    else:
        for at in range(scan.node[0].n_classes):
            scan.side[np.uint64(element(scan.classes, at))] = 0


@inline
def summed_terms(labels: Labels, scan: Scan, is_entropy: bool) -> tuple[int, float, float]:
    """The side's weight and terms, and the terms of the rest."""
    weight, own_terms, rest_terms = 0, 0.0, 0.0
    for at in range(scan.node[0].n_classes):
        code = element(scan.classes, at)
        weight += element(scan.side, code)
        own_terms += term(labels, element(scan.side, code), is_entropy)
        rest_terms += term(labels, element(scan.totals, code) - element(scan.side, code), is_entropy)
    return weight, own_terms, rest_terms


class _Run(NamedTuple):
    """Entries that cross in turn: from `first`, by `step`, up to `end`."""

    feature: int
    first: int
    step: int
    end: int
    beyond: float  # the next value after the run's last, or NaN
    has_missing: bool  # whether the missing values have crossed already


@inline
def split_number(
    entries: Entries, labels: Labels, scan: Scan, feature: int, start: int, positive: int, missing: int, stop: int
) -> None:
    """Try the splits of one number. Negatives cross upwards and positives downwards, so the zeros never cross.

    Where some values are missing, each scan runs again with those on the crossing side.
    """
    node, cells = scan.node[0], entries.cells
    for turn in range(0 if start < positive or missing < stop else 1, 4 if missing < stop else 2):
        first, step, end = (missing - 1, -1, positive - 1) if turn & 1 else (start, 1, positive)
        beyond = entries.values[level_of(cells, end)] if start <= end < missing else np.nan
        run = _Run(feature, first, step, end, 0.0 if stop - start < node.n_rows else beyond, turn > 1)
        weight, own_terms, rest_terms = as_int(0), 0.0, node.terms
        if run.has_missing:
            for at in range(missing, stop):
                scan.side[labels.codes[row_of(cells, at)]] += labels.weights[row_of(cells, at)]
            weight, own_terms, rest_terms = summed_terms(labels, scan, labels.is_entropy)
            score = side_score(labels, own_terms, weight) + side_score(labels, rest_terms, node.weight - weight)
            if allows(labels, scan, weight) and takes_lead(scan, score, 1.0, feature):
                node.threshold, node.missing_left = ALL_KNOWN, False
        if first != end:
            if labels.is_entropy:  # a copy of the loop for each
                _cross(entries, labels, scan, run, (weight, own_terms, rest_terms), as_bool(True))
            else:
                _cross(entries, labels, scan, run, (weight, own_terms, rest_terms), as_bool(False))
        clear_side(labels, scan, cells, start, stop)


@inline
def _cross(entries: Entries, labels: Labels, scan: Scan, run: _Run, sums: tuple, is_entropy: bool) -> None:
    """Move a run's entries across in turn, and try a split after each level. `sums` are as from `summed_terms`."""
    node, cells, at, step = scan.node[0], entries.cells, run.first, run.step
    (weight, own_terms, rest_terms), whole, bar = sums, node.weight, node.score - node.slack
    n_levels = abs(level_of(cells, run.end - step) - level_of(cells, at))
    by_level = (n_levels + 1) * (node.n_classes + 8) < 3 * abs(run.end - at)  # then it pays to sum the terms afresh
    while at != run.end:
        level = level_of(cells, at)
        if by_level:
            at = _cross_level(cells, labels.codes, labels.weights, scan.side, at, step, run.end)
            weight, own_terms, rest_terms = summed_terms(labels, scan, is_entropy)
        else:
            row, at = row_of(cells, at), at + step
            code, size = element(labels.codes, row), element(labels.weights, row)
            own, rest = element(scan.side, code), element(scan.totals, code) - element(scan.side, code)
            add_to(scan.side, code, size)
            weight += size
            own_terms += term(labels, own + size, is_entropy) - term(labels, own, is_entropy)
            rest_terms += term(labels, rest - size, is_entropy) - term(labels, rest, is_entropy)
        if is_entropy:
            spent = term(labels, weight, is_entropy) + term(labels, whole - weight, is_entropy)
            may_lead = own_terms + rest_terms - spent >= bar
        else:  # the same test without dividing
            may_lead = own_terms * (whole - weight) + rest_terms * weight >= bar * weight * (whole - weight)
        if may_lead and (at == run.end or level_of(cells, at) != level) and allows(labels, scan, weight):
            score = side_score(labels, own_terms, weight) + side_score(labels, rest_terms, whole - weight)
            value = entries.values[level]
            following = run.beyond if at == run.end else entries.values[level_of(cells, at)]
            gap = abs(following - value) * entries.reach[run.feature]
            if gap == gap and takes_lead(scan, score, gap, run.feature):
                low, high, bar = min(value, following), max(value, following), score - node.slack
                node.threshold = low + 0.5 * (high - low) if low + 0.5 * (high - low) < high else low
                node.missing_left = run.has_missing == (step > 0)


@inline
def _cross_level(
    cells: np.ndarray, codes: np.ndarray, weights: np.ndarray, side: np.ndarray, at: int, step: int, end: int
) -> int:
    keep_apart()
    level = level_of(cells, at)
    while at != end and level_of(cells, at) == level:
        add_to(side, element(codes, row_of(cells, at)), element(weights, row_of(cells, at)))
        at += step
    return at
