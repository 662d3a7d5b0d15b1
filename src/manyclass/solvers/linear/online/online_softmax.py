"""Softmax regression a row at a time, with no learning rate.

Each weight has a precision, which starts at the prior's 1 / C and grows with the square of each slope that it meets.
Its step is the slope over its precision: a Newton step on all rows so far, as far as a diagonal Hessian can tell. A
weight is kept as a sum, its product with its precision; shrinking that sum towards zero gives the L1 penalty.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import exp, in_lane, largest, maximum
from manyclass.compute.lanes import WIDTH, Lanes, element, load, splat, store, total
from manyclass.compute.rows import shrunk
from manyclass.compute.sparse import SparseRows

_LONGEST_MOVE = 2.0  # of a score for one row, however large its values
_SETTLED = 100.0  # rows' worth of precision


class State(NamedTuple):
    """The learner's state. Arrays over classes are padded to whole vectors."""

    sums: np.ndarray
    precisions: np.ndarray
    thresholds: np.ndarray  # for each feature
    barred: np.ndarray  # added to the scores: zero for a class, and hugely negative for padding
    reference: int  # a class whose weights stay zero, or -1
    scratch: np.ndarray  # two rows


@inline
def _weight(state: State, feature: int, where: int) -> tuple[Lanes, Lanes]:
    """Sixteen weights, and their variances."""
    variance = 1.0 / load(state.precisions, where)
    return shrunk(load(state.sums, where), element(state.thresholds, feature)) * variance, variance


@compiled
def learn(rows: SparseRows, order: np.ndarray, targets: np.ndarray, costs: np.ndarray, state: State) -> None:
    """Take a step for each row in `order`. `targets` has a distribution over the classes for each place in it."""
    stride, scratch = len(state.barred), state.scratch
    for place, row in enumerate(order):
        top = splat(-np.inf)
        for k in range(0, stride, WIDTH):
            scores, reach = load(state.barred, k), splat(0.0)
            for at in range(rows.offsets[row], rows.offsets[row + 1]):
                value, feature = element(rows.values, at), element(rows.columns, at)
                weight, variance = _weight(state, feature, feature * stride + k)
                scores, reach = scores + value * weight, reach + value * value * variance
            store(scratch, k, scores)
            store(scratch, stride + k, reach)
            top = maximum(top, scores)
        peak, mass = largest(top), splat(0.0)
        for k in range(0, stride, WIDTH):
            store(scratch, k, exp(load(scratch, k) - peak))
            mass += load(scratch, k)
        for k in range(0, stride, WIDTH):
            probability = load(scratch, k) / total(mass)
            error = in_lane(state.reference - k, 0.0, load(targets, place * stride + k) - probability)
            size = maximum(error, 0.0 - error)
            if largest(size) < 1e-5:
                continue
            pull = costs[row] * error / (1.0 + costs[row] * size * load(scratch, stride + k) * (1 / _LONGEST_MOVE))
            curvature = costs[row] * maximum(size, 1e-8) * maximum(size, 1e-8)
            for at in range(rows.offsets[row], rows.offsets[row + 1]):
                value, feature = element(rows.values, at), element(rows.columns, at)
                where, square = feature * stride + k, value * value
                (weight, _), precision = _weight(state, feature, where), load(state.precisions, where)
                # Early mistakes overstate the curvature that will remain, so they count for less.
                growth = square * curvature * (0.1 + 0.5 * precision / (precision + _SETTLED * costs[row] * square))
                store(state.sums, where, load(state.sums, where) + value * pull + growth * weight)
                store(state.precisions, where, precision + growth)
