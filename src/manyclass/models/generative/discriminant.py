"""Gaussian discriminant analysis: linear with one covariance, quadratic with one for each class."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.gaussians import Gaussians, log_densities
from manyclass.core.estimator import CV, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.family import DataProfile, Family, Size, Work
from manyclass.models.generative.base import PRIORS, Generative, log_priors
from manyclass.models.generative.model import DiscriminantModel, compress_log_joint
from manyclass.solvers.gaussians import fit_gaussians
from manyclass.utils.arrays import as_copies
from manyclass.utils.errors import counted, listed, warn
from manyclass.utils.memory import check_memory

_MAX_COVARIANCE_CELLS = 2e6
_SHRINKAGES = (1, 0.9, 0.7, 0.5, 0.3, 0.1, 0.03, 0.01, 0.001, 0)


@dataclass(eq=False, repr=False)
class GaussianDiscriminant(Generative, DiscriminantModel):
    """Each class is a Gaussian, fitted by maximum likelihood. Sparse rows are taken as the dense ones they stand for.

    A covariance that is singular is given a billionth of each column's variance, so there is always a result.

    Parameters
    ----------
    covariance : "shared" among the classes, which makes the model linear, or "per_class". A class of one row borrows
        the shared one.
    shrinkage : from 0 to 1, or "cv". A covariance S of d columns becomes `(1 - shrinkage) S + shrinkage tr(S)/d I`.
    priors : the classes' probabilities: a list in the order of `classes_`, a dict by label, or "uniform". None takes
        their fractions of the rows.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_, means_, priors_ : as in scikit-learn; and with a shared covariance, `coef_` and `intercept_`.
    shrinkage_ : the shrinkage that was used.
    cv_curve_ : with "cv", a row of (shrinkage, held-out accuracy) for each value tried.

    Examples
    --------
    >>> GaussianDiscriminant().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[3]]).tolist()
    ['b']
    """

    covariance: str = "shared"
    _: KW_ONLY
    shrinkage: float | str | None = 0.0
    priors: Input = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "covariance": [StrOptions({"shared", "per_class"})],
        "shrinkage": [Interval(Real, 0, 1, closed="both"), CV, None],
        "priors": PRIORS,
    }
    _searchable = ("shrinkage",)
    family = Family(candidates=tuple({"covariance": own, "shrinkage": "cv"} for own in ("shared", "per_class")))

    def suits(self, data: DataProfile) -> bool:
        count = 1 if self.covariance == "shared" else data.n_classes
        return not data.has_text and count * data.dataset.design.n_features**2 <= _MAX_COVARIANCE_CELLS

    def forecast(self, params: Params, size: Size) -> Work:
        count = 1 if self.covariance == "shared" else size.n_classes
        a_row = 100 + count * (30 + size.entries**2 / 30)
        return Work(size.n_rows * a_row * 3 + count * size.entries**3, a_row)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def scores(split: Split, settings: list[Params]) -> Iterator[np.ndarray]:
            fits = self._fits(dataset, split.weights, [params["shrinkage"] for params in settings])
            priors = self._priors(dataset, split.weights)
            return (compress_log_joint(log_densities(fit, dataset.design.matrix[split.rows]) + priors) for fit in fits)

        width, n_classes = dataset.design.n_features, dataset.target.n_classes
        count, others = (1, "") if self.covariance == "shared" else (n_classes, 'covariance="shared", ')
        check_memory(
            8 * width * (width * (3 * count + 5) + 6 * n_classes),
            f"Fitting {counted(count, 'covariance')} of {width:,} features",
            f"Use {others}NaiveBayes or LogisticRegression.",
        )
        self._priors(dataset, dataset.weights)  # a mistake in them is named before any work
        values = _SHRINKAGES if self.shrinkage == "cv" else [self.shrinkage or 0]
        settings = [{"shrinkage": value} for value in values]
        space = self._grid(dataset, settings[len(settings) // 2], settings, scores)
        return replace(space, name=f"{space.name} ({self.covariance})")

    def _fits(self, dataset: Dataset, weights: np.ndarray, shrinkages: list[float]) -> Iterator[Gaussians]:
        target, is_shared = dataset.target, self.covariance == "shared"
        return fit_gaussians(dataset.design.matrix, target.codes, weights, target.n_classes, is_shared, shrinkages)

    def _priors(self, dataset: Dataset, weights: np.ndarray) -> np.ndarray:
        return log_priors(self.priors, dataset.classes, dataset.present, dataset.target.class_weights(weights))

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.shrinkage_, self.log_priors_ = float(params["shrinkage"]), self._priors(dataset, dataset.weights)
        (fit,) = self._fits(dataset, dataset.weights, [self.shrinkage_])
        self._centre, self._means, self._factors, self._offsets = fit
        counts = np.bincount(dataset.target.codes, as_copies(dataset.weights))
        small = dataset.target.classes[counts <= dataset.design.n_features]
        if self.covariance == "per_class" and not self.shrinkage_ and len(small):
            warn(
                f"The covariance of {counted(len(small), 'class')} is singular, for lack of more rows than columns: "
                f'{listed(small)}. Set shrinkage, or covariance="shared".'
            )

    @property
    def means_(self) -> np.ndarray:
        return self.widen((self._means + self._centre).T, np.nan).T

    @property
    def priors_(self) -> np.ndarray:
        return self.widen(np.exp(self.log_priors_)[None], 0.0)[0]

    @property
    def coef_(self) -> np.ndarray:
        if len(self._factors) > 1:
            raise AttributeError('coef_ and intercept_ exist only with covariance="shared".')
        return self._linear(self._factors[0], 0.0).T

    @property
    def intercept_(self) -> np.ndarray:
        return self._linear((self._offsets + self.log_priors_)[None], ABSENT_CLASS_SCORE)[0] - self.coef_ @ self._centre
