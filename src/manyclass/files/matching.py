"""A file's columns as those that a model was trained on, whatever the format of either."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.errors import InputError, counted, listed, quoted, warn
from manyclass.features.column_types import ID
from manyclass.features.encoders import Bag, Number
from manyclass.features.sparse import Sparse, SparseColumn, index_name, index_of
from manyclass.features.table_input import Column, Table, name_key
from manyclass.files import limits
from manyclass.files.file_table import TEXT, FileTable, are_numbered, is_place
from manyclass.files.readers.request import Expected
from manyclass.files.spreading import as_numbers, as_words, item_name, with_own_columns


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
            if sparse.names is None or self._is_unnamed:
                matched = self._matched(sparse, file)
                table = replace(table, columns=[matched if own is sparse else own for own in table.columns])
            return replace(with_own_columns(table, [*self._wanted, *self._others]), has_names=True)
        table = self._with_lists_spread(table, file)
        if table.has_names and (not self._is_unnamed or all(table.find(name) is not None for name in self._wanted)):
            return table
        return self._in_order(table, file)

    def features(self, table: FileTable, file: str) -> Table:
        """Of a table that has been `named`."""
        columns = [
            self._gathered(table, file)
            if self._sparse and name == self._sparse.name
            else self._found(table, name, file)
            for name in self._wanted
        ]
        return Table([as_words(column) if column.is_nested else column for column in columns], has_names=True)

    def _found(self, table: FileTable, name: str, file: str) -> Column:
        if (column := table.find(name)) is not None:
            return column
        spare = [own for own in table.names if own not in self._wanted]
        hint = "".join(f" Is that {quoted(own)}?" for own in difflib.get_close_matches(name, spare, n=1))
        if not hint and all(table.find(own) is None for own in self._wanted):
            hint = " If the file has no header, add --no-header."
        raise InputError(
            f"{file} has no column {quoted(name)}. "
            f"The model was trained on it: add it, or rename the column that holds it.{hint}"
        )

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

    def _matched(self, sparse: SparseColumn, file: str) -> SparseColumn:
        """Sparse features go by their indices, or else in order."""
        if sparse.names is not None:
            if self._indices is not None and (sparse.indices_of(self._wanted) >= 0).all():
                return sparse
            sparse = replace(sparse, names=None, first=0, is_matrix=True)
        if self._indices is None:
            types = self._features.types_
            names = self._sparse.own_names if self._sparse else [name for name in types if types[name] != ID]
            first = self._first_index_of(sparse, names, file)
            return replace(sparse, cells=sparse.chosen(np.arange(len(names)) + first), names=tuple(names))
        cells, start = sparse.cells, self._indices.start
        if not sparse.is_matrix:
            if start and cells.indices.min(initial=1) == 0:
                warn(f"{file} has the index 0, which training never had. Check that both count features alike.")
            return sparse
        if (width := cells.shape[1] - (sparse.first or 0)) < len(self._indices):
            raise InputError(f"{file} gives {counted(width, 'column')}, but the model needs {len(self._indices):,}.")
        indices = cells.indices.astype(np.int64) + start - (sparse.first or 0)
        return replace(
            sparse, cells=sp.csr_array((cells.data, indices, cells.indptr), (len(sparse), start + width)), first=start
        )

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
            has = f"{sparse.cells.shape[1] - first:,} columns" if sparse.is_matrix else f"indices from {low} to {high}"
            raise InputError(f"{file} has {has}, but the model needs {count:,} in order: {listed(names)}.")
        return first

    def _gathered(self, table: FileTable, file: str) -> SparseColumn:
        """For a model of sparse features, from a file that may have a column for each."""
        assert self._sparse is not None
        if (sparse := table.sparse) is not None:
            return replace(sparse, name=self._sparse.name)
        columns = [self._found(table, name, file) for name in self._sparse.own_names]
        values = np.array([Number(column.name).values(column, learn=False) for column in columns]).T
        return SparseColumn(
            self._sparse.name, sp.csr_array(values), columns[0].row_numbers, names=tuple(self._sparse.own_names)
        )
