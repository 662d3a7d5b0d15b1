"""Applying a fitted encoder to each column of a table. `TableFeatures` fits them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.sparse import Matrix, as_csr, as_dense, is_sparse
from manyclass.core.model import Input, Model
from manyclass.data.frames import table_of
from manyclass.data.image_io import IMAGE
from manyclass.data.lists import as_words, with_lists_as_in
from manyclass.data.table import Column, Table
from manyclass.features.embeddings.encoders import Embedded, EncodedColumn, TextEmbeddingEncoder
from manyclass.features.tabular.column_types import ENCODERS
from manyclass.features.tabular.encoders import Encoder, Number, Text, put_numbers
from manyclass.features.text.ngrams import is_of_characters
from manyclass.format.schema import Nested, Schema, Strings, Value
from manyclass.utils.arrays import side_by_side
from manyclass.utils.errors import InputError, listed


@dataclass(frozen=True)
class _ValidatedTable(Table):
    """One that `as_table` has read for the encoder with these names, so that no later step reads it again."""

    trained_names: list[str]


class TableEncoder(Model):
    """A table's columns with their types, and an encoder for each one in use."""

    schema = Schema(
        "table-features",
        4,
        {
            "n_features_in_": Value(int, size="columns"),
            "feature_names_in_": Strings("columns", as_array=True, optional=True),
            "_names": Strings("columns", attribute="input_names_"),
            "_types": Strings("columns", attribute="input_types_"),
            "_encoders": Nested(Encoder, many=True, attribute="encoders_"),
            "_is_sparse": Value(bool, attribute="is_sparse_"),
            "_number_weight": Value(float, attribute="number_weight_"),
        },
        {3: lambda state: {key: own for key, own in state.items() if key != "_file_columns"}},  # see `InputSchema`
    )

    input_names_: list[str]
    input_types_: list[str]
    encoders_: list[Encoder]
    is_sparse_: bool
    number_weight_: float
    n_features_in_: int

    def as_table(self, X: Input, file_columns: Iterable[str] = ()) -> Table:
        """New rows, with their lists read as training's were."""
        if isinstance(X, _ValidatedTable) and X.trained_names is self.input_names_:
            return X
        table = with_lists_as_in(table_of(X), self.input_names_)
        table.refuse_repeated(self.used_names, [*self.input_names_, *file_columns])
        columns, names = list(map(as_words, table.columns)), self.input_names_
        return _ValidatedTable(columns, table.has_names, names, has_keys=table.has_keys, repeated=table.repeated)

    def encode(self, table: Table, owner: str) -> Matrix:
        """The features of a table, as CSR or a float32 array. `owner` names the estimator in errors."""
        encoders, columns = self.encoders_, self.match_columns(table, owner)
        if self.is_sparse_:
            return self._stacked([encoder.encode(column) for encoder, column in zip(encoders, columns, strict=True)])
        places = np.cumsum([0, *(encoder.width for encoder in encoders)])
        matrix = np.empty((len(table), places[-1]), np.float32)
        numbers = {at: encoder for at, encoder in enumerate(encoders) if isinstance(encoder, Number)}
        put_numbers(list(numbers.values()), [columns[at] for at in numbers], places[list(numbers)], matrix)
        for at in (at for at in range(len(encoders)) if at not in numbers):
            matrix[:, places[at] : places[at + 1]] = as_dense(encoders[at].encode(columns[at]))
        return matrix

    def with_vectors(self, table: Table, owner: str) -> Table:
        """The table with its embedded columns' vectors, so that several uses of the same rows encode them once."""
        pairs = zip(self.encoders_, self.match_columns(table, owner) if self.embedded else (), strict=False)
        encoded = {
            id(column): EncodedColumn.of(column, own.features) for own, column in pairs if isinstance(own, Embedded)
        }
        return table.with_columns([encoded.get(id(column), column) for column in table.columns])

    @property
    def embedded(self) -> list[Embedded]:
        return [encoder for encoder in self.encoders_ if isinstance(encoder, Embedded)]

    @property
    def blocks(self) -> list[tuple[Encoder, slice]]:
        """Each encoder, and the place of its features."""
        ends = np.cumsum([0, *(encoder.width for encoder in self.encoders_)]).tolist()
        return [(encoder, slice(*ends[at : at + 2])) for at, encoder in enumerate(self.encoders_)]

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders_)

    @property
    def types_(self) -> dict[str, str]:
        return dict(zip(self.input_names_, self.input_types_, strict=True))

    @property
    def used_names(self) -> list[str]:
        return [encoder.name for encoder in self.encoders_ if not isinstance(encoder, TextEmbeddingEncoder)]

    @property
    def only_text(self) -> Text | None:
        """The encoder of its one column, if that is a text without embeddings."""
        return first if len(self.encoders_) == 1 and isinstance(first := self.encoders_[0], Text) else None

    def has_encoder(self, kind: type[Encoder]) -> bool:
        return any(isinstance(encoder, kind) for encoder in self.encoders_)

    @property
    def is_word(self) -> np.ndarray:
        """For each feature, whether it is a word of a text, or a run of words."""
        is_word = np.zeros(self.width, bool)
        for encoder, block in self.blocks:
            is_word[block] = isinstance(encoder, Text) and ~is_of_characters(encoder.features.keys_)
        return is_word

    def match_columns(self, table: Table, owner: str) -> list[Column]:
        """The column for each encoder."""
        columns = dict(zip(self.used_names, self.used_columns(table, owner), strict=True))
        return [columns[encoder.name] for encoder in self.encoders_]

    def used_columns(self, table: Table, owner: str) -> list[Column]:
        """The columns in use: by name where there are names, and otherwise by position."""
        wanted, was_named = self.used_names, hasattr(self, "feature_names_in_")
        if table.has_keys and set(table.names) >= set(self.input_names_):
            return [column for name in wanted if (column := table.find(name)) is not None]
        is_counted = table.has_keys and table.names == list(map(str, range(len(table.columns))))  # as an array's
        if table.has_names or (table.has_keys and not is_counted):
            found = [table.find(name) for name in wanted]
            missing = [name for name, column in zip(wanted, found, strict=True) if column is None]
            if not missing:
                return [column for column in found if column is not None]
            if was_named if table.has_names else len(missing) < len(wanted):
                others = [name for name in table.names if name not in wanted]
                hint = f" It has {listed(others)}; rename or add a column." if others else " Add it."
                raise InputError(f"The data has no column {listed(missing)}, which the model was trained on.{hint}")
        if len(table.columns) == len(self.input_names_):
            return [column for column, kind in zip(table.columns, self.input_types_, strict=True) if kind in ENCODERS]
        if table.names in (["text"], [IMAGE]) and len(wanted) == 1 and was_named:
            return list(table.columns)
        raise InputError(
            f"X has {len(table.columns)} features, but {owner} is expecting {len(self.input_names_)} features "
            f"as input: {listed(self.input_names_)}."
        )

    def _stacked(self, blocks: list[Matrix]) -> Matrix:
        """The encoders' blocks side by side. Beside sparse ones, numbers are scaled by `number_weight_`."""
        if not self.is_sparse_:
            return side_by_side(map(as_dense, blocks), (blocks[0].shape[0], self.width), np.float32)
        factors = (1 if isinstance(encoder, Embedded) else self.number_weight_ for encoder in self.encoders_)
        blocks = [own if is_sparse(own) else own * factor for own, factor in zip(blocks, factors, strict=True)]
        return as_csr(blocks[0]) if len(blocks) == 1 else sparse.hstack(blocks)

    def is_consistent(self) -> bool:
        used = [name for name, kind in self.types_.items() if kind in ENCODERS]
        are_read = used == self.used_names and {own.name for own in self.embedded} <= set(used)
        return bool(used) and are_read and len(self.types_) == len(self.input_names_)
