"""A file's columns as those that a model was trained on, whatever the format of either."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.errors import InputError, counted, listed, warn
from manyclass.features.column_types import ID
from manyclass.features.encoders import Bag, Number
from manyclass.features.sparse import Sparse, SparseColumn, index_name, index_of
from manyclass.features.table_input import Column, Table, name_key
from manyclass.files import limits
from manyclass.files.file_table import TEXT, FileTable, are_numbered, is_place
from manyclass.files.readers.request import Expected
from manyclass.files.spreading import as_numbers, as_words, item_name, with_own_columns
from manyclass.files.tables import find_column

_REMEDY = "The model was trained on it: add it, or rename the column that holds it."


class Matcher:
    """Columns go by name. Where the file or the training data had none, they go in order, if there are as many.

    `others` are the columns wanted besides the features; `label` is the one among them that the user named as such.
    """

    def __init__(self, model: Any, others: Sequence[str], label: Sequence[str] = ()) -> None:
        features = self._features = model.features_
        self._wanted, self._others, self._label = model._column_names, others, label
        self._label_names = [name for name in (model._label_name, *getattr(model, "_level_names", ())) if name]
        self._sparse = next((encoder for encoder in features._encoders if isinstance(encoder, Sparse)), None)
        self._lists = Counter(name.rpartition("[")[0] for name in features._names if name.endswith("]"))
        self._indices = self._trained_indices()
        self._is_unnamed = (
            self._indices is not None or not hasattr(model, "feature_names_in_") or are_numbered(features._names)
        )
        self._first_index: dict[str, int] = {}  # of each LIBSVM file

    def _trained_indices(self) -> range | None:
        """All that there are, if the model's features are numbered as in LIBSVM."""
        if self._sparse is not None:
            known = None if self._sparse.names else self._sparse.indices[[0, -1]].tolist()
        else:
            known = list(map(index_of, self._features._names))
        return None if known is None or None in known else range(min(1, *known), max(known) + 1)

    @property
    def expected(self) -> Expected:
        names = self._wanted
        if self._sparse is not None:
            names = [*(self._sparse.names or ()), *(name for name in names if name != self._sparse.name)]
        is_numbered = self._indices is not None or are_numbered(self._features._names)
        lists = [name.rpartition("[")[0] for name in names if name.endswith("[0]")]
        encoders = self._features._encoders
        one_text = len(self._wanted) == 1 and isinstance(encoders[0], Bag) and self._sparse is None
        return Expected([] if is_numbered else [*names, *lists], is_numbered, one_text and not is_numbered)

    def named(self, table: FileTable, file: str) -> FileTable:
        """With the model's names for its columns."""
        if (sparse := table.sparse) is not None:
            table = table if sparse.names is not None else self._with_indices_named(table, sparse, file)
            return with_own_columns(table, [*self._wanted, *self._others])
        table = self._with_lists_spread(table, file)
        if table.has_names and (not self._is_unnamed or all(table.find(name) is not None for name in self._wanted)):
            return table
        return self._in_order(table, file)

    def features(self, table: FileTable, file: str) -> Table:
        """Of a table that has been `named`."""
        remedy = _REMEDY + " If the file has no header, add --no-header." * all(
            table.find(name) is None for name in self._wanted
        )
        columns = [
            self._gathered(table, file)
            if self._sparse and name == self._sparse.name
            else find_column(table, name, file, remedy)
            for name in self._wanted
        ]
        return Table([as_words(column) if column.is_nested else column for column in columns], has_names=True)

    def _with_lists_spread(self, table: FileTable, file: str) -> FileTable:
        lists = [(name, table.find(name)) for name in self._lists if table.find(item_name(name, 0)) is None]
        spread = [
            own
            for name, column in lists
            if column is not None and (column.is_nested or not any(column.distinct[0]))
            for own in as_numbers(column, self._lists[name])
        ]
        if self._is_unnamed and table.has_names:  # an array of embeddings may now come as one column of lists
            nested = [column for column in table.columns if column.is_nested and not self._is_asked_for(column, table)]
            if len(nested) == 1 and (count := len(self._indices or self._features._names)) > 1:
                rest = [column for column in table.columns if self._is_asked_for(column, table)]
                return replace(table, columns=[*rest, *as_numbers(nested[0], count)])
        return replace(table, columns=[*table.columns, *spread]) if spread else table

    def _is_asked_for(self, column: Column, table: FileTable) -> bool:
        return any(table.find(name) is column for name in (*self._others, *self._label_names))

    def _orders(self, may_have_label: bool) -> Iterator[Sequence[str]]:
        """The lists of columns that a file may be expected to have."""
        if self._indices is not None:
            if len(self._indices) <= limits.COLUMNS.most:
                yield [index_name(index) for index in self._indices]
            return
        whole = list(self._features._file_columns)
        yield from [whole] * may_have_label
        yield [name for name in whole if name not in self._label_names]
        if self._sparse is None:
            yield from (self._features._names, self._wanted)
        elif len(self._wanted) == 1:
            yield self._sparse.own_names

    def _in_order(self, table: FileTable, file: str) -> FileTable:
        def without(columns: list[Column], names: Sequence[str]) -> list[Column]:
            asked = {id(table.find(name)) for name in names if table.has_names or is_place(name)}
            return [column for column in columns if id(column) not in asked]

        own = [column for column in table.columns if column.name not in (table.label, *table.aside)]
        unlabelled = without(own, [*self._label, *(name for name in self._label_names if table.has_names)])
        bare = without(unlabelled, self._others)
        # Without a header, a kept column is most likely one that training had too. With one, it is an extra.
        for rest in (bare, unlabelled) if table.has_names else (unlabelled, bare):
            is_whole = len(rest) == len(own) and table.label is None and (not table.has_names or self._is_unnamed)
            if names := next((order for order in self._orders(is_whole) if len(order) == len(rest)), None):
                break
        else:
            if table.has_names and self._features._names == [TEXT]:
                return table
            count = len(self._indices or (self._sparse.own_names if self._sparse else self._features._names))
            needs = f"{count:,} in order" if self._is_unnamed else listed(self._wanted)
            remedy = "Remove the others, or name them with --keep." if len(bare) > count else "Give it all of them."
            raise InputError(f"{file} gives {counted(len(bare), 'column')}, but the model needs {needs}. {remedy}")
        if not self._is_unnamed and len(names) > 1:
            warn(f"{file} does not name its columns, so they are taken in the order of training: {listed(names)}.")
        renamed = [replace(column, name=name) for column, name in zip(rest, names, strict=True)]
        used, taken = set(map(id, rest)), set(map(name_key, names))
        others = [column for column in table.columns if id(column) not in used and name_key(column.name) not in taken]
        asked = [replace(column, name=name) for name in self._others if (column := table.find(name)) is not None]
        extra = {column.name: column for column in (*others, *asked) if name_key(column.name) not in taken}
        return replace(table, columns=[*renamed, *extra.values()], has_names=True)

    def _with_indices_named(self, table: FileTable, sparse: SparseColumn, file: str) -> FileTable:
        if self._indices is None:
            names = (
                self._sparse.own_names
                if self._sparse
                else [name for name, kind in self._features.types_.items() if kind != ID]
            )
            first = self._first_index_of(sparse, names, file)
            matched = replace(sparse, cells=sparse.chosen(np.arange(len(names)) + first), names=tuple(names))
        elif sparse.is_matrix and self._indices.start == 0:
            cells = sparse.cells
            matched = replace(
                sparse, cells=sp.csr_array((cells.data, cells.indices - 1, cells.indptr), cells.shape), is_matrix=False
            )
        else:
            if self._indices.start and sparse.cells.indices.min(initial=1) == 0:
                warn(f"{file} has the index 0, which training never had. Check that both count features alike.")
            matched = sparse
        return replace(table, columns=[matched if column is sparse else column for column in table.columns])

    def _first_index_of(self, sparse: SparseColumn, names: Sequence[str], file: str) -> int:
        """A LIBSVM file shows whether it counts from 0 or from 1 only by using its first feature or its last."""
        count, indices = len(names), sparse.cells.indices
        low, high = int(indices.min(initial=1)), int(indices.max(initial=0))
        first = self._first_index.get(file, sparse.first)
        if first is None and low > 0 and high < count:
            raise InputError(
                f"{file} does not show whether its features count from 0 or 1, and the model's columns have names. "
                "Add --format libsvm-0 or --format libsvm-1."
            )
        first = self._first_index[file] = min(low, 1) if first is None else first
        if low < first or high >= count + first or (sparse.is_matrix and sparse.cells.shape[1] != count + first):
            has = f"{sparse.cells.shape[1] - 1:,} columns" if sparse.is_matrix else f"indices from {low} to {high}"
            raise InputError(f"{file} has {has}, but the model needs {count:,} in order: {listed(names)}.")
        return first

    def _gathered(self, table: FileTable, file: str) -> SparseColumn:
        """For a model of sparse features, from a file that may have a column for each."""
        assert self._sparse is not None
        if (sparse := table.sparse) is not None:
            return replace(sparse, name=self._sparse.name)
        columns = [find_column(table, name, file, _REMEDY) for name in self._sparse.own_names]
        values = np.array([Number(column.name).values(column, learn=False) for column in columns]).T
        return SparseColumn(
            self._sparse.name, sp.csr_array(values), columns[0].row_numbers, names=tuple(self._sparse.own_names)
        )
