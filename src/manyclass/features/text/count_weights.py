"""TF-IDF for a sparse matrix of ready counts."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.distance.points import tidy
from manyclass.features.text.counts import idf_of
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.arrays import as_copies


def are_counts(matrix: Any) -> bool:
    values = matrix.data
    return bool(values.size and values.min() >= 0 and (values == np.floor(values)).all())


class CountWeights(Serializable):
    """A count becomes `(1 + log count) idf`, as in `TextFeatures`, and then each row gets unit length. A value under 1
    stands for itself in place of the first factor."""

    schema = Schema("count-weights", 1, {"idf": Array(("float32",), ("features",))})

    def __init__(self, idf: np.ndarray) -> None:
        self.idf = idf

    @classmethod
    def fitted(cls, matrix: Any, weights: np.ndarray) -> Self:
        copies = as_copies(weights)
        frequencies = copies @ (tidy(matrix) > 0)
        return cls(idf_of(frequencies, copies.sum()).astype(np.float32))

    def weighted(self, matrix: Any) -> sp.csr_array:
        rows = tidy(sp.csr_array(matrix))
        values = (np.minimum(rows.data, 1) + np.log(np.maximum(rows.data, 1))) * self.idf[rows.indices]
        row_of = np.arange(rows.shape[0]).repeat(np.diff(rows.indptr))
        lengths = np.sqrt(np.bincount(row_of, np.square(values, dtype=np.float64)))
        values = (values / np.where(lengths > 0, lengths, 1)[row_of]).astype(np.float32)
        return sp.csr_array((values, rows.indices, rows.indptr), rows.shape)

    def is_consistent(self) -> bool:
        return bool((self.idf >= 1).all())
