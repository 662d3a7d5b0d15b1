"""Crammer-Singer and Weston-Watkins SVMs, by dual block ascent with shrinking.

    minimise  0.5 |W|^2 + sum_i c_i (max or sum over k != y_i) max(0, 1 + s_ik - s_iy),   s_i = W' x_i + b

`margin_step` has a row's exact step. Few classes ever come near a row's margin, so each row keeps a short list of
rivals. Narrow visits score and move only those, and skip a row that has none. A wide pass scores all classes in
vector lanes and renews the lists; with the weights held still it is also the certificate. With few classes, every
visit scores them all. With an intercept, the certificate adds half the duals' imbalance to the gap, which makes it a
bound if the intercept is within 0.5 of the best.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute import lanes
from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import largest
from manyclass.compute.lanes import NO_CLASS, WIDTH, add_to, aligned_zeros, element, load, prefetch, splat, store
from manyclass.compute.rows import add_row, add_rows, prefetch_row, store_scores
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.linear.dual.ascent import RESTING, Visit, half_squared_norm, intercept_pace
from manyclass.solvers.linear.dual.margin_step import step_level
from manyclass.solvers.linear.nonsmooth_losses import Margins
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping, has_stalled
from manyclass.utils.arrays import chunks

_NEW_RIVALS = 8  # the most that a row gains in one wide visit
_NEAR = 0.02  # a class this far from counting is no rival
_WIDE_PASSES = 2  # at the start, while rivals change too fast for lists
_FEW_LANES = 2 * WIDTH  # working on this many at once is cheaper than picking out the rivals
_ROWS_A_CALL = 4096
_MAX_PASSES = 30  # between certificates, counting visits


class _State(NamedTuple):
    """The duals, as each row's list of rivals, and the weights that follow from them."""

    codes: np.ndarray
    costs: np.ndarray
    norms: np.ndarray  # squared
    gaps: np.ndarray  # each row's term of the duality gap at its last visit
    counts: np.ndarray  # of each row's rivals
    rivals: np.ndarray  # (n_samples, n_places), of which the first `counts` are in use
    duals: np.ndarray  # likewise
    weights: np.ndarray
    intercept: np.ndarray
    imbalance: np.ndarray  # for each class, the duals of its rows less those held against it
    pace: float  # as in `ascent.State`
    shares_cost: bool
    scores: np.ndarray  # scratch, as are all below
    steps: np.ndarray
    moved: np.ndarray
    shortfalls: np.ndarray
    pulls: np.ndarray


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Alternate narrow rounds with certificates, until one is met or they stall."""
    rows, state, random = problem.design.folded.rows, _start(problem, C, start), np.random.default_rng(seed)

    def visit(order: np.ndarray, wide: bool = False) -> None:
        for some in chunks(order, _ROWS_A_CALL):
            _visit(rows, some, state, wide)

    def certify() -> Certificate:
        loss, gap = np.sum([_measure(rows, some, state) for some in chunks(problem.members, _ROWS_A_CALL)], 0).tolist()
        return Certificate(loss + half_squared_norm(state.weights), gap + _cost_of_balance(state))

    for _ in range(_WIDE_PASSES):
        visit(random.permutation(problem.members), wide=True)
    certificate, errors = certify(), list[float]()
    for _ in stopping.passes():
        errors.append(certificate.error)
        if stopping.is_met(certificate) or has_stalled(errors, patience=8):
            break
        goal = max(0.1 * certificate.error, 0.6 * stopping.tol * (certificate.objective - certificate.error))
        _narrow_gap(state, visit, goal, random)
        certificate = certify()
    n_classes = problem.loss.n_scores
    intercept = state.intercept[:n_classes].astype(np.float64)
    weights, duals = problem.design.folded.unfold(state.weights, n_classes), _as_array(state, n_classes)
    return Solution(weights, intercept - intercept.mean(), certificate, len(errors), duals, is_dual_sum=True)


def _narrow_gap(state: _State, visit: Visit, goal: float, random: np.random.Generator) -> None:
    """Run narrow visits, to rows drawn in proportion to their gap, until what they see of it is under `goal`."""
    budget = _MAX_PASSES * len(state.gaps)
    while budget > 0:
        is_awake, gaps = state.gaps != RESTING, np.maximum(state.gaps, 0)
        if (seen := gaps.sum()) + _cost_of_balance(state) < goal:
            return
        chances = 0.05 + gaps * (0.25 * np.count_nonzero(is_awake) / (seen + 1e-300))
        chosen = np.flatnonzero(is_awake & (random.random(len(gaps)) < chances))
        state.intercept[:] += 0.25 * state.pace * state.imbalance  # a round is about a quarter of a pass
        visit(random.permutation(chosen))
        budget -= len(chosen) + len(state.gaps) // 100 + 1


def _start(problem: Problem, C: float, start: Solution | None) -> _State:
    """The first state: zero, or with the duals of `start`."""
    assert isinstance(problem.loss, Margins)
    design, n_classes, costs = problem.design, problem.loss.n_scores, C * problem.row_weights
    stride, (norms, _) = lanes.padded(n_classes), design.profile
    state = _State(
        problem.codes.astype(np.int32),
        costs,
        norms,
        np.full(design.n_rows, RESTING),
        np.zeros(design.n_rows, np.int32),
        np.zeros((design.n_rows, n_classes + 3), np.int32),
        np.zeros((design.n_rows, n_classes + 3), np.float32),
        aligned_zeros(design.folded.n_features, stride),
        aligned_zeros(stride),
        np.zeros(stride),
        intercept_pace(costs, norms, n_classes) if problem.fit_intercept else 0.0,
        problem.loss.shares_cost,
        aligned_zeros(stride + WIDTH),
        aligned_zeros(stride),
        np.zeros(stride + WIDTH, np.int32),
        np.zeros(stride),
        np.zeros(stride),
    )
    state.intercept[n_classes:] = NO_CLASS
    if start is not None and start.duals is not None:
        state.intercept[:n_classes] = start.intercept
        _adopt(start.duals, state)
        duals = lanes.in_lanes(_as_array(state, n_classes))
        add_rows(design.folded.rows, duals, state.weights)
        state.imbalance[:] = duals.sum(axis=0, dtype=np.float64)
    return state


def _adopt(duals: np.ndarray, state: _State) -> None:
    """Fill the lists from the duals for another C, shrinking each row until it is within its cost."""
    against = np.maximum(-duals, 0)
    against[np.arange(len(duals)), state.codes] = 0
    needed = against.sum(axis=1) if state.shares_cost else against.max(axis=1)
    against *= np.divide(state.costs, needed, out=np.ones(len(duals)), where=needed > state.costs)[:, None]
    rows, classes = np.nonzero(against)
    state.counts[:] = np.bincount(rows, minlength=len(duals))
    places = _places(state.counts)
    state.rivals[places], state.duals[places] = classes, against[rows, classes]


def _places(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def _as_array(state: _State, n_classes: int) -> np.ndarray:
    duals, places = np.zeros((len(state.codes), n_classes), np.float32), _places(state.counts)
    duals[places[0], state.rivals[places]] = -state.duals[places]
    duals[np.arange(len(duals)), state.codes] = np.bincount(places[0], state.duals[places], len(duals))
    return duals


def _cost_of_balance(state: _State) -> float:
    """A bound on what the gap misses with a free intercept, `imbalance . (best intercept - intercept)`. It holds for an
    intercept within half a margin of the best."""
    return 0.5 * float(np.abs(state.imbalance).sum()) if state.pace else 0.0


@inline
def _score_rivals(rows: SparseRows, row: int, state: _State) -> None:
    """Score the rivals, then the row's own class, four at a time. Places past that hold some class, harmlessly."""
    stride, count, weights, scores = len(state.intercept), state.counts[row], state.weights, state.scores
    rivals = state.rivals[row]
    rivals[count] = state.codes[row]
    for place in range(0, count + 1, 4):
        k0, k1 = element(rivals, place), element(rivals, place + 1)
        k2, k3 = element(rivals, place + 2), element(rivals, place + 3)
        s0, s1, s2, s3 = state.intercept[k0], state.intercept[k1], state.intercept[k2], state.intercept[k3]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            first, value = element(rows.columns, at) * stride, element(rows.values, at)
            s0 += value * element(weights, first + k0)
            s1 += value * element(weights, first + k1)
            s2 += value * element(weights, first + k2)
            s3 += value * element(weights, first + k3)
        scores[place], scores[place + 1], scores[place + 2], scores[place + 3] = s0, s1, s2, s3
    for place in range(count):
        state.shortfalls[place] = 1 + scores[place] - scores[count]


@inline
def _score_all(rows: SparseRows, row: int, state: _State) -> float:
    """Score the rivals, enlist the nearest of the other classes, and return the row's loss."""
    stride, own, scores, count = len(state.intercept), state.codes[row], state.scores, state.counts[row]
    store_scores(rows, row, state.weights, state.intercept, scores)
    margin, scores[own] = scores[own] - np.float32(1), NO_CLASS
    worst = all_short = 0.0
    for place in range(count):
        rival = state.rivals[row, place]
        state.shortfalls[place] = shortfall = scores[rival] - margin
        worst, all_short, scores[rival] = max(worst, shortfall), all_short + max(shortfall, 0.0), NO_CLASS
    bar, old_count = (worst if state.shares_cost else 0.0) - _NEAR, count
    for k in range(0, stride, WIDTH):
        if largest(load(scores, k)) - margin <= (bar if state.shares_cost else min(bar, 0.0)):
            continue
        for rival in range(k, k + WIDTH):
            shortfall = element(scores, rival) - margin
            worst, all_short = max(worst, shortfall), all_short + max(shortfall, 0.0)
            if shortfall > bar:  # keep the newcomers in falling order
                count = min(count + 1, old_count + _NEW_RIVALS)
                place = count - 1
                while place > old_count and state.shortfalls[place - 1] < shortfall:
                    state.shortfalls[place] = state.shortfalls[place - 1]
                    state.rivals[row, place] = state.rivals[row, place - 1]
                    place -= 1
                state.shortfalls[place], state.rivals[row, place], state.duals[row, count - 1] = shortfall, rival, 0
                if count == old_count + _NEW_RIVALS:
                    bar = state.shortfalls[count - 1]
    state.counts[row] = count
    return worst if state.shares_cost else all_short


@inline
def _review(row: int, state: _State) -> tuple[float, float]:
    """Drop the rivals that are far from counting, and set the row's gap. Returns its duals' sum and their gain."""
    cost, total, gain, worst, all_short = state.costs[row], 0.0, 0.0, 0.0, 0.0
    for place in range(state.counts[row]):
        dual, shortfall = state.duals[row, place], state.shortfalls[place]
        total, gain = total + dual, gain + dual * shortfall
        worst, all_short = max(worst, shortfall), all_short + max(shortfall, 0.0)
    bar, kept, is_settled = (worst if state.shares_cost else 0.0) - _NEAR, 0, True
    for place in range(state.counts[row]):
        dual, shortfall = state.duals[row, place], state.shortfalls[place]
        if dual > 0 or shortfall > bar:
            state.rivals[row, kept], state.duals[row, kept] = state.rivals[row, place], dual
            state.shortfalls[kept] = shortfall
            kept += 1
            is_settled &= dual >= np.float32(cost) and shortfall > _NEAR
    state.counts[row] = kept
    gap = max(cost * (worst if state.shares_cost else all_short) - gain, 0.0)
    state.gaps[row] = RESTING if is_settled else gap
    return total, gain


@inline
def _move(rows: SparseRows, row: int, state: _State, count: int) -> None:
    """Add the row to the first `count` classes of `moved`, times their steps in `scores`."""
    for place in range(count):
        add_to(state.imbalance, state.moved[place], state.scores[place])
        add_to(state.intercept, state.moved[place], state.scores[place] * np.float32(state.pace))
    if len(state.intercept) <= _FEW_LANES and count > 2:
        _move_in_lanes(rows, row, state, count)
    else:
        _move_in_pairs(rows, row, state, count)


@inline
def _move_in_lanes(rows: SparseRows, row: int, state: _State, count: int) -> None:
    stride = len(state.intercept)
    for first in range(0, stride, WIDTH):
        store(state.steps, first, splat(0.0))
    for place in range(count):
        state.steps[state.moved[place]] = state.scores[place]
    for first in range(0, stride, WIDTH):
        add_row(rows, row, state.weights, stride, first, load(state.steps, first))


@inline
def _move_in_pairs(rows: SparseRows, row: int, state: _State, count: int) -> None:
    stride, moved, steps = len(state.intercept), state.moved, state.scores
    moved[count], steps[count] = moved[0], 0
    for place in range(0, count, 2):
        k0, k1, step0, step1 = element(moved, place), element(moved, place + 1), steps[place], steps[place + 1]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            first, value = element(rows.columns, at) * stride, element(rows.values, at)
            add_to(state.weights, first + k0, step0 * value)
            add_to(state.weights, first + k1, step1 * value)


@inline
def _look_ahead(rows: SparseRows, order: np.ndarray, at: int, state: _State) -> None:
    if at + 3 < len(order):
        prefetch(rows.offsets, order[at + 3])
        row = order[at + 2]
        prefetch_row(rows, row)
        prefetch(state.rivals, row * state.rivals.shape[1])
        prefetch(state.duals, row * state.rivals.shape[1])
        prefetch(state.gaps, row)
        prefetch(state.counts, row)
        prefetch(state.codes, row)
        prefetch(state.costs, row)
        prefetch(state.norms, row)


@compiled
def _visit(rows: SparseRows, order: np.ndarray, state: _State, wide: bool) -> None:
    """Take the exact step of each row in `order`. If `wide`, score all classes and renew the rivals."""
    for at in range(len(order)):
        _look_ahead(rows, order, at, state)
        row = order[at]
        if not wide and state.gaps[row] == RESTING:
            continue
        if wide or len(state.intercept) <= _FEW_LANES:
            _score_all(rows, row, state)
        else:
            _score_rivals(rows, row, state)
        total, _ = _review(row, state)
        if state.gaps[row] <= 0:
            continue
        count, cost = state.counts[row], state.costs[row]
        length = max(state.norms[row] + state.pace, 1e-6 / cost)
        for place in range(count):
            state.pulls[place] = state.shortfalls[place] / length + state.duals[row, place] + total
        level, gained, changes = step_level(state.pulls, count, cost, state.shares_cost), 0.0, 0
        for place in range(count):
            dual = np.float32(min(max(state.pulls[place] - level, 0.0), cost))
            step, state.duals[row, place] = dual - state.duals[row, place], dual
            state.moved[changes], state.scores[changes] = state.rivals[row, place], -step
            changes, gained = changes + (step != 0), gained + step
        state.moved[changes], state.scores[changes] = state.codes[row], gained
        _move(rows, row, state, changes + (gained != 0))


@compiled
def _measure(rows: SparseRows, members: np.ndarray, state: _State) -> tuple[float, float]:
    """The loss and the duality gap of these rows, whose rivals it renews."""
    all_loss = all_gap = 0.0
    for row in members:
        loss = state.costs[row] * _score_all(rows, row, state)
        all_loss, all_gap = all_loss + loss, all_gap + max(loss - _review(row, state)[1], 0.0)
    return all_loss, all_gap
