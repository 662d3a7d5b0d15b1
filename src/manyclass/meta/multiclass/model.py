"""Fitted reductions: binary classifiers that each give a row a margin, and the way from those back to classes."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from manyclass.calibration.pairs import METHODS, coupled, min_margins, pair_count, votes
from manyclass.calibration.sigmoids import PairSigmoids
from manyclass.calibration.special import expit, log_expit
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.core.model import Input, available_if
from manyclass.core.rows import row_blocks
from manyclass.format.schema import Array, Field, Nested, Schema, Serializable, Value
from manyclass.models.kernel.model import KernelMachines
from manyclass.models.linear.model import LinearEstimators
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel, Finish, JoinedEstimators
from manyclass.utils.arrays import class_scores
from manyclass.utils.threads import run_all

_SURE = 20.0  # a logit past which probabilities have too few digits left


class SeparateEstimators(Serializable):
    """Separately fitted binary classifiers of any kind. One that has probabilities gives their logit as its margin."""

    schema = Schema("separate-machines", 1, {"estimators": Nested(ClassifierModel, many=True)})
    columns: list[np.ndarray] | None = None  # of a precomputed kernel: the rows that each was fitted to

    def __init__(self, estimators: list[Any], columns: list[np.ndarray] | None) -> None:
        self.estimators, self.columns = estimators, columns

    def margins(self, X: Input, finish: Finish = np.asarray) -> np.ndarray:
        numbers = range(len(self.estimators))
        blocks = (run_all(partial(self.margins_of, X=rows), numbers) for rows in row_blocks(X, len(numbers)))
        return np.concatenate([finish(np.array(found, np.float64).T) for found in blocks])

    def margins_of(self, number: int, X: Input) -> np.ndarray:
        """One estimator's margin for each row: its logit, its decision function, or else its label as -1 or 1."""
        estimator = self.estimators[number]
        if self.columns is not None:
            X = (X.iloc if hasattr(X, "iloc") else X if is_sparse(X) else np.asarray(X))[:, self.columns[number]]
        has_margins = hasattr(estimator, "decision_function")
        if not hasattr(estimator, "predict_proba"):
            return np.ravel(estimator.decision_function(X)) if has_margins else 2.0 * np.ravel(estimator.predict(X)) - 1
        logs = np.log(np.asarray(estimator.predict_proba(X), np.float64).clip(1e-300))
        logits = logs[:, 1] - logs[:, 0]
        if has_margins and (np.abs(logits) > _SURE).any():  # rounding must not make a tie of -1000 and -2000
            sizes = np.abs(np.ravel(estimator.decision_function(X))).clip(_SURE)
            return np.where(np.abs(logits) > _SURE, np.sign(logits) * sizes, logits)
        return logits.clip(-_SURE, _SURE)

    def is_consistent(self) -> bool:
        return all(len(estimator.classes_) == 2 for estimator in self.estimators)


_FIELDS: dict[str, Field] = {
    **CLASSIFIER_FIELDS,
    "n_features_in_": Value(int, size="features", optional=True),
    "_machines": Nested((KernelMachines, LinearEstimators, SeparateEstimators), attribute="binary_estimators_"),
}


class ReductionModel(ClassifierModel):
    """A classifier made of binary ones. A subclass says how many there are, and decodes their margins."""

    applied_params: ClassVar[tuple[str, ...]] = ("estimator",)
    estimator: Any
    binary_estimators_: JoinedEstimators | SeparateEstimators

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        """A score for each trained class."""
        raise NotImplementedError

    def _n_problems(self) -> int:
        raise NotImplementedError

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return self.binary_estimators_.margins(matrix, self._decoded)

    def decision_function(self, X: Input) -> np.ndarray:
        """A score for each row of `X` and each class; for two classes, that of the second against the first."""
        return self._decision(X, self.trained_scores)

    @property
    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def is_consistent(self) -> bool:
        fitted = self.binary_estimators_
        if isinstance(fitted, SeparateEstimators):
            return len(fitted.estimators) == self._n_problems() > 0
        return len(fitted.intercept) == self._n_problems() > 0 and fitted.width == self.n_features_in_


class OneVsAllModel(ReductionModel):
    """The fitted half of `OneVsAll`."""

    schema = Schema("one-vs-all", 1, _FIELDS)

    def _n_problems(self) -> int:
        return len(self.present_) if len(self.present_) != 2 else 1

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        return class_scores(margins)

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: Input) -> np.ndarray:
        """For each row of `X`, each class's own probability, divided by their sum. The estimator must have some."""

        def proba(margins: np.ndarray) -> np.ndarray:
            # In logs, since every classifier may say no. The last term breaks ties among probabilities that round to 1.
            logits = margins if margins.shape[1] > 1 else margins * [-1, 1]
            return softmax(log_expit(logits) + 1e-12 * np.log1p(logits.clip(0)))

        return self._output(X, lambda rows: self.binary_estimators_.margins(rows, proba), 0.0)


class OneVsOneModel(ReductionModel):
    """The fitted half of `OneVsOne`."""

    schema = Schema(
        "one-vs-one",
        1,
        {**_FIELDS, "_sigmoids": Nested(PairSigmoids, nullable=True, attribute="sigmoids_"), "_method": Value(str)},
    )
    applied_params = ("estimator", "combine")
    has_pairs_ = True
    combine: str
    sigmoids_: PairSigmoids | None
    _method: str

    def pair_margins(self, matrix: Matrix, finish: Finish) -> np.ndarray:
        return self.binary_estimators_.margins(matrix, finish)

    def _n_problems(self) -> int:
        return pair_count(len(self.present_))

    def _probabilities(self, margins: np.ndarray) -> np.ndarray:
        return coupled(expit(margins) if self.sigmoids_ is None else self.sigmoids_.chances(margins), self._method)

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        return min_margins(margins) if self._method == "votes" else np.log(self._probabilities(margins) + 1e-300)

    def decision_function(self, X: Input) -> np.ndarray:
        """For each row of `X`, the classes' votes or log-probabilities; for two, the second's margin or log-odds."""

        def scores(rows: Matrix) -> np.ndarray:
            if self._method != "votes":
                return self.trained_scores(rows)
            if len(self.present_) > 2:
                return self.binary_estimators_.margins(rows, votes)
            return self.binary_estimators_.margins(rows) * [0.5, -0.5]

        return self._decision(X, scores)

    @available_if(lambda self: getattr(self, "_method", self.combine) != "votes")
    def predict_proba(self, X: Input) -> np.ndarray:
        """For each row of `X`, the classes' probabilities, from those of the pairs. With "votes" there are none."""
        return self._output(X, lambda rows: self.binary_estimators_.margins(rows, self._probabilities), 0.0)

    def is_consistent(self) -> bool:
        has_sigmoids = self.sigmoids_ is None or len(self.sigmoids_.slopes) == self._n_problems()
        return super().is_consistent() and has_sigmoids and self._method in ("votes", *METHODS)


class OutputCodesModel(ReductionModel):
    """The fitted half of `OutputCodes`."""

    schema = Schema(
        "output-codes", 1, {**_FIELDS, "_book": Array(("int8",), ("trained", "machines"), attribute="book_")}
    )

    applied_params = ("estimator", "decoding")
    decoding: str
    book_: np.ndarray

    def _n_problems(self) -> int:
        return self.book_.shape[1]

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        def summed(loss: Callable[..., np.ndarray]) -> np.ndarray:
            left_out = loss(0.0) * (self.book_ == 0).sum(axis=1)
            return loss(margins) @ (self.book_ > 0).T + loss(-margins) @ (self.book_ < 0).T + left_out

        losses = summed(lambda m: np.logaddexp(0, -m) if self._has_probabilities else np.maximum(1 - m, 0))
        if self.decoding == "loss":
            return -losses
        return -summed(lambda m: (1 - np.sign(m)) / 2) - 0.25 * losses / (losses + self.book_.shape[1])
