"""Reading under a budget of time: stopping before the end of a training file, and forecasting the length of others."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from manyclass.io.file_table import FileTable
from manyclass.io.labelled import Roles, expected_by_name
from manyclass.io.labels import Label, label_columns
from manyclass.io.readers.formats import format_by_name
from manyclass.io.source import Source
from manyclass.io.tables import read_batches
from manyclass.utils.errors import InputError, collecting_warnings, warn

_MIN_ROWS = 5000
_STANDARD_ERRORS = 4
_CLUMPED, _MOVED = 0.02, 0.05  # fractions of the rows, below which a significant difference is still no matter
_LATE_CLASSES = 0.001  # the fraction of the later half that may be of classes which the earlier half lacks
_LOOK_AGAIN = 1.5  # times as many rows


def until_fair_sample(
    tables: Iterator[FileTable], source: Source, label: Label, roles: Roles, stop: float
) -> Iterator[FileTable]:
    """Yield the batches until the time `stop`; and after it, as long as those so far cannot stand for the rest."""
    code_of, codes = dict[tuple[str, ...], int](), list[np.ndarray]()
    n_rows, next_look, absent, fault = 0, _MIN_ROWS, set(roles.taken), ""
    for table in tables:
        # A short batch is likely to be the last, and then nothing need be left out.
        if n_rows >= next_look and 2 * len(table) > len(codes[-1]) and time.monotonic() > stop:
            earlier = fault
            fault = _obstacle(source, label, roles, table, absent) or _unfairness(np.concatenate(codes))
            if not fault:
                warn(
                    f"The budget left time to read only the first {n_rows:,} rows of {source}. Their labels look "
                    "shuffled, but the model knows nothing of any class that comes only later."
                )
                return
            if not earlier:
                warn(f"Reading {source} goes on past its part of the budget, which may so be overrun: {fault}.")
            next_look = int(_LOOK_AGAIN * n_rows)
        cells, places = _labels_of(table, label, source)
        codes.append(np.array([code_of.setdefault(own, len(code_of)) for own in cells], np.int32)[places])
        n_rows, absent = n_rows + len(table), {name for name in absent if table.find(name) is None}
        yield table
        del table


def _labels_of(table: FileTable, label: Label, source: Source) -> tuple[list[tuple[str, ...]], np.ndarray]:
    """The different labels of a batch, each with its levels, and every row's place among them."""
    first, *others = label_columns(table, label, source)
    if others:
        return list(zip(*(own.strings() for own in (first, *others)), strict=True)), np.arange(len(table))
    return [(own,) for own in first.distinct[0]], first.distinct[1]


def _obstacle(source: Source, label: Label, roles: Roles, table: FileTable, absent: set[str]) -> str:
    """Why the whole source is needed, whatever its labels."""
    faults = {
        "its files may differ": len(source.paths) > 1 or Path(source.paths[0]).is_dir(),
        "the latest rows may come last": roles.time,
        "each correction must find its row": label.changes.corrections,
        "its sequences must stay whole": roles.sequence or table.tokens,
        "a column that was named has not come yet": absent,
    }
    return next((fault for fault, holds in faults.items() if holds), "")


def _unfairness(codes: np.ndarray) -> str:
    """Why rows with these labels, in this order, are no fair sample of a longer file; or nothing, if they look it."""
    half, counts = len(codes) // 2, np.bincount(codes)
    early, late = (np.bincount(own, minlength=len(counts)) for own in (codes[:half], codes[-half:]))
    by_chance = np.sum((counts / len(codes)) ** 2)
    clumping = np.mean(codes[1:] == codes[:-1]) - by_chance
    is_clumped = clumping > max(_CLUMPED * (1 - by_chance), _STANDARD_ERRORS * (by_chance / len(codes)) ** 0.5)
    chi_square, freedom = np.sum((early - late) ** 2 / (early + late).clip(min=1)), len(counts) - 1
    has_moved = chi_square > freedom + _STANDARD_ERRORS * (2 * freedom) ** 0.5
    # Where one class is nearly all, the others may well lie together further on.
    if by_chance > 0.99 or is_clumped or (has_moved and np.abs(early - late).sum() > _MOVED * len(codes)):
        return "its rows are not in random order, so a class could be lost. Shuffle them"
    return "new classes are still turning up" * bool(late[early == 0].sum() > _LATE_CLASSES * half)


def times_as_long(source: Source, first: FileTable) -> float:
    """A lower bound on the file's length in such batches. Only a CSV file's size tells."""
    if any(column.kind != "T" for column in first.columns) or not all(Path(path).is_file() for path in source.paths):
        return 1
    size = sum(int(np.strings.str_len(column.cells).sum()) + len(column) for column in first.columns)
    is_delimited = all(format_by_name(path) == "csv" for path in source.paths)
    return max(1, is_delimited * sum(Path(path).stat().st_size for path in source.paths) / max(size, 1))


def forecast_reading(source: Source | None, label: Label, seconds: float) -> tuple[int, float]:
    """About how many rows a source has, and how long they take to read, by a look of about so many `seconds`.

    A pipe can be read only once, so it counts as empty. Any fault is left for the reading in earnest to report.
    """
    if source is None or not all(Path(path).is_file() or Path(path).is_dir() for path in source.paths):
        return 0, 0
    started, n_read, n_rows = time.monotonic(), 0, 0
    with collecting_warnings(), contextlib.suppress(InputError):
        for _, table in read_batches(Source(source.paths, source.reading), expected_by_name(label.names)):
            n_read += len(table)
            n_rows = max(n_rows or int(len(table) * times_as_long(source, table)), n_read)
            if time.monotonic() > started + seconds:
                break
    return n_rows, (time.monotonic() - started) * n_rows / max(n_read, 1)
