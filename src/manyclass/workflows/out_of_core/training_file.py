"""Reading a training file into memory if it fits, and otherwise through the disk."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from manyclass.auto.out_of_core.in_parts import Origin
from manyclass.data.footprint import footprint
from manyclass.data.table import Column, Table
from manyclass.io.file_table import FileTable
from manyclass.io.joining import in_one_spelling
from manyclass.io.labelled import Labelled, Roles, labelled, training_batches, whole_labelled
from manyclass.io.labels import Label
from manyclass.io.readers.formats import format_by_name
from manyclass.io.readers.plain_numbers import as_floats
from manyclass.io.readers.request import FastPathOptions
from manyclass.io.source import Source
from manyclass.io.tables import find_column
from manyclass.utils.errors import InputError, in_bytes, quoted, warn
from manyclass.utils.memory import machine_memory, resident_bytes

_PROGRAM = 280e6  # the libraries take a little less; a fixed figure gives every run the same sample
_RESERVE = 150e6  # for the compiler and its code, and what the allocator keeps
_MIN_ROOM = 40e6
_BATCH_BYTES, _BATCHES_IN_ROOM = 2**26, 8
_HELD_BATCH_BYTES, _HASTY_CELLS = 2**24, 2**20  # fewer cells would not repay compiling the quick reader
_HEAD_ROWS = 500
_HELD_SHARE = 0.7  # of the machine's memory


def room_under(bound: int) -> int:
    """What a bound on the whole process leaves for the job."""
    program = max(_PROGRAM, 50e6 * np.ceil(resident_bytes() / 50e6) * (resident_bytes() > _PROGRAM))
    if bound < (least := program + _RESERVE + _MIN_ROOM):
        raise InputError(
            f"--memory {in_bytes(bound)} cannot be met, since the program itself needs most of {in_bytes(least)}. "
            "Allow at least that."
        )
    return int(bound - program - _RESERVE)


class TrainingFile:
    """`rows` are all the labelled rows if it `is_held`, and otherwise the first few."""

    def __init__(
        self, source: Source, label: Label, roles: Roles, types: dict[str, str], memory: int | None, may_spill: bool
    ) -> None:
        """Without a bound on `memory`, rows are held until it is plain that they would not fit."""
        self._source, self._label, self._roles = source, label, roles
        self._as_typed = [name for name, kind in types.items() if kind != "number"]
        fast_path = FastPathOptions([*label.names, *roles.taken, *self._as_typed])
        self._room = room_under(memory) if memory else 0
        tables = training_batches(source, label, roles, fast_path)
        held: list[FileTable] = []
        needed = cells = 0
        while not memory and (table := next(tables, None)) is not None:
            held.append(table)
            needed += _footprint(table, roles) if may_spill and not (table.tokens and roles.links_sentences) else 0
            foreseen = needed * _times_as_long(source, table) if len(held) == 1 and needed else needed
            if foreseen > _HELD_SHARE * machine_memory():
                self._room = max(machine_memory() // 3, int(_MIN_ROOM))
                break
            cells += len(table) * len(table.columns)
            if cells > _HASTY_CELLS and not fast_path.batch_bytes and (numbers := _of_numbers(table)):
                fast_path.numbers, fast_path.batch_bytes = numbers, _HELD_BATCH_BYTES
            del table
        self.is_held, self.unlabelled = not self._room, 0
        if self.is_held:
            self.rows = whole_labelled(held, source, label, roles)
            return
        if not memory:
            warn(f"{source} would not fit in memory, so it is trained from disk, and only some families race.")
        fast_path.numbers, fast_path.batch_bytes = None, min(_BATCH_BYTES, self._room // _BATCHES_IN_ROOM)
        self._batches = self._labelled(itertools.chain(_drained(deque(held)), tables))
        held.clear()
        self._first = deque([next(self._batches)])
        self.rows = head_of(self._first[0])

    def _labelled(self, tables: Iterator[FileTable]) -> Iterator[Labelled]:
        source, n_rows, absent, heads = self._source, 0, set(self._roles.ignored), dict[str, Column]()
        for table in tables:
            absent = {name for name in absent if table.find(name) is None}
            _check_spellings(table, heads, source)
            rows = one_class_a_row(labelled(table, source, self._label, self._roles, is_whole=False), source)
            n_rows += len(rows.labels)
            self.unlabelled += rows.unlabelled
            del table
            if len(rows.labels):
                yield rows
        for name in absent:
            find_column(rows.file, name, source)
        if not n_rows:
            raise InputError(f"{source} has no row with a label. Name the column with the labels.")

    def fit(self, model: Any, origin: Origin) -> Table:
        """From disk. Returns the rows of the sample."""
        from manyclass.workflows.out_of_core.on_disk import fit_from_disk

        batches = itertools.chain(_drained(self._first), self._batches)
        sample = fit_from_disk(model, batches, self._source, self._as_typed, self._room, origin)
        return sample.rows.features


def _footprint(table: FileTable, roles: Roles) -> int:
    ignored = {column.name for column in map(table.find, roles.ignored) if column is not None}
    return footprint(Table([own for own in table.columns if own.name not in ignored] or table.columns, True))


def _of_numbers(table: FileTable) -> list[str]:
    """A column of nothing but gaps may yet turn out to hold words, among which "None" is one."""
    heads = (column.take(np.arange(min(_HEAD_ROWS, len(column)))) for column in table.columns if column.kind == "T")
    return [head.name for head in heads if (values := as_floats(head)) is not None and not np.isnan(values).all()]


def _times_as_long(source: Source, first: FileTable) -> float:
    """Than this batch, at the least. A CSV file's size tells, so its rows need not be held in vain."""
    if any(column.kind != "T" for column in first.columns) or not all(Path(path).is_file() for path in source.paths):
        return 1
    size = sum(int(np.strings.str_len(column.cells).sum()) + len(column) for column in first.columns)
    is_delimited = all(format_by_name(path) == "csv" for path in source.paths)
    return max(1, is_delimited * sum(Path(path).stat().st_size for path in source.paths) / size)


def _drained(items: deque[Any]) -> Iterator[Any]:
    while items:
        yield items.popleft()


def head_of(rows: Labelled) -> Labelled:
    first = np.arange(min(_HEAD_ROWS, len(rows.labels)))
    times = None if rows.times is None else rows.times.take(first)
    return replace(
        rows, features=rows.features.take(first), labels=rows.labels.take(first), weights=None, groups=None, times=times
    )


def one_class_a_row(rows: Labelled, source: object) -> Labelled:
    if rows.label.are_sets:
        raise InputError(f"{source} gives several labels a row, which needs all rows in one memory. Use fewer rows.")
    return rows


def _check_spellings(table: FileTable, heads: dict[str, Column], source: Source) -> None:
    """Once the rows of several files are shuffled together, a doubtful cell could not be settled by its own file."""
    for column in (own for own in table.columns if own.kind == "T" and len(own)):
        if column.name not in heads or heads[column.name].locale is not column.locale:
            own = column.take(np.arange(min(_HEAD_ROWS, len(column))))
            pair = [heads.setdefault(column.name, own), own]
            if any(after is not before for after, before in zip(in_one_spelling(pair), pair, strict=True)):
                raise InputError(
                    f"{source} spell the numbers or dates of column {quoted(column.name)} in different ways, which "
                    "cannot be settled from disk. Save the files alike."
                )
