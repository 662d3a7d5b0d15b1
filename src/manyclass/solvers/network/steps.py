"""A run of training steps as one kernel, which two threads can share.

A step has two phases of two parts. First each stripe of the batch goes forward and backward, into its own gradient.
Then AdamW moves each half of the parameters by the sum of those. The parts are the same if one thread does them all.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import absolute, exp, if_greater, largest, maximum, minimum
from manyclass.compute.lanes import WIDTH, add_to, element, load, prefetch, put, splat, square_root, store, total
from manyclass.compute.phases import claim_part, finish_part
from manyclass.compute.products import multiply
from manyclass.solvers.network.memory import AVERAGE, MEANS, SQUARES

MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.95
_SCALE_RATE = 5.0  # times that of the weights
_MAX_LOG_ODDS = 28.0  # more would lead to slow subnormal numbers
_BINS = 256  # the columns of the table of inputs
_AHEAD = 8  # rows, whose bins are prefetched


class Examples(NamedTuple):
    """Input i of row r is `table[i, cells[r, features[i]]]`. The arrays are C-contiguous."""

    cells: np.ndarray
    features: np.ndarray
    table: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_classes: int

    def inputs(self, cells: np.ndarray) -> np.ndarray:
        """The inputs of any rows of bins."""
        return self.table.take(cells.take(self.features, axis=1) + _BINS * np.arange(len(self.features)))


class Run(NamedTuple):
    """What was drawn and worked out beforehand, with a row for each step."""

    rows: np.ndarray  # of the batch
    masks: np.ndarray  # where each hidden layer's dropout masks start
    factors: np.ndarray  # the step's length, what weight decay retains, and the step's weight in the running average
    row_factor: float  # turns a row's weight into its weight in the batch's mean loss


@compiled
def take_steps(
    memory: np.ndarray,
    layers: np.ndarray,
    n_parameters: int,
    stripe_rows: int,
    examples: Examples,
    run: Run,
    board: np.ndarray,
    patience: int,
    own: int,
) -> None:
    """Take the steps of `run`, together with any other thread that is called with this `board`.

    `memory`, `layers` and `n_parameters` are those of a `Memory`. The last three arguments are for `claim_part`.
    """
    (rows, masks, factors, row_factor), last = run, layers.shape[1] - 1
    n_steps, batch_size = rows.shape
    while True:
        phase, part = claim_part(board, 2 * n_steps, own, patience)
        step, first = phase >> 1, part * stripe_rows
        if step == n_steps:
            return
        if phase & 1:
            length, retained, newness = factors[step, 0], factors[step, 1], factors[step, 2]
            _update(memory, layers, n_parameters, part, length, retained, newness)
        elif first < batch_size:
            n_rows, drawn = min(stripe_rows, batch_size - first), step * batch_size + first
            _look_up(memory, layers[part, 0], n_rows, examples, rows, drawn)
            for number in range(last):
                below, layer = layers[part, number], layers[part, number + 1]
                values, shape = (below.values, below.width, 1), (n_rows, below.size, layer.width)
                multiply(memory, layer.values, values, (layer.weights, layer.width, 1), shape)
                if number + 1 < last:
                    _activate(memory, layer, n_rows, masks[step, number] + first * layer.width)
            for row in range(n_rows):
                source = element(rows, drawn + row)
                label, weight = element(examples.labels, source), element(examples.weights, source) * row_factor
                _softmax_errors(memory, layer, row, label, weight)
            for number in range(last, 0, -1):
                _pass_back(memory, layers[part, number - 1], layers[part, number], n_rows, number == 1)
        finish_part(board)


@inline
def _look_up(
    memory: np.ndarray, layer: np.record, n_rows: int, examples: Examples, rows: np.ndarray, first: int
) -> None:
    """Set the inputs of `rows` from the `first` on, before and after their scaling."""
    cells, features, table = examples.cells, examples.features, examples.table
    width, slopes, values, stride = layer.width, layer.slopes, layer.values, cells.shape[1]
    for row in range(n_rows):
        source, at = element(rows, first + row) * stride, row * width
        prefetch(cells, element(rows, first + min(row + _AHEAD, n_rows - 1)) * stride)
        for unit in range(len(features)):
            cell = element(cells, source + element(features, unit))
            put(memory, slopes + at + unit, element(table, unit * _BINS + cell))
    for at in range(0, n_rows * width, width):
        for unit in range(0, width, WIDTH):
            store(memory, values + at + unit, load(memory, slopes + at + unit) * load(memory, unit))


@inline
def _activate(memory: np.ndarray, layer: np.record, n_rows: int, masks: int) -> None:
    """Add the biases, and apply SiLU and dropout in place. The slopes get the derivative of that."""
    width, biases, values, slopes = layer.width, layer.biases, layer.values, layer.slopes
    for row in range(n_rows):
        for unit in range(0, width, WIDTH):
            at = row * width + unit
            x, mask = load(memory, values + at) + load(memory, biases + unit), load(memory, masks + at)
            sigmoid = 1 / (1 + exp(minimum(0 - x, 25)))
            store(memory, values + at, x * sigmoid * mask)
            store(memory, slopes + at, (sigmoid + x * sigmoid * (1 - sigmoid)) * mask)


@inline
def _softmax_errors(memory: np.ndarray, layer: np.record, row: int, label: int, weight: float) -> None:
    """Set a row's errors in the last layer: the gradient of its weighted log-loss by its scores."""
    width, biases = layer.width, layer.biases
    values, errors, tops, sums = layer.values + row * width, layer.errors + row * width, splat(-np.inf), splat(0)
    for unit in range(0, width, WIDTH):
        tops = maximum(tops, load(memory, values + unit) + load(memory, biases + unit))
    top = largest(tops)
    for unit in range(0, width, WIDTH):
        odds = exp(maximum(load(memory, values + unit) + load(memory, biases + unit) - top, -_MAX_LOG_ODDS))
        store(memory, errors + unit, odds)
        sums = sums + odds
    factor = weight / total(sums)
    for at in range(errors, errors + width, WIDTH):
        store(memory, at, load(memory, at) * factor)
    add_to(memory, errors + label, -weight)


@inline
def _pass_back(memory: np.ndarray, below: np.record, layer: np.record, n_rows: int, is_first: bool) -> None:
    """From a layer's errors, set the gradient of its parameters, and that of the scales or else the errors below."""
    width, errors, weights, gradient = layer.width, layer.errors, layer.weights, layer.gradient
    of_biases, slopes = gradient + layer.biases, below.slopes
    for at in range(errors, errors + n_rows * width, width):
        for unit in range(0, width, WIDTH):
            store(memory, of_biases + unit, load(memory, of_biases + unit) + load(memory, at + unit))
    inputs = slopes if is_first else below.values, 1, below.width
    multiply(memory, gradient + weights, inputs, (errors, width, 1), (below.size, n_rows, width))
    if is_first:  # that was the gradient of the weights times their scales
        for unit in range(below.size):
            sums, scale = splat(0), element(memory, unit)
            for at in range(weights + unit * width, weights + (unit + 1) * width, WIDTH):
                slope = load(memory, gradient + at)
                sums = sums + slope * load(memory, at)
                store(memory, gradient + at, slope * scale)
            put(memory, gradient + unit, total(sums))
    else:
        out = below.errors
        multiply(memory, out, (errors, width, 1), (weights, 1, width), (n_rows, layer.size, below.width))
        for at in range(0, n_rows * below.width, WIDTH):
            store(memory, out + at, load(memory, out + at) * load(memory, slopes + at))


@inline
def _update(
    memory: np.ndarray, layers: np.ndarray, n_parameters: int, part: int, length: float, retained: float, newness: float
) -> None:
    """One step of AdamW and of the running average, for half of the parameters. It zeroes their gradients."""
    half, biases, weights = n_parameters // (2 * WIDTH) * WIDTH, layers[0, 1].biases, layers[0, 1].weights
    first, second = layers[0, 0].gradient, layers[1, 0].gradient
    for at in range(part * half, n_parameters if part else half, WIDTH):
        means, squares, averages = at + MEANS * n_parameters, at + SQUARES * n_parameters, at + AVERAGE * n_parameters
        slope = load(memory, first + at) + load(memory, second + at)
        mean, square, average = load(memory, means), load(memory, squares), load(memory, averages)
        mean = mean + (1 - MOMENTUM) * (slope - mean)
        mean = if_greater(absolute(mean), 1e-20, mean, 0)  # the tiny numbers keep clear of slow subnormal ones
        square = square + (1 - SQUARE_MOMENTUM) * (slope * slope + 1e-14 - square)
        move = (_SCALE_RATE * length if at < biases else length) * mean / square_root(square)
        value = (1.0 if at < weights else retained) * load(memory, at) - move
        value = if_greater(absolute(value), 1e-12, value, 0)
        store(memory, means, mean)
        store(memory, squares, square)
        store(memory, at, value)
        store(memory, averages, average + newness * (value - average))
        # The biases' sums need the zeros. For the weights they pay too: a core is slow to write to a cache line that
        # another has only read, and quick to fetch back one that another has written.
        store(memory, first + at, splat(0))
        store(memory, second + at, splat(0))
