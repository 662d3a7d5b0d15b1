"""The best path through a chain (Viterbi), and its marginals (scaled forward-backward).

A path scores `sum_t emissions[t, y_t] + transitions[y_(t-1), y_t]`. Chain n has the rows from `starts[n]` to the next.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import add_to, element

_MIN_LOG = -200.0  # a product of three such factors is still a float


class Marginals(NamedTuple):
    """A CRF's expectations. `links` is the expected number of each transition, times the chains' costs."""

    log_partitions: np.ndarray
    of_rows: np.ndarray
    links: np.ndarray


def best_paths(emissions: np.ndarray, transitions: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's class on the best path through its chain."""
    path, scores = np.empty(len(emissions), np.int64), np.array(emissions, np.float64, order="C")
    _best_paths(scores, np.array(transitions, np.float64, order="C"), starts, np.empty(len(transitions)), path)
    return path


@compiled
def _best_paths(
    scores: np.ndarray, transitions: np.ndarray, starts: np.ndarray, scratch: np.ndarray, path: np.ndarray
) -> None:
    for chain in range(len(starts) - 1):
        start, stop = starts[chain], starts[chain + 1]
        best_path(scores[start:stop], transitions, scratch, path[start:stop])


@inline
def best_path(scores: np.ndarray, transitions: np.ndarray, scratch: np.ndarray, path: np.ndarray) -> float:
    """Fill `path`, and return its score. `scores` are emissions, perhaps padded, and are overwritten."""
    n_classes, last = len(transitions), len(path) - 1
    for row in range(1, last + 1):
        for k in range(n_classes):
            scratch[k] = -np.inf
        for before in range(n_classes):
            so_far, onward = scores[row - 1, before], transitions[before]
            for k in range(n_classes):
                scratch[k] = max(scratch[k], so_far + onward[k])
        for k in range(n_classes):
            scores[row, k] += scratch[k]
    for row in range(last, -1, -1):
        best, path[row] = -np.inf, 0
        for k in range(n_classes):
            score = scores[row, k] + (transitions[k, path[row + 1]] if row < last else 0.0)
            if score > best:
                best, path[row] = score, k
    return scores[last, path[last]]


def marginals(emissions: np.ndarray, transitions: np.ndarray, starts: np.ndarray, costs: np.ndarray) -> Marginals:
    """Each chain's log-partition, each row's class probabilities, and the expected transitions, in float64."""
    peaks, top, lengths = emissions.max(axis=1), transitions.max(), np.diff(starts)
    factors = np.subtract(emissions, peaks[:, None], dtype=np.float64, order="C")
    np.exp(np.maximum(factors, _MIN_LOG, out=factors), out=factors)
    steps = np.exp(np.maximum(transitions - top, _MIN_LOG, dtype=np.float64, order="C"))
    forward, masses = np.zeros_like(factors), np.empty(len(factors))
    proba = np.zeros_like(factors)
    _forward_backward(factors, (steps, np.ascontiguousarray(steps.T)), starts, costs, (forward, masses, proba))
    log_partitions = np.add.reduceat(np.log(masses) + peaks, starts[:-1]) + top * (lengths - 1)
    return Marginals(log_partitions, proba, steps * (forward[:-1].T @ factors[1:]))


@compiled
def _forward_backward(
    factors: np.ndarray, both_steps: tuple[np.ndarray, ...], starts: np.ndarray, costs: np.ndarray, out: tuple
) -> None:
    """Fill `out`. Each row of `factors` is left with what flows back from it, times the cost: 0 from a first row."""
    (steps, steps_back), (forward, masses, proba), n_classes = both_steps, out, factors.shape[1]
    for chain in range(len(starts) - 1):
        start, stop = starts[chain], starts[chain + 1]
        for row in range(start, stop):
            own, mass = forward[row], 0.0
            if row > start:
                _add_product(forward[row - 1], steps, own)
            for k in range(n_classes):
                own[k] = factors[row, k] * (own[k] if row > start else 1.0)
                mass += own[k]
            masses[row], scale = mass, 1 / mass
            for k in range(n_classes):
                own[k] *= scale
        for k in range(n_classes):
            proba[stop - 1, k] = 1
        for row in range(stop - 1, start - 1, -1):
            backward, flow, scale = proba[row], factors[row], 1 / masses[row]
            for k in range(n_classes):
                flow[k] *= backward[k] * scale
                backward[k] *= forward[row, k]
            if row > start:
                _add_product(flow, steps_back, proba[row - 1])
            for k in range(n_classes):
                flow[k] *= costs[chain] if row > start else 0.0


@inline
def _add_product(vector: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out += vector @ matrix`, four rows at a time, so that a sum seldom waits for its own store."""
    size, at = len(vector), 0
    while at + 4 <= size:
        a, b, c, d = vector[at], vector[at + 1], vector[at + 2], vector[at + 3]
        for k in range(size):
            cell = at * size + k
            near = a * element(matrix, cell) + b * element(matrix, cell + size)
            add_to(out, k, near + c * element(matrix, cell + 2 * size) + d * element(matrix, cell + 3 * size))
        at += 4
    for row in range(at, size):
        for k in range(size):
            add_to(out, k, vector[row] * element(matrix, row * size + k))
