"""Training a model of any kind of label on a file, and saving it."""

import contextlib
import math
import time
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.classifier import AutoChain, AutoClassifier
from manyclass.auto.column_checks import hint_at_separators
from manyclass.auto.featurized import UnlabelledRows
from manyclass.auto.few_labels.choice import MIN_UNLABELLED
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.auto.notes import of_stored_rows
from manyclass.auto.out_of_core.in_parts import Origin, streamed_candidates
from manyclass.auto.regressor import TableRegression
from manyclass.auto.retraining import column_names, column_types
from manyclass.auto.selection.candidates import REGRESSION
from manyclass.core.targets.label_map import LabelMap
from manyclass.data.table import Column, Table, format_cell, name_key
from manyclass.features.tabular.column_types import counter_names
from manyclass.features.tabular.times import calendar_type, times_in
from manyclass.io.class_tables import read_taxonomy
from manyclass.io.labelled import Labelled, Roles
from manyclass.io.labels import Label
from manyclass.io.outputs import MODEL, check_writable
from manyclass.io.relabelling import Relabelling
from manyclass.io.source import LocatedError, Source
from manyclass.runtime.persistence import save
from manyclass.runtime.pipeline import InputSchema, PipelineModel
from manyclass.utils import progress
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError, counted
from manyclass.utils.memory import give_back
from manyclass.utils.permissions import derived_from
from manyclass.utils.threads import partway
from manyclass.workflows.calibrating import FreshClasses, fresh_classes
from manyclass.workflows.options import (
    DEFAULT_LEARNING,
    DEFAULT_TRAINING,
    LabelStructure,
    LearningOptions,
    Note,
    TrainingOptions,
)
from manyclass.workflows.out_of_core.training_file import TrainingFile
from manyclass.workflows.preflight import check_test_files
from manyclass.workflows.retraining import check_ignored, retraining_notes
from manyclass.workflows.scoring import ModelFile, label_for
from manyclass.workflows.timed_reading import forecast_reading

if TYPE_CHECKING:
    from manyclass.workflows.out_of_core.on_cluster import ClusterFiles

_FOR_READING, _FOR_READING_TO_DISK = 0.25, 0.12  # of the time left; from disk, each row is passed over several times
_FOR_A_LOOK, _FOR_SAVING = 0.02, 0.05  # of the budget
_REPORT_SECONDS = 0.5


class Trained(NamedTuple):
    """The result of `train`. The rows that judged the model are among the `features`, which came from `source`."""

    saved: ModelFile
    cautions: list[str]
    features: Table
    source: Source


def train(
    source: Source,
    output: Path,
    labels: LabelStructure,
    learning: LearningOptions = DEFAULT_LEARNING,
    options: TrainingOptions = DEFAULT_TRAINING,
    note: Note = progress.report,
    started: float | None = None,
    has_report: bool = False,
) -> Trained:
    """Train a calibrated model, and save it to `output`. All that can be checked is checked before the fit.

    A budget counts from `started`, by `time.monotonic`, and leaves time for the test rows and any report.
    """
    deadline = (time.monotonic() if started is None else started) + (options.budget or math.inf)
    labels = replace(labels, is_number=learning.estimator == REGRESSION)
    may_spill, inputs = check_options(labels, learning, options), input_files(source, labels, options)
    check_writable(output, MODEL, inputs)
    changes = options.changes.read(LabelMap() if options.like is None else options.like.label_map)
    with derived_from(inputs), using_device(options.device), contextlib.ExitStack() as resources:
        file = _open(source, labels, learning, options, changes, may_spill, resources, deadline)
        labels, types = as_read(labels, file.rows), file_types(learning.types, file.rows)
        if options.like:
            check_ignored(learning.ignore, options.like, file.rows, source)
        if file.rows.file.tokens and not labels.sequence:
            note("With these flags, tokens are classified one by one, and not as sequences.")
        if options.validation and not labels.is_one_class:
            raise InputError("--validation is for one class a row, not for numbers, sets or sequences. Leave it out.")
        rows = file.rows.with_images_located(types, source)
        times_type = _pop_type(types, rows.times)
        if rows.times is not None and file.is_held and rows.times.name not in map(rows.name_of, learning.ignore):
            with source.errors_with_location():
                rows = _with_calendar(rows, rows.times, times_type, types, options.like)
        for line in [*changes.notes(), *(retraining_notes(options, rows) if options.like else ())]:
            note(line)
        if options.test:
            check_test_files(options.test, rows, types)
        model = unfitted(labels, learning, options, budget=options.budget, **model_params(learning, types, rows.labels))
        if labels.is_flat:
            hint_at_separators(rows.labels)
        schema = _input_schema(rows, labels, learning, options, times_type)
        with model.following(options.like), model.keeping_to(_schedule(deadline, options, rows.label, has_report)):
            if file.is_held:
                give_back(len(rows.features) * len(rows.features.columns))  # the batches that were joined
                more: dict[str, Any] = {}
                if labels.is_one_class and len(rows.unlabelled_sample or ()) >= MIN_UNLABELLED:
                    more["unlabelled"] = UnlabelledRows(rows.unlabelled_sample, rows.unlabelled)
                else:
                    note_skipped(rows.unlabelled, note)
                validation = options.validation and _ValidationFile(model, options.validation, learning.weight)
                with source.errors_with_location():
                    times: Any = None if rows.times is None else times_in(rows.times, times_type)
                    more |= {"validation": validation.read} if validation else {}
                    model.fit_rows(rows.features, rows.labels, rows.weights, rows.groups, times, schema, **more)
                features = validation.features if validation else rows.features
            else:
                features = file.fit(model, Origin(schema, times_type, counter_names(rows.features)))
                note_skipped(file.unlabelled, note)
        progress.report(f"Saving {output}")
        save(model, output)
    return Trained(ModelFile(model, output, inputs), of_stored_rows(model), features, options.validation or source)


def _schedule(deadline: float, options: TrainingOptions, label: Label, has_report: bool) -> Schedule | None:
    """The schedule of the fit, if there is a budget and so a `deadline` for the whole command."""
    if not options.budget:
        return None
    n_validation, _ = forecast_reading(options.validation, label, _FOR_A_LOOK * options.budget)
    n_test, seconds = forecast_reading(options.test, label, _FOR_A_LOOK * options.budget)
    schedule = Schedule(deadline, n_validation, n_test)
    schedule.reserve(_FOR_SAVING * options.budget + seconds + _REPORT_SECONDS * has_report)
    return schedule


def _input_schema(
    rows: Labelled, labels: LabelStructure, learning: LearningOptions, options: TrainingOptions, times_type: str | None
) -> InputSchema:
    group, weight, times = (own and rows.name_of(own) for own in (learning.group, learning.weight, options.time_column))
    flags = {"--corrections": options.changes.corrections, "--validation": options.validation}
    return InputSchema(
        rows.labels.name,
        group,
        labels.sequence,
        list(labels.labels) if labels.labels[1:] else [],
        rows.header,
        weight_name=weight,
        time_name=times,
        time_type=times_type,
        label_map=rows.label.changes.label_map or None,
        file_flags=[flag for flag, files in flags.items() if files],
    )


def input_files(source: Source, labels: LabelStructure, options: TrainingOptions) -> list[str]:
    """All the files that training reads."""
    paths = [path for own in (source, options.test, options.validation) if own for path in own.paths]
    return [*paths, *filter(None, [labels.taxonomy]), *options.changes.files]


def check_options(labels: LabelStructure, learning: LearningOptions, options: TrainingOptions) -> bool:
    """Refuse what no file could make right. Returns whether the job can do without holding its rows."""
    if options.max_size and (labels.sequence or labels.is_number):
        raise InputError("--max-size cannot shrink a regression or a model of sequences. Leave it out.")
    if labels.is_number and options.changes.files:
        raise InputError("--label-map and --corrections are for classes, and a regression has none. Leave them out.")
    must_spill, params = bool(options.memory or options.cluster), model_params(learning, {}, None)
    try:
        model = unfitted(labels, learning, options, **params)
    except InputError:
        with contextlib.suppress(InputError):  # the file may yet turn out to hold sets of labels
            unfitted(replace(labels, label_separator="|"), learning, options, **params)
            if not must_spill:
                return False
        raise
    has_class_flags = options.class_weight or options.metric != "accuracy" or options.budget or options.time_column
    if labels.is_number and has_class_flags:
        raise InputError("--time-column, --budget, --class-weight and --metric are for classes. Leave them out.")
    try:
        if not labels.is_one_class or labels.labels[1:]:
            flag = "--cluster" if options.cluster else "--memory"
            raise InputError(f"{flag} is for one column of classes, one a row. Leave it out.")
        model.like = options.like
        streamed_candidates(model, on_disk=options.cluster is None)
    except InputError:
        if must_spill:
            raise
        return False
    return options.device is None and not (options.validation or options.folds)


def _open(
    source: Source,
    labels: LabelStructure,
    learning: LearningOptions,
    options: TrainingOptions,
    changes: Relabelling,
    may_spill: bool,
    resources: contextlib.ExitStack,
    deadline: float,
) -> "TrainingFile | ClusterFiles":
    """Read the training file, or its head if the rest is for the disk or a cluster."""
    is_limited = options.memory or options.max_size or options.validation
    is_plain = learning.estimator == "auto" and labels.is_flat and not is_limited
    columns = learning.ignore, learning.weight, learning.group, options.time_column, labels.sequence
    features = None if options.like is None else column_names(options.like)
    features = features and [*features, *learning.types]
    roles = Roles(
        *columns, typed=list(learning.types), features=features, links_sentences=is_plain and not options.like
    )
    label = label_of(labels, changes)
    progress.report(f"Reading {source}")
    if options.cluster is None:
        read_by = partway(deadline, _FOR_READING_TO_DISK if options.memory else _FOR_READING)
        return TrainingFile(source, label, roles, learning.types, options.memory, may_spill, read_by)
    from manyclass.workflows.out_of_core.on_cluster import ClusterFiles

    return ClusterFiles(resources.enter_context(options.cluster), source, label, roles)


def label_of(labels: LabelStructure, changes: Relabelling) -> Label:
    """How to read labels of this structure."""
    separator = labels.label_separator or labels.path_separator
    return Label(labels.labels, separator, bool(labels.label_separator), labels.is_number, labels.is_assumed, changes)


def as_read(labels: LabelStructure, rows: Labelled) -> LabelStructure:
    """The structure with the file's own names for the columns, and its sets of labels or its sentences."""
    if rows.label.are_sets and (labels.taxonomy or labels.sequence):
        raise InputError("The file gives several labels a row, so they cannot form a tree or a sequence. Keep one.")
    return replace(
        labels,
        labels=list(map(rows.name_of, labels.labels)),
        label_separator=rows.label.separator if rows.label.are_sets else None,
        path_separator=rows.label.separator if labels.labels[1:] else labels.path_separator,
        sequence=rows.sequence,
    )


def unfitted(
    labels: LabelStructure, learning: LearningOptions, options: TrainingOptions, **params: object
) -> AutoClassifier | AutoLabelSets | TableRegression:
    """The model for this kind of label, with its estimator and parameters checked."""
    given: dict[str, Any] = params | {name: getattr(options, name) for name in ("metric", "class_weight", "max_size")}
    model: AutoClassifier | AutoLabelSets | TableRegression
    if (options.order or options.folds) and not labels.is_one_class:
        raise InputError("--order and --folds are for one class a row, not for numbers, sets or sequences.")
    if labels.is_number:
        model = TableRegression(**{own.name: given[own.name] for own in fields(TableRegression)})
    elif labels.label_separator:
        model = AutoLabelSets(learning.estimator, label_separator=labels.label_separator, **given)
    elif labels.sequence:
        model = AutoChain(learning.estimator, **given)
    else:
        links = (
            read_taxonomy(labels.taxonomy, labels.path_separator)
            if labels.taxonomy
            else getattr(options.like, "taxonomy", None)
        )
        separator = labels.path_separator or ("/" if labels.labels[1:] else None)
        model = AutoClassifier(learning.estimator, taxonomy=links, path_separator=separator, **given)
        model.set_params(order=options.order, cv=options.folds, augment=options.augment)
    model.models_to_try()
    return model


def model_params(learning: LearningOptions, types: dict[str, str], labels: Column | None) -> dict[str, Any]:
    """The parameters that every kind of model takes, for a file with these column `types` and `labels`."""
    params = dict(learning.params)
    if labels is not None and (reference := params.get("reference_class")) is not None:
        # Labels from Parquet keep their type, so a class that a parameter names must take it too.
        params["reference_class"] = next(
            (own for own in labels.cells.tolist() if format_cell(own) == reference), reference
        )
    shared = {name: getattr(learning, name) for name in ("embeddings", "prompt", "n_jobs", "random_state")}
    return shared | {"params": params or None, "types": types or None}


def file_types(types: dict[str, str], rows: Labelled) -> dict[str, str]:
    """The column types by the file's own names, which may be numbers. Tokens are text, to serve new words too."""
    own = {name: "text" for name in rows.features.names if name == rows.file.tokens}
    return own | {name if rows.file.has_names else rows.name_of(name): kind for name, kind in types.items()}


def _with_calendar(
    rows: Labelled, times: Column, kind: str | None, types: dict[str, str], like: PipelineModel | None
) -> Labelled:
    """The rows with the times among their features, and that column in `types`, if its calendar tells the class."""
    calendar = calendar_type(times, kind, rows.labels) if like is None else column_types(like).get(times.name)
    if calendar is None:
        return rows
    types[times.name] = calendar
    return replace(rows, features=Table([*rows.features.columns, times], has_names=True))


def _pop_type(types: dict[str, str], column: Column | None) -> str | None:
    names = (name for name in types if column is not None and name_key(name) == name_key(column.name))
    return types.pop(next(names, ""), None)


def note_skipped(count: int, note: Note) -> None:
    if count:
        note(f"Skipped {counted(count, 'row')} without a label.")


@dataclass
class _ValidationFile:
    """Validation rows, matched to the model as in `evaluate`. They may have training's weights and groups."""

    model: Any
    source: Source
    weight: str | None
    features: Table = field(init=False)

    def read(self) -> FreshClasses:
        """Its features, labels, weights and groups. A fault in them is not the training file's."""
        try:
            rows = fresh_classes(self.model, self.source, label_for([self.model], None), Roles(), self.weight)
        except InputError as error:
            raise LocatedError(str(error)) from error
        self.features = rows[0]
        with self.source.errors_with_location():
            self.model.digests(self.features)  # which reads every cell
        return rows
