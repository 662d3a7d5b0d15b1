"""Where a model is confused: its hardest classes, the pairs that it mixes up, and the groups that they form."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.compute.sparse import Matrix
from manyclass.core.targets.multiclass import checked_labels
from manyclass.metrics.clusters import Clusters, cluster
from manyclass.metrics.curves import CONFIDENCE, wilson_interval
from manyclass.metrics.predictions import Predictions, checked_predictions
from manyclass.utils.errors import InputError, checked_most


@dataclass(frozen=True)
class HardClass:
    """How a class fared. `low` and `high` bound the recall at 95%. Precision is None if it was never predicted."""

    label: Hashable
    support: float
    recall: float
    low: float
    high: float
    precision: float | None
    f1: float
    mistaken_for: Hashable


@dataclass(frozen=True)
class ConfusedPair:
    """Two confused classes. `share` of their rows was mixed up; merging them would add `gain` to the accuracy."""

    first: Hashable
    second: Hashable
    first_as_second: float
    second_as_first: float
    share: float
    gain: float


class Confusion:
    """A confusion matrix, dense or sparse, with the true classes down and the predicted ones across.

    `hardest` ranks classes by the upper end of their recall's 95% Wilson interval, so one missed row of a rare class
    does not head the list. `clusters` groups the classes that the model mixes up, which need not be a taxonomy.

    Parameters
    ----------
    matrix : the counts. The attribute of this name holds them as a SciPy sparse array.
    classes : the labels of its rows and columns. By default their numbers.

    Examples
    --------
    >>> confusion = Confusion([[8, 2, 0], [3, 7, 0], [0, 0, 10]], ["cat", "dog", "fish"])
    >>> confusion.hardest()[0].label, confusion.pairs()[0].share, sorted(map(sorted, confusion.clusters().groups))
    ('dog', 0.25, [['cat', 'dog'], ['fish']])
    """

    def __init__(self, matrix: Matrix, classes: ArrayLike | None = None) -> None:
        counts = matrix if sp.issparse(matrix) else np.asarray(matrix)
        if counts.ndim != 2 or counts.shape[0] != counts.shape[1] or counts.dtype.kind not in "biuf":
            raise InputError(
                f"The matrix has shape {counts.shape} and type {counts.dtype}. It must be a square of counts."
            )
        self.matrix = sp.csr_array(counts, dtype=np.float64, copy=True)
        self.matrix.sum_duplicates()
        self.matrix.eliminate_zeros()
        if not (self.matrix.nnz and np.isfinite(self.matrix.data).all() and self.matrix.data.min() > 0):
            raise InputError("The matrix must hold finite counts, none negative and some above zero.")
        self.classes = list(range(counts.shape[0])) if classes is None else checked_labels(classes).tolist()
        if not len(set(self.classes)) == len(self.classes) == counts.shape[0]:
            raise InputError(f"The matrix has {counts.shape[0]:,} rows. Give `classes` a different label for each.")
        self._rows = self.matrix.sum(axis=1)

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        predicted: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Counts a model's answers against the true labels.

        Parameters
        ----------
        y, classes, sample_weight : as for `evaluate`.
        predicted : a label for each row, or probabilities as rows by classes.

        Examples
        --------
        >>> Confusion.from_predictions(["cat", "dog", "dog"], ["cat", "cat", "dog"]).matrix.toarray().tolist()
        [[1.0, 0.0], [1.0, 1.0]]
        """
        predictions = checked_predictions(y, predicted, classes, sample_weight)
        outcomes, size = predictions.outcomes, len(predictions.names)
        confusion = cls(sp.coo_array((outcomes.weights, (outcomes.true, outcomes.predicted)), (size, size)))
        squares = np.bincount(outcomes.true, outcomes.weights**2, size)
        # Intervals use each class's effective sample size (Kish).
        confusion.classes, confusion._rows = predictions.names, confusion._rows**2 / np.where(squares, squares, 1)
        return confusion

    def hardest(self, most: int | None = None) -> list[HardClass]:
        """The classes that have rows, hardest first, or only the `most` hardest.

        Each has a `label`, `support`, `recall` with its 95% interval from `low` to `high`, `precision`, `f1`, and the
        class that it is most often `mistaken_for`. They are ranked by `high`, so a rare class must earn its place.
        """
        support, predicted, hits = self.matrix.sum(axis=1), self.matrix.sum(axis=0), self.matrix.diagonal()
        codes, mistakes = np.flatnonzero(support), mistakes_in(self.matrix)
        recall = hits[codes] / support[codes]
        low, high = wilson_interval(recall, self._rows[codes], CONFIDENCE)
        order = np.lexsort((-support[codes], recall, high.round(12)))[: checked_most(most)]
        rivals, has_rival = mistakes.argmax(axis=1), np.diff(mistakes.indptr) > 0
        return [
            HardClass(
                self.classes[code],
                support=float(support[code]),
                recall=float(recall[at]),
                low=float(low[at]),
                high=float(high[at]),
                precision=float(hits[code] / predicted[code]) if predicted[code] else None,
                f1=float(2 * hits[code] / (support[code] + predicted[code])),
                mistaken_for=self.classes[rivals[code]] if has_rival[code] else None,
            )
            for at, code in zip(order.tolist(), codes[order].tolist(), strict=True)
        ]

    def pairs(self, most: int | None = 20) -> list[ConfusedPair]:
        """The `most` pairs of classes with the most mistakes between them; None gives all.

        Each has a `first` class, which is the more often mistaken, and a `second`; the counts `first_as_second` and
        `second_as_first`; the `share` of their rows that was mixed up; and the `gain` in accuracy from merging them.
        """
        mistakes, support = mistakes_in(self.matrix), self.matrix.sum(axis=1)
        both = sp.triu(mistakes + mistakes.T, format="coo")
        fractions, pairs = both.data / (support[both.row] + support[both.col]), []
        for at in np.lexsort((-fractions, -both.data))[: checked_most(most)]:
            one, other = both.row[at], both.col[at]
            one, other = (one, other) if mistakes[one, other] >= mistakes[other, one] else (other, one)
            figures = mistakes[one, other], mistakes[other, one], fractions[at], both.data[at] / support.sum()
            pairs.append(ConfusedPair(self.classes[one], self.classes[other], *map(float, figures)))
        return pairs

    @cached_property
    def _clustered(self) -> tuple[np.ndarray, list[np.ndarray]]:
        return cluster(self.matrix)

    def clusters(self) -> Clusters:
        """Groups the classes that are confused alike, by Ward's method on the rows of the matrix.

        The result has the `groups`, their classes end to end as an `order`, and the dendrogram as SciPy's `linkage`.
        """
        tree, groups = self._clustered
        named = [[self.classes[code] for code in group.tolist()] for group in groups]
        return Clusters([label for group in named for label in group], named, tree.copy())


def confusion_of(predictions: Predictions) -> Confusion:
    """The confusion matrix of validated predictions."""
    outcomes, codes = predictions.outcomes, np.arange(len(predictions.names))
    confusion = Confusion.from_predictions(outcomes.true, outcomes.predicted, codes, outcomes.weights)
    confusion.classes = predictions.names
    return confusion


def mistakes_in(matrix: sp.csr_array) -> sp.csr_array:
    """A confusion matrix without its diagonal."""
    return sp.csr_array(matrix - sp.diags_array(matrix.diagonal()))
