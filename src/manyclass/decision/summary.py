"""A bounded sample of the held-out rows, kept with the model so that thresholds can be set without retraining."""

from collections.abc import Iterator

import numpy as np

from manyclass.calibration.special import top_scores
from manyclass.decision.decisions import top_classes
from manyclass.format.schema import Array, Schema, Serializable, Value, adding
from manyclass.utils.threads import slices

_MIN_ROWS, _MAX_ROWS, _ROW_BYTES = 100, 10_000, 40
_TOP = 5
_BLOCK_CELLS = 2**20


class HeldOutSummary(Serializable):
    """For each row: its class and weight, the likeliest classes, and where its own class stood.

    `mass_above` is the probability of the classes ranked above the row's own, and `top_score` is uncalibrated. A row
    that `is_unknown` had a label that the model lacks. `priors` are the classes' mean probabilities.
    """

    schema = Schema(
        "held-out-summary",
        4,
        {
            "n_classes": Value(int, size="classes"),
            "labels": Array(("int32",), ("rows",), below="classes"),
            "weights": Array(("float64",), ("rows",)),
            "top_classes": Array(("int32",), ("rows", "top"), below="classes"),
            "top_probabilities": Array(("float32",), ("rows", "top")),
            "top_score": Array(("float32",), ("rows",)),
            "label_probability": Array(("float32",), ("rows",)),
            "mass_above": Array(("float32",), ("rows",)),
            "is_unknown": Array(("bool",), ("rows",), nullable=True),
            "priors": Array(("float64",), ("classes",), nullable=True),
            "remoteness": Array(("float32",), ("rows",), attribute="centroid_distance", nullable=True),
            "path_limits": Array(("float32",), ("rows", 2), nullable=True),
            "trials": Array(("int32",), ("rows",), nullable=True),
            "digests": Array(("uint64",), ("rows",), nullable=True),
            "periods": Array(("int8",), ("rows",), nullable=True),
        },
        {3: adding(trials=None, digests=None, periods=None)},
    )
    priors: np.ndarray | None = None  # only that of the usual held-out rows has them
    centroid_distance: np.ndarray | None = None
    path_limits: np.ndarray | None = None  # see `ClassPaths.limits`
    trials: np.ndarray | None = None  # equal for the rows of a group, which are not independent evidence
    digests: np.ndarray | None = None  # of the frequent rows that are not always right, and zero for others
    periods: np.ndarray | None = None  # of time, in each of which a promise must hold

    def __init__(self, codes: np.ndarray, weights: np.ndarray, columns: np.ndarray, n_classes: int) -> None:
        """Rows that are yet to be `record`ed. `codes` index the classes in `columns`; an unknown label has code -1."""
        self.n_classes, self.labels, self.weights = n_classes, columns[codes].astype(np.int32), weights
        self.is_unknown, shape = codes < 0 if codes.min() < 0 else None, (len(codes), min(_TOP, len(columns)))
        self.top_classes, self.top_probabilities = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        self.top_score, self.label_probability, self.mass_above = np.zeros((3, len(codes)), np.float32)

    def record(
        self, places: np.ndarray, scores: np.ndarray, proba: np.ndarray, columns: np.ndarray, predicted: np.ndarray
    ) -> None:
        """Keep what the rows at `places` need of their scores and probabilities for the classes in `columns`.

        A row's `predicted` column, even if it is not the likeliest, comes first among its top classes.
        """
        codes = np.searchsorted(columns, self.labels[places])
        self.label_probability[places], self.mass_above[places] = true_class_standing(proba, codes)
        top = top_classes(proba, self.top_classes.shape[1], predicted)
        self.top_classes[places], self.top_probabilities[places] = columns[top], np.take_along_axis(proba, top, axis=1)
        self.top_score[places] = top_scores(scores)

    @property
    def is_known(self) -> np.ndarray:
        return np.ones(len(self.labels), bool) if self.is_unknown is None else ~self.is_unknown

    @property
    def is_right(self) -> np.ndarray:
        return (self.top_classes[:, 0] == self.labels) & self.is_known

    def unreliable_digests(self, precision: float) -> np.ndarray:
        """The digests of the frequent rows whose own duplicates fall short of `precision`."""
        if self.digests is None:
            return np.zeros(0, np.uint64)
        digests, copy_of = np.unique(self.digests, return_inverse=True)
        return digests[(digests > 0) & (np.bincount(copy_of, self.weights * (self.is_right - precision)) < 0)]

    @property
    def class_fractions(self) -> np.ndarray:
        totals = np.bincount(self.labels, self.weights * self.is_known, self.n_classes)
        return totals / totals.sum()

    @property
    def assumed_priors(self) -> np.ndarray:
        """The class priors that the probabilities take for granted."""
        if self.priors is not None:
            return self.priors
        return (self.class_fractions * len(self.labels) + 0.5) / (len(self.labels) + self.n_classes / 2)

    def probability_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows with all their probabilities. What was not kept is spread as the priors are."""
        step, priors = max(1, _BLOCK_CELLS // self.n_classes), self.assumed_priors
        for block in slices(len(self.labels), step):
            kept, known = np.zeros((len(self.labels[block]), self.n_classes)), np.flatnonzero(self.is_known[block])
            kept[known, self.labels[block][known]] = self.label_probability[block][known]
            np.put_along_axis(kept, self.top_classes[block], self.top_probabilities[block], axis=1)
            rest = priors * (kept == 0)
            rest *= ((1 - kept.sum(axis=1)).clip(0) / (rest.sum(axis=1) + 1e-300))[:, None]
            yield block, kept + np.minimum(rest, self.top_probabilities[block, -1:])

    def is_consistent(self) -> bool:
        are_priors = self.priors is None or (self.priors.min() >= 0 and self.priors.max() > 0)
        are_rows = self.top_classes.size > 0 and self.weights.min() > 0 and self.is_known.any()
        return bool(are_priors and are_rows)


def summarised_rows(candidates: np.ndarray, size_budget: float = np.inf) -> np.ndarray:
    """A random sample of the `candidates`, as large as about `size_budget` bytes of a file hold."""
    count = int(np.clip(size_budget / _ROW_BYTES, _MIN_ROWS, _MAX_ROWS))
    return np.sort(np.random.default_rng(0).permutation(candidates)[:count])


def true_class_standing(probabilities: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each row's class, and that of the classes above it."""
    own = probabilities[np.arange(len(codes)), codes]
    above = np.einsum("ik->i", probabilities * (probabilities > own[:, None]), dtype=np.float64)
    return own.astype(np.float32), above.astype(np.float32)
