"""Fitting a softmax without a penalty, and telling whether its likelihood has a maximum."""

import warnings

import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning

from manyclass.models.linear.base import without_penalty
from manyclass.solvers.linear.dispatch import solve
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.linear.rescaling import MIN_RIDGE, with_least_ridge
from manyclass.solvers.stopping import Stopping

_NEGLIGIBLE = -10  # a log-probability


def solve_unpenalised(problem: Problem, stopping: Stopping, seed: int) -> Solution:
    """Relaxes the least ridge a thousandfold. A maximum would stay put; where classes are separable, what is already
    unlikely grows yet more so, while nothing else changes."""
    problem = without_penalty(problem)
    held = solve(with_least_ridge(problem, 1.0, 1000 * MIN_RIDGE), 1.0, stopping, seed)
    if not (is_separable := _fits_every_row(problem, held)):
        free = solve(problem, 1.0, stopping, seed, held)
        before, after = (log_softmax(problem.scores(fit)[problem.members], axis=1) for fit in (held, free))
        changes, held = np.abs(after - before), free._replace(passes=held.passes + free.passes)
        is_separable = changes.max() > max(0.5, 300 * changes[after > _NEGLIGIBLE].max())
    if is_separable:
        warnings.warn(
            "Some classes are separable, so with C=inf the likelihood has no maximum: their weights are arbitrarily "
            "large, and their probabilities too sure. Give a finite C, or label_smoothing.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return held


def _fits_every_row(problem: Problem, solution: Solution) -> bool:
    """A loss under log 2 puts the row's class ahead, and a mixed target has a loss above zero at best."""
    targets = problem.loss.targets
    is_mixed = targets is not None and targets[problem.codes[problem.members]].max(1).min() < 1
    losses = problem.loss.of_rows(problem.scores(solution), problem.codes)[problem.members]
    return not is_mixed and bool(losses.max() < 0.69)
