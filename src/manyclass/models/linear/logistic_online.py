"""`LogisticRegression.partial_fit`: labels and classes in, `coef_` and `intercept_` out."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, softmax
from manyclass.compute.sparse import as_dense
from manyclass.core.targets.multiclass import Target, class_scores
from manyclass.core.targets.soft import SoftTarget
from manyclass.models import stream
from manyclass.models.linear.penalties import penalty_of
from manyclass.models.linear.softmax_stream import SoftmaxStream
from manyclass.solvers.linear.penalty import Penalty
from manyclass.utils.errors import InputError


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


def learn_batch(model: Any, matrix: Any, target: Target, weights: np.ndarray, classes: Any) -> None:
    """Nothing of the model changes until the batch has passed every check."""
    old_classes, n_terms, C = getattr(model, "classes_", None), matrix.shape[1], float(model.C)
    known = stream.joined_classes(old_classes, target.classes, classes)
    penalty = replace(penalty_of(model, n_terms), reference=model._reference_among(known))
    old_classes = known[:0] if old_classes is None else old_classes
    places = stream.places_in(known, old_classes)
    if not hasattr(model, "_stream"):
        model._stream = SoftmaxStream(n_terms, stream.first_centre(matrix, weights + 1e-300, model.fit_intercept))
        if len(old_classes):
            _resume(model, matrix, weights, penalty)
    state = model._stream
    state.widen(places, len(known), penalty, C)

    batch = stream.batch_of(matrix, state.centre, float(model.fit_intercept))
    own = stream.places_in(known, target.classes)
    shares = target.shares if isinstance(target, SoftTarget) else sp.eye_array(len(own), format="csr")[target.codes]
    targets = shares @ sp.eye_array(len(known), format="csr")[own]
    state.learn(batch, targets, model.label_smoothing, weights, penalty, C)
    if len(known) > len(old_classes):
        model.coef_ = _as_scores(state.weights(np.arange(n_terms + 1), penalty, C)[:-1]).T
    learnt = _as_scores(state.weights(batch.features, penalty, C))
    model.coef_.T[batch.features[:-1]] = learnt[:-1]
    model.intercept_ = learnt[-1].astype(np.float64) - (0 if state.centre is None else model.coef_ @ state.centre)
    model.classes_, model.C_, model.n_iter_ = known, C, 1


def _as_scores(columns: np.ndarray) -> np.ndarray:
    return np.diff(columns) if columns.shape[1] == 2 else columns


def _resume(model: Any, matrix: Any, weights: np.ndarray, penalty: Penalty) -> None:
    """The fit kept no curvatures, so this batch stands for its rows."""
    state, C = model._stream, float(model.C)
    point = class_scores(np.vstack([model.coef_.T, model.intercept_]))
    point[-1] = np.maximum(point[-1], point[-1][point[-1] > ABSENT_CLASS_SCORE].min())
    if (reference := model._reference_among(model.classes_)) is not None:
        point = point - point[:, [reference]]
    state.widen(np.zeros(0, np.intp), point.shape[1], penalty, C)
    shares = softmax(class_scores(model._term_scores(matrix)))
    curvatures = shares * (1 - shares) * weights[:, None] * getattr(model, "_weight_seen", 0.0) / (weights.sum() or 1)
    centred = matrix if state.centre is None else as_dense(matrix) - state.centre
    squares = sp.csr_array(centred, copy=True).power(2) if sp.issparse(centred) else centred**2
    state.resume(point, np.vstack([squares.T @ curvatures, curvatures.sum(axis=0)]), penalty, C)
