"""One binary classifier for each pair of classes."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import StrOptions

from manyclass.calibration.pairs import METHODS, pairs_of
from manyclass.calibration.sigmoids import PairSigmoids, own_pairs
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.rows import take_rows
from manyclass.core.targets.multiclass import Target
from manyclass.meta.inner import keys_of
from manyclass.meta.multiclass.base import Reduction, fit_estimators
from manyclass.meta.multiclass.model import OneVsOneModel
from manyclass.model_selection.dataset import group_codes
from manyclass.models.binary import BinaryProblems
from manyclass.models.kernel.trainer import check_pairs
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**23


@dataclass(eq=False, repr=False)
class OneVsOne(Reduction, OneVsOneModel):
    """Fits a copy of any scikit-learn classifier to the rows of each pair of classes.

    With a kernel it is as accurate as one-vs-all, and faster on many rows. With a linear model on few columns it is far
    more accurate, since a line can separate two classes where it cannot separate one from all. On text, one-vs-all is
    as accurate and far faster.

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

    estimator: BaseEstimator
    _: KW_ONLY
    combine: str = "votes"
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {"combine": [StrOptions({"votes", *METHODS})]}

    def _plan(self, X: Input, target: Target, weights: np.ndarray, is_present: np.ndarray) -> Plan:
        check_pairs(target.n_classes, len(weights), "OneVsAll or OutputCodes", bytes_a_pair=2000)
        return Plan(pairs=pairs_of(target.n_classes))

    def _fit_problems(self, estimator: BaseEstimator, problems: BinaryProblems) -> None:
        self._method, self.sigmoids_ = self.combine, None
        if self.combine == "votes" or self._has_probabilities:
            super()._fit_problems(estimator, problems)
        else:
            self._fit_with_sigmoids(estimator, problems)

    def _fit_with_sigmoids(self, estimator: BaseEstimator, problems: BinaryProblems) -> None:
        """Fit the pairs, and a sigmoid for each on out-of-fold margins. A row keeps only its own class's pairs."""
        X, target, weights = problems.X, problems.target, problems.weights
        folds = target.folds(weights, keys_of(X), group_codes(problems.groups, len(weights)), problems.seed)
        weightings = [*(folds.fit_weights(fold, weights) for fold in folds.numbers), weights]
        fits = fit_estimators(estimator, problems, weightings)
        margins = np.zeros((len(weights), target.n_classes - 1))
        for fold in folds.numbers:
            fitted, held_out = next(fits), folds.held_out(fold)
            for rows in (held_out[block] for block in slices(len(held_out), _BLOCK_CELLS // len(problems))):
                own = own_pairs(target.codes[rows], target.n_classes)
                margins[rows] = np.take_along_axis(fitted.margins(take_rows(X, rows)), own, axis=1)
        self.binary_estimators_ = next(fits)
        weights = np.where(folds.of_row >= 0, weights, 0)
        self.sigmoids_ = PairSigmoids.fitted(margins, target.codes, weights, target.n_classes)

    def _class_weights(self, weights: Matrix) -> Matrix:
        pairs = pairs_of(len(self.present_))
        cells = np.tile(np.array([1, -1], np.float32), len(pairs)), (np.arange(len(pairs)).repeat(2), pairs.ravel())
        return weights @ sp.csr_array(cells)
