"""The rows that an ensemble learns from: binned, merged where they are equal, and in an order of their own.

Rows and classes are sorted by hashes of their bins. So the random choices of a fit do not depend on the order of the
rows or the names of the classes, and a weight of k gives the same model as k copies.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.rows import as_dense
from manyclass.compute.threads import run_all
from manyclass.core.folds import repeat_by_chance
from manyclass.core.inputs import check_memory
from manyclass.features.cell_values import matrix_digests
from manyclass.models.ensemble.features import MISSING_LEVEL, Binning, Cuts, Matrix, TargetStatistics, category_values
from manyclass.models.ensemble.holdout import held_fractions, repeat_naturally
from manyclass.solvers.ensemble.binning import find_edges, hash_rows
from manyclass.solvers.ensemble.grower import BinnedRows
from manyclass.solvers.ensemble.predictor import score_stride
from manyclass.solvers.ensemble.sampling import padded_cells
from manyclass.solvers.ensemble.target_statistics import class_vectors, ordered_statistics

MAX_CATEGORIES = 32  # that get a bin each; a column with more also gets target statistics
_EDGE_ROWS = 2**17  # enough to place the edges
_CATEGORY_RANK, _BAG_RANK = 7, 32
_RARE, _MAX_RARE_COLUMNS = 0.15, 256  # more sparse columns than this, each filled so seldom, form a bag


class Labelled(NamedTuple):
    matrix: Matrix
    labels: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(*(own[rows] for own in self))


class Dataset:
    """`rows` has `n_trained` rows to learn from, and then any that are held out. Class k is `codes[k]` there.

    Parameters
    ----------
    data : the rows, which count only if they have weight.
    is_categorical : for each column.
    held_out : the fraction of the rows to hold out; or other rows, which are never learnt from.
    groups : a code for each row. Rows that share one are held out together.
    """

    def __init__(
        self,
        data: Labelled,
        n_classes: int,
        is_categorical: np.ndarray,
        max_bins: int,
        seed: int,
        held_out: float | Labelled = 0.0,
        groups: np.ndarray | None = None,
    ) -> None:
        if not data.weights.all():
            data, groups = data.take(kept := np.flatnonzero(data.weights)), None if groups is None else groups[kept]
        self._max_bins, self._n_classes, (n_rows, width) = max_bins, n_classes, data.matrix.shape
        data = data._replace(matrix=sp.csr_array(data.matrix).copy()) if sp.issparse(data.matrix) else data
        self._uneven = None if (data.weights == data.weights[0]).all() else data.weights
        bag = _bag_of(data.matrix, is_categorical)
        check_memory(
            n_rows * (3 * (width - len(bag)) + 8 * score_stride(n_classes)),
            f"An ensemble of trees for {n_classes:,} classes and {n_rows:,} rows",
            "Use fewer rows or classes.",
        )
        columns, cuts, statistics = self._cut_columns(data, np.setdiff1d(np.arange(width), bag), is_categorical)
        statistics += [TargetStatistics(width, bag, None)] if len(bag) else []
        cells = Binning(width, columns, [], cuts).transform(data.matrix)
        levels = [own.levels(data.matrix) for own in statistics]
        keys = np.full(n_rows, seed, np.uint64)
        for own in levels:
            keys = 3 * keys + matrix_digests(own)
        if len(bag):
            keys += matrix_digests(data.matrix[:, bag])
        hash_rows(cells, keys)

        firsts = np.full(n_classes, np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(firsts, data.labels, keys)
        self.codes = np.argsort(np.argsort(firsts, kind="stable")).astype(np.int32)
        labels = self.codes[data.labels]
        chosen, weights, copies = _merged(keys, labels, data.weights, groups)
        self.n_trained = len(chosen)
        if not isinstance(held_out, Labelled) and held_out:
            must_repeat = not statistics and repeat_by_chance((int(bins.max()) for _, bins in cuts), copies.sum())
            will_repeat = must_repeat or repeat_naturally(keys[chosen], labels[chosen], copies)
            own_groups = None if groups is None else groups[chosen]
            held = held_fractions(labels[chosen], copies, own_groups, held_out, will_repeat, seed)
            chosen, self.n_trained = np.r_[chosen[held < 1], chosen[held > 0]], np.count_nonzero(held < 1)
            weights = np.r_[(weights * (1 - held))[held < 1], (weights * held)[held > 0]]
        weights /= min(weights.mean(), 1)
        labels, blocks = labels[chosen], [cells[chosen]]
        del cells

        if len(bag):
            words = bag[self._informative(levels[-1][chosen[: self.n_trained]], labels[: self.n_trained])]
            values = data.matrix[:, words]
            cuts += (own_cuts := [self._cut(own, self._uneven) for own in _columns(values, np.arange(len(words)))])
            blocks.append(Binning(len(words), np.arange(len(words)), [], own_cuts).transform(values[chosen]))
            columns = np.r_[columns, words]
        for own, own_levels in zip(statistics, levels, strict=True):
            own_cuts, block = self._fit_statistics(own, own_levels[chosen], labels, weights)
            cuts, blocks = cuts + own_cuts, [*blocks, block]
        self.binning = Binning(width, columns, statistics, cuts)

        cells = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
        n_others = len(held_out.labels) if isinstance(held_out, Labelled) else 0
        padded = padded_cells(len(cells) + n_others, cells.shape[1])
        padded[: len(cells), : cells.shape[1]] = cells
        if isinstance(held_out, Labelled):
            padded[len(cells) :, : cells.shape[1]] = self.binning.transform(held_out.matrix)
            labels, weights = np.r_[labels, self.codes[held_out.labels]], np.r_[weights, held_out.weights]
        flags = np.r_[is_categorical[columns], np.zeros(len(cuts) - len(columns), bool)]
        n_bins = np.array([bins.max(initial=1) for _, bins in cuts], np.int64)
        self.rows = BinnedRows(padded, n_bins, flags, labels, weights.clip(1e-20, 1e12).astype(np.float32), n_classes)

    def _cut(self, values: np.ndarray, weights: np.ndarray | None) -> Cuts:
        step = 1 + len(values) // _EDGE_ROWS
        edges = find_edges(values[::step], None if weights is None else weights[::step], self._max_bins)
        return edges, np.arange(1, len(edges) + 2)

    def _cut_columns(
        self, data: Labelled, columns: np.ndarray, is_categorical: np.ndarray
    ) -> tuple[np.ndarray, list[Cuts], list[TargetStatistics]]:
        """The columns that can be split, their cuts, and unfitted statistics for those with many categories."""

        def cut(task: tuple[int, np.ndarray]) -> tuple[Cuts, TargetStatistics | None, bool]:
            column, values = task
            if not is_categorical[column]:
                own = self._cut(values, self._uneven)
                return own, None, len(own[0]) > 0 or 0 < np.count_nonzero(np.isnan(values)) < len(values)
            categories, totals = _categories(category_values(values), self._uneven)
            many = TargetStatistics(data.matrix.shape[1], np.array([column]), categories)
            return _cut_categories(categories, totals), many if len(totals) > MAX_CATEGORIES else None, len(totals) > 1

        found = run_all(cut, zip(columns.tolist(), _columns(data.matrix, columns), strict=True))
        useful = [at for at, own in enumerate(found) if own[2]] or list(range(len(found)))[:1]
        return columns[useful], [found[at][0] for at in useful], [own[1] for own in found if own[1]]

    def _informative(self, levels: sp.csr_array, labels: np.ndarray) -> np.ndarray:
        """The columns of a bag that also become features of their own: those that say most about the class."""
        classes = sp.csr_array(
            (np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (len(labels), self._n_classes)
        )
        counts = (levels.T @ classes).tocoo()
        expected = counts.sum(axis=1)[counts.row] * (np.bincount(labels) / len(labels))[counts.col]
        information = np.bincount(counts.row, counts.data * np.log(counts.data / expected), levels.shape[1])
        count = min(max(len(labels) // 32, 32), 1024)
        return np.sort(np.argsort(-information.round(6), kind="stable")[:count])

    def _fit_statistics(
        self, statistics: TargetStatistics, levels: sp.csr_array, labels: np.ndarray, weights: np.ndarray
    ) -> tuple[list[Cuts], np.ndarray]:
        """Fill its table. Returns the cuts of its features, and the training rows' bins."""
        rank, n_trained = _BAG_RANK if statistics.categories is None else _CATEGORY_RANK, self.n_trained
        vectors = class_vectors(levels[:n_trained], labels[:n_trained], weights[:n_trained], self._n_classes, rank)
        sums, table = ordered_statistics(levels, labels, weights, vectors)
        statistics.table, values = table.astype(np.float32), statistics.scaled(sums, levels)
        cuts = [self._cut(own, None) for own in values.T]
        return cuts, Binning(len(cuts), np.arange(len(cuts)), [], cuts).transform(values)


def _columns(matrix: Matrix, columns: np.ndarray) -> list[np.ndarray]:
    if isinstance(matrix, np.ndarray):
        return [matrix[:, column] for column in columns]
    return list(as_dense(matrix[:, columns].T))


def _bag_of(matrix: Matrix, is_categorical: np.ndarray) -> np.ndarray:
    """The sparse columns that are too many to bin one by one, such as a text's n-grams. Puts `matrix` in order."""
    if isinstance(matrix, np.ndarray):
        return np.zeros(0, np.int64)
    matrix.sum_duplicates()
    counts = np.bincount(matrix.indices[matrix.data != 0], minlength=matrix.shape[1])
    is_rare = (counts < _RARE * matrix.shape[0]) & ~is_categorical
    return np.flatnonzero(is_rare & (is_rare.sum() > _MAX_RARE_COLUMNS))


def _categories(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted categories, and their weights."""
    if weights is None:
        return np.unique(values, return_counts=True)
    categories, places = np.unique(values, return_inverse=True)
    return categories, np.bincount(places, weights)


def _cut_categories(categories: np.ndarray, totals: np.ndarray) -> Cuts:
    """A bin for each of the commonest categories, in their order. Any other value counts as missing."""
    common = categories[np.sort(np.argsort(-totals, kind="stable")[:MAX_CATEGORIES])]
    common = common[common != MISSING_LEVEL]
    bins = np.zeros(2 * len(common) + 1, np.int64)
    bins[1::2] = np.arange(1, len(common) + 1)
    return np.column_stack([np.minimum(np.nextafter(common, -np.inf), common - 1e-300), common]).ravel() + 0.0, bins


def _merged(
    keys: np.ndarray, labels: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row for each set of copies, in the order of their keys; the set's weight; and its number of rows."""
    keys = keys + labels.astype(np.uint64)
    if groups is not None:
        hash_rows(groups.astype(np.int64).view(np.uint8).reshape(len(keys), -1), keys)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    totals = np.add.reduceat(weights[order], starts)
    are_counts = (totals == np.rint(totals)).all() and totals.max() < 2**31
    return order[starts], totals, totals.astype(np.int64) if are_counts else np.diff(starts, append=len(keys))
