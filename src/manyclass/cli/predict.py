"""`manyclass predict`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from manyclass.cli.options import decision, scale
from manyclass.cli.options.common import Encoder, Keep, Model, ModelThreads, RawCells, TableOutput, top_count
from manyclass.cli.options.reading import DATA_HELP, DETECTED
from manyclass.cli.output import console
from manyclass.cli.output.tables import write_table
from manyclass.io.source import ReadOptions, Source
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError
from manyclass.utils.permissions import derived_from


def predict(
    model_path: Model,
    data: Annotated[list[str] | None, typer.Argument(metavar="[DATA]...", help=DATA_HELP)] = None,
    output: TableOutput = None,
    text: Annotated[list[str] | None, typer.Option(help="A text to classify, in place of DATA.")] = None,
    top: Annotated[str, typer.Option(metavar="K|all", help="How many classes to give for each row.")] = "1",
    keep: Keep = None,
    raw_cells: RawCells = False,
    min_precision: decision.MinPrecision = None,
    confidence: decision.Confidence = None,
    set_coverage: decision.SetCoverage = None,
    set_kind: decision.SetKind = None,
    costs: decision.Costs = None,
    review_cost: decision.ReviewCost = None,
    out_of_scope: decision.OutOfScope = None,
    priors: decision.Priors = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the runner-up, and why it lost.")] = False,
    device: scale.Device = None,
    cluster: scale.Cluster = None,
    embeddings: Encoder = None,
    cache_vectors: Annotated[
        bool, typer.Option("--cache-vectors", help="Keep the encoder's vectors of these rows on disk, for later runs.")
    ] = False,
    threads: ModelThreads = None,
    reading: ReadOptions = DETECTED,
) -> None:
    """Write a prediction and its probability for each row, and on request whether to act on it."""
    flags = decision.DecisionFlags(
        min_precision, confidence, set_coverage, set_kind, costs, review_cost, out_of_scope, priors
    )
    if bool(data) == (text is not None):
        raise InputError("Give either a DATA file or --text.")
    if text and keep:
        raise InputError("--keep copies columns of a DATA file, so it cannot go with --text.")
    if text and cluster is not None:
        raise InputError("--cluster shares out the files of DATA, so it cannot go with --text.")
    scale.check_apart(device=device, cluster=cluster)
    count = top_count(top)
    output = None if output == Path("-") else output
    sources: list[str | Path] = [model_path, *(data or [])]
    with console.showing_progress(spinner=output is not None), using_device(device), derived_from(sources):
        from manyclass.cli.kinds import kind_of
        from manyclass.cli.kinds.kind import Style
        from manyclass.features.embeddings.embedder import keeping_vectors
        from manyclass.io import outputs, writers
        from manyclass.io.readers.folder import with_file_names
        from manyclass.runtime.persistence import load_pipeline
        from manyclass.workflows import scoring

        if output:
            outputs.check_writable(output, outputs.TABLE, [*sources, *flags.files])
        model = load_pipeline(model_path, embeddings, threads, for_prediction=not explain)
        kept = with_file_names(keep or [], data or [])

        def batches() -> Iterator[tuple[Any, Any]]:
            if not data:
                yield scoring.scored_texts(model, text or [], out_of_scope is not None)
            elif cluster is None:
                yield from scoring.scored_batches(model, Source(data, reading), kept, out_of_scope is not None)
            else:
                from manyclass.workflows.out_of_core.on_cluster import scored_on_cluster

                yield from scored_on_cluster(
                    client, model, Source(data, reading), kept, out_of_scope is not None, explain
                )

        style = Style(count, writers.is_typed(output), raw_cells, explain)
        with scale.client_of(cluster) as client, keeping_vectors(cache_vectors):
            write_table(kind_of(model, model_path).answers_or_blanks(batches(), flags, style), output, raw_cells)
