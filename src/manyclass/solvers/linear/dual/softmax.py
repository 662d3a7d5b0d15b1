"""Softmax regression on sparse rows, by dual block ascent.

    minimise  0.5 |W|^2 + sum_i c_i (log sum_k exp(s_ik) - s_iy),   s_i = W' x_i + b

Each row holds a belief p_i on the simplex, and `W = sum_i c_i x_i (target_i - p_i)'`. A row's exact step solves

    log p + q p = s + q p_old - shift,   q = c |x|^2,

with the shift that makes p sum to 1. The duality gap is `sum_i c_i KL(p_i, softmax(s_i))`. The kernels never see
a label: targets enter only as the starting beliefs.

An elastic net, divided by its ridge, only moves that sum towards zero before it is used as W. A reference class's
sum is kept at zero, which makes the step cautious but leaves the gap exact.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import compiled, inline
from manyclass.compute.folded_rows import FoldedRows
from manyclass.compute.lane_math import exp, if_greater, in_lane, largest, log, maximum, minimum
from manyclass.compute.lanes import NO_CLASS, WIDTH, Lanes, aligned_zeros, load, padded, splat, store, total
from manyclass.compute.rows import add_row, shrunk_row_scores, store_scores
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.linear.dual import ascent
from manyclass.solvers.linear.dual.ascent import State
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping

_MIN_BELIEF = 1e-30
_FEW_LANES = 4 * WIDTH  # among so few classes, a test for a short cut costs more than it saves


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Solve by `ascent.ascend`. The certificate is a true bound."""
    design, n_classes = problem.design, problem.loss.n_scores
    ridge, reference = 1 - problem.penalty.l1_ratio, problem.penalty.reference
    folded = design.folded if ridge == 1 else FoldedRows(design.sparse, design.n_features)
    rows, targets = folded.rows, Targets(problem, C / ridge)
    state = _start(problem, folded, targets, start)._replace(threshold=problem.penalty.l1_ratio / ridge)
    scratch, fixed = aligned_zeros(2, len(state.intercept)), -1 if reference is None else reference
    check = partial(certify, state, [(rows, state)], targets.class_costs, scratch)
    certificate, passes = ascent.ascend(state, lambda at: visit(rows, at, state, fixed, scratch), check, stopping, seed)
    weights, intercept = folded.unfold(state.weights, n_classes), state.intercept[:n_classes].astype(np.float64)
    if state.threshold:
        weights -= weights.clip(-state.threshold, state.threshold)
    certificate = Certificate(ridge * certificate.objective, ridge * certificate.error)
    duals, is_dual_sum = targets.duals_from(state.duals)[:, :n_classes], ridge == 1 and reference is None
    return Solution(weights, intercept - intercept.mean(), certificate, passes, duals, is_dual_sum)


class Targets:
    """The rows' labels and costs. Copies of a row act as the first, with their summed cost and mixed labels.

    Left apart, copies with different labels would pull against each other for hundreds of passes.
    """

    def __init__(self, problem: Problem, C: float) -> None:
        members, (_, fingerprints) = problem.members, problem.design.profile
        # With `return_index` the sort would be a stable one, which is several times slower.
        _, copy_of = np.unique(fingerprints[members], return_inverse=True)
        first, own_costs = np.full(len(members), problem.design.n_rows), C * problem.row_weights[members]
        np.minimum.at(first, copy_of, members)
        self.leaders = first[copy_of]
        self.codes = problem.codes[members]
        self.costs = np.bincount(self.leaders, own_costs, problem.design.n_rows)
        self.fractions = (own_costs / self.costs[self.leaders]).astype(np.float32)
        self.class_costs, self.soft = np.zeros(padded(problem.loss.n_scores)), problem.loss.targets
        self.class_costs[: problem.loss.n_scores] = problem.loss.class_costs(self.codes, own_costs)

    def subtract_from_target(self, array: np.ndarray) -> np.ndarray:
        """Replace each row of `array` by its target less itself."""
        return self.add_to(np.negative(array, out=array))

    def add_to(self, array: np.ndarray) -> np.ndarray:
        """Add each row's target to its row of `array`, which is C-contiguous."""
        if self.soft is None:
            np.add.at(array.reshape(-1, copy=False), self.leaders * array.shape[1] + self.codes, self.fractions)
        else:
            mixing = sp.csr_array((self.fractions, (self.leaders, self.codes)), (len(array), len(self.soft)))
            array[:, : self.soft.shape[1]] += mixing @ self.soft
        return array

    def duals_from(self, beliefs: np.ndarray) -> np.ndarray:
        """Turn beliefs into duals, in place. `beliefs_from` undoes it."""
        duals = self.subtract_from_target(beliefs)
        duals *= self.costs.astype(np.float32)[:, None]
        return duals

    def beliefs_from(self, duals: np.ndarray) -> np.ndarray:
        duals /= np.where(self.costs > 0, self.costs, 1).astype(np.float32)[:, None]
        return np.maximum(self.subtract_from_target(duals), 0, out=duals)


def _start(problem: Problem, folded: FoldedRows, targets: Targets, start: Solution | None) -> State:
    """The first state: each belief at its target, or from the duals of `start`."""
    design, n_classes = problem.design, problem.loss.n_scores
    duals, intercept = aligned_zeros(design.n_rows, padded(n_classes)), aligned_zeros(padded(n_classes))
    intercept[n_classes:] = NO_CLASS
    is_warm = start is not None and start.duals is not None
    if start is not None and is_warm:
        duals[:, :n_classes], intercept[:n_classes] = start.duals, start.intercept
        make_feasible(duals, targets)
    elif problem.fit_intercept:
        intercept[:n_classes] = problem.loss.best_constant(problem.codes, problem.row_weights)
    norms, _ = design.profile
    pace = ascent.intercept_pace(targets.costs, norms, 0) if problem.fit_intercept else 0.0
    state = ascent.start_state(folded, targets.costs, norms, duals, intercept, pace)
    if problem.penalty.reference is not None:
        state.weights[:, problem.penalty.reference] = 0
    (targets.beliefs_from if is_warm else targets.add_to)(state.duals)
    return state


def make_feasible(duals: np.ndarray, targets: Targets) -> None:
    """Shrink each row of duals from another C or other rows until its belief is on the simplex."""
    ceilings = targets.add_to(np.zeros(duals.shape, duals.dtype))
    ceilings *= targets.costs.astype(np.float32)[:, None]
    rows, classes = np.nonzero(duals > ceilings)
    factors = np.ones(len(duals), np.float32)
    # Rounding leaves specks in classes that are at their ceiling of 0; they are cut off later, and must not count here.
    needed, available = duals[rows, classes], ceilings[rows, classes]
    np.minimum.at(factors, rows, np.where(needed - available > 1e-6 * targets.costs[rows], available / needed, 1))
    duals *= factors[:, None]


@inline
def _score(rows: SparseRows, row: int, state: State, scratch: np.ndarray) -> None:
    """Write the row's scores to the first row of `scratch`."""
    stride = len(state.intercept)
    if state.threshold:
        for k in range(0, stride, WIDTH):
            scores = shrunk_row_scores(rows, row, state.weights, stride, k, np.float32(state.threshold))
            store(scratch, k, scores + load(state.intercept, k))
    else:
        store_scores(rows, row, state.weights, state.intercept, scratch)


@inline
def _log_softmax(scratch: np.ndarray) -> None:
    """Turn those scores into log-probabilities, and write the probabilities to the second row."""
    stride, top = scratch.shape[1], splat(-np.inf)
    for k in range(0, stride, WIDTH):
        top = maximum(top, load(scratch, k))
    peak, mass = largest(top), splat(0.0)
    for k in range(0, stride, WIDTH):
        store(scratch, stride + k, exp(load(scratch, k) - peak))
        mass += load(scratch, stride + k)
    log_mass, scale = log(total(mass)), np.float32(1) / total(mass)
    for k in range(0, stride, WIDTH):
        store(scratch, k, maximum(load(scratch, k) - peak - log_mass, 0.01 * NO_CLASS))
        store(scratch, stride + k, scale * load(scratch, stride + k))


@inline
def _divergence(belief: Lanes, log_probability: Lanes, probability: Lanes) -> Lanes:
    """Terms of KL in the form that is never negative, so that their sum does not cancel."""
    return belief * (log(maximum(belief, _MIN_BELIEF)) - log_probability - 1.0) + probability


@inline
def _omega(u: Lanes, is_mostly_small: bool) -> Lanes:
    """Wright's function: the w with w + log(w) = u, by a Newton step from rational fits that are within 0.8%."""
    x = exp(minimum(u, 1.0))
    above, below = x * (1.0 + 0.94299 * x), 1.0 + x * (1.94299 + 0.46869 * x)
    if is_mostly_small and largest(u) < -2:  # where the fit is good to 1e-4
        return above / below
    w = if_greater(u, 1.0, 4.1428 + u * (3.6566 + u), above) / if_greater(u, 1.0, 7.8668 + u, below)
    return w / (1.0 + w) * (1.0 + maximum(u, -45.0) - log(w))


@compiled
def visit(rows: SparseRows, order: np.ndarray, state: State, reference: int, scratch: np.ndarray) -> None:
    """Take the exact step of each row in `order`."""
    stride = len(state.intercept)
    for at in range(len(order)):
        row = order[at]
        cost = state.costs[row]
        q = np.float32(max(cost * (state.norms[row] + state.pace), 1e-6))
        _score(rows, row, state, scratch)
        ascent.look_ahead(rows, order, at, state)
        for k in range(0, min(stride, ascent.PREFETCHED_VECTORS * WIDTH), WIDTH):
            ascent.prefetch_vector(rows, order[min(at + 1, len(order) - 1)], state, k)
        _log_softmax(scratch)
        gap = cross_entropy = splat(0.0)
        for k in range(0, stride, WIDTH):
            belief, log_probability = load(state.duals, row * stride + k), load(scratch, k)
            gap += _divergence(belief, log_probability, load(scratch, stride + k))
            cross_entropy -= belief * log_probability
            store(scratch, k, log_probability + q * belief)
        state.gaps[row] = cost * max(total(gap), 0.0)
        state.gains[row] = cost * total(cross_entropy - gap)

        # q p = omega(scratch - shift). Its sum is convex and falls with the shift, so Newton's method is safe.
        shift, move = 0.0 - log(q), np.float32(0.0)
        for _ in range(50):
            mass = slope = splat(0.0)
            for k in range(0, stride, WIDTH):
                omega = _omega(load(scratch, k) - shift, stride > _FEW_LANES)
                store(scratch, stride + k, omega)
                mass += omega
                slope += omega / (1.0 + omega)
            move = (total(mass) - q) / total(slope)
            shift += move
            if abs(move) < 0.5:
                break
        else:
            continue  # float32 cannot resolve this row; the certificate will say so
        for k in range(0, stride, WIDTH):
            omega = load(scratch, stride + k)
            belief = (omega - move * (omega / (1.0 + omega))) / q  # the last step to first order: the sum is exact
            step = (load(state.duals, row * stride + k) - belief) * cost
            store(state.duals, row * stride + k, belief)
            ascent.move_intercept(state, k, step)
            add_row(rows, row, state.weights, stride, k, in_lane(reference - k, 0.0, step))


def certify(
    state: State, blocks: Iterable[tuple[SparseRows, State]], class_costs: np.ndarray, scratch: np.ndarray
) -> Certificate:
    """The duality gap at the nearby beliefs that a free intercept allows: those whose class totals match the labels'.

    Each class in surplus gives up the same fraction of every belief, and the classes in deficit divide what is freed.
    That moves W too, by at most the moved mass times the rows' lengths.
    """
    given_up, received, moved = transfer = aligned_zeros(3, len(state.intercept))
    imbalance = state.imbalance.astype(np.float64)
    if state.pace and imbalance.max() > 0:
        np.divide(-imbalance, class_costs - imbalance, out=given_up, where=imbalance < 0)
        received[:] = np.maximum(imbalance, 0) / np.maximum(imbalance, 0).sum()
    cross_entropy, gap = np.sum([_measure(rows, own, transfer, scratch) for rows, own in blocks], axis=0).tolist()
    classes = class_costs > 0
    penalty = ascent.half_squared_norm(state.weights, state.threshold)
    objective = cross_entropy - penalty - imbalance[classes] @ state.intercept[classes]
    return Certificate(float(objective), max(gap, 0.0) + ascent.half_squared_norm(moved))


@compiled
def _measure(rows: SparseRows, state: State, transfer: np.ndarray, scratch: np.ndarray) -> tuple[float, float]:
    """The cross-entropy, and the duality gap after `transfer`, to whose last row it adds the move of W."""
    stride = len(state.intercept)
    all_cross_entropy = all_gap = 0.0
    for row in range(len(state.costs)):
        cost = state.costs[row]
        if cost == 0:
            continue
        _score(rows, row, state, scratch)
        _log_softmax(scratch)
        gap = cross_entropy = freed = splat(0.0)
        for k in range(0, stride, WIDTH):
            freed += load(state.duals, row * stride + k) * load(transfer, k)
        freed_mass, reach = total(freed), cost * np.sqrt(state.norms[row])
        for k in range(0, stride, WIDTH):
            belief, log_probability = load(state.duals, row * stride + k), load(scratch, k)
            change = freed_mass * load(transfer, stride + k) - belief * load(transfer, k)
            gap += _divergence(belief + change, log_probability, load(scratch, stride + k))
            cross_entropy -= belief * log_probability
            store(transfer, 2 * stride + k, load(transfer, 2 * stride + k) + reach * change)
        all_cross_entropy += cost * total(cross_entropy)
        all_gap += cost * total(gap)
    return all_cross_entropy, all_gap
