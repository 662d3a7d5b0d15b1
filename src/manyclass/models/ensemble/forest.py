"""Random forests."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import StrOptions

from manyclass.core.estimator import COUNT, ClassWeight, Constraints, Seed
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.ensemble.base import Ensemble
from manyclass.models.ensemble.model import ForestModel, Trees, log_votes
from manyclass.models.family import Size, Work
from manyclass.solvers.ensemble.forest import grow_forest

_ROWS_PER_SLOT = 16
_FEW_TREES = 16  # a small forest gives up leaves before it has fewer


@dataclass(eq=False, repr=False)
class RandomForest(Ensemble, ForestModel):
    """A random forest, or extremely randomised trees, on binned columns. Splits minimise Gini impurity.

    Takes a data frame with categories and missing values as they are, an array or a sparse matrix.

    Parameters
    ----------
    n_estimators : the number of trees.
    splitter : "best" searches a column's thresholds. "random" tries one at random, as `ExtraTreesClassifier` does.
    max_leaf_nodes, max_depth : of each tree. None is no limit.
    min_samples_leaf : the least weight of a leaf, in average rows of its parent.
    max_features : how many columns each split is chosen from: a count, a fraction, "sqrt", "log2", or None for all.
        "auto" is 4/3 of "sqrt", rounded up to fours.
    bootstrap : whether each tree gets only the rows that a bootstrap sample would hold. None means that it does unless
        the thresholds are random.
    max_bins : for each column of numbers, up to 255.
    categorical_features : as for `DecisionTree`.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_, feature_importances_ : as in scikit-learn.

    Examples
    --------
    >>> rows = [[colour, size / 10] for colour in ("red", "blue") for size in range(50)]
    >>> labels = [colour if size < 3 else "large" for colour, size in rows]
    >>> RandomForest().fit(rows, labels).predict([["red", 1.5], ["blue", 4.5]]).tolist()
    ['red', 'large']
    """

    n_estimators: int = 100
    _: KW_ONLY
    splitter: str = "best"
    max_leaf_nodes: int | None = None
    max_depth: int | None = None
    min_samples_leaf: int = 1
    max_features: int | float | str | None = "auto"
    bootstrap: bool | None = None
    max_bins: int = 255
    categorical_features: ArrayLike | None = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    # Random thresholds differ most from boosting, and so add most to a blend with it.
    family = replace(Ensemble.family, chance=0.3, unnamed_params={"splitter": "random", "n_estimators": 64})
    _parameter_constraints: ClassVar[Constraints] = {
        "n_estimators": [COUNT],
        "splitter": [StrOptions({"best", "random"})],
        "bootstrap": ["boolean", None],
    }

    def _grow(self, dataset: Dataset, weights: np.ndarray) -> Trees:
        data = self.binned(dataset, weights)
        limits, is_random = self._limits(data.binning.n_features, self.max_leaf_nodes), self.splitter == "random"
        limits = limits._replace(has_random_thresholds=is_random, rows_per_slot=_ROWS_PER_SLOT)
        bootstrap = not is_random if self.bootstrap is None else bool(self.bootstrap)
        trees = grow_forest(data.rows, limits, int(self.n_estimators), bootstrap, dataset.seed)
        return Trees(data.binning, np.zeros(len(data.codes)), trees, data.codes)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def scores(split: Split, settings: list[Params]) -> Iterator[np.ndarray]:
            yield log_votes(self._grow(dataset, split.weights), dataset.design.matrix[split.rows])

        return self._grid(dataset, {}, [{}], scores)

    def forecast(self, params: Params, size: Size) -> Work:
        a_row = self.n_estimators * (100 + 70 * size.entries**0.5 + size.n_classes)
        return Work(size.n_rows * a_row, a_row / 3)

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.trees_ = self._grow(dataset, dataset.weights)

    def smaller_params(self, fraction: float) -> Params:
        """Ask for fewer trees, and then for fewer leaves."""
        n_leaves = len(self.trees_.log_weights) * fraction
        n_trees = max(int(min(max(len(self.trees_) * fraction, _FEW_TREES), len(self.trees_), n_leaves / 8)), 1)
        return {"n_estimators": n_trees, "max_leaf_nodes": max(int(n_leaves / n_trees), 2)}
