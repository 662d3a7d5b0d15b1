"""Running a saved model over a data file, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manyclass.core.sequences import sequences_of
from manyclass.core.targets.label_map import DROPPED, LabelMap
from manyclass.data.frames import table_of
from manyclass.data.table import Column, Table
from manyclass.decision.label_policy import SET_OPTIONS
from manyclass.features.embeddings.encoders import ImageEncoder, skipped_for_images, unusable_rows
from manyclass.features.tabular.encoders import Number
from manyclass.io.file_table import LABEL, FileTable
from manyclass.io.image_paths import with_images_located
from manyclass.io.joining import joined
from manyclass.io.labelled import expected_by_name
from manyclass.io.labels import Label, label_columns, labels_of
from manyclass.io.readers.request import BATCH_ROWS, FastPathOptions, ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import find_column, read_batches
from manyclass.runtime.classifier import ClassifierPipeline, SequencePipeline
from manyclass.runtime.persistence import load_pipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel, RegressionPipeline, Scores
from manyclass.utils import progress
from manyclass.utils.errors import InputError, counted, listed, quoted, warn
from manyclass.workflows.matching.labels import Spelling, class_names
from manyclass.workflows.matching.matcher import Matcher
from manyclass.workflows.matching.requirements import Requirements
from manyclass.workflows.options import NO_CHANGES, DecisionFlags, LabelChanges

_BATCH_PROBABILITIES, _BATCH_BYTES = 2**21, 2**24

Batches = Iterator[tuple[str, FileTable]]


class ModelFile(NamedTuple):
    """A model and its file. A report on it gets no wider permissions than the `sources` that it came from."""

    model: PipelineModel
    path: Path
    sources: Sequence[str | Path]

    @classmethod
    def load(
        cls, path: Path, embeddings: str | None = None, n_jobs: int | None = None, for_prediction: bool = False
    ) -> "ModelFile":
        """As `load_pipeline`. Explanations, reports and calibration need more than a model `for_prediction`."""
        return cls(load_pipeline(path, embeddings, n_jobs, for_prediction), path, [path])

    def refuse(self, **is_given: object) -> None:
        """Raise for the first flag that is given, since this kind of model has no use for it."""
        if flag := next((name for name, value in is_given.items() if value), None):
            kinds = "classes, one a row" if isinstance(self.model, LabelSetPipeline) else "classes"
            use = "ranks classes" if flag == "top" else f"is for {kinds}"
            raise InputError(
                f"--{flag.replace('_', '-')} {use}, but {self.path} predicts {self.model.predicts}. Leave it out."
            )

    def refuse_class_flags(self, top: int, flags: DecisionFlags, explain: bool = False) -> None:
        """Raise for any of `predict`'s flags that a model of sets of labels, or of numbers, has no use for."""
        usable = ("top", "explain", *SET_OPTIONS) if isinstance(self.model, LabelSetPipeline) else ()
        asked = {"top": top != 1, "explain": explain, **flags.given}
        self.refuse(**{flag: is_given for flag, is_given in asked.items() if flag not in usable})


class FileBatch(NamedTuple):
    """A batch of a file: the `columns` to keep, the model's `features`, and a mask of rows with unreadable images."""

    columns: list[Column]
    features: Table
    unusable: np.ndarray | None = None


class Scorer:
    """Reads a file and scores it with several models in a single pass, since a pipe cannot be read twice.

    `others` are the columns wanted besides the features and the `label`.
    """

    def __init__(
        self, models: Sequence[PipelineModel], source: Source, others: Sequence[str], label: Label | None
    ) -> None:
        self._models, self._source, self._is_live = models, source, label is None
        self._asked = [*others, *(label.names if label else ())]
        named = [] if label is None or label.assumed else label.names
        self.matchers = [Matcher(Requirements(model, self._asked, named)) for model in models]
        hints = [matcher.needs.expected for matcher in self.matchers]
        self.hints = ReadHints(
            list(dict.fromkeys(name for own in (*hints, expected_by_name(self._asked)) for name in own.names)),
            any(own.by_place for own in (*hints, expected_by_name(named))),
            all(own.one_text for own in hints) and not (others or label),
            images=any(matcher.needs.images for matcher in self.matchers),
            sentences=any(own.sentences for own in hints),
        )

    def batches(self) -> Iterator[tuple[str, list[FileTable]]]:
        """Yield each batch's file, and its table with each model's names for the columns."""
        width = sum(len(class_names(model)) or 1 for model in self._models)
        numbers = set.intersection(*map(_plain_number_names, self._models))
        fast_path = FastPathOptions(self._asked, _BATCH_BYTES, list(numbers))
        hints = replace(self.hints, fast_path=fast_path, is_live=self._is_live)
        batches = read_batches(self._source, hints, min(BATCH_ROWS, max(1, _BATCH_PROBABILITIES // width)))
        for model, matcher in zip(self._models, self.matchers, strict=True):
            if isinstance(model, SequencePipeline):
                batches = _in_whole_sequences(batches, matcher, str(model.input_schema_.sequence_name), self._source)
        for file, batch in batches:
            with self._source.errors_with_location(cells_only=True):
                tables = [matcher.named(batch, file) for matcher in self.matchers]
            yield file, tables

    def features(self, file: str, tables: list[FileTable]) -> list[Table]:
        """The columns that each model reads, with their embeddings."""
        inputs = []
        with self._source.errors_with_location(cells_only=True):
            for matcher, table in zip(self.matchers, tables, strict=True):
                own = with_images_located(matcher.features(table, file), matcher.needs.images, self._source)
                inputs.append(matcher.needs.features.with_vectors(own, "The model") if len(table) else own)
        return inputs

    def score(self, file: str, tables: list[FileTable], with_distance: bool) -> tuple[Table, list[Scores]]:
        """The first model's features of a batch, and every model's scores."""
        inputs = self.features(file, tables)
        if len(tables[0]) == 0:
            return inputs[0], [model.no_scores() for model in self._models]
        with self._source.errors_with_location():
            scores = [model.score_rows(rows, with_distance) for model, rows in zip(self._models, inputs, strict=True)]
        progress.report(f"Scored {tables[0].row_numbers[-1]:,} rows")
        return inputs[0], scores


def scored_batches(
    model: PipelineModel, source: Source, kept: Sequence[str], with_distance: bool = False, with_features: bool = False
) -> Iterator[tuple[FileBatch, Scores]]:
    """Yield each batch, with the columns named in `kept`, and the model's scores."""
    scorer = Scorer([model], source, kept, None)
    for file, tables in scorer.batches():
        features, (scores,) = scorer.score(file, tables, with_distance)
        columns = {column.name: column for column in (find_column(tables[0], name, file) for name in kept)}
        shown = features if with_features else Table([], True)
        yield FileBatch(list(columns.values()), shown, unusable_rows(features)), scores


def _plain_number_names(model: PipelineModel) -> set[str]:
    """The columns that the reader may parse as numbers."""
    encoders = model.features_.encoders_ if model.features_ else []
    names = {own.name for own in encoders if isinstance(own, Number) and not own.decimal_comma}
    return names - {model.input_schema_.sequence_name}


def scored_texts(model: PipelineModel, texts: list[str], with_distance: bool = False) -> tuple[FileBatch, Scores]:
    """One batch of texts, and its scores."""
    if len(needed := model.column_names) != 1:
        raise InputError(f"--text gives one column, but the model needs {listed(needed)}. Give it a table.")
    if model.features_ is not None and model.features_.has_encoder(ImageEncoder):
        raise InputError("The model was trained on images, so it cannot take --text. Name the files.")
    features = Table([replace(table_of(texts).columns[0], name=needed[0])], has_names=True)
    features = model.features_.with_vectors(features, "The model") if model.features_ else features
    return FileBatch([], features), model.score_rows(features, with_distance)


def labelled_batches(
    models: Sequence[PipelineModel], source: Source, label: Label, with_distance: bool = False, may_lack: bool = False
) -> Iterator[tuple[Any, Table, list[Any]]]:
    """Yield the labels, the features and each model's scores, for the labelled rows of each batch.

    Labels are strings, or for a regression an array. If the file `may_lack` labels, batches before the first label
    come whole, with None for their labels.
    """
    used = skipped = unread = 0
    spelling = Spelling(models[0])
    scorer, has_sequences = Scorer(models, source, [], label), any(isinstance(own, SequencePipeline) for own in models)
    for file, tables in scorer.batches():
        if may_lack and not used and len(tables[0]) and _lacks_labels(tables[0], label, file, models[0]):
            skipped += len(tables[0])
            yield None, *scorer.score(file, tables, with_distance)
            continue
        levels = label_columns(tables[0], label, file, models[0].column_names)
        with source.errors_with_location():
            labels, rows, unlabelled = labels_of(tables[0], levels, label)
        used, skipped = used + len(rows), skipped + len(unlabelled)
        # As in training, the cells of a row without a label need not make sense. But a sequence needs all its rows.
        if len(rows) < len(labels) and not has_sequences:
            tables, labels, rows = [table.take(rows) for table in tables], labels.take(rows), np.arange(len(rows))
        features, scores = scorer.score(file, tables, with_distance)
        is_unread = unusable_rows(features)[rows]
        unread += int(is_unread.sum())
        if len(rows := rows[~is_unread]):
            yield (
                labels.cells[rows] if label.is_number else spelling.of(labels.take(rows).strings()),
                features if len(rows) == len(labels) else features.take(rows),
                [own[rows] if isinstance(own, np.ndarray) else own.take(rows) for own in scores],
            )
    if may_lack and skipped and not used:
        return
    label.changes.finish()
    if not used and not skipped and len(labels):
        raise InputError(f"The label map drops every class of {source}. Give rows of other classes.")
    if not used and not skipped:
        raise InputError(f"{source} has a header but no rows of data.")
    if not used:
        raise InputError(f"{source} has no label in column {quoted(labels.name)}. Give it labelled rows.")
    warn_of_skipped(skipped, unread, used, source)


def _lacks_labels(table: FileTable, label: Label, file: str, model: PipelineModel) -> bool:
    """Whether the label's column is empty; or absent, unless the user named it."""
    try:
        levels = label_columns(table, label, file, model.column_names)
    except InputError:
        return label.assumed
    return not any(cell.strip() for column in levels for cell in column.strings())


def label_for(models: Sequence[PipelineModel], name: str | None, changes: LabelChanges = NO_CHANGES) -> Label:
    """How to read these models' labels: from the user's column `name`, through their label maps and then the user's.

    A label that training joined from several columns is joined again, unless `name` is another column.
    """
    model, names = models[0], (own.input_schema_.label_name for own in models)
    usual, is_number = next(filter(None, names), LABEL), isinstance(model, RegressionPipeline)
    if is_number and changes.files:
        raise InputError("--label-map is for classes, and a regression has none. Leave it out.")
    remembered = reduce(LabelMap.joined, (own.label_map for own in models))
    relabelling = changes.read(remembered, [name for own in models for name in class_names(own)])
    label = Label([name or usual], is_number=is_number, assumed=name is None, changes=relabelling)
    if isinstance(model, LabelSetPipeline):
        return replace(label, separator=model.label_separator, are_sets=True)
    if isinstance(model, ClassifierPipeline) and model.input_schema_.level_names and name in (None, usual):
        return replace(label, names=model.input_schema_.level_names, separator=model.path_separator)
    return label


def own_label(saved: ModelFile, name: str | None, changes: LabelChanges) -> Label:
    """`label_for` one model, whose classes the user's label map must leave as they are."""
    label, classes = label_for([saved.model], name, changes), class_names(saved.model)
    if changed := [own for own in classes if label.changes.given(own) not in (own, DROPPED)]:
        raise InputError(
            f"The label map changes {listed(changed)}, which {saved.path} predicts. Map the file's labels to the "
            "model's classes; or to change those, use train --like with this map."
        )
    return label


def warn_of_skipped(unlabelled: int, unread: int, labelled: int, source: Source) -> None:
    if unread == labelled:
        raise InputError(f"None of the images of {source} can be read. Check their paths.")
    if unlabelled:
        warn(f"Skipped {counted(unlabelled, 'row')} without a label.")
    if unread:
        warn(skipped_for_images(unread))


def _in_whole_sequences(batches: Batches, matcher: Matcher, name: str, source: Source) -> Batches:
    """Re-cut the batches so that no sequence is split: each batch's last sequence is carried over to the next."""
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
