"""A file's rows, with what its format says about the columns' roles."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table

LABEL, TEXT, FEATURES, SENTENCE = "label", "text", "features", "sentence"
_PLACE = re.compile(r"[1-9][0-9]{0,8}|first|last", re.IGNORECASE)
_NUMBERED = re.compile(r"column \d+")


def numbered(count: int) -> list[str]:
    """Names for the columns of a file that gives none."""
    return [f"column {place}" for place in range(1, count + 1)]


def are_numbered(names: Iterable[str]) -> bool:
    return all(map(_NUMBERED.fullmatch, names))


def is_place(name: str) -> bool:
    """Whether a name points at a column by position: a number, "first" or "last"."""
    return _PLACE.fullmatch(name) is not None


@dataclass(frozen=True)
class FileTable(Table):
    """A batch of a file's rows, with its columns' roles. Without `has_names`, the reader has made the names up."""

    label: str | None = None  # the label's column, unless the user names another
    separator: str | None = None  # between several labels in one cell
    weight: str | None = None  # the weights' column, likewise
    aside: tuple[str, ...] = ()  # columns that are never features
    label_warning: str | None = None  # why the label is not known, or may be the wrong one
    tokens: str | None = None  # the column of tokens, if rows form whole sentences, which `SENTENCE` numbers

    def find(self, name: str) -> Column | None:
        """The column of this name. In a file without names or a label of its own, a position serves too."""
        if not self.has_names and self.label is None and is_place(name):
            count = len(self.columns) - (self.tokens is not None)
            place = {"first": 1, "last": count}.get(name.lower()) or int(name)
            return self.columns[place - 1] if place <= count else None
        return super().find(name)

    @property
    def sparse(self) -> SparseColumn | None:
        return next((column for column in self.columns if isinstance(column, SparseColumn)), None)


def in_batches(table: FileTable, max_rows: int | None) -> Iterator[FileTable]:
    """Split a table into batches of at most `max_rows`. A table of sentences stays whole."""
    if max_rows is None or len(table) <= max_rows or table.tokens:
        yield table
        return
    for start, stop in itertools.pairwise([*range(0, len(table), max_rows), len(table)]):
        yield table.take(np.arange(start, stop))
