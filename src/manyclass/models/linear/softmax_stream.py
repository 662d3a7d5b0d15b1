"""The state of `LogisticRegression.partial_fit`."""

from typing import Any

import numpy as np

from manyclass.compute.lanes import aligned_zeros
from manyclass.compute.sparse import as_dense
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.models import stream
from manyclass.solvers.linear.online import online_softmax
from manyclass.solvers.linear.penalty import Penalty
from manyclass.utils.threads import pieces

_MIN_FACTOR = 0.01  # a weight without a penalty still needs a bound on its first steps
_TARGETS_A_CALL = 2**18


class SoftmaxStream(Serializable):
    """Arrays are features by classes. Their last feature is the intercept, for columns less `centre`."""

    schema = Schema(
        "softmax-stream",
        1,
        {
            "sums": Array(("float32",), ("terms and constant", "classes")),
            "precisions": Array(("float32",), ("terms and constant", "classes")),
            "centre": Array(("float64",), ("terms",), nullable=True),
        },
    )

    def __init__(self, n_terms: int, centre: np.ndarray | None) -> None:
        self.sums, self.precisions = np.zeros((2, n_terms + 1, 0), np.float32)
        self.centre = centre

    def widen(self, places: np.ndarray, n_classes: int, penalty: Penalty, C: float) -> None:
        """Moves the known classes to `places`. The new ones start at the prior."""
        if n_classes > len(places):
            factors = np.ones(len(self.sums) - 1) if penalty.factors is None else penalty.factors
            prior = np.append(np.maximum(factors, _MIN_FACTOR) / C, 1)[:, None]
            self.sums = stream.widened(self.sums, places, n_classes)
            self.precisions = stream.widened(self.precisions, places, n_classes, prior)

    def resume(self, point: np.ndarray, evidence: np.ndarray, penalty: Penalty, C: float) -> None:
        """From the weights and intercepts of a batch fit. `evidence` is the curvature that its rows gave to each."""
        self.precisions += evidence
        if self.centre is not None:
            point[-1] += self.centre @ point[:-1]
        thresholds = self._thresholds(penalty, C, np.arange(len(point)))
        self.sums[:] = point * self.precisions + np.sign(point) * thresholds[:, None]

    def learn(
        self, batch: stream.StreamBatch, targets: Any, smoothing: float, costs: np.ndarray, penalty: Penalty, C: float
    ) -> None:
        """`targets` has a distribution for each row."""
        n_classes, members = self.sums.shape[1], np.flatnonzero(costs)
        thresholds = self._thresholds(penalty, C, batch.features)
        barred = stream.barred_lanes(n_classes)
        reference = -1 if penalty.reference is None else penalty.reference
        sums, precisions = batch.gather(self.sums), batch.gather(self.precisions, padding=1)
        state = online_softmax.State(sums, precisions, thresholds, barred, reference, aligned_zeros(2, len(barred)))
        step = max(1, _TARGETS_A_CALL // len(barred))
        for first in pieces(len(members), step):
            order = members[first : first + step]
            shares, in_lanes = targets[order], aligned_zeros(len(order), len(barred))
            in_lanes[:, :n_classes] = (1 - smoothing) * as_dense(shares)
            in_lanes[:, :n_classes] += smoothing / n_classes
            online_softmax.learn(batch.rows, order, in_lanes, costs, state)
        batch.scatter(sums, self.sums)
        batch.scatter(precisions, self.precisions)

    def weights(self, features: np.ndarray, penalty: Penalty, C: float) -> np.ndarray:
        """Here and below, `features` end with the constant."""
        sums, thresholds = self.sums[features], self._thresholds(penalty, C, features)[:, None]
        return (sums - sums.clip(-thresholds, thresholds)) / self.precisions[features]

    def _thresholds(self, penalty: Penalty, C: float, features: np.ndarray) -> np.ndarray:
        return np.append(penalty.thresholds(features[:-1], len(features) - 1) / C, 0).astype(np.float32)

    def is_consistent(self) -> bool:
        return bool((self.precisions > 0).all()) and (self.centre is None or len(self.centre) == len(self.sums) - 1)
