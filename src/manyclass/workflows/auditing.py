"""Finding the wrong labels of a file."""

from collections.abc import Sequence

import numpy as np

from manyclass.auto import auditing
from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.selection.candidates import REGRESSION, candidates
from manyclass.core.targets.class_spelling import class_key
from manyclass.core.targets.label_map import LabelMap
from manyclass.data.results import ResultColumn, Results, Typed
from manyclass.data.table import Column, format_cell
from manyclass.io.corrections import FINGERPRINT, fingerprints
from manyclass.io.labelled import Roles, labelled, whole_file
from manyclass.io.labels import Label
from manyclass.io.readers.folder import with_file_names
from manyclass.io.source import Source
from manyclass.metrics.auditing import Audit
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.workflows.options import DEFAULT_LEARNING, NO_CHANGES, LabelChanges, LearningOptions, Note, Page
from manyclass.workflows.tables import check_kept, with_kept
from manyclass.workflows.training import change_notes, file_types, model_params, note_skipped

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
    label: str | None = None,
    learning: LearningOptions = DEFAULT_LEARNING,
    keep: Sequence[str] = (),
    page: Page | None = None,
    device: str | None = None,
    note: Note = progress.report,
    changes: LabelChanges = NO_CHANGES,
) -> tuple[Audit, Results]:
    """Return what the audit found and its table, and write any `page`."""
    if learning.estimator == REGRESSION:
        raise InputError(f"An audit checks classes, and {REGRESSION} predicts numbers. Choose another --estimator.")
    candidates(learning.estimator, learning.params)
    progress.report(f"Reading {source}")
    kept = with_file_names(list(keep), source.paths)
    roles = Roles(learning.ignore, learning.weight, learning.group, kept=kept, typed=list(learning.types))
    asked = Label([label] if label else [], changes=changes.read(LabelMap()))
    rows = labelled(whole := whole_file(source, asked, roles), source, asked, roles)
    for line in change_notes(asked.changes):
        note(line)
    if rows.label.are_sets:
        raise InputError(f"{source} gives several labels a row, and an audit checks one. Give a file with one.")
    check_kept(rows.kept, [*_SCHEMA, FINGERPRINT])
    note_skipped(rows.unlabelled, note)
    types = file_types(learning.types, rows)
    model = AutoClassifier(learning.estimator, device=device, **model_params(learning, types, rows.labels))
    rows = rows.with_images_located(types, source)
    with source.errors_with_location():
        found = auditing.audit(rows.features, rows.labels, rows.weights, rows.groups, model)
    places, lines = _audit_lines(found, rows.labels)
    if page:
        from manyclass.report.comparison_page import audit_page
        from manyclass.workflows.reports import save_page, without_folders

        records = [dict(zip(_SCHEMA, line, strict=True)) for line in lines]
        html = audit_page(records, places, rows.features, found.rows_checked, without_folders(source))
        save_page(html, page, source.paths)
    table = {name: _column(kind, [line[at] for line in lines]) for at, (name, kind) in enumerate(_SCHEMA.items())}
    listed = whole.take(rows.features.row_numbers[places] - 1)
    table[FINGERPRINT] = Typed(str, fingerprints(listed, rows.labels.take(places).strings()))
    return found, with_kept([column.take(places) for column in rows.kept], table)


def _column(kind: type, cells: list[object]) -> ResultColumn:
    return np.array(cells, np.float64) if kind is float else Typed(kind, cells)


def _audit_lines(audit: Audit, labels: Column) -> tuple[np.ndarray, list[tuple[object, ...]]]:
    """The places of the table's rows, and their cells: the disputed rows, worst first, then the other duplicates."""
    names, numbers, rival_of = labels.strings(), np.asarray(labels.row_numbers).tolist(), dict[int, int]()
    for copies in audit.duplicates:
        is_like_first = [class_key(names[row]) == class_key(names[copies[0]]) for row in copies]
        first, other = copies[0], copies[is_like_first.index(False)]
        rival_of |= {row: numbers[other if alike else first] for row, alike in zip(copies, is_like_first, strict=True)}
    disputes = zip(map(format_cell, audit.suggested), audit.label_probability, audit.suggested_probability, strict=True)
    dispute_of = dict(zip(audit.rows.tolist(), disputes, strict=True))
    rows = list(dispute_of | rival_of)
    lines = [(numbers[row], names[row], *dispute_of.get(row, (None,) * 3), rival_of.get(row)) for row in rows]
    return np.array(rows, np.intp), lines
