"""Error-correcting output codes."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import StrOptions

from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import COUNT, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import seed_from
from manyclass.meta.inner import keys_of
from manyclass.meta.multiclass import code_books
from manyclass.meta.multiclass.base import Reduction
from manyclass.meta.multiclass.model import OutputCodesModel
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.errors import InputError


@dataclass(eq=False, repr=False)
class OutputCodes(Reduction, OutputCodesModel):
    """Gives each class a code word, fits a copy of any scikit-learn classifier to each place in it, and predicts the
    class whose word is closest to their answers.

    Parameters
    ----------
    estimator : the classifier, which may be a pipeline. `KernelSVM` fits all columns in one solve.
    code : "exhaustive", with every split of up to 12 classes; random "dense"; random "sparse", which leaves half the
        classes out of each column; or a table with a row for each class, in sorted order, of 1, -1 and 0 for left out.
        A table of only 1 and 0 has those as its two sides. "auto" is exhaustive where that is no longer than dense.
    n_columns : of a random code. None means 10 log2(classes), or 15 log2(classes) if it is sparse.
    decoding : "loss" sums each answer's hinge loss, or its log-loss if the classifier has probabilities. "hamming"
        counts wrong signs, and leaves only ties to the loss.
    class_weight, n_jobs, random_state : as for `OneVsAll`.

    Attributes
    ----------
    classes_, code_book_, estimators_ : as for scikit-learn's `OutputCodeClassifier`.

    Examples
    --------
    >>> from manyclass import LinearSVM
    >>> OutputCodes(LinearSVM()).fit([[0, 0], [0, 3], [3, 0]], ["a", "b", "c"]).code_book_.shape
    (3, 3)
    """

    estimator: BaseEstimator
    _: KW_ONLY
    code: Input = "auto"
    n_columns: int | None = None
    decoding: str = "loss"
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "code": [StrOptions({"auto", "exhaustive", "dense", "sparse"}), "array-like"],
        "n_columns": [COUNT, None],
        "decoding": [StrOptions({"loss", "hamming"})],
    }

    def check_params(self) -> None:
        super().check_params()
        if self.n_columns is not None and (not isinstance(self.code, str) or self.code == "exhaustive"):
            raise InputError('n_columns has no meaning for this code. It is for "dense" and "sparse".')

    def _plan(self, X: Input, target: Target, weights: np.ndarray, is_present: np.ndarray) -> Plan:
        if not isinstance(self.code, str):
            self.book_ = code_books.given_book(self.code, is_present)
        else:
            # Words go to the classes in an order that follows from their rows, so that names do not matter.
            min_keys = np.full(target.n_classes, np.inf)
            np.minimum.at(min_keys, target.codes[weights > 0], keys_of(X)[weights > 0])
            self.book_ = self._made_book(target.n_classes)[min_keys.argsort(kind="stable").argsort()]
        return Plan(signs=self.book_.T.astype(np.float64))

    def _made_book(self, n_classes: int) -> np.ndarray:
        is_sparse = self.code == "sparse"
        length = self.n_columns or code_books.usual_length(n_classes, is_sparse)
        is_short = n_classes <= code_books.MAX_EXHAUSTIVE and 2 ** (n_classes - 1) - 1 <= length
        if self.code == "exhaustive" or (is_short and not is_sparse):
            return code_books.exhaustive(n_classes)
        return code_books.random_book(n_classes, length, is_sparse, seed_from(self.random_state))

    @property
    def code_book_(self) -> np.ndarray:
        return self.widen(self.book_.T, 0).T

    def _class_weights(self, weights: Matrix) -> Matrix:
        return weights @ self.book_.T.astype(np.float32)
