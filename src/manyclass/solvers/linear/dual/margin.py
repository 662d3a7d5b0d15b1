"""Crammer-Singer and Weston-Watkins SVMs, by dual block ascent with shrinking.

    minimise  0.5 |W|^2 + sum_i c_i (max or sum over k != y_i) max(0, 1 + s_ik - s_iy),   s_i = W' x_i + b

`margin_step` has a row's exact step. Few classes ever come near a row's margin, so each row lists the vectors of
sixteen classes that hold its rivals. Narrow visits score and move only those, and skip a row that has none. A wide pass
scores all classes and renews the lists; with the weights held still it is also the certificate. With few classes, every
visit is wide. With an intercept, the certificate adds half the duals' imbalance to the gap, which makes it a bound if
the intercept is within 0.5 of the best.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lane_math import absolute, if_greater, in_lane, largest, maximum
from manyclass.compute.lanes import NO_CLASS, WIDTH, aligned_zeros, element, load, padded, prefetch, splat, store, total
from manyclass.compute.rows import add_row, row_scores
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.linear.dual import ascent
from manyclass.solvers.linear.dual.ascent import RESTING, State, Visit
from manyclass.solvers.linear.dual.margin_step import solve_for_separate_costs, solve_for_shared_cost
from manyclass.solvers.linear.nonsmooth_losses import Margins
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping, has_stalled
from manyclass.utils.arrays import chunks

_NEAR = 0.02  # a class this far from counting is no rival
_WIDE_PASSES = 3  # at the start, while rivals change too fast for lists
_FEW_LANES = 4 * WIDTH  # working on this many at once is cheaper than picking out the rivals
_ROWS_A_CALL = 4096
_MAX_PASSES = 30  # between certificates, counting visits


class _Rivals(NamedTuple):
    """Each row's list of vectors of classes, and scratch for the vectors on the list of the row in hand."""

    codes: np.ndarray
    shares_cost: bool
    firsts: np.ndarray  # (n_samples + 1, n_vectors): each listed vector's first class. The last list has them all.
    counts: np.ndarray  # the lists' lengths
    shortfalls: np.ndarray
    against: np.ndarray  # the duals of the wrong classes, which `State` holds negated


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Alternate narrow rounds with certificates, until one is met or they stall."""
    folded, n_classes, random = problem.design.folded, problem.loss.n_scores, np.random.default_rng(seed)
    state, rivals = _start(problem, C, start)

    def visit(order: np.ndarray, wide: bool = False) -> None:
        for some in chunks(order, _ROWS_A_CALL):
            _visit(folded.rows, some, state, rivals, wide)

    def certify() -> Certificate:
        sums = [_measure(folded.rows, some, state, rivals) for some in chunks(problem.members, _ROWS_A_CALL)]
        loss, gap = np.sum(sums, axis=0).tolist()
        return Certificate(loss + ascent.half_squared_norm(state.weights), gap + _cost_of_balance(state))

    for _ in range(_WIDE_PASSES):
        visit(random.permutation(problem.members), wide=True)
    certificate, errors = certify(), list[float]()
    for _ in stopping.passes():
        errors.append(certificate.error)
        if stopping.is_met(certificate) or has_stalled(errors, patience=8):
            break
        goal = max(0.1 * certificate.error, 0.75 * stopping.tol * (certificate.objective - certificate.error))
        _narrow_gap(state, visit, goal, random)
        certificate = certify()
    weights, intercept = folded.unfold(state.weights, n_classes), state.intercept[:n_classes].astype(np.float64)
    duals = state.duals[:, :n_classes]
    return Solution(weights, intercept - intercept.mean(), certificate, len(errors), duals, is_dual_sum=True)


def _narrow_gap(state: State, visit: Visit, goal: float, random: np.random.Generator) -> None:
    """Run narrow visits, to rows drawn in proportion to their gap, until what they see of it is under `goal`."""
    budget, awake = _MAX_PASSES * len(state.gaps), np.flatnonzero(state.gaps != RESTING)
    while budget > 0:
        gaps = state.gaps[awake]
        if (seen := np.maximum(gaps, 0).sum()) + _cost_of_balance(state) < goal:
            return
        chances = 0.15 + gaps * (0.35 * len(awake) / (seen + 1e-300))
        chosen = awake[(random.random(len(awake)) < chances) & (gaps != RESTING)]
        state.intercept[:] += 0.25 * state.pace * state.imbalance  # a round is only a part of a pass
        visit(random.permutation(chosen))
        budget -= len(chosen) + len(state.gaps) // 100 + 1


def _start(problem: Problem, C: float, start: Solution | None) -> tuple[State, _Rivals]:
    """The first state: zero, or with the duals of `start`."""
    assert isinstance(problem.loss, Margins)
    design, n_classes, costs = problem.design, problem.loss.n_scores, C * problem.row_weights
    stride, (norms, _), shares_cost = padded(n_classes), design.profile, problem.loss.shares_cost
    duals, intercept = aligned_zeros(design.n_rows, stride), aligned_zeros(stride)
    intercept[n_classes:] = NO_CLASS
    if start is not None and start.duals is not None:
        duals[:, :n_classes], intercept[:n_classes] = start.duals, start.intercept
        _make_feasible(duals, problem.codes, costs, shares_cost)
    pace = ascent.intercept_pace(costs, norms, n_classes) if problem.fit_intercept else 0.0
    firsts = np.tile(np.arange(0, stride, WIDTH, dtype=np.int32), (design.n_rows + 1, 1))
    counts = np.full(len(firsts), stride // WIDTH, np.int32)
    rivals = _Rivals(problem.codes.astype(np.int32), shares_cost, firsts, counts, *aligned_zeros(2, stride))
    return ascent.start_state(design.folded, costs, norms, duals, intercept, pace), rivals


def _make_feasible(duals: np.ndarray, codes: np.ndarray, costs: np.ndarray, shares_cost: bool) -> None:
    """Shrink each row of duals from another C or other rows until it is within its cost."""
    own = np.arange(len(duals)), codes
    np.minimum(duals, 0, out=duals)
    duals[own] = 0
    needed = -(duals.sum(axis=1) if shares_cost else duals.min(axis=1))
    duals *= np.divide(costs, needed, out=np.ones(len(duals)), where=needed > costs)[:, None]
    duals[own] = -duals.sum(axis=1)


def _cost_of_balance(state: State) -> float:
    """A bound on what the gap misses with a free intercept, `imbalance . (best intercept - intercept)`. It holds for an
    intercept within half a margin of the best."""
    return 0.5 * float(np.abs(state.imbalance).sum()) if state.pace else 0.0


@inline
def _first(rivals: _Rivals, listed: int, place: int) -> int:
    return as_int(element(rivals.firsts, listed * rivals.firsts.shape[1] + place))


@inline
def _score(rows: SparseRows, row: int, state: State, rivals: _Rivals, listed: int) -> float:
    """Fill the scratch for the listed vectors, and return the largest shortfall. The row's own class gets none."""
    stride, own, own_place = len(state.intercept), rivals.codes[row], 0
    for place in range(rivals.counts[listed]):
        first, at = _first(rivals, listed, place), place * WIDTH
        store(rivals.shortfalls, at, row_scores(rows, row, state.weights, stride, first) + load(state.intercept, first))
        store(rivals.against, at, in_lane(own - first, 0.0, 0.0 - load(state.duals, row * stride + first)))
        own_place = at + own - first if first <= own else own_place
    margin, worst = element(rivals.shortfalls, own_place) - np.float32(1), splat(NO_CLASS)
    for at in range(0, rivals.counts[listed] * WIDTH, WIDTH):
        shortfall = in_lane(own_place - at, NO_CLASS, load(rivals.shortfalls, at) - margin)
        store(rivals.shortfalls, at, shortfall)
        worst = maximum(worst, shortfall)
    return largest(worst)


@inline
def _review(row: int, state: State, rivals: _Rivals, size: int, worst: float) -> tuple[float, float]:
    """The row's loss and gap, from `size` lanes of the scratch. It rests unless a rival's dual may still move."""
    cost, bar = np.float32(state.costs[row]), _bar(rivals, worst)
    all_short = gain = unsettled = splat(0.0)
    for at in range(0, size, WIDTH):
        shortfall, dual = load(rivals.shortfalls, at), load(rivals.against, at)
        all_short, gain = all_short + maximum(shortfall, 0.0), gain + dual * shortfall
        is_rival = if_greater(shortfall, bar, 1.0, dual)
        unsettled += if_greater(cost, dual, is_rival, if_greater(shortfall, _NEAR, 0.0, 1.0))
    loss = state.costs[row] * (max(worst, 0.0) if rivals.shares_cost else total(all_short))
    gap = max(loss - total(gain), 0.0)
    state.gaps[row] = gap if total(unsettled) > 0 else RESTING
    return loss, gap


@inline
def _bar(rivals: _Rivals, worst: float) -> float:
    """The shortfall above which a class is a rival."""
    return (max(worst, 0.0) if rivals.shares_cost else 0.0) - _NEAR


@inline
def _renew_list(row: int, rivals: _Rivals, listed: int, worst: float) -> None:
    """Keep the vectors that hold the row's own class, a dual or a rival."""
    if len(rivals.shortfalls) > _FEW_LANES:
        kept, bar = 0, _bar(rivals, worst)
        for place in range(rivals.counts[listed]):
            first, at = _first(rivals, listed, place), place * WIDTH
            is_rival = if_greater(load(rivals.shortfalls, at), bar, 1.0, load(rivals.against, at))
            rivals.firsts[row, kept] = first
            kept += largest(in_lane(rivals.codes[row] - first, 1.0, is_rival)) > 0
        rivals.counts[row] = kept


@inline
def _list_for(row: int, rivals: _Rivals, wide: bool) -> int:
    return len(rivals.codes) if wide or len(rivals.shortfalls) <= _FEW_LANES else row


@inline
def _look_ahead(rows: SparseRows, order: np.ndarray, at: int, state: State, rivals: _Rivals, wide: bool) -> None:
    """Prefetch the list of the row after next, and the duals and weights on the list of the next."""
    if at + 2 < len(order):
        ascent.look_ahead(rows, order, at, state)
        prefetch(rivals.codes, order[at + 2])
        prefetch(rivals.counts, order[at + 2])
        prefetch(rivals.firsts, order[at + 2] * rivals.firsts.shape[1])
        listed = _list_for(order[at + 1], rivals, wide)
        for place in range(min(rivals.counts[listed], ascent.PREFETCHED_VECTORS)):
            ascent.prefetch_vector(rows, order[at + 1], state, _first(rivals, listed, place))


@compiled
def _visit(rows: SparseRows, order: np.ndarray, state: State, rivals: _Rivals, wide: bool) -> None:
    """Take the exact step of each row in `order`. If `wide`, score all classes."""
    stride = len(state.intercept)
    for at in range(len(order)):
        row = order[at]
        listed, own, cost = _list_for(row, rivals, wide), rivals.codes[row], np.float32(state.costs[row])
        worst, size = _score(rows, row, state, rivals, listed), rivals.counts[listed] * WIDTH
        _look_ahead(rows, order, at, state, rivals, wide)
        if _review(row, state, rivals, size, worst)[1] > 0:
            reach = np.float32(1 / max(state.norms[row] + state.pace, 1e-6 / state.costs[row]))
            old_sum = element(state.duals, row * stride + own)
            if rivals.shares_cost:
                new_sum = solve_for_shared_cost(rivals.against, rivals.shortfalls, size, reach, cost, old_sum, worst)
            else:
                new_sum = solve_for_separate_costs(rivals.against, rivals.shortfalls, size, reach, cost, old_sum)
            for place in range(rivals.counts[listed]):
                first = _first(rivals, listed, place)
                duals = in_lane(own - first, new_sum, 0.0 - load(rivals.against, place * WIDTH))
                step = duals - load(state.duals, row * stride + first)
                if size <= _FEW_LANES or largest(absolute(step)) > 0:
                    store(state.duals, row * stride + first, duals)
                    ascent.move_intercept(state, first, step)
                    add_row(rows, row, state.weights, stride, first, step)
        _renew_list(row, rivals, listed, worst)


@compiled
def _measure(rows: SparseRows, members: np.ndarray, state: State, rivals: _Rivals) -> tuple[float, float]:
    """The loss and the duality gap of these rows, whose lists it renews."""
    all_loss = all_gap = 0.0
    for row in members:
        worst = _score(rows, row, state, rivals, len(rivals.codes))
        loss, gap = _review(row, state, rivals, len(state.intercept), worst)
        _renew_list(row, rivals, len(rivals.codes), worst)
        all_loss, all_gap = all_loss + loss, all_gap + gap
    return all_loss, all_gap
