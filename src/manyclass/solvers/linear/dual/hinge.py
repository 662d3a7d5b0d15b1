"""One-vs-all hinge and squared hinge, by dual coordinate ascent on sixteen classes at once.

For each class,

    minimise  0.5 |w|^2 + sum_i c_i max(0, m_i)^2,   m_i = 1 - sign_i (w' x_i + b)

with `w = sum_i sign_i a_i x_i` and `a_i >= 0`. A row's exact step is `(m_i - a_i / 2c_i) / (|x_i|^2 + 1 / 2c_i)`,
cut off at `a_i = 0`. The plain hinge has no terms in `1 / 2c_i`, and is cut off at `a_i = c_i` too. Rows far outside
all sixteen margins rest until a certificate calls them back.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.folded_rows import FoldedRows
from manyclass.compute.lane_math import if_greater, largest, maximum, minimum
from manyclass.compute.lanes import WIDTH, Lanes, aligned_zeros, element, load, prefetch, splat, store, total
from manyclass.compute.rows import row_scores
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.linear.dual import ascent
from manyclass.solvers.linear.dual.ascent import RESTING, State
from manyclass.solvers.linear.losses import SquaredHinge
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils.threads import run_all

PADDING_INTERCEPT = -1e4  # every row is far outside such a margin
_CACHED_FEATURES = 8000  # whose block of weights stays in a core's own cache
_FAR = 0.15  # a row rests when it is this far outside every margin


class ClassBlock(NamedTuple):
    """The labels and loss of sixteen classes."""

    patterns: np.ndarray  # each row's row of `signs`
    signs: np.ndarray  # 1 in the lanes where such a row is a positive, and -1 in the others
    positive_weights: np.ndarray
    is_squared: bool


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    """Solve each block of sixteen classes by itself. The certificate is a true bound."""
    design, n_scores = problem.design, problem.loss.n_scores
    repays_folding = design.is_sparse and n_scores > WIDTH and design.n_features > _CACHED_FEATURES
    folded = design.folded if repays_folding else FoldedRows(design.sparse, design.n_features)
    rows, (norms, _), costs = folded.rows, design.profile, C * problem.row_weights
    weights = np.empty((design.n_features, n_scores), np.float32)
    duals, intercept = np.empty((design.n_rows, n_scores), np.float32), np.zeros(n_scores)
    is_squared = isinstance(problem.loss, SquaredHinge)
    pace = ascent.intercept_pace(costs, norms, 0 if is_squared else 1) if problem.fit_intercept else 0.0
    if start is not None:
        intercept[:] = start.intercept
    elif problem.fit_intercept:
        intercept[:] = problem.loss.best_constant(problem.codes, costs)

    def solve_block(first: int) -> tuple[Certificate, int]:
        classes, count = slice(first, first + WIDTH), min(WIDTH, n_scores - first)
        block = class_block(problem, first)
        first_duals = aligned_zeros(design.n_rows, WIDTH)
        first_intercept = _in_lanes(intercept[classes], PADDING_INTERCEPT)
        if start is not None and start.duals is not None:
            first_duals[problem.members, :count] = start.duals[problem.members, classes]
            if not is_squared:
                ceilings = costs[:, None] * np.where(block.signs[block.patterns] > 0, block.positive_weights, 1)
                first_duals.clip(-ceilings, ceilings, out=first_duals)
        state = ascent.start_state(folded, costs, norms, first_duals, first_intercept, pace)
        certify = partial(_certify, rows, state, block)
        outcome = ascent.ascend(state, lambda order: visit(rows, order, state, block), certify, stopping, seed, first)
        folded.unfold_into(weights, first, state.weights)
        duals[:, classes], intercept[classes] = state.duals[:, :count], state.intercept[:count]
        return outcome

    certificates, passes = zip(*run_all(solve_block, range(0, n_scores, WIDTH)), strict=True)
    certificate = Certificate(*np.sum(certificates, axis=0).tolist())
    return Solution(weights, intercept, certificate, max(passes), duals, is_dual_sum=True)


def class_block(problem: Problem, first: int) -> ClassBlock:
    """The labels of the sixteen classes from `first` on."""
    count = min(WIDTH, problem.loss.n_scores - first)
    if (sets := getattr(problem.loss, "sets", None)) is None:
        lanes = problem.codes - first
        patterns, is_positive = np.where((lanes >= 0) & (lanes < count), lanes, count), np.eye(count + 1, count)
    else:
        patterns, is_positive = problem.codes, sets[:, first : first + count]
    signs = aligned_zeros(len(is_positive), WIDTH)
    signs[:, :count] = is_positive
    signs += signs - 1
    positive_weights = _in_lanes(problem.loss.positive_weights[first : first + WIDTH], 1)
    return ClassBlock(patterns.astype(np.int32), signs, positive_weights, isinstance(problem.loss, SquaredHinge))


def _in_lanes(values: np.ndarray, padding: float) -> np.ndarray:
    lanes = np.full(WIDTH, padding, np.float32)
    lanes[: len(values)] = values
    return lanes


@inline
def _margins(rows: SparseRows, row: int, state: State, block: ClassBlock) -> tuple[Lanes, Lanes, Lanes]:
    """The row's signs, its costs, and how far it falls short of each margin."""
    sign = load(block.signs, block.patterns[row] * WIDTH)
    cost = state.costs[row] * if_greater(sign, 0.0, load(block.positive_weights, 0), 1.0)
    return sign, cost, 1.0 - sign * (row_scores(rows, row, state.weights, WIDTH, 0) + load(state.intercept, 0))


@inline
def _gap(dual: Lanes, cost: Lanes, shortfall: Lanes, block: ClassBlock) -> Lanes:
    if not block.is_squared:
        return cost * maximum(shortfall, 0.0) - dual * shortfall
    mismatch = maximum(shortfall, 0.0) - dual * (0.5 / cost)
    return cost * mismatch * mismatch - dual * minimum(shortfall, 0.0)


@inline
def _gap_or_rest(dual: Lanes, cost: Lanes, shortfall: Lanes, block: ClassBlock) -> float:
    if largest(if_greater(dual, 0.0, 0.0, shortfall)) < -_FAR:
        return RESTING
    return total(_gap(dual, cost, shortfall, block))


@inline
def _add_row(rows: SparseRows, row: int, coming: int, weights: np.ndarray, step: Lanes) -> None:
    """Add the row times `step`. Its weights are in the cache by now, so memory is free to fetch the `coming` row's."""
    start, last = rows.offsets[row], max(rows.offsets[coming + 1] - 1, 0)
    ahead = rows.offsets[coming] - start
    for at in range(start, rows.offsets[row + 1]):
        prefetch(weights, element(rows.columns, min(at + ahead, last)) * WIDTH)
        where = element(rows.columns, at) * WIDTH
        store(weights, where, load(weights, where) + element(rows.values, at) * step)


@compiled
def visit(rows: SparseRows, order: np.ndarray, state: State, block: ClassBlock) -> None:
    """Take the exact step of each row in `order`."""
    for at in range(len(order)):
        ascent.look_ahead(rows, order, at, state)
        row, coming = order[at], order[min(at + 1, len(order) - 1)]
        prefetch(state.duals, coming * WIDTH)
        sign, cost, shortfall = _margins(rows, row, state, block)
        old, ridge = sign * load(state.duals, row * WIDTH), (0.5 if block.is_squared else 0.0) / cost
        length = max(state.norms[row] + state.pace, 1e-6 / state.costs[row])
        new = maximum(old + (shortfall - ridge * old) / (ridge + length), 0.0)
        if not block.is_squared:
            new = minimum(new, cost)
        state.gaps[row] = _gap_or_rest(old, cost, shortfall, block)
        state.gains[row] = total(new - 0.5 * ridge * new * new)
        if state.gaps[row] > 0:
            store(state.duals, row * WIDTH, sign * new)
            step = sign * (new - old)
            ascent.move_intercept(state, 0, step)
            _add_row(rows, row, coming, state.weights, step)


def _certify(rows: SparseRows, state: State, block: ClassBlock) -> Certificate:
    correction = correction_for(ascent.column_sums(np.maximum(state.duals, 0)), state)
    loss, gap = measure(rows, state, block, correction)
    return Certificate(loss + ascent.half_squared_norm(state.weights), gap + ascent.half_squared_norm(correction[2]))


def correction_for(positive: np.ndarray, state: State) -> np.ndarray:
    """The factors that lead to the nearby duals which a free intercept allows: those whose signs' sums balance.

    The heavier side shrinks by a common factor. That moves w too, by at most the lost mass times the rows' lengths,
    which `measure` adds up in the last row.
    """
    keep_positive, keep_negative, _ = correction = aligned_zeros(3, WIDTH)
    correction[:2] = 1
    if state.pace:
        negative = np.maximum(positive - state.imbalance, 0)
        np.divide(negative, positive, out=keep_positive, where=positive > negative)
        np.divide(positive, negative, out=keep_negative, where=negative > positive)
    return correction


@compiled
def measure(rows: SparseRows, state: State, block: ClassBlock, correction: np.ndarray) -> tuple[float, float]:
    """The loss, and the duality gap at the corrected duals. Also wakes or rests each row."""
    loss = gap = 0.0
    moved = load(correction, 2 * WIDTH)
    for row in range(len(state.costs)):
        if state.costs[row] == 0:
            continue
        sign, cost, shortfall = _margins(rows, row, state, block)
        dual = sign * load(state.duals, row * WIDTH)
        balanced = dual * if_greater(sign, 0.0, load(correction, 0), load(correction, WIDTH))
        moved += (dual - balanced) * np.sqrt(state.norms[row])
        loss += total(cost * maximum(shortfall, 0.0) * (shortfall if block.is_squared else splat(1.0)))
        gap += total(_gap(balanced, cost, shortfall, block))
        state.gaps[row] = _gap_or_rest(dual, cost, shortfall, block)
    store(correction, 2 * WIDTH, moved)
    return loss, gap
