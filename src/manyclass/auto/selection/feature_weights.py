"""Weighing features before the search: embeddings beside other columns, and ready counts by TF-IDF.

A linear model tries each choice on held-out rows.
"""

import contextlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix
from manyclass.core.folds import Folds
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.validation import as_scipy
from manyclass.features.embeddings.encoders import Embedded
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.text.counts import CountWeights, are_counts
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search, SearchSpace, Split
from manyclass.models.base import Learner
from manyclass.models.family import DataProfile
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.linear.svm import LinearSVM
from manyclass.solvers.linear.problem import Design
from manyclass.utils.threads import OutOfTime, partway, until

_MAX_STEPS = 4
_C_OF_UNIT_ROWS = 1.5
_BUDGET_FRACTION = 0.3


def _scale(matrix: Matrix, factors: np.ndarray) -> Matrix:
    """Multiply the columns by `factors` in place, and return the matrix."""
    if sp.issparse(matrix):
        matrix.data *= factors[matrix.indices]
    else:
        matrix *= factors
    return matrix


@dataclass(frozen=True, eq=False)
class _Weights(SearchSpace):
    """The search space of the embeddings' weight. C falls as the rows lengthen, so that only the balance changes."""

    probe: Learner
    is_embedded: np.ndarray
    squares: tuple[float, float]  # of a usual row's other features, and of its embeddings at weight 1

    def factors(self, weight: float) -> np.ndarray:
        return np.where(self.is_embedded, weight, 1).astype(np.float32)

    def score_all(
        self, splits: list[Split], settings: list[Params], starts: object
    ) -> list[tuple[list[OutOfFoldScores], Any]]:
        weight, dataset = settings[0]["weight"], self.dataset
        design = Design(_scale(dataset.design.matrix.copy(), self.factors(weight)))
        C = _C_OF_UNIT_ROWS / (self.squares[0] + weight**2 * self.squares[1]) / min(dataset.weights.max(), 1)
        return self.probe.search_space(replace(dataset, design=design)).score_all(splits, [{"C": C}], None)

    def explore(self, search: Search, hint: Params | None) -> None:
        """Double the weight from where both parts are equally long, and halve it if that brought nothing."""
        (first,), _ = search.attempt(self, [self.default_params])
        for factor in (2, 0.5):
            last = first
            for _ in range(_MAX_STEPS):
                (trial,), _ = search.attempt(self, [{"weight": last.params["weight"] * factor}])
                if not search.gains_on(trial, [first, last]):
                    break
                last = trial
            if last is not first:
                break


def _part_of_budget(deadline: float) -> contextlib.AbstractContextManager[None]:
    return until(partway(deadline, _BUDGET_FRACTION))


def tune_embedding_weight(
    features: TableFeatures,
    matrix: Matrix,
    dataset: Dataset,
    folds: Folds,
    probe: Learner,
    metric: str,
    deadline: float,
    notes: list[str],
) -> Dataset:
    """Choose the embeddings' weight, apply it to `features` and `matrix` in place, and add a line to `notes`."""
    is_embedded = np.concatenate([np.full(own.width, isinstance(own, Embedded)) for own in features.encoders_])
    if is_embedded.all() or not is_embedded.any() or not folds.numbers:
        return dataset
    others = sp.csr_array(matrix[:: 1 + matrix.shape[0] // 2000][:, ~is_embedded])
    squares = float(others.power(2).sum()) / others.shape[0] or 1.0, len(features.embedded)
    level = {"weight": 2.0 ** round(np.log2(squares[0] / squares[1]) / 2)}
    dataset = dataset.linear(1)
    scorer = probe.search_space(dataset, calibrated=True).scorer
    space = _Weights("embeddings", dataset, scorer, level, probe, is_embedded, squares)
    search = Search.bounded(folds, dataset.weights, metric, dataset.target.n_classes)
    with contextlib.suppress(OutOfTime), _part_of_budget(deadline):
        space.explore(search, None)
    if not search.trials:
        notes.append("The budget left no time to choose the weight of the embeddings.")
        return _weighted(features, {own.name: level["weight"] for own in features.embedded}, matrix, dataset)
    weight = search.best(trials := search.trials_of(space)).params["weight"]
    curve = "; ".join(f"{abs(trial.score(metric)):.3f} at {trial.params['weight']:g}" for trial in trials)
    notes.append(f"Gave the embeddings the weight {weight:g} beside the other features: {metric} {curve}.")
    return _weighted(features, {own.name: weight for own in features.embedded}, matrix, dataset)


def with_embedding_scales(old: TableEncoder, features: TableFeatures, matrix: Matrix, dataset: Dataset) -> Dataset:
    """As `tune_embedding_weight`, but giving the embeddings the scales that they have in `old`."""
    scales = {own.name: own.scale for own in old.embedded}
    weights = {own.name: scales.get(own.name, own.scale) / own.scale for own in features.embedded}
    return (
        _weighted(features, weights, matrix, dataset.linear(1))
        if 0 < len(weights) < len(features.encoders_)
        else dataset
    )


def _weighted(features: TableFeatures, weights: dict[str, float], matrix: Matrix, dataset: Dataset) -> Dataset:
    """Multiply each column's embeddings by its weight, in `features` and `matrix` too."""
    factors = np.ones(features.width, np.float32)
    for encoder, block in features.blocks:
        if isinstance(encoder, Embedded):
            factors[block] = weights[encoder.name]
            encoder.scale *= weights[encoder.name]
    for own in {id(own): own for own in (matrix, dataset.design.matrix)}.values():
        _scale(own, factors)
    return replace(dataset, design=Design(dataset.design.matrix))


def with_tf_idf(dataset: Dataset) -> tuple[Dataset, CountWeights]:
    matrix = (weights := CountWeights()).fit_weighted(dataset.design.matrix, dataset.weights)
    return replace(dataset, design=Design(as_scipy(matrix))), weights


def with_best_counts(
    dataset: Dataset, folds: Folds, metric: str, deadline: float, notes: list[str]
) -> tuple[Dataset, CountWeights | None]:
    """The dataset under TF-IDF, if it holds counts and that scores better, with those weights and a line in `notes`."""
    if not (dataset.design.is_sparse and folds.numbers and are_counts(dataset.design.matrix)):
        return dataset, None
    weighted, weights = with_tf_idf(dataset)
    search = Search.bounded(folds, dataset.weights, metric, dataset.target.n_classes)
    probe = LabelTree("cv") if DataProfile(dataset, has_text=True).needs_label_tree else LinearSVM(C="cv")
    try:
        with _part_of_budget(deadline):
            for own in (dataset, weighted):
                space = probe.search_space(own, calibrated=True)
                search.attempt(space, [space.default_params])
    except OutOfTime:
        return dataset, None
    unweighted, other = search.trials
    if search.best([unweighted, other]) is unweighted:
        return dataset, None
    scores = " against ".join(f"{abs(trial.score(metric)):.3f}" for trial in (other, unweighted))
    notes.append(f"Weighed the counts by TF-IDF, which gave a first model the held-out {metric} {scores}.")
    return weighted, weights
