"""Any smooth loss, by L-BFGS from a whitening preconditioner. An iteration is one sweep over the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from manyclass.compute.lanes import QUAD
from manyclass.compute.sparse import Matrix
from manyclass.solvers import lbfgs
from manyclass.solvers.linear.primal import class_preconditioner, preconditioner
from manyclass.solvers.linear.primal.dense_products import DenseProducts
from manyclass.solvers.linear.primal.preconditioner import MAX_WHITENED_FEATURES, Preconditioner
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping
from manyclass.utils.devices import Torch
from manyclass.utils.tensors import on_host, placed

# A rough fit to a tenth of the rows saves about ten sweeps for the price of two. With ten times the cost the sample
# would stand for all rows, but overfit.
SKETCH_FRACTION, SKETCH_COST, SKETCH_STOPPING = 0.1, 3, Stopping(tol=0.01, max_passes=12)

_MAX_SWEEPS = 200  # a problem that needs more is one for Newton's method
_MAX_SHARP_COST = 20  # sweeps, which is about what that preconditioner saves
_CALL_WORK = 2e7  # floating-point operations that take as long as the Python around one sweep


class Products(Protocol):
    """All that the solver sees of the rows: `dense_products`, `device_products` or `blocks.products` provides it.

    A point is (n_features, n_scores), for features less `centre`, with the intercept as a last row if there is one.
    """

    centre: np.ndarray
    n_rows: int
    device: Torch  # on which points are tensors; or None

    def evaluate(self, point: Matrix) -> tuple[Matrix, Matrix]:
        """The loss of each part, and its gradient."""

    def preconditioner_at(self, point: Matrix, random: np.random.Generator) -> Preconditioner: ...


Provider = Callable[[Problem, float], Products]


def solve(
    problem: Problem,
    C: float,
    stopping: Stopping,
    seed: int,
    start: Solution | None = None,
    provider: Provider | None = None,
) -> Solution:
    """Solve on the products of `provider`, or without one in memory, where a `class_preconditioner` may pay."""
    start = start or _sketched(problem, C, seed, provider)
    stopping = replace(stopping, max_passes=min(stopping.max_passes, _MAX_SWEEPS))
    if provider is not None:
        return minimise(problem, provider(problem, C), stopping, seed, start)
    shape = len(problem.members), problem.design.n_features + 1, problem.loss.n_scores
    cost = class_preconditioner.build_work(*shape) / _sweep_work(*shape)
    if cost > _MAX_SHARP_COST:
        return minimise(problem, DenseProducts(problem, C), stopping, seed, start)
    products, random = DenseProducts(problem, C, will_sharpen=True), np.random.default_rng([seed, 1])

    def sharp_preconditioner(point: np.ndarray) -> Preconditioner | None:
        precondition = products.sharp_preconditioner(random)
        return precondition and preconditioner.with_reference(precondition, problem.penalty.reference)

    return minimise(problem, products, stopping, seed, start, lbfgs.Builder(sharp_preconditioner, cost))


def minimise(
    problem: Problem,
    products: Products,
    stopping: Stopping,
    seed: int,
    start: Solution | None,
    sharp: lbfgs.Builder | None = None,
) -> Solution:
    """Run L-BFGS on `products`. Of `problem`, only the loss, the penalty and the classes' weights count."""
    inner, n_features, random = problem.loss.inner, problem.design.n_features, np.random.default_rng(seed)

    def evaluate(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = products.evaluate(point)
        weights = point[:n_features]
        gradient[:n_features] += weights
        return value + 0.5 * inner(weights, weights), gradient

    def build(point: np.ndarray) -> Preconditioner:
        return preconditioner.with_reference(products.preconditioner_at(point, random), problem.penalty.reference)

    first = problem.starting_point(products.centre, start)
    first = first if products.device is None else placed(first, products.device)
    cost = 0 if problem.design.is_sparse else _build_cost(products.n_rows, n_features, problem.loss.n_scores)
    point, certificate, passes = lbfgs.minimise(evaluate, first, inner, lbfgs.Builder(build, cost), stopping, sharp)
    return problem.solution(on_host(point), products.centre, certificate, passes)


def repays_sketch(n_rows: int, n_features: int) -> bool:
    return n_rows >= max(20_000, 30 * n_features)


def _sketched(problem: Problem, C: float, seed: int, provider: Provider | None) -> Solution | None:
    """A rough fit to a sample, as a start; or None if the rows are few, or the sample lacks a class."""
    if not repays_sketch(len(problem.members), problem.design.n_features):
        return None
    random = np.random.default_rng([seed, len(problem.members)])  # a sketch's own sketch must draw anew
    weights = problem.row_weights * (random.random(problem.design.n_rows) < SKETCH_FRACTION)
    n_sampled, n_classes = (len(np.unique(problem.codes[own > 0])) for own in (weights, problem.row_weights))
    if n_sampled < n_classes:
        return None
    sketch, C = replace(problem, row_weights=weights), SKETCH_COST * C
    start = _sketched(sketch, C, seed, provider)
    return minimise(sketch, (provider or DenseProducts)(sketch, C), SKETCH_STOPPING, seed, start)


def _build_cost(count: int, width: int, n_scores: int) -> float:
    """What building the preconditioner costs, counted in sweeps."""
    rank, n_sampled = min(width, MAX_WHITENED_FEATURES), min(count, preconditioner.sample_size(width))
    return (2 * n_sampled * width * rank + 32 * rank**3) / _sweep_work(count, width, n_scores)


def _sweep_work(count: int, width: int, n_scores: int) -> float:
    return 4 * count * (width + 30) * (n_scores + QUAD) + _CALL_WORK
