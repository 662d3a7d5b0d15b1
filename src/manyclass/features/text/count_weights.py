"""TF-IDF for a sparse matrix of ready counts."""

from typing import Any, Self

import numpy as np

from manyclass.compute.sparse import CSR, as_csr, canonical, entry_rows, with_values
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
        copies, rows = as_copies(weights), canonical(matrix)
        frequencies = np.bincount(rows.indices, copies[entry_rows(rows)] * (rows.data > 0), rows.shape[1])
        return cls(idf_of(frequencies, copies.sum()).astype(np.float32))

    def weighted(self, matrix: Any) -> CSR:
        rows = canonical(as_csr(matrix))
        values = (np.minimum(rows.data, 1) + np.log(np.maximum(rows.data, 1))) * self.idf[rows.indices]
        row_of = entry_rows(rows)
        lengths = np.sqrt(np.bincount(row_of, np.square(values, dtype=np.float64)))
        values = (values / np.where(lengths > 0, lengths, 1)[row_of]).astype(np.float32)
        return with_values(rows, values)

    def is_consistent(self) -> bool:
        return bool((self.idf >= 1).all())
