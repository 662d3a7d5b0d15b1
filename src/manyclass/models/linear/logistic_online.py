"""`LogisticRegression.partial_fit`: labels and classes in, `coef_` and `intercept_` out."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.lanes import aligned_zeros
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import SoftTarget, Target
from manyclass.core.validation import feature_matrix, sample_weights
from manyclass.features.polynomial import expanded
from manyclass.models import stream
from manyclass.models.linear.base import PenalisedLearner
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.linear.model import LogisticModel, SoftmaxStream
from manyclass.solvers.linear.online import online_softmax
from manyclass.solvers.linear.penalty import Penalty
from manyclass.utils.arrays import class_scores
from manyclass.utils.errors import InputError, listed
from manyclass.utils.threads import slices

_MIN_FACTOR = 0.01  # a weight without a penalty still needs a bound on its first steps
_TARGETS_A_CALL = 2**18


class NotOnline(InputError, AttributeError):
    """A bar to `partial_fit`. As an AttributeError it makes `hasattr` false, which is how scikit-learn asks."""


class OnlineLogistic(PenalisedLearner, LinearClassifier, LogisticModel):
    """The part of `LogisticRegression` that learns from a stream."""

    reference_class: object

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """One pass over these rows, in order. New classes may come at any time; `classes` can name them early, and
        names the columns of `targets`."""
        obstacles = {
            f"C={self.C!r}": self.C in ("cv", np.inf),
            "grouped=True": self.grouped,
            "penalty_cap": self.penalty_cap is not None,
            "loss_cap": self.loss_cap is not None,
        }
        if name := next((name for name, is_set in obstacles.items() if is_set), None):
            raise NotOnline(f"partial_fit cannot go with {name}, which needs all rows at once. Change it, or use fit.")
        return self._partial_fit

    def _partial_fit(
        self, X: Input, y: Input = None, classes: Input = None, sample_weight: Input = None, *, targets: Input = None
    ) -> Self:
        self.check_params()
        matrix = expanded(feature_matrix(self, X, reset=not hasattr(self, "classes_")), self.degree)
        weights = sample_weights(sample_weight, matrix.shape[0])
        refuse_both(y, targets)
        if targets is None:
            target, weights = stream.batch_target(y, weights, self.class_weight)
        else:
            names = SoftTarget.from_rows(targets, classes, weights, None)[0].classes
            class_weight = stream.batch_class_weight(self.class_weight, names)
            target, weights = SoftTarget.from_rows(targets, classes, weights, class_weight)
        self._learn_batch(matrix, target, weights, classes)
        return self

    def _learn_batch(self, matrix: Matrix, target: Target, weights: np.ndarray, classes: Input) -> None:
        """Make one pass over a batch. Nothing of the model changes until the batch has passed every check."""
        old_classes, n_terms, C = getattr(self, "classes_", None), matrix.shape[1], float(self.C)
        known = stream.joined_classes(old_classes, target.classes, classes)
        penalty = replace(self._penalty(n_terms), reference=self.reference_among(known))
        old_classes = known[:0] if old_classes is None else old_classes
        places = stream.places_in(known, old_classes)
        if not hasattr(self, "stream_"):
            centre = stream.first_centre(matrix, weights + 1e-300, self.fit_intercept)
            self.stream_ = SoftmaxStream(empty := np.zeros((n_terms + 1, 0), np.float32), empty, centre)
            if len(old_classes):
                self._resume(matrix, weights, penalty)
        state, learner = self.stream_, _Learner(self.stream_, penalty, C)
        learner.widen(places, len(known))

        batch = stream.batch_of(matrix, state.centre, float(self.fit_intercept))
        own = stream.places_in(known, target.classes)
        proba = target.proba if isinstance(target, SoftTarget) else sp.eye_array(len(own), format="csr")[target.codes]
        targets = proba @ sp.eye_array(len(known), format="csr")[own]
        learner.learn(batch, targets, self.label_smoothing, weights)
        if len(known) > len(old_classes):
            self.coef_ = _as_scores(learner.weights(np.arange(n_terms + 1))[:-1]).T
        learnt = _as_scores(learner.weights(batch.features))
        self.coef_.T[batch.features[:-1]] = learnt[:-1]
        self.intercept_ = learnt[-1].astype(np.float64) - (0 if state.centre is None else self.coef_ @ state.centre)
        self.classes_, self.C_, self.n_iter_ = known, C, 1

    def _resume(self, matrix: Matrix, weights: np.ndarray, penalty: Penalty) -> None:
        """Start a stream from the weights of `fit`. That kept no curvatures, so this batch stands for its rows."""
        state, learner = self.stream_, _Learner(self.stream_, penalty, float(self.C))
        point = class_scores(np.vstack([self.coef_.T, self.intercept_]))
        point[-1] = np.maximum(point[-1], point[-1][point[-1] > ABSENT_CLASS_SCORE].min())
        if (reference := self.reference_among(self.classes_)) is not None:
            point = point - point[:, [reference]]
        learner.widen(np.zeros(0, np.intp), point.shape[1])
        proba = softmax(class_scores(self.term_scores(matrix)))
        curvatures = proba * (1 - proba) * weights[:, None] * self.weight_seen_ / (weights.sum() or 1)
        centred = matrix if state.centre is None else as_dense(matrix) - state.centre
        squares = sp.csr_array(centred, copy=True).power(2) if sp.issparse(centred) else centred**2
        learner.resume(point, np.vstack([squares.T @ curvatures, curvatures.sum(axis=0)]))

    def reference_among(self, classes: np.ndarray) -> int | None:
        """The index of `reference_class`, if there is one."""
        if self.reference_class is None:
            return None
        if self.reference_class not in (names := classes.tolist()):
            raise InputError(
                f"reference_class is {self.reference_class!r}, which no row with weight has. "
                f"The classes are {listed(names)}, of type {type(names[0]).__name__}."
            )
        return int(names.index(self.reference_class))


def refuse_both(y: Input, targets: Input) -> None:
    """Raise if both are given, or if `y` has the shape of `targets`."""
    if y is not None and targets is not None:
        raise InputError("Both y and targets were given. Give one of them.")
    if y is not None and len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1:
        raise InputError(f"y should be a 1d array, but has shape {y.shape}. Pass one-hot rows or counts as targets=.")


def _as_scores(columns: np.ndarray) -> np.ndarray:
    return np.diff(columns) if columns.shape[1] == 2 else columns


class _Learner(NamedTuple):
    """Updates a stream's state in place, under one penalty."""

    state: SoftmaxStream
    penalty: Penalty
    C: float

    def widen(self, places: np.ndarray, n_classes: int) -> None:
        """Moves the known classes to `places`. The new ones start at the prior."""
        if n_classes > len(places):
            factors = np.ones(len(self.state.sums) - 1) if self.penalty.factors is None else self.penalty.factors
            prior = np.append(np.maximum(factors, _MIN_FACTOR) / self.C, 1)[:, None]
            self.state.sums = stream.widened(self.state.sums, places, n_classes)
            self.state.precisions = stream.widened(self.state.precisions, places, n_classes, prior)

    def resume(self, point: np.ndarray, evidence: np.ndarray) -> None:
        """Start at a batch fit's weights and intercepts. `evidence` is the curvature that its rows gave to each."""
        self.state.precisions += evidence
        if self.state.centre is not None:
            point[-1] += self.state.centre @ point[:-1]
        thresholds = self._thresholds(np.arange(len(point)))
        self.state.sums[:] = point * self.state.precisions + np.sign(point) * thresholds[:, None]

    def learn(self, batch: stream.StreamBatch, targets: Matrix, smoothing: float, costs: np.ndarray) -> None:
        """Take a step for each row. `targets` has a distribution for each."""
        n_classes, members = self.state.sums.shape[1], np.flatnonzero(costs)
        thresholds = self._thresholds(batch.features)
        barred = stream.barred_lanes(n_classes)
        reference = -1 if self.penalty.reference is None else self.penalty.reference
        sums, precisions = batch.gather(self.state.sums), batch.gather(self.state.precisions, padding=1)
        arrays = online_softmax.State(sums, precisions, thresholds, barred, reference, aligned_zeros(2, len(barred)))
        for block in slices(len(members), _TARGETS_A_CALL // len(barred)):
            in_lanes = aligned_zeros(len(order := members[block]), len(barred))
            in_lanes[:, :n_classes] = (1 - smoothing) * as_dense(targets[order])
            in_lanes[:, :n_classes] += smoothing / n_classes
            online_softmax.learn(batch.rows, order, in_lanes, costs, arrays)
        batch.scatter(sums, self.state.sums)
        batch.scatter(precisions, self.state.precisions)

    def weights(self, features: np.ndarray) -> np.ndarray:
        """The current weights of `features`, which end with the constant."""
        sums, thresholds = self.state.sums[features], self._thresholds(features)[:, None]
        return (sums - sums.clip(-thresholds, thresholds)) / self.state.precisions[features]

    def _thresholds(self, features: np.ndarray) -> np.ndarray:
        return np.append(self.penalty.thresholds(features[:-1], len(features) - 1) / self.C, 0).astype(np.float32)
