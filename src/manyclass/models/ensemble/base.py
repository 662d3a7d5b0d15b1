"""What boosting and forests share as estimators."""

import math
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.compute.binning import MAX_BINS
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import COUNT, Constraints
from manyclass.data.table import Table
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params
from manyclass.models.ensemble.attribution import by_input, contributions
from manyclass.models.ensemble.dataset import BinnedDataset, Labelled
from manyclass.models.ensemble.model import EnsembleModel
from manyclass.models.family import Family
from manyclass.models.tabular.trees import TreeClassifier
from manyclass.solvers.ensemble.grower import UNLIMITED, Limits


class Ensemble(TreeClassifier, EnsembleModel):
    """A classifier that grows many trees on binned columns."""

    family = Family(selects_features=True, shrinks_by="trees")
    _parameter_constraints: ClassVar[Constraints] = {
        **TreeClassifier._parameter_constraints,
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "max_depth": [COUNT, None],
        "min_samples_leaf": [COUNT],
        "max_features": [COUNT, Interval(Real, 0, 1, closed="right"), StrOptions({"auto", "sqrt", "log2"}), None],
        "max_bins": [Interval(Integral, 2, MAX_BINS, closed="both")],
    }

    def smaller_params(self, fraction: float) -> Params:
        """The parameters for a fit that takes about that fraction of its bytes."""
        raise NotImplementedError

    def _types(self, table: Table) -> dict[str, str]:
        """A frame's categorical column is taken at its word, unless its values mostly differ, as dates and ids do."""
        declared = (own for own in table.columns if own.is_categorical and 2 * len(own.distinct[0]) <= len(own))
        return {own.name: "category" for own in declared} | super()._types(table)

    def _binned(
        self,
        dataset: Dataset,
        weights: np.ndarray,
        held_out: float | Labelled = 0.0,
        groups: np.ndarray | None = None,
    ) -> BinnedDataset:
        data, n_classes = Labelled(dataset.design.matrix, dataset.target.codes, weights), dataset.target.n_classes
        return BinnedDataset(
            data, n_classes, self._is_category(dataset), int(self.max_bins), dataset.seed, held_out, groups
        )

    def _limits(self, data: BinnedDataset, max_leaves: int | None) -> Limits:
        width, wanted = data.binning.n_features, self.max_features or 1.0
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
        return contributions(self.trees_, matrix, first) - contributions(self.trees_, matrix, second)

    def column_gains(self) -> np.ndarray:
        self.check_fitted()
        return by_input(self.trees_.binning, self.trees_.gains[None]).toarray()[0]
