"""One binary kernel SVM, by sequential minimal optimisation within a working set.

    maximise  sum_i y_i c_i - 0.5 c'Kc,   with sum_i c_i = 0 and low_i <= c_i <= high_i

Here `c_i = y_i alpha_i`, and a point's pull is `y_i - (Kc)_i`. At the optimum the intercept lies between the pulls of
the points that can rise and of those that can fall. A round admits the worst violators to the working set and drops its
idle members, which is shrinking; moves pairs chosen by second-order gain (Fan, Chen and Lin 2005) in float32 lanes; and
brings every pull up to date in float64, so that rounding never builds up.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, inline
from manyclass.compute.lane_math import largest, maximum, tag_of_largest, tagged
from manyclass.compute.lanes import WIDTH, aligned_zeros, element, load, splat, store
from manyclass.solvers.kernel.cache import Cache, Kernel, fetch, point_at, row_at
from manyclass.solvers.kernel.working_set import WorkingSet, admit, admit_largest, capacity, empty, gram_row

_FAR = 1e30
_FIRST_MEMBERS = 32
_STEPS_A_MEMBER = 30  # in one round


class Machine(NamedTuple):
    """One SVM's state, by place in the cache's frame. A place that takes no part has both bounds zero."""

    signs: np.ndarray
    low: np.ndarray
    high: np.ndarray
    coef: np.ndarray
    pull: np.ndarray
    outsiders: np.ndarray  # scratch, as are all below: two lists of places, and how far each violates
    violations: np.ndarray
    moves: np.ndarray  # by member, as are all below
    near_pull: np.ndarray  # less the intercept, to make the most of float32
    no_rise: np.ndarray  # _FAR for a member that cannot, or else 0
    no_fall: np.ndarray
    diagonal: np.ndarray


class Survey(NamedTuple):
    """How near a machine is to its optimum."""

    intercept: float
    violation: float  # of the worst pair
    dual: float
    gap: float


def new_machine(active: WorkingSet, width: int) -> Machine:
    lists = np.zeros((2, width + 1), np.int32), np.zeros((2, width + 1), np.float32)
    by_member = np.zeros(len(active.members)), *aligned_zeros(4, len(active.members))
    arrays = *aligned_zeros(5, width, dtype=np.float64), *lists, *by_member
    return Machine(*arrays)


@inline
def survey(machine: Machine, width: int) -> Survey:
    """The machine's intercept, worst violation, dual objective and duality gap."""
    top, bottom, free_pull, n_free = -np.inf, np.inf, 0.0, 0
    for place in range(width):
        coef, pull = machine.coef[place], machine.pull[place]
        can_rise, can_fall = coef < machine.high[place], coef > machine.low[place]
        top, bottom = max(top, pull if can_rise else -np.inf), min(bottom, pull if can_fall else np.inf)
        free_pull, n_free = free_pull + (pull if can_rise & can_fall else 0.0), n_free + (can_rise & can_fall)
    intercept = free_pull / n_free if n_free else 0.5 * (top + bottom)
    dual = gap = 0.0
    for place in range(width):
        coef, excess = machine.coef[place], machine.pull[place] - intercept
        gap += max((machine.high[place] - coef) * excess, (machine.low[place] - coef) * excess)
        dual += coef * (machine.signs[place] + excess)
    return Survey(intercept, top - bottom, 0.5 * dual, gap)


@inline
def is_settled(state: Survey, tol: float) -> bool:
    """Whether to stop. Nearly exact margins suffice too, since a huge C multiplies their rounding into any gap."""
    return (state.gap <= tol * state.dual and state.violation <= 10 * tol) or state.violation <= max(tol / 100, 1e-11)


@inline
def improve(
    kernel: Kernel, cache: Cache, active: WorkingSet, machine: Machine, state: Survey, tol: float, max_steps: int
) -> tuple[int, int]:
    """Run one round. Returns the steps taken, and the kernel rows computed."""
    is_whole = _renew(cache, active, machine, state)
    members = active.members[: active.size[0]]
    computed = fetch(kernel, cache, members)
    # While outsiders wait, the exact optimum of the members is of no use.
    needed = min(tol * state.dual / state.gap, 10 * tol / state.violation)
    goal = state.violation * (min(max(0.7 * needed, 0.02), 0.5) if is_whole else 0.2)
    flattest = _load_members(kernel, cache, members, machine, state.intercept)
    steps = _move_pairs(cache, active, machine, goal, flattest, min(max_steps, _STEPS_A_MEMBER * len(members)))
    _update_pulls(cache, members, machine)
    return steps, computed


@inline
def _renew(cache: Cache, active: WorkingSet, machine: Machine, state: Survey) -> bool:
    """Drop idle members and admit the worst violators. Returns whether the set has every violator now."""
    size, max_size, busy = active.size[0], capacity(active, cache), 0
    for place in active.members[:size]:
        busy += _is_busy(machine, place, state)
    quota = min(max(_FIRST_MEMBERS, busy // 2), max_size // 2) // 2  # of each side
    risers, fallers = _list_outsiders(cache, machine, state.intercept)
    coming = min(risers, quota) + min(fallers, quota)
    if size + coming > max_size or busy < size // 2:
        surplus = busy + coming - max_size  # the oldest go
        empty(active, cache)
        for at in range(size):
            place = active.members[at]
            if _is_busy(machine, place, state):
                if surplus <= 0:
                    admit(active, cache, place)
                surplus -= 1
        if busy + coming > max_size:  # the worst violator may have been among them
            risers, fallers = _list_outsiders(cache, machine, state.intercept)
            quota = min(quota, (max_size - active.size[0]) // 2)
    for side in range(2):
        count = fallers if side else risers
        admit_largest(active, cache, machine.outsiders[side, :count], machine.violations[side, :count], quota)
    return max(risers, fallers) <= quota


@inline
def _is_busy(machine: Machine, place: int, state: Survey) -> bool:
    excess, coef, slack = machine.pull[place] - state.intercept, machine.coef[place], 0.25 * state.violation
    return ((coef < machine.high[place]) & (excess > -slack)) | ((coef > machine.low[place]) & (excess < slack))


@inline
def _list_outsiders(cache: Cache, machine: Machine, intercept: float) -> tuple[int, int]:
    """List the violators outside the set, and return how many would rise and how many would fall."""
    risers = fallers = np.uint32(0)
    for place in range(cache.frame[0].width):
        excess, coef, is_outside = machine.pull[place] - intercept, machine.coef[place], not cache.is_pinned[place]
        machine.outsiders[0, risers], machine.violations[0, risers] = place, excess
        machine.outsiders[1, fallers], machine.violations[1, fallers] = place, -excess
        rises = is_outside & (coef < machine.high[place]) & (excess >= 0)
        risers += np.uint32(rises)
        fallers += np.uint32(is_outside & (coef > machine.low[place]) & (excess <= 0) & (not rises))
    return as_int(risers), as_int(fallers)


@inline
def _load_members(kernel: Kernel, cache: Cache, members: np.ndarray, machine: Machine, intercept: float) -> float:
    """Copy the members' state to float32. Returns the least curvature that float32 kernel values can resolve."""
    longest = 1e-20
    for member in range(len(members)):
        place = members[member]
        machine.near_pull[member], machine.moves[member] = machine.pull[place] - intercept, machine.coef[place]
        machine.diagonal[member] = kernel.diagonal[point_at(cache, place)]
        longest += abs(machine.diagonal[member]) / len(members)
        _mark_bounds(machine, member, place)
    for member in range(len(members), -(-len(members) // WIDTH) * WIDTH):
        machine.no_rise[member] = machine.no_fall[member] = _FAR
        machine.near_pull[member] = 0
    return 1e-8 * longest


@inline
def _mark_bounds(machine: Machine, member: int, place: int) -> None:
    machine.no_rise[member] = 0.0 if machine.coef[place] < machine.high[place] else _FAR
    machine.no_fall[member] = 0.0 if machine.coef[place] > machine.low[place] else _FAR


@inline
def _move_pairs(cache: Cache, active: WorkingSet, machine: Machine, goal: float, flattest: float, quota: int) -> int:
    """Take SMO steps until no pair violates by more than `goal`, and return their number."""
    size, gram, pulls, diagonal = active.size[0], active.gram, machine.near_pull, machine.diagonal
    best = splat(-_FAR)
    for at in range(0, size, WIDTH):
        best = maximum(tagged(load(pulls, at) - load(machine.no_rise, at), at), best)
    for steps in range(quota):
        i = as_int(tag_of_largest(best))
        row_i, top, gains, widest = gram_row(active, cache, i), element(pulls, i), splat(-_FAR), splat(0.0)
        for at in range(0, size, WIDTH):
            gap = maximum(top - load(pulls, at) - load(machine.no_fall, at), 0.0)
            curvature = maximum(element(diagonal, i) + load(diagonal, at) - 2.0 * load(gram, row_i + at), flattest)
            gains, widest = maximum(tagged(gap * gap / curvature, at), gains), maximum(gap, widest)
        j = as_int(tag_of_largest(gains))
        if largest(widest) <= (goal if steps else 0.0) or machine.no_rise[i] or machine.no_fall[j]:
            return steps + 1
        row_j, rising, falling = gram_row(active, cache, j), active.members[i], active.members[j]
        bend = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * element(gram, row_i + j), flattest)
        headroom, legroom = machine.high[rising] - machine.coef[rising], machine.coef[falling] - machine.low[falling]
        step = min(max(top - pulls[j], 0) / bend, headroom, legroom)
        # Bounds are met exactly, so that no test for them needs a tolerance that scales with C.
        machine.coef[rising] = machine.high[rising] if step >= headroom * (1 - 1e-14) else machine.coef[rising] + step
        machine.coef[falling] = machine.low[falling] if step >= legroom * (1 - 1e-14) else machine.coef[falling] - step
        _mark_bounds(machine, i, rising)
        _mark_bounds(machine, j, falling)
        best = splat(-_FAR)
        for at in range(0, size, WIDTH):
            moved = load(pulls, at) - step * (load(gram, row_i + at) - load(gram, row_j + at))
            store(pulls, at, moved)
            best = maximum(tagged(moved - load(machine.no_rise, at), at), best)
    return quota


@inline
def _update_pulls(cache: Cache, members: np.ndarray, machine: Machine) -> None:
    """Apply the members' moves to all pulls, four rows at a time: the pulls cost more to access than a row."""
    moved, moves, count = cache.targets, machine.moves, 0
    for member in range(len(members)):
        moves[count], moved[count] = machine.coef[members[member]] - moves[member], row_at(cache, members[member])
        count += moves[count] != 0
    pulls, values = machine.pull[: cache.frame[0].width], cache.values
    for at in range(0, count, 4):
        a, b, c, d = at, min(at + 1, count - 1), min(at + 2, count - 1), min(at + 3, count - 1)
        first, second, third, fourth = values[moved[a] :], values[moved[b] :], values[moved[c] :], values[moved[d] :]
        p, q, r, s = moves[a], moves[b] * (b > a), moves[c] * (c > b), moves[d] * (d > c)
        for place in range(len(pulls)):
            pulls[place] -= (p * first[place] + q * second[place]) + (r * third[place] + s * fourth[place])
