"""The regularisation path: where it starts, and a solve for each C from a guess that follows it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from manyclass.solvers.linear.dispatch import solve
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping

_PROHIBITIVE = 1e100


def min_C(problem: Problem) -> float:
    """With an L1 penalty, the C up to which every weight that bears it is zero."""
    penalty, design = problem.penalty, problem.design
    factors = np.ones(design.n_features) if penalty.factors is None else penalty.factors
    barred = replace(penalty, l1_ratio=1.0, cap=None, factors=_PROHIBITIVE * (factors > 0))
    empty = solve(replace(problem, penalty=barred, loss_cap=None), 1.0, Stopping(1e-9, 100), seed=0)
    slopes = empty.duals
    if slopes is None:
        slopes = problem.loss.expand(problem.scores(empty), problem.codes, problem.row_weights).slopes
    matrix = design.centred.matrix if problem.fit_intercept and not design.is_sparse else design.matrix
    gradient = (matrix.T @ slopes)[factors > 0]
    if penalty.reference is not None:
        gradient[:, penalty.reference] = 0
    steepest = (penalty.sizes(gradient).max(axis=1) / factors[factors > 0]).max(initial=0)
    return max(penalty.l1_ratio, 1e-3) / float(steepest) if steepest > 0 else 1.0


def solve_path(problem: Problem, Cs: Iterable[float], stopping: Stopping, seed: int) -> Iterator[Solution]:
    """Yield the solution for each of `Cs`, which must rise."""
    known: list[tuple[float, Solution]] = []
    for C in Cs:
        start = _guess(known, C) if len(known) == 2 else known[0][1] if known else None
        known = [*known[-1:], (C, solve(problem, C, stopping, seed, start))]
        yield known[-1][1]


def _guess(known: list[tuple[float, Solution]], C: float) -> Solution:
    """The last solution, moved on as it moved from the one before. A weight stops at zero."""
    (earlier_C, earlier), (last_C, last) = known
    if last.support is None or last.duals is not None or last_C == earlier_C:
        return last
    reach = min(np.log(C / last_C) / np.log(last_C / earlier_C), 1)
    held = last.weights[last.support]
    moved = held + reach * (held - earlier.weights[last.support])
    weights = np.zeros(last.weights.shape)
    weights[last.support] = np.where(moved * held > 0, moved, 0)
    return last._replace(weights=weights, intercept=last.intercept + reach * (last.intercept - earlier.intercept))
