"""Columns as coordinate descent sees them, and their products: float64, dense or sparse behind the same operations."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import accumulate, largest, maximum
from manyclass.compute.lanes import WIDTH, add_to, element, in_lanes, load, padded, splat, store, total
from manyclass.compute.sparse import Matrix, as_csr, canonical, is_sparse, kernel_rows, transpose
from manyclass.utils.arrays import frozen


class CSC(NamedTuple):
    """Compressed sparse columns, in which no cell repeats. Dense columns have every cell, and so no `rows`."""

    offsets: np.ndarray
    rows: np.ndarray
    values: np.ndarray


def columns_of(matrix: Matrix, centre: np.ndarray) -> CSC:
    """The columns of a matrix. Only a dense one has `centre` taken from it."""
    if is_sparse(matrix):
        return CSC(*kernel_rows(canonical(transpose(as_csr(matrix, np.float64))), np.float64))
    offsets, values = len(matrix) * np.arange(matrix.shape[1] + 1), np.subtract(matrix.T, centre[:, None], order="C")
    return CSC(frozen(offsets, np.int64), frozen(np.zeros(0), np.int32), frozen(values.reshape(-1), np.float64))


@inline
def row_at(columns: CSC, column: int, at: int) -> int:
    return element(columns.rows, at) if len(columns.rows) else at - columns.offsets[column]


@inline
def column_dot(columns: CSC, column: int, vector: np.ndarray) -> float:
    """The column's inner product with `vector`."""
    start, stop, total = columns.offsets[column], columns.offsets[column + 1], 0.0
    if len(columns.rows):
        for at in range(start, stop):
            total = accumulate(total, element(columns.values, at) * element(vector, element(columns.rows, at)))
    else:
        for row in range(stop - start):
            total = accumulate(total, element(columns.values, start + row) * element(vector, row))
    return total


@inline
def column_powers(columns: CSC, column: int, weights: np.ndarray) -> tuple[float, float]:
    """The weighted sums of the values and of their squares."""
    start, stop, first, second = columns.offsets[column], columns.offsets[column + 1], 0.0, 0.0
    if len(columns.rows):
        for at in range(start, stop):
            value = element(columns.values, at)
            term = value * element(weights, element(columns.rows, at))
            first, second = accumulate(first, term), accumulate(second, term * value)
    else:
        for row in range(stop - start):
            value = element(columns.values, start + row)
            term = value * element(weights, row)
            first, second = accumulate(first, term), accumulate(second, term * value)
    return first, second


@inline
def add_column(columns: CSC, column: int, step: float, vector: np.ndarray) -> None:
    """`vector += step * column`."""
    start, stop = columns.offsets[column], columns.offsets[column + 1]
    if len(columns.rows):
        for at in range(start, stop):
            add_to(vector, element(columns.rows, at), step * element(columns.values, at))
    else:
        for row in range(stop - start):
            add_to(vector, row, step * element(columns.values, start + row))


@inline
def add_weighted_column(columns: CSC, column: int, step: float, weights: np.ndarray, vector: np.ndarray) -> None:
    """`vector += step * column * weights`."""
    start, stop = columns.offsets[column], columns.offsets[column + 1]
    if len(columns.rows):
        for at in range(start, stop):
            row = element(columns.rows, at)
            add_to(vector, row, step * element(columns.values, at) * element(weights, row))
    else:
        for cell in range(stop - start):
            add_to(vector, cell, step * element(columns.values, start + cell) * element(weights, cell))


@compiled
def dense_columns(columns: CSC, features: np.ndarray, first_row: int, cells: np.ndarray) -> None:
    """Write each feature's values, from `first_row` on, to a row of `cells`."""
    count = cells.shape[1]
    for place, feature in enumerate(features):
        start, own = columns.offsets[feature], cells[place]
        is_dense = columns.offsets[feature + 1] > start and not len(columns.rows)
        for row in range(count):
            own[row] = element(columns.values, start + first_row + row) if is_dense else 0.0
        for at in range(start, start if is_dense else columns.offsets[feature + 1]):
            if 0 <= columns.rows[at] - first_row < count:
                own[columns.rows[at] - first_row] = columns.values[at]


@compiled
def add_products(
    columns: CSC, features: np.ndarray, classes: np.ndarray, values: np.ndarray, scores: np.ndarray
) -> None:
    """`scores += (X @ W).T`, for the W that has `values` at `features` and `classes`."""
    for at in range(len(values)):
        if values[at] != 0:
            add_column(columns, features[at], values[at], scores[classes[at]])


def steep_columns(columns: CSC, slopes: np.ndarray, bars: np.ndarray, by_length: bool) -> tuple[np.ndarray, np.ndarray]:
    """The features whose row of `X.T @ slopes` has an entry, or a length, over its bar; and those rows.

    For sparse columns they are only as exact as float32.
    """
    n_rows, n_scores = slopes.shape
    if not len(columns.rows) and len(columns.values):
        gradient = columns.values.reshape(-1, n_rows) @ slopes
        sizes = np.linalg.norm(gradient, axis=1) if by_length else np.abs(gradient).max(axis=1)
        features = np.flatnonzero(sizes > bars)
        return features, gradient[features]
    lanes = in_lanes(slopes)
    lanes[np.abs(lanes) < 1e-25] = 0  # subnormal products are slow
    features, gradient = np.empty(len(bars), np.intp), np.empty((len(bars), padded(n_scores)), np.float32)
    count = _screen(columns, lanes, bars, by_length, features, gradient)
    return features[:count], gradient[:count, :n_scores]


@compiled
def _screen(
    columns: CSC, slopes: np.ndarray, bars: np.ndarray, by_length: bool, features: np.ndarray, gradient: np.ndarray
) -> int:
    """`steep_columns` for sparse columns: fill `features` and `gradient`, and return their count."""
    stride, count = slopes.shape[1], 0
    for feature in range(len(bars)):
        start, stop = columns.offsets[feature], columns.offsets[feature + 1]
        top = squares = splat(0.0)
        for k in range(0, stride, WIDTH):
            even = odd = splat(0.0)
            for at in range(start, stop - 1, 2):
                even += element(columns.values, at) * load(slopes, element(columns.rows, at) * stride + k)
                odd += element(columns.values, at + 1) * load(slopes, element(columns.rows, at + 1) * stride + k)
            if (stop - start) % 2:
                even += element(columns.values, stop - 1) * load(slopes, element(columns.rows, stop - 1) * stride + k)
            sums = even + odd
            store(gradient, count * stride + k, sums)
            top, squares = maximum(top, maximum(sums, 0.0 - sums)), squares + sums * sums
        if (np.sqrt(total(squares)) if by_length else largest(top)) > bars[feature]:
            features[count] = feature
            count += 1
    return count
