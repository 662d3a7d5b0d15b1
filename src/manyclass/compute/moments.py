"""Weighted means and variances of columns, for each class or for all rows. A NaN is a cell that was not observed."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.scores import product
from manyclass.compute.sparse import CSR, Matrix, is_sparse, transpose, with_values
from manyclass.utils.arrays import frozen, ratio_or_zero


class Moments(NamedTuple):
    """Moments, (n_classes, n_features). `scatter` is the weighted sum of squared distances from `mean`."""

    weight: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return ratio_or_zero(self.scatter, self.weight)

    def joined(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        weight, difference = self.weight + other.weight, other.mean - self.mean
        fraction = ratio_or_zero(other.weight, weight)
        scatter = self.scatter + other.scatter + self.weight * fraction * difference**2
        return Moments(weight, self.mean + fraction * difference, scatter)

    def pooled(self) -> "Moments":
        """The moments of all classes together, (n_features,)."""
        weight, anchor = self.weight.sum(axis=0), np.take_along_axis(self.mean, self.weight.argmax(axis=0)[None], 0)[0]
        mean = anchor + ratio_or_zero((self.weight * (self.mean - anchor)).sum(axis=0), weight)
        return Moments(weight, mean, (self.scatter + self.weight * (self.mean - mean) ** 2).sum(axis=0))


def class_sums(matrix: Matrix, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """The weighted sum of each class's rows, (n_classes, n_features)."""
    memberships = CSR(np.asarray(weights, np.float64), codes, np.arange(len(codes) + 1), (len(codes), n_classes))
    return product(transpose(memberships), matrix)


def class_moments(matrix: Matrix, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> Moments:
    """The moments of each class. A sparse matrix must not repeat a column within a row."""
    weight, anchor, first, second = sums = np.zeros((4, n_classes, matrix.shape[1]))
    if is_sparse(matrix):
        known = np.nan_to_num(matrix.data.astype(np.float64), copy=False)
        terms = np.isnan(matrix.data).astype(np.float64), known, known**2
        missing, first, second = (class_sums(with_values(matrix, own), codes, weights, n_classes) for own in terms)
        totals = np.bincount(codes, weights, n_classes)[:, None]
        weight = np.where(totals - missing > 1e-12 * totals, totals - missing, 0)
    else:
        _add_rows(frozen(matrix, matrix.dtype), frozen(codes, np.int64), frozen(weights, np.float64), sums)
    offset = ratio_or_zero(first, weight)
    return Moments(weight, anchor + offset, np.maximum(second - first * offset, 0))


def column_moments(matrix: Matrix, weights: np.ndarray) -> Moments:
    return class_moments(matrix, np.zeros(len(weights), np.intp), weights, 1).pooled()


@compiled
def _add_rows(matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add the rows to `totals`, about each class's first value, so that a timestamp keeps its digits."""
    for row in range(len(codes)):
        if weights[row] > 0:
            cells, size, code = matrix[row], weights[row], codes[row]
            seen, origin, sums, squares = totals[0, code], totals[1, code], totals[2, code], totals[3, code]
            for column in range(len(cells)):
                is_known = cells[column] == cells[column]
                origin[column] = origin[column] if seen[column] > 0 or not is_known else cells[column]
                seen[column] += size if is_known else 0.0
            for column in range(len(cells)):
                difference = cells[column] - origin[column]
                difference = difference if difference == difference else 0.0
                sums[column] += size * difference
                squares[column] += size * difference * difference
