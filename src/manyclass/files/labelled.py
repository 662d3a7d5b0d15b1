"""A file's columns in their roles: label, weight, group, time and features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyclass.core.errors import InputError, quoted
from manyclass.core.inputs import LARGEST_VALUE
from manyclass.core.taxonomy import joined_levels, unused_separator
from manyclass.features.numbers import parse_numbers
from manyclass.features.table_input import Column, Table, spelled
from manyclass.files.streams import blaming, display_name
from manyclass.files.tables import find_column, read_table


@dataclass(frozen=True)
class Label:
    """Several `names` are the levels of a tree. The `separator` stands between those, or between a set's labels."""

    names: Sequence[str]
    separator: str | None = None
    are_sets: bool = False
    is_number: bool = False


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label, and the number of those that have none."""

    features: Table
    labels: Column
    weights: np.ndarray | None
    groups: list[str | None] | None
    unlabelled: int
    times: Column | None
    kept: list[Column]  # for the output, whatever their role
    label: Label  # with the separator that was used


def labelled_rows(labels: Column) -> np.ndarray:
    """Only an empty cell is missing: NA and None are names like any other."""
    labels.refuse_nested()
    return np.flatnonzero([bool(label.strip()) for label in labels.strings()])


def joined_cells(labels: Column, separator: str) -> Column:
    """Parquet may hold each row's labels as a list."""
    if not labels.is_nested:
        return labels
    cells = [separator.join(map(spelled, () if cell is None else cell)) for cell in labels.cells.tolist()]
    return Column(labels.name, np.array(cells, dtype=object), labels.row_numbers)


def joined_columns(levels: list[Column], separator: str | None) -> tuple[Column, str | None]:
    """As paths, and the separator in them."""
    if len(levels) == 1:
        return levels[0], separator
    for column in levels:
        column.refuse_nested()
    separator = separator or unused_separator(cell for column in levels for cell in column.distinct[0])
    cells = list(zip(*(column.strings() for column in levels), strict=True))
    paths = np.array(joined_levels(cells, separator, levels[0].row_numbers), dtype=object)
    return Column(separator.join(column.name for column in levels), paths, levels[0].row_numbers), separator


def numbers_in(labels: Column) -> np.ndarray:
    """Labels to regress on, NaN where missing."""
    labels.refuse_nested()
    if (values := labels.plain_numbers) is None:
        cells, places = labels.distinct
        values, words, _ = parse_numbers(cells, decimal_comma=False)
        if words.any():
            raise labels.error(
                words[places].argmax(), "which is not a number. For classes, choose another --estimator."
            )
        values = values[places]
    if (wild := np.abs(values) > LARGEST_VALUE).any():
        raise labels.error(wild.argmax(), f"which is beyond ±{LARGEST_VALUE:g}. Mend the cell, or leave it empty.")
    return values.astype(np.float64)


def read_labelled(
    source: str,
    format: str | None,
    label: Label,
    ignored: Sequence[str],
    weight: str | None,
    group: str | None,
    time: str | None = None,
    kept: Sequence[str] = (),
    sequence: str | None = None,
) -> Labelled:
    """The column that names each row's `sequence` stays among the features, whatever other role it has."""
    roles = [*label.names, *ignored, *(name for name in (weight, group, time, sequence) if name is not None)]
    table, name = read_table(source, [*roles, *kept], format), display_name(source)
    n_rows, levels = len(table), [find_column(table, level, source) for level in label.names]
    with blaming(source):
        labels, separator = joined_columns(levels, label.separator)
        numbers = numbers_in(labels) if label.is_number else None
    labels = joined_cells(labels, separator or "") if label.are_sets else labels
    rows = labelled_rows(labels) if numbers is None else np.flatnonzero(~np.isnan(numbers))
    if len(rows) == 0:
        raise InputError(
            f"Column {quoted(labels.name)} of {name} is empty in every row. Name the column with the labels."
        )
    if label.are_sets:  # having no label is an answer
        rows = np.arange(n_rows)
    if len(rows) < n_rows:
        table, labels = table.take(rows), labels.take(rows)
    found = {role: find_column(table, role, source) for role in roles}
    taken = {column.name for column in found.values()}
    features = [column for column in table.columns if column.name not in taken]
    if not features:
        raise InputError(f"{name} has no column to learn from, besides the label and those set aside. Add one.")
    if sequence is not None:
        if found[sequence].name == labels.name:
            raise InputError(f"Column {quoted(sequence)} is the label, so it cannot name the sequences. Name another.")
        features.append(found[sequence])
    if numbers is not None:
        labels = Column(labels.name, numbers[rows], labels.row_numbers)
    elif labels.kind not in "biu":
        labels = Column(labels.name, np.array(labels.strings(), dtype=object), labels.row_numbers)
    with blaming(source):
        weights = None if weight is None else _weights(found[weight])
    groups = None if group is None else [cell.strip() or None for cell in found[group].strings()]
    times = None if time is None else found[time]
    copied = list({column.name: column for column in (find_column(table, name, source) for name in kept)}.values())
    used = replace(label, separator=separator)
    return Labelled(Table(features, has_names=True), labels, weights, groups, n_rows - len(rows), times, copied, used)


def _weights(column: Column) -> np.ndarray:
    cells, places = column.distinct
    weights = parse_numbers(cells, decimal_comma=False)[0][places]
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise column.error(wrong.argmax(), "which is not a weight. Give every labelled row a number, zero or more.")
    return weights
