"""The softmax loss for boosting: probabilities, sketches of the gradients, and the leaves' Newton steps.

A row of scores is padded with `NO_CLASS`. Odds are taken against the row's own class, which spares the search for its
largest score.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute import lanes
from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lane_math import exp, maximum, minimum
from manyclass.compute.lanes import HALF, WIDTH, element, load, load_half, put, splat, store, store_half, total
from manyclass.compute.trees import LEAF
from manyclass.solvers.ensemble.grower import START, STOP
from manyclass.solvers.ensemble.histogram import MASS
from manyclass.solvers.ensemble.sampling import AHEAD, CACHED_ROWS

MAX_STEP = 2.0  # Newton's step overshoots where a class has little curvature
OWN_RIDGE = 0.15  # the part of the ridge that pulls a step towards zero, and not towards its parent's
_MAX_ODDS = 30.0  # as a logarithm; squares must fit float32
_UPPER_HALF = np.array([0] * HALF + [lanes.NO_CLASS] * HALF, np.float32)


class Drawn(NamedTuple):
    """A tree's sample. A row's probabilities are its `odds` times its scale; `odds` has a row to spare."""

    odds: np.ndarray
    scales: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


@inline
def _odds(scores: np.ndarray, at: int, own_score: float) -> lanes.Lanes:
    row = load_half(scores, at) + load(_UPPER_HALF, 0) if scores.shape[1] == HALF else load(scores, at)
    return exp(minimum(row - own_score, _MAX_ODDS))


@compiled
def own_probabilities(scores: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Write each row's probability of its own class to `out`."""
    stride = scores.shape[1]
    for row in range(len(scores)):
        own_score, odds = element(scores, row * stride + element(labels, row)), splat(0)
        for k in range(0, stride, WIDTH):
            odds += _odds(scores, row * stride + k, own_score)
        put(out, row, np.float32(1) / total(odds))


@compiled
def sketch_gradients(
    scores: np.ndarray, drawn: np.ndarray, sample: Drawn, projection: np.ndarray, sketches: np.ndarray
) -> None:
    """Write the sketch of each `drawn` row, and its probabilities to the `sample`, as wide as `scores`.

    `projection` is (n_classes, 8), with zeros up to a multiple of four rows.
    """
    (odds, scales, labels, weights), stride = sample, scores.shape[1]
    for at in range(len(drawn)):
        row, ahead = as_int(element(drawn, at)), as_int(element(drawn, min(at + AHEAD, len(drawn) - 1)))
        label, weight, first = element(labels, at), element(weights, at), at * stride
        own_score, sums, squares = element(scores, row * stride + label), splat(0), splat(0)
        for k in range(0, stride, WIDTH):
            lanes.prefetch(scores, ahead * stride + k)
            own = _odds(scores, row * stride + k, own_score)
            store(odds, first + k, own)
            sums, squares = sums + own, squares + own * own
        scale, a, b, c, d = np.float32(1) / total(sums), splat(0), splat(0), splat(0), splat(0)
        for k in range(0, len(projection), lanes.QUAD):  # four sums, so that none waits for its last term
            a += element(odds, first + k) * load_half(projection, k * HALF)
            b += element(odds, first + k + 1) * load_half(projection, (k + 1) * HALF)
            c += element(odds, first + k + 2) * load_half(projection, (k + 2) * HALF)
            d += element(odds, first + k + 3) * load_half(projection, (k + 3) * HALF)
        store_half(sketches, at * HALF, ((a + b + (c + d)) * scale - load_half(projection, label * HALF)) * weight)
        put(sketches, at * HALF + MASS, weight * max(np.float32(1) - total(squares) * scale * scale, np.float32(1e-6)))
        put(scales, at, scale)


@compiled
def sum_leaves(sample: Drawn, rows: np.ndarray, leaves: np.ndarray, sums: np.ndarray, leaf_weights: np.ndarray) -> None:
    """Add each leaf's gradients and Hessians (the diagonal) to the first two of `sums`, (_, _, padded n_classes), and
    write its weight."""
    (odds, scales, labels, weights), gradients, hessians = sample, sums[0], sums[1]
    stride, width = odds.shape[1], sums.shape[2]
    for leaf in range(len(leaf_weights)):
        weight = np.float32(0)
        for start in range(as_int(leaves[leaf, START]), as_int(leaves[leaf, STOP]), 32):  # rows that stay in the cache
            stop = min(start + 32, as_int(leaves[leaf, STOP]))
            for at in range(stop, min(stop + 32, as_int(leaves[leaf, STOP])) if len(scales) > CACHED_ROWS else 0):
                row = as_int(element(rows, at))
                for k in range(0, stride, WIDTH):
                    lanes.prefetch(odds, row * stride + k)
            for k in range(0, width, WIDTH):
                gradient, hessian = load(gradients, leaf * width + k), load(hessians, leaf * width + k)
                for at in range(start, stop):
                    row = as_int(element(rows, at))
                    own = load_half(odds, row * HALF) if stride == HALF else load(odds, row * stride + k)
                    own *= element(scales, row)
                    weighted = own * element(weights, row)
                    gradient, hessian = gradient + weighted, hessian + weighted * (1 - own)
                store(gradients, leaf * width + k, gradient)
                store(hessians, leaf * width + k, hessian)
            for at in range(start, stop):
                row = as_int(element(rows, at))
                lanes.add_to(gradients, leaf * width + element(labels, row), -element(weights, row))
                weight += element(weights, row)
        put(leaf_weights, leaf, weight)


@compiled
def newton_steps(splits: np.ndarray, ridge: float, sums: np.ndarray) -> None:
    """Write the leaves' steps to the third of `sums`, from their gradients and Hessians in the first two.

    From the root down, a node's step is `(ridge * parent's step - gradient) / (hessian + ridge * (1 + OWN_RIDGE))`.
    The leaves' steps are then clipped to `MAX_STEP`.
    """
    gradients, hessians, steps, width = sums[0], sums[1], sums[2], sums.shape[2]
    whole_ridge = ridge * (1 + OWN_RIDGE) + 1e-6
    for k in range(0, width, WIDTH):
        for split in range(len(splits) - 1, -1, -1):  # undo the splits, to sum the leaves into their parents
            kept, new = element(splits, 4 * split + LEAF) * width + k, (split + 1) * width + k
            store(gradients, kept, load(gradients, kept) + load(gradients, new))
            store(hessians, kept, load(hessians, kept) + load(hessians, new))
        store(steps, k, (0 - load(gradients, k)) / (load(hessians, k) + whole_ridge))
        for split in range(len(splits)):
            kept, new = element(splits, 4 * split + LEAF) * width + k, (split + 1) * width + k
            store(gradients, kept, load(gradients, kept) - load(gradients, new))
            store(hessians, kept, maximum(load(hessians, kept) - load(hessians, new), 0))
            pull = load(steps, kept) * ridge
            store(steps, kept, (pull - load(gradients, kept)) / (load(hessians, kept) + whole_ridge))
            store(steps, new, (pull - load(gradients, new)) / (load(hessians, new) + whole_ridge))
        for at in range(k, (len(splits) + 1) * width, width):
            store(steps, at, maximum(minimum(load(steps, at), MAX_STEP), -MAX_STEP))
