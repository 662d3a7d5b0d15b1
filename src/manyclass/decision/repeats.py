"""The labels of the training rows, for new rows that repeat one.

The model is chosen and calibrated for rows that it has never seen. Its probabilities are then the prior of a Dirichlet
posterior, and the training copies of a row its counts. The prior's strength is fitted by leaving one copy out.
"""

from typing import Self

import numpy as np

from manyclass.format.schema import Array, Schema, Serializable, Value

_STRENGTHS = 2.0 ** np.arange(-6, 6.5, 0.5)
_MIN_COPIES, _MIN_GAIN, _STANDARD_ERRORS = 20, 0.005, 2  # the gain is a fraction of the log-loss of all rows


class Repeats(Serializable):
    """Each different training row's digest, in order, once for each of its `labels`, with their `counts`."""

    schema = Schema(
        "repeats",
        1,
        {
            "n_classes": Value(int, size="classes"),
            "strength": Value(float),
            "digests": Array(("uint64",), ("pairs",)),
            "labels": Array(("int32",), ("pairs",), below="classes"),
            "counts": Array(("float32",), ("pairs",)),
        },
    )
    ROW_BYTES = 10  # in a small file

    def __init__(self, digests: np.ndarray, labels: np.ndarray, copies: np.ndarray, n_classes: int) -> None:
        order = np.lexsort((labels, digests))
        digests, labels = digests[order], labels[order]
        starts = np.flatnonzero(np.r_[True, (digests[1:] != digests[:-1]) | (labels[1:] != labels[:-1])])
        self.digests, self.labels, self.n_classes = digests[starts], labels[starts].astype(np.int32), n_classes
        self.counts, self.strength = np.add.reduceat(copies[order], starts).astype(np.float32), 1.0

    def _counts_of(self, digests: np.ndarray, own_labels: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The row, label and count of each match. With their `own_labels`, the rows leave themselves out."""
        starts, stops = (np.searchsorted(self.digests, digests, side) for side in ("left", "right"))
        rows = np.arange(len(digests)).repeat(sizes := stops - starts)
        places = np.arange(len(rows)) + (starts - (sizes.cumsum() - sizes))[rows]
        labels, counts = self.labels[places], self.counts[places].astype(np.float64)
        return rows, labels, counts if own_labels is None else counts - (labels == own_labels[rows])

    def posterior(self, proba: np.ndarray, digests: np.ndarray, own_labels: np.ndarray | None = None) -> np.ndarray:
        """`proba`, updated in place by each row's training copies. Training rows must give their `own_labels`."""
        rows, labels, counts = self._counts_of(digests, own_labels)
        proba[rows, labels] += counts / self.strength
        proba /= (1 + np.bincount(rows, counts, len(proba)) / self.strength)[:, None]
        return proba

    def fitted(
        self, digests: np.ndarray, labels: np.ndarray, own_proba: np.ndarray, copies: np.ndarray, are_trained: bool
    ) -> Self | None:
        """Fit the strength to some rows, given the held-out probability of each one's label.

        Returns None if the copies tell no more than the model does. Too few fresh ones leave it as it is.
        """
        rows, found, counts = self._counts_of(digests, labels if are_trained else None)
        alike, others = (np.bincount(rows, own, len(labels)) for own in (counts * (found == labels[rows]), counts))
        if (n_repeated := copies @ (others > 0)) < _MIN_COPIES:
            return None if are_trained else self
        # Copies that always agree cannot show that none ever will differ.
        strengths = _STRENGTHS[_STRENGTHS * n_repeated >= 1][:, None]
        gains = np.log((alike / own_proba + strengths) / (others + strengths))
        self.strength = float(strengths[best := np.argmax(gains @ copies), 0])
        bar = max(_MIN_GAIN * copies @ -np.log(own_proba), _STANDARD_ERRORS * (copies @ gains[best] ** 2) ** 0.5)
        return self if copies @ gains[best] > bar * are_trained else None

    def is_consistent(self) -> bool:
        return self.strength > 0 and bool((self.digests[1:] >= self.digests[:-1]).all() and (self.counts > 0).all())
