"""`LogisticRegression.partial_fit`: labels and classes in, `coef_` and `intercept_` out."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, softmax
from manyclass.compute.lanes import aligned_zeros
from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.targets.multiclass import SoftTarget, Target
from manyclass.models import stream
from manyclass.models.linear.base import penalty_of
from manyclass.models.linear.model import SoftmaxStream
from manyclass.solvers.linear.online import online_softmax
from manyclass.solvers.linear.penalty import Penalty
from manyclass.utils.arrays import class_scores
from manyclass.utils.errors import InputError
from manyclass.utils.threads import pieces


class NotOnline(InputError, AttributeError):
    """As an AttributeError it makes `hasattr(model, "partial_fit")` false, which is how scikit-learn asks."""


def check_online(model: Any) -> None:
    obstacles = {
        f"C={model.C!r}": model.C in ("cv", np.inf),
        "grouped=True": model.grouped,
        "penalty_cap": model.penalty_cap is not None,
        "loss_cap": model.loss_cap is not None,
    }
    for name, is_set in obstacles.items():
        if is_set:
            raise NotOnline(f"partial_fit cannot go with {name}, which needs all rows at once. Change it, or use fit.")


def learn_batch(model: Any, matrix: Matrix, target: Target, weights: np.ndarray, classes: Any) -> None:
    """Nothing of the model changes until the batch has passed every check."""
    old_classes, n_terms, C = getattr(model, "classes_", None), matrix.shape[1], float(model.C)
    known = stream.joined_classes(old_classes, target.classes, classes)
    penalty = replace(penalty_of(model, n_terms), reference=model.reference_among(known))
    old_classes = known[:0] if old_classes is None else old_classes
    places = stream.places_in(known, old_classes)
    if not hasattr(model, "stream_"):
        centre = stream.first_centre(matrix, weights + 1e-300, model.fit_intercept)
        model.stream_ = SoftmaxStream(empty := np.zeros((n_terms + 1, 0), np.float32), empty, centre)
        if len(old_classes):
            _resume(model, matrix, weights, penalty)
    state, learner = model.stream_, _Learner(model.stream_, penalty, C)
    learner.widen(places, len(known))

    batch = stream.batch_of(matrix, state.centre, float(model.fit_intercept))
    own = stream.places_in(known, target.classes)
    shares = target.shares if isinstance(target, SoftTarget) else sp.eye_array(len(own), format="csr")[target.codes]
    targets = shares @ sp.eye_array(len(known), format="csr")[own]
    learner.learn(batch, targets, model.label_smoothing, weights)
    if len(known) > len(old_classes):
        model.coef_ = _as_scores(learner.weights(np.arange(n_terms + 1))[:-1]).T
    learnt = _as_scores(learner.weights(batch.features))
    model.coef_.T[batch.features[:-1]] = learnt[:-1]
    model.intercept_ = learnt[-1].astype(np.float64) - (0 if state.centre is None else model.coef_ @ state.centre)
    model.classes_, model.C_, model.n_iter_ = known, C, 1


def _as_scores(columns: np.ndarray) -> np.ndarray:
    return np.diff(columns) if columns.shape[1] == 2 else columns


def _resume(model: Any, matrix: Matrix, weights: np.ndarray, penalty: Penalty) -> None:
    """The fit kept no curvatures, so this batch stands for its rows."""
    state, learner = model.stream_, _Learner(model.stream_, penalty, float(model.C))
    point = class_scores(np.vstack([model.coef_.T, model.intercept_]))
    point[-1] = np.maximum(point[-1], point[-1][point[-1] > ABSENT_CLASS_SCORE].min())
    if (reference := model.reference_among(model.classes_)) is not None:
        point = point - point[:, [reference]]
    learner.widen(np.zeros(0, np.intp), point.shape[1])
    shares = softmax(class_scores(model.term_scores(matrix)))
    curvatures = shares * (1 - shares) * weights[:, None] * model.weight_seen_ / (weights.sum() or 1)
    centred = matrix if state.centre is None else as_dense(matrix) - state.centre
    squares = sp.csr_array(centred, copy=True).power(2) if sp.issparse(centred) else centred**2
    learner.resume(point, np.vstack([squares.T @ curvatures, curvatures.sum(axis=0)]))


_MIN_FACTOR = 0.01  # a weight without a penalty still needs a bound on its first steps
_TARGETS_A_CALL = 2**18


class _Learner(NamedTuple):
    """Updates a stream's state in place, under one self.penalty."""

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
        """From the weights and intercepts of a batch fit. `evidence` is the curvature that its rows gave to each."""
        self.state.precisions += evidence
        if self.state.centre is not None:
            point[-1] += self.state.centre @ point[:-1]
        thresholds = self._thresholds(np.arange(len(point)))
        self.state.sums[:] = point * self.state.precisions + np.sign(point) * thresholds[:, None]

    def learn(self, batch: stream.StreamBatch, targets: Any, smoothing: float, costs: np.ndarray) -> None:
        """`targets` has a distribution for each row."""
        n_classes, members = self.state.sums.shape[1], np.flatnonzero(costs)
        thresholds = self._thresholds(batch.features)
        barred = stream.barred_lanes(n_classes)
        reference = -1 if self.penalty.reference is None else self.penalty.reference
        sums, precisions = batch.gather(self.state.sums), batch.gather(self.state.precisions, padding=1)
        arrays = online_softmax.State(sums, precisions, thresholds, barred, reference, aligned_zeros(2, len(barred)))
        step = max(1, _TARGETS_A_CALL // len(barred))
        for first in pieces(len(members), step):
            order = members[first : first + step]
            shares, in_lanes = targets[order], aligned_zeros(len(order), len(barred))
            in_lanes[:, :n_classes] = (1 - smoothing) * as_dense(shares)
            in_lanes[:, :n_classes] += smoothing / n_classes
            online_softmax.learn(batch.rows, order, in_lanes, costs, arrays)
        batch.scatter(sums, self.state.sums)
        batch.scatter(precisions, self.state.precisions)

    def weights(self, features: np.ndarray) -> np.ndarray:
        """Here and below, `features` end with the constant."""
        sums, thresholds = self.state.sums[features], self._thresholds(features)[:, None]
        return (sums - sums.clip(-thresholds, thresholds)) / self.state.precisions[features]

    def _thresholds(self, features: np.ndarray) -> np.ndarray:
        return np.append(self.penalty.thresholds(features[:-1], len(features) - 1) / self.C, 0).astype(np.float32)
