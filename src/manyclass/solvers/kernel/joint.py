"""Crammer-Singer and Weston-Watkins SVMs with a kernel, by exact row steps within a working set.

    minimise  0.5 |f|^2 + sum_i c_i (max or sum over k != y_i) max(0, 1 + s_ik - s_iy),   s_ik = f_k(x_i) + b_k

A round keeps the newer half of the working set, fills it with the worst violators, sweeps it with the steps of
`margin_step`, and brings all scores up to date in float64. A free intercept needs each class's coefficients to sum to
zero. It is the multiplier of that constraint, in an augmented Lagrangian.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import WIDTH, aligned_zeros, load, store
from manyclass.solvers.kernel import working_set
from manyclass.solvers.kernel.binary import Jobs, KernelExpansion
from manyclass.solvers.kernel.cache import Cache, Kernel, fetch, new_cache, reframe, row_at
from manyclass.solvers.kernel.working_set import WorkingSet
from manyclass.solvers.linear.dual.ascent import intercept_pace
from manyclass.solvers.linear.dual.margin_step import step_level
from manyclass.utils.threads import checkpoint

_MAX_SWEEPS = 30  # in one round


class _State(NamedTuple):
    """The joint problem at one C, and its current solution."""

    codes: np.ndarray
    costs: np.ndarray
    shares_cost: bool
    pace: float  # the weight of the squared imbalance
    duals: np.ndarray  # (n_classes, n_points); a point's own class holds minus their sum
    scores: np.ndarray  # likewise, without the intercept
    intercept: np.ndarray
    imbalance: np.ndarray
    violations: np.ndarray  # scratch, as are all below
    outsiders: np.ndarray
    first_scores: np.ndarray  # (n_members, n_classes), when the round began
    near_duals: np.ndarray  # (n_members, n_classes)
    drift: np.ndarray  # (n_classes, n_members): how far the scores have moved since
    shortfalls: np.ndarray
    pulls: np.ndarray


def solve(data: Kernel, jobs: Jobs, cache_bytes: int, shares_cost: bool) -> list[list[KernelExpansion]]:
    """Fit an expansion for each fold, for each C. All use one cache, and each C starts from the one below."""
    width, n_classes, fits = len(data.ids), len(data.starts) - 1, list[list[KernelExpansion]]()
    cache = new_cache(data, width, cache_bytes, for_pairs=False)
    codes = np.arange(n_classes).repeat(np.diff(data.starts))
    active = working_set.new_working_set(cache)
    max_size = len(active.members)
    scratch = np.zeros(width, np.float32), np.zeros(width, np.int32), *np.zeros((2, max_size, n_classes))
    scratch = *scratch, aligned_zeros(n_classes, max_size + WIDTH), *np.zeros((2, n_classes))
    for weights in jobs.weights:
        solution = *aligned_zeros(2, n_classes, width, dtype=np.float64), *np.zeros((2, n_classes))
        fits.append([])
        for C in jobs.Cs:
            pace = float(intercept_pace(C * weights, np.abs(data.diagonal).astype(np.float64), 1))
            state = _State(codes, C * weights, shares_cost, pace, *solution, *scratch)
            fits[-1].append(_settle(data, cache, active, state, jobs))
    return fits


def _settle(data: Kernel, cache: Cache, active: WorkingSet, state: _State, jobs: Jobs) -> KernelExpansion:
    """Run rounds until the certificate is met or the steps run out."""
    steps, max_steps = 0, jobs.max_steps or 5_000_000 + 1000 * len(data.ids)
    while True:
        checkpoint()
        loss, gap = _survey(state)
        primal = loss - 0.5 * float(np.vdot(state.duals, state.scores))
        # The gap holds for balanced duals. As for the linear solver, half the imbalance stands for what it lacks.
        unbalanced, violation = 0.5 * float(np.abs(state.imbalance).sum()), float(state.violations.max())
        allowed, exact = jobs.tol * (primal - gap), max(jobs.tol / 100, 1e-11)
        has_settled = (gap * (violation > exact) + unbalanced <= allowed) and violation <= 10 * jobs.tol
        if has_settled or steps >= max_steps or not np.isfinite(gap):
            error = 0.0 if has_settled else (gap + unbalanced) / max(primal - gap, 1e-300) + 1e-300
            intercept = state.intercept - state.intercept.mean()
            return KernelExpansion(sp.csr_array(-state.duals.T), intercept, np.array([steps]), float(error))
        steps += _improve(data, cache, active, state, 0.1 * violation, steps == 0)


@inline
def _standing(
    duals: np.ndarray, shortfalls: np.ndarray, own: int, cost: float, shares_cost: bool
) -> tuple[float, float]:
    """A row's loss, and how far it violates its optimality conditions."""
    worst = total = violation = 0.0
    least = 0.0 if -duals[own] < cost * (1 - 1e-12) else np.inf
    for k in range(len(shortfalls)):
        if k != own:
            dual, shortfall = duals[k], shortfalls[k]
            worst, total = max(worst, shortfall), total + max(shortfall, 0.0)
            least = min(least, shortfall if dual > 0 else np.inf)
            violation = max(violation, shortfall if dual < cost else 0.0, -shortfall if dual > 0 else 0.0)
    return (cost * worst, worst - least) if shares_cost else (cost * total, violation)


@compiled
def _survey(state: _State) -> tuple[float, float]:
    """The loss and the duality gap. Also sets the violations."""
    loss = gap = 0.0
    duals, shortfalls = state.pulls, state.shortfalls
    for point in range(len(state.costs)):
        own, state.violations[point] = state.codes[point], -1
        if state.costs[point] > 0:
            bar, credit = 1 - state.scores[own, point] - state.intercept[own], 0.0
            for k in range(len(duals)):
                duals[k], shortfalls[k] = state.duals[k, point], bar + state.scores[k, point] + state.intercept[k]
                credit += duals[k] * shortfalls[k] if k != own else 0.0
            own_loss, state.violations[point] = _standing(duals, shortfalls, own, state.costs[point], state.shares_cost)
            loss, gap = loss + own_loss, gap + own_loss - credit
    return loss, gap


@compiled
def _improve(data: Kernel, cache: Cache, active: WorkingSet, state: _State, goal: float, is_first: bool) -> int:
    """Run one round, and return the number of visits."""
    if cache.frame[0].width == 0:
        reframe(cache, 0, len(data.ids), 0, 0)
    _renew(cache, active, state, is_first)
    members, n_classes, visits = active.members[: active.size[0]], len(state.intercept), 1
    fetch(data, cache, members)
    for member, point in enumerate(members):
        for k in range(n_classes):
            state.first_scores[member, k], state.near_duals[member, k] = state.scores[k, point], state.duals[k, point]
            state.drift[k, member] = 0
    for sweep in range(_MAX_SWEEPS):
        worst, stride = 0.0, (1031, 1549, 2063, 2591, 3109)[sweep % 5]  # primes above any size: each shuffles anew
        for at in range(len(members)):
            worst = max(worst, _visit(data, cache, active, state, (at + sweep) * stride % len(members), 0.3 * goal))
        visits += len(members)
        for k in range(n_classes):
            state.intercept[k] += state.pace * state.imbalance[k]
            worst = max(worst, state.pace * abs(state.imbalance[k]))
        if worst <= goal:
            break
    for member, point in enumerate(members):
        row = cache.values[row_at(cache, point) :]
        for k in range(n_classes):
            move = state.duals[k, point] - state.near_duals[member, k]
            if move != 0:
                scores, state.duals[k, point] = state.scores[k], state.near_duals[member, k]
                for other in range(len(scores)):
                    scores[other] += move * row[other]
    return visits


@inline
def _renew(cache: Cache, active: WorkingSet, state: _State, is_first: bool) -> None:
    """Keep the newer half of the working set, and fill it with the worst violators."""
    size, max_size = active.size[0], working_set.capacity(active, cache)
    working_set.empty(active, cache)
    for at in range(size if is_first else max(size - max_size // 2, 0), size):
        if state.duals[state.codes[active.members[at]], active.members[at]] != 0:
            working_set.admit(active, cache, active.members[at])
    count, sizes = 0, state.violations
    for at in range(len(sizes)):
        if sizes[at] > 0 and not cache.is_pinned[at]:
            # Where violations tie, as at the start, a hash of the place spreads the choice over the classes.
            state.outsiders[count], sizes[count] = at, sizes[at] * (1 + (at * 40503 & 1023) / 20480)
            count += 1
    working_set.admit_largest(active, cache, state.outsiders[:count], sizes[:count], max_size - active.size[0])


@inline
def _visit(data: Kernel, cache: Cache, active: WorkingSet, state: _State, member: int, slight: float) -> float:
    """Take a member's exact step, unless its violation is `slight`. Returns that violation."""
    point, duals, shortfalls, pulls = active.members[member], state.near_duals[member], state.shortfalls, state.pulls
    own, cost, n_classes = state.codes[point], state.costs[point], len(duals)
    for k in range(n_classes):
        intercept = state.intercept[k] + state.pace * state.imbalance[k]
        shortfalls[k] = state.first_scores[member, k] + state.drift[k, member] + intercept
    bar = 1 - shortfalls[own]
    for k in range(n_classes):
        shortfalls[k] += bar
    violation = _standing(duals, shortfalls, own, cost, state.shares_cost)[1]
    if violation <= slight:
        return violation
    reach = 1 / (abs(data.diagonal[point]) + state.pace)
    for k in range(n_classes):
        pulls[k] = shortfalls[k] * reach + duals[k] - duals[own]
    pulls[own] = -np.inf
    level = step_level(pulls, n_classes, cost, state.shares_cost)
    row, total = working_set.gram_row(active, cache, member), 0.0
    for k in range(n_classes):
        pulls[k] = min(max(pulls[k] - level, 0.0), cost)
        total += pulls[k]
    pulls[own] = -total
    for k in range(n_classes):
        move = duals[k] - pulls[k]
        if move != 0:
            duals[k], first = pulls[k], k * state.drift.shape[1]
            state.imbalance[k] += move
            for at in range(0, active.size[0], WIDTH):
                store(state.drift, first + at, load(state.drift, first + at) + move * load(active.gram, row + at))
    return violation
