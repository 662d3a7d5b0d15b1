"""A k-d tree (Friedman, Bentley and Finkel 1977), for the nearest neighbours of dense points with few columns.

The tree is complete: node n has the children 2n and 2n + 1, which halve its points along their widest column. A search
takes the nearer child first, and skips a node whose bounding box lies beyond the neighbours found so far.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lanes import element
from manyclass.compute.rows import mixed
from manyclass.utils.arrays import frozen

_Pair = tuple[np.ndarray, np.ndarray]
_MAX_LEAF_POINTS = 32
_MAX_DEPTH = 64
_SAMPLED_POINTS = 8  # of a node, at least, to find its widest column


class KDTree(NamedTuple):
    """A tree whose node n, from 1, has the `points` from `spans[n, 0]` to `spans[n, 1]`, inside `boxes[n]`."""

    points: np.ndarray
    ids: np.ndarray  # each point's number as it was given
    spans: np.ndarray
    boxes: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "KDTree":
        """The tree of finite `points`, (n_points, n_features)."""
        (n_points, width), points = points.shape, frozen(points, np.float64)
        n_nodes = 2 << (max(n_points - 1, 0) // _MAX_LEAF_POINTS).bit_length()
        ids, spans, boxes = np.arange(n_points), np.zeros((n_nodes, 2), np.int64), np.empty((n_nodes, 2, width))
        spans[1, 1], boxes[:, 0], boxes[:, 1] = n_points, np.inf, -np.inf
        _split(points, ids, spans, np.empty(n_points))
        _fit_boxes(tree := cls(points.take(ids, axis=0), ids, spans, boxes))
        return tree

    def query(self, queries: np.ndarray, count: int, is_manhattan: bool = False, radius: float = np.inf) -> _Pair:
        """The distances and numbers of the nearest points, (n_queries, count): nearest first, and ties by number.

        Only points nearer than `radius` count. The places that are left get an infinite distance and `n_points`.
        """
        sums = np.full((len(queries), count), radius if is_manhattan else radius**2, np.float64)
        ids, stack = np.full(sums.shape, -1), (np.empty(_MAX_DEPTH, np.int64), np.empty(_MAX_DEPTH))
        _search(self, frozen(queries, np.float64), bool(is_manhattan), (sums, ids), stack)
        sums[ids < 0], ids[ids < 0] = np.inf, len(self.ids)
        return sums if is_manhattan else np.sqrt(sums), ids


@compiled
def _split(points: np.ndarray, ids: np.ndarray, spans: np.ndarray, keys: np.ndarray) -> None:
    """Fill `spans`, and put `ids` in the order of the leaves."""
    width = points.shape[1]
    for node in range(1, len(spans) // 2):
        start, stop, widest, widest_range = spans[node, 0], spans[node, 1], 0, 0.0
        for column in range(width):
            low, high = np.inf, -np.inf
            for at in range(start, stop, max(1, (stop - start) // _SAMPLED_POINTS)):
                value = element(points, element(ids, at) * width + column)
                low, high = min(low, value), max(high, value)
            if high - low > widest_range:
                widest, widest_range = column, high - low
        for at in range(start, stop):
            keys[at] = element(points, element(ids, at) * width + widest)
        middle = (start + stop) >> 1
        _select(keys, ids, start, stop - 1, middle)
        spans[2 * node, 0], spans[2 * node, 1] = start, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@compiled
def _fit_boxes(tree: KDTree) -> None:
    """Grow each leaf's box around its points, and each parent's around its children's."""
    for node in range(len(tree.spans) - 1, 0, -1):
        box, parent = tree.boxes[node], tree.boxes[node >> 1]
        for column in range(box.shape[1]):
            low, high = box[0, column], box[1, column]
            if 2 * node >= len(tree.spans):
                for at in range(tree.spans[node, 0], tree.spans[node, 1]):
                    low, high = min(low, tree.points[at, column]), max(high, tree.points[at, column])
            box[0, column], box[1, column] = low, high
            parent[0, column], parent[1, column] = min(parent[0, column], low), max(parent[1, column], high)


@inline
def _select(keys: np.ndarray, ids: np.ndarray, first: int, last: int, rank: int) -> None:
    """Quickselect: move `keys` and `ids` so that no key before `rank` is larger than any from there on."""
    while first < last:
        pivot = keys[first + as_int(mixed(np.uint64(first + last)) % np.uint64(last - first + 1))]
        left, right = first, last
        while left <= right:
            while element(keys, left) < pivot:
                left += 1
            while element(keys, right) > pivot:
                right -= 1
            if left <= right:
                keys[left], keys[right], ids[left], ids[right] = keys[right], keys[left], ids[right], ids[left]
                left, right = left + 1, right - 1
        first, last = left if right < rank else first, right if rank < left else last


@compiled
def _search(tree: KDTree, queries: np.ndarray, is_manhattan: bool, found: _Pair, stack: _Pair) -> None:
    """Fill each query's sums and ids: a max-heap, which ends sorted. The `stack` has nodes and their bounds."""
    (all_sums, all_ids), (nodes, bounds) = found, stack
    for row in range(len(queries)):
        query, sums, ids = queries[row], all_sums[row], all_ids[row]
        nodes[0], bounds[0], depth = 1, 0.0, 1
        while depth:
            depth -= 1
            node, bound = element(nodes, depth), element(bounds, depth)
            while bound <= sums[0] and 2 * node < len(tree.spans):
                left = _to_box(query, tree.boxes, 2 * node, is_manhattan)
                right = _to_box(query, tree.boxes, 2 * node + 1, is_manhattan)
                node, bound = 2 * node + (right < left), min(left, right)
                nodes[depth], bounds[depth] = node ^ 1, max(left, right)
                depth += 1
            if bound <= sums[0]:
                for at in range(tree.spans[node, 0], tree.spans[node, 1]):
                    total = 0.0
                    for column in range(len(query)):
                        step = query[column] - element(tree.points, at * len(query) + column)
                        total += abs(step) if is_manhattan else step * step
                    if total <= sums[0] and (total, element(tree.ids, at)) < (sums[0], ids[0]):
                        _replace_farthest(sums, ids, len(ids), total, element(tree.ids, at))
        for last in range(len(ids) - 1, 0, -1):
            total, point, sums[last], ids[last] = sums[last], ids[last], sums[0], ids[0]
            _replace_farthest(sums, ids, last, total, point)


@inline
def _to_box(query: np.ndarray, boxes: np.ndarray, node: int, is_manhattan: bool) -> float:
    """The least sum of terms between the query and any point of the node's box."""
    total, first = 0.0, 2 * node * len(query)
    for column in range(len(query)):
        low, high = element(boxes, first + column), element(boxes, first + len(query) + column)
        step = query[column] - min(max(query[column], low), high)
        total += abs(step) if is_manhattan else step * step
    return total


@inline
def _replace_farthest(sums: np.ndarray, ids: np.ndarray, size: int, total: float, point: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        child += (element(sums, other), element(ids, other)) > (element(sums, child), element(ids, child))
        if (element(sums, child), element(ids, child)) <= (total, point):
            break
        sums[at], ids[at], at = element(sums, child), element(ids, child), child
    sums[at], ids[at] = total, point
