"""A linear model that is fitted to extra rows too: the classes' names, and unlabelled rows with pseudo-labels.

The extra rows are added within each fit, from the labels that this fit may see. So they are never held out, no held-out
label reaches a pseudo-label, and all that follows from out-of-fold scores sees only the user's labelled rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.auto.few_labels.propagation import pseudo_labels
from manyclass.compute.softmax import softmax
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.targets.multiclass import Target
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import Learner
from manyclass.solvers.linear.problem import Design

_PSEUDO_WEIGHT = 0.3  # of a sure pseudo-label, where a labelled row has 1


class Names(NamedTuple):
    """The features of some classes' names, and the codes of those classes."""

    rows: sp.csr_array
    codes: np.ndarray


class Unlabelled(NamedTuple):
    """The features of unlabelled rows, their `neighbour_graph`, and the temperature of the model that labels them."""

    rows: sp.csr_array
    graph: sp.csr_array
    temperature: float


@dataclass(frozen=True, eq=False)
class AugmentedSpace(SearchSpace):
    """The one setting of a linear `model` on the labelled rows of `dataset`, and on the extra rows."""

    model: Learner
    names: Names | None = None
    unlabelled: Unlabelled | None = None

    def score(self, split: Split, settings: list[Params], start: object) -> tuple[list[OutOfFoldScores], object]:
        (params,) = settings
        return [self._scores(self.training_set(split.weights, params), params, split.rows, split.fold)], None

    def training_set(self, weights: np.ndarray, params: Params) -> Dataset:
        """The labelled rows with these weights, then the names, then the unlabelled rows."""
        codes, n_classes = self.dataset.target.codes, self.dataset.target.n_classes
        firsts = (members := np.flatnonzero(weights))[np.unique(self._keys[members], return_index=True)[1]]
        sizes = np.bincount(codes[firsts], minlength=n_classes)
        usual = self.dataset.target.class_weights(weights) / sizes.clip(1)  # so that weights and copies are alike
        design = self._design(members)
        if self.names is not None:
            codes, weights = np.r_[codes, self.names.codes], np.r_[weights, usual[self.names.codes]]
        if self.unlabelled is not None:
            places, blank = np.arange(len(codes), design.n_rows), np.zeros(design.n_rows - len(codes), codes.dtype)
            scores = self._scores(self._with(design, np.r_[codes, blank], np.r_[weights, blank]), params, places).scores
            proba = softmax(scores, self.unlabelled.temperature)
            guesses, confidences = pseudo_labels(proba, self.unlabelled.graph, sizes / sizes.sum())
            codes, weights = np.r_[codes, guesses], np.r_[weights, _PSEUDO_WEIGHT * confidences * usual[guesses]]
        return self._with(design, codes, weights)

    def described(self, params: Params) -> str:
        *others, last = (
            super().described(params),
            *["class names"] * (self.names is not None),
            *["self-training"] * (self.unlabelled is not None),
        )
        return f"{', '.join(others)} and {last}"

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.dataset.design.keys()

    def _design(self, members: np.ndarray) -> Design:
        """Stack the labelled and the extra rows. The extra ones keep only features that occur in the `members`."""
        labelled = sp.csr_array(self.dataset.design.matrix)
        extra = sp.vstack([own.rows for own in (self.names, self.unlabelled) if own is not None], "csr")
        extra.data = (
            extra.data * (np.bincount(labelled[members].indices, minlength=labelled.shape[1]) > 0)[extra.indices]
        )
        matrix = sp.vstack([labelled, extra], "csr")
        matrix.eliminate_zeros()
        return Design(matrix if self.dataset.design.is_sparse else matrix.toarray())

    def _with(self, design: Design, codes: np.ndarray, weights: np.ndarray) -> Dataset:
        return replace(self.dataset, design=design, target=Target(self.dataset.target.classes, codes), weights=weights)

    def _scores(self, dataset: Dataset, params: Params, rows: np.ndarray, fold: int = 0) -> OutOfFoldScores:
        """The scores for `rows` of a fit to the dataset."""
        space = self.model.search_space(dataset, calibrated=True)
        return space.score_once([Split(fold, dataset.weights, rows)], params)[0]
