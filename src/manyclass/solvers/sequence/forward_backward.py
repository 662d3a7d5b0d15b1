"""A CRF's loss and slopes by forward-backward in float32 lanes, which serves unless transitions are extreme."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import exp, in_lane, largest, maximum
from manyclass.compute.lanes import NO_CLASS, WIDTH, Lanes, aligned_zeros, element, load, padded, splat, store, total
from manyclass.solvers.sequence.problem import ChainProblem

MAX_SPREAD = 16.0  # of the transitions: two of them cannot make up for an emission that `exp` has cut off

_CALL_ROWS = 8192  # float32 sums run over about so many rows


class _Steps(NamedTuple):
    """`exp` of the transitions and of their transpose, with zeros in the padding."""

    onward: np.ndarray
    back: np.ndarray


class _Scratch(NamedTuple):
    forward: np.ndarray
    masses: np.ndarray
    backward: np.ndarray
    flow: np.ndarray


def loss_and_slopes(
    problem: ChainProblem, emissions: np.ndarray, transitions: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss, and its slopes by the emissions and by the transitions."""
    n_classes, stride, starts = problem.n_classes, padded(problem.n_classes), problem.starts
    scores, steps = aligned_zeros(len(emissions), stride), _Steps(*aligned_zeros(2, n_classes, stride))
    scores[:, :n_classes], scores[:, n_classes:] = emissions, NO_CLASS
    lowered, longest = transitions - transitions.max(), int(np.diff(starts).max())
    steps.onward[:, :n_classes], steps.back[:, :n_classes] = np.exp(lowered), np.exp(lowered.T)
    scratch = _Scratch(aligned_zeros(longest, stride), aligned_zeros(longest), *aligned_zeros(2, stride))
    loss, links = -float(np.vdot(problem.links, lowered)), np.zeros((n_classes, stride))
    for order in np.array_split(np.arange(len(problem.costs)), 1 + len(scores) // _CALL_ROWS):
        part = aligned_zeros(n_classes, stride)
        loss += _sweep(problem.chains, order, steps, scratch, scores, part)
        links += part
    return loss, scores[:, :n_classes], (links * steps.onward)[:, :n_classes] - problem.links


@compiled
def _sweep(
    chains: tuple, order: np.ndarray, steps: _Steps, scratch: _Scratch, scores: np.ndarray, links: np.ndarray
) -> float:
    """Turn `scores` into their slopes, add the expected transitions over their factors to `links`; return the loss."""
    stride, loss, (forward, masses, backward, flow) = scores.shape[1], 0.0, scratch
    codes, starts, costs = chains
    for chain in order:
        start, length, cost = starts[chain], starts[chain + 1] - starts[chain], np.float32(costs[chain])
        for at in range(length):
            row, top, mass = (start + at) * stride, splat(NO_CLASS), splat(0.0)
            for k in range(0, stride, WIDTH):
                top = maximum(top, load(scores, row + k))
            peak, own = largest(top), element(scores, row + codes[start + at])
            for k in range(0, stride, WIDTH):
                factor = exp(load(scores, row + k) - peak)
                store(scores, row + k, factor)
                if at > 0:
                    factor *= _product(forward, (at - 1) * stride, steps.onward, k)
                store(forward, at * stride + k, factor)
                mass += factor
            masses[at] = total(mass)
            loss += cost * (np.log(np.float64(masses[at])) + (peak - own))
            for k in range(0, stride, WIDTH):
                store(forward, at * stride + k, load(forward, at * stride + k) / masses[at])
        for k in range(0, stride, WIDTH):
            store(backward, k, splat(1.0))
        for at in range(length - 1, -1, -1):
            row = (start + at) * stride
            for k in range(0, stride, WIDTH):
                store(flow, k, load(scores, row + k) * load(backward, k) / masses[at])
                factor = load(forward, at * stride + k) * load(backward, k)
                store(scores, row + k, cost * in_lane(codes[start + at] - k, factor - 1.0, factor))
            for k in range(0, stride * (at > 0), WIDTH):
                store(backward, k, _product(flow, 0, steps.back, k))
                pull = cost * load(flow, k)
                for before in range(len(links)):
                    cell = before * stride + k
                    store(links, cell, load(links, cell) + element(forward, (at - 1) * stride + before) * pull)
    return loss


@inline
def _product(vectors: np.ndarray, start: int, matrix: np.ndarray, first: int) -> Lanes:
    """Sixteen columns of a vector times the matrix. Two sums, so that an addition need not wait for the last."""
    (size, stride), even, odd = matrix.shape, splat(0.0), splat(0.0)
    for at in range(0, size - 1, 2):
        even += element(vectors, start + at) * load(matrix, at * stride + first)
        odd += element(vectors, start + at + 1) * load(matrix, (at + 1) * stride + first)
    if size % 2:
        even += element(vectors, start + size - 1) * load(matrix, (size - 1) * stride + first)
    return even + odd
