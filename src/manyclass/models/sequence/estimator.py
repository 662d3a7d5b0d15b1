"""A classifier for rows that come in sequences."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.estimator import COUNT, CV, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.model_selection.c_path import CPath, usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import Classifier, calibrated_outcomes, warn_if_short
from manyclass.models.family import DataProfile, Family
from manyclass.models.kernel.model import MAX_DEGREE
from manyclass.models.linear.base import FOLD_SLACK
from manyclass.models.sequence.emissions import KernelFeatures, LinearFeatures
from manyclass.models.sequence.model import SequenceModel, log_marginals
from manyclass.solvers.linear.problem import Design
from manyclass.solvers.sequence import crf, max_margin, structured_perceptron
from manyclass.solvers.sequence.problem import ChainProblem, ChainSolution
from manyclass.solvers.stopping import Stopping
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import using_threads

# Each method's solver, and its usual `tol` and `max_iter`.
_METHODS: dict[str, tuple[Callable[..., ChainSolution], float, int]] = {
    "crf": (crf.solve, 1e-3, 1000),
    "max_margin": (max_margin.solve, 1e-2, 10_000),
    "perceptron": (structured_perceptron.solve, 1.0, 20),
}
_USUAL_C, _USUAL_KERNEL_C = 10.0, 3.0  # the first for rows of unit length


@dataclass(frozen=True, eq=False, kw_only=True)
class _ChainPath(CPath):
    """A search for C on fixed features."""

    features: LinearFeatures | KernelFeatures  # which the last fit reuses


@dataclass(eq=False, repr=False)
class SequenceClassifier(Classifier, SequenceModel):
    """Labels each row of a sequence with the help of its neighbours' labels, as in the letters of a word.

        minimise  0.5 |W|^2 + 0.5 |T|^2 + C sum_sequences loss,   score(labels) = sum_t W[y_t] x_t + T[y_(t-1), y_t]

    `fit` and the methods that predict take `sequences`, which says where each sequence starts and ends.

    Parameters
    ----------
    C : weight of the loss, or "cv" to choose it on held-out sequences. CRFsuite's `c2` is `1 / (2 C)`.
    method : "crf", the log-likelihood; "max_margin", with a margin of the number of wrong rows; or "perceptron",
        which is averaged and has no C. Only a CRF's marginals are fitted as probabilities.
    kernel : "linear"; "poly", `(1 + gamma x . z)^degree` on centred rows, which gives all products of features up to
        that degree; or "rbf". By default "poly" if there is a `degree` above 1.
    degree : by default 3 for "poly".
    gamma : by default 1 over the rows' mean squared distance from their centre.
    landmarks : how many rows span the kernel's features. By default all, up to 5,000; fewer past 20,000 rows.
    fit_intercept : adds a constant feature to a linear model, which is penalised like the others.
    tol, max_iter : by default 1e-3 and 1,000 for a CRF; 0.01 and 10,000 for max-margin; 20 passes of the perceptron.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_, C_, n_iter_, cv_curve_ : as for `LinearSVM`.
    transitions_ : T, for the classes that had weight.

    Examples
    --------
    >>> model = SequenceClassifier(10).fit([[1], [0], [-1], [0]], ["q", "u", "t", "h"], sequences=[1, 1, 2, 2])
    >>> model.predict([[-1], [0], [1], [0]], sequences=["a", "a", "b", "b"]).tolist()
    ['t', 'h', 'q', 'u']
    """

    C: float | str = 1.0
    _: KW_ONLY
    method: str = "crf"
    kernel: str | None = None
    degree: int | None = None
    gamma: float | None = None
    landmarks: int | None = None
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    tol: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE, CV],
        "method": [StrOptions(set(_METHODS))],
        "kernel": [StrOptions({"linear", "poly", "rbf"}), None],
        "degree": [Interval(Integral, 1, MAX_DEGREE, closed="both"), None],
        "gamma": [POSITIVE, None],
        "landmarks": [COUNT, None],
        "fit_intercept": ["boolean"],
        "tol": [POSITIVE, None],
        "max_iter": [COUNT, None],
    }
    _searchable = ("C",)
    family = Family(candidates=({"C": "cv"}, {"C": "cv", "kernel": "poly"}))

    def fit(
        self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None, sequences: Input = None
    ) -> Self:
        """Fits the model, and returns it.

        Parameters
        ----------
        X, y : the rows, dense or sparse, and the label of each.
        sample_weight : a weight for each row. A sequence has the mean of its rows', and a row of weight zero is a gap
            in it.
        groups : a name for each row. With `C="cv"`, rows that share one are held out together, as is each sequence.
        sequences : a name for each row, equal along a sequence, whose rows must be consecutive. Without it, each row
            stands alone.
        """
        self.check_params()
        matrix = self.validate(X, reset=True)
        target, weights = self._labelled(y, sample_weight, matrix.shape[0])
        with using_threads(self.n_jobs):
            self.tune_and_fit(self._dataset(matrix, SequenceTarget.of(target, sequences), weights), groups)
        return self

    def suits(self, data: DataProfile) -> bool:
        return self._kernel == "linear" or not data.dataset.design.is_sparse

    def check_params(self) -> None:
        super().check_params()
        if (self.degree or 1) > 1 and self._kernel != "poly":
            raise InputError(f'degree has no meaning for kernel="{self.kernel}". It is for "poly".')

    @property
    def _kernel(self) -> str:
        return self.kernel or ("poly" if (self.degree or 1) > 1 else "linear")

    def _features(self, dataset: Dataset) -> LinearFeatures | KernelFeatures:
        if self._kernel == "linear":
            return LinearFeatures(dataset, self.fit_intercept)
        return KernelFeatures(dataset, self._kernel, self.gamma, self.degree or 3, self.landmarks)

    def _stopping(self, slack: float = 1) -> Stopping:
        _, tol, max_iter = _METHODS[self.method]
        return Stopping(slack * (self.tol or tol), self.max_iter or max_iter)

    def _solve(
        self, design: Design, dataset: Dataset, weights: np.ndarray, C: float, start: object = None, slack: float = 1
    ) -> ChainSolution:
        """Fit the chain to the rows with weight. A sequence costs C times its rows' mean weight."""
        rows, target = np.flatnonzero(weights), dataset.target
        starts = target.starts(rows)
        C = 1 if self.method == "perceptron" else C
        costs = C * np.add.reduceat(weights[rows], starts[:-1]) / np.diff(starts)
        self._check_memory(design, target.n_classes, len(costs))
        problem = ChainProblem(design, rows, target.codes[rows].astype(np.int64), starts, costs, target.n_classes)
        return _METHODS[self.method][0](problem, self._stopping(slack), dataset.seed, start)

    def _check_memory(self, design: Design, n_classes: int, n_sequences: int) -> None:
        needed, remedy = 100 * (design.n_rows + design.n_features + n_classes) * n_classes, "Use fewer of them."
        if self.method == "max_margin":  # each sequence has a dual for every transition
            needed += 4 * n_sequences * n_classes**2
            remedy = 'Use fewer classes or features, or method="crf".'
        what = f"A chain of {n_classes:,} classes and {design.n_features:,} features, on {n_sequences:,} sequences,"
        check_memory(needed, what, remedy)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        features = self._features(dataset)

        def fit(split: Split, params: Params, start: ChainSolution | None) -> tuple[np.ndarray, ChainSolution]:
            solution = self._solve(features.design, dataset, split.weights, params["C"], start, FOLD_SLACK)
            emissions = features.design.matrix[split.rows] @ solution.weights
            return log_marginals(emissions, solution.transitions, dataset.target.starts(split.rows)), solution

        usual = usual_C(_USUAL_C, dataset) if self._kernel == "linear" else _USUAL_KERNEL_C
        name = f"{self._kernel} {self.method.replace('_', '-')} chain"
        default = {"C": usual if self.C == "cv" else float(self.C)}
        scorer = partial(calibrated_outcomes, dataset)
        is_searched = self.C == "cv" and self.method != "perceptron"
        is_lifted = self._kernel != "linear"
        return _ChainPath(name, dataset, scorer, default, fit, is_searched, is_lifted=is_lifted, features=features)

    def _fit_space(self, space: SearchSpace, params: Params) -> None:
        assert isinstance(space, _ChainPath)
        dataset, self.C_, stopping = space.dataset, float(params["C"]), self._stopping()
        solution = self._solve(space.features.design, dataset, dataset.weights, self.C_)
        warn_if_short(type(self).__name__, stopping.relative_error(solution.certificate), stopping.tol)
        self._emissions, self.n_iter_ = space.features.emissions(solution.weights), solution.passes
        self.transitions_ = np.ascontiguousarray(solution.transitions)
        self._keep_classes(dataset)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._fit_space(self.search_space(dataset), params)

    def score(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, sequences: Input = None) -> float:
        """The fraction of rows that get their label. `X`, `y`, `sample_weight` and `sequences` are as for `fit`."""
        from sklearn.metrics import accuracy_score  # slow to import

        return float(accuracy_score(y, self.predict(X, sequences), sample_weight=sample_weight))
