"""Calibrating a model on the labelled rows of a file."""

from pathlib import Path

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.targets.multiclass import Target
from manyclass.data.table import Table
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.io.labelled import Roles
from manyclass.io.labels import Label, check_some, groups_in, label_columns, labels_of, weights_in
from manyclass.io.outputs import MODEL, check_writable
from manyclass.io.source import Source
from manyclass.io.tables import find_column, read_table
from manyclass.meta.calibrated.mixin import check_method
from manyclass.runtime.persistence import save
from manyclass.runtime.pipeline import PipelineModel
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.permissions import derived_from
from manyclass.workflows.matching.labels import Spelling, class_names
from manyclass.workflows.options import NO_CHANGES, LabelChanges
from manyclass.workflows.scoring import ModelFile, Scorer, own_label, warn_of_skipped

FreshClasses = tuple[Table, Target, np.ndarray | None, list[str | None] | None]


def calibrate(
    saved: ModelFile,
    source: Source,
    output: Path,
    method: str = "auto",
    name: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    changes: LabelChanges = NO_CHANGES,
    n_jobs: int | None = None,
) -> None:
    """Refit the model's probabilities and thresholds in place, and save it to `output`. `n_jobs` is not saved."""
    check_method(method)
    check_writable(output, MODEL, [*source.paths, *changes.files])
    progress.report(f"Reading {source}")
    roles, label = Roles(weight=weight, group=group), own_label(saved, name, changes)
    usual_jobs, saved.model.n_jobs = saved.model.n_jobs, n_jobs or saved.model.n_jobs
    with derived_from([*saved.sources, *source.paths]):
        if isinstance(model := saved.model, AutoClassifier):
            features, target, weights, groups = fresh_classes(model, source, label, roles)
            with source.errors_with_location():
                model.calibrate(features, target, weights, method, groups=groups)
        elif isinstance(model, AutoLabelSets):
            saved.refuse(method=method != "auto")
            rows = _fresh_rows(model, source, label, roles)
            with source.errors_with_location():
                model.calibrate(*rows)
        else:
            raise InputError(f"{saved.path} predicts {model.predicts}, so it has no probabilities to calibrate.")
        model.n_jobs = usual_jobs
        save(model, output)


def fresh_classes(
    model: AutoClassifier, source: Source, label: Label, asked: Roles, usual_weight: str | None = None
) -> FreshClasses:
    """`_fresh_rows`, with the labels coded and converted to the type of the model's classes, as "3" to 3."""
    features, labels, weights, groups = _fresh_rows(model, source, label, asked, usual_weight)
    target = Target.from_labels(labels, len(labels))
    class_of = dict(zip(class_names(model), model.classes_.tolist(), strict=True))
    classes = np.array([class_of.get(name, name) for name in target.classes.tolist()], dtype=object)
    return features, Target(classes, target.codes), weights, groups


def _fresh_rows(
    model: PipelineModel, source: Source, label: Label, asked: Roles, usual_weight: str | None = None
) -> tuple[Table, list[str], np.ndarray | None, list[str | None] | None]:
    """The features, labels, weights and groups of all the labelled rows.

    Columns that are `asked` for must exist. Otherwise training's group and `usual_weight` are used, if present.
    """
    scorer = Scorer([model], source, asked.taken, label)
    with source.errors_with_location(cells_only=True):
        table = read_table(source, scorer.hints, scorer.matchers[0].named, labels=label.names)
    (features,) = scorer.features(str(source), [table])
    levels = label_columns(table, label, source, features.names)
    weights, grouped = (
        find_column(table, own, source) if own else table.find(other) if other else None
        for own, other in (
            (asked.weight or table.weight, usual_weight),
            (asked.group, model.input_schema_.group_name),
        )
    )
    with source.errors_with_location():
        labels, rows, unlabelled = labels_of(table, levels, label)
    label.changes.finish()
    check_some(rows, labels, source)
    is_unread = unusable_rows(features)[rows]
    warn_of_skipped(len(unlabelled), int(is_unread.sum()), len(rows), source)
    rows = rows[~is_unread]
    with source.errors_with_location():
        given = None if weights is None else weights_in(weights.take(rows))
    groups = None if grouped is None else groups_in(grouped.take(rows))
    return features.take(rows), Spelling(model).of(labels.take(rows).strings()), given, groups
