"""Training a multilayer perceptron for the softmax loss, by AdamW on minibatches.

After RealMLP (Holzmüller, Grinsztajn and Steinwart 2024), each input has a learnt scale, which moves faster than the
weights and so selects features. The rate is constant, and the result is a running average of the weights: that settles
them as a falling rate would, but is ready at every step, so the length of training need not be known in advance.
The products are BLAS's. The constants were chosen on eleven tables, for log-loss at a given time.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_float32, compiled
from manyclass.compute.lane_math import exp, minimum
from manyclass.compute.lanes import WIDTH, aligned_zeros, load, padded, splat, store, total
from manyclass.utils.threads import checkpoint

_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.95
_WARM_UP = 10  # steps
_SCALE_RATE = 5.0  # times that of the weights
_AVERAGED = 0.15  # about this last fraction of the steps
_MASKS = 4099  # different starts within the array of dropout masks
_MAX_LOG_ODDS = 28.0  # more would lead to slow subnormal numbers


class Examples(NamedTuple):
    """Input i of row r is `table[i, cells[r, features[i]]]`."""

    cells: np.ndarray
    features: np.ndarray
    table: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_classes: int

    def inputs(self, cells: np.ndarray) -> np.ndarray:
        """The inputs of any rows of bins."""
        out = np.empty((len(cells), len(self.features)), np.float32)
        _look_up(cells, np.arange(len(cells)), self.features, self.table, out)
        return out


class Options(NamedTuple):
    hidden_sizes: tuple[int, ...]
    rate: float
    weight_decay: float
    dropout: float
    batch_size: int


Snapshot = tuple[int, list[np.ndarray]]


class _Parameters:
    """The scales, and each layer's weights and biases, as views of one `flat` array that ends with all the weights."""

    def __init__(self, sizes: list[int]) -> None:
        shapes = [(size,) for size in sizes] + list(pairwise(sizes))
        ends = np.cumsum([padded(int(np.prod(shape))) for shape in shapes])
        self.flat = aligned_zeros(ends[-1])
        parts = np.split(self.flat, ends[:-1])
        views = [part[: np.prod(shape)].reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.scales, self.biases, self.weights = views[0], views[1 : len(sizes)], views[len(sizes) :]
        self.ends = int(ends[0]), int(ends[len(sizes) - 1])  # of the scales, and of the biases


class NetworkTrainer:
    """Takes steps on the first `n_trained` rows. Hidden layers are padded with units whose weights stay zero."""

    def __init__(self, examples: Examples, n_trained: int, options: Options, seed: int) -> None:
        self._examples, self._options, self._random, self.n_steps = examples, options, np.random.default_rng(seed), 0
        self._sizes = [len(examples.features), *options.hidden_sizes, examples.n_classes]
        sizes = [self._sizes[0], *map(padded, options.hidden_sizes), examples.n_classes]
        self._now, self._gradient, self._average = (_Parameters(sizes) for _ in range(3))
        self._moments = aligned_zeros(2, len(self._now.flat))
        self._now.scales[:] = 1
        for weights, (n_in, n_out) in zip(self._now.weights[:-1], pairwise(self._sizes), strict=False):
            weights[:n_in, :n_out] = self._random.standard_normal((n_in, n_out), np.float32) / n_in**0.5
        priors = np.bincount(examples.labels[:n_trained], examples.weights[:n_trained], examples.n_classes)
        self._now.biases[-1][:] = np.log(priors / priors.sum() + 1e-9)
        self._average.flat[:] = self._now.flat

        size = self.batch_size = min(options.batch_size, n_trained)
        self._values, self._slopes, self._errors = ([aligned_zeros(size, own) for own in sizes] for _ in range(3))
        self._scaled = np.empty_like(self._now.weights[0])
        is_kept = self._random.random(size * max(sizes[1:]) + _MASKS, np.float32) >= options.dropout
        self._masks = is_kept / np.float32(1 - options.dropout)
        self.train_on(n_trained)

    def train_on(self, n_rows: int) -> None:
        """Draw all further batches from the first `n_rows`."""
        self._n_trained, self._queue = n_rows, np.zeros(0, np.int64)
        self._row_factor = np.float32(1 / self.batch_size / self._examples.weights[:n_rows].mean(dtype=np.float64))

    def advance_to(self, n_steps: int) -> None:
        while self.n_steps < n_steps:
            checkpoint()
            if len(self._queue) < self.batch_size:
                self._queue = np.r_[self._queue, self._random.permutation(self._n_trained)]
            rows, self._queue = self._queue[: self.batch_size], self._queue[self.batch_size :]
            self.differentiate(rows)
            self._update()

    def snapshot(self) -> Snapshot:
        """What `restore` needs to return to this step."""
        return self.n_steps, [own.copy() for own in (self._now.flat, self._moments, self._average.flat)]

    def restore(self, snapshot: Snapshot) -> None:
        self.n_steps, (self._now.flat[:], self._moments[:], self._average.flat[:]) = snapshot

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The averaged weights and biases of each layer, with the scales folded into the first."""
        average, spans = self._average, pairwise(self._sizes)
        weights = [average.weights[0] * average.scales[:, None], *average.weights[1:]]
        parts = zip(weights, average.biases, spans, strict=True)
        return [(own[:n_in, :n_out].copy(), biases[:n_out].copy()) for own, biases, (n_in, n_out) in parts]

    def differentiate(self, rows: np.ndarray) -> None:
        """Set the gradient of the batch's mean loss."""
        examples, now, gradient, values, errors = self._examples, self._now, self._gradient, self._values, self._errors
        _look_up(examples.cells, rows, examples.features, examples.table, values[0])
        weights = [np.multiply(now.weights[0], now.scales[:, None], out=self._scaled), *now.weights[1:]]
        for layer, start in enumerate(self._random.integers(_MASKS, size=len(weights) - 1).tolist(), 1):
            np.matmul(values[layer - 1], weights[layer - 1], out=values[layer])
            _activate(values[layer], now.biases[layer - 1], self._masks[start:], self._slopes[layer])
        scores = values[-2] @ weights[-1] + now.biases[-1]
        np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -_MAX_LOG_ODDS), out=errors[-1])
        errors[-1] /= errors[-1].sum(axis=1, keepdims=True)
        errors[-1][np.arange(len(rows)), examples.labels[rows]] -= 1
        errors[-1] *= (examples.weights[rows] * self._row_factor)[:, None]
        errors[-1].sum(axis=0, out=gradient.biases[-1])
        for layer in reversed(range(len(weights))):
            np.matmul(values[layer].T, errors[layer + 1], out=gradient.weights[layer])
            if layer:
                np.matmul(errors[layer + 1], weights[layer].T, out=errors[layer])
                _through_slopes(errors[layer], self._slopes[layer], gradient.biases[layer - 1])
        _through_scales(gradient.weights[0], now.weights[0], now.scales, gradient.scales)

    def _update(self) -> None:
        self.n_steps = step = self.n_steps + 1
        rate = self._options.rate * min(step / _WARM_UP, 1)
        length = rate * (1 - _SQUARE_MOMENTUM**step) ** 0.5 / (1 - _MOMENTUM**step)
        newness, (scales, biases) = min(1 / (_AVERAGED * step), 1), self._now.ends
        arrays = self._now.flat, self._gradient.flat, *self._moments, self._average.flat
        for part, factor, decay in (
            (slice(scales), _SCALE_RATE, 0),
            (slice(scales, biases), 1, 0),
            (slice(biases, None), 1, rate * self._options.weight_decay),
        ):
            values, gradient, means, squares, average = (own[part] for own in arrays)
            factors = map(as_float32, (factor * length, max(1 - decay, 0), newness))
            _adam(values, gradient, means, squares, average, *factors)


@compiled
def _look_up(cells: np.ndarray, rows: np.ndarray, features: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(rows)):
        row = np.uintp(rows[place])
        for unit in range(len(features)):
            out[place, unit] = table[unit, cells[row, np.uintp(features[unit])]]


@compiled
def _activate(values: np.ndarray, biases: np.ndarray, masks: np.ndarray, slopes: np.ndarray) -> None:
    """Add the biases, and apply SiLU and dropout in place. `slopes` gets the derivative of that."""
    width = len(biases)
    for row in range(len(values)):
        for unit in range(0, width, WIDTH):
            at = row * width + unit
            x, mask = load(values, at) + load(biases, unit), load(masks, at)
            sigmoid = 1 / (1 + exp(minimum(0 - x, 25)))
            store(values, at, x * sigmoid * mask)
            store(slopes, at, (sigmoid + x * sigmoid * (1 - sigmoid)) * mask)


@compiled
def _through_slopes(errors: np.ndarray, slopes: np.ndarray, of_biases: np.ndarray) -> None:
    """Multiply the errors by the slopes in place, and sum them over the rows."""
    of_biases[:] = 0
    for row in range(len(errors)):
        for unit in range(0, len(of_biases), WIDTH):
            at = row * len(of_biases) + unit
            product = load(errors, at) * load(slopes, at)
            store(errors, at, product)
            store(of_biases, unit, load(of_biases, unit) + product)


@compiled
def _through_scales(gradient: np.ndarray, weights: np.ndarray, scales: np.ndarray, of_scales: np.ndarray) -> None:
    """Turn the gradient of the scaled weights into that of the weights, in place, and that of the scales."""
    width = weights.shape[1]
    for unit in range(len(scales)):
        sums = splat(0)
        for at in range(unit * width, (unit + 1) * width, WIDTH):
            sums = sums + load(gradient, at) * load(weights, at)
            store(gradient, at, load(gradient, at) * scales[unit])
        of_scales[unit] = total(sums)


@compiled
def _adam(
    values: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    average: np.ndarray,
    length: float,
    retained: float,
    newness: float,
) -> None:
    """One step of AdamW, and of the running average. The tiny terms keep the moments from becoming subnormal."""
    for at in range(len(values)):
        slope = gradient[at]
        mean = means[at] + np.float32(1 - _MOMENTUM) * (slope - means[at])
        mean = mean if abs(mean) > np.float32(1e-20) else np.float32(0)
        square = squares[at] + np.float32(1 - _SQUARE_MOMENTUM) * (slope * slope + np.float32(1e-14) - squares[at])
        value = retained * values[at] - length * mean / np.sqrt(square)
        value = value if abs(value) > np.float32(1e-12) else np.float32(0)
        means[at], squares[at], values[at] = mean, square, value
        average[at] += newness * (value - average[at])
