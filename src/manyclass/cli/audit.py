"""`manyclass audit`"""

from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options import scale
from manyclass.cli.options.common import (
    CorrectionFiles,
    Keep,
    LabelMapFile,
    LabelSeparator,
    PathSeparator,
    RawCells,
    Repeated,
    TableOutput,
    Taxonomy,
)
from manyclass.cli.options.learning import Learning
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.utils.errors import counted
from manyclass.utils.permissions import derived_from
from manyclass.workflows.options import DEFAULT_LEARNING, LabelChanges, LabelStructure, checked_page


def audit(
    data: Data,
    label: Annotated[
        Repeated,
        typer.Option(
            metavar="COLUMN", help="The label column, unless the format has its own. Repeat it for a hierarchy."
        ),
    ] = None,
    path_separator: PathSeparator = None,
    taxonomy: Taxonomy = None,
    label_separator: LabelSeparator = None,
    label_map: LabelMapFile = None,
    corrections: CorrectionFiles = None,
    output: TableOutput = None,
    keep: Keep = None,
    raw_cells: RawCells = False,
    learning: Learning = DEFAULT_LEARNING,
    report: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="Also write the rows, with any images, as HTML.")
    ] = None,
    device: scale.Device = None,
    reading: Reading = DETECTED,
) -> None:
    """Find labels that look wrong. They are ranked by out-of-fold probability, and duplicates with different labels are
    listed too.

    manyclass audit tickets.csv --label label --keep text -o suspects.csv
    """
    from manyclass.io.outputs import TABLE, check_writable
    from manyclass.io.writers import check_table_name
    from manyclass.workflows import auditing

    changes = LabelChanges(label_map, corrections or [])
    labels = LabelStructure(label or [], path_separator, taxonomy, label_separator)
    inputs = [*data, *changes.files, *filter(None, [taxonomy])]
    if output := None if output == Path("-") else output:
        check_table_name(output)
        check_writable(output, TABLE, inputs)
    page = checked_page(report, False, [*inputs, *filter(None, [output])])
    with derived_from(inputs):
        with console.showing_progress():
            found, table = auditing.audit(
                Source(data, reading), labels, learning, keep or [], page, device, console.note, changes, output
            )
        console.write_table([table], output, raw_cells)
    console.note(
        f"Held-out scores dispute {len(found.rows):,} of {counted(found.rows_checked, 'label')}. The first are likely "
        "to be wrong; further down, more are the model's own mistakes."
    )
    if found.duplicates:
        console.note(f"Found {counted(len(found.duplicates), 'set')} of duplicates with different labels.")
    if report:
        console.note(f"Wrote {report}.")
