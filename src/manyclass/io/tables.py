"""Reading any data files as tables. Text formats give every cell as typed; what a column holds is guessed later."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table
from manyclass.io import worksheet
from manyclass.io.file_table import FileTable, are_numbered, in_batches
from manyclass.io.joining import joined
from manyclass.io.readers import folder, formats
from manyclass.io.readers.folder import is_image, read_folder, read_images, with_partition_columns
from manyclass.io.readers.request import ReadHints, Request
from manyclass.io.readers.streams import opened
from manyclass.io.source import STANDARD_INPUT, ReadOptions, Source, display_name
from manyclass.utils.errors import InputError, listed, quoted, suggestion

Check = Callable[[FileTable, str], FileTable]


def read_table(
    source: Source, expected: ReadHints, prepare: Check | None = None, labels: Sequence[str] = ()
) -> FileTable:
    """Read all files into one table. `prepare` sees each batch; the columns named in `labels` stay as typed."""
    return whole_table(list(alike_batches(source, expected, prepare)), source, labels)


def alike_batches(source: Source, expected: ReadHints, prepare: Check | None = None) -> Iterator[FileTable]:
    """Yield the batches, after `prepare(batch, file)`, and check that all files have the same columns."""
    files, ranges = dict[int, FileTable](), dict[str, tuple[int, int]]()
    for name, table in read_batches(source, replace(expected, keeps_rows=True)):
        if files and worksheet.is_worksheet(table):
            table = worksheet.continuing(files[1], table, expected.ignored or ())
        elif files:
            table = _named_like(files[1], table)
        table = prepare(table, name) if prepare else table
        if (number := len(source.starts)) not in files or files[number].names != table.names:
            files[number] = table.take(np.arange(0))  # a file's last batch has all its columns
        if (own := table.sparse) is not None and own.names is None and own.first is None and own.cells.nnz:
            ends = [*ranges.get(name, ()), own.cells.indices.min(), own.cells.indices.max()]
            ranges[name] = min(ends), max(ends)
        yield table
    _check_one_base(ranges)
    for number, table in files.items():
        names = (display_name(source.starts[at][1]) for at in (0, number - 1))
        check_alike(files[1], table, expected.ignored or (), *names)


def whole_table(tables: list[FileTable], source: Source, labels: Sequence[str]) -> FileTable:
    """Join the batches, and refuse a table without rows. Empties `tables`."""
    if not (n_rows := sum(map(len, tables))):
        raise InputError(f"{source} has a header but no rows of data.")
    return joined(tables, range(1, 1 + n_rows), labels)


def read_small_table(path: str, names: Sequence[str], may_be_empty: bool = False) -> FileTable:
    """Read a table that goes with the data, such as of costs. Its first row is taken as a header, whatever it is."""
    source = Source([path], ReadOptions(has_header=True))
    tables = list(alike_batches(source, ReadHints(names, is_plain=True)))
    return tables[0] if may_be_empty and not any(map(len, tables)) else whole_table(tables, source, ())


def read_batches(source: Source, expected: ReadHints, max_rows: int | None = None) -> Iterator[tuple[str, FileTable]]:
    """Yield each batch with its file's name. A file gives at least one, which is empty if it has only a header."""
    source.starts.clear()
    done = n_sentences = 0
    for path, tables in _files(source, expected):
        source.starts.append((done + 1, path))
        for table in tables:
            if table.tokens:  # its last column numbers them from 0
                *others, own = table.columns
                table = replace(table, columns=[*others, replace(own, cells=own.cells + n_sentences + 1)])
                n_sentences += int(own.cells[-1]) + 1
            for part in in_batches(table, max_rows):
                rows = range(done + 1, done + 1 + len(part))
                columns = [replace(column, row_numbers=rows) for column in part.columns]
                yield display_name(path), replace(part, columns=columns)
                done += len(rows)


def _files(source: Source, expected: ReadHints) -> Iterator[tuple[str, Iterator[FileTable]]]:
    """Yield each file's path and its batches. Images that are named one after another count as one file."""
    if source.paths.count(STANDARD_INPUT) > 1:
        raise InputError("Standard input can be read only once. Give - once.")
    for path in (path for path in source.paths if path != STANDARD_INPUT):
        Path(path).stat()  # a misspelled name should not wait for the files before it
    if pair := _features_and_labels(source, expected):
        yield source.paths[0], pair
        yield from (file for path in source.paths[2:] for file in _files_at(path, source, expected))
        return
    takes_images = expected.images is not None or len(source.paths) > 1  # one picture is nothing to train on
    images = {path for path in source.paths if takes_images and is_image(Path(path)) and not Path(path).is_dir()}
    for are_images, group in itertools.groupby(source.paths, images.__contains__):
        if are_images:
            yield (paths := list(group))[0], read_images(paths, expected)
        else:
            yield from (file for path in group for file in _files_at(path, source, expected))


def _files_at(path: str, source: Source, expected: ReadHints) -> Iterator[tuple[str, Iterator[FileTable]]]:
    """The files at one path: itself, the parts of an export, or a folder of texts or images."""
    if path == STANDARD_INPUT or not Path(path).is_dir():
        yield path, _read_file(path, source.reading, expected)
    elif source.reading.format not in folder.FOLDER_FORMATS and (parts := folder.data_files_in(Path(path))):
        yield from ((part, _read_file(part, replace(source.reading, is_part=True), expected)) for part in parts)
    else:
        yield path, read_folder(Path(path), source.reading, expected, is_one_of_several=len(source.paths) > 1)


def _read_file(path: str, reading: ReadOptions, expected: ReadHints) -> Iterator[FileTable]:
    with opened(path, expected.is_live) as file:
        for table in formats.read(Request(path, reading, expected, *file)):
            table = worksheet.as_data(table) if worksheet.is_worksheet(table) else table
            yield with_partition_columns(table, path) if reading.is_part else table


def _features_and_labels(source: Source, expected: ReadHints) -> Iterator[FileTable] | None:
    """The batches of `X.npy y.npy`, side by side, or None if the source has other arrays, or starts otherwise."""
    if [at for at, path in enumerate(source.paths) if formats.format_by_name(path) == "numpy"] != [0, 1]:
        return None
    from manyclass.io.readers.numpy.reader import paired

    (first, second), reading = source.paths[:2], source.reading
    with opened(first) as one, opened(second) as other:
        return paired(Request(first, reading, expected, *one), Request(second, reading, expected, *other))


def _named_like(first: FileTable, table: FileTable) -> FileTable:
    """Give a batch without a header the `first` one's names: of a split file, only the first part has them."""
    is_unnamed = not table.has_names and are_numbered(table.names)
    if not (is_unnamed and first.has_names and len(table.columns) == len(first.columns)):
        return table
    columns = [replace(column, name=name) for column, name in zip(table.columns, first.names, strict=True)]
    return replace(first, columns=columns)


def check_alike(first: FileTable, other: FileTable, optional: Sequence[str], first_name: str, name: str) -> None:
    """Refuse two files unless they have the same columns, apart from `optional` ones."""
    for (one, has), (another, lacks) in itertools.permutations([(first, first_name), (other, name)]):
        spared = {*one.aside, *(column.name for column in map(one.find, optional) if column is not None)} - {one.label}
        needed = (column for column in one.columns if column.name not in spared)
        if absent := [own.name for own in needed if not _is_alike(own, another.find(own.name))]:
            raise InputError(
                f"{lacks} lacks {listed(absent)} as {has} has it. Give the files the same columns, or --ignore it."
            )


def _check_one_base(ranges: dict[str, tuple[int, int]]) -> None:
    """Refuse LIBSVM files that count from 0 beside ones that count from 1, by each one's range of indices."""
    from_zero = {high: name for name, (low, high) in ranges.items() if low == 0}
    for name, (low, high) in ranges.items():
        if low > 0 and from_zero and high == max(from_zero) + 1:
            raise InputError(
                f"{from_zero[high - 1]} counts its features from 0, and {name} seems to count from 1. Save them alike; "
                "or if both count from 0, add --format libsvm-0."
            )


def _is_alike(one: Column, other: Column | None) -> bool:
    if isinstance(one, SparseColumn) or isinstance(other, SparseColumn):
        return isinstance(one, SparseColumn) and isinstance(other, SparseColumn) and one.names == other.names
    return other is not None


def find_column(table: Table, wanted: str, name: object, remedy: str | None = None) -> Column:
    """The `wanted` column of the file `name`. If there is none, raise an error that suggests a remedy."""
    if (column := table.find(wanted)) is not None:
        with Source([str(name)]).errors_with_location():
            table.refuse_repeated([wanted])
        return column
    if not table.has_names and are_numbered(table.names):
        remedy = (
            f"It has no header, so give a number from 1 to {len(table.columns)}, first or last. "
            "If its first row is a header, add --header."
        )
    elif wanted.isdecimal() and remedy is None:
        remedy = f"{suggestion(wanted, table.names)} If the file has no header, add --no-header."
    raise InputError(f"{name} has no column {quoted(wanted)}. {remedy or suggestion(wanted, table.names)}")
