"""`manyclass audit`"""

from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli.options import scale, settings
from manyclass.cli.options.common import Keep, RawCells, TableOutput, Weight, check_report
from manyclass.cli.options.reading import DETECTED, Data
from manyclass.cli.output import console
from manyclass.cli.output.tables import check_kept, write_table
from manyclass.io.source import ReadOptions, Source
from manyclass.utils import progress
from manyclass.utils.errors import InputError, counted
from manyclass.utils.permissions import derived_from


def audit(
    data: Data,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="To check, unless the format has its own.")
    ] = None,
    output: TableOutput = None,
    keep: Keep = None,
    raw_cells: RawCells = False,
    estimator: settings.Estimator = "auto",
    param: settings.Param = None,
    ignore: settings.Ignore = None,
    weight: Weight = None,
    group: settings.Group = None,
    types: settings.Types = None,
    embeddings: settings.Embeddings = None,
    prompt: settings.Prompt = None,
    report: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="Also show the rows on a page, with their pictures.")
    ] = None,
    device: scale.Device = None,
    threads: settings.Threads = None,
    seed: settings.Seed = 0,
    reading: ReadOptions = DETECTED,
) -> None:
    """List the rows whose label looks wrong, worst first, and duplicates that carry different labels."""
    output = None if output == Path("-") else output
    with console.showing_progress(), derived_from(data):
        from manyclass.auto import auditing
        from manyclass.auto.classifier import AutoClassifier
        from manyclass.auto.selection.candidates import REGRESSION, candidates
        from manyclass.io.labelled import Roles, read_labelled
        from manyclass.io.labels import Label
        from manyclass.io.outputs import TABLE, check_writable
        from manyclass.io.readers.folder import with_file_names
        from manyclass.io.writers import check_table_name, is_typed
        from manyclass.workflows.predictions import SCHEMA, audit_table

        params, column_types = settings.parameters(param), settings.column_types(types)
        if estimator == REGRESSION:
            raise InputError(f"An audit checks classes, and {REGRESSION} predicts numbers. Choose another --estimator.")
        candidates(estimator, params)
        if output:
            check_table_name(output)
            check_writable(output, TABLE, data)
        check_report(report, False, [*data, *filter(None, [output])])
        progress.report(f"Reading {(source := Source(data, reading))}")
        roles = Roles(ignore or [], weight, group, kept=with_file_names(keep or [], data), typed=list(column_types))
        rows = read_labelled(source, Label([label] if label else []), roles)
        if rows.label.are_sets:
            raise InputError(f"{source} gives several labels a row, and an audit checks one. Give a file with one.")
        check_kept((column.name for column in rows.kept), SCHEMA)
        if rows.unlabelled:
            console.note(f"Skipped {counted(rows.unlabelled, 'row')} without a label.")
        pinned, column_types = (
            settings.with_typed_reference(params, rows.labels),
            settings.with_own_names(column_types, rows),
        )
        model = AutoClassifier(
            estimator,
            params=pinned,
            types=column_types or None,
            embeddings=embeddings,
            prompt=prompt,
            device=device,
            n_jobs=threads,
            random_state=seed,
        )
        rows = rows.with_images_located(column_types, source)
        with source.errors_with_location():
            found = auditing.audit(rows.features, rows.labels, rows.weights, rows.groups, model)
        places, table = audit_table(found, rows.labels, raw_cells or is_typed(output))
        if report:
            from manyclass.workflows.reports import audit_report

            audit_report(found, rows, source).save(report)
    with derived_from(data):
        write_table([([column.take(places) for column in rows.kept], table)], output, raw_cells)
    console.note(
        f"Held-out scores dispute {len(found.rows):,} of {counted(found.rows_checked, 'label')}. The first are likely "
        "to be wrong; further down, more are the model's own mistakes."
    )
    if found.duplicates:
        console.note(f"Found {counted(len(found.duplicates), 'set')} of duplicates with different labels.")
    if report:
        console.note(f"Wrote {report}.")
