"""Fitting a family so that it takes only so many bytes: with fewer n-grams and coarser weights, or with fewer rows."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from manyclass.auto.race import Race, innermost, with_setting
from manyclass.auto.rounding import step_for, weights_in, with_rounded_rows, with_rounded_weights
from manyclass.compute.tensors import on_host
from manyclass.core.records import tight_size
from manyclass.features.encoders import Text
from manyclass.features.table import TableFeatures
from manyclass.models.kernel_svm import KernelSVM
from manyclass.models.neighbours import KNeighbors
from manyclass.models.search import Setting
from manyclass.models.training import Training
from manyclass.models.tree import DecisionTree
from manyclass.solvers.choice import in_best_storage
from manyclass.solvers.problem import Design

_NGRAM_BYTES, _WEIGHT_BYTES = 13, 0.15  # the second is what a weight is best given, where n-grams compete for the room
_MOST_SAMPLES = 8


class Small(NamedTuple):
    """`matrix` has the `features` of all rows, and `how` says what was given up."""

    features: TableFeatures | None
    estimator: Any
    matrix: Any
    how: str

    @property
    def size(self) -> int:
        return sum(tight_size(part) for part in (self.features, self.estimator) if part is not None)


@dataclass
class SmallFits:
    """Of one family, whose `winner` is its fit to all rows with no thought of size."""

    winner: Any
    setting: Setting
    training: Training
    features: TableFeatures | None
    table: Any
    race: Race

    def fitted(self, setting: Setting, weights: np.ndarray, room: float, start: Any = None) -> tuple[Small, Any]:
        """Also returns what would speed the next fit to the same rows."""
        raise NotImplementedError

    def _fit(self, setting: Setting, training: Training) -> Any:
        return with_setting(clone(self.winner), setting, training)


class FewerWeights(SmallFits):
    """The n-grams with the largest weights stay. The model is fitted to those alone, and then rounded."""

    def fitted(self, setting: Setting, weights: np.ndarray, room: float, start: Any = None) -> tuple[Small, Any]:
        features, training, beside = start or self._pruned(weights, room)
        exact = self._fit(setting, training)
        matrix = on_host(training.design.matrix)
        mean_row = (weights / weights.sum()).astype(matrix.dtype) @ matrix
        beside = beside or Small(features, with_rounded_weights(exact, 1e30, mean_row), None, "").size
        model = with_rounded_weights(exact, step_for(exact, room - beside), mean_row)
        kept, before = (sum(int((own != 0).sum()) for own in weights_in(fit)) for fit in (model, self.winner))
        how = (
            f"{training.n_inputs:,} of {self.training.n_inputs:,} features, and {kept:,} of {before:,} weights, rounded"
        )
        return Small(features, model, matrix, how), (features, training, beside)

    @cached_property
    def _texts(self) -> list[tuple[int, slice]]:
        """Their places among the encoders, and among the features. Products and factors go by all the features."""
        params = innermost(self.winner).get_params()
        if self.features is None or params.get("degree", 1) > 1 or params.get("penalty_factor") is not None:
            return []
        return [(at, block) for at, (own, block) in enumerate(self.features._blocks) if isinstance(own, Text)]

    def _pruned(self, weights: np.ndarray, room: float) -> tuple[TableFeatures | None, Training, int]:
        """Only a fit to these rows may choose the n-grams, or held-out rows would flatter them."""
        training, n_ngrams = (
            replace(self.training, weights=weights),
            sum(own.stop - own.start for _, own in self._texts),
        )
        of_weights = _WEIGHT_BYTES * sum(own.size for own in weights_in(self.winner)) / training.n_inputs
        count = int((room - of_weights * (training.n_inputs - n_ngrams)) / (_NGRAM_BYTES + of_weights))
        if count >= n_ngrams or not n_ngrams:
            return self.features, training, 0
        full = self.winner if weights is self.training.weights else self._fit(self.setting, training)
        strengths = sum(_squares(own) for own in weights_in(full))
        ngrams = np.concatenate([np.r_[block] for _, block in self._texts])
        is_kept = np.zeros(training.n_inputs, bool)
        is_kept[ngrams[np.argsort(-strengths[ngrams], kind="stable")[: max(count, 0)]]] = True  # type: ignore[index]
        assert self.features is not None
        features = copy.copy(self.features)
        features._encoders = list(features._encoders)
        for at, block in self._texts:
            is_kept[block.start + strengths[block].argmax()] = True  # type: ignore[index]
            text: Any = copy.copy(features._encoders[at])
            text.features, features._encoders[at] = text.features._only(np.flatnonzero(is_kept[block])), text
        design = Design(in_best_storage(features._transform(self.table, "AutoClassifier")))
        return features, replace(training, design=design, n_inputs=design.n_features), 0


def _squares(matrix: Any) -> np.ndarray:
    return matrix.power(2).sum(axis=1) if sp.issparse(matrix) else np.einsum("ij,ij->i", matrix, matrix)


class FewerRows(SmallFits):
    """For a model that grows with its rows. A fold gets as many of them as the last fit will."""

    _shares: dict[float, float]

    def fitted(self, setting: Setting, weights: np.ndarray, room: float, start: Any = None) -> tuple[Small, Any]:
        share = self._share(room) * self.training.weights.sum() / weights.sum()
        return self._on_sample(weights, share), None

    def _on_sample(self, weights: np.ndarray, share: float) -> Small:
        sample = weights * (self.race.sample(share) > 0)
        model = with_rounded_rows(self._fit(self.setting, replace(self.training, weights=sample)))
        how = f"{np.count_nonzero(sample):,} of {np.count_nonzero(weights):,} rows, rounded"
        return Small(self.features, model, self.training.design.matrix, how)

    def _share(self, room: float) -> float:
        known = self.__dict__.setdefault("_shares", {})
        if room not in known:
            share, size = 1.0, Small(self.features, with_rounded_rows(self.winner), None, "").size
            fixed = tight_size(self.features) if self.features else 0
            for _ in range(_MOST_SAMPLES):
                if size <= room or fixed >= room:
                    break
                share *= 0.97 * (room - fixed) / (size - fixed)
                size = self._on_sample(self.training.weights, share).size
            known[room] = share
        return known[room]


def way_to_shrink(fitted: Any) -> type[SmallFits] | None:
    if isinstance(innermost(fitted), KernelSVM | KNeighbors | DecisionTree):
        return FewerRows
    return FewerWeights if weights_in(fitted) else None
