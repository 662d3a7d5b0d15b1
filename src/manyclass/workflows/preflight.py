"""Checking the header of `--test` before training, so that a missing column does not fail after the fit."""

from pathlib import Path

from manyclass.features.tabular.column_types import ENCODERS
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.io.labelled import Labelled, expected_by_name
from manyclass.io.labels import Label, label_columns
from manyclass.io.readers.request import ReadHints
from manyclass.io.source import STANDARD_INPUT, Source
from manyclass.io.spreading import with_own_columns
from manyclass.io.tables import find_column, read_batches
from manyclass.utils.errors import collecting_warnings


def check_test_files(test: Source, rows: Labelled, types: dict[str, str]) -> None:
    """Refuse files that lack the label, or a column that training will use."""
    for path in test.paths:
        if path != STANDARD_INPUT and not Path(path).is_fifo():  # a pipe can be read only once, so it is trusted
            _check_header(Source([path], test.reading), rows, types)


def _check_header(source: Source, rows: Labelled, types: dict[str, str]) -> None:
    features, label = rows.features, Label(rows.label.names or [rows.labels.name], assumed=True)
    expected = ReadHints([*label.names, *features.names]) if rows.file.has_names else expected_by_name(rows.label.names)
    with collecting_warnings():  # they are shown when the whole file is read
        file, table = next(read_batches(source, expected, max_rows=1))
    if not (table.has_names and rows.file.has_names):  # such columns are matched once there is a model
        return
    label_columns(with_own_columns(table, label.names), label, file)
    absent = {name for name in features.names if table.find(name) is None and rows.file.find(name) is not None}
    if absent and table.sparse is None and rows.file.sparse is None:  # an id or a constant need not be there
        for name, kind in zip(features.names, TableFeatures(types=types).choose_types(features), strict=True):
            if name in absent and kind in ENCODERS:
                find_column(table, name, file, "Training uses it: add it there, or --ignore it.")
