"""A max-margin chain, by block-coordinate Frank-Wolfe with averaging (Lacoste-Julien et al. 2013).

The loss is `max_paths (wrong rows + score) - score(true path)`. A chain's duals are its cost times the difference
between the true path and a mixture of others. A step moves them towards the path that attains the maximum.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyclass.compute.chains import best_path, best_paths
from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import WIDTH, aligned_zeros, element, load, padded, splat, store, total
from manyclass.compute.rows import add_row, fill_scores, row_scores, sparse_rows
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.sequence.problem import ChainProblem, ChainSolution
from manyclass.solvers.stopping import Certificate, Stopping

_CERTIFY_EVERY = 5


class _State(NamedTuple):
    """The duals, and the weights and transitions that follow from them."""

    weights: np.ndarray
    transitions: np.ndarray
    duals: np.ndarray  # (n_samples, n_classes)
    link_duals: np.ndarray  # (n_chains, n_classes, n_classes)


class _Scratch(NamedTuple):
    scores: np.ndarray
    moves: np.ndarray
    link_moves: np.ndarray
    weight_moves: np.ndarray  # zero between chains
    best: np.ndarray
    path: np.ndarray


def solve(problem: ChainProblem, stopping: Stopping, seed: int, start: ChainSolution | None) -> ChainSolution:
    """Visit the chains until the duality gap of the averaged point meets `tol`."""
    (n_rows, n_features), n_classes, n_chains = problem.matrix.shape, problem.n_classes, len(problem.costs)
    stride, longest, square = padded(n_classes), int(np.diff(problem.starts).max()), (n_classes, n_classes)
    sizes = (n_features, stride), square, (n_rows, stride), (n_chains, *square)
    state = _State._make(aligned_zeros(*shape) for shape in sizes)
    shapes = (longest, stride), (longest, stride), square, (n_features, stride), (n_classes,)
    scratch = _Scratch(*(aligned_zeros(*shape) for shape in shapes), np.zeros(longest, np.int64))  # type: ignore[call-arg]
    rows, random = sparse_rows(problem.matrix), np.random.default_rng(seed)
    mean = np.zeros((n_features + n_classes, n_classes))
    for number in stopping.passes():
        _visit(rows, problem.chains, random.permutation(n_chains), state, scratch)
        point = np.vstack([state.weights[:, :n_classes], state.transitions]).astype(np.float64)
        mean += (point - mean) * 4 / (number + 4)
        if (number + 1) % _CERTIFY_EVERY == 0 or number + 1 == stopping.max_passes:
            objective = _objective(problem, mean)
            bound = state.duals[np.arange(n_rows), problem.codes].sum(dtype=np.float64) - 0.5 * np.vdot(point, point)
            certificate = Certificate(objective, max(objective - float(bound), 0.0))
            if stopping.is_met(certificate):
                break
    return ChainSolution(mean[:n_features], mean[n_features:], certificate, number + 1)


def _objective(problem: ChainProblem, point: np.ndarray) -> float:
    emissions, transitions = problem.emissions(point[: -problem.n_classes]), point[-problem.n_classes :]
    raised = emissions + (problem.codes[:, None] != np.arange(problem.n_classes))
    worst = best_paths(raised, transitions, problem.starts)
    rival = replace(problem, codes=worst)
    loss = rival.true_score(raised, transitions) - problem.true_score(emissions, transitions)
    return loss + 0.5 * float(np.vdot(point, point))


@compiled
def _visit(
    rows: SparseRows, chains: tuple[np.ndarray, ...], order: np.ndarray, state: _State, scratch: _Scratch
) -> None:
    """Take a Frank-Wolfe step for each chain in `order`."""
    (codes, starts, costs), moves, link_moves = chains, scratch.moves, scratch.link_moves
    stride, n_classes = state.weights.shape[1], len(state.transitions)
    for chain in order:
        start, stop, cost, link_duals = starts[chain], starts[chain + 1], costs[chain], state.link_duals[chain]
        true, path = codes[start:stop], scratch.path[: stop - start]
        fill_scores(rows, start, stop, state.weights, scratch.scores)
        gap = 0.0
        for at in range(len(path)):
            scratch.scores[at, true[at]] -= 1  # as good as raising all the others
            gap -= scratch.scores[at, true[at]] * cost
            gap += cost * state.transitions[true[at - 1], true[at]] * -(at > 0)
            for k in range(stride):
                moves[at, k] = -state.duals[start + at, k]
                gap -= moves[at, k] * scratch.scores[at, k]
        gap += cost * best_path(scratch.scores, state.transitions, scratch.best, path)
        for cell in range(n_classes**2):
            link_moves.flat[cell] = -element(link_duals, cell)
            gap += element(link_duals, cell) * element(state.transitions, cell)
        if gap <= 0:
            continue
        for at in range(len(path)):
            moves[at, true[at]] += cost
            moves[at, path[at]] -= cost
            if at > 0:
                link_moves[true[at - 1], true[at]] += cost
                link_moves[path[at - 1], path[at]] -= cost
        size = _squared_move(rows, start, stop, scratch)
        step = np.float32(gap / size if gap < size else 1.0)
        for row in range(start, stop):
            for first in range(0, stride, WIDTH):
                move = step * load(moves, (row - start) * stride + first)
                store(state.duals, row * stride + first, load(state.duals, row * stride + first) + move)
                add_row(rows, row, state.weights, stride, first, move)
        for before in range(n_classes):
            for k in range(n_classes):
                link_duals[before, k] += step * link_moves[before, k]
                state.transitions[before, k] += step * link_moves[before, k]


@inline
def _squared_move(rows: SparseRows, start: int, stop: int, scratch: _Scratch) -> float:
    """The squared length of a whole step, in the weights and transitions."""
    stride, size, sums = scratch.moves.shape[1], 0.0, scratch.weight_moves
    for first in range(0, stride, WIDTH):
        for row in range(start, stop):
            add_row(rows, row, sums, stride, first, load(scratch.moves, (row - start) * stride + first))
        for row in range(start, stop):
            move = load(scratch.moves, (row - start) * stride + first)
            size += total(move * row_scores(rows, row, sums, stride, first))
        for at in range(rows.offsets[start], rows.offsets[stop]):
            store(sums, element(rows.columns, at) * stride + first, splat(0.0))
    for cell in range(scratch.link_moves.size):
        size += element(scratch.link_moves, cell) ** 2
    return size
