"""Labelled rows in the form in which they wait on disk: a few arrays, however many columns there are."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.data.cells import strings
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table, name_key
from manyclass.io.joining import stacked_sparse
from manyclass.io.labelled import Labelled
from manyclass.io.readers.plain_numbers import as_floats
from manyclass.io.spreading import dense_indices
from manyclass.models.out_of_core.class_counts import LabelledRows, group_keys

# A chunk is a dict of arrays, whose last axis is the rows, and perhaps a CSR matrix. A column is under its name, unless
# it is among the numbers.
Chunk = dict[Any, Any]
Packs = tuple[tuple[str, ...], ...]  # the names of a chunk's narrow and of its wide numbers
NARROW, WIDE, LABELS, WEIGHTS, ROW_NUMBERS, GROUPS, TIMES, SAMPLE_KEYS, PLACES = range(9)

_NARROW_EXACT = 2**24
_MAX_OFFSET = 16  # times a column's range; past it, float32 would lose digits that centring keeps


def taken(chunk: Chunk, rows: np.ndarray | slice) -> Chunk:
    def of(cells: Matrix) -> Matrix:
        if is_sparse(cells):
            return cells[rows]
        return np.ascontiguousarray(cells[..., rows]) if isinstance(rows, slice) else cells.take(rows, axis=-1)

    return {key: of(cells) for key, cells in chunk.items()}


def stacked(chunks: Sequence[Chunk]) -> Chunk:
    columns = {key: [chunk[key] for chunk in chunks] for key in chunks[0]}
    return {key: stacked_sparse(own) if is_sparse(own[0]) else np.concatenate(own, -1) for key, own in columns.items()}


class ChunkLayout:
    """Learns from each batch how its columns come, and then gives every chunk the same form."""

    def __init__(self, first: Labelled, as_typed: Iterable[str]) -> None:
        self._has_names, self._as_typed = first.features.has_names, set(map(first.name_of, as_typed))
        self._columns, self._by_key = dict[Any, Column](), dict[str, str]()
        self._kinds, self._chunks_with = dict[Any, set[Any]](), dict[Any, int]()
        self._ranges: dict[tuple[str, ...], np.ndarray] = {}
        self._used, self._n_entries, self._n_chunks = np.zeros(0, np.int64), 0, 0
        self.n_rows = 0

    def packed(self, rows: Labelled) -> tuple[Packs, Chunk]:
        """A batch as a chunk, and the names of the numbers in it."""
        count, chunk, numbers = len(rows.labels), Chunk(), dict[str, np.ndarray]()
        for name, column in zip(self._names_of(rows.features), rows.features.columns, strict=True):
            if (values := None if name in self._as_typed else as_floats(column)) is not None:
                numbers[name] = values
            else:
                chunk[name] = self._noted(name, column)
        chunk |= {LABELS: self._noted(LABELS, rows.labels), ROW_NUMBERS: rows.features.row_numbers}
        chunk[WEIGHTS] = np.ones(count) if rows.weights is None else rows.weights
        if rows.groups is not None:
            chunk[GROUPS] = group_keys(rows.groups)
        if rows.times is not None:
            chunk[TIMES] = self._noted(TIMES, rows.times)
        self.n_rows += count
        self._n_chunks += 1
        ranges = np.array([(np.fmin.reduce(own), np.fmax.reduce(own)) for own in numbers.values()]).reshape(-1, 2)
        is_narrow, packs = _suit_float32(ranges), []
        for key, dtype, chosen in ((NARROW, np.float32, is_narrow), (WIDE, np.float64, ~is_narrow)):
            names = tuple(compress(numbers, chosen))
            packs.append(names)
            chunk[key] = np.array([numbers[name] for name in names], dtype).reshape(len(names), count)
        self._widen(tuple(numbers), ranges)
        return tuple(packs), chunk

    def _names_of(self, table: Table) -> list[str]:
        """The table's column names as first seen, since another file may spell one in another case."""
        names, own = table.names, set(table.names)
        for at, name in enumerate(names):
            if name not in self._columns and (twin := self._by_key.setdefault(name_key(name), name)) not in own:
                names[at] = twin
            if names[at] not in self._columns:
                self._columns[names[at]] = replace(table.columns[at].take(np.arange(0)), name=name)
        return names

    def _noted(self, key: int | str, column: Column) -> Matrix:
        if key not in self._kinds:
            self._columns[key] = replace(column.take(np.arange(0)), name=key if isinstance(key, str) else column.name)
        self._kinds.setdefault(key, set()).add(column.kind)
        self._chunks_with[key] = self._chunks_with.get(key, 0) + 1
        if isinstance(column, SparseColumn):
            self._used, self._n_entries = np.union1d(self._used, column.used), self._n_entries + column.cells.nnz
        return column.cells

    def _widen(self, names: tuple[str, ...], ranges: np.ndarray) -> None:
        known = self._ranges.setdefault(names, ranges)
        known[:, 0], known[:, 1] = np.fmin(known[:, 0], ranges[:, 0]), np.fmax(known[:, 1], ranges[:, 1])

    def settle(self) -> None:
        """Choose each column's form, once all rows have been packed."""
        ends: dict[str, list[np.ndarray]] = {}
        for names, ranges in self._ranges.items():
            for name, own in zip(names, ranges, strict=True):
                ends.setdefault(name, []).append(own)
        numbers = [name for name in self._columns if name in ends and name not in self._kinds]
        ranges = np.array([(np.fmin.reduce(ends[name], None), np.fmax.reduce(ends[name], None)) for name in numbers])
        is_narrow = _suit_float32(ranges.reshape(-1, 2))
        self._numbers = tuple(tuple(compress(numbers, chosen)) for chosen in (is_narrow, ~is_narrow))
        self._mixed = {
            key for key, kinds in self._kinds.items() if len(kinds) > 1 or self._chunks_with[key] < self._n_chunks
        }

    def uniform(self, packs: Packs, chunk: Chunk) -> Chunk:
        """The chunk in the settled form: a column that came in several kinds as strings, and an absent one empty."""
        if packs == self._numbers and not self._mixed:
            return chunk
        count = len(chunk[WEIGHTS])
        numbers = _unpacked(packs, chunk)
        absent, chunk = np.full(count, np.nan), dict(chunk)
        for key, (dtype, names) in enumerate(zip((np.float32, np.float64), self._numbers, strict=True)):
            chunk[key] = np.array([numbers.get(name, absent) for name in names], dtype).reshape(len(names), count)
        for key in self._mixed:
            chunk[key] = self.spelled(key, chunk[key] if key in chunk else numbers.get(key, absent))
        return chunk

    def spelled(self, key: int | str, cells: np.ndarray) -> np.ndarray:
        if key not in self._mixed:
            return cells
        words = Column("", cells, range(len(cells))).strings()
        return np.array(words, object) if key == LABELS else strings(words)

    def rows(self, chunk: Chunk) -> LabelledRows:
        """The rows of a uniform chunk."""
        numbers, columns = chunk[ROW_NUMBERS], []
        cells = _unpacked(self._numbers, chunk)
        for name, like in self._columns.items():
            if name in cells:
                columns.append(Column(name, cells[name], numbers))
            elif isinstance(name, str):
                columns += self._spread(replace(like, cells=chunk[name], row_numbers=numbers))
        times = replace(self._columns[TIMES], cells=chunk[TIMES], row_numbers=numbers) if TIMES in chunk else None
        return LabelledRows(
            Table(columns, self._has_names), chunk[LABELS], chunk[WEIGHTS], chunk[SAMPLE_KEYS], chunk.get(GROUPS), times
        )

    def _spread(self, column: Column) -> list[Column]:
        if not isinstance(column, SparseColumn):
            return [column]
        indices = dense_indices(column, self._used, self._n_entries, self.n_rows)
        return [column] if indices is None else column.columns_at(indices)


def _unpacked(packs: Packs, chunk: Chunk) -> dict[str, np.ndarray]:
    """A chunk's numbers, by the names of their columns."""
    return {name: own for key, names in enumerate(packs) for name, own in zip(names, chunk[key], strict=True)}


def _suit_float32(ranges: np.ndarray) -> np.ndarray:
    """Whether float32, which features are in the end, holds each column, given its least and greatest value."""
    with np.errstate(invalid="ignore"):
        sizes, spans = np.abs(ranges).max(axis=1), ranges[:, 1] - ranges[:, 0]
        is_small_whole = (spans == 0) & (sizes % 1 == 0)
    return np.isnan(sizes) | (
        (sizes < _NARROW_EXACT) & (is_small_whole | ((sizes <= _MAX_OFFSET * spans) & (sizes > 1e-20)))
    )
