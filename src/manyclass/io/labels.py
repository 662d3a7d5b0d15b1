"""A file's labels as one column: classes, paths, sets or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from manyclass.core.targets.class_spelling import class_key
from manyclass.core.targets.taxonomy import joined_levels, unused_separator
from manyclass.data.cells import as_text
from manyclass.data.table import Column
from manyclass.io.file_table import FileTable, are_numbered
from manyclass.io.relabelling import Relabelling
from manyclass.io.tables import find_column
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError, listed, quoted, warn

_SET_SEPARATORS = ("|", ";", " || ")


@dataclass(frozen=True)
class Label:
    """How to find and read the label. Several `names` are the levels of a tree; none leaves it to the format."""

    names: Sequence[str]
    separator: str | None = None  # between the levels, or between a set's labels
    are_sets: bool = False
    is_number: bool = False
    assumed: bool = False  # whether the format's own label may stand in for the names
    changes: Relabelling = field(default_factory=Relabelling)


def label_columns(table: FileTable, label: Label, file: object, features: Sequence[str] = ()) -> list[Column]:
    """The label's column, or one for each level. One of the model's `features` never stands in for it."""
    own = None if table.label is None else table.find(table.label)
    if label.names and not (label.assumed and any(table.find(name) is None for name in label.names)):
        return [find_column(table, name, file) for name in label.names]
    is_free = not any(table.find(name) is own for name in features)
    if own is not None and is_free and (own.name in table.aside or not label.are_sets or not label.names):
        return [own]
    if table.tokens and not label.names and len(table.columns) > 2:
        return [find_column(table, "last", file)]
    if table.label_warning:
        raise InputError(f"{file}: {table.label_warning}")
    if label.names:
        return [find_column(table, name, file) for name in label.names]
    by_number = f"a number from 1 to {len(table.columns)}"
    choices = by_number if are_numbered(table.names) else f"one of {listed(table.names, 12)}"
    raise InputError(f"{file} does not say which column is the label. Add --label, with {choices}.")


def as_used(table: FileTable, levels: list[Column], label: Label) -> Label:
    """The label as training uses it: with a separator for levels, and as sets if the file gives a row several."""
    if table.label_warning and not label.names:
        warn(table.label_warning)
    if len(levels) > 1:
        for column in levels:
            column.refuse_nested()
        cells = (cell for column in levels for cell in column.distinct[0])
        return replace(label, separator=label.separator or unused_separator(cells))
    sets = None if label.separator or label.is_number else _sets_in(table, levels[0])
    if sets is None or all(len(own) < 2 for own in sets):
        return label
    names = "\n".join({name for own in sets for name in own})
    return replace(label, separator=next((own for own in _SET_SEPARATORS if own not in names), "\x1f"), are_sets=True)


def _sets_in(table: FileTable, column: Column) -> list[list[str]] | None:
    """Each row's labels, if the format has a way to give several."""
    if column.is_nested:
        return [_labels_in(cell) for cell in column.cells.tolist()]
    separator = table.separator if column.name == table.label else None
    if separator is None or separator not in "".join(cells := column.strings()):
        return None
    return [[name for name in cell.split(separator) if name] for cell in cells]


def _labels_in(cell: object) -> list[str]:
    return [name for name in map(as_text, cell if isinstance(cell, list) else [cell]) if name]


def labels_of(table: FileTable, levels: list[Column], label: Label) -> tuple[Column, np.ndarray, np.ndarray]:
    """The labels as one column, the rows that have one, and those that have none. The rest are of dropped classes.

    Only an empty cell is missing: NA and None are names. An empty set is a label, unless the file marks it unknown.
    """
    column = levels[0]
    if len(levels) > 1:
        assert label.separator is not None
        cells = list(zip(*(own.strings() for own in levels), strict=True))
        paths = np.array(joined_levels(cells, label.separator, column.row_numbers), dtype=object)
        column = Column(label.separator.join(own.name for own in levels), paths, column.row_numbers)
    if label.is_number:
        numbers = _numbers_in(column)
        is_missing = np.isnan(numbers)
        return Column(column.name, numbers, column.row_numbers), np.flatnonzero(~is_missing), np.flatnonzero(is_missing)
    is_known = [cell == cell for cell in column.cells.tolist()] if column.is_nested else np.ones(len(column), bool)
    if (sets := _sets_in(table, column)) is not None:
        joined = np.array(list(map((label.separator or "|").join, sets)), dtype=object)
        column = Column(column.name, joined, column.row_numbers)
        if not label.are_sets and (several := [len(own) > 1 for own in sets]).count(True):
            raise column.error(several.index(True), "which is several labels, but the model gives one a row. Keep one.")
    if column.kind not in "biu":
        column = Column(column.name, np.array(column.strings(), dtype=object), column.row_numbers)
    is_dropped = np.zeros(len(column), bool)
    if label.changes:
        column, is_dropped = label.changes.applied(table, column, label.separator if label.are_sets else None)
    if not label.are_sets and column.kind == "O":
        is_known = np.fromiter(map(bool, map(str.strip, column.cells.tolist())), bool, len(column))
    return column, np.flatnonzero(is_known & ~is_dropped), np.flatnonzero(np.logical_not(is_known))


def _numbers_in(labels: Column) -> np.ndarray:
    """Parse the targets of a regression, with NaN where missing."""
    labels.refuse_nested()
    if (values := labels.plain_numbers) is None:
        values, words, _ = labels.parsed_numbers()
        if words.any():
            raise labels.error(words.argmax(), "which is not a number. For classes, choose another --estimator.")
    if (wild := np.abs(values) > LARGEST_VALUE).any():
        raise labels.error(wild.argmax(), f"which is beyond ±{LARGEST_VALUE:g}. Mend the cell, or leave it empty.")
    return values.astype(np.float64)


def groups_in(column: Column) -> list[str | None]:
    """Each row's group, or None where the cell is blank."""
    return [class_key(cell.strip()) or None for cell in column.strings()]


def weights_in(column: Column) -> np.ndarray:
    """Parse the rows' weights, and refuse any that is missing or negative."""
    weights = column.numbers()
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise column.error(wrong.argmax(), "which is not a weight. Give every labelled row a number, zero or more.")
    return weights


def check_some(rows: np.ndarray, labels: Column, file: object) -> None:
    """Refuse a label column in which no row has a label."""
    if not len(rows):
        name = quoted(labels.name)
        raise InputError(f"Column {name} of {file} is empty in every row. Name the column with the labels.")
