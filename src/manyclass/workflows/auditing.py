"""Finding the wrong labels of a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from manyclass.auto import auditing
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.auto.selection.candidates import REGRESSION
from manyclass.core.targets.class_spelling import class_key
from manyclass.core.targets.label_map import LabelMap
from manyclass.data.results import ResultColumn, Results, Typed
from manyclass.data.table import Column, format_cell
from manyclass.io.corrections import FINGERPRINT, fingerprints
from manyclass.io.labelled import Roles, labelled, whole_file
from manyclass.io.readers.folder import with_file_names
from manyclass.io.source import Source
from manyclass.metrics.auditing import Audit
from manyclass.utils import progress
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError
from manyclass.workflows.options import (
    DEFAULT_LEARNING,
    DEFAULT_TRAINING,
    NO_CHANGES,
    LabelChanges,
    LabelStructure,
    LearningOptions,
    Note,
    Page,
)
from manyclass.workflows.tables import check_kept, with_kept
from manyclass.workflows.training import (
    as_read,
    check_options,
    file_types,
    label_of,
    model_params,
    note_skipped,
    unfitted,
)

_SCHEMA = {
    "row": int,
    "label": str,
    "suggested": str,
    "label_probability": float,
    "suggested_probability": float,
    "conflicts_with": int,
}


def audit(
    source: Source,
    labels: LabelStructure,
    learning: LearningOptions = DEFAULT_LEARNING,
    keep: Sequence[str] = (),
    page: Page | None = None,
    device: str | None = None,
    note: Note = progress.report,
    changes: LabelChanges = NO_CHANGES,
    output: Path | None = None,
) -> tuple[Audit, Results]:
    """Find the likely wrong labels; return them and their table. Any `page` names `output` as the table's file."""
    if learning.estimator == REGRESSION:
        raise InputError(f"An audit checks classes, and {REGRESSION} predicts numbers. Choose another --estimator.")
    check_options(labels, learning, DEFAULT_TRAINING)
    progress.report(f"Reading {source}")
    given = labels
    kept = with_file_names(list(keep), source.paths)
    roles = Roles(learning.ignore, learning.weight, learning.group, kept=kept, typed=list(learning.types))
    asked = label_of(labels, changes.read(LabelMap()))
    rows = labelled(whole := whole_file(source, asked, roles), source, asked, roles)
    for line in asked.changes.notes():
        note(line)
    check_kept(rows.kept, [*_SCHEMA, FINGERPRINT])
    note_skipped(rows.unlabelled, note)
    labels, types = as_read(labels, rows), file_types(learning.types, rows)
    model = unfitted(labels, learning, DEFAULT_TRAINING, **model_params(learning, types, rows.labels))
    rows = rows.with_images_located(types, source)
    with source.errors_with_location(), using_device(device):
        if isinstance(model, AutoLabelSets):
            found = auditing.audit_sets(rows.features, rows.labels, rows.weights, rows.groups, model)
        else:
            found = auditing.audit(
                rows.features, rows.labels, rows.weights, rows.groups, model.set_params(device=device)
            )
    places, lines = _audit_lines(found, rows.labels, labels.label_separator)
    if page:
        from manyclass.report.comparison_page import audit_page
        from manyclass.workflows.reports import audit_advice, save_page, without_folders

        records = [dict(zip(_SCHEMA, line, strict=True)) for line in lines]
        steps = audit_advice(source, given, learning, changes, output)
        html = audit_page(records, places, rows.features, found.rows_checked, without_folders(source), steps)
        save_page(html, page, source.paths)
    table = {name: _column(kind, [line[at] for line in lines]) for at, (name, kind) in enumerate(_SCHEMA.items())}
    listed = whole.take(rows.features.row_numbers[places] - 1)
    table[FINGERPRINT] = Typed(str, fingerprints(listed, rows.labels.take(places).strings()))
    return found, with_kept([column.take(places) for column in rows.kept], table)


def _column(kind: type, cells: list[object]) -> ResultColumn:
    return np.array(cells, np.float64) if kind is float else Typed(kind, cells)


def _audit_lines(audit: Audit, labels: Column, separator: str | None) -> tuple[np.ndarray, list[tuple[object, ...]]]:
    """The places of the table's rows, and their cells: the disputed rows, worst first, then the other duplicates."""
    names, numbers, rival_of = labels.strings(), np.asarray(labels.row_numbers).tolist(), dict[int, int]()
    for copies in audit.duplicates:
        keys = [{class_key(own.strip()) for own in names[row].split(separator or "\0")} - {""} for row in copies]
        is_like_first = [own == keys[0] for own in keys]
        first, other = copies[0], copies[int(np.argmin(is_like_first))]
        rival_of |= {row: numbers[other if alike else first] for row, alike in zip(copies, is_like_first, strict=True)}
    suggested = map(separator.join if separator else format_cell, audit.suggested)
    disputes = zip(suggested, audit.label_probability, audit.suggested_probability, strict=True)
    dispute_of = dict(zip(audit.rows.tolist(), disputes, strict=True))
    rows = list(dispute_of | rival_of)
    lines = [(numbers[row], names[row], *dispute_of.get(row, (None,) * 3), rival_of.get(row)) for row in rows]
    return np.array(rows, np.intp), lines
