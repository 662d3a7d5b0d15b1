"""Running a saved model over a data file, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from manyclass.core.sequences import sequences_of
from manyclass.data.frames import table_of
from manyclass.data.table import Column, Table
from manyclass.features.embeddings.encoders import ImageEncoder, skipped_for_images, unusable_rows
from manyclass.features.tabular.encoders import Number
from manyclass.io.file_table import LABEL, FileTable
from manyclass.io.image_paths import with_images_located
from manyclass.io.joining import joined
from manyclass.io.labelled import Roles, expected_by_name
from manyclass.io.labels import Label, check_some, groups_in, label_columns, labels_of, weights_in
from manyclass.io.readers.request import BATCH_ROWS, FastPathOptions, ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import find_column, read_batches, read_table
from manyclass.metrics.evaluation import RegressionErrors
from manyclass.runtime.classifier import ClassifierPipeline, SequencePipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel, RegressionPipeline
from manyclass.utils import progress
from manyclass.utils.errors import InputError, counted, listed, quoted, warn
from manyclass.workflows.matching.labels import Spelling
from manyclass.workflows.matching.matcher import Matcher
from manyclass.workflows.matching.requirements import Requirements

_BATCH_PROBABILITIES, _BATCH_BYTES = 2**21, 2**24


class FileBatch(NamedTuple):
    """Some rows of a file: the columns that were asked for, those that the model reads, and any rows that it cannot."""

    columns: list[Column]
    features: Table
    unusable: np.ndarray | None = None


def scored_batches(
    model: PipelineModel, source: Source, kept: Sequence[str], with_distance: bool = False
) -> Iterator[tuple[FileBatch, Any]]:
    """Each batch, with the columns named in `kept`, and the model's output."""
    for file, table, features, (output,) in _scored_by([model], source, kept, None, with_distance):
        columns = {column.name: column for column in (find_column(table, name, file) for name in kept)}
        yield FileBatch(list(columns.values()), features, unusable_rows(features)), output


def _matchers(
    models: Sequence[PipelineModel], others: Sequence[str], label: Label | None
) -> tuple[list[Matcher], ReadHints]:
    named = [] if label is None or label.assumed else label.names
    matchers = [Matcher(Requirements(model, [*others, *(label.names if label else ())], named)) for model in models]
    options = [matcher.needs.expected for matcher in matchers]
    by_place = any(wish.by_place for wish in (*options, expected_by_name(named)))
    asked = expected_by_name([*others, *(label.names if label else ())]).names
    names = list(dict.fromkeys([*(name for wish in options for name in wish.names), *asked]))
    one_text = all(wish.one_text for wish in options) and not (others or label)
    return matchers, ReadHints(
        names,
        by_place,
        one_text,
        images=any(own.needs.images for own in matchers),
        sentences=any(wish.sentences for wish in options),
    )


def _features(matcher: Matcher, table: FileTable, file: str, source: Source) -> Table:
    features = with_images_located(matcher.features(table, file), matcher.needs.images, source)
    return matcher.needs.features.with_vectors(features, "The model") if len(table) else features


def _scored_by(
    models: Sequence[PipelineModel],
    source: Source,
    others: Sequence[str],
    label: Label | None,
    with_distance: bool,
    chosen: Callable[[FileTable, str], np.ndarray] | None = None,
) -> Iterator[tuple[str, FileTable, Table, list[Any]]]:
    """Each batch's file, its table and features as the first model sees them, and every model's output. One pass serves
    them all, since a pipe allows no second. Only the `chosen` rows of a batch are read, unless they form sequences."""
    matchers, expected = _matchers(models, others, label)
    width = sum(len(getattr(model, "classes_", [0])) for model in models)
    numbers = set.intersection(*(_plain_number_names(model) for model in models))
    fast_path = FastPathOptions([*others, *(label.names if label else ())], _BATCH_BYTES, list(numbers))
    expected = replace(expected, fast_path=fast_path, is_live=label is None)
    batches = read_batches(source, expected, min(BATCH_ROWS, max(1, _BATCH_PROBABILITIES // width)))
    for model, matcher in zip(models, matchers, strict=True):
        if isinstance(model, SequencePipeline):
            chosen = None
            batches = in_whole_sequences(batches, matcher, str(model.input_schema_.sequence_name), source)
    for file, batch in batches:
        with source.errors_with_location(cells_only=True):
            tables = [matcher.named(batch, file) for matcher in matchers]
            if chosen and len(rows := chosen(tables[0], file)) < len(batch):
                batch, tables = batch.take(rows), [table.take(rows) for table in tables]
            inputs = [_features(matcher, table, file, source) for matcher, table in zip(matchers, tables, strict=True)]
        if len(batch) == 0:
            yield file, tables[0], inputs[0], [model.no_scores() for model in models]
            continue
        with source.errors_with_location():
            outputs = [model.score_rows(rows, with_distance) for model, rows in zip(models, inputs, strict=True)]
        progress.report(f"Scored {batch.columns[0].row_numbers[-1]:,} rows")
        yield file, tables[0], inputs[0], outputs


def _plain_number_names(model: PipelineModel) -> set[str]:
    encoders = model.features_.encoders_ if model.features_ else []
    return {own.name for own in encoders if isinstance(own, Number) and not own.decimal_comma} - {
        model.input_schema_.sequence_name
    }


def scored_texts(model: PipelineModel, texts: list[str], with_distance: bool = False) -> tuple[FileBatch, Any]:
    if len(needed := model.column_names) != 1:
        raise InputError(f"--text gives one column, but the model needs {listed(needed)}. Give it a table.")
    if model.features_ is not None and model.features_.has_encoder(ImageEncoder):
        raise InputError("The model was trained on images, so it cannot take --text. Name the files.")
    features = Table([replace(table_of(texts).columns[0], name=needed[0])], has_names=True)
    features = model.features_.with_vectors(features, "The model") if model.features_ else features
    return FileBatch([], features), model.score_rows(features, with_distance)


def labelled_batches(
    models: Sequence[PipelineModel], source: Source, name: str | None, with_distance: bool = False
) -> Iterator[tuple[tuple[Any, Table], list[Any]]]:
    """Labels with features, and each model's output. `name` is the label's column, if the user gave it."""
    used = skipped = unread = 0
    label, spelling = label_for(models, name), Spelling(models[0])

    def labels_in(table: FileTable, file: str) -> tuple[Column, np.ndarray]:
        nonlocal skipped
        levels = label_columns(table, label, file, models[0].column_names)
        with source.errors_with_location():
            labels, rows = labels_of(table, levels, label)
        skipped += len(labels) - len(rows)
        return labels, rows

    # As in training, the cells of a row without a label need not make sense.
    batches = _scored_by(models, source, [], label, with_distance, lambda *batch: labels_in(*batch)[1])
    for file, table, features, outputs in batches:
        labels, rows = labels_in(table, file)
        used += len(rows)
        rows, n_labelled = rows[~unusable_rows(features)[rows]], len(rows)
        unread += n_labelled - len(rows)
        if len(rows):
            given = labels.cells[rows] if label.is_number else spelling.of(labels.take(rows).strings())
            features = features if len(rows) == len(labels) else features.take(rows)
            yield (
                (given, features),
                [output[rows] if isinstance(output, np.ndarray) else output.take(rows) for output in outputs],
            )
    if not used and not skipped:
        raise InputError(f"{source} has a header but no rows of data.")
    if not used:
        raise InputError(f"{source} has no label in column {quoted(labels.name)}. Give it labelled rows.")
    _warn_of_skipped(skipped, unread, used, source)


def _warn_of_skipped(unlabelled: int, unread: int, labelled: int, source: Source) -> None:
    if unread == labelled:
        raise InputError(f"None of the images of {source} can be read. Check their paths.")
    if unlabelled:
        warn(f"Skipped {counted(unlabelled, 'row')} without a label.")
    if unread:
        warn(skipped_for_images(unread))


def fresh_rows(
    model: PipelineModel, source: Source, name: str | None, asked: Roles, usual_weight: str | None = None
) -> tuple[Table, list[str], np.ndarray | None, list[str | None] | None]:
    """The features, labels, weights and groups of all the labelled rows.

    The columns that are `asked` for must be there. Failing those, training's serve if the file has them.
    """
    label = label_for([model], name)
    (matcher,), expected = _matchers([model], asked.taken, label)
    with source.errors_with_location(cells_only=True):
        table = read_table(source, expected, matcher.named, labels=label.names)
        features = _features(matcher, table, str(source), source)
    levels = label_columns(table, label, source, features.names)
    weights, grouped = (
        find_column(table, own, source) if own else table.find(other) if other else None
        for own, other in (
            (asked.weight or table.weight, usual_weight),
            (asked.group, model.input_schema_.group_name),
        )
    )
    with source.errors_with_location():
        labels, rows = labels_of(table, levels, label)
    check_some(rows, labels, source)
    is_unread = unusable_rows(features)[rows]
    _warn_of_skipped(len(labels) - len(rows), int(is_unread.sum()), len(rows), source)
    rows = rows[~is_unread]
    with source.errors_with_location():
        given = None if weights is None else weights_in(weights.take(rows))
    groups = None if grouped is None else groups_in(grouped.take(rows))
    return features.take(rows), Spelling(model).of(labels.take(rows).strings()), given, groups


def label_for(models: Sequence[PipelineModel], name: str | None) -> Label:
    """The first model's kind of label. One that was joined from several columns in training is so again, unless another
    is named."""
    model, own = (
        models[0],
        next((model.input_schema_.label_name for model in models if model.input_schema_.label_name), LABEL),
    )
    label = Label([name or own], is_number=isinstance(model, RegressionPipeline), assumed=name is None)
    if isinstance(model, LabelSetPipeline):
        return replace(label, separator=model.label_separator, are_sets=True)
    if isinstance(model, ClassifierPipeline) and model.input_schema_.level_names and name in (None, own):
        return replace(label, names=model.input_schema_.level_names, separator=model.path_separator)
    return label


def regression_errors(model: RegressionPipeline, source: Source, label: str | None) -> RegressionErrors:
    batches = ((numbers, output) for (numbers, _), (output,) in labelled_batches([model], source, label))
    return RegressionErrors.of(*map(np.concatenate, zip(*batches, strict=True)))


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
