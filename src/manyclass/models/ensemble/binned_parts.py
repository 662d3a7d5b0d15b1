"""The rows that boosting learns from, where they lie in parts: binned there, with their target statistics.

A sample places the edges of the bins. The statistics come from all rows, in waves. A row's wave, and whether it is
held out, come from a hash of its values, so that no copy of it can give its label away.
"""

import copy
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.validation import as_scipy
from manyclass.features.tabular.cell_values import matrix_digests, mixed_bits
from manyclass.models.ensemble.columns import (
    bag_of,
    code_statistics,
    filled_columns,
    fit_binning,
    informative_columns,
    weigh_categories,
)
from manyclass.models.ensemble.dataset import columns_of, count_values, narrowed, rank_of
from manyclass.models.ensemble.features import EDGE_ROWS, Binning, TargetStatistics, category_values
from manyclass.models.out_of_core.class_counts import LabelledRows
from manyclass.models.out_of_core.in_blocks import RawParts, RawRows
from manyclass.solvers.ensemble.in_parts import BinnedPart
from manyclass.solvers.ensemble.target_statistics import WAVES, WaveSums, class_vectors, in_waves
from manyclass.solvers.linear.problem import stacked_rows
from manyclass.utils import progress
from manyclass.utils.parts import of_each

_Raw = Callable[[LabelledRows], RawRows]
_Categories = dict[int, tuple[np.ndarray, np.ndarray]]  # by column: the sorted categories, and their weights

_ENTRY_BYTES = 24  # in the sample, with its copies
_SUM_BYTES = 12 * (WAVES + 2)  # for each level and statistic: its sums, and its tables


class _Dealer(NamedTuple):
    """Deals rows into waves: by their values, unless equal rows are so common that they must be separate evidence."""

    by_values: bool
    has_waves: bool
    seed: int

    def waves(self, rows: RawRows) -> np.ndarray:
        """Each row's wave, which is `WAVES` if it is held out. The first are small, since they see little."""
        if not (self.has_waves or (rows.hold_chances % 1).any()):
            return WAVES * rows.hold_chances.astype(np.int64)
        keys = matrix_digests(rows.matrix) if self.by_values else rows.sample_keys.view(np.uint64)
        first, second = ((mixed_bits(keys, 2 * self.seed + turn) >> np.uint64(11)) / 2**53 for turn in range(2))
        return np.where(
            first < rows.hold_chances, WAVES, (WAVES * np.sqrt(second)).astype(np.int64).clip(max=WAVES - 1)
        )


class _Binner(NamedTuple):
    """Bins a part: its `direct` columns, and then by `of_statistics` what each row sees of the statistics' `tables`."""

    dealer: _Dealer
    direct: Binning
    statistics: list[TargetStatistics]
    tables: list[np.ndarray]
    of_statistics: list[Binning]

    def seen(self, matrix: Matrix, waves: np.ndarray) -> list[np.ndarray]:
        """The features of each of the statistics, from the waves before each row's."""
        levels = (as_scipy(own.levels(matrix)) for own in self.statistics)
        return [
            TargetStatistics.scaled(in_waves(own, waves) @ tables.reshape(-1, tables.shape[2]), own)
            for own, tables in zip(levels, self.tables, strict=True)
        ]

    def binned(self, rows: RawRows) -> BinnedPart:
        waves = self.dealer.waves(rows)
        pairs = zip([self.direct, *self.of_statistics], [rows.matrix, *self.seen(rows.matrix, waves)], strict=True)
        cells = np.concatenate([binning.transform(values) for binning, values in pairs], axis=1)
        trained, held = (np.flatnonzero((rows.weights > 0) & own) for own in (waves < WAVES, waves == WAVES))
        order, first_row = np.r_[trained, held], int(rows.sample_keys[0] * 2**62)
        return BinnedPart(cells[order], rows.codes[order], narrowed(rows.weights[order]), len(trained), first_row)


class BinnedParts:
    """The `parts` as `BinnedPart`s, with their `columns`. The sample and the statistics each take up to `room` bytes.

    A row of the raw matrix has about `entries` values, and `is_categorical` marks its columns.
    """

    def __init__(self, source: RawParts, is_categorical: np.ndarray, entries: float, max_bins: int, room: int) -> None:
        progress.report("Binning the columns")
        sample = _sample(source, int(min(EDGE_ROWS, room / (_ENTRY_BYTES * (entries + 2)))))
        self._source = source._replace(
            raw=partial(_reweighted, source.raw, factor := 1 / min(sample.weights.mean(), 1))
        )
        sample = sample._replace(weights=sample.weights * factor)
        matrix, bag = sample.matrix, bag_of(sample.matrix, is_categorical)
        others = np.setdiff1d(filled_columns(matrix), bag)
        direct, statistics = fit_binning(matrix, sample.weights, others, max_bins, is_categorical)
        statistics += code_statistics(matrix, sample.codes, sample.weights, direct)
        statistics += [TargetStatistics(direct.width, bag, None)] if len(bag) else []
        self._choose_levels(statistics, matrix, room)
        are_natural = sum(map(math.log, count_values(direct, statistics))) <= math.log(2 * source.n_rows)
        dealer = _Dealer(not are_natural, bool(statistics), source.classes.seed)
        waves = dealer.waves(sample)
        trained = sample.take(np.flatnonzero(waves < WAVES))
        if len(bag):
            levels = as_scipy(statistics[-1].levels(trained.matrix))
            words = statistics[-1].columns[informative_columns(levels, trained.codes)]
            words = fit_binning(matrix, sample.weights, words, max_bins)[0]
            direct = Binning(direct.width, np.r_[direct.columns, words.columns], [], direct.cuts + words.cuts)
        binner = _Binner(dealer, direct, statistics, self._tables(statistics, dealer, trained), [])
        binner.of_statistics.extend(Binning.of_numbers(own, max_bins) for own in binner.seen(matrix, waves))
        del sample, trained, matrix
        self.parts = source.parts.mapped(partial(_binned, self._source.raw, binner))
        self._binner = binner._replace(tables=[own[WAVES:].copy() for own in binner.tables])
        self.columns = columns_of(self.binning(with_held=False), is_categorical)

    def binning(self, with_held: bool) -> Binning:
        """The binning for new rows, whose statistics know the held-out rows' labels or do not."""
        binner, statistics = self._binner, list(map(copy.copy, self._binner.statistics))
        for own, tables in zip(statistics, binner.tables, strict=True):
            own.table = tables[int(with_held)]
        cuts = [cuts for own in (binner.direct, *binner.of_statistics) for cuts in own.cuts]
        return Binning(binner.direct.width, binner.direct.columns, statistics, cuts)

    def _choose_levels(self, statistics: list[TargetStatistics], sample: Matrix, room: int) -> None:
        """Give each of the statistics the commonest levels that there is room for: categories from all rows."""
        n_classes = self._source.classes.target.n_classes
        sizes = [_SUM_BYTES * (min(rank_of(own), n_classes) + 1) * len(statistics) for own in statistics]
        of_columns = {
            own.columns[0]: room // size
            for own, size in zip(statistics, sizes, strict=True)
            if own.categories is not None
        }
        count, join = partial(_categories, self._source.raw, of_columns), partial(_joined_categories, of_columns)
        found = of_each(self._source.parts, count, join) if of_columns else {}
        for own, size in zip(statistics, sizes, strict=True):
            if own.categories is None:
                own.columns = _commonest(own.columns, as_scipy(own.levels(sample)).sum(axis=0), room // size)[0]
            else:
                own.categories = found[own.columns[0]][0]

    def _tables(self, statistics: list[TargetStatistics], dealer: _Dealer, trained: RawRows) -> list[np.ndarray]:
        """The tables of each of the statistics. A sample of `trained` rows says what to project the classes on."""
        if not statistics:
            return []
        progress.report("Gathering the categories' statistics")
        facts = trained.codes, trained.weights, self._source.classes.target.n_classes
        vectors = [class_vectors(as_scipy(own.levels(trained.matrix)), *facts, rank_of(own)) for own in statistics]
        work = partial(_wave_sums, self._source.raw, dealer, statistics, vectors)
        return [own.tables() for own in self._source.parts.reduced(work, _joined_sums, is_large=True)]


def _sample(source: RawParts, size: int) -> RawRows:
    """About so many rows, with weight and not set aside. Any sample for a search has the lowest keys, so these have
    the highest."""
    chance = size / source.n_rows
    while True:
        pieces = of_each(source.parts, partial(_picked, source.raw, chance), list.__add__)
        if (count := sum(len(own.codes) for own in pieces)) > size / 4 or chance >= 1:
            break
        chance *= size / (count + 1)
    matrices, *others = zip(*pieces, strict=True)
    sample = RawRows(stacked_rows(list(matrices)), *map(np.concatenate, others))
    del pieces, matrices
    sample = sample.take(np.argsort(sample.sample_keys))
    if sp.issparse(sample.matrix):
        sample.matrix.sum_duplicates()
    return sample


def _picked(raw: _Raw, chance: float, part: LabelledRows) -> list[RawRows]:
    if not len(chosen := np.flatnonzero(part.sample_keys >= 1 - chance)):
        return []
    rows = raw(part.take(chosen))
    return [rows.take(np.flatnonzero((rows.weights > 0) & (rows.hold_chances < 1)))]


def _reweighted(raw: _Raw, factor: float, part: LabelledRows) -> RawRows:
    return (rows := raw(part))._replace(weights=rows.weights * factor)


def _binned(raw: _Raw, binner: _Binner, part: LabelledRows) -> BinnedPart:
    return binner.binned(raw(part))


def _commonest(levels: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    kept = np.sort(np.argsort(-weights, kind="stable")[: max(count, 1)])
    return levels[kept], weights[kept]


def _categories(raw: _Raw, most: dict[int, int], part: LabelledRows) -> _Categories:
    rows = raw(part)
    values = {column: category_values(as_dense(rows.matrix[:, [column]])[:, 0]) for column in most}
    return {column: _commonest(*weigh_categories(own, rows.weights), most[column]) for column, own in values.items()}


def _joined_categories(most: dict[int, int], one: _Categories, other: _Categories) -> _Categories:
    pairs = {column: map(np.concatenate, zip(one[column], other[column], strict=True)) for column in most}
    return {column: _commonest(*weigh_categories(*own), most[column]) for column, own in pairs.items()}


def _wave_sums(
    raw: _Raw,
    dealer: _Dealer,
    statistics: list[TargetStatistics],
    vectors: list[np.ndarray],
    parts: Iterable[LabelledRows],
) -> list[WaveSums]:
    counts = (len(own.columns if own.categories is None else own.categories) for own in statistics)
    sums = list(map(WaveSums, counts, vectors))
    for rows in map(raw, parts):
        waves = dealer.waves(rows)
        for own, total in zip(statistics, sums, strict=True):
            total.add(as_scipy(own.levels(rows.matrix)), waves, rows.codes, rows.weights)
    return sums


def _joined_sums(one: list[WaveSums], other: list[WaveSums]) -> list[WaveSums]:
    return list(map(WaveSums.joined, one, other))
