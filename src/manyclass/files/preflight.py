"""A look at the header of `--test`, before long work depends on it."""

import warnings
from pathlib import Path

from manyclass.features.column_types import ENCODERS
from manyclass.features.table import TableFeatures
from manyclass.files.labelled import Labelled, expected_by_name
from manyclass.files.labels import Label, label_columns
from manyclass.files.readers.request import Expected
from manyclass.files.source import STANDARD_INPUT, Reading, Source
from manyclass.files.spreading import with_own_columns
from manyclass.files.tables import find_column, read_batches


def check_test_file(path: str, reading: Reading, training: Labelled, types: dict[str, str]) -> None:
    """A pipe can be read only once, so it is trusted. Columns without names are matched once there is a model."""
    if path == STANDARD_INPUT or Path(path).is_fifo():
        return
    features, label = training.features, Label(training.label.names or [training.labels.name], assumed=True)
    expected = (
        Expected([*label.names, *features.names]) if training.file.has_names else expected_by_name(training.label.names)
    )
    with warnings.catch_warnings(action="ignore"):  # they come when it is read in earnest
        file, table = next(read_batches(Source([path], reading), expected, most_rows=1))
    if not (table.has_names and training.file.has_names):
        return
    label_columns(with_own_columns(table, label.names), label, file)
    absent = {name for name in features.names if table.find(name) is None and training.file.find(name) is not None}
    if absent and table.sparse is None and training.file.sparse is None:  # an id or a constant need not be there
        for name, kind in zip(features.names, TableFeatures(types=types)._choose_types(features), strict=True):
            if name in absent and kind in ENCODERS:
                find_column(table, name, file, "Training uses it: add it there, or --ignore it.")
