"""Many binary kernel SVMs on one set of points: for each split of the classes, each fold and each C.

The loops run in that order, so that a kernel row serves all folds and values of C, and each C starts from the last.
They are compiled too, since a thousand classes make half a million pairs.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.solvers.kernel.cache import Cache, Kernel, new_cache, point_at, reframe
from manyclass.solvers.kernel.smo import Machine, improve, is_settled, new_machine, survey
from manyclass.solvers.kernel.working_set import WorkingSet, empty, new_working_set
from manyclass.utils.threads import checkpoint, partition, run_all

_WORK_A_CALL = 2e9  # multiplications, between checks for Ctrl-C
_Space = tuple[Cache, WorkingSet, Machine]  # one thread's
_CURSOR = np.dtype([(name, np.int64) for name in ("job", "steps", "written")])


class KernelExpansion(NamedTuple):
    """Fitted machines: machine m scores `sum_p coef[p, m] K(x, point p) + intercept[m]`."""

    coef: sp.csr_array
    intercept: np.ndarray
    steps: np.ndarray
    error: float  # the largest relative duality gap of a machine that did not settle, or 0


class Jobs(NamedTuple):
    """What to fit. Machines are `pairs` of classes, the first positive, or rows of `signs`, which weigh each class."""

    pairs: np.ndarray
    signs: np.ndarray
    weights: np.ndarray  # (n_folds, n_points)
    Cs: np.ndarray  # rising
    tol: float
    max_steps: int  # for one machine, or 0 for a number that suits its size


class _Output(NamedTuple):
    """Where `_advance` has got to, and the results so far."""

    cursor: np.ndarray  # one record
    points: np.ndarray  # the entries that are not yet collected
    fits: np.ndarray
    coef: np.ndarray
    outcomes: np.ndarray  # the intercept, steps and error of each fit


def solve(data: Kernel, jobs: Jobs, cache_bytes: int) -> list[list[KernelExpansion]]:
    """Fit all machines. Returns an expansion for each fold, for each C."""
    n_machines, n_folds, n_Cs = len(jobs.pairs) + len(jobs.signs), len(jobs.weights), len(jobs.Cs)
    width = int(np.sort(np.diff(data.starts))[-2:].sum()) if len(jobs.pairs) else len(data.ids)
    outcomes = np.zeros((n_machines * n_folds * n_Cs, 3))

    def solve_part(numbers: range) -> list[tuple[np.ndarray, ...]]:
        cache = new_cache(data, width, cache_bytes, for_pairs=len(jobs.pairs) > 0)
        active, capacity, found = new_working_set(cache), width + 2**16, []
        machine, machines = new_machine(active, width), np.array(numbers)
        points, fits = np.zeros((2, capacity), np.int64)
        output = _Output(np.zeros(1, _CURSOR), points, fits, np.zeros(capacity), outcomes)
        while output.cursor["job"] < len(machines) * n_folds * n_Cs:
            checkpoint()
            count = _advance(data, jobs, machines, (cache, active, machine), output, _WORK_A_CALL)
            found.append(tuple(part[:count].copy() for part in (output.coef, output.points, output.fits)))
        return found

    parts = [part for found in run_all(solve_part, partition(n_machines)) for part in found]
    coef, points, fits = map(np.concatenate, zip(*parts, strict=True))
    machines, cases = np.divmod(fits, n_folds * n_Cs)

    def expansion(case: int) -> KernelExpansion:
        own, (intercept, steps, errors) = cases == case, outcomes[case :: n_folds * n_Cs].T
        table = sp.csr_array((coef[own], (points[own], machines[own])), (len(data.ids), n_machines))
        return KernelExpansion(table, intercept.copy(), steps.astype(np.int64), float(errors.max()))

    return [[expansion(fold * n_Cs + at) for at in range(n_Cs)] for fold in range(n_folds)]


@compiled
def _advance(data: Kernel, jobs: Jobs, machines: np.ndarray, space: _Space, output: _Output, max_work: float) -> int:
    """Work on from the cursor for up to `max_work`. Returns the number of entries in the output."""
    cache, active, machine = space
    at, n_Cs, cases = output.cursor[0], len(jobs.Cs), len(jobs.weights) * len(jobs.Cs)
    row_cost = 32 + data.rows.dense.shape[1] + 16 * len(data.rows.sparse.values) // max(len(data.rows.sizes), 1)
    work, at.written = 0.0, 0
    while at.job < len(machines) * cases and work < max_work and at.written + len(machine.coef) <= len(output.coef):
        number, case = machines[at.job // cases], at.job % cases
        if at.steps == 0:
            if case == 0 and len(jobs.pairs):
                first, second = jobs.pairs[number, 0], jobs.pairs[number, 1]
                reframe(cache, data.starts[first], data.starts[first + 1], data.starts[second], data.starts[second + 1])
            elif at.job == 0:
                reframe(cache, as_int(0), len(data.ids), as_int(0), as_int(0))
            if case % n_Cs == 0:
                empty(active, cache)
            _set_bounds(data, jobs, number, case, machine)
        width = cache.frame[0].width
        state, steps_left = survey(machine, width), (jobs.max_steps or 200_000 + 500 * width) - at.steps
        has_settled = is_settled(state, jobs.tol)
        if has_settled or steps_left <= 0 or not np.isfinite(state.gap):
            outcome = output.outcomes[number * cases + case]
            outcome[0], outcome[1] = state.intercept, at.steps
            outcome[2] = 0.0 if has_settled else max(state.gap / max(state.dual, 1e-300), 1e-300)
            _write(cache, machine, number * cases + case, output)
            at.job, at.steps = at.job + 1, 0
            work += 100 * width
        else:
            steps, computed = improve(data, cache, active, machine, state, jobs.tol, steps_left)
            at.steps += steps
            work += width * (computed * row_cost + 8 * active.size[0]) + 32 * steps * active.size[0]
    return at.written


@inline
def _set_bounds(data: Kernel, jobs: Jobs, number: int, case: int, machine: Machine) -> None:
    """Set a job's bounds. The least C starts from zero; a larger one keeps the coefficients, which stay feasible."""
    weights, C, place = jobs.weights[case // len(jobs.Cs)], jobs.Cs[case % len(jobs.Cs)], 0
    for side in range(2 if len(jobs.pairs) else jobs.signs.shape[1]):
        code = jobs.pairs[number, side] if len(jobs.pairs) else side
        sign = 1.0 - 2 * side if len(jobs.pairs) else jobs.signs[number, side]
        for point in range(data.starts[code], data.starts[code + 1]):
            bound = C * sign * weights[point]
            machine.low[place], machine.high[place] = min(bound, 0.0), max(bound, 0.0)
            if case % len(jobs.Cs) == 0:
                machine.signs[place] = machine.pull[place] = 1.0 if sign > 0 else -1.0
                machine.coef[place] = 0
            place += 1


@inline
def _write(cache: Cache, machine: Machine, fit: int, output: _Output) -> None:
    at = output.cursor[0]
    for place in range(cache.frame[0].width):
        if machine.coef[place] != 0:
            output.points[at.written], output.fits[at.written] = point_at(cache, place), fit
            output.coef[at.written] = machine.coef[place]
            at.written += 1
