"""The rows that an ensemble or a network learns from: binned, with target statistics, and in an order of their own.

Rows and classes are ordered by hashes of their bins. So the random choices of a fit do not depend on the order of the
rows or the names of the classes, and a weight of k gives the same model as k copies.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.compute.binning import hash_rows
from manyclass.compute.sparse import Matrix
from manyclass.compute.trees import score_stride
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import as_scipy, sample_weights
from manyclass.features.tabular.cell_values import matrix_digests
from manyclass.model_selection.dataset import Dataset
from manyclass.models.ensemble.columns import bag_of, code_statistics, filled_columns, fit_binning, informative_columns
from manyclass.models.ensemble.features import Binning, TargetStatistics
from manyclass.models.ensemble.holdout import held_out_mask, shuffled_rows
from manyclass.solvers.ensemble.grower import BinnedRows, Columns
from manyclass.solvers.ensemble.sampling import padded_cells
from manyclass.solvers.ensemble.target_statistics import class_vectors, ordered_statistics
from manyclass.utils.errors import InputError, listed
from manyclass.utils.memory import check_memory

_CATEGORY_RANK, _BAG_RANK = 7, 32


class Labelled(NamedTuple):
    """Rows, with a class code and a weight for each."""

    matrix: Matrix
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, rows: np.ndarray) -> "Labelled":
        return cls(dataset.design.matrix, dataset.target.codes, dataset.weights).take(rows)

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(*(own[rows] for own in self))


HeldOut = float | np.ndarray | Labelled


def validation_rows(
    matrix: Matrix, y: ArrayLike | None, sample_weight: ArrayLike | None, dataset: Dataset, class_factors: np.ndarray
) -> Labelled:
    """The validation rows whose classes were trained, with the same class weights."""
    target = Target.from_labels(y, matrix.shape[0])
    code_of = {name: code for code, name in enumerate(dataset.target.classes.tolist())}
    labels = np.array([code_of.get(name, -1) for name in target.classes.tolist()])[target.codes]
    weights = sample_weights(sample_weight, len(labels)) * class_factors[labels] * (labels >= 0)
    if not weights.any():
        raise InputError(f"No row of y_val has a class that y has. It has {listed(target.classes)}.")
    return Labelled(matrix, labels, weights / weights.max()).take(np.flatnonzero(weights))


class BinnedDataset:
    """The binned `rows`: `n_trained` to learn from, and then any that are held out. Class k is `codes[k]` there.

    Parameters
    ----------
    dataset, weights : the rows, which count only if they have weight.
    is_categorical : for each column.
    held_out : the fraction of the rows to hold out, or a mask of them; or other rows, which are never learnt from.
    groups : a code for each row. Rows that share one are held out together.
    """

    held_out_places: np.ndarray | slice = slice(None)  # of a mask's rows, in their order, among the held-out ones

    def __init__(
        self,
        dataset: Dataset,
        weights: np.ndarray,
        is_categorical: np.ndarray,
        max_bins: int,
        held_out: HeldOut = 0.0,
        groups: np.ndarray | None = None,
    ) -> None:
        data, n_classes = Labelled(dataset.design.matrix, dataset.target.codes, weights), dataset.target.n_classes
        if isinstance(held_out, np.ndarray):  # as two groups, so that no row is merged with one on the other side
            groups = held_out.astype(np.int64)
        if not weights.all():
            data, groups = data.take(kept := np.flatnonzero(data.weights)), None if groups is None else groups[kept]
        if sp.issparse(data.matrix):
            (matrix := sp.csr_array(data.matrix, copy=True)).sum_duplicates()
            data = data._replace(matrix=matrix)
        self._data, self._n_classes, self._max_bins = data, n_classes, max_bins
        (n_rows, width), bag = data.matrix.shape, bag_of(data.matrix, is_categorical)
        others = np.setdiff1d(filled_columns(data.matrix), bag)
        check_memory(
            n_rows * (3 * len(others) + 8 * score_stride(n_classes)),
            f"A model of binned columns, for {n_classes:,} classes and {n_rows:,} rows,",
            "Use fewer rows or classes.",
        )
        plain, statistics = fit_binning(data.matrix, data.weights, others, max_bins, is_categorical)
        statistics += code_statistics(*data, plain)
        statistics += [TargetStatistics(width, bag, None)] if len(bag) else []
        cells, levels = plain.transform(data.matrix), [as_scipy(own.levels(data.matrix)) for own in statistics]

        keys = np.full(n_rows, dataset.seed, np.uint64)
        for own in [*levels, data.matrix[:, bag]] if len(bag) else levels:
            keys = 3 * keys + matrix_digests(own)
        hash_rows(cells, keys)
        fraction = 0.0 if isinstance(held_out, Labelled) else None if isinstance(held_out, np.ndarray) else held_out
        self._choose_rows(keys, count_values(plain, statistics), fraction, groups, dataset.seed)
        if fraction is None:
            self._place_held_out(keys[np.asarray(groups == 1)], keys[self._chosen[self.n_trained :]])
        parts, levels = [(plain, cells[self._chosen])], [own[self._chosen] for own in levels]
        del cells, keys

        parts += [self._words(bag, levels[-1])] if len(bag) else []
        columns = np.concatenate([binning.columns for binning, _ in parts])
        parts += map(self._fit_statistics, statistics, levels)
        is_word = [np.full(binning.n_features, len(bag) > 0 and at == 1) for at, (binning, _) in enumerate(parts)]
        self.is_word = np.concatenate(is_word)
        self.binning = Binning(width, columns, statistics, [cuts for binning, _ in parts for cuts in binning.cuts])
        self.rows = self._assembled([block for _, block in parts], is_categorical, held_out)
        del self._data, self._chosen, self._weights

    def _choose_rows(
        self, keys: np.ndarray, value_counts: list[int], fraction: float | None, groups: np.ndarray | None, seed: int
    ) -> None:
        """Order the classes and the rows. The held-out ones come last: that `fraction`, or else those of group 1."""
        min_keys = np.full(self._n_classes, np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(min_keys, self._data.labels, keys)
        self.codes = np.argsort(np.argsort(min_keys, kind="stable")).astype(np.int32)
        labels, random = self.codes[self._data.labels], np.random.default_rng(seed)
        chosen, weights = shuffled_rows(keys, labels, self._data.weights, groups, value_counts, random)
        groups = None if groups is None else groups[chosen]
        is_held = (
            np.asarray(groups == 1) if fraction is None else held_out_mask(labels[chosen], groups, fraction, random)
        )
        order, self.n_trained = np.argsort(is_held, kind="stable"), int(np.count_nonzero(~is_held))
        self._chosen, self._labels = chosen[order], labels[chosen[order]]
        self._weights = weights[order] / min(weights.mean(), 1)

    def _place_held_out(self, masked: np.ndarray, held: np.ndarray) -> None:
        """Find each masked row among the held-out ones, by their keys.

        Only those bins are fit to score: the binning's own statistics have the held-out labels too.
        """
        order = np.argsort(held)
        self.held_out_places = order[np.searchsorted(held[order], masked)]

    def _words(self, bag: np.ndarray, levels: sp.csr_array) -> tuple[Binning, np.ndarray]:
        """The columns of the bag that also become features of their own, and their bins."""
        words = bag[informative_columns(levels[: self.n_trained], self._labels[: self.n_trained])]
        binning = fit_binning(self._data.matrix, self._data.weights, words, self._max_bins)[0]
        return binning, binning.transform(self._data.matrix)[self._chosen]

    def _fit_statistics(self, statistics: TargetStatistics, levels: sp.csr_array) -> tuple[Binning, np.ndarray]:
        """Fill its table. Returns the binning of its features, and their bins."""
        rank, trained = rank_of(statistics), slice(self.n_trained)
        vectors = class_vectors(levels[trained], self._labels[trained], self._weights[trained], self._n_classes, rank)
        sums, table = ordered_statistics(levels, self._labels, self._weights, vectors, self.n_trained)
        statistics.table, values = table.astype(np.float32), statistics.scaled(sums, levels)
        binning = Binning.of_numbers(values, self._max_bins)
        return binning, binning.transform(values)

    def _assembled(self, blocks: list[np.ndarray], is_categorical: np.ndarray, held_out: HeldOut) -> BinnedRows:
        """The blocks of bins side by side, and below them any validation rows."""
        labels, weights, binning = self._labels, self._weights, self.binning
        if isinstance(held_out, Labelled):
            labels, weights = np.r_[labels, self.codes[held_out.labels]], np.r_[weights, held_out.weights]
        cells = padded_cells(len(labels), binning.n_features)
        np.concatenate(blocks, axis=1, out=cells[: len(self._labels), : binning.n_features])
        if isinstance(held_out, Labelled):
            cells[len(self._labels) :, : binning.n_features] = binning.transform(held_out.matrix)
        return BinnedRows(cells, *columns_of(binning, is_categorical), labels, narrowed(weights), self._n_classes)


def rank_of(statistics: TargetStatistics) -> int:
    """The most features that it gets."""
    return _BAG_RANK if statistics.categories is None else _CATEGORY_RANK


def columns_of(binning: Binning, is_categorical: np.ndarray) -> Columns:
    """What the grower must know of the features, given which columns of the input are categories."""
    of_statistics = np.zeros(binning.n_features - len(binning.columns), bool)
    return Columns(binning.n_bins, np.r_[is_categorical[binning.columns], of_statistics])


def narrowed(weights: np.ndarray) -> np.ndarray:
    """The weights as float32, within a range in which their sums and squares are finite."""
    return weights.clip(1e-20, 1e12).astype(np.float32)


def count_values(plain: Binning, statistics: list[TargetStatistics]) -> list[int]:
    """How many values each column can have."""
    counts = dict(zip(plain.columns.tolist(), plain.n_bins.tolist(), strict=True))
    for own in statistics:
        counts |= dict.fromkeys(own.columns.tolist(), 2 if own.categories is None else len(own.categories))
    return list(counts.values())
