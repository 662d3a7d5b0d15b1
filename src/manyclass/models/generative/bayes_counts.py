"""What naive Bayes knows of each class and column, and the log-likelihoods that follow. A NaN is skipped."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.moments import Moments, class_moments, class_sums
from manyclass.compute.scores import linear_scores, product
from manyclass.compute.sparse import CSR, Matrix, as_dense, canonical, is_sparse, take_columns, values_of, with_values
from manyclass.format.schema import Array, Cached, Schema, Value
from manyclass.utils.errors import InputError
from manyclass.utils.threads import slices

GAUSSIAN, MULTINOMIAL, BERNOULLI, CATEGORICAL = range(4)  # the kinds of column

_BLOCK_ROWS = 4096


class BayesCounts(Cached):
    """Each class's moments of the Gaussian columns, and its counts of the terms that the discrete columns become.

    The terms are the counts, the Bernoulli columns that are on, those that are missing, and a flag for each value of
    each category. Those values are `levels`, sorted by column and value.
    """

    schema = Schema(
        "bayes-tallies",
        1,
        {
            "kinds": Array(("int64",), ("columns",)),
            "totals": Array(("float64",), ("classes",)),
            "moments": Array(("float64",), (3, "classes", "gaussians")),
            "counts": Array(("float64",), ("classes", "terms")),
            "levels": Array(("float64",), ("levels",)),
            "level_columns": Array(("int64",), ("levels",), below="columns"),
            "alpha": Value(float),
            "var_smoothing": Value(float),
        },
    )
    alpha = var_smoothing = 1.0

    def __init__(
        self, matrix: Matrix, kinds: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> None:
        self.totals: np.ndarray = np.bincount(codes, weights, n_classes)
        self.kinds = kinds
        matrix = canonical(matrix)
        categories = as_dense(self._part(matrix, CATEGORICAL))[weights > 0]
        levels = [np.unique(cells[~np.isnan(cells)]) for cells in categories.T]
        self.levels = np.concatenate([np.zeros(0), *levels])
        self.level_columns: np.ndarray = np.flatnonzero(kinds == CATEGORICAL).repeat([*map(len, levels)] or 0)
        self.moments: np.ndarray = np.array(class_moments(self._part(matrix, GAUSSIAN), codes, weights, n_classes))
        self.counts = class_sums(self._terms(matrix), codes, weights, n_classes)

    def _part(self, matrix: Matrix, kind: int) -> Matrix:
        columns = np.flatnonzero(self.kinds == kind)
        if len(columns) == len(self.kinds):
            return matrix
        return take_columns(matrix, columns) if len(columns) else np.zeros((matrix.shape[0], 0))

    def _terms(self, matrix: Matrix) -> Matrix:
        """The discrete columns as terms, (n_samples, n_terms)."""
        counts = _filled(self._part(matrix, MULTINOMIAL))[0]
        flags = self._part(matrix, BERNOULLI)
        if values_of(counts).min(initial=0) < 0:
            raise InputError(
                'Negative values in data cannot be counts, as "multinomial" needs. Use "gaussian" for them.'
            )
        if counts.shape[1] == len(self.kinds):
            return counts
        on, missing = _filled(flags)
        n_rows, width = flags.shape
        missing = sparse.one_hot(np.full(n_rows, -1), width) if missing is None else sparse.as_csr(missing, np.float32)
        return sparse.hstack([counts, with_values(on, values_of(on) > 0), missing, self._level_flags(matrix)])

    def _level_flags(self, matrix: Matrix) -> CSR:
        """A flag for each category's value. One that training never had raises none, so its column is skipped."""
        cells = as_dense(self._part(matrix, CATEGORICAL))
        places = np.full(cells.shape, -1)
        for at, column in enumerate(np.flatnonzero(self.kinds == CATEGORICAL)):
            start, stop = np.searchsorted(self.level_columns, [column, column + 1])
            if start < stop:
                found = start + np.searchsorted(self.levels[start : stop - 1], cells[:, at])
                places[:, at] = np.where(self.levels[found] == cells[:, at], found, -1)
        return sparse.one_hot(places, len(self.levels))

    def smoothed(self, alpha: float, var_smoothing: float) -> Self:
        other = copy.copy(self)
        other.alpha, other.var_smoothing = float(alpha), float(var_smoothing)
        return other

    def with_classes(self, places: np.ndarray, n_classes: int) -> Self:
        """The same counts, at these places among more classes."""
        other = copy.copy(self)
        other.totals, other.counts = np.zeros(n_classes), np.zeros((n_classes, self.counts.shape[1]))
        other.moments = np.zeros((3, n_classes, self.moments.shape[2]))
        other.totals[places], other.counts[places], other.moments[:, places] = self.totals, self.counts, self.moments
        return other

    def joined(self, more: Self) -> Self:
        """The counts of both sets of rows, with the levels of either."""
        both, n_fixed = copy.copy(self), self.counts.shape[1] - len(self.levels)
        keys = np.column_stack([np.r_[self.level_columns, more.level_columns], np.r_[self.levels, more.levels]])
        keys, places = np.unique(keys, axis=0, return_inverse=True)
        both.level_columns, both.levels = keys[:, 0].astype(np.int64), keys[:, 1].copy()
        both.totals, both.counts = self.totals + more.totals, np.zeros((len(self.totals), n_fixed + len(keys)))
        both.counts[:, :n_fixed] = self.counts[:, :n_fixed] + more.counts[:, :n_fixed]
        for part, own in zip((self, more), np.split(places.ravel(), [len(self.levels)]), strict=True):
            both.counts[:, n_fixed + own] += part.counts[:, n_fixed:]
        both.moments = np.array(Moments(*self.moments).joined(Moments(*more.moments)))
        return both

    @cached_property
    def linear(self) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of the terms, as weights and an intercept for each class with weight."""
        totals = self.totals[self.totals > 0, None]
        counts = self.counts[self.totals > 0]
        alpha = max(self.alpha, 1e-10)
        sizes = np.bincount(self.kinds, minlength=4)[[MULTINOMIAL, BERNOULLI, BERNOULLI]]
        words, on, missing, levels = np.split(counts, sizes.cumsum(), axis=1)
        words, off = words + alpha, (totals - missing - on).clip(0) + alpha
        log_off, levels = np.log(off / (on + alpha + off)), levels + alpha
        _, starts, groups = np.unique(self.level_columns, return_index=True, return_inverse=True)
        wholes = np.add.reduceat(levels, starts, axis=1)[:, groups] if len(starts) else levels
        parts = (
            np.log(words / words.sum(axis=1, keepdims=True)),
            np.log((on + alpha) / off),
            -log_off,
            np.log(levels / wholes),
        )
        return np.hstack(parts).T.copy(), log_off.sum(axis=1)

    @cached_property
    def gaussians(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns' means, and each class's means and variances. A class that never had a value takes those of all.

        Each column has a floor of its own, so that a wide column cannot drown a narrow one.
        """
        moments = Moments(*self.moments[:, self.totals > 0])
        overall, is_seen = moments.pooled(), moments.weight > 0
        floor = max(self.var_smoothing, 1e-12) * overall.variance
        variances = np.where(is_seen, moments.variance, overall.variance) + floor
        return overall.mean, np.where(is_seen, moments.mean, overall.mean), variances

    def log_likelihoods(self, matrix: Matrix) -> np.ndarray:
        """The log-likelihood of each class with weight, up to a constant for each row."""
        scores = np.zeros((matrix.shape[0], np.count_nonzero(self.totals)))
        for block in slices(len(scores), _BLOCK_ROWS):
            rows = canonical(matrix[block])
            if self.counts.shape[1]:
                scores[block] += linear_scores(self._terms(rows), *self.linear)
            if self.moments.shape[2]:
                scores[block] += self._gaussian_scores(self._part(rows, GAUSSIAN))
        return scores

    def _gaussian_scores(self, cells: Matrix) -> np.ndarray:
        """The log-likelihoods of the Gaussian columns, as products, so that sparse rows stay sparse."""
        centre, means, variances = self.gaussians
        if not is_sparse(cells):
            cells, means = cells - centre, means - centre
        precisions = np.divide(1, variances, out=np.zeros(variances.shape), where=variances > 0)
        at_zero = means**2 * precisions + np.log(np.where(variances > 0, variances, 1))
        cells, missing = _filled(cells.astype(float))
        squares = product(with_values(cells, values_of(cells) ** 2), precisions.T)
        scores = product(cells, (means * precisions).T) - 0.5 * (squares + at_zero.sum(axis=1))
        return scores if missing is None else scores + 0.5 * product(missing, at_zero.T)

    def is_consistent(self) -> bool:
        if not set(self.kinds.tolist()) <= set(range(4)) or min(self.alpha, self.var_smoothing) < 0:
            return False
        sizes = np.bincount(self.kinds, minlength=4)
        widths = sizes[GAUSSIAN], sizes[MULTINOMIAL] + 2 * sizes[BERNOULLI] + len(self.levels)
        unsigned = self.totals, self.counts, self.moments[::2], np.diff(self.level_columns)
        return all((part >= 0).all() for part in unsigned) and widths == (self.moments.shape[2], self.counts.shape[1])


def _filled(cells: Matrix) -> tuple[Matrix, Matrix | None]:
    """The cells with zeros for missing values, and flags for where those were, or None if there were none."""
    if not (is_missing := np.isnan(values := values_of(cells))).any():
        return cells, None
    return with_values(cells, np.where(is_missing, 0, values)), with_values(cells, is_missing.astype(np.float64))
