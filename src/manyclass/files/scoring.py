"""Running a saved model over a data file, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.regressor import TableRegression
from manyclass.compute import progress
from manyclass.core.errors import InputError, counted, listed, quoted, warn
from manyclass.features.column_types import ENCODERS
from manyclass.features.table import TableFeatures
from manyclass.features.table_input import Column, Table, spelled, table_of
from manyclass.files.labelled import Labelled, labelled_rows, numbers_in
from manyclass.files.model_file import load
from manyclass.files.streams import STANDARD_INPUT, blaming, display_name
from manyclass.files.tables import find_column, read_batches
from manyclass.metrics.evaluation import Evaluation, evaluate_batches
from manyclass.metrics.regression import RegressionErrors
from manyclass.probability.policy import Scored

TableModel = AutoClassifier | TableRegression

_BATCH_PROBABILITIES = 2**21


def load_table_model(path: Path) -> TableModel:
    model = load(path)
    if not isinstance(model, TableModel) or model.features_ is None:
        held = "a model of sparse matrices" if isinstance(model, AutoClassifier) else f"a bare {type(model).__name__}"
        raise InputError(
            f"{path} holds {held}, which cannot read a file's columns. Use it from Python, or run `manyclass train`."
        )
    return model


def scored_batches(
    model: TableModel, source: str, format: str | None, others: Sequence[str], with_remoteness: bool = False
) -> Iterator[tuple[list[Column], Any]]:
    """For each batch, the columns named in `others`, and the model's output."""
    width = len(model.classes_) if isinstance(model, AutoClassifier) else 1
    most_rows = max(1, _BATCH_PROBABILITIES // width)
    for table in read_batches(source, [*_needed(model), *others], format, most_rows):
        extras = {column.name: column for column in (find_column(table, name, source) for name in others)}
        if format == "lines":
            features = _as_only_column(model, table, "--format lines")
        else:
            features = feature_columns(model, table, list(extras), source)
        if len(table) == 0:
            yield list(extras.values()), Scored(np.zeros((0, width)), np.zeros(0)) if width > 1 else np.zeros(0)
            continue
        with blaming(source):
            output = _output(model, features, with_remoteness)
        progress.report(f"Scored {table.columns[0].row_numbers[-1]:,} rows")
        yield list(extras.values()), output


def text_output(model: TableModel, texts: list[str], with_remoteness: bool = False) -> Any:
    return _output(model, _as_only_column(model, table_of(texts), "--text"), with_remoteness)


def _output(model: TableModel, features: Table, with_remoteness: bool) -> Scored | np.ndarray:
    return model._scored(features, with_remoteness) if isinstance(model, AutoClassifier) else model.predict(features)


def check_test_file(source: str, format: str | None, training: Labelled, types: dict[str, str]) -> None:
    """Look at a file's header before long work depends on it. A pipe can be read only once, so it is trusted."""
    if source == STANDARD_INPUT or Path(source).is_fifo():
        return
    table = next(read_batches(source, [training.labels.name, *training.features.names], format, most_rows=1))
    find_column(table, training.labels.name, source)
    if any(table.find(name) is None for name in training.features.names):  # an id or a constant need not be there
        for name, kind in zip(
            training.features.names, TableFeatures(types=types)._choose_types(training.features), strict=True
        ):
            if kind in ENCODERS:
                find_column(table, name, source, "Training uses it: add it there, or --ignore it.")


def labelled_batches(
    model: TableModel, source: str, format: str | None, label: str, with_remoteness: bool = False
) -> Iterator[tuple[Any, Any]]:
    """Labels and output. Classes are as a text file would spell them, so that 3 and "3" are one."""
    used = skipped = 0
    for (labels,), output in scored_batches(model, source, format, [label], with_remoteness):
        with blaming(source):
            numbers = None if isinstance(model, AutoClassifier) else numbers_in(labels)
        rows = labelled_rows(labels) if numbers is None else np.flatnonzero(~np.isnan(numbers))
        used, skipped = used + len(rows), skipped + len(labels) - len(rows)
        yield labels.take(rows).strings() if numbers is None else numbers[rows], output.take(rows)
    if not used:
        raise InputError(f"{display_name(source)} has no label in column {quoted(label)}. Give it labelled rows.")
    if skipped:
        warn(f"Skipped {counted(skipped, 'row')} without a label.")


def evaluate_file(model: TableModel, source: str, format: str | None, label: str) -> Evaluation | RegressionErrors:
    batches = labelled_batches(model, source, format, label)
    if isinstance(model, AutoClassifier):
        parts = ((labels, scored.probabilities, np.ones(len(labels))) for labels, scored in batches)
        return evaluate_batches(parts, class_names(model))
    return RegressionErrors.of(*map(np.concatenate, zip(*batches, strict=True)))


def class_names(model: AutoClassifier) -> list[str]:
    return [spelled(label) for label in model.classes_.tolist()]


def _needed(model: TableModel) -> list[str]:
    assert model.features_ is not None
    return model.features_._used_names


def _as_only_column(model: TableModel, texts: Table, option: str) -> Table:
    if len(needed := _needed(model)) != 1:
        raise InputError(f"{option} gives one column, but the model needs {listed(needed)}. Give it a table.")
    return Table([replace(texts.columns[0], name=needed[0])], has_names=True)


def feature_columns(model: TableModel, table: Table, others: list[str], source: str) -> Table:
    """A model that was fitted on unnamed columns takes them in order."""
    rest = [column for column in table.columns if column.name not in others]
    if not hasattr(model, "feature_names_in_") and len(rest) == model.n_features_in_:
        return Table(rest, has_names=False)
    remedy = "The model was trained on it: add it, or rename the column that holds it."
    return Table([find_column(table, name, source, remedy) for name in _needed(model)], has_names=True)
