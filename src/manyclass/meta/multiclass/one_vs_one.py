"""One binary classifier for each pair of classes."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils import _safe_indexing
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from manyclass.calibration.coupling import METHODS, coupled
from manyclass.calibration.pairs import least_margins, pair_count, pairs_of, votes
from manyclass.calibration.sigmoids import PairSigmoids, own_pairs
from manyclass.core.targets.multiclass import Target
from manyclass.format.schema import Nested, Schema, Value
from manyclass.meta.any_rows import keys_of
from manyclass.meta.multiclass.base import REDUCTION_FIELDS, Reduction
from manyclass.meta.multiclass.fitting import Problems
from manyclass.model_selection.dataset import group_codes
from manyclass.models.kernel.trainer import check_pairs
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.threads import pieces

_BLOCK_CELLS = 2**23


class OneVsOne(Reduction):
    """Fits a copy of any scikit-learn classifier to the rows of each pair of classes.

    Parameters
    ----------
    estimator : the classifier, which may be a pipeline. `KernelSVM` fits all pairs in one solve.
    combine : "votes", where summed margins settle ties and there are no probabilities; "sum", of the pairs'
        probabilities; or their coupling by "hastie_tibshirani" or "wu_lin_weng". For those, a classifier that has
        only margins gets a sigmoid for each pair, from five more fits with rows held out.
    class_weight, n_jobs, random_state : as for `OneVsAll`.

    Attributes
    ----------
    classes_ : the labels.
    estimators_ : for the pairs (0, 1), (0, 2) ... (1, 2) ..., with the label 1 for the first class of each.

    Examples
    --------
    >>> from manyclass import LinearSVM
    >>> model = OneVsOne(LinearSVM(), combine="wu_lin_weng").fit([[0], [1], [10], [11], [20], [21]], list("aabbcc"))
    >>> model.predict_proba([[19]]).argmax().item()
    2
    """

    schema = Schema(
        "one-vs-one", 1, {**REDUCTION_FIELDS, "_sigmoids": Nested(PairSigmoids, nullable=True), "_method": Value(str)}
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Reduction._parameter_constraints,
        "combine": [StrOptions({"votes", *METHODS})],
    }
    _sigmoids: PairSigmoids | None

    def __init__(
        self,
        estimator: Any,
        *,
        combine: str = "votes",
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.combine = combine
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _plan(self, X: Any, target: Target, weights: np.ndarray, classes: np.ndarray, present: np.ndarray) -> Plan:
        check_pairs(target.n_classes, len(weights), "OneVsAll or OutputCodes", bytes_a_pair=2000)
        return Plan(pairs=pairs_of(target.n_classes))

    def _machine_count(self) -> int:
        return pair_count(len(self._present))

    def _fit_machines(self, problems: Problems) -> None:
        self._method, self._sigmoids = self.combine, None
        if self.combine == "votes" or self._has_probabilities:
            super()._fit_machines(problems)
        else:
            self._fit_with_sigmoids(problems)

    def _fit_with_sigmoids(self, problems: Problems) -> None:
        """Each row keeps only the held-out margins of its own class's pairs."""
        X, target, weights = problems.X, problems.target, problems.weights
        folds = target.folds(weights, keys_of(X), group_codes(problems.groups, len(weights)), problems.seed)
        fits = problems.fitted([*(folds.fit_weights(fold, weights) for fold in folds.numbers), weights])
        margins = np.zeros((len(weights), target.n_classes - 1))
        step = max(1, _BLOCK_CELLS // len(problems))
        for fold in folds.numbers:
            machines, held_out = next(fits), folds.held_out(fold)
            for rows in (held_out[start : start + step] for start in pieces(len(held_out), step)):
                own = own_pairs(target.codes[rows], target.n_classes)
                margins[rows] = np.take_along_axis(machines.margins(_safe_indexing(X, rows)), own, axis=1)
        self._machines = next(fits)
        weights = np.where(folds.of_row >= 0, weights, 0)
        self._sigmoids = PairSigmoids.fitted(margins, target.codes, weights, target.n_classes)

    def _probabilities(self, margins: np.ndarray) -> np.ndarray:
        return coupled(expit(margins) if self._sigmoids is None else self._sigmoids.chances(margins), self._method)

    def _decoded(self, margins: np.ndarray) -> np.ndarray:
        return least_margins(margins) if self._method == "votes" else np.log(self._probabilities(margins) + 1e-300)

    def decision_function(self, X: Any) -> np.ndarray:
        """For each row of `X`, the classes' votes or log-probabilities; for two, the second's margin or log-odds."""

        def scores(rows: Any) -> np.ndarray:
            if self._method != "votes":
                return self._trained_scores(rows)
            if len(self._present) > 2:
                return self._machines.margins(rows, votes)
            return self._machines.margins(rows) * [0.5, -0.5]

        return self._decision(X, scores)

    @available_if(lambda self: getattr(self, "_method", self.combine) != "votes")
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row of `X`, the classes' probabilities, from those of the pairs. With "votes" there are none."""
        return self._output(X, lambda rows: self._machines.margins(rows, self._probabilities), 0.0)

    def is_consistent(self) -> bool:
        has_sigmoids = self._sigmoids is None or len(self._sigmoids.slopes) == self._machine_count()
        return super().is_consistent() and has_sigmoids and self._method in ("votes", *METHODS)
