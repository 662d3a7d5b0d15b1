"""The encoder of a column of sparse features."""

from functools import cached_property

import numpy as np

from manyclass.compute.sparse import Matrix, keep_entries
from manyclass.data.sparse_column import SPARSE, SparseColumn, index_name
from manyclass.data.table import Column
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.format.schema import Array, Schema, Strings, Value
from manyclass.utils.errors import InputError, listed, quoted


class Sparse(SparseEncoder):
    """Sparse features as they are, with a missing one as zero. Of numbered ones, only those that training had."""

    type_name = SPARSE
    schema = Schema(
        "sparse-column",
        1,
        {
            "name": Value(str),
            "indices": Array(("int64",), ("features",)),
            "names": Strings("features", nullable=True),
        },
    )
    names: list[str] | None

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        own = self.checked(column)
        if not own.cells.nnz:
            raise InputError("Every feature is zero in every row, so there is nothing to learn from.")
        self.names = None if own.names is None else list(own.names)
        self.indices = own.used if own.names is None else np.arange(len(own.names), dtype=np.int64)
        return self.encode(own)

    def encode(self, column: Column) -> Matrix:
        own = self.checked(column)
        indices = self.indices if self.names is None and own.names is None else own.indices_of(self.own_names)
        if (indices < 0).any() or (own.names is not None and len(np.unique(indices)) < len(indices)):
            absent = listed(self.own_names[at] for at in np.flatnonzero(indices < 0)) or "of some names"
            raise InputError(f"The data has no feature {absent}, which the model was trained on. Add it.")
        matrix = own.chosen(indices, np.float32)
        return keep_entries(matrix, (matrix.data != 0) & ~np.isnan(matrix.data))

    def checked(self, column: Column) -> SparseColumn:
        if not isinstance(column, SparseColumn):
            raise InputError(f"Column {quoted(self.name)} must hold the features of a LIBSVM or sparse ARFF file.")
        return column

    @cached_property
    def own_names(self) -> list[str]:
        return self.names or [index_name(index) for index in self.indices.tolist()]

    def feature_names(self) -> list[str]:
        return self.own_names

    @property
    def width(self) -> int:
        return len(self.indices)

    def is_consistent(self) -> bool:
        return len(self.indices) > 0 and self.indices[0] >= 0 and bool((self.indices[1:] > self.indices[:-1]).all())
