"""Data files that the workers of a cluster read for themselves, a file to a task. All must see the same paths."""

import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.out_of_core.in_parts import Origin
from manyclass.auto.out_of_core.on_cluster import fit_to_parts
from manyclass.core.dask.cluster import ClusterParts, in_order, submitted
from manyclass.core.validation import seed_from
from manyclass.data.table import Column, Table
from manyclass.io.file_table import FileTable
from manyclass.io.joining import joined
from manyclass.io.labelled import Roles, training_batches
from manyclass.io.labels import Label
from manyclass.io.readers.folder import data_files_in
from manyclass.io.readers.formats import format_by_name
from manyclass.io.readers.request import FastPathOptions
from manyclass.io.source import ReadOptions, Source
from manyclass.io.tables import check_alike, find_column
from manyclass.models.out_of_core.class_counts import LabelledRows
from manyclass.runtime.pipeline import PipelineModel, Scores
from manyclass.utils import progress
from manyclass.utils.errors import InputError, collecting_warnings, warn
from manyclass.utils.parts import Result
from manyclass.workflows.out_of_core.training_file import head_of, no_labels, one_class_a_row
from manyclass.workflows.scoring import FileBatch, scored_batches

if TYPE_CHECKING:
    from distributed import Client

_Read = tuple[tuple[LabelledRows | None, int], list[str]]  # what `_read` gives on a worker


def _parquet_files(source: Source) -> tuple[list[str], ReadOptions]:
    """The full paths of the source's Parquet files, and how a worker is to read each."""
    files = []
    for path in source.paths:
        found = data_files_in(Path(path)) if stat.S_ISDIR(Path(path).stat().st_mode) else [path]
        if not found or (source.reading.format != "parquet" and any(format_by_name(own) != "parquet" for own in found)):
            raise InputError(f"--cluster takes Parquet files, or a folder of them, and {path} is neither.")
        files += [str(Path(own).parent.resolve(strict=True) / Path(own).name) for own in found]
    return files, replace(source.reading, is_part=any(Path(path).is_dir() for path in source.paths))


def _on_worker(work: Callable[[str], Result], path: str) -> tuple[Result, list[str]]:
    """The result of `work` on a file, and its warnings, which nobody would hear on a worker."""
    if not Path(path).exists():
        raise InputError(f"A worker cannot see {path}. Put the files where every machine has them at the same path.")
    with collecting_warnings() as heard:
        return work(path), heard


class ClusterFiles:
    """Training files on a cluster, with the members of `TrainingFile`."""

    is_held = False

    def __init__(self, client: "Client", source: Source, label: Label, roles: Roles) -> None:
        self._client, (self._files, reading), self._source = client, _parquet_files(source), source
        self._asked, self.unlabelled = (reading, label, roles), 0
        tables = training_batches(source, label, roles, FastPathOptions())
        rows = (one_class_a_row(table, source, label, roles) for table in tables)
        if (first := next((own for own in rows if len(own.labels)), None)) is None:
            raise no_labels(source)
        for name in roles.needed_ignored:
            find_column(first.file, name, source)
        self.rows = head_of(first)

    def fit(self, model: AutoClassifier, origin: Origin) -> Table:
        """Fit the model on the workers. Returns the rows of the sample."""
        progress.report(f"Reading {self._source} on the workers")
        client, seed, deadline = self._client, seed_from(model.random_state), model.deadline()
        work = partial(_read, *self._asked, self.rows.file, self.rows.features.names, seed)
        read = list(submitted(client, partial(_on_worker, work), self._files))
        counts = client.gather(client.map(_counts, read, pure=False))
        for message in dict.fromkeys(message for *_, heard in counts for message in heard):
            warn(message)
        self.unlabelled = sum(own[1] for own in counts)
        sizes = [own[0] + own[1] for own in counts]
        firsts = np.cumsum([0, *sizes[:-1]]).tolist()
        self._source.starts[:] = [(first + 1, path) for first, path in zip(firsts, self._files, strict=True)]
        futures = [
            client.submit(_numbered, *task, pure=False)
            for *task, own in zip(read, firsts, counts, strict=True)
            if own[0]
        ]
        del read
        with self._source.errors_with_location():
            return fit_to_parts(model, ClusterParts(client, futures), origin, deadline).rows.features


def _read(
    reading: ReadOptions, label: Label, roles: Roles, first: FileTable, names: list[str], seed: int, path: str
) -> tuple[LabelledRows | None, int]:
    """The labelled rows, with the features `names` of the `first` file; and how many have no label."""
    source = Source([path], reading)
    tables: list[FileTable] = list(training_batches(source, label, roles, FastPathOptions()))
    table = joined(tables, range(1, 1 + sum(map(len, tables))), label.names)
    check_alike(first, table, roles.ignored, "the first file", path)
    rows = one_class_a_row(table, source, label, roles)
    if not len(rows.labels):
        return None, rows.unlabelled
    columns = [replace(find_column(rows.features, name, path), name=name) for name in names]
    features = Table(columns, rows.features.has_names)
    seeds = [seed, *path.encode(errors="replace")]
    labels = _typed_like(find_column(first, rows.labels.name, path), rows.labels)
    return LabelledRows.drawn(seeds, features, labels, rows.weights, rows.groups, rows.times), rows.unlabelled


def _typed_like(first: Column, labels: Column) -> np.ndarray:
    """The labels in the first file's type. After a missing value, pandas writes integers as floats."""
    if first.kind not in "biu":
        return np.array(labels.strings(), object)
    are_whole = labels.kind == "O" and all(re.fullmatch("0|-?[1-9][0-9]{0,17}", own) for own in labels.distinct[0])
    return labels.cells.astype(np.int64) if are_whole and first.kind != "b" else labels.cells


def _counts(result: _Read) -> tuple[int, int, list[str]]:
    (rows, unlabelled), heard = result
    return 0 if rows is None else len(rows.labels), unlabelled, heard


def _numbered(result: _Read, skipped: int) -> LabelledRows:
    """A file's rows, numbered through all the files."""
    rows = result[0][0]
    assert rows is not None
    numbers = rows.features.row_numbers + skipped
    features = replace(rows.features, columns=[replace(own, row_numbers=numbers) for own in rows.features.columns])
    return replace(
        rows, features=features, times=None if rows.times is None else replace(rows.times, row_numbers=numbers)
    )


def scored_on_cluster(
    client: "Client",
    model: PipelineModel,
    source: Source,
    kept: Sequence[str],
    with_distance: bool,
    with_features: bool,
) -> Iterator[tuple[FileBatch, Scores]]:
    """As `scored_batches`, in the order of the files."""
    files, reading = _parquet_files(source)
    work = partial(_scored, model, reading, kept, with_distance, with_features)
    for batches, heard in in_order(client, partial(_on_worker, work), files):
        for message in heard:
            warn(message)
        yield from batches


def _scored(
    model: PipelineModel, reading: ReadOptions, kept: Sequence[str], with_distance: bool, with_features: bool, path: str
) -> list[tuple[FileBatch, Scores]]:
    return list(scored_batches(model, Source([path], reading), kept, with_distance, with_features))
