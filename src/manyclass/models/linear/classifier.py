"""What linear classifiers share: labels, a row of weights for each class, and the predicted class."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, TemperatureScaling
from manyclass.compute import sparse
from manyclass.compute.sparse import Matrix
from manyclass.core.dask.collections import is_dask
from manyclass.core.model import Input
from manyclass.core.outcomes import Outcomes, OutOfFoldScores
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import rows_for
from manyclass.model_selection.dataset import Dataset
from manyclass.models.base import Classifier, calibrated_outcomes
from manyclass.models.binary import BinaryProblems
from manyclass.models.linear.base import FOLD_SLACK, LinearLearner
from manyclass.models.linear.model import LinearClassifierModel, LinearEstimators
from manyclass.models.out_of_core.in_blocks import LinearFits, PartsFit, PartsSource
from manyclass.models.out_of_core.on_cluster import fit_on_cluster
from manyclass.solvers.linear.problem import Solution
from manyclass.utils.arrays import class_scores
from manyclass.utils.threads import run_all

_BINARY = np.arange(2)


class LinearClassifier(LinearLearner, Classifier, LinearClassifierModel):
    """A linear classifier, which can also be fitted to tensors, to Dask's arrays and frames, and to rows on disk."""

    def fit(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None) -> Self:
        """Fits the model, and returns it. A `sample_weight` of k counts as k rows. With `C="cv"`, rows that share a
        value of `groups` are held out together.
        """
        if not (is_dask(X) and self._searchable):
            return super().fit(X, y, sample_weight, groups)
        self.check_params()
        fit_on_cluster(self, X, y, sample_weight, groups)
        return self

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        return rows_for(self, X, reset=reset)

    def _outcomes(self, dataset: Dataset, held_out: OutOfFoldScores, calibrated: bool) -> Outcomes:
        if calibrated or self.cv_metric() != "loss":
            return calibrated_outcomes(dataset, held_out)
        probabilities = TemperatureScaling().probabilities(held_out.scores)
        return dataset.target.outcomes(held_out.rows, probabilities, dataset.weights)

    def adopt(self, solution: Solution, dataset: Dataset) -> None:
        weights, intercept = solution.weights, solution.intercept
        if len(dataset.classes) == 2 and len(intercept) == 2:
            weights, intercept = np.diff(weights), np.diff(intercept)
        elif len(dataset.present) < len(dataset.classes):
            weights = np.zeros((len(weights), len(dataset.classes)), weights.dtype)
            intercept = np.full(len(dataset.classes), ABSENT_CLASS_SCORE)
            weights[:, dataset.present] = class_scores(solution.weights)
            intercept[dataset.present] = class_scores(solution.intercept[None])[0]
        self.classes_, self.coef_, self.intercept_ = dataset.classes, np.ascontiguousarray(weights).T, intercept

    def fit_binary(self, problems: BinaryProblems, weightings: list[np.ndarray]) -> Iterator[LinearEstimators] | None:
        """Fit a copy to each problem. The rows are laid out once, and a problem that has them all shares them."""
        whole = problems.dataset(self.degree)

        def fit(weights: np.ndarray, number: int) -> tuple[sp.csr_array, np.ndarray]:
            rows, labels, sizes = problems.rows_of(number, weights)
            model, target = clone(self), Target(_BINARY, labels)
            sizes = target.row_weights(sizes, model.class_weight)
            if len(rows) == len(weights):
                dataset = replace(whole, target=target, weights=sizes, classes=_BINARY, present=_BINARY)
            else:
                dataset = Dataset.of(whole.design.matrix[rows], target, sizes, problems.seed, 1)
            model.tune_and_fit(dataset, problems.groups_of(rows))
            return sp.csr_array(model.coef_), model.intercept_

        def fit_all(weights: np.ndarray) -> LinearEstimators:
            fits = run_all(partial(fit, weights), range(len(problems)), whole.fits_at_once)
            coef, intercepts = zip(*fits, strict=True)
            return LinearEstimators(sparse.vstack(coef), np.concatenate(intercepts), whole.n_inputs, self.degree)

        return map(fit_all, weightings)

    def fit_parts(self, source: PartsSource, sample: Dataset) -> PartsFit:
        blocks, deadline = source.blocks(sample.design), source.raw_parts.deadline
        fits = LinearFits(self, float(self.C), source.classes, source.given_weights, blocks, deadline)
        return lambda without_held: fits.fit(without_held, FOLD_SLACK if without_held else 1)

    def linear_weights(self) -> np.ndarray | None:
        return np.ascontiguousarray(class_scores(self.coef_.T)) if self.degree == 1 else None
