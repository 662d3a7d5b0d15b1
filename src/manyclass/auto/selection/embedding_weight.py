"""How much say embeddings get beside n-grams and other columns: a linear model tries weights on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.folds import Folds
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.features.embeddings.encoders import Embedded
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search, SearchSpace, Split
from manyclass.solvers.linear.problem import Design

_MAX_STEPS = 4
_C_OF_UNIT_ROWS = 1.5


def _scale(matrix: Any, factors: np.ndarray) -> Any:
    """In place."""
    if sp.issparse(matrix):
        matrix.data *= factors[matrix.indices]
    else:
        matrix *= factors
    return matrix


@dataclass(frozen=True, eq=False)
class _Weights(SearchSpace):
    """C falls as the rows lengthen, so that only the balance changes."""

    probe: Any
    is_embedded: np.ndarray
    squares: tuple[float, float]  # of a usual row's other features, and of its embeddings at weight 1

    def factors(self, weight: float) -> np.ndarray:
        return np.where(self.is_embedded, weight, 1).astype(np.float32)

    def score_all(
        self, splits: list[Split], settings: list[Params], starts: Any
    ) -> list[tuple[list[OutOfFoldScores], Any]]:
        weight, dataset = settings[0]["weight"], self.dataset
        design = Design(_scale(dataset.design.matrix.copy(), self.factors(weight)))
        C = _C_OF_UNIT_ROWS / (self.squares[0] + weight**2 * self.squares[1]) / min(dataset.weights.max(), 1)
        return self.probe.search_space(replace(dataset, design=design)).score_all(splits, [{"C": C}], None)

    def explore(self, search: Search, hint: Params | None) -> None:
        """By doubling from where both parts are equally long, and by halving if that brought nothing."""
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


def tune_embedding_weight(
    features: TableFeatures, matrix: Any, dataset: Dataset, folds: Folds, probe: Any, metric: str, notes: list[str]
) -> Dataset:
    """The `features` and their `matrix` take the chosen weight in place, and `notes` tell of it."""
    is_embedded = np.concatenate([np.full(own.width, isinstance(own, Embedded)) for own in features.encoders_])
    if is_embedded.all() or not is_embedded.any() or not folds.numbers:
        return dataset
    others = sp.csr_array(matrix[:: 1 + matrix.shape[0] // 2000][:, ~is_embedded])
    squares = float(others.power(2).sum()) / others.shape[0] or 1.0, len(features.embedded)
    level = {"weight": 2.0 ** round(np.log2(squares[0] / squares[1]) / 2)}
    dataset = dataset.linear(1)
    space = _Weights(
        "embeddings", dataset, probe.search_space(dataset, calibrated=True).scorer, level, probe, is_embedded, squares
    )
    space.explore(search := Search.bounded(folds, dataset.weights, metric, dataset.target.n_classes), None)
    weight = search.best(trials := search.trials_of(space)).params["weight"]
    curve = "; ".join(f"{abs(trial.merit(metric)):.3f} at {trial.params['weight']:g}" for trial in trials)
    notes.append(f"Gave the embeddings the weight {weight:g} beside the other features: {metric} {curve}.")
    for encoder in features.embedded:
        encoder.scale *= weight
    for own in {id(own): own for own in (matrix, dataset.design.matrix)}.values():
        _scale(own, space.factors(weight))
    return replace(dataset, design=Design(dataset.design.matrix))
