"""A training file's columns in their roles: label, weight, group, time and features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyclass.data.image_io import IMAGE
from manyclass.data.sparse_column import SPARSE, SparseColumn
from manyclass.data.table import Column, Table, name_key
from manyclass.io.file_table import SENTENCE, TEXT, FileTable, is_place
from manyclass.io.image_paths import with_images_located
from manyclass.io.labels import Label, as_used, check_some, groups_in, label_columns, labels_of, weights_in
from manyclass.io.readers.request import FastPathOptions, ReadHints
from manyclass.io.source import Source
from manyclass.io.spreading import for_training, with_own_columns, without_features
from manyclass.io.tables import alike_batches, find_column, whole_table
from manyclass.utils import limits
from manyclass.utils.errors import InputError, quoted

_KEPT_UNLABELLED = 30_000  # rows; training takes fewer, once it has dropped the copies


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named, besides the label."""

    ignored: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    sequence: str | None = None  # it stays among the features, whatever other role it has
    kept: Sequence[str] = ()  # for the output, whatever their role
    typed: Sequence[str] = ()  # by --type, so that their lists are not spread
    features: Sequence[str] | None = None  # if given, no other column is one
    links_sentences: bool = False  # whether those of a CoNLL file are to be sequences

    @property
    def needed_ignored(self) -> Sequence[str]:
        """The ignored columns that the data must have, since a misspelled one would stay among the features."""
        return self.ignored if self.features is None else ()

    @property
    def taken(self) -> list[str]:
        others = self.weight, self.group, self.time, self.sequence
        return [*self.ignored, *(name for name in others if name is not None)]


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label, split by role. `unlabelled` counts those that have none.

    Of a whole file, `unlabelled_sample` has the features of some of those, as they stand there.
    """

    features: Table
    labels: Column
    weights: np.ndarray | None
    groups: list[str | None] | None
    unlabelled: int
    times: Column | None
    kept: list[Column]
    label: Label  # as it was used
    file: FileTable  # without its rows
    sequence: str | None
    unlabelled_sample: Table | None = None

    def name_of(self, name: str) -> str:
        """The file's own name for a column that the user has named."""
        return name if (column := self.file.find(name)) is None else column.name

    def with_images_located(self, types: dict[str, str], source: Source) -> "Labelled":
        """The same rows, with the paths in columns of the type "image" resolved."""
        names = [name for name, kind in types.items() if kind == IMAGE]
        sample = self.unlabelled_sample and with_images_located(self.unlabelled_sample, names, source)
        return replace(self, features=with_images_located(self.features, names, source), unlabelled_sample=sample)

    @property
    def header(self) -> list[str]:
        """The file's column names in order, or none if its format has no order for a later file to follow."""
        has_order = self.file.sparse is None and (self.file.has_names or self.file.label is None)
        return [name for name in self.file.names if name not in self.file.aside] if has_order else []


def expected_by_name(names: Sequence[str]) -> ReadHints:
    """Hints for a reader from the columns that the user named. Numbers are left out, as rows hold numbers too."""
    words = [name for name in names if not is_place(name) or not name.isdecimal()]
    return ReadHints(words, by_place=bool(names) and all(map(is_place, names)))


def read_labelled(source: Source, label: Label, roles: Roles) -> Labelled:
    """Read all of a training file into memory, and split it by role."""
    return labelled(whole_file(source, label, roles), source, label, roles)


def whole_file(source: Source, label: Label, roles: Roles) -> FileTable:
    """Read all of a training file into memory."""
    return _joined(list(training_batches(source, label, roles, FastPathOptions())), source, label)


def _joined(tables: list[FileTable], source: Source, label: Label) -> FileTable:
    return whole_table(tables, source, () if label.is_number else label.names)


def training_batches(source: Source, label: Label, roles: Roles, fast_path: FastPathOptions) -> Iterator[FileTable]:
    """Yield a training file's batches, each checked for its label."""
    names = [*label.names, *roles.taken, *roles.kept]

    def checked(table: FileTable, file: str) -> FileTable:
        table = with_own_columns(table, names)
        label_columns(table, label, file)
        return table

    return alike_batches(source, replace(expected_by_name(names), fast_path=fast_path, ignored=roles.ignored), checked)


def whole_labelled(tables: list[FileTable], source: Source, label: Label, roles: Roles) -> Labelled:
    """Join the batches and split them by role. Empties `tables`."""
    return labelled(_joined(tables, source, label), source, label, roles)


def labelled(table: FileTable, source: Source, label: Label, roles: Roles, is_whole: bool = True) -> Labelled:
    """Split a table by role. Unless it `is_whole` it may have no label at all, and its sparse features stay sparse."""
    levels, n_rows = label_columns(table, label, source), len(table)
    if table.tokens and roles.links_sentences and not roles.sequence and SENTENCE not in map(name_key, roles.ignored):
        roles = replace(roles, sequence=SENTENCE)
    with source.errors_with_location():
        used = as_used(table, levels, label)
        labels, rows, unlabelled = labels_of(table, levels, used)
    if is_whole:
        label.changes.finish()
        if len(unlabelled) < n_rows and not len(rows):
            raise InputError(f"The label map drops every class of {source}. Keep at least two.")
        is_filled = np.flatnonzero([bool(cell.strip()) for cell in labels.strings()]) if used.are_sets else rows
        check_some(is_filled, labels, source)
    if not used.is_number:
        limits.CLASSES.check(_class_count(labels, used), f"Column {quoted(labels.name)} of {source}")
    sample = table.take(_drawn(unlabelled)) if is_whole and len(unlabelled) else None
    if len(rows) < n_rows:
        table, labels = table.take(rows), labels.take(rows)
    needed = roles.needed_ignored if is_whole else ()
    absent = [name for name in roles.ignored if name not in needed and table.find(name) is None]
    found = {name: find_column(table, name, source) for name in (*roles.taken, *roles.kept) if name not in absent}
    with_roles = [*levels, *(found[name] for name in roles.taken if name in found)]
    taken = {*table.aside, *(column.name for column in with_roles)}
    if roles.features is not None and table.sparse is None:
        wanted = {name_key(own) for name in roles.features for own in (name, name.rpartition("[")[0])}
        taken |= {name for name in table.names if name_key(name) not in wanted}
    weight = found[roles.weight] if roles.weight else table.find(table.weight) if table.weight else None
    with source.errors_with_location():
        features = _features(table, taken, roles.typed, is_whole)
        weights = None if weight is None else weights_in(weight)
    if not features:
        raise InputError(f"{source} has no column to learn from, besides the label and those set aside. Add one.")
    limits.COLUMNS.check(len(features), str(source))
    if roles.sequence is not None:
        if found[roles.sequence].name == labels.name:
            name = quoted(roles.sequence)
            raise InputError(f"Column {name} is the label, so it cannot name the sequences. Name another.")
        features.append(found[roles.sequence])
    split = Table(features, has_names=table.has_names or [column.name for column in features] != [TEXT])
    return Labelled(
        split,
        labels,
        None if weights is None or (weights == 1).all() else weights,
        None if roles.group is None else groups_in(found[roles.group]),
        len(unlabelled),
        None if roles.time is None else found[roles.time],
        list({found[name].name: found[name] for name in roles.kept}.values()),
        used,
        table.take(np.arange(0)),
        roles.sequence and found[roles.sequence].name,
        sample and _like(sample, split, weight),
    )


def _drawn(rows: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, min(len(rows), _KEPT_UNLABELLED), replace=False))


def _like(sample: Table, features: Table, weight: Column | None) -> Table | None:
    """Those columns of `features` that the sample has unspread, without any row whose weight is zero."""
    names = set(features.names)
    if not (columns := [own for own in sample.columns if own.name in names and own.kind != SPARSE]):
        return None
    table, weights = Table(columns, features.has_names), None if weight is None else sample.find(weight.name)
    return table if weights is None else table.take(np.flatnonzero(weights.numbers() != 0))


def _features(table: FileTable, taken: set[str], typed: Sequence[str], is_whole: bool) -> list[Column]:
    """The columns that are not `taken` by a role, with lists and sparse features spread for training."""
    left = (column for column in table.columns if column.name not in taken)
    left = (without_features(column, taken) if isinstance(column, SparseColumn) else column for column in left)
    whole, features = {id(table.find(name)) for name in typed}, list[Column]()
    for column in left:
        features += for_training(column, id(column) in whole) if is_whole or column.kind != SPARSE else [column]
    return features


def _class_count(labels: Column, label: Label) -> int:
    """The number of distinct classes, or of distinct members of sets."""
    cells = set(labels.cells.tolist())
    if label.are_sets and labels.kind == "O":
        return len({name.strip() for cell in cells for name in cell.split(label.separator)} - {""})
    return len(cells)
