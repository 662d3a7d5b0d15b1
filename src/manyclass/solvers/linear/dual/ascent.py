"""The outer loop of every row-wise dual solver: which rows to visit, the free intercept, and when to stop.

A dual method keeps `W = X' duals` and improves one row's duals at a time. It can only treat the intercept as one
more penalised feature, so the penalty pulls towards an anchor that moves after each pass (the method of
multipliers). At the optimum the duals sum to zero and no penalty on the intercept is left.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import inline
from manyclass.compute.folded_rows import FoldedRows
from manyclass.compute.lanes import Lanes, aligned_zeros, element, load, prefetch, store
from manyclass.compute.rows import add_rows, prefetch_row
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.stopping import Certificate, Stopping, has_stalled
from manyclass.utils.arrays import chunks

Visit = Callable[[np.ndarray], None]  # takes a step for each of these rows
Certify = Callable[[], Certificate]

RESTING = -1.0  # in place of a gap: leave the row out until a certificate finds that it matters again

PREFETCHED_VECTORS = 16  # of classes, for the next row
_CACHED_WEIGHTS = 2**17  # which stay in a core's own cache
_INTERCEPT_PACE = 0.05  # squared size of the constant feature, against the median row's
HARD_RATIO = 8
HARD_ROUNDS = 4
_FEWEST_HARD_ROWS = 8
_CERTIFY_EVERY = 10
_WAKE_AT = 30  # times the tolerance: about two passes from the end
_SCORES_A_CALL = 2**20  # so that Ctrl-C need not wait for a whole pass over thousands of classes


class State(NamedTuple):
    """A dual solver's state. Arrays over scores are padded to whole vectors."""

    costs: np.ndarray  # C times the row's weight
    norms: np.ndarray  # squared
    gaps: np.ndarray  # each row's term of the duality gap at its last visit
    gains: np.ndarray  # and its term of the dual objective
    duals: np.ndarray  # (n_samples, n_scores), in the solver's own form
    weights: np.ndarray
    intercept: np.ndarray
    imbalance: np.ndarray  # the sum of the duals
    pace: float  # zero without an intercept
    threshold: float = 0.0  # with an L1 part, the true weights are `weights` moved this far towards zero


def start_state(
    folded: FoldedRows, costs: np.ndarray, norms: np.ndarray, duals: np.ndarray, intercept: np.ndarray, pace: float
) -> State:
    """The state in which the weights follow from `duals`, and only rows without cost rest."""
    weights = aligned_zeros(folded.n_features, len(intercept))
    add_rows(folded.rows, duals, weights)
    gaps, gains = np.where(costs > 0, 0, RESTING), np.zeros(len(costs))
    return State(costs, norms, gaps, gains, duals, weights, intercept, column_sums(duals), pace)


def intercept_pace(costs: np.ndarray, norms: np.ndarray, min_reach: float) -> float:
    """The intercept's step for a unit of imbalance. An imbalance of all the costs moves it by `min_reach` at least."""
    filled = norms[(costs > 0) & (norms > 0)]
    return max(_INTERCEPT_PACE * float(np.median(filled)) if len(filled) else 1.0, min_reach / float(costs.sum()))


def column_sums(array: np.ndarray) -> np.ndarray:
    return np.ones(len(array), array.dtype) @ array  # ten times as fast as `sum` on an array this narrow


def half_squared_norm(weights: np.ndarray, threshold: float = 0.0) -> float:
    """The ridge penalty of the weights, once they are moved `threshold` towards zero."""
    flat = weights.reshape(-1)
    parts = (flat[start : start + 2**16] for start in range(0, len(flat), 2**16))
    if threshold:
        parts = (part - part.clip(-threshold, threshold) for part in parts)
    return 0.5 * sum(float(part @ part) for part in parts)


def ascend(state: State, visit: Visit, certify: Certify, stopping: Stopping, *seed: int) -> tuple[Certificate, int]:
    """Visit rows until the certificate is met or stops improving. Returns it and the number of passes."""
    random, has_woken = np.random.default_rng(seed), False

    def sweep_all() -> np.ndarray:
        nonlocal has_woken
        sweep(state, visit, random)
        gap, gain = sums = running_sums(state.gaps, state.gains)
        # Rows went to rest under rough weights. Unless they get a second look, they often fail the first certificate.
        if not has_woken and gap < _WAKE_AT * stopping.tol * gain:
            state.gaps[(state.gaps == RESTING) & (state.costs > 0)], has_woken = 0, True
        return sums

    return converge(state, sweep_all, certify, stopping, patience_for(len(state.costs), len(state.weights)))


def patience_for(n_rows: int, n_features: int) -> int:
    """The passes that make a stall. The method that takes over is quick on few features, and very slow on many."""
    return 25 if 4 * n_features < n_rows else 150


def sweep(state: State, visit: Visit, random: np.random.Generator, is_whole: bool = True) -> None:
    """One pass over the state's rows. If they are only some of the problem's, the caller revisits the hard ones."""
    rows, rows_a_call = np.flatnonzero(state.gaps != RESTING), max(1, _SCORES_A_CALL // len(state.intercept))

    def visit_in_pieces(order: np.ndarray) -> None:
        for some in chunks(order, rows_a_call):
            visit(some)

    if is_whole:
        _visit_hard_rows_most(rows, state.gaps, visit_in_pieces, random)
    else:
        visit_in_pieces(random.permutation(rows))


def running_sums(gaps: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.array([np.maximum(gaps, 0).sum(), gains.sum()])


def converge(
    state: State, sweep_all: Callable[[], np.ndarray], certify: Certify, stopping: Stopping, patience: int
) -> tuple[Certificate, int]:
    """Sweep until the certificate is met or stalls, and return it and the number of passes.

    `sweep_all` gives the `running_sums`. Nothing is read of the state's own rows, so they may lie elsewhere.
    """
    running: list[float] = []
    for number in stopping.passes():
        state.intercept[:] += state.pace * state.imbalance
        gap, gain = sweep_all()
        running.append(float(gap) + half_squared_norm(state.imbalance) * state.pace / _INTERCEPT_PACE)
        if has_stalled(running, patience):
            break
        # The running gap is half a pass old, so the true one is smaller by about the rate of progress.
        progress = min(running[-1] / running[-2], 1.0) if number and running[-2] > 0 else 1.0
        expected = running[-1] * progress**0.5
        allowed = stopping.tol * gain
        is_near = expected <= allowed  # and only then is the norm worth computing
        is_near = is_near and expected <= allowed - stopping.tol * half_squared_norm(state.weights, state.threshold)
        if is_near or (number + 1) % _CERTIFY_EVERY == 0:
            certificate = certify()
            if stopping.is_met(certificate):
                return certificate, number + 1
    return certify(), len(running)


def _visit_hard_rows_most(rows: np.ndarray, gaps: np.ndarray, visit: Visit, random: np.random.Generator) -> None:
    """Visit every row once. Then, while a few of them hold most of the gap, treat those in the same way.

    Near-copies with different labels undo each other's steps, and would otherwise cost hundreds of full passes.
    """
    visit(random.permutation(rows))
    count = len(rows) // HARD_RATIO
    if count < _FEWEST_HARD_ROWS:
        return
    ranked = rows[np.argpartition(gaps[rows], -count)]
    hard, others = np.sort(ranked[-count:]), np.maximum(gaps[ranked[:-count]], 0).sum()
    for _ in range(HARD_ROUNDS):
        if not np.maximum(gaps[hard], 0).sum() > others:
            return
        _visit_hard_rows_most(hard, gaps, visit, random)


@inline
def look_ahead(rows: SparseRows, order: np.ndarray, at: int, state: State) -> None:
    """Prefetch the row after next, so that a visit later `prefetch_vector` can follow its columns."""
    if at + 3 < len(order):
        prefetch(rows.offsets, order[at + 3])
        row = order[at + 2]
        prefetch_row(rows, row)
        prefetch(state.costs, row)
        prefetch(state.norms, row)
        prefetch(state.gaps, row)


@inline
def prefetch_vector(rows: SparseRows, row: int, state: State, first: int) -> None:
    """Prefetch sixteen of the row's duals and their weights. That pays while a long step keeps the processor busy."""
    stride = len(state.intercept)
    prefetch(state.duals, row * stride + first)
    if state.weights.size > _CACHED_WEIGHTS:
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            prefetch(state.weights, element(rows.columns, at) * stride + first)


@inline
def move_intercept(state: State, first: int, step: Lanes) -> None:
    """Follow a change of `step` in sixteen of a row's duals. The caller adds the row to the weights."""
    store(state.imbalance, first, load(state.imbalance, first) + step)
    store(state.intercept, first, load(state.intercept, first) + step * state.pace)
