"""Facility location: choose the set S that maximises `sum_j weights[j] * max(similarity[i, j] for i in S)`.

The objective is submodular, so the greedy choice is within 1 - 1/e of the best (Nemhauser et al. 1978). A point's gain
can only fall as others are chosen, so only the leader's is computed again (Minoux 1978).
"""

import heapq

import numpy as np


def greedy_facilities(similarity: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` points in the order chosen, and what each added to the objective.

    `similarity` is (n_points, n_points) and not negative. Ties go to the earlier point.

    >>> similarity = np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]])
    >>> greedy_facilities(similarity, np.array([1, 2, 1]), 2)[0].tolist()
    [1, 2]
    """
    covered = np.zeros(len(weights), similarity.dtype)

    def entry(point: int) -> tuple[float, int]:
        return -float((np.maximum(similarity[point] - covered, 0) * weights).sum()), point

    heap, chosen, gains = sorted(map(entry, range(len(weights)))), list[int](), list[float]()
    while heap and len(chosen) < count:
        loss, point = fresh = entry(heapq.heappop(heap)[1])
        if heap and heap[0] < fresh:
            heapq.heappush(heap, fresh)
        else:
            chosen.append(point)
            gains.append(-loss)
            np.maximum(covered, similarity[point], out=covered)
    return np.array(chosen, np.intp), np.array(gains)
