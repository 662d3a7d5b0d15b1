"""The averaged multi-class perceptron."""

import copy
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.folded_rows import FoldedRows, folded_rows
from manyclass.compute.lanes import aligned_zeros
from manyclass.compute.rows import squared_norms
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.validation import feature_matrix, sample_weights
from manyclass.features.polynomial import expanded
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models import stream
from manyclass.models.base import calibrated_outcomes
from manyclass.models.family import Family
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.linear.model import PerceptronModel
from manyclass.models.out_of_core.in_blocks import PartsFit, PartsSource
from manyclass.solvers.linear.online import perceptron
from manyclass.utils import progress
from manyclass.utils.parts import DiskParts
from manyclass.utils.threads import slices

_CONSTANT_FRACTION = 0.2  # the size of the intercept's feature, against a row's length
_ROWS_A_CALL = 4096


@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(LinearClassifier, PerceptronModel):
    """Learns from its mistakes, a row at a time, on dense or sparse rows.

    A row whose class is not clearly ahead is added to that class's weights, and taken from those of its best rival. The
    step for the t-th row seen is its weight over `sqrt(1 + decay t)`. Scores are not probabilities.

    Dense columns should have similar scales. They are centred on the first batch.

    Parameters
    ----------
    max_iter : passes over the rows in `fit`. A pass without a mistake is the last.
    margin : a lead under `margin` times the row's step and squared length is a mistake too. 0 gives the classic rule.
    decay : how fast the step falls; 0 keeps it constant.
    average : whether to predict with the mean of the weights after every row seen, or with the last weights.
    shuffle : whether `fit` takes the rows in a new random order for each pass. `partial_fit` never does.
    degree, fit_intercept, class_weight, random_state : as for `LogisticRegression`.
    n_jobs : has no effect, since each step depends on the last.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in scikit-learn.

    Examples
    --------
    >>> model = Perceptron().partial_fit([[1, 0], [0, 1]], ["a", "b"]).partial_fit([[-2, -2]] * 3, ["c"] * 3)
    >>> model.predict([[-3, -3]]).tolist()
    ['c']
    """

    max_iter: int = 10
    margin: float = 0.25
    decay: float = 1e-05
    average: bool = True
    shuffle: bool = True
    degree: int = 1
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "margin": [Interval(Real, 0, None, closed="left")],
        "decay": [Interval(Real, 0, None, closed="left")],
        "average": ["boolean"],
        "shuffle": ["boolean"],
    }
    _searchable = ()
    family = Family(is_automatic=False, is_linear=True, takes_tensors=True, weight_bytes=32, is_sequential=True)

    def partial_fit(self, X: Input, y: Input, classes: Input = None, sample_weight: ArrayLike | None = None) -> Self:
        """Makes one pass over some rows, in order, and returns the model. New classes may come at any time.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`.
        classes : labels to know from now on, though these rows may lack them.
        """
        self.check_params()
        is_first = not hasattr(self, "classes_")
        matrix = expanded(feature_matrix(self, X, reset=is_first), self.degree)
        weights = sample_weights(sample_weight, matrix.shape[0])
        target, row_weights = stream.batch_target(y, weights, self.class_weight)
        known = stream.joined_classes(getattr(self, "classes_", None), target.classes, classes)
        if is_first:
            self._start(matrix, weights, known)
        places = stream.places_in(known, self.classes_)
        self._weights, self._lags = (stream.widened(part, places, len(known)) for part in (self._weights, self._lags))
        self.classes_, self._is_trained = known, stream.widened(self._is_trained[None], places, len(known), False)[0]
        self._learn(matrix, stream.places_in(known, target.classes)[target.codes], row_weights, passes=1, random=None)
        return self

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self.train(dataset, dataset.weights, dataset.classes, dataset.present[dataset.target.codes])

    def train(self, dataset: Dataset, weights: np.ndarray, classes: np.ndarray, codes: np.ndarray) -> None:
        """Fit from zero weights to the dataset's rows, whose labels are `classes[codes]`."""
        self._start(dataset.design.matrix, weights, classes)
        random = np.random.default_rng(dataset.seed) if self.shuffle else None
        self._learn(dataset.design.matrix, codes, weights, self.max_iter, random)
        self.n_features_in_ = dataset.n_inputs

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def fit(split: Split, params: Params, start: None) -> tuple[np.ndarray, None]:
            model = copy.copy(self)
            model.train(dataset, split.weights, dataset.target.classes, dataset.target.codes)
            return model.term_scores(dataset.design.matrix[split.rows]), None

        return CPath(self.schema.tag, dataset, partial(calibrated_outcomes, dataset), {}, fit)

    def _start(self, matrix: Matrix, weights: np.ndarray, classes: np.ndarray) -> None:
        """Zero the weights, and take the centre and the intercept's scale from these rows."""
        self._centre, self._constant = stream.first_centre(matrix, weights, self.fit_intercept), 0.0
        if self.fit_intercept:
            members = np.flatnonzero(weights)
            sample = stream.batch_of(matrix[members[:: 1 + len(members) // 1000]], self._centre, 0.0)
            norms = squared_norms(sample.rows, len(sample.features))
            self._constant = _CONSTANT_FRACTION * float(np.sqrt(np.median(norms))) or 1.0
        self._weights, self._lags = np.zeros((2, matrix.shape[1] + 1, len(classes)), np.float32)
        self.classes_, self._is_trained, self._clock = classes, np.zeros(len(classes), bool), 0

    def _learn(
        self, matrix: Matrix, codes: np.ndarray, sizes: np.ndarray, passes: int, random: np.random.Generator | None
    ) -> int:
        """Make up to `passes` over the rows, and return the number of mistakes in the last."""
        batch = stream.batch_of(matrix, self._centre, self._constant)
        members = np.flatnonzero(sizes)
        self._is_trained[codes[members]] = True
        barred = stream.barred_lanes(len(self.classes_))
        barred[: len(self.classes_)][~self._is_trained] = ABSENT_CLASS_SCORE
        if self._clock:
            folded = FoldedRows(batch.rows, len(batch.features))
            weights, lags = batch.gather(self._weights), batch.gather(self._lags)
        else:  # weights that start at zero stay sums of rows, so they can be folded
            folded = folded_rows(batch.rows, len(batch.features))
            weights, lags = aligned_zeros(2, folded.n_features, len(barred))
        margins = self.margin * squared_norms(folded.rows, folded.n_features)
        state = perceptron.State(weights, lags, barred, margins, aligned_zeros(len(barred)), float(self.decay))
        for number in range(passes):
            order = random.permutation(members) if random else members
            mistakes = 0
            self.n_iter_ = number + 1
            for block in slices(len(order), _ROWS_A_CALL):
                piece = order[block]
                mistakes += perceptron.learn(folded.rows, piece, codes, sizes, state, self._clock)
                self._clock += len(piece)
            if not mistakes:
                break
        batch.scatter(folded.unfold(weights, len(self.classes_)), self._weights)
        batch.scatter(folded.unfold(lags, len(self.classes_)), self._lags)
        return mistakes

    def fit_parts(self, source: PartsSource, sample: Dataset) -> PartsFit:
        blocks, codes, factors = source.blocks(sample.design).parts, source.codes, source.factors
        assert isinstance(blocks, DiskParts)
        self._start(sample.design.matrix, sample.weights, source.classes.classes)

        def fit(without_held: bool) -> None:
            random = np.random.default_rng(sample.seed)
            self._weights[:], self._lags[:], self._clock, self.n_features_in_ = 0, 0, 0, len(self._weights) - 1
            for number in range(1, self.max_iter + 1):
                progress.report(f"Fitting on all rows, pass {number}")
                mistakes = 0
                for block in blocks.at(random.permutation(len(blocks))):
                    sizes = block.weights * factors[block.codes] * ~(block.held & without_held)
                    mistakes += self._learn(block.matrix, codes[block.codes], sizes, 1, random)
                self.n_iter_ = number
                if not mistakes:
                    break

        return fit
