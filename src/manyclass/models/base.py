"""The base of every model family: its one `fit`, and all that the rest of the package asks of it."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from manyclass.calibration.temperature import TemperatureScaling
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import CLASS_WEIGHT, ClassWeight, Constraints, Estimator, Seed
from manyclass.core.model import Input
from manyclass.core.outcomes import Outcomes, OutOfFoldScores
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import sample_weights, seed_from
from manyclass.features.tabular.raw import RawColumns
from manyclass.model_selection.c_path import CPath, PathFit, usual_C
from manyclass.model_selection.dataset import AnyTarget, Dataset
from manyclass.model_selection.search import GridScores, GridSpace, Params, SearchSpace, tune
from manyclass.models.binary import BinaryProblems
from manyclass.models.family import DataProfile, Family, Size, Work
from manyclass.models.model import ClassifierModel, JoinedEstimators
from manyclass.models.out_of_core.in_blocks import PartsFit, PartsSource
from manyclass.utils.devices import using_device
from manyclass.utils.threads import using_threads


def calibrated_outcomes(dataset: Dataset, held_out: OutOfFoldScores) -> Outcomes:
    """How the held-out rows fare, once a temperature is fitted to their scores."""
    rows, scores = held_out.rows, held_out.scores
    scaling = TemperatureScaling.fitted(scores, dataset.target.codes[rows], dataset.weights[rows])
    return dataset.target.outcomes(rows, scaling.probabilities(scores), dataset.weights)


def warn_if_short(who: str, error: float, tol: float) -> None:
    """Warn if a solver stopped with a relative `error` above `tol`."""
    if not error <= tol:
        reached = (
            f"at a relative error of {error:.1e}" if np.isfinite(error) else "before it could bound its relative error"
        )
        warnings.warn(
            f"{who} stopped {reached}, short of tol={tol:g}. Lower C, scale the features, or raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=8,
        )


class Learner(Estimator):
    """An estimator that is fitted to a `Dataset`, with the parameters that a search over its `SearchSpace` chose.

    A subclass needs `_labelled`, `search_space` and `fit_dataset`. The other members have defaults.
    """

    family: ClassVar[Family] = Family()
    _searchable: ClassVar[tuple[str, ...]] = ()  # the parameters that take "cv"
    random_state: Seed

    def __init_subclass__(cls, **options: object) -> None:
        """Add the constraints of its bases to a subclass's own."""
        super().__init_subclass__(**options)
        stated = (vars(base).get("_parameter_constraints", {}) for base in reversed(cls.__mro__))
        cls._parameter_constraints = {name: rule for own in stated for name, rule in own.items()}

    def fit(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None) -> Self:
        """Fits the model, and returns it.

        Parameters
        ----------
        X : the rows.
        y : the label of each row, or for a regression its number.
        sample_weight : a weight for each row, of zero or more. By default all are 1.
        groups : a name for each row. Where a parameter is "cv", rows that share one are held out together.
        """
        self.check_params()
        matrix = self.validate(X, reset=True)
        target, weights = self._labelled(y, sample_weight, matrix.shape[0])
        with using_threads(self.n_jobs), using_device(self.device):
            self.tune_and_fit(self._dataset(matrix, target, weights), groups)
        return self

    def _labelled(self, y: Input, sample_weight: ArrayLike | None, n_rows: int) -> tuple[AnyTarget, np.ndarray]:
        """The validated target, and each row's weight times that of its class."""
        raise NotImplementedError

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        """The parameters to try, and how to score a fold with them: `calibrated`, or as the model itself predicts."""
        raise NotImplementedError

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        """Fit to validated rows, with one choice from the search space."""
        raise NotImplementedError

    def tune_and_fit(self, dataset: Dataset, groups: Input) -> None:
        """Choose any parameter that is "cv" on held-out rows, and fit."""
        self._forget("cv_curve_")
        params = (space := self.search_space(dataset)).default_params
        if any(getattr(self, name) == "cv" for name in self._searchable):
            params, self.cv_curve_ = tune(space, groups, self.cv_metric())
        self._fit_space(space, params)

    def _fit_space(self, space: SearchSpace, params: Params) -> None:
        """As `fit_dataset`, for a subclass whose search space holds work that the fit can use."""
        self.fit_dataset(params, space.dataset)

    def cv_metric(self) -> str:
        """The metric by which "cv" chooses."""
        return "accuracy"

    @property
    def linear_degree(self) -> int | None:
        """The degree of the polynomial features that its dataset must have, if it is linear in those."""
        return None

    def _dataset(self, matrix: Matrix, target: AnyTarget, weights: np.ndarray) -> Dataset:
        return Dataset.of(matrix, target, weights, seed_from(self.random_state), self.linear_degree)

    def _grid(self, dataset: Dataset, default: Params, grid: list[Params], scores: GridScores) -> SearchSpace:
        return GridSpace(self.schema.tag, dataset, partial(calibrated_outcomes, dataset), default, grid, scores)

    def _c_path(self, dataset: Dataset, fit: PathFit, C: float | str) -> SearchSpace:
        """The search space of a squared-hinge model whose only parameter is `C`, which may be "cv"."""
        default = {"C": usual_C(1.0, dataset) if C == "cv" else float(C)}
        return CPath(self.schema.tag, dataset, partial(calibrated_outcomes, dataset), default, fit, C == "cv")

    def suits(self, data: DataProfile) -> bool:
        """Whether the automatic choice should try it. On text, a linear model is about as accurate and far faster."""
        return not data.has_text

    def supersedes(self, data: DataProfile) -> list[str]:
        """The tags of the families that the automatic choice need not try beside it."""
        return []

    def forecast(self, params: Params, size: Size) -> Work:
        """The work of a fit with these parameters. By default it is that of a linear model."""
        products = size.entries * max(size.n_classes, 16) / 16
        return Work(size.n_rows * (1000 + 30 * products), products)

    def fit_notes(self) -> list[str]:
        """What a user should know of its fit, in sentences."""
        return []

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Learner, ClassifierModel):
    """A `Learner` of one class a row. Most subclasses leave `fit_dataset` as it is, and write `_train`."""

    _parameter_constraints: ClassVar[Constraints] = {"class_weight": CLASS_WEIGHT}
    class_weight: ClassWeight

    def _labelled(self, y: Input, sample_weight: ArrayLike | None, n_rows: int) -> tuple[Target, np.ndarray]:
        weights, target = sample_weights(sample_weight, n_rows), Target.from_labels(y, n_rows)
        target.refuse_ids()
        return target, target.row_weights(weights, self.class_weight)

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._train(params, dataset)
        self._keep_classes(dataset)

    def _train(self, params: Params, dataset: Dataset) -> None:
        """Set the fitted state, other than the classes."""
        raise NotImplementedError

    def _keep_classes(self, dataset: Dataset) -> None:
        self.classes_, self.present_ = dataset.classes, dataset.present.astype(np.int64)
        if getattr(self, "table_", None) is None:
            self.n_features_in_ = dataset.n_inputs

    # Faster ways than the general ones, for a family whose `Family` says that it has them.

    def fit_binary(self, problems: BinaryProblems, weightings: list[np.ndarray]) -> Iterator[JoinedEstimators] | None:
        """Fit all the binary problems as one model, for each set of row weights; or return None if it cannot."""
        return None

    def fit_label_sets(self, dataset: Dataset, weights: np.ndarray, start: Any, slack: float) -> tuple[Any, Any] | None:  # noqa: ANN401
        """Fit all labels as one model, with a warm start of its own type for the next fit; or return None."""
        return None

    def fit_parts(self, source: PartsSource, sample: Dataset) -> PartsFit:
        """A function that fits it to rows that lie on a disk or a cluster. Its parameters were chosen on `sample`."""
        raise NotImplementedError

    # Explanations. By default they come from changes in its scores.

    def linear_weights(self) -> Matrix | None:
        """Weights that explain its scores, (n_features, n_classes), if it has any."""
        return None

    def additive_scores(self, matrix: Matrix) -> np.ndarray:
        """Scores, (n_samples, n_classes), to which each feature adds its evidence, as far as the model allows."""
        return self.class_scores(matrix)

    def lead_contributions(self, matrix: Matrix, contests: np.ndarray) -> sp.csr_array | None:
        """What each column adds to the lead of a row's first class in `contests` over its second, if it can tell."""
        return None

    def nearest_examples(self, matrix: Matrix, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The numbers, trained classes and distances of each row's nearest training rows, if it keeps any."""
        return None

    def decision_paths(self, matrix: Matrix, columns: RawColumns | None) -> list[list[str]] | None:
        """The conditions that lead to each row's prediction, if it is a tree."""
        return None

    def column_gains(self) -> np.ndarray | None:
        """What the splits on each column gained in training, if it is made of trees."""
        return None
