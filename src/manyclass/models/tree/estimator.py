"""The decision tree."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import COUNT, CV, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.features.tabular.raw import RawColumns
from manyclass.model_selection.c_path import on_grid
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.family import Family
from manyclass.models.tabular.estimator import TreeClassifier
from manyclass.models.tree.model import DecisionTreeModel, Tree, log_fractions
from manyclass.models.tree.rules import conditions, rules
from manyclass.solvers.tree.growth import Limits, grow
from manyclass.utils.arrays import as_copies
from manyclass.utils.errors import checked_most

_ALPHA_MARKS = (1, 1.8, 3.2, 5.6)


@dataclass(eq=False, repr=False)
class DecisionTree(TreeClassifier, DecisionTreeModel):
    """A binary tree of exact splits, on dense or sparse rows or a data frame, with categories and missing values.

    At each split, missing values go to the side that suits them. What a node never saw goes with its heavier side.

    Parameters
    ----------
    criterion : the impurity, "gini" or "entropy".
    max_depth : None for no limit.
    min_samples_split, min_samples_leaf : rows, counted by weight. Weights that average under 1 are scaled up to it.
    min_weight_fraction_leaf : the least fraction of all the weight that a leaf may have.
    ccp_alpha : prunes to the least `impurity + ccp_alpha leaves`; "cv" chooses it on held-out rows.
    categorical_features : names or numbers of the columns whose numbers stand for categories, or a mask. In a data
        frame, columns of strings are typed as by `TableFeatures`.
    class_weight, n_jobs, random_state : as for `LogisticRegression`. Growing is serial, and has no randomness.

    Attributes
    ----------
    classes_, feature_importances_ : as in scikit-learn.
    ccp_alpha_ : the value that was used.
    cv_curve_ : with "cv", a row of (ccp_alpha, held-out accuracy) for each value tried.

    Examples
    --------
    >>> DecisionTree().fit([["red", 1], ["red", 5], ["blue", 2], ["blue", 4]], ["a", "b", "c", "c"]).rules()[:2]
    ['if x0 is "blue": "c" (100% of 2)', 'if x0 is not "blue" and x1 <= 3: "a" (100% of 1)']
    """

    criterion: str = "gini"
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    ccp_alpha: float | str = 0.0
    categorical_features: Input = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "criterion": [StrOptions({"gini", "entropy"})],
        "max_depth": [COUNT, None],
        "min_samples_split": [Interval(Integral, 2, None, closed="left")],
        "min_samples_leaf": [COUNT],
        "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
        "ccp_alpha": [Interval(Real, 0, None, closed="left"), CV],
    }
    _searchable = ("ccp_alpha",)
    family = Family(candidates=({"ccp_alpha": "cv"},), shrinks_by="rows")

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def scores(split: Split, settings: list[Params]) -> Iterator[np.ndarray]:
            tree = self._grow(dataset, split.weights)
            leaves = tree.leaves(dataset.design.matrix[split.rows])
            return (log_fractions(tree, tree.stand_ins(params["ccp_alpha"])[leaves]) for params in settings)

        alphas = [self.ccp_alpha]
        if self.ccp_alpha == "cv":  # down to where not even one row's impurity would pay for a leaf
            steps = len(_ALPHA_MARKS) * np.log10(as_copies(dataset.weights).sum())
            alphas = [on_grid(10 ** (-step / len(_ALPHA_MARKS)), _ALPHA_MARKS) for step in range(4, int(steps) + 2)]
            alphas.append(0.0)
        settings = [{"ccp_alpha": alpha} for alpha in alphas]
        return self._grid(dataset, settings[-1], settings, scores)

    def _grow(self, dataset: Dataset, weights: np.ndarray) -> Tree:
        # At their least values the sizes are no limit, however light a row is.
        min_split = self.min_samples_split - 1e-6 if self.min_samples_split > 2 else 0.0
        by_fraction = self.min_weight_fraction_leaf * max(weights.sum(), np.count_nonzero(weights))
        min_leaf = max(self.min_samples_leaf if self.min_samples_leaf > 1 else 0, by_fraction) - 1e-6
        depth = int(self.max_depth or len(weights))
        limits = Limits(self.criterion == "entropy", depth, float(min_split), float(min_leaf))
        target, is_category = dataset.target, self._is_category(dataset)
        grown = grow(dataset.design.matrix, target.codes, weights, target.n_classes, is_category, limits)
        return Tree(*grown, is_category)

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.ccp_alpha_, matrix = float(params["ccp_alpha"]), dataset.design.matrix
        tree = self._grow(dataset, dataset.weights)
        self.tree_ = tree.pruned(self.ccp_alpha_) if self.ccp_alpha_ else tree
        self.has_missing_ = np.isnan(np.ones(matrix.shape[0], matrix.dtype) @ matrix)

    def rules(self, most: int | None = None) -> list[str]:
        """A line for each leaf, or for the `most` heaviest: its conditions, its class, and that class's fraction."""
        self.check_fitted()
        return self.rules_in(None, checked_most(most))

    def rules_in(self, columns: RawColumns | None, most: int | None) -> list[str]:
        """`rules`, in the words of a table's `columns`, or with None its own."""
        columns = columns or self.raw_columns(len(self.has_missing_))
        return rules(self.tree_, self.classes_[self.present_], columns, self.has_missing_, most)

    def decision_paths(self, matrix: Matrix, columns: RawColumns | None) -> list[list[str]]:
        columns = columns or self.raw_columns(self.n_features_in_)
        leaves, places = np.unique(self.tree_.leaves(matrix), return_inverse=True)
        paths = [conditions(self.tree_, leaf, columns, self.has_missing_) for leaf in leaves]
        return [list(paths[place]) for place in places]

    def get_n_leaves(self) -> int:
        """The number of leaves, after any pruning."""
        self.check_fitted()
        return (len(self.tree_.right) + 1) // 2

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        self.check_fitted()
        depths = [0]
        for parent in self.tree_.parents[1:].tolist():
            depths.append(depths[parent] + 1)
        return max(depths)

    def column_gains(self) -> np.ndarray:
        tree, inner = self.tree_, np.flatnonzero(self.tree_.right)
        gains = (tree.impurity[inner] - tree.impurity[inner + 1] - tree.impurity[tree.right[inner]]).clip(0)
        return np.bincount(tree.feature[inner], gains, len(self.has_missing_))
