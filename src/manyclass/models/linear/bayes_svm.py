"""A linear SVM blended with naive Bayes, as one set of weights."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from manyclass.compute.scores import linear_scores
from manyclass.compute.sparse import transposed_product
from manyclass.core.dask.collections import is_dask
from manyclass.core.estimator import CV, Constraints
from manyclass.core.model import Input
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Search, SearchSpace, Split, Trial
from manyclass.models.family import DataProfile, Family
from manyclass.models.linear.model import BayesSVMModel
from manyclass.models.linear.svm import LinearSVM
from manyclass.solvers.linear.problem import Design
from manyclass.utils.errors import InputError
from manyclass.utils.tensors import on_host
from manyclass.utils.threads import slices

_SMOOTHING = 0.12  # of an average entry
_FACTORS = (0.003, 0.01, 0.02, 0.04, 0.07, 0.12, 0.2, 0.35, 0.6, 1.0)
_MANY_ROWS = 2000
_BLOCK_CELLS = 2**16  # which stay in the cache
_USUAL = 4  # place among those


@dataclass(eq=False, repr=False, kw_only=True)
class BayesSVM(BayesSVMModel, LinearSVM):
    """`LinearSVM` plus a multiple of multinomial naive Bayes (after Wang and Manning 2012), for texts and counts.

    The SVM learns what parts the classes, and naive Bayes the rare words that the SVM had no need of. Their sum is one
    linear model, as small and quick as either. Naive Bayes skips any column that has a negative value.
    On text it gains about half a point of accuracy and a tenth of the log-loss over the SVM, for no further fit.

    Parameters
    ----------
    bayes_weight : the factor on naive Bayes' log-likelihoods, or "cv" to choose it on held-out rows.
    C, multi_class, loss, positive_weight, degree, fit_intercept : as for `LinearSVM`.
    class_weight, tol, max_iter, device, n_jobs, random_state : likewise.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in scikit-learn.
    C_, bayes_weight_ : the values that were used.
    cv_curve_ : with "cv", a row of (C, bayes_weight, held-out accuracy) for each setting tried.

    Examples
    --------
    >>> BayesSVM().fit([[2, 0, 0], [0, 3, 1], [0, 0, 2]], ["a", "b", "c"]).predict([[0, 1, 0]]).tolist()
    ['b']
    """

    bayes_weight: float | str = _FACTORS[_USUAL]

    _parameter_constraints: ClassVar[Constraints] = {"bayes_weight": [Interval(Real, 0, None, closed="left"), CV]}
    _searchable = ("C", "bayes_weight")
    family = Family(
        candidates=({"C": "cv", "bayes_weight": "cv"},),
        n_fits=3,
        is_linear=True,
        shrinks_by="weights",
    )

    def suits(self, data: DataProfile) -> bool:
        return data.has_text and super().suits(data)

    def supersedes(self, data: DataProfile) -> list[str]:
        """The plain SVM is among its settings. On many rows of n-grams alone, softmax has not been seen to beat it."""
        is_plain = not data.has_plain_columns and _rows_of(data.dataset.design).data.min(initial=0) >= 0
        return ["linear-svm", "logistic"][: 1 + (is_plain and data.dataset.n_distinct >= _MANY_ROWS)]

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        path, is_mixed = super().search_space(dataset, calibrated), self.bayes_weight == "cv"
        default = path.default_params | {"bayes_weight": _FACTORS[_USUAL] if is_mixed else float(self.bayes_weight)}
        assert isinstance(path, CPath)
        return _BayesPath(
            path.name, dataset, path.scorer, default, path.fit, path.is_searched, searches_weight=is_mixed
        )

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        C, self.bayes_weight_ = float(params["C"]), float(params["bayes_weight"])
        solution = self.solve(dataset, dataset.weights, C)
        if self.bayes_weight_:
            _Likelihoods.of(dataset, dataset.weights).add_to(solution.weights, self.bayes_weight_)
        self.keep_solution(solution, C, dataset)

    def fit(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None) -> Self:
        """Fits the model, and returns it. The arguments are as for `LinearSVM`, but the rows must be in memory."""
        if is_dask(X):
            raise InputError("BayesSVM cannot be trained on a cluster. Use LinearSVM.")
        return super().fit(X, y, sample_weight, groups)

    def fit_label_sets(self, dataset: Dataset, weights: np.ndarray, start: object, slack: float) -> None:
        """It has no way to fit all labels at once."""


class _Likelihoods(NamedTuple):
    """Feature j's log-likelihood in class k, less its mean over the classes: `bumps[j, k] - means[j] + floors[k]`.

    A feature that no row has, or that may be negative, is not `used`, and has none.
    """

    bumps: np.ndarray
    means: np.ndarray
    floors: np.ndarray
    used: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, weights: np.ndarray) -> "_Likelihoods":
        matrix, members = _rows_of(dataset.design), dataset.target.members.multiply(weights[:, None]).tocsr()
        members.eliminate_zeros()
        counts = transposed_product(matrix, members)
        if matrix.data.min(initial=0) < 0:
            is_weighed = np.repeat(weights > 0, np.diff(matrix.indptr))
            counts[matrix.indices[is_weighed & (matrix.data < 0)]] = 0
        averaging = np.full(counts.shape[1], 1 / counts.shape[1], counts.dtype)
        used = np.sign(counts @ averaging)
        totals = members.T @ (matrix @ used).astype(np.float64)
        mean_entry = totals.sum() / (weights @ np.diff(matrix.indptr) or 1)
        alpha = _SMOOTHING * min(weights[weights > 0].mean(), 1) * mean_entry or 1
        for block in slices(len(counts), _BLOCK_CELLS // counts.shape[1]):
            np.log(counts[block] * float(1 / alpha) + 1, out=counts[block])  # `log1p` is seldom vectorised
        floors = -np.log(totals + alpha * (np.count_nonzero(used) or 1))
        return cls(counts, counts @ averaging, (floors - floors.mean()).astype(counts.dtype), used)

    def add_to(self, weights: np.ndarray, factor: float) -> None:
        """Add `factor` times the log-likelihoods to an SVM's weights, which have one column for two classes."""
        for block in slices(len(weights), _BLOCK_CELLS // len(self.floors)):
            own = (self.bumps[block] + self.floors - self.means[block, None]) * (factor * self.used[block, None])
            weights[block] += np.diff(own) if weights.shape[1] == 1 else own

    def scores(self, rows: sp.csr_array) -> np.ndarray:
        return linear_scores(rows, self.bumps, 0 * self.floors) + (
            np.outer(rows @ self.used, self.floors) - (rows @ self.means)[:, None]
        )


def _rows_of(design: Design) -> sp.csr_array:
    return sp.csr_array(on_host(design.matrix))


@dataclass(frozen=True, eq=False, kw_only=True)
class _BayesPath(CPath):
    """Walks along C for the SVM alone, and then tries the factor on naive Bayes, which takes no further fit."""

    searches_weight: bool

    def _bayes_scores(self, split: Split) -> np.ndarray:
        scores = _Likelihoods.of(self.dataset, split.weights).scores(_rows_of(self.dataset.design)[split.rows])
        return scores.astype(np.float32)

    def score(self, split: Split, settings: list[Params], start: object) -> tuple[list[OutOfFoldScores], object]:
        (held_out,), start = super().score(split, settings, start)
        if factor := settings[0]["bayes_weight"]:
            held_out = replace(held_out, scores=held_out.scores + np.float32(factor) * self._bayes_scores(split))
        return [held_out], start

    def params_at(self, C: float) -> Params:
        return {"C": C, "bayes_weight": 0.0 if self.searches_weight else self.default_params["bayes_weight"]}

    def explore(self, search: Search, hint: Params | None) -> None:
        if self.is_searched or not self.searches_weight:
            super().explore(search, hint)
        else:
            search.attempt(self, [self.params_at(self.default_params["C"])])
        if not self.searches_weight:
            return
        plain, bayes = search.best(search.trials_of(self)), np.concatenate(list(map(self._bayes_scores, search.splits)))

        def attempt(place: int) -> Trial:
            held_out = replace(plain.held_out, scores=plain.held_out.scores + np.float32(_FACTORS[place]) * bayes)
            params = plain.params | {"bayes_weight": _FACTORS[place]}
            search.record([trial := Trial(self, params, held_out, self.scorer(held_out), plain.seconds)])
            return trial

        first = attempt(_USUAL)
        for places in (range(_USUAL + 1, len(_FACTORS)), reversed(range(_USUAL))):
            best = first
            for trial in map(attempt, places):
                if trial.loss >= best.loss:
                    break
                best = trial
            if best is not first:
                break
