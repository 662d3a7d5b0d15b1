"""A conditional random field (Lafferty et al. 2001): the loss is `log sum_paths exp(score) - score(true path)`.

L-BFGS works on the weights with the transitions below them. Its preconditioner treats the rows as independent.
"""

import numpy as np

from manyclass.compute.chains import marginals
from manyclass.solvers import lbfgs
from manyclass.solvers.linear.losses import Expansion, Whole
from manyclass.solvers.linear.primal import preconditioner
from manyclass.solvers.linear.primal.preconditioner import Preconditioner
from manyclass.solvers.sequence import forward_backward
from manyclass.solvers.sequence.problem import ChainProblem, ChainSolution
from manyclass.solvers.stopping import Stopping

_BUILD_COST = 30  # evaluations
_ROUNDING = 1e-6  # of a row's loss in float32, which a nearly perfect fit at a large C would drown in


def solve(problem: ChainProblem, stopping: Stopping, seed: int, start: ChainSolution | None) -> ChainSolution:
    """Fit by L-BFGS. Slopes are float32, or float64 where transitions are extreme or the fit is nearly perfect."""
    design, n_classes, random = problem.design, problem.n_classes, np.random.default_rng(seed)
    n_rows, n_features = len(problem.members), design.n_features
    costs = problem.row_costs[:, None]
    noise = _ROUNDING * costs.sum()

    def evaluate(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        emissions, transitions = problem.emissions(point[:n_features]), point[n_features:]
        penalty, is_moderate = 0.5 * np.vdot(point, point), np.ptp(transitions) < forward_backward.MAX_SPREAD
        loss = 0.0
        if is_moderate:
            loss, slopes, link_slopes = forward_backward.loss_and_slopes(problem, emissions, transitions)
        if not is_moderate or stopping.tol * (loss + penalty) < noise:
            loss, slopes, link_slopes = loss_and_slopes(problem, emissions, transitions)
        gradient = point + np.vstack([problem.pulls(slopes), link_slopes])
        return np.array([loss + penalty]), gradient

    def preconditioner_at(point: np.ndarray) -> Preconditioner:
        found = marginals(problem.emissions(point[:n_features]), point[n_features:], problem.starts, problem.costs)
        variances = problem.row_costs * (1 - np.einsum("ik,ik->i", found.of_rows, found.of_rows)).clip(1e-6)
        count = n_rows if design.is_sparse else preconditioner.sample_size(n_features)
        rows, multiples = preconditioner.importance_sample(variances, count, random)
        proba, sizes = found.of_rows[rows], costs[rows] * multiples[:, None]
        expansion = Expansion(np.zeros(1), proba, sizes * proba, np.sqrt(sizes) * proba)
        of_weights = preconditioner.build(design.matrix[problem.members[rows]], expansion, fit_intercept=False)
        curvatures = 1 + 2 * np.maximum(found.links, problem.links) * variances.sum() / costs.sum()
        return lambda gradient: np.vstack([of_weights(gradient[:n_features]), gradient[n_features:] / curvatures])

    first = np.zeros((n_features + n_classes, n_classes)) if start is None else np.vstack(start[:2])
    builder = lbfgs.Builder(preconditioner_at, _BUILD_COST)
    point, certificate, passes = lbfgs.minimise(evaluate, first, Whole().inner, builder, stopping)
    return ChainSolution(point[:n_features], point[n_features:], certificate, passes)


def loss_and_slopes(
    problem: ChainProblem, emissions: np.ndarray, transitions: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss, and its slopes by the emissions and by the transitions, in float64."""
    found = marginals(emissions, transitions, problem.starts, problem.costs)
    loss = problem.costs @ found.log_partitions - problem.true_score(emissions, transitions)
    found.of_rows[np.arange(len(emissions)), problem.codes] -= 1
    return float(loss), found.of_rows * problem.row_costs[:, None], found.links - problem.links
