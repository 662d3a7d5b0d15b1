"""Matching columns by name; or by position, if the file or the training data has no names and the counts agree."""

import difflib
from dataclasses import replace

import numpy as np

from manyclass.compute.sparse import as_csr
from manyclass.data.lists import as_numbers, as_words, with_lists_as_in
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table
from manyclass.features.tabular.encoders import Number
from manyclass.features.tabular.sparse import Sparse
from manyclass.io.file_table import FileTable
from manyclass.io.source import Source
from manyclass.io.spreading import with_own_columns
from manyclass.utils.errors import InputError, quoted
from manyclass.workflows.matching.by_index import as_indexed, as_named, shown_first_index
from manyclass.workflows.matching.in_order import Renaming, renamed, renaming_for
from manyclass.workflows.matching.requirements import Requirements


class Matcher:
    """Matches a model's columns in each batch. What a file's first batch shows holds for the rest of it."""

    def __init__(self, needs: Requirements) -> None:
        self.needs = needs
        self._renamings: dict[str, Renaming] = {}
        self._first_indices: dict[str, int | None] = {}

    def named(self, table: FileTable, file: str) -> FileTable:
        """The table with the model's names for its columns."""
        needs = self.needs
        if (sparse := table.sparse) is not None:
            matched = self._matched(sparse, file)
            table = replace(table, columns=[matched if own is sparse else own for own in table.columns])
            return replace(with_own_columns(table, [*needs.columns, *needs.others]), has_names=True)
        table = self._with_lists_spread(table)
        if table.has_names and (not needs.is_unnamed or all(table.find(name) is not None for name in needs.columns)):
            return table
        if file not in self._renamings:
            self._renamings[file] = renaming_for(needs, table, file)
        return renamed(table, self._renamings[file], needs.others)

    def features(self, table: FileTable, file: str) -> Table:
        """The columns that the model reads, from a table that has been `named`."""
        sparse = self.needs.sparse
        columns = [
            self._gathered(sparse, table, file) if sparse and name == sparse.name else self._found(table, name, file)
            for name in self.needs.columns
        ]
        with Source([file]).errors_with_location():
            table.refuse_repeated(
                self.needs.columns, [*self.needs.features.input_names_, *self.needs.model.input_schema_.file_columns]
            )
        return Table(list(map(as_words, columns)), has_names=True)

    def _found(self, table: FileTable, name: str, file: str) -> Column:
        if (column := table.find(name)) is not None:
            return column
        wanted = set(self.needs.columns)
        spare = [own for own in table.names if own not in wanted]
        hint = "".join(f" Is that {quoted(own)}?" for own in difflib.get_close_matches(name, spare, n=1))
        if not hint and all(table.find(own) is None for own in wanted):
            flag = "--format lines" if self.needs.expected.one_text else "--no-header"
            hint = f" If the file has no header, add {flag}."
        raise InputError(
            f"{file} has no column {quoted(name)}. "
            f"The model was trained on it: add it, or rename the column that holds it.{hint}"
        )

    def _with_lists_spread(self, table: FileTable) -> FileTable:
        """The table with its lists spread over columns as in training."""
        needs = self.needs
        if needs.is_unnamed and table.has_names and needs.width > 1:  # an array of embeddings may now come as lists
            asked = {id(table.find(name)) for name in (*needs.others, *needs.label_names)}
            nested = [column for column in table.columns if column.is_nested and id(column) not in asked]
            if len(nested) == 1:
                rest = [column for column in table.columns if id(column) in asked]
                columns = [*rest, *as_numbers(nested[0], needs.width)]
                return replace(table, columns=columns)
        spread = with_lists_as_in(table, needs.features.input_names_)
        kept = [own for own in map(table.find, needs.others) if own is not None and spread.find(own.name) is None]
        return spread.with_columns([*spread.columns, *kept])

    def _matched(self, sparse: SparseColumn, file: str) -> SparseColumn:
        """The sparse features with the model's indices or names."""
        needs = self.needs
        if sparse.names is not None:
            if not needs.is_unnamed or (sparse.indices_of(needs.columns) >= 0).all():
                return sparse
            sparse = replace(sparse, names=None, first=0, is_matrix=True)
        if needs.indices is not None:
            if sparse.first is None:
                self._first_indices[file] = shown_first_index(sparse, needs, self._first_indices.get(file), file)
                sparse = replace(sparse, first=self._first_indices[file])
            return as_indexed(sparse, needs.indices, file)
        named = as_named(sparse, needs, self._first_indices.get(file), file)
        self._first_indices[file] = named.first
        return named

    def _gathered(self, encoder: Sparse, table: FileTable, file: str) -> SparseColumn:
        """The model's sparse features as one column, from a file that may have a column for each."""
        if (sparse := table.sparse) is not None:
            return replace(sparse, name=encoder.name)
        columns = [self._found(table, name, file) for name in encoder.own_names]
        values = np.array([Number(column.name).values(column, learn=False) for column in columns]).T
        return SparseColumn(encoder.name, as_csr(values), columns[0].row_numbers, names=tuple(encoder.own_names))
