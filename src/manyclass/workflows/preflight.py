"""A look at the header of `--test`, before long work depends on it."""

import warnings
from pathlib import Path

from manyclass.features.tabular.column_types import ENCODERS
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.io.labelled import Labelled, expected_by_name
from manyclass.io.labels import Label, label_columns
from manyclass.io.readers.request import ReadHints
from manyclass.io.source import STANDARD_INPUT, ReadOptions, Source
from manyclass.io.spreading import with_own_columns
from manyclass.io.tables import find_column, read_batches


def check_test_file(path: str, reading: ReadOptions, dataset: Labelled, types: dict[str, str]) -> None:
    """A pipe can be read only once, so it is trusted. Columns without names are matched once there is a model."""
    if path == STANDARD_INPUT or Path(path).is_fifo():
        return
    features, label = dataset.features, Label(dataset.label.names or [dataset.labels.name], assumed=True)
    expected = (
        ReadHints([*label.names, *features.names]) if dataset.file.has_names else expected_by_name(dataset.label.names)
    )
    with warnings.catch_warnings(action="ignore"):  # they come when it is read in earnest
        file, table = next(read_batches(Source([path], reading), expected, max_rows=1))
    if not (table.has_names and dataset.file.has_names):
        return
    label_columns(with_own_columns(table, label.names), label, file)
    absent = {name for name in features.names if table.find(name) is None and dataset.file.find(name) is not None}
    if absent and table.sparse is None and dataset.file.sparse is None:  # an id or a constant need not be there
        for name, kind in zip(features.names, TableFeatures(types=types).choose_types(features), strict=True):
            if name in absent and kind in ENCODERS:
                find_column(table, name, file, "Training uses it: add it there, or --ignore it.")
