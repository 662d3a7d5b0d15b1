"""The multi-class perceptron, with its running average.

A row whose own class is not ahead by more than its margin is added to that class and taken from the best of the others,
times a step of `1 / sqrt(1 + decay t)` at row t. The mean of the weights after each of T rows is `weights - lags / T`,
where `lags` sums each update times the rows that came before it. So averaging too costs only a row's non-zeros.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import largest, maximum
from manyclass.compute.lanes import WIDTH, add_to, element, load, prefetch, splat
from manyclass.compute.rows import prefetch_row, store_scores
from manyclass.compute.sparse import SparseRows


class State(NamedTuple):
    """The learner's state. Arrays over classes are padded to whole vectors."""

    weights: np.ndarray
    lags: np.ndarray
    barred: np.ndarray  # added to the scores: zero for a class, and hugely negative for padding
    margins: np.ndarray  # the lead that each row asks for, at a step of 1
    scores: np.ndarray  # scratch
    decay: float


@inline
def _update(rows: SparseRows, row: int, state: State, own: int, rival: int, step: float, clock: int) -> None:
    stride, lag = len(state.scores), np.float32(clock)
    for at in range(rows.offsets[row], rows.offsets[row + 1]):
        first, change = element(rows.columns, at) * stride, np.float32(step) * element(rows.values, at)
        add_to(state.weights, first + own, change)
        add_to(state.weights, first + rival, -change)
        add_to(state.lags, first + own, lag * change)
        add_to(state.lags, first + rival, -lag * change)


@compiled
def learn(rows: SparseRows, order: np.ndarray, codes: np.ndarray, sizes: np.ndarray, state: State, clock: int) -> int:
    """Visit the rows and return the number of mistakes. `sizes` scale the steps; `clock` counts the earlier rows."""
    stride, scores, mistakes = len(state.scores), state.scores, 0
    for at in range(len(order)):
        if at + 2 < len(order):
            prefetch(rows.offsets, order[at + 2])
            prefetch_row(rows, order[at + 1])
        row, top = order[at], splat(-np.inf)
        store_scores(rows, row, state.weights, state.barred, scores)
        own_score, scores[codes[row]] = scores[codes[row]], -np.inf
        for k in range(0, stride, WIDTH):
            top = maximum(top, load(scores, k))
        best, step = largest(top), sizes[row] / np.sqrt(1 + state.decay * (clock + at))
        if own_score > best + step * state.margins[row]:
            continue
        rival = 0
        while scores[rival] < best:
            rival += 1
        _update(rows, row, state, codes[row], rival, step, clock + at)
        mistakes += 1
    return mistakes
