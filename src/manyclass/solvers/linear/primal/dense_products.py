"""A batch solver's view of rows in memory: `X @ W`, the loss and `X.T @ R`, fused while the rows are in cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyclass.compute import dense_rows
from manyclass.compute.compile import compiled, inline
from manyclass.compute.dense_rows import CALL_ROWS, CHUNK_ROWS, TILE
from manyclass.compute.lane_math import exp, if_greater, in_lane, largest, log, maximum
from manyclass.compute.lanes import NO_CLASS, WIDTH, aligned_zeros, element, load, padded, splat, store, total
from manyclass.solvers.linear.losses import Softmax, SquaredHinge
from manyclass.solvers.linear.primal import preconditioner
from manyclass.solvers.linear.primal.class_preconditioner import blockwise_inverse
from manyclass.solvers.linear.primal.preconditioner import MAX_FLOAT32_STIFFNESS, Preconditioner
from manyclass.solvers.linear.problem import Problem
from manyclass.utils.threads import checkpoint, run_all, slices

_STRIPE_WORK = 2**23  # vector operations that repay starting a thread
_MAX_STRIPES = 16

RowSample = Sequence[np.ndarray]  # centred rows, their codes and their costs


class _Rows(NamedTuple):
    """The rows of a problem, filled up to whole tiles with rows of no cost."""

    members: np.ndarray
    codes: np.ndarray
    costs: np.ndarray
    curvatures: np.ndarray  # written by each sweep: about the trace of the row's Hessian
    slopes: np.ndarray  # likewise, (n_samples, n_scores); or empty


class _Hinge(NamedTuple):
    """The labels of a squared hinge; empty for softmax. Unless classes are exclusive, a code picks a row of `signs`."""

    positive_weights: np.ndarray
    signs: np.ndarray


class _Stripe(NamedTuple):
    """One thread's sums."""

    losses: np.ndarray
    gradient: np.ndarray
    scores: np.ndarray  # scratch for a chunk of rows, as are all below
    excess: np.ndarray
    spread: np.ndarray


class DenseProducts:
    """`batch.Products` on rows in memory. With `will_sharpen` they keep what `sharp_preconditioner` needs."""

    device = None

    def __init__(self, problem: Problem, C: float, will_sharpen: bool = False) -> None:
        self._design, self._will_sharpen = problem.design, will_sharpen
        self.loss, self.fit_intercept = problem.loss, problem.fit_intercept
        (self._values, self.centre), self.n_rows = problem.design.dense, len(problem.members)
        members = np.pad(problem.members, (0, -len(problem.members) % TILE), mode="edge")
        costs = C * problem.row_weights[members]
        costs[len(problem.members) :] = 0
        self._codes = problem.codes[members].astype(np.intp)
        self._stride = padded(self.loss.n_scores)
        slopes = aligned_zeros(len(members) * will_sharpen, self._stride)
        self._rows = _Rows(members, self._codes.copy(), costs, np.zeros(len(members)), slopes)
        self._hinge = _Hinge(np.zeros(0, np.float32), np.zeros((0, self._stride), np.float32))
        if isinstance(self.loss, SquaredHinge):
            signs = self._hinge.signs
            if self.loss.sets is None:
                self._rows.codes[self._rows.codes >= self.loss.n_scores] = -1
            else:
                signs = np.full((len(self.loss.sets), self._stride), -1, np.float32)
                signs[:, : self.loss.n_scores][self.loss.sets] = 1
            self._hinge = _Hinge(np.resize(self.loss.positive_weights, self._stride).astype(np.float32), signs)
        self._soft_term = None
        if isinstance(self.loss, Softmax) and self.loss.targets is not None:
            self._rows.codes[:] = self.loss.classes_of(self._codes)
            self._soft_term = self._gradient_of_softness(self.loss.targets)
        work = len(members) * self._values.shape[1] * self._stride // WIDTH
        stripes = int(np.clip(work // _STRIPE_WORK, 1, _MAX_STRIPES))
        self._stripe_rows = -(-len(members) // (stripes * TILE)) * TILE

    def _gradient_of_softness(self, targets: np.ndarray) -> np.ndarray:
        """The gradient of the linear term by which a soft target's loss exceeds that of its likeliest class."""
        gradient = np.zeros((self._values.shape[1], self.loss.n_scores))
        for rows in slices(len(self._codes), 1024):
            members, classes, costs, codes = (array[rows] for array in (*self._rows[:3], self._codes))
            excess = (classes[:, None] == np.arange(self.loss.n_scores)) - targets[codes]
            gradient += self._values[members].T @ (costs[:, None] * excess)
        return gradient[: len(self.centre) + 1]

    def evaluate(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_features, n_scores, width = len(self.centre), self.loss.n_scores, self._values.shape[1]
        plain = coefficients if self.fit_intercept else np.vstack([coefficients, self.centre @ coefficients])
        weights = dense_rows.in_quads(plain, width, NO_CLASS)

        def sweep_stripe(start: int) -> tuple[np.ndarray, np.ndarray]:
            losses, gradient = np.zeros(self._stride), np.zeros(weights.shape)
            scores, spread = aligned_zeros(CHUNK_ROWS, self._stride), aligned_zeros(CHUNK_ROWS, WIDTH)
            part = dense_rows.zero_quads(width, n_scores)
            stripe = _Stripe(losses, part, scores, np.zeros(CHUNK_ROWS, np.float32), spread)
            end = min(start + self._stripe_rows, len(self._rows.members))
            for first in range(start, end, CALL_ROWS):
                checkpoint()
                rows = _Rows(*(array[first : min(first + CALL_ROWS, end)] for array in self._rows))
                part[:] = 0
                _sweep(self._values, rows, weights, self._hinge, stripe)
                gradient += part
            return losses, gradient

        sums = run_all(sweep_stripe, range(0, len(self._rows.members), self._stripe_rows))
        losses, gradient = (sum(terms[1:], terms[0]) for terms in zip(*sums, strict=True))
        gradient = dense_rows.from_quads(gradient, n_features + 1, n_scores)
        if self._soft_term is not None:
            losses[0] += np.vdot(self._soft_term, plain.astype(np.float32))
            gradient = gradient + self._soft_term
        if not self.fit_intercept:
            gradient = gradient[:-1] + np.outer(self.centre, gradient[-1])
        return losses[: n_scores if len(self._hinge.positive_weights) else 1], np.ascontiguousarray(gradient)

    def sample(self, count: int, random: np.random.Generator) -> RowSample:
        """Centred rows, codes and costs whose Hessian estimates the whole one at the last point evaluated."""
        sizes = self._rows.curvatures * self._design.leverages[self._rows.members]
        chosen, multiples = preconditioner.importance_sample(sizes, count, random)
        rows = self._values[self._rows.members[chosen], : len(self.centre)]
        return rows, self._codes[chosen], self._rows.costs[chosen] * multiples

    def preconditioner_at(self, point: np.ndarray, random: np.random.Generator) -> Preconditioner:
        # If a sharp preconditioner is to follow, this one need only bring the point near.
        count = preconditioner.sample_size(len(self.centre)) // (2 if self._will_sharpen else 1)
        return sampled_preconditioner(point, self.sample(count, random), self.centre, self.loss, self.fit_intercept)

    def sharp_preconditioner(self, random: np.random.Generator) -> Preconditioner | None:
        """The preconditioner with a block for each class, at the last point evaluated.

        For softmax a slope's size stands for the curvature. It is never less, and it stays large for a row that is far
        on the wrong side, where Newton's step would overshoot.
        """
        slopes, costs = self._rows.slopes[: self.n_rows, : self.loss.n_scores], self._rows.costs[: self.n_rows]
        if isinstance(self.loss, SquaredHinge):
            factors = (slopes < 0) * self.loss.positive_weights.astype(np.float32) + (slopes > 0)
            curvatures, products = np.multiply(factors.T, 2 * costs, dtype=np.float32, order="C"), None
        else:
            sample = slopes[:: 1 + self.n_rows // (200 * self.loss.n_scores)]
            curvatures, products = np.abs(slopes.T, order="C"), sample.T @ sample
        spread = self._design.largest_spread + (0 if self.fit_intercept else np.max(self.centre**2))
        is_stiff = spread * curvatures.sum(axis=1).max() > MAX_FLOAT32_STIFFNESS

        def rows_at(chosen: np.ndarray) -> np.ndarray:
            rows = self._values[self._rows.members[chosen], : len(self.centre) + self.fit_intercept]
            rows = rows.astype(np.float64 if is_stiff else np.float32, copy=False)
            if not self.fit_intercept:
                rows += self.centre
            return rows

        leverages = self._design.leverages[self._rows.members[: self.n_rows]]
        return blockwise_inverse(rows_at, curvatures, leverages, products, self.fit_intercept, random)


def sampled_preconditioner(
    point: np.ndarray, sample: RowSample, centre: np.ndarray, loss: Softmax | SquaredHinge, fit_intercept: bool
) -> Preconditioner:
    """The whitening preconditioner at `point`, from a sample of rows."""
    rows, codes, costs = sample
    if fit_intercept:
        scores = rows @ point[:-1].astype(rows.dtype) + point[-1]
    else:
        rows = rows + centre
        scores = rows @ point
    return preconditioner.build(rows, loss.expand(scores, codes, costs), fit_intercept)


@inline
def _softmax_slopes(
    rows: _Rows, first: int, count: int, scores: np.ndarray, excess: np.ndarray, losses: np.ndarray
) -> None:
    """Turn a chunk's scores into the slopes of softmax, add up its loss, and note its curvatures."""
    stride, loss = scores.shape[1], 0.0
    for at in range(count):
        start, code, cost = at * stride, rows.codes[first + at], rows.costs[first + at]
        top = load(scores, start)
        for k in range(WIDTH, stride, WIDTH):
            top = maximum(top, load(scores, start + k))
        peak = largest(top)
        loss += cost * (peak - element(scores, start + code))
        # The other classes are summed apart: beside odds of 1, float32 would round a well-fitted row's loss away.
        sums = splat(0.0)
        for k in range(0, stride, WIDTH):
            odds = exp(load(scores, start + k) - peak)
            store(scores, start + k, odds)
            sums += in_lane(code - k, 0.0, odds)
        excess[at] = total(sums)
    # A second loop, so that the processor overlaps rows instead of waiting on one row's chain of reductions.
    for at in range(count):
        start, code, cost = at * stride, rows.codes[first + at], rows.costs[first + at]
        others, own = excess[at], element(scores, start + code)
        scale = np.float32(cost) / (others + own)
        for k in range(0, stride, WIDTH):
            store(scores, start + k, scale * in_lane(code - k, -others, load(scores, start + k)))
        excess[at] = max(others + (own - np.float32(1)), np.float32(0))
        rows.curvatures[first + at] = scale * excess[at]
    for at in range(0, count, WIDTH):
        x = load(excess, at)
        store(excess, at, if_greater(x, 0.01, log(1.0 + x), x * (1.0 - x * (0.5 - x / 3.0))))  # log(1 + x)
    for at in range(count):
        loss += rows.costs[first + at] * excess[at]
    losses[0] += loss


@inline
def _hinge_slopes(rows: _Rows, first: int, count: int, hinge: _Hinge, scores: np.ndarray, losses: np.ndarray) -> None:
    """The same for the squared hinge."""
    stride = scores.shape[1]
    for at in range(count):
        rows.curvatures[first + at] = 1e-6 * rows.costs[first + at]
    for k in range(0, stride, WIDTH):
        loss = splat(0.0)
        for at in range(count):
            row, where = first + at, at * stride + k
            code = rows.codes[row]
            sign = load(hinge.signs, code * stride + k) if len(hinge.signs) else in_lane(code - k, 1.0, -1.0)
            cost = rows.costs[row] * if_greater(sign, 0.0, load(hinge.positive_weights, k), 1.0)
            shortfall = maximum(1.0 - sign * load(scores, where), 0.0)
            store(scores, where, -2.0 * cost * sign * shortfall)
            loss += cost * shortfall * shortfall
            rows.curvatures[row] += total(if_greater(shortfall, 0.0, cost, 0.0))
        for lane in range(WIDTH):
            losses[k + lane] += total(in_lane(lane, loss, 0.0))


@compiled
def _sweep(values: np.ndarray, rows: _Rows, weights: np.ndarray, hinge: _Hinge, stripe: _Stripe) -> None:
    """Add the rows' losses and gradient to the stripe's."""
    for first in range(0, len(rows.members), CHUNK_ROWS):
        chunk = rows.members[first : first + CHUNK_ROWS]
        scores = rows.slopes[first:] if len(rows.slopes) else stripe.scores
        for row in range(len(chunk)):  # lanes past the last quad of classes
            store(scores, (row + 1) * scores.shape[1] - WIDTH, splat(NO_CLASS))
        dense_rows.multiply_rows(values, chunk, weights, scores)
        if len(hinge.positive_weights):
            _hinge_slopes(rows, first, len(chunk), hinge, scores, stripe.losses)
        else:
            _softmax_slopes(rows, first, len(chunk), scores, stripe.excess, stripe.losses)
        dense_rows.accumulate_rows(values, chunk, scores, stripe.spread, stripe.gradient)
