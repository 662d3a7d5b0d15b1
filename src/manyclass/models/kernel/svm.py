"""The support vector machine with a kernel."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils import Tags, check_array
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.calibration.pairs import pairs_of
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import COUNT, CV, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy
from manyclass.model_selection.c_path import on_grid
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, tune
from manyclass.models.base import Classifier, calibrated_outcomes
from manyclass.models.binary import BinaryProblems
from manyclass.models.family import DataProfile, Family, Size, Work
from manyclass.models.kernel.model import KERNELS, MAX_DEGREE, KernelMachines, KernelSVMModel
from manyclass.models.kernel.trainer import GAMMA_MARKS, KernelTrainer, KernelWalk, check_pairs
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils.devices import DEVICE
from manyclass.utils.errors import InputError, counted
from manyclass.utils.memory import check_memory

_MAX_CLASSES = 500  # for its pairs
_MAX_LABEL_KERNELS = 1e9  # labels times rows squared


@dataclass(eq=False, repr=False)
class KernelSVM(Classifier, KernelSVMModel):
    """A support vector machine with a kernel, on dense or sparse rows.

        minimise  0.5 |f|^2 + C sum_i weight_i hinge(s_i),   s_i = f(x_i) + b,   f = sum_j coef_j K(., x_j)

    The intercept b is not penalised. Scores are not probabilities: `AutoClassifier("kernel-svm")` calibrates them.

    Scale the columns first. Kernel values are float32, so with overlapping classes and C above about 1e5 rounding blurs
    the margins, and the fit warns. "auto" uses landmarks above about 300,000 narrow rows or 160,000 rows of 800
    columns, or half as many for the forms other than one-vs-one. Time is then linear in the rows, and otherwise
    quadratic.

    Parameters
    ----------
    C : weight of the loss, or "cv" to choose it on held-out rows.
    kernel : "rbf" is `exp(-gamma |x - z|^2)`; "poly" is `(gamma x'z + coef0)^degree`; "linear" is `x'z`. With
        "precomputed", X holds the kernel values against the training rows.
    gamma : a number; "variance", for one over the columns' summed variances; "scale" or "auto", as in scikit-learn; or
        "cv". "variance" equals "scale" on centred columns, and does not change when one is shifted.
    degree, coef0 : for "poly".
    multi_class : "one_vs_one" fits a machine to each pair of classes, and counts votes; summed margins settle ties.
        "one_vs_all", "crammer_singer" and "weston_watkins" are as for `LinearSVM`, with the plain hinge.
    positive_weight : for one-vs-all, as for `LinearSVM`.
    landmarks : a number of rows, whose span f is confined to (the Nystrom method); None for the exact solver; or
        "auto", which takes up to 2,048 if that would need many minutes. With landmarks, one-vs-one and one-vs-all
        both mean one-vs-all with the squared hinge.
    tol : the relative duality gap at which to stop.
    max_iter : the most steps for one machine of the exact solver. None suits the number of rows.
    cache_size : megabytes of kernel values that each thread may keep.
    device : "cuda" or another of PyTorch's devices, on which dense rows are predicted.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_, support_, support_vectors_, n_support_, intercept_, n_iter_ : as for scikit-learn's `SVC`, but that the
        vectors of a class come in no set order. Copies of a row count as one, with their summed weight.
    dual_coef_ : for one-vs-one, as for `SVC`; otherwise a row for each class.
    C_, gamma_, landmarks_ : the values that were used.
    cv_curve_ : after a search, a row of (C, gamma if the kernel has one, held-out accuracy) for each setting tried.

    Examples
    --------
    >>> model = KernelSVM(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["even", "even", "odd", "odd"])
    >>> model.predict([[1, 0.9]]).tolist()
    ['even']
    """

    C: float | str = 1.0
    _: KW_ONLY
    kernel: str = "rbf"
    gamma: float | str = "variance"
    degree: int = 3
    coef0: float = 0.0
    multi_class: str = "one_vs_one"
    positive_weight: float | str = 1.0
    landmarks: int | str | None = "auto"
    tol: float = 0.001
    max_iter: int | None = None
    cache_size: float = 1000
    class_weight: ClassWeight = None
    device: object = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE, CV],
        "kernel": [StrOptions(set(KERNELS))],
        "gamma": [POSITIVE, StrOptions({"variance", "scale", "auto", "cv"})],
        "degree": [Interval(Integral, 1, MAX_DEGREE, closed="both")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "multi_class": [StrOptions({"one_vs_one", "one_vs_all", "crammer_singer", "weston_watkins"})],
        "positive_weight": [POSITIVE, StrOptions({"balanced"})],
        "landmarks": [COUNT, StrOptions({"auto"}), None],
        "tol": [POSITIVE],
        "max_iter": [COUNT, None],
        "cache_size": [POSITIVE],
        "device": DEVICE,
    }
    _searchable = ("C", "gamma")
    family = Family(
        candidates=({"C": "cv", "gamma": "cv"},),
        label_set_candidates=({"C": "cv"},),
        per_label_params={"gamma": "variance"},  # or each label would search its own, at each C
        kmer_params={"multi_class": "one_vs_all"},  # families of sequences are often too small for pairs
        chance=0.4,
        n_fits=12,
        joins_estimators=True,
        shrinks_by="rows",
    )

    def check_params(self) -> None:
        super().check_params()
        if self.positive_weight != 1 and self.multi_class != "one_vs_all":
            raise InputError(
                f'positive_weight has no meaning for multi_class="{self.multi_class}". It is for "one_vs_all".'
            )
        if self.kernel == "precomputed" and self.landmarks not in ("auto", None):
            raise InputError("landmarks has no meaning for a precomputed kernel. Leave it out.")

    def _plan(self, dataset: Dataset) -> Plan:
        n_classes, n_rows = dataset.target.n_classes, int(np.count_nonzero(dataset.weights))
        if self.multi_class == "one_vs_one":
            if isinstance(self.landmarks, Integral):
                return Plan()
            check_pairs(n_classes, n_rows, 'multi_class="one_vs_all", or LinearSVM')
            return Plan(pairs=pairs_of(n_classes) if n_classes > 2 else np.array([[1, 0]]))
        what = f"A kernel model of {n_classes:,} classes and {n_rows:,} rows"
        check_memory(32 * n_classes * (n_rows + n_classes), what, "Use KNeighbors, or fewer classes.")
        if self.multi_class != "one_vs_all":
            return Plan(shares_cost=self.multi_class == "crammer_singer")
        return Plan(signs=one_vs_all_signs(dataset.target.class_weights(dataset.weights), self.positive_weight))

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> KernelWalk:
        plan, trainer = self._plan(dataset), KernelTrainer(self, dataset)
        gamma = trainer.gamma(self.gamma)
        gamma = on_grid(gamma, GAMMA_MARKS) if self.gamma == "cv" else gamma
        if self.C == "cv":
            members = dataset.weights > 0
            length = np.average(trainer.problem.diagonal(trainer.spec(gamma).measure), weights=dataset.weights)
            C = on_grid(3 / (length if 0 < length < np.inf else 1) / min(dataset.weights[members].mean(), 1))
        else:
            C = float(self.C)
        params = {"C": C} | ({"gamma": gamma} if self.kernel in ("rbf", "poly") else {})
        scorer = partial(calibrated_outcomes, dataset)
        return KernelWalk(self.schema.tag, dataset, scorer, params, trainer, plan, is_calibrated=calibrated)

    def validate(self, X: Input, reset: bool = False) -> Matrix:
        if self.kernel == "precomputed":  # scikit-learn's contract names a bad value before a bad width
            check_array(X, accept_sparse="csr", input_name="X")
        return super().validate(X, reset)

    def suits(self, data: DataProfile) -> bool:
        is_slow = data.is_label_sets and data.n_classes * data.dataset.design.n_rows**2 > _MAX_LABEL_KERNELS
        return data.n_classes <= _MAX_CLASSES and data.may_interact and not is_slow

    def forecast(self, params: Params, size: Size) -> Work:
        a_value, n_pairs = 1 + size.entries / (10 if size.is_sparse else 100), size.n_classes**2 / 2
        a_row = size.n_rows * a_value + 300 * size.n_classes
        stiffness = max(params.get("C", 1) / 3, 1) ** 0.5  # the solver's steps rise with C
        return Work(stiffness * size.n_rows * a_row + 4000 * n_pairs, a_row / 3 + 5 * n_pairs)

    def _fit_space(self, space: SearchSpace, params: Params) -> None:
        assert isinstance(space, KernelWalk)
        dataset, trainer = space.dataset, space.trainer
        self.C_, self.landmarks_ = float(params["C"]), trainer.landmarks(dataset.weights, space.plan)
        (fits,) = trainer.solve(params.get("gamma", 1.0), space.plan, [dataset.weights], [self.C_], self.landmarks_)
        trainer.warn_if_unsure(fits, is_exact=not self.landmarks_)
        (expansion,) = fits.expansions
        if len(expansion.intercept) == 2:
            coef = sp.csr_array(expansion.coef @ sp.csr_array([[-1.0], [1.0]]))
            fits.expansions[0] = expansion._replace(coef=coef, intercept=np.diff(expansion.intercept))
        self.machines_, self.n_iter_ = trainer.machines(fits), expansion.steps
        self.has_pairs_ = len(space.plan.pairs) > 1 and not self.landmarks_
        self.vector_codes_ = dataset.target.codes[self.machines_.support].astype(np.int64)
        self._keep_classes(dataset)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._fit_space(self.search_space(dataset), params)

    def fit_binary(self, problems: BinaryProblems, weightings: list[np.ndarray]) -> Iterator[KernelMachines] | None:
        """Fit them all with one C and gamma, so that they share kernel values."""
        plan, is_plain = problems.plan, self.class_weight is None and self.positive_weight == 1
        if not is_plain or self.multi_class not in ("one_vs_one", "one_vs_all"):
            return None
        model = clone(self).set_params(multi_class="one_vs_one" if len(plan.pairs) else "one_vs_all")
        trainer = (space := model.search_space(problems.dataset(None))).trainer
        if trainer.landmarks(problems.weights, plan):
            return None
        params = tune(space, problems.groups, "accuracy")[0] if "cv" in (self.C, self.gamma) else space.default_params
        for fits in (solved := trainer.solve(params.get("gamma", 1.0), plan, weightings, [params["C"]], None)):
            trainer.warn_if_unsure(fits, is_exact=True)
        return map(trainer.machines, solved)

    def fit_notes(self) -> list[str]:
        return [f"Approximated the kernel from {counted(len(self.support_), 'landmark')}."] * bool(self.landmarks_)

    def nearest_examples(self, matrix: Matrix, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nearest support vectors, since it keeps no other rows."""
        distances, ids = self.machines_.nearest(matrix, count)
        return self.machines_.support[ids], self.vector_codes_[ids], distances

    @property
    def gamma_(self) -> float:
        return self.machines_.gamma

    @property
    def support_(self) -> np.ndarray:
        return self.machines_.support

    @property
    def n_support_(self) -> np.ndarray:
        return np.bincount(self.present_[self.vector_codes_], minlength=len(self.classes_))

    @property
    def support_vectors_(self) -> Matrix:
        if (vectors := self.machines_.vectors) is None:
            return np.zeros((0, 0))
        return as_scipy(vectors.matrix) if self.machines_.centre is None else vectors.matrix + self.machines_.centre

    @property
    def intercept_(self) -> np.ndarray:
        machines = self.machines_
        if machines.kind != "linear" or machines.centre is None or machines.vectors is None:
            return machines.intercept
        return machines.intercept - (machines.vectors.matrix @ machines.centre) @ as_scipy(machines.coef.matrix)

    @property
    def dual_coef_(self) -> np.ndarray:
        cells = as_scipy(self.machines_.coef.matrix).tocoo()
        if not self.has_pairs_:
            return cells.toarray().T
        first, second = pairs_of(len(self.present_))[cells.col].T
        table = np.zeros((len(self.present_) - 1, cells.shape[0]))
        table[np.where(self.vector_codes_[cells.row] == first, second - 1, first), cells.row] = cells.data
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def one_vs_all_signs(totals: np.ndarray, positive_weight: float | str) -> np.ndarray:
    """The signs, (n_machines, n_classes), for classes of these weights. Two need only the second's machine."""
    check_memory(9 * len(totals) ** 2, f"One-vs-all for {len(totals):,} classes", "Use OutputCodes, or fewer classes.")
    positives = (totals.sum() - totals) / totals if positive_weight == "balanced" else positive_weight
    signs = np.where(np.eye(len(totals), dtype=bool), positives, -1.0)
    return signs[1:] if len(totals) == 2 else signs
