"""The fitted way from a matrix of raw values to the bins that trees split on."""

from functools import cached_property
from itertools import compress, pairwise
from typing import TypeAlias

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.binning import bin_rows, find_edges
from manyclass.compute.scores import product
from manyclass.compute.sparse import CSR, Matrix, as_csr, as_dense, canonical, is_sparse, take_columns, with_values
from manyclass.compute.trees import COLUMN, LEAF, LOW, SPAN
from manyclass.format.schema import Array, Cached, Nested, Schema, Serializable, Value
from manyclass.utils.threads import map_blocks

Cuts: TypeAlias = tuple[np.ndarray, np.ndarray]  # a feature's edges, and the bin below each and above the last

MISSING_LEVEL = -np.finfo(np.float64).max  # stands for NaN among a column's categories
_BLOCK_CELLS = 2**18
EDGE_ROWS = 2**17  # enough to place the edges


def number_cuts(values: np.ndarray, weights: np.ndarray | None, max_bins: int) -> Cuts:
    """Up to `max_bins` quantile bins for a column of numbers."""
    step = 1 + len(values) // EDGE_ROWS
    edges = find_edges(values[::step], None if weights is None else weights[::step], max_bins)
    return edges, np.arange(1, len(edges) + 2)


class TargetStatistics(Serializable):
    """Features that say which classes go with a row's levels: the sum of their rows of `table`, over the root of
    their number. The levels are the `categories` of one column; or without those, the `columns` that are not zero."""

    schema = Schema(
        "target-statistics",
        1,
        {
            "width": Value(int, size="inputs"),
            "columns": Array(("int64",), ("columns",), below="inputs"),
            "categories": Array(("float64",), ("levels",), nullable=True),
            "table": Array(("float32",), ("levels", "statistics")),
        },
    )
    table: np.ndarray

    def __init__(self, width: int, columns: np.ndarray, categories: np.ndarray | None) -> None:
        self.width, self.columns, self.categories = width, columns.astype(np.int64), categories

    def levels(self, matrix: Matrix) -> CSR:
        """A 1 for each level that a row has, (n_samples, n_levels)."""
        if self.categories is None:
            cells = canonical(as_csr(take_columns(matrix, self.columns)))
            return sparse.keep_entries(with_values(cells, np.ones(cells.nnz, np.float32)), cells.data != 0)
        return sparse.one_hot(self._places(as_dense(take_columns(matrix, self.columns))[:, 0]), len(self.categories))

    @staticmethod
    def scaled(sums: np.ndarray, levels: Matrix) -> np.ndarray:
        return sums / np.sqrt(np.maximum(np.diff(levels.indptr), 1))[:, None]

    def transform(self, matrix: Matrix) -> np.ndarray:
        if self.categories is None or is_sparse(matrix):
            return self.scaled(product(levels := self.levels(matrix), self.table), levels)
        places = self._places(matrix[:, self.columns[0]])
        return self.table[places] * (places >= 0)[:, None]

    def _places(self, column: np.ndarray) -> np.ndarray:
        """Each cell's place among the categories, or -1."""
        assert self.categories is not None
        places = self.categories[:-1].searchsorted(values := category_values(column))
        return np.where(self.categories[places] == values, places, -1)

    def is_consistent(self) -> bool:
        return self.table.size > 0 and len(self.columns) == (len(self.table) if self.categories is None else 1)


def category_values(column: np.ndarray) -> np.ndarray:
    """The column as float64, with `MISSING_LEVEL` for NaN."""
    return np.fmax(column, MISSING_LEVEL, dtype=np.float64)


class Binning(Cached):
    """The bins of the features, which are some `columns` of the input and then the `statistics`.

    Feature j has the `edges` from `offsets[j]`, and beside each the bin of the values up to it.
    """

    schema = Schema(
        "binning",
        1,
        {
            "width": Value(int, size="inputs"),
            "columns": Array(("int64",), ("columns",), below="inputs"),
            "statistics": Nested(TargetStatistics, many=True),
            "edges": Array(("float64",), ("edges",)),
            "bins": Array(("uint8",), ("edges",)),
            "offsets": Array(("int64",), ("features and end",)),
        },
    )

    def __init__(self, width: int, columns: np.ndarray, statistics: list[TargetStatistics], cuts: list[Cuts]) -> None:
        self.width, self.columns, self.statistics = width, columns.astype(np.int64), statistics
        last = np.array([-MISSING_LEVEL])
        self.edges = np.concatenate([last[:0], *(part for edges, _ in cuts for part in (edges, last))])
        self.bins = np.concatenate([np.zeros(0, np.uint8), *(bins for _, bins in cuts)]).astype(np.uint8)
        self.offsets = np.cumsum([0, *(len(bins) for _, bins in cuts)], dtype=np.int64)

    @classmethod
    def of_numbers(cls, values: np.ndarray, max_bins: int) -> "Binning":
        cuts = [number_cuts(own, None, max_bins) for own in values.T]
        return cls(len(cuts), np.arange(len(cuts)), [], cuts)

    @property
    def n_features(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_bins(self) -> np.ndarray:
        """Each feature's highest bin."""
        return np.maximum.reduceat(self.bins, self.offsets[:-1]).clip(1).astype(np.int64)

    @property
    def cuts(self) -> list[Cuts]:
        spans = pairwise(self.offsets.tolist())
        return [(self.edges[start : stop - 1], self.bins[start:stop]) for start, stop in spans]

    @cached_property
    def _has_all_columns(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.width))

    def transform(self, matrix: Matrix) -> np.ndarray:
        """The bins, (n_samples, n_features)."""
        cells = np.empty((matrix.shape[0], self.n_features), np.uint8)

        def fill(block: slice) -> None:
            rows = matrix[block]
            values = as_dense(rows if self._has_all_columns else take_columns(rows, self.columns))
            if self.statistics:
                values = np.concatenate([values, *(own.transform(rows) for own in self.statistics)], axis=1)
            values = np.array(values, np.float64, order="C", copy=None if values.flags.writeable else True)
            bin_rows(values, self.edges, self.offsets, self.bins, cells[block])

        map_blocks(fill, len(cells), 1 + _BLOCK_CELLS // max(self.n_features, 1))
        return cells

    def of_raw_columns(self) -> "Binning":
        """The same bins without statistics, for a matrix in which `MISSING_LEVEL` is a missing category.

        A statistic of one column's categories is a step function of that column, with two edges for each category.
        """
        columns, cuts = self.columns.tolist(), self.cuts
        for own, start in zip(self.statistics, self.statistics_starts, strict=False):
            assert own.categories is not None
            with np.errstate(over="ignore"):
                edges = np.column_stack([np.nextafter(own.categories, -np.inf), own.categories]).ravel() + 0  # never -0
            for at, values in enumerate(own.table.T, start):
                own_edges, own_bins = cuts[at]
                bins = np.full(len(edges) + 1, own_bins[own_edges.searchsorted(0)])  # an unseen category's is 0
                bins[1::2] = own_bins[own_edges.searchsorted(values)]
                cuts[at] = edges, bins
            columns += own.columns.tolist() * own.table.shape[1]
        return Binning(self.width, np.array(columns), [], cuts)

    def pruned(self, splits: np.ndarray) -> tuple["Binning", np.ndarray]:
        """A binning with only the features and edges that these splits use, and the splits in its terms."""
        features, lows, ends = splits[:, COLUMN], splits[:, LOW], splits[:, LOW] + splits[:, SPAN] + 1
        is_used = np.bincount(features, minlength=self.n_features) > 0
        is_used[0] |= not len(splits)
        kept = [is_used[: len(self.columns)]]
        for own, start in zip(self.statistics, self.statistics_starts, strict=False):
            kept.append(np.full(own.table.shape[1], is_used[start : start + own.table.shape[1]].any()))
        is_kept = np.concatenate(kept)
        features = (is_kept.cumsum() - 1)[features]
        starts_bin = np.zeros((is_kept.sum(), 257), bool)
        starts_bin[features, lows] = starts_bin[features, ends] = starts_bin[:, 1] = True
        starts_bin[:, 0] = False
        new_bins, cuts = starts_bin[:, :256].cumsum(axis=1), []
        for (edges, old_bins), own_bins in zip(compress(self.cuts, is_kept), new_bins, strict=True):
            bins = own_bins[old_bins]
            is_edge = bins[1:] != bins[:-1]
            cuts.append((edges[is_edge], bins[np.append(is_edge, True)]))
        lows, highs = new_bins[features, lows], new_bins[features, ends - 1]
        splits = np.column_stack([splits[:, LEAF], features, lows, highs - lows]).astype(np.int32)
        statistics = [own for own, flags in zip(self.statistics, kept[1:], strict=True) if flags[0]]
        return Binning(self.width, self.columns[kept[0]], statistics, cuts), splits

    @property
    def statistics_starts(self) -> np.ndarray:
        """The first feature of each of the statistics, and the end."""
        return np.cumsum([len(self.columns), *(own.table.shape[1] for own in self.statistics)])

    def is_consistent(self) -> bool:
        n_features = len(self.columns) + sum(own.table.shape[1] for own in self.statistics)
        offsets, have_width = self.offsets, all(own.width == self.width for own in self.statistics)
        if not have_width or len(offsets) != n_features + 1 or not n_features:
            return False
        return offsets[0] == 0 and offsets[-1] == len(self.edges) and bool((offsets[1:] > offsets[:-1]).all())
