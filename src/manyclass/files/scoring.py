"""Running a saved model over a data file, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manyclass.auto.chain import AutoChain
from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.auto.regressor import TableRegression
from manyclass.compute import progress
from manyclass.core.errors import InputError, counted, listed, quoted, warn
from manyclass.features.column_types import ENCODERS
from manyclass.features.table import TableFeatures
from manyclass.features.table_input import Column, Table, spelled, table_of
from manyclass.files.labelled import Label, Labelled, joined_columns, labelled_rows, numbers_in
from manyclass.files.model_file import load
from manyclass.files.sequences import in_whole_sequences
from manyclass.files.streams import STANDARD_INPUT, blaming, display_name
from manyclass.files.tables import find_column, read_batches
from manyclass.metrics.regression import RegressionErrors
from manyclass.probability.policy import Scored

TableModel = AutoClassifier | AutoLabelSets | TableRegression

_BATCH_PROBABILITIES = 2**21


def load_table_model(path: Path) -> TableModel:
    model = load(path)
    if not isinstance(model, TableModel) or model.features_ is None:
        held = "a model of sparse matrices" if isinstance(model, AutoClassifier) else f"a bare {type(model).__name__}"
        raise InputError(
            f"{path} holds {held}, which cannot read a file's columns. Use it from Python, or run `manyclass train`."
        )
    return model


class Batch(NamedTuple):
    """Some rows of a file: the columns that were asked for, and those that the model reads."""

    columns: list[Column]
    features: Table


def scored_batches(
    model: TableModel, source: str, format: str | None, others: Sequence[str], with_remoteness: bool = False
) -> Iterator[tuple[Batch, Any]]:
    """Each batch, with the columns named in `others`, and the model's output."""
    return ((batch, output) for batch, (output,) in _scored_by([model], source, format, others, with_remoteness))


def _scored_by(
    models: Sequence[TableModel], source: str, format: str | None, others: Sequence[str], with_remoteness: bool
) -> Iterator[tuple[Batch, list[Any]]]:
    """One pass serves all the models, since a pipe allows no second. A batch has the first one's features."""
    widths = [len(getattr(model, "classes_", [0])) for model in models]
    needed, most_rows = (
        [name for model in models for name in model._column_names],
        max(1, _BATCH_PROBABILITIES // sum(widths)),
    )
    tables = read_batches(source, [*dict.fromkeys(needed), *others], format, most_rows)
    for name in dict.fromkeys(model._sequence_name for model in models if isinstance(model, AutoChain)):
        tables = in_whole_sequences(tables, name, source)
    for table in tables:
        extras = {column.name: column for column in (find_column(table, name, source) for name in others)}
        if format == "lines":
            inputs = [_as_only_column(model, table, "--format lines") for model in models]
        else:
            inputs = [feature_columns(model, table, list(extras), source) for model in models]
        batch = Batch(list(extras.values()), inputs[0])
        if len(table) == 0:
            yield batch, list(map(_no_output, models))
            continue
        with blaming(source):
            outputs = [_output(*pair, with_remoteness) for pair in zip(models, inputs, strict=True)]
        progress.report(f"Scored {table.columns[0].row_numbers[-1]:,} rows")
        yield batch, outputs


def scored_texts(model: TableModel, texts: list[str], with_remoteness: bool = False) -> tuple[Batch, Any]:
    features = _as_only_column(model, table_of(texts), "--text")
    return Batch([], features), _output(model, features, with_remoteness)


def _output(model: TableModel, features: Table, with_remoteness: bool) -> Scored | np.ndarray:
    if isinstance(model, AutoClassifier):
        return model._scored(features, with_remoteness)
    return model.predict_proba(features) if isinstance(model, AutoLabelSets) else model.predict(features)


def _no_output(model: TableModel) -> Scored | np.ndarray:
    if isinstance(model, TableRegression):
        return np.zeros(0)
    shares = np.zeros((0, len(model.classes_)))
    return Scored(shares, np.zeros(0)) if isinstance(model, AutoClassifier) else shares


def check_test_file(source: str, format: str | None, training: Labelled, types: dict[str, str]) -> None:
    """Look at a file's header before long work depends on it. A pipe can be read only once, so it is trusted."""
    if source == STANDARD_INPUT or Path(source).is_fifo():
        return
    table = next(read_batches(source, [*training.label.names, *training.features.names], format, most_rows=1))
    for name in training.label.names:
        find_column(table, name, source)
    if any(table.find(name) is None for name in training.features.names):  # an id or a constant need not be there
        for name, kind in zip(
            training.features.names, TableFeatures(types=types)._choose_types(training.features), strict=True
        ):
            if kind in ENCODERS:
                find_column(table, name, source, "Training uses it: add it there, or --ignore it.")


def labelled_batches(
    models: Sequence[TableModel], source: str, format: str | None, label: str, with_remoteness: bool = False
) -> Iterator[tuple[tuple[Any, Table], list[Any]]]:
    """Labels with features, and each model's output. Classes are as a text file would spell them, so that 3 and "3"
    are one."""
    used = skipped = 0
    columns = label_for(models[0], label)
    for (levels, features), outputs in _scored_by(models, source, format, columns.names, with_remoteness):
        with blaming(source):
            labels = joined_columns(levels, columns.separator)[0]
            numbers = None if isinstance(models[0], AutoClassifier) else numbers_in(labels)
        rows = labelled_rows(labels) if numbers is None else np.flatnonzero(~np.isnan(numbers))
        used, skipped = used + len(rows), skipped + len(labels) - len(rows)
        if len(rows):
            given = as_classes(models[0], labels.take(rows).strings()) if numbers is None else numbers[rows]
            features = features if len(rows) == len(labels) else features.take(rows)
            yield (given, features), [output.take(rows) for output in outputs]
    if not used:
        raise InputError(f"{display_name(source)} has no label in column {quoted(label)}. Give it labelled rows.")
    if skipped:
        warn(f"Skipped {counted(skipped, 'row')} without a label.")


def label_for(model: TableModel, name: str) -> Label:
    """A label that was joined from several columns in training is so again, unless another is named."""
    if isinstance(model, AutoClassifier) and model._level_names and name == model._label_name:
        return Label(model._level_names, model.path_separator)
    return Label([name])


def as_classes(model: Any, labels: list[str]) -> list[str]:
    """A label that names a class's node takes that class's spelling."""
    if (paths := getattr(model, "_paths", None)) is None:
        return labels
    spellings = dict(zip(paths.nodes.tolist(), class_names(model), strict=True))
    return [spellings.get(paths.taxonomy.find(label), label) for label in labels]


def regression_errors(model: TableRegression, source: str, format: str | None, label: str) -> RegressionErrors:
    batches = ((numbers, output) for (numbers, _), (output,) in labelled_batches([model], source, format, label))
    return RegressionErrors.of(*map(np.concatenate, zip(*batches, strict=True)))


def class_names(model: AutoClassifier) -> list[str]:
    return [spelled(label) for label in model.classes_.tolist()]


def _as_only_column(model: TableModel, texts: Table, option: str) -> Table:
    if len(needed := model._column_names) != 1:
        raise InputError(f"{option} gives one column, but the model needs {listed(needed)}. Give it a table.")
    return Table([replace(texts.columns[0], name=needed[0])], has_names=True)


def feature_columns(model: TableModel, table: Table, others: list[str], source: str) -> Table:
    """A model that was fitted on unnamed columns takes them in order."""
    rest = [column for column in table.columns if column.name not in others]
    if not hasattr(model, "feature_names_in_") and len(rest) == model.n_features_in_:
        return Table(rest, has_names=False)
    remedy = "The model was trained on it: add it, or rename the column that holds it."
    return Table([find_column(table, name, source, remedy) for name in model._column_names], has_names=True)
