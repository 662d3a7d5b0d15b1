"""What boosting and forests share as estimators, and how their scores are credited to columns."""

import math
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.compute.binning import MAX_BINS, as_tiles
from manyclass.compute.sparse import Matrix, as_dense, take_columns
from manyclass.core.estimator import COUNT, Constraints
from manyclass.core.validation import as_scipy
from manyclass.data.table import Table
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params
from manyclass.models.ensemble.dataset import BinnedDataset, HeldOut
from manyclass.models.ensemble.features import Binning
from manyclass.models.ensemble.model import EnsembleModel, Trees
from manyclass.models.family import Family
from manyclass.models.tabular.estimator import CategoricalClassifier, TreeClassifier
from manyclass.solvers.ensemble.grower import UNLIMITED, Limits
from manyclass.utils.threads import checkpoint


class BinnedClassifier(CategoricalClassifier):
    """A classifier that learns from a `BinnedDataset`."""

    max_bins = MAX_BINS

    def binned(
        self, dataset: Dataset, weights: np.ndarray, held_out: HeldOut = 0.0, groups: np.ndarray | None = None
    ) -> BinnedDataset:
        return BinnedDataset(dataset, weights, self._is_category(dataset), int(self.max_bins), held_out, groups)

    def extent(self) -> tuple[int, str]:
        """How many it has of the parts that take its bytes, and their name."""
        raise NotImplementedError

    def smaller_params(self, fraction: float) -> Params:
        """The parameters for a fit that takes about that fraction of its bytes."""
        raise NotImplementedError

    def _types(self, table: Table) -> dict[str, str]:
        """Take a frame's categorical column at its word, unless its values mostly differ, as dates and ids do."""
        declared = (own for own in table.columns if own.is_categorical and 2 * len(own.distinct[0]) <= len(own))
        return {own.name: "category" for own in declared} | super()._types(table)


class Ensemble(BinnedClassifier, TreeClassifier, EnsembleModel):
    """A classifier that grows many trees on binned columns."""

    family = Family(selects_features=True, shrinks_by="parts")
    _parameter_constraints: ClassVar[Constraints] = {
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "max_depth": [COUNT, None],
        "min_samples_leaf": [COUNT],
        "max_features": [COUNT, Interval(Real, 0, 1, closed="right"), StrOptions({"auto", "sqrt", "log2"}), None],
        "max_bins": [Interval(Integral, 2, MAX_BINS, closed="both")],
    }

    def extent(self) -> tuple[int, str]:
        return len(self.trees_.log_weights), "leaves"

    def _limits(self, width: int, max_leaves: int | None) -> Limits:
        """The grower's limits, for so many features, with `max_features` as a count."""
        wanted = self.max_features or 1.0
        if isinstance(wanted, str):  # columns are searched four at a time
            rules = {"auto": 4 * math.ceil(width**0.5 / 3), "sqrt": width**0.5, "log2": math.log2(width)}
            count = rules[wanted]
        else:
            count = wanted if isinstance(wanted, Integral) else wanted * width
        sizes = max_leaves, self.max_depth, min(max(int(count), 1), width), self.min_samples_leaf
        leaves, depth, features, rows = (int(min(size or UNLIMITED, UNLIMITED)) for size in sizes)
        return Limits(leaves, depth, features, rows)

    def lead_contributions(self, matrix: Matrix, contests: np.ndarray) -> sp.csr_array:
        first, second = np.searchsorted(self.present_[:-1], contests).T
        trees, cells = self.trees_, self.trees_.binning.transform(matrix)
        leads = by_input(trees.binning, path_credits(trees, cells, first) - path_credits(trees, cells, second), matrix)
        leads.eliminate_zeros()
        return leads

    def column_gains(self) -> np.ndarray:
        self.check_fitted()
        return by_input(self.trees_.binning, self.trees_.gains[None]).toarray()[0]


def path_credits(trees: Trees, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """What each binned feature adds to row i's score for `classes[i]`, beyond an average training row's.

    Each split on a row's path is credited with the change in the mean score of the rows that came so far.
    """
    credits, weights = np.empty(cells.shape), trees.leaf_weights
    for code in np.unique(classes):
        checkpoint()
        rows, own = np.flatnonzero(classes == code), as_dense(take_columns(trees.values.matrix, code[None]))[:, 0]
        credits[rows] = trees.joined.credits(as_tiles(cells[rows]), len(rows), own, weights)
    return credits


def by_input(binning: Binning, credits: np.ndarray, matrix: Matrix | None = None) -> sp.csr_array:
    """Amounts for each feature, (n_samples, n_features), as amounts for each column of the input.

    A statistic's amount is shared among the row's levels in `matrix`, by their sizes in it; or else among all.
    """
    credits_of = np.split(credits, binning.statistics_starts, axis=1)
    parts = [(sp.coo_array(credits_of[0]), binning.columns)]
    for own, amounts in zip(binning.statistics, credits_of[1:], strict=False):
        if own.categories is None:
            shape = len(credits), len(own.table)
            levels = sp.csr_array(np.ones(shape)) if matrix is None else as_scipy(own.levels(matrix))
            sizes, cells = np.abs(own.table) + 1e-9, levels.tocoo()
            per_size = amounts / np.maximum(levels @ sizes, 1e-9)
            cells.data = np.einsum("ij,ij->i", per_size[cells.row], sizes[cells.col])
        else:
            cells = sp.coo_array(amounts.sum(axis=1, keepdims=True))
        parts.append((cells, own.columns))
    values, rows, columns = map(np.concatenate, zip(*((c.data, c.row, own[c.col]) for c, own in parts), strict=True))
    return sp.csr_array((values, (rows, columns)), (len(credits), binning.width))
