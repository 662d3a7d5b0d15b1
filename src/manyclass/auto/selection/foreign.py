"""Another library's classifier as a candidate. It is tried with the parameters that it has."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import ClassWeight, Seed
from manyclass.core.validation import as_scipy
from manyclass.format.schema import Schema, is_ours
from manyclass.meta.inner import weight_options
from manyclass.meta.score_sources import has_log_scores, scores_of
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import GridSpace, Params, SearchSpace, Split
from manyclass.models.base import Classifier, calibrated_outcomes
from manyclass.models.family import DataProfile, Family
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

_MAX_LOG_ODDS = 30.0  # a probability of zero must leave a finite score


@dataclass(eq=False, repr=False)
class Foreign(Classifier):
    """Fits a clone of `classifier` to the features, as `classifier_`. Its classes are the codes of ours."""

    classifier: BaseEstimator
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    family = Family(is_requested=True)

    def saved_params(self) -> dict[str, object]:
        name = type(self.classifier).__name__
        raise InputError(f"The model holds a {name}, which a model file cannot. Use pickle or joblib instead.")

    def suits(self, data: DataProfile) -> bool:
        return True

    @property
    def has_log_scores(self) -> bool:
        return has_log_scores(self.classifier)

    def _as_taken(self, matrix: Matrix) -> Matrix:
        if not sp.issparse(matrix := as_scipy(matrix)) or get_tags(self.classifier).input_tags.sparse:
            return matrix
        what = f"{type(self.classifier).__name__} takes no sparse rows, and a dense copy"
        check_memory(8 * matrix.shape[0] * matrix.shape[1], what, "Leave it out of the candidates.")
        return matrix.toarray()

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def scores(split: Split, settings: list[Params]) -> Iterator[np.ndarray]:
            (model := clone(self)).fit_dataset({}, replace(dataset, weights=split.weights))
            yield model.trained_scores(dataset.design.matrix[split.rows])

        name = type(self.classifier).__name__
        return GridSpace(name, dataset, partial(calibrated_outcomes, dataset), {}, [{}], scores)

    def _train(self, params: Params, dataset: Dataset) -> None:
        rows, model = np.flatnonzero(dataset.weights), clone(self.classifier)
        options = weight_options(model, dataset.weights[rows])
        self.classifier_: Any = model.fit(
            self._as_taken(dataset.design.matrix[rows]), dataset.target.codes[rows], **options
        )

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        scores = np.full((matrix.shape[0], len(self.present_)), -np.inf)
        scores[:, self.classifier_.classes_] = scores_of(self.classifier_, self._as_taken(matrix))
        return np.maximum(scores, scores.max(axis=1, keepdims=True) - _MAX_LOG_ODDS)


Foreign.schema = Schema("foreign", 1, {})  # set afterwards, so that no model file can name it


def as_candidate(classifier: BaseEstimator) -> Classifier:
    """A copy that the search can take. One of our own families keeps its own search, and can be saved."""
    if not (isinstance(classifier, Classifier) and is_ours(classifier)) or classifier.family.is_wrapper:
        return Foreign(classifier)
    model = clone(classifier)
    model.family = replace(model.family, is_requested=True)
    return model
