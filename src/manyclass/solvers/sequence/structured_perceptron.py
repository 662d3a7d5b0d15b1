"""The averaged structured perceptron (Collins 2002): step towards the true path, and away from the best one."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.chains import best_path
from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import aligned_zeros, element, padded
from manyclass.compute.rows import fill_scores, sparse_rows
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.sequence.problem import ChainProblem, ChainSolution
from manyclass.solvers.stopping import Certificate, Stopping


class _State(NamedTuple):
    """The weights, and `lateness`: the sum of each step times the visits before it, from which their mean follows."""

    weights: np.ndarray
    transitions: np.ndarray
    lateness: np.ndarray  # of the weights, with that of the transitions below


def solve(problem: ChainProblem, stopping: Stopping, seed: int, start: ChainSolution | None) -> ChainSolution:
    """Run all the passes, unless one makes no mistake: there is no objective."""
    n_features, n_classes, n_chains = problem.matrix.shape[1], problem.n_classes, len(problem.costs)
    stride, longest, rows = padded(n_classes), int(np.diff(problem.starts).max()), sparse_rows(problem.matrix)
    lateness, random = np.zeros((n_features + n_classes, n_classes)), np.random.default_rng(seed)
    state = _State(aligned_zeros(n_features, stride), aligned_zeros(n_classes, n_classes), lateness)
    scratch = aligned_zeros(longest, stride), aligned_zeros(n_classes), np.zeros(longest, np.int64)
    for number in stopping.passes():
        if not _visit(rows, problem.chains, random.permutation(n_chains), number * n_chains, state, scratch):
            break
    mean = np.vstack([state.weights[:, :n_classes], state.transitions]) - lateness / ((number + 1) * n_chains)
    return ChainSolution(mean[:n_features], mean[n_features:], Certificate(0.0, 0.0), number + 1)


@compiled
def _visit(
    rows: SparseRows, chains: tuple[np.ndarray, ...], order: np.ndarray, visits: int, state: _State, scratch: tuple
) -> int:
    """Take a step for each chain in `order`, and return the number of wrong rows."""
    (codes, starts, costs), (scores, best, path), mistakes = chains, scratch, 0
    for earlier, chain in enumerate(order, visits):
        start, stop = starts[chain], starts[chain + 1]
        true, found = codes[start:stop], path[: stop - start]
        fill_scores(rows, start, stop, state.weights, scores)
        best_path(scores, state.transitions, best, found)
        for at in range(stop - start):
            mistakes += found[at] != true[at]
            for classes, step in ((true, costs[chain]), (found, -costs[chain])):
                if found[at] != true[at]:
                    _step(rows, start + at, classes[at], step, earlier, state)
                if at > 0 and (found[at] != true[at] or found[at - 1] != true[at - 1]):
                    state.transitions[classes[at - 1], classes[at]] += step
                    state.lateness[len(state.weights) + classes[at - 1], classes[at]] += step * earlier
    return mistakes


@inline
def _step(rows: SparseRows, row: int, code: int, step: float, earlier: int, state: _State) -> None:
    for at in range(rows.offsets[row], rows.offsets[row + 1]):
        feature, move = element(rows.columns, at), step * element(rows.values, at)
        state.weights[feature, code] += move
        state.lateness[feature, code] += move * earlier
