"""Gradient-boosted trees."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.dask.collections import is_dask
from manyclass.core.estimator import COUNT, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.validation import sample_weights
from manyclass.model_selection.dataset import Dataset, group_codes
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.model_selection.stages import Schedule, StagedSpace
from manyclass.models.base import calibrated_outcomes
from manyclass.models.ensemble.base import Ensemble
from manyclass.models.ensemble.binned_parts import BinnedParts
from manyclass.models.ensemble.dataset import BinnedDataset, Labelled, validation_rows
from manyclass.models.ensemble.holdout import FEW_HELD_OUT
from manyclass.models.ensemble.in_parts import BoostedParts, sample_room
from manyclass.models.ensemble.model import BoostingModel, Trees
from manyclass.models.ensemble.on_cluster import Given, fit_on_cluster
from manyclass.models.family import Size, Work
from manyclass.models.out_of_core.in_blocks import PartsFit, PartsSource, RawParts
from manyclass.solvers.ensemble.boosting import MAX_AUTO_LEAVES, STAGE, EarlyStopping, Options, auto_rate
from manyclass.solvers.ensemble.in_memory import MemoryBooster
from manyclass.utils.errors import InputError, warn
from manyclass.utils.threads import using_threads

_AUTO = StrOptions({"auto"})
_MAX_TREES, _TREES_UNCHECKED, _FIRST_LOOK = 5000, 100, 12
_MIN_HESSIAN, _ROWS_PER_SLOT = 0.5, 32
_MAX_SMALL_RATE = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoosting(Ensemble, BoostingModel):
    """Gradient-boosted trees for the softmax loss, with one tree a round for all classes.

    Takes a data frame with categories and missing values as they are, an array or a sparse matrix, Dask's too. The
    defaults need no tuning: it holds out some rows, stops when their log-loss no longer falls, and then learns from
    them too.

    For a little more accuracy in more time, set `learning_rate=0.03`. If new rows will be later than the training rows,
    or otherwise unlike them, stop early on `X_val`. There are no monotonic constraints, regression or `warm_start`. On
    text alone, a linear model is more accurate and smaller.

    A category's 32 commonest values get a bin each. More values, whole numbers that act as codes, and text also get
    ordered target statistics, as in CatBoost. Missing values go to the side that suits them. Past 64 classes, a leaf
    keeps only its 32 most useful values. From 65,536 rows four trees grow side by side, so up to four threads help.

    `fit(..., groups=...)` holds out whole groups. Duplicates that look oversampled are held out together, and natural
    ones are separate rows; to hold every row out whole, give each a group of its own.

    Parameters
    ----------
    learning_rate : the factor on each tree's Newton steps. "auto" rises from 0.07 towards 0.3 as trees are added.
    max_iter : the most trees. None is 5,000 where rows are held out, and 100 where none are.
    max_leaf_nodes, max_depth : of each tree. None is no limit. "auto" leaves rise from 12 to 128, or for many rows 256.
    min_samples_leaf : the least Hessian of a leaf, in average rows of its parent's sample.
    l2_regularization : the ridge that shrinks each leaf's steps towards its parent's.
    max_features : how many columns each split is chosen from: a count, a fraction, "sqrt", "log2", or None for all.
        "auto" is 4/3 of "sqrt", rounded up to fours. Columns that have gained much are drawn more often.
    max_bins : for each column of numbers, up to 255.
    subsample : the largest fraction of the rows that a tree is grown on. They are drawn by their errors. None is 0.8,
        and less where rows are many.
    early_stopping : whether to hold out rows, or use `X_val`, to choose the number of trees.
    validation_fraction : the fraction of the rows to hold out, up to 20,000 rows. Under 10 rows, none are.
    n_iter_no_change, tol : training stops once the held-out loss has not fallen by `tol` for this many trees, plus a
        twentieth of those so far. It has more patience until the loss has fallen by 1%, and past 65,000 rows.
    categorical_features : as for `DecisionTree`.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_ : as in scikit-learn.
    feature_importances_ : each column's fraction of what all splits gained.
    n_iter_ : the number of trees.

    Examples
    --------
    >>> rows = [[colour, size / 10] for colour in ("red", "blue") for size in range(50)]
    >>> labels = [colour if size < 3 else "large" for colour, size in rows]
    >>> GradientBoosting().fit(rows, labels).predict([["red", 1.5], ["blue", 4.5]]).tolist()
    ['red', 'large']
    """

    learning_rate: float | str = "auto"
    max_iter: int | None = None
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    l2_regularization: float = 1.0
    max_features: int | float | str | None = "auto"
    max_bins: int = 255
    subsample: float | None = None
    early_stopping: bool = True
    validation_fraction: float = 0.15
    n_iter_no_change: int = 8
    tol: float = 0.001
    categorical_features: ArrayLike | None = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    family = replace(Ensemble.family, is_strong=True, weight_bytes=0)
    _max_classes = 1000
    _parameter_constraints: ClassVar[Constraints] = {
        "learning_rate": [Interval(Real, 0, 10, closed="right"), _AUTO],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None, _AUTO],
        "max_iter": [COUNT, None],
        "l2_regularization": [Interval(Real, 0, 1e12, closed="both")],
        "subsample": [Interval(Real, 0, 1, closed="right"), None],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: Input = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fits the model, and returns it.

        Parameters
        ----------
        X, y, sample_weight, groups : as for `DecisionTree`. A weight of k counts as k rows.
        X_val, y_val, sample_weight_val : rows to stop early on, in place of held-out ones. No tree is fitted to them.
        """
        self.check_params()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise InputError("X_val and y_val go together, as does sample_weight_val with them. Give both, or neither.")
        if X_val is not None and not self.early_stopping:
            raise InputError("X_val serves to stop early. Leave it out, or set early_stopping=True.")
        if is_dask(X):
            fit_on_cluster(self, Given(X, y, sample_weight, groups, X_val, y_val, sample_weight_val), self._types)
            return self
        matrix = self.validate(X, reset=True)
        given = sample_weights(sample_weight, matrix.shape[0])
        target, weights = self._labelled(y, given, matrix.shape[0])
        with using_threads(self.n_jobs):
            dataset, held_out = self._dataset(matrix, target, weights), self._own_fraction
            if X_val is not None:
                factors = target.class_weights(weights)[dataset.present] / target.class_weights(given)[dataset.present]
                held_out = validation_rows(self.validate(X_val), y_val, sample_weight_val, dataset, factors)
            self.trees_ = self.grow(dataset, weights, held_out, self.max_iter, group_codes(groups, len(weights)))
        self._keep_classes(dataset)
        return self

    @property
    def _own_fraction(self) -> float | Labelled:
        return float(self.validation_fraction * self.early_stopping)

    def grow(
        self,
        dataset: Dataset,
        weights: np.ndarray,
        held_out: float | Labelled,
        max_trees: float | None,
        groups: np.ndarray | None = None,
    ) -> Trees:
        """Boost, stopping early on `held_out`: a fraction of the rows, or other rows."""
        booster = self._booster(data := self.binned(dataset, weights, held_out, groups), dataset.seed)
        if not (held_fraction := 1 - data.n_trained / len(data.rows.labels)):
            booster.grow_to(int(max_trees or _TREES_UNCHECKED))
        else:
            booster.grow_while_improving(stopping := self._stopping(max_trees))
            if not isinstance(held_out, Labelled) and held_fraction > FEW_HELD_OUT:
                booster.learn_held_out(stopping.max_trees)
        baseline, trees = booster.result()
        del booster  # its scores need not add to the peak
        return Trees(data.binning, baseline, trees, data.codes)

    def _stopping(self, max_trees: float | None) -> EarlyStopping:
        return EarlyStopping(int(max_trees or _MAX_TREES), int(self.n_iter_no_change), float(self.tol))

    def _options(self, n_features: int) -> Options:
        max_leaves = MAX_AUTO_LEAVES if isinstance(self.max_leaf_nodes, str) else self.max_leaf_nodes
        limits = self._limits(n_features, max_leaves)._replace(
            min_mass=_MIN_HESSIAN, samples_nodes=True, ridge=float(self.l2_regularization), rows_per_slot=_ROWS_PER_SLOT
        )
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        return Options(limits, rate, self.max_leaf_nodes == "auto", self.subsample and float(self.subsample))

    def _booster(self, data: BinnedDataset, seed: int) -> MemoryBooster:
        return MemoryBooster(data.rows, data.n_trained, self._options(data.binning.n_features), seed)

    def fit_parts(self, source: PartsSource, sample: Dataset) -> PartsFit:
        """It stops early on the rows that calibrate. As after a search in memory, `max_iter` becomes its trees."""
        fit = self.fit_raw_parts(source.raw_parts, sample)

        def fit_and_count(without_held: bool) -> None:
            fit(without_held)
            self.max_iter = self.n_iter_

        return fit_and_count

    def fit_raw_parts(self, source: RawParts, sample: Dataset) -> PartsFit:
        """Bin the rows, whose columns are those of `sample`, and return a function that fits it to them."""
        data = BinnedParts(
            source, self._is_category(sample), Size.of(sample).entries, int(self.max_bins), sample_room()
        )
        options, stopping = self._options(len(data.columns.n_bins)), self._stopping(self.max_iter)
        n_unchecked = int(self.max_iter or _TREES_UNCHECKED)
        boosted = BoostedParts(source, data, options, stopping if self.early_stopping else None, n_unchecked)
        self._keep_classes(replace(source.classes, n_inputs=sample.n_inputs))

        def fit(without_held: bool) -> None:
            self._forget("trees_")  # so that two sets of trees are never held
            self.trees_ = boosted.trees(with_held=not without_held)
            for caution in () if without_held else boosted.cautions:
                warn(caution)

        return fit

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def start(split: Split) -> _Rounds:
            data = self.binned(dataset, split.weights, Labelled.of(dataset, split.rows))
            return _Rounds(self._booster(data, dataset.seed), data.codes)

        schedule = Schedule(_FIRST_LOOK, _TREES_UNCHECKED, int(self.max_iter or _MAX_TREES), STAGE)
        usual, scorer = {"max_iter": self.max_iter or _TREES_UNCHECKED}, partial(calibrated_outcomes, dataset)
        return StagedSpace(self.schema.tag, dataset, scorer, usual, start, schedule if self.early_stopping else None)

    def forecast(self, params: Params, size: Size) -> Work:
        a_row = params.get("max_iter", _TREES_UNCHECKED) * (25 + min(size.entries, 1000) / 2 + size.n_classes)
        return Work(size.n_rows * (a_row + 30 * size.entries), a_row / 10)

    def _train(self, params: Params, dataset: Dataset) -> None:
        """If `params` fix the number of trees, no row is held out."""
        held_out = 0.0 if "max_iter" in params else self._own_fraction
        self.trees_ = self.grow(dataset, dataset.weights, held_out, params.get("max_iter", self.max_iter))

    def smaller_params(self, fraction: float) -> Params:
        """Fewer trees with longer steps, up to a rate of a half; then fewer leaves."""
        before, rate = len(self.trees_), self.learning_rate
        distance = sum(map(auto_rate, range(before))) if rate == "auto" else before * float(rate)
        n_trees = max(before * fraction, min(distance / _MAX_SMALL_RATE, before))
        n_leaves = len(self.trees_.log_weights) * fraction / n_trees
        return {
            "max_iter": max(int(n_trees * min(n_leaves / 4, 1)), 1),
            "learning_rate": float(f"{distance / n_trees:.2g}"),
            "max_leaf_nodes": max(round(n_leaves), 4),
        }

    @property
    def n_iter_(self) -> int:
        return len(self.trees_)


class _Rounds(NamedTuple):
    """Provides `StagedFit`, in trees."""

    booster: MemoryBooster
    codes: np.ndarray

    def scores_after(self, n_steps: int) -> np.ndarray:
        self.booster.grow_to(n_steps)
        return self.booster.held_out_scores.take(self.codes, axis=1)
