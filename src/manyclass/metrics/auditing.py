"""Finding likely wrong labels from out-of-fold probabilities, and duplicate rows with conflicting labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.core.outcomes import MIN_PROBABILITY, Outcomes
from manyclass.decision.label_thresholds import LabelThresholds
from manyclass.metrics.inputs import codes_in
from manyclass.metrics.predictions import Predictions, checked_predictions
from manyclass.utils.errors import InputError


@dataclass(frozen=True)
class Audit:
    """The result of an audit. Each array has an entry for each disputed row, worst first.

    Attributes
    ----------
    rows : their numbers, counting from 0.
    labels, label_probability : the label that each row has, and its held-out probability.
    suggested, suggested_probability : the likeliest class, and its probability.
    duplicates : each set of rows that are copies of one another but differ in their labels.
    rows_checked : how many rows were looked at.
    """

    rows: np.ndarray
    labels: np.ndarray
    label_probability: np.ndarray
    suggested: np.ndarray
    suggested_probability: np.ndarray
    duplicates: list[list[int]]
    rows_checked: int


def audit(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, keys: ArrayLike | None = None
) -> Audit:
    """Finds the rows for which another class is likelier than their label, as an `Audit`.

    Parameters
    ----------
    y, classes : as for `evaluate`.
    probabilities : rows by classes. Each row's must come from a model that was not fitted to it.
    keys : a value for each row, such as its text. Rows with equal keys are copies.

    Examples
    --------
    >>> found = audit(["a", "a", "b"], [[0.9, 0.1], [0.2, 0.8], [0.2, 0.8]], keys=["hello", "bye", "bye"])
    >>> found.rows.tolist(), found.suggested.tolist(), found.duplicates
    ([1], ['b'], [[1, 2]])
    """
    predictions, duplicates = checked_predictions(y, probabilities, classes), []
    if predictions.likely is None:
        raise InputError("An audit ranks rows by probability, so labels will not do. Give a column for each class.")
    if keys is not None:
        values = np.asarray(keys, dtype=object)
        if values.shape != (len(predictions),):
            raise InputError(f"keys has shape {values.shape}, for {len(predictions):,} rows. Give one for each.")
        duplicates = conflicting_copies(codes_in({}, values.tolist()), predictions.outcomes.true)
    return audit_of(predictions, np.arange(len(predictions)), duplicates)


def audit_of(predictions: Predictions, rows: np.ndarray, duplicates: list[list[int]]) -> Audit:
    """`audit` for validated predictions. `rows` gives each one's place in the data."""
    worst, names = disputed(predictions.outcomes), np.array(predictions.names, dtype=object)
    found = predictions.outcomes.take(worst)
    arrays = names[found.true], found.true_probability, names[found.predicted], found.confidence
    return Audit(rows[worst], *arrays, duplicates, len(predictions))


def audit_of_sets(
    batches: Iterable[tuple[np.ndarray, sp.csr_array, np.ndarray]],
    rule: LabelThresholds,
    classes: np.ndarray,
    duplicates: list[list[int]],
) -> Audit:
    """The rows whose predicted set is likelier than their own, by the ratio of the two if labels were independent.

    Each batch has its rows' places in the data, their true sets, and their labels' held-out probabilities.
    """
    found, n_rows = [], 0
    for rows, true, proba in batches:
        sets = true.toarray(), rule.chosen(proba).toarray()
        own, other = (np.log(np.where(marks, proba, 1 - proba).clip(MIN_PROBABILITY)).sum(axis=1) for marks in sets)
        for at in np.flatnonzero(other > own):
            given, suggested = (classes[marks[at]].tolist() for marks in sets)
            found.append((own[at] - other[at], rows[at], given, np.exp(own[at]), suggested, np.exp(other[at])))
        n_rows += len(rows)
    found.sort()
    kinds = enumerate((np.intp, object, np.float64, object, np.float64), 1)
    places, *arrays = (np.fromiter((line[at] for line in found), kind, len(found)) for at, kind in kinds)
    return Audit(places, arrays[0], arrays[1], arrays[2], arrays[3], duplicates, n_rows)


def disputed(outcomes: Outcomes) -> np.ndarray:
    """The rows with a class likelier than their label, least likely label first: the likeliest to be mislabelled."""
    rows = np.flatnonzero((outcomes.confidence > outcomes.true_probability) & (outcomes.weights > 0))
    return rows[np.lexsort((-outcomes.confidence[rows], outcomes.true_probability[rows]))]


def conflicting_copies(keys: np.ndarray, codes: np.ndarray) -> list[list[int]]:
    """Each set of rows with equal keys but different codes."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
    differ = np.minimum.reduceat(codes[order], starts) < np.maximum.reduceat(codes[order], starts)
    stops = np.r_[starts[1:], len(order)]
    return sorted(order[start:stop].tolist() for start, stop in zip(starts[differ], stops[differ], strict=True))
