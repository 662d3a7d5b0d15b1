"""A file's batches, cut so that none parts a sequence."""

from collections.abc import Iterator

import numpy as np

from manyclass.core.sequences import sequences_of
from manyclass.io.file_table import FileTable
from manyclass.io.joining import joined
from manyclass.io.source import Source
from manyclass.io.tables import find_column
from manyclass.workflows.matching.matcher import Matcher

Batches = Iterator[tuple[str, FileTable]]


def in_whole_sequences(batches: Batches, matcher: Matcher, name: str, source: Source) -> Batches:
    """The last sequence of each batch waits for the next, which may go on with it."""
    waiting, last_name, earlier, file = list[FileTable](), "", dict[str, int](), ""
    for file, table in batches:
        remedy = "It names the sequences: add it, or rename the column that holds them."
        names = [cell.strip() for cell in find_column(matcher.named(table, file), name, file, remedy).strings()]
        if not names or table.tokens:
            yield file, table
            continue
        skipped = next((at for at, own in enumerate(names) if not own or own != last_name), len(names))
        with source.errors_with_location():
            numbers, _ = sequences_of(names[skipped:], len(names) - skipped, table.row_numbers[skipped:], earlier)
        if len(numbers):
            cut = skipped + int(np.searchsorted(numbers, numbers[-1]))
            if waiting or cut:
                yield file, _joined([*waiting, table.take(np.arange(cut))])
            waiting, table = [], table.take(np.arange(cut, len(names)))
        waiting, last_name = [*waiting, table], names[-1]
    if waiting:
        yield file, _joined(waiting)


def _joined(tables: list[FileTable]) -> FileTable:
    return joined(tables, np.concatenate([table.row_numbers for table in tables]))
