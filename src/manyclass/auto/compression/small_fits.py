"""Fitting a family so that it takes only so many bytes: with fewer n-grams and coarser weights, rows or parts.

Stored rows are rounded to about 8 bits, a network's weights to 7 and an ensemble's leaves to 6. Naive Bayes, Gaussian
discriminants and perceptrons cannot shrink: the best linear model takes their place, or if the user named one, that is
an error. Each fold is shrunk by itself, so the stated cost comes from rows that had no say in what was kept. The
held-out summary, the calibrator and the class centres each get at most a tenth of the file.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from manyclass.auto.compression.rounding import step_for, weights_in, with_rounded_values, with_rounded_weights
from manyclass.auto.job import Job
from manyclass.auto.selection.halving import fit_with_params
from manyclass.compute.sparse import Matrix
from manyclass.core.validation import as_scipy
from manyclass.features.tabular.encoders import Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.format.schema import parts_of
from manyclass.meta.blend.model import Blend, weighted_sum
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params
from manyclass.models.base import Learner
from manyclass.models.ensemble.base import BinnedClassifier
from manyclass.models.family import innermost
from manyclass.solvers.linear.dispatch import in_best_storage
from manyclass.solvers.linear.problem import Design, stacked_rows
from manyclass.utils.tensors import on_host

_NGRAM_BYTES, _WEIGHT_BYTES = 13, 0.15  # the second is what a weight is best given, where n-grams compete for the bytes
_COARSEST = 1e30  # a step that leaves no weight
_MAX_GUESSES = 8

Start = tuple[TableEncoder | None, Dataset, int]  # the pruned features and rows, and the bytes beside the weights


class Small(NamedTuple):
    """A small fit, and its `scores` for some of the rows. `kept` says what is left; an empty one has no weights."""

    features: TableEncoder | None
    estimator: Any  # a `Learner` or a `Blend`
    scores: Callable[[np.ndarray], np.ndarray]
    kept: str
    is_empty: bool = False


@dataclass
class SmallFits:
    """Makes small fits of one family, whose `winner` is its fit to all rows with no thought of size.

    `size_with` gives the bytes of the whole file, for some features and an estimator.
    """

    winner: Learner
    params: Params
    dataset: Dataset
    features: TableEncoder | None
    job: Job
    size_with: Callable[[TableEncoder | None, Learner | None], int]

    def fitted(
        self, params: Params, weights: np.ndarray, size: float, start: Start | None = None
    ) -> tuple[Small, Start | None]:
        """Fit in about `size` bytes. Also returns what would speed the next fit to the same rows."""
        raise NotImplementedError

    @property
    def prunes_features(self) -> bool:
        return False

    def _scorer(self, model: Learner, matrix: Matrix) -> Callable[[np.ndarray], np.ndarray]:
        return lambda rows: model.class_scores(matrix[rows])[:, self.dataset.present]

    def _fit(self, params: Params, dataset: Dataset) -> Learner:
        return fit_with_params(clone(self.winner), params, dataset)


class FewerWeights(SmallFits):
    """The n-grams with the largest weights stay. The model is fitted to those alone, and then rounded."""

    def fitted(
        self, params: Params, weights: np.ndarray, size: float, start: Start | None = None
    ) -> tuple[Small, Start | None]:
        features, dataset, beside = start or (*self._pruned(weights, size), 0)
        exact, matrix = self._fit(params, dataset), on_host(dataset.design.matrix)
        mean_row = (weights / weights.sum()).astype(matrix.dtype) @ matrix
        beside = beside or self.size_with(features, with_rounded_weights(exact, _COARSEST, mean_row))
        model = with_rounded_weights(exact, step_for(exact, size - beside), mean_row)
        left, before = (sum(int((own != 0).sum()) for own in weights_in(fit)) for fit in (model, self.winner))
        kept = f"{dataset.n_inputs:,} of {self.dataset.n_inputs:,} features and {left:,} of {before:,} weights"
        small = Small(features, model, self._scorer(model, matrix), kept, is_empty=left == 0 < before)
        return small, (features, dataset, beside)

    @property
    def prunes_features(self) -> bool:
        return bool(self._texts)

    @cached_property
    def _texts(self) -> list[tuple[int, slice]]:
        """Each prunable text's place among the encoders and the features. Products and factors need all features."""
        params = innermost(self.winner).get_params()
        if self.features is None or params.get("degree", 1) > 1 or params.get("penalty_factor") is not None:
            return []
        return [(at, block) for at, (own, block) in enumerate(self.features.blocks) if isinstance(own, Text)]

    @cached_property
    def _bare_size(self) -> int:
        """The bytes of the file with no feature and no weight."""
        return self.size_with(None, with_rounded_weights(self.winner, _COARSEST, np.zeros(self.dataset.n_inputs)))

    @cached_property
    def _bytes_of_weights(self) -> float:
        """The bytes for one feature's weights. Sparse ones also store their places, so they get as many as n-grams."""
        matrices = weights_in(self.winner)
        n_scores = sum(own.shape[1] for own in matrices)
        return _NGRAM_BYTES if sp.issparse(matrices[0]) else max(_WEIGHT_BYTES * n_scores, 1)

    def _pruned(self, weights: np.ndarray, size: float) -> tuple[TableEncoder | None, Dataset]:
        """The features and rows with fewer n-grams, chosen by a fit to these rows so that none held out has a say."""
        dataset, ngrams = replace(self.dataset, weights=weights), np.r_[(slice(0), *(own for _, own in self._texts))]
        size_budget, of_others = size - self._bare_size, self._bytes_of_weights * (dataset.n_inputs - len(ngrams))
        size_budget = max(size_budget - of_others, size_budget / 2, 0)
        if not self._texts or size_budget > len(ngrams) * (2 * _NGRAM_BYTES + self._bytes_of_weights):
            return self.features, dataset
        full = self.winner if weights is self.job.halving.weights else self._fit(self.params, dataset)
        strengths = np.sum([_squares(own)[: dataset.n_inputs] for own in weights_in(full)], axis=0)
        ranked, fixed = ngrams[np.argsort(-strengths[ngrams], kind="stable")], self.size_with(None, None)
        count = min(int(size_budget / (_NGRAM_BYTES + self._bytes_of_weights)), len(ranked))
        for _ in range(_MAX_GUESSES):  # n-grams vary in length, and other columns need bytes too
            features = self._with_only(ranked[:count], strengths)
            if (needed := self.size_with(features, None) - fixed + self._bytes_of_weights * count) <= size_budget:
                break
            count = int(0.99 * count * size_budget / needed)
        matrix = stacked_rows([as_scipy(features.encode(table, "AutoClassifier")) for table in self.job.rows.tables])
        design = Design(in_best_storage(matrix))
        return features, replace(dataset, design=design, n_inputs=design.n_features)

    def _with_only(self, ngrams: np.ndarray, strengths: np.ndarray) -> TableEncoder:
        """The features with only these n-grams, and each text's strongest."""
        assert self.features is not None
        features, is_kept = copy.copy(self.features), np.bincount(ngrams, minlength=len(strengths)) > 0
        features.encoders_ = list(features.encoders_)
        for at, block in self._texts:
            is_kept[block.start + strengths[block].argmax()] = True
            text: Any = copy.copy(features.encoders_[at])
            text.features, features.encoders_[at] = text.features.only(np.flatnonzero(is_kept[block])), text
        return features


def _squares(matrix: Matrix) -> np.ndarray:
    return matrix.power(2).sum(axis=1) if sp.issparse(matrix) else np.einsum("ij,ij->i", matrix, matrix)


@dataclass
class _Refits(SmallFits):
    """For a model that is rounded, and fitted again to be some fraction of its size. That is found by guessing."""

    _margin: ClassVar[float]  # by which each guess aims low
    _fractions: dict[float, float] = field(default_factory=dict)  # by size

    def fitted(
        self, params: Params, weights: np.ndarray, size: float, start: Start | None = None
    ) -> tuple[Small, None]:
        if size not in self._fractions:
            self._fractions[size] = self._fraction_for(size)
        return self._small(weights, self._fractions[size]), None

    def _fraction_for(self, size: float) -> float:
        """The fraction of the winner whose file takes at most `size` bytes."""
        fraction, model, fixed = 1.0, with_rounded_values(self.winner), self.size_with(self.features, None)
        for _ in range(_MAX_GUESSES):
            if fixed >= size or (found := self.size_with(self.features, model)) <= size:
                break
            fraction *= self._margin * (size - fixed) / (found - fixed)
            model = self._small(self.job.halving.weights, fraction).estimator
        return fraction

    def _small(self, weights: np.ndarray, fraction: float) -> Small:
        raise NotImplementedError


class FewerRows(_Refits):
    """For a model that grows with its rows. A fold gets as many of them as the last fit will."""

    _margin = 0.97

    def _small(self, weights: np.ndarray, fraction: float) -> Small:
        sample = weights * (self.job.halving.sample(fraction * self.job.halving.weights.sum() / weights.sum()) > 0)
        model = with_rounded_values(self._fit(self.params, replace(self.dataset, weights=sample)))
        kept = f"{np.count_nonzero(sample):,} of {np.count_nonzero(weights):,} rows"
        return Small(self.features, model, self._scorer(model, self.dataset.design.matrix), kept)


class FewerParts(_Refits):
    """For an ensemble, which gets fewer trees and then fewer leaves; or a network, which gets narrower layers."""

    _margin = 0.95

    def _small(self, weights: np.ndarray, fraction: float) -> Small:
        largest = max(parts_of(self.winner, BinnedClassifier), key=lambda own: own.extent())
        params = self.params | (largest.smaller_params(fraction) if fraction < 1 else {})
        is_winner = fraction == 1 and weights is self.job.halving.weights
        exact = self.winner if is_winner else self._fit(params, replace(self.dataset, weights=weights))
        left, before = (sum(own.extent()[0] for own in parts_of(fit, BinnedClassifier)) for fit in (exact, self.winner))
        kept = f"{left:,} of {before:,} {largest.extent()[1]}"
        model = with_rounded_values(exact)
        return Small(self.features, model, self._scorer(model, self.dataset.design.matrix), kept)


@dataclass
class SmallMembers(SmallFits):
    """For a blend. Its `members` all keep every feature, and share the other bytes by their weights."""

    members: list[SmallFits]

    def fitted(
        self, params: Params, weights: np.ndarray, size: float, start: Start | None = None
    ) -> tuple[Small, None]:
        fixed, blend = self.size_with(self.features, None), self.winner
        sizes = fixed + (size - fixed) * blend.weights_ / blend.weights_.sum()
        parts = [own.fitted(own.params, weights, share)[0] for own, share in zip(self.members, sizes, strict=True)]
        small = Blend([own.estimator for own in parts], blend.weights_, blend.temperatures_)

        def scores(rows: np.ndarray) -> np.ndarray:
            return weighted_sum((own.scores(rows) for own in parts), blend.weights_, blend.temperatures_)

        return Small(self.features, small, scores, "; ".join(own.kept for own in parts)), None


WAYS_TO_SHRINK: dict[str | None, type[SmallFits]] = {"weights": FewerWeights, "rows": FewerRows, "parts": FewerParts}
