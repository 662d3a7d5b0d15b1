"""Any loss with kinks, under any penalty, in float64: the method of multipliers around a solver for smooth losses.

Each round minimises the loss's smooth stand-in near the last duals, whose slopes are then the next duals. A stand-in
never exceeds its loss, so its minimum bounds the optimum from below, and that gives the certificate.
"""

from dataclasses import replace

import numpy as np

from manyclass.solvers.linear.nonsmooth_losses import Kinked, Smoothed
from manyclass.solvers.linear.problem import Problem, Solution, Solver
from manyclass.solvers.stopping import Certificate, Stopping, has_stalled

_HARDENING = 0.3
_MIN_SOFTNESS = 1e-7
_SMALL_TOL = 1e-9


def solve(
    problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None, solve_smooth: Solver
) -> Solution:
    """Solve by rounds of `solve_smooth`. The error is the distance to the lower bound, plus that solver's own."""
    loss, design, costs = problem.loss, problem.design, C * problem.row_weights
    assert isinstance(loss, Kinked)
    goal = replace(stopping, tol=min(stopping.tol, _SMALL_TOL)) if problem.is_small else stopping
    duals, softness, numbers = np.zeros((design.n_rows, loss.n_scores)), loss.unit, np.arange(design.n_rows)
    if start is not None and start.duals is not None:
        duals[problem.members] = start.duals[problem.members] / costs[problem.members, None]
        softness *= _HARDENING
    errors, passes = [1.0], 0
    for _ in stopping.passes():
        smoothed = Smoothed(loss, problem.codes, duals, softness)
        rough = replace(stopping, tol=0.3 * max(goal.tol, 0.1 * min(errors)))
        start = solve_smooth(replace(problem, codes=numbers, loss=smoothed), C, rough, seed, start)
        scores = problem.scores(start)
        expansion = loss.smoothed(scores, problem.codes, duals, softness)
        excess = max(float(costs @ (loss.of_rows(scores, problem.codes) - expansion.value.sum(axis=1))), 0.0)
        certificate = Certificate(start.certificate.objective + excess, start.certificate.error + excess)
        duals, softness = -expansion.slopes, max(_HARDENING * softness, _MIN_SOFTNESS * loss.unit)
        errors.append(goal.relative_error(certificate))
        passes += start.passes
        if goal.is_met(certificate) or has_stalled(errors, patience=10):
            break
    assert start is not None
    return start._replace(certificate=certificate, passes=passes, duals=costs[:, None] * duals)
