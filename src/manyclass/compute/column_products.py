"""The two products of a matrix held as columns, for weights and gradients of which few entries matter."""

import numpy as np

from manyclass.compute.columns import Columns, add_column
from manyclass.compute.compile import compiled
from manyclass.compute.lanes import WIDTH, aligned_zeros, element, largest, load, maximum, padded, splat, store, total


@compiled
def add_products(
    columns: Columns, features: np.ndarray, classes: np.ndarray, values: np.ndarray, scores: np.ndarray
) -> None:
    """`scores += (X @ W).T`, for the W that has `values` at `features` and `classes`."""
    for at in range(len(values)):
        if values[at] != 0:
            add_column(columns, features[at], values[at], scores[classes[at]])


def steep_columns(
    columns: Columns, slopes: np.ndarray, bars: np.ndarray, by_length: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The features whose row of `X.T @ slopes` has an entry, or a length, over its bar; and those rows.

    For sparse columns they are only as exact as float32.
    """
    n_rows, n_scores = slopes.shape
    if not len(columns.rows) and len(columns.values):
        gradient = columns.values.reshape(-1, n_rows) @ slopes
        sizes = np.linalg.norm(gradient, axis=1) if by_length else np.abs(gradient).max(axis=1)
        features = np.flatnonzero(sizes > bars)
        return features, gradient[features]
    in_lanes = aligned_zeros(n_rows, padded(n_scores))
    in_lanes[:, :n_scores] = slopes
    in_lanes[np.abs(in_lanes) < 1e-25] = 0  # subnormal products are slow
    features, gradient = np.empty(len(bars), np.intp), np.empty((len(bars), padded(n_scores)), np.float32)
    count = _screen(columns, in_lanes, bars, by_length, features, gradient)
    return features[:count], gradient[:count, :n_scores]


@compiled
def _screen(
    columns: Columns, slopes: np.ndarray, bars: np.ndarray, by_length: bool, features: np.ndarray, gradient: np.ndarray
) -> int:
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
