"""`manyclass suggest`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options import scale
from manyclass.cli.options.common import Encoder, Keep, Model, ModelThreads, RawCells, Repeated, TableOutput
from manyclass.cli.options.reading import DATA_HELP, DETECTED, Reading
from manyclass.io.source import Source
from manyclass.utils.devices import using_device
from manyclass.utils.errors import counted, listed
from manyclass.utils.permissions import derived_from

_EXCLUDE = "Rows not to suggest, such as validation rows or an earlier round's."


def suggest(
    model_path: Model,
    pool: Annotated[list[str], typer.Argument(metavar="POOL...", help=f"Unlabelled rows. {DATA_HELP}")],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to choose.")] = 100,
    output: TableOutput = None,
    exclude: Annotated[Repeated, typer.Option(metavar="FILE", help=_EXCLUDE)] = None,
    keep: Keep = None,
    raw_cells: RawCells = False,
    device: scale.Device = None,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Choose the rows most worth labelling next. They are written with an empty label column to fill in.

    manyclass suggest tickets.model unlabelled.csv --count 50 -o to-label.csv
    """
    from manyclass.io.outputs import TABLE, check_writable
    from manyclass.io.writers import check_table_name
    from manyclass.runtime.pipeline import LabelSetPipeline
    from manyclass.workflows import suggesting
    from manyclass.workflows.scoring import ModelFile

    output = None if output == Path("-") else output
    sources: list[str | Path] = [model_path, *pool, *(exclude or [])]
    with derived_from(sources):
        with console.showing_progress(), using_device(device):
            if output:
                check_table_name(output)
                check_writable(output, TABLE, sources)
            saved = ModelFile.load(model_path, embeddings, threads, for_prediction=True)
            if output:
                suggesting.check_unfilled(output, saved.model)
            excluded = Source(exclude, reading) if exclude else None
            sheet = suggesting.suggest(saved, Source(pool, reading), count, keep or [], excluded, console.note)
        console.write_table([sheet.table], output, raw_cells)
    n_unfamiliar = int(sheet.suggestions.is_unfamiliar.sum())
    are_sets = isinstance(saved.model, LabelSetPipeline)
    blanks = "A blank means no labels, so delete the rows that you skip." if are_sets else "Training skips a blank."
    name, model = shlex.quote(str(output or "THIS_FILE")), shlex.quote(str(model_path))
    console.note(
        f"Chose {len(sheet.suggestions.rows):,} of {counted(sheet.n_rows, 'row')}"
        + (f"; {n_unfamiliar:,} of them may be of no known class." if n_unfamiliar else "."),
        f"Fill in {listed(sheet.label_names)}. {blanks}",
        f"Next: manyclass train LABELLED_FILES {name} --like {model} --validation FILE -o NEW_MODEL",
        "These rows are harder than most, so without random rows for --validation the estimate will be too low.",
    )
