"""A file's batches, cut so that none parts a sequence."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyclass.core.chains import sequences_of
from manyclass.features.table_input import Table
from manyclass.files.streams import blaming
from manyclass.files.tables import find_column


def in_whole_sequences(batches: Iterator[Table], name: str, source: str) -> Iterator[Table]:
    """The last sequence of each batch waits for the next, which may go on with it."""
    waiting, last_name, earlier = list[Table](), "", dict[str, int]()
    for table in batches:
        remedy = "It names the sequences: add it, or rename the column that holds them."
        names = [cell.strip() for cell in find_column(table, name, source, remedy).strings()]
        if not names:
            yield table
            continue
        skipped = next((at for at, own in enumerate(names) if not own or own != last_name), len(names))
        with blaming(source):
            numbers, _ = sequences_of(names[skipped:], len(names) - skipped, table.row_numbers[skipped:], earlier)
        if len(numbers):
            cut = skipped + int(np.searchsorted(numbers, numbers[-1]))
            if waiting or cut:
                yield _joined([*waiting, table.take(np.arange(cut))])
            waiting, table = [], table.take(np.arange(cut, len(names)))
        waiting, last_name = [*waiting, table], names[-1]
    if waiting:
        yield _joined(waiting)


def _joined(tables: list[Table]) -> Table:
    numbers = np.concatenate([table.row_numbers for table in tables])
    pieces = zip(*(table.columns for table in tables), strict=True)
    columns = [replace(own[0], cells=np.concatenate([p.cells for p in own]), row_numbers=numbers) for own in pieces]
    return Table(columns, has_names=True)
