"""Reading a training file into memory if it fits, and otherwise through the disk."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.out_of_core.in_parts import Origin
from manyclass.data.footprint import footprint
from manyclass.data.table import Column, Table
from manyclass.io.file_table import FileTable
from manyclass.io.joining import in_one_spelling
from manyclass.io.labelled import Labelled, Roles, labelled, training_batches, whole_labelled
from manyclass.io.labels import Label
from manyclass.io.readers.plain_numbers import as_floats
from manyclass.io.readers.request import FastPathOptions
from manyclass.io.source import Source
from manyclass.io.tables import find_column
from manyclass.utils.errors import InputError, in_bytes, quoted, warn
from manyclass.utils.memory import machine_memory, resident_bytes
from manyclass.workflows.timed_reading import times_as_long, until_fair_sample

_PROGRAM = 280e6  # the libraries take a little less; a fixed figure gives every run the same sample
_RESERVE = 150e6  # for the compiler and its code, and what the allocator keeps
_MIN_BUDGET = 40e6
_BATCH_BYTES, _BATCHES_IN_BUDGET = 2**26, 8
_HELD_BATCH_BYTES, _FAST_PATH_CELLS = 2**24, 2**20  # fewer cells would not repay compiling the fast path
_HEAD_ROWS = 500
_HELD_FRACTION = 0.7  # of the machine's memory


def budget_under(bound: int) -> int:
    """The memory budget that a bound on the whole process leaves for the job."""
    program = max(_PROGRAM, 50e6 * np.ceil(resident_bytes() / 50e6) * (resident_bytes() > _PROGRAM))
    if bound < (least := program + _RESERVE + _MIN_BUDGET):
        raise InputError(
            f"--memory {in_bytes(bound)} cannot be met, since the program itself needs most of {in_bytes(least)}. "
            "Allow at least that."
        )
    return int(bound - program - _RESERVE)


class TrainingFile:
    """A training file. `rows` are all the labelled rows if it `is_held`, and otherwise the first few."""

    def __init__(
        self,
        source: Source,
        label: Label,
        roles: Roles,
        types: dict[str, str],
        memory: int | None,
        may_spill: bool,
        stop: float = math.inf,
    ) -> None:
        """Without a bound on `memory`, rows are held until it is plain that they would not fit.

        From the time `stop` on, reading ends as soon as the rows so far are a fair sample.
        """
        self._source, self._label, self._roles = source, label, roles
        self._as_typed = [name for name, kind in types.items() if kind != "number"]
        fast_path = FastPathOptions([*label.names, *roles.taken, *self._as_typed])
        self._budget, held = budget_under(memory) if memory else 0, list[FileTable]()
        tables = training_batches(source, label, roles, fast_path)
        if math.isfinite(stop):
            tables = until_fair_sample(tables, source, label, roles, stop)
        if not memory and not self._hold(_speeding_up(tables, fast_path), held, may_spill):
            self._budget = max(machine_memory() // 3, int(_MIN_BUDGET))
        self.is_held, self.unlabelled = not self._budget, 0
        if self.is_held:
            self.rows = whole_labelled(held, source, label, roles)
            return
        if not memory:
            warn(f"{source} would not fit in memory, so it is trained from disk, and only some families are tried.")
        fast_path.numbers, fast_path.batch_bytes = None, min(_BATCH_BYTES, self._budget // _BATCHES_IN_BUDGET)
        self._batches = self._labelled(itertools.chain(_drained(deque(held)), tables))
        held.clear()
        self._first = deque([next(self._batches)])
        self.rows = head_of(self._first[0])

    def _hold(self, tables: Iterator[FileTable], held: list[FileTable], may_spill: bool) -> bool:
        """Move the tables into `held` until it is plain that they would not fit. Returns whether all are there."""
        needed = 0
        for table in tables:
            held.append(table)
            if may_spill and not (table.tokens and self._roles.links_sentences):
                needed += _footprint(table, self._roles)
            foreseen = needed * times_as_long(self._source, table) if len(held) == 1 and needed else needed
            if foreseen > _HELD_FRACTION * machine_memory():
                return False
        return True

    def _labelled(self, tables: Iterator[FileTable]) -> Iterator[Labelled]:
        """Yield the batches that have labels, split by role."""
        source, n_rows, absent, heads = self._source, 0, set(self._roles.needed_ignored), dict[str, Column]()
        for table in tables:
            absent = {name for name in absent if table.find(name) is None}
            _check_spellings(table, heads, source)
            rows = one_class_a_row(table, source, self._label, self._roles)
            n_rows += len(rows.labels)
            self.unlabelled += rows.unlabelled
            del table
            if len(rows.labels):
                yield rows
        self._label.changes.finish()
        for name in absent:
            find_column(rows.file, name, source)
        if not n_rows:
            raise no_labels(source)

    def fit(self, model: AutoClassifier, origin: Origin) -> Table:
        """Fit the model from disk. Returns the rows of the sample."""
        from manyclass.workflows.out_of_core.on_disk import fit_from_disk

        batches = itertools.chain(_drained(self._first), self._batches)
        sample = fit_from_disk(model, batches, self._source, self._as_typed, self._budget, origin)
        return sample.rows.features


def _speeding_up(tables: Iterator[FileTable], fast_path: FastPathOptions) -> Iterator[FileTable]:
    """Yield the tables, and turn the reader's fast path on once the file proves large."""
    cells = 0
    for table in tables:
        cells += len(table) * len(table.columns)
        if cells > _FAST_PATH_CELLS and not fast_path.batch_bytes and (numbers := _of_numbers(table)):
            fast_path.numbers, fast_path.batch_bytes = numbers, _HELD_BATCH_BYTES
        yield table


def _footprint(table: FileTable, roles: Roles) -> int:
    ignored = {column.name for column in map(table.find, roles.ignored) if column is not None}
    return footprint(Table([own for own in table.columns if own.name not in ignored] or table.columns, True))


def _of_numbers(table: FileTable) -> list[str]:
    """The names of the columns that start with numbers. An empty one may yet hold words, such as None."""
    heads = (column.take(np.arange(min(_HEAD_ROWS, len(column)))) for column in table.columns if column.kind == "T")
    return [head.name for head in heads if (values := as_floats(head)) is not None and not np.isnan(values).all()]


def _drained(items: deque[Any]) -> Iterator[Any]:
    while items:
        yield items.popleft()


def head_of(rows: Labelled) -> Labelled:
    first = np.arange(min(_HEAD_ROWS, len(rows.labels)))
    times = None if rows.times is None else rows.times.take(first)
    return replace(
        rows, features=rows.features.take(first), labels=rows.labels.take(first), weights=None, groups=None, times=times
    )


def one_class_a_row(table: FileTable, source: Source, label: Label, roles: Roles) -> Labelled:
    """Split a batch by role, and refuse sets of labels."""
    if (rows := labelled(table, source, label, roles, is_whole=False)).label.are_sets:
        raise InputError(f"{source} gives several labels a row, which needs all rows in one memory. Use fewer rows.")
    return rows


def no_labels(source: Source) -> InputError:
    return InputError(f"{source} has no row with a label. Name the column with the labels.")


def _check_spellings(table: FileTable, heads: dict[str, Column], source: Source) -> None:
    """Refuse files that format a column differently, since shuffled rows no longer know their own file."""
    for column in (own for own in table.columns if own.kind == "T" and len(own)):
        if column.name not in heads or heads[column.name].locale is not column.locale:
            own = column.take(np.arange(min(_HEAD_ROWS, len(column))))
            pair = [heads.setdefault(column.name, own), own]
            if any(after is not before for after, before in zip(in_one_spelling(pair), pair, strict=True)):
                raise InputError(
                    f"{source} spell the numbers or dates of column {quoted(column.name)} in different ways, which "
                    "cannot be settled from disk. Save the files alike."
                )
