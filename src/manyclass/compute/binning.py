"""Binning: each value becomes one byte, its rank among its column's edges. Bin 0 is for missing values."""

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lanes import TILE, element, in_panels, put
from manyclass.compute.rows import mixed

MAX_BINS = 255  # beside the one for missing values
_GAP_WEIGHT = 0.25  # how much the gaps between values count, against the rows that have them


def find_edges(values: np.ndarray, weights: np.ndarray | None, max_bins: int) -> np.ndarray:
    """The increasing edges of at most `max_bins` bins. A value equal to an edge falls below it.

    Bins hold about equal weight, but wide gaps get edges too, which keeps rare extreme values apart.
    """
    if weights is None:
        values, weights = np.sort(values), np.ones(len(values))
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    edges = np.empty(max_bins - 1)
    return edges[: _cut(values.astype(np.float64, copy=False), weights, edges)]


@compiled
def _cut(values: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> int:
    """Fill `edges` for sorted `values`, which it overwrites along with `weights`. Returns how many there are."""
    n_distinct, total = 0, 0.0
    for at in range(len(values)):
        value, weight = values[at], weights[at]
        if np.isnan(value):
            break
        if n_distinct == 0 or value != values[n_distinct - 1]:
            values[n_distinct], weights[n_distinct] = value, 0.0
            n_distinct += 1
        weights[n_distinct - 1] += weight
        total += weight
    cap, claims = 1 / (len(edges) + 1), 0.0
    for at in range(n_distinct - 1):  # each gap's claim to an edge; none can use much more than one
        gap = (values[at + 1] - values[at]) / (values[n_distinct - 1] - values[0])
        weights[at] = min(max(weights[at], weights[at + 1]) / total, cap) + min(_GAP_WEIGHT * gap, 2 * cap)
        claims += weights[at]
    count, claimed = 0, 0.0
    for at in range(n_distinct - 1):
        claimed += weights[at]
        claims -= weights[at]
        n_left = len(edges) - count
        # The factor keeps rounding from deciding between equal claims.
        if n_left and (n_distinct - 1 - at <= n_left or 1.0001 * claimed * n_left >= claims):
            middle = values[at] + (values[at + 1] - values[at]) / 2
            edges[count] = (middle if middle < values[at + 1] else values[at]) + 0.0  # never -0
            count, claimed = count + 1, 0.0
    return count


@compiled
def bin_rows(values: np.ndarray, edges: np.ndarray, offsets: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
    """Write the bins of `values`, (n_samples, n_features), to `out`.

    Column j has the edges from `offsets[j]`, of which the last is beyond all values. A value gets the entry of
    `bins` that stands beside the first edge not below it.
    """
    n_rows, width = values.shape
    for start in range(0, n_rows, TILE):
        last = min(start + TILE, n_rows) - 1
        for column in range(width):
            first, count = offsets[column], offsets[column + 1] - offsets[column]
            for row in range(start, last + 1, 4):  # four searches at a time hide the wait for each step
                i, j = row * width + column, min(row + 1, last) * width + column
                k, m = min(row + 2, last) * width + column, min(row + 3, last) * width + column
                a, b, c, d, left = first, first, first, first, count
                while left > 1:
                    half = left >> 1
                    a, b = _narrow(edges, a, half, element(values, i)), _narrow(edges, b, half, element(values, j))
                    c, d = _narrow(edges, c, half, element(values, k)), _narrow(edges, d, half, element(values, m))
                    left -= half
                put(out, i, element(bins, a) * (not np.isnan(element(values, i))))
                put(out, j, element(bins, b) * (not np.isnan(element(values, j))))
                put(out, k, element(bins, c) * (not np.isnan(element(values, k))))
                put(out, m, element(bins, d) * (not np.isnan(element(values, m))))


@inline
def _narrow(edges: np.ndarray, at: int, half: int, value: float) -> int:
    """Step on by `half` if the value lies beyond. A comparison would be compiled to an unpredictable branch."""
    return at + (half & as_int(np.float64(element(edges, at + half - 1) - value).view(np.int64)) >> 63)


@compiled
def hash_rows(cells: np.ndarray, digests: np.ndarray) -> None:
    """Mix each row of bins into its entry of `digests`."""
    for row in range(len(cells)):
        digest = digests[row]
        for start in range(0, cells.shape[1], 8):
            word = np.uint64(0)
            for column in range(start, min(start + 8, cells.shape[1])):
                word = word << np.uint64(8) | np.uint64(element(cells, row * cells.shape[1] + column))
            digest = mixed(digest + word)
        digests[row] = digest


def as_tiles(cells: np.ndarray) -> np.ndarray:
    """Rows of bins as tiles, (n_tiles, n_features, TILE), in which a column's bytes lie side by side."""
    return in_panels(cells, TILE, np.uint8)
