"""A batch solver's view of rows in blocks. The point goes to the blocks, and the sum of their gradients comes back."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.compute.lanes import aligned_zeros, in_lanes, padded, unpadded
from manyclass.compute.rows import add_rows, sparse_rows
from manyclass.compute.scores import linear_scores
from manyclass.solvers.linear.blocks.storage import Block, Blocks, Outline
from manyclass.solvers.linear.losses import Expansion, Softmax
from manyclass.solvers.linear.primal import batch, preconditioner
from manyclass.solvers.linear.primal.dense_products import DenseProducts, RowSample, sampled_preconditioner
from manyclass.solvers.linear.primal.preconditioner import CANDIDATES, Preconditioner
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Stopping
from manyclass.utils import progress
from manyclass.utils.arrays import chunks

_SCORES_AT_ONCE = 2**19
_Sums = list[np.ndarray]


def solve(
    outline: Outline, blocks: Blocks, C: float, stopping: Stopping, seed: int, start: Solution | None = None
) -> Solution:
    """Solve by `batch.minimise`, after a rough fit to a sample if the rows are many."""
    if start is None and outline.fraction == 1 and batch.repays_sketch(blocks.n_rows, blocks.n_features):
        sketch = replace(outline, fraction=batch.SKETCH_FRACTION, seed=seed)
        start = solve(sketch, blocks, batch.SKETCH_COST * C, batch.SKETCH_STOPPING, seed)
    provider = SparseBlockProducts if blocks.centre is None else DenseBlockProducts
    return batch.minimise(outline.problem, provider(outline, blocks, C), stopping, seed, start)


class _BlockProducts:
    """`batch.Products` on blocks. They keep nothing between sweeps, so one that is lost can be made again."""

    device = None

    def __init__(self, outline: Outline, blocks: Blocks, C: float) -> None:
        self._outline, self._parts, self._C, self._sweeps = outline, blocks.parts, C, 0
        self.n_rows = int(outline.fraction * blocks.n_rows)
        self.centre = np.zeros(blocks.n_features) if blocks.centre is None else blocks.centre

    def _sum(self, work: Callable[..., _Sums], point: np.ndarray, is_large: bool = False) -> _Sums:
        self._sweeps += 1
        progress.report(f"Fitting on {self.n_rows:,} rows, pass {self._sweeps}")
        return self._parts.reduced(partial(work, self._outline, self._C, point), _added, is_large)


class DenseBlockProducts(_BlockProducts):
    """Products on dense blocks, whose preconditioner comes from a sample of rows."""

    def evaluate(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = self._sum(_dense_sweep, point)
        return value, gradient

    def preconditioner_at(self, point: np.ndarray, random: np.random.Generator) -> Preconditioner:
        outline, problem = self._outline, self._outline.problem
        fraction = preconditioner.sample_size(len(self.centre)) / self.n_rows
        candidates = min(CANDIDATES * fraction, 1)
        thinned = replace(outline, fraction=outline.fraction * candidates, seed=int(random.integers(2**31)))
        draw = partial(_dense_samples, thinned, self._C / candidates, point, fraction / candidates)
        sample = [np.concatenate(own) for own in zip(*self._parts.reduced(draw, list.__add__), strict=True)]
        return sampled_preconditioner(point, sample, self.centre, problem.loss, problem.fit_intercept)


class SparseBlockProducts(_BlockProducts):
    """Products on sparse blocks. The point and the gradient travel as float32."""

    def evaluate(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, of_weights, of_intercept = self._sum(_sparse_sweep, point.astype(np.float32), is_large=True)
        return value, np.vstack([of_weights, of_intercept])[: len(point)]

    def preconditioner_at(self, point: np.ndarray, random: np.random.Generator) -> Preconditioner:
        firsts, seconds, totals = self._sum(_sparse_curvature, point.astype(np.float32), is_large=True)
        is_softmax = isinstance((problem := self._outline.problem).loss, Softmax)
        return preconditioner.diagonal_inverse(firsts, seconds, totals, is_softmax, problem.fit_intercept)


def _added(sums: _Sums, more: _Sums) -> _Sums:
    for total, term in zip(sums, more, strict=True):
        total += term
    return sums


def _problems(outline: Outline, blocks: Iterable[Block]) -> Iterable[Problem]:
    return (problem for problem in map(outline.of, blocks) if len(problem.members))


def _dense_sweep(outline: Outline, C: float, point: np.ndarray, blocks: Iterable[Block]) -> _Sums:
    sums = [np.zeros_like(outline.problem.loss.inner(point[:1], point[:1])), np.zeros_like(point)]
    for problem in _problems(outline, blocks):
        _added(sums, list(DenseProducts(problem, C).evaluate(point)))
    return sums


def _dense_samples(
    outline: Outline, C: float, point: np.ndarray, fraction: float, blocks: Iterable[Block]
) -> list[RowSample]:
    samples = []
    for problem in _problems(outline, blocks):
        products, random = DenseProducts(problem, C), np.random.default_rng([outline.seed, *problem.members[:32]])
        products.evaluate(point)
        samples.append(products.sample(int(np.ceil(fraction * len(problem.members))), random))
    return samples


def _expansions(
    outline: Outline, C: float, point: np.ndarray, blocks: Iterable[Block]
) -> Iterable[tuple[sp.csr_array, Expansion]]:
    """Yield a few rows at a time, with the loss's expansion on them."""
    loss, n_features = outline.problem.loss, outline.problem.design.n_features
    intercept = point[-1] if outline.problem.fit_intercept else np.zeros(loss.n_scores)
    for problem in _problems(outline, blocks):
        for members in chunks(problem.members, max(1, _SCORES_AT_ONCE // loss.n_scores)):
            rows = problem.design.matrix[members]
            scores = linear_scores(rows, point[:n_features], intercept)
            yield rows, loss.expand(scores, problem.codes[members], C * problem.row_weights[members])


def _sparse_sweep(outline: Outline, C: float, point: np.ndarray, blocks: Iterable[Block]) -> _Sums:
    """The blocks' loss, and its gradient by the weights and by the intercept."""
    loss = outline.problem.loss
    value, of_intercept = np.zeros(len(loss.inner(point[:1], point[:1]))), np.zeros(loss.n_scores)
    of_weights = aligned_zeros(outline.problem.design.n_features, padded(loss.n_scores))
    for rows, expansion in _expansions(outline, C, point, blocks):
        _added([value, of_intercept], [expansion.value, expansion.slopes.sum(axis=0)])
        add_rows(sparse_rows(rows), in_lanes(expansion.slopes), of_weights)
    return [value, unpadded(of_weights, loss.n_scores), of_intercept]


def _sparse_curvature(outline: Outline, C: float, point: np.ndarray, blocks: Iterable[Block]) -> _Sums:
    """For each class: the sums of the rows' curvatures times their features, times their squares, and alone."""
    n_scores = outline.problem.loss.n_scores
    firsts, seconds = aligned_zeros(2, outline.problem.design.n_features, padded(n_scores))
    totals = np.zeros(n_scores)
    for rows, expansion in _expansions(outline, C, point, blocks):
        totals += (curvatures := expansion.diagonal()).sum(axis=0)
        add_rows(sparse_rows(rows), lanes := in_lanes(curvatures), firsts)
        add_rows(sparse_rows(rows.power(2)), lanes, seconds)
    return [unpadded(firsts, n_scores), unpadded(seconds, n_scores), totals]
