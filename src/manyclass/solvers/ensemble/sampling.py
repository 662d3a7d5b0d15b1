"""Random numbers within kernels, and the sample of rows that a tree is grown on."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, compiled, inline
from manyclass.compute.lanes import HALF, aligned_zeros, element, load_half, prefetch, put, store_half

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's, for MMIX
_STEP, _SCRAMBLE = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # their bins, labels and weights
CACHED_ROWS = 2**15  # a larger sample waits on memory
AHEAD = 24  # rows, between asking for one from memory and using it


def padded_cells(n_rows: int, n_features: int) -> np.ndarray:
    """Zeros for rows of bins, with the room that `draw_rows` needs to copy them by whole vectors."""
    stride = -(-n_features // 4) * 4
    return np.zeros(n_rows * stride + 4 * HALF, np.uint8)[: n_rows * stride].reshape(n_rows, stride)


class Sample(NamedTuple):
    """Room for the rows that a tree is grown on: their numbers, bins, labels, weights and sketches."""

    drawn: np.ndarray
    cells: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    sketches: np.ndarray

    @classmethod
    def room_for(cls, n_rows: int, n_features: int) -> "Sample":
        drawn, labels = np.zeros((2, n_rows), np.int32)
        return cls(drawn, padded_cells(n_rows, n_features), labels, aligned_zeros(n_rows), aligned_zeros(n_rows, HALF))

    def take(self, rows: slice) -> "Sample":
        return Sample(*(own[rows] for own in self))

    def draw(self, source: _Rows, importances: np.ndarray, scale: float, seed: int, first_row: int = 0) -> int:
        """Fill it as `draw_rows` does, and return the count. Rows that are numbered from `first_row` fare as they
        would in one array with those before them."""
        counter = np.uint64((seed * int(_SCRAMBLE) + first_row * int(_STEP)) % 2**64)
        own = self.cells.view(np.float32), self.labels, self.weights
        return draw_rows(importances, scale, counter, (source[0].view(np.float32), *source[1:]), self.drawn, own)


def most_drawn(expected: float) -> int:
    """More rows than a sample of that `expected` size will have."""
    return int(expected + 6 * expected**0.5) + 16


@inline
def random_below(state: np.ndarray, count: int) -> int:
    """A random integer in `range(count)`, from the generator whose state is `state[0]`."""
    state[0] = state[0] * _MULTIPLIER + _INCREMENT
    return as_int((state[0] >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))


@compiled
def draw_rows(
    importances: np.ndarray, scale: float, counter: np.uint64, source: _Rows, drawn: np.ndarray, sample: _Rows
) -> int:
    """Keep each row with the chance `min(1, scale * importance)`, as far as `drawn` has room for their numbers.

    Their bins, labels and weights go from `source` to `sample`, each weight divided by its chance. The bins are
    `padded_cells` seen as float32, and only copied. Returns the count.
    """
    count, factor = 0, np.float32(scale)
    for row in range(len(importances)):
        counter += _STEP
        uniform = np.float32(np.int32((counter ^ counter >> np.uint64(32)) * _SCRAMBLE >> np.uint64(40)) + 1)
        put(drawn, count, row)
        count += as_int(uniform <= element(importances, row) * (factor * np.float32(2**24)))
        if count == len(drawn):
            break
    (cells, labels, weights), stride = source, source[0].shape[1]
    for at in range(count):
        row = as_int(element(drawn, at))
        prefetch(cells, element(drawn, min(at + AHEAD, count - 1)) * stride + stride - 1)
        for word in range(0, stride, HALF):
            store_half(sample[0], at * stride + word, load_half(cells, row * stride + word))
        put(sample[1], at, element(labels, row))
        put(sample[2], at, element(weights, row) / min(np.float32(1), element(importances, row) * factor))
    return count
