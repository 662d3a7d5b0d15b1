"""Any smooth loss on dense rows, by L-BFGS from a whitening metric. An iteration is one sweep over the rows."""

from dataclasses import replace

import numpy as np

from manyclass.compute.lanes import WIDTH, padded
from manyclass.solvers import lbfgs
from manyclass.solvers.dense_products import DenseProducts
from manyclass.solvers.metric import MOST_WHITENED_FEATURES, Metric, build_metric, sample_size, with_reference
from manyclass.solvers.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping

_MOST_SWEEPS = 200  # a problem that needs more is one for Newton's method


def solve(problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None = None) -> Solution:
    start = start or _sketch(problem, C, seed)
    products, inner, n_features = DenseProducts(problem, C), problem.loss.inner, problem.design.n_features
    random = np.random.default_rng(seed)

    def evaluate(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = products.evaluate(point)
        weights = point[:n_features]
        gradient[:n_features] += weights
        return value + 0.5 * inner(weights, weights), gradient

    point, certificate, passes = lbfgs.minimise(
        evaluate,
        problem.starting_point(products.centre, start),
        inner,
        lambda point: with_reference(_metric_at(point, products, random), problem.penalty.reference),
        _metric_cost(problem),
        replace(stopping, max_passes=min(stopping.max_passes, _MOST_SWEEPS)),
    )
    return problem.solution(point, products.centre, certificate, passes)


def _sketch(problem: Problem, C: float, seed: int) -> Solution | None:
    """A rough fit to a tenth of the rows, where they are plenty: it saves about ten sweeps for the price of two."""
    if len(problem.members) < max(20_000, 30 * problem.design.n_features):
        return None
    weights = problem.row_weights * (np.random.default_rng(seed).random(problem.design.n_rows) < 0.1)
    if len(np.unique(problem.codes[weights > 0])) < len(np.unique(problem.codes[problem.members])):
        return None
    # With ten times the cost the sample would stand for all rows, but overfit.
    return solve(replace(problem, row_weights=weights), 3 * C, Stopping(tol=0.01, max_passes=12), seed)


def _metric_cost(problem: Problem) -> float:
    """What building the metric costs, counted in sweeps."""
    count, width = len(problem.members), problem.design.n_features
    rank = min(width, MOST_WHITENED_FEATURES)
    build = min(count, sample_size(width)) * width * rank / 16 + rank**3
    return build / (2 * count * (width + 30) * padded(problem.loss.n_scores) / WIDTH)


def _metric_at(point: np.ndarray, products: DenseProducts, random: np.random.Generator) -> Metric:
    n_features = len(products.centre)
    rows, codes, costs = products.sample(sample_size(n_features), random)
    if products.fit_intercept:
        scores = rows @ point[:-1].astype(rows.dtype) + point[-1]
    else:
        rows = rows + products.centre
        scores = rows @ point
    return build_metric(rows, products.loss.expand(scores, codes, costs), products.fit_intercept)
