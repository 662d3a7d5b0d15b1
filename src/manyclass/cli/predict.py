"""`manyclass predict`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options import scale
from manyclass.cli.options.common import Encoder, Keep, Model, ModelThreads, RawCells, TableOutput, Top, top_count
from manyclass.cli.options.decision import Decisions
from manyclass.cli.options.reading import DATA_HELP, DETECTED, Reading
from manyclass.io.source import Source
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError
from manyclass.utils.permissions import derived_from
from manyclass.workflows.options import NO_DECISIONS, OutputOptions, check_apart


def predict(
    model_path: Model,
    data: Annotated[list[str] | None, typer.Argument(metavar="[DATA]...", help=DATA_HELP)] = None,
    output: TableOutput = None,
    text: Annotated[
        list[str] | None, typer.Option("--text", metavar="TEXT", help="A text to classify, in place of DATA.")
    ] = None,
    top: Top = "1",
    keep: Keep = None,
    raw_cells: RawCells = False,
    decisions: Decisions = NO_DECISIONS,
    explain: Annotated[bool, typer.Option("--explain", help="Add the reasons for each prediction.")] = False,
    device: scale.Device = None,
    cluster: scale.Cluster = None,
    embeddings: Encoder = None,
    cache_vectors: Annotated[
        bool, typer.Option("--cache-vectors", help="Cache these rows' embeddings on disk, for later runs.")
    ] = False,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Predict each row's class and its probability.

    manyclass predict tickets.model new.csv --keep id -o predictions.csv
    manyclass predict tickets.model --text "my card has not arrived" --top 3
    manyclass predict tickets.model new.csv --min-precision 0.98
    """
    from manyclass.features.embeddings.embedder import keeping_vectors
    from manyclass.io.outputs import TABLE, check_writable
    from manyclass.workflows import predicting
    from manyclass.workflows.scoring import ModelFile

    if bool(data) == (text is not None):
        raise InputError("Give either a DATA file or --text.")
    if text and keep:
        raise InputError("--keep copies columns of a DATA file, so it cannot go with --text.")
    if text and cluster is not None:
        raise InputError("--cluster shares out the files of DATA, so it cannot go with --text.")
    check_apart(device=device, cluster=cluster)
    output = None if output == Path("-") else output
    form = OutputOptions(keep or [], top_count(top), explain)
    sources: list[str | Path] = [model_path, *(data or [])]
    with console.showing_progress(spinner=output is not None), using_device(device), derived_from(sources):
        if output:
            check_writable(output, TABLE, [*sources, *decisions.files])
        saved = ModelFile.load(model_path, embeddings, threads, for_prediction=not explain)
        rows = Source(data, reading) if data else text or []
        with nullcontext() if cluster is None else scale.client_of(cluster) as client, keeping_vectors(cache_vectors):
            results = predicting.predict(saved, rows, form, decisions, client, console.note)
            console.write_table(results, output, raw_cells)
