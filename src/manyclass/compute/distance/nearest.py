"""Each query's nearest points: by brute force in vector lanes, or by a k-d tree where there are very few columns."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.distance.kd_tree import KDTree
from manyclass.compute.distance.proximity import Measure, Others, fill, others_of, rows_of, scratch_for
from manyclass.compute.distance.tiles import ABSOLUTE_DISTANCE, SQUARED_DISTANCE
from manyclass.compute.lane_math import largest, minimum
from manyclass.compute.lanes import WIDTH, aligned_zeros, element, load
from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.utils.threads import pieces, run_all

_NOBODY = np.uint64(0x7F800000 << 32)  # at an infinite distance


def suits_tree(points: Matrix, count: int) -> bool:
    """Whether a k-d tree finds the `count` nearest points sooner than brute force."""
    n_points, width = points.shape
    return not is_sparse(points) and width < 12 and n_points > 400 * count * 2**width


class Nearest:
    """An index of `points`. They and all queries are float32, and alike dense or sparse."""

    def __init__(self, points: Matrix, is_manhattan: bool) -> None:
        self.points, self._is_manhattan = points, is_manhattan
        self.measure = Measure(ABSOLUTE_DISTANCE if is_manhattan else SQUARED_DISTANCE)

    @cached_property
    def others(self) -> Others:
        return others_of(self.points, self.measure)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree.of(self.points)

    def to(self, queries: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and numbers of the nearest points, (n_queries, count): nearest first, and ties by number."""
        width, count = self.points.shape[1], min(count, self.points.shape[0])
        search: Callable[[Matrix, int], tuple[np.ndarray, np.ndarray]]
        if suits_tree(self.points, count):
            step, search = 4096, partial(self._tree.query, is_manhattan=self._is_manhattan)
        else:
            step, search = 256 if width > 64 and not is_sparse(queries) else 64, self._scan
        parts = run_all(lambda start: search(queries[start : start + step], count), range(0, queries.shape[0], step))
        distances, ids = map(np.concatenate, zip(*parts, strict=True))
        return distances, ids

    def _scan(self, queries: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Search by brute force, a strip of points at a time."""
        rows, members, others = rows_of(queries, self.measure), np.arange(queries.shape[0]), self.others
        strip = min(2**15 if is_sparse(queries) else 2**11, len(others.sizes))
        sums, heaps = aligned_zeros(len(members) * strip), np.full((len(members), count), _NOBODY)
        scratch = scratch_for(others)[:strip]
        for start in pieces(len(others.sizes), strip):
            stop = min(start + strip, len(others.sizes))
            fill(rows, members, others, start, stop, self.measure, sums, strip * members, -start, scratch)
            _keep_least(sums, strip, start, min(stop, self.points.shape[0]), heaps)
        heaps.sort(axis=1)
        distances = (heaps >> np.uint64(32)).astype(np.uint32).view(np.float32).astype(np.float64)
        return self.from_sums(distances), heaps.astype(np.uint32).astype(np.int64)

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        return sums if self._is_manhattan else np.sqrt(sums)


@compiled
def _keep_least(sums: np.ndarray, stride: int, start: int, stop: int, heaps: np.ndarray) -> None:
    """Offer the sums to each query's heap. An entry is a distance's bits, then the point's number, to sort by both."""
    last = (stop - start - 1) // WIDTH * WIDTH
    for query in range(len(heaps)):
        heap, first = heaps[query], query * stride
        bar = np.uint32(heap[0] >> np.uint64(32)).view(np.float32)
        for at in range(0, stop - start, 2 * WIDTH):
            if largest(bar - minimum(load(sums, first + at), load(sums, first + min(at + WIDTH, last)))) > 0:
                for other in range(at, min(at + 2 * WIDTH, stop - start)):
                    distance = element(sums, first + other)
                    if distance < bar:
                        bits = np.uint64(np.float32(abs(distance)).view(np.uint32))
                        _replace_largest(heap, bits << np.uint64(32) | np.uint64(start + other))
                        bar = np.uint32(heap[0] >> np.uint64(32)).view(np.float32)


@inline
def _replace_largest(heap: np.ndarray, entry: np.uint64) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        child += child + 1 < len(heap) and heap[child + 1] > heap[child]
        if heap[child] <= entry:
            break
        heap[at], at = heap[child], child
    heap[at] = entry
