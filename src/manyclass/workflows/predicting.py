"""Predicting the rows of a file, with no scikit-learn, SciPy or solver unless they are to be explained."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from manyclass.data.results import Results, Typed
from manyclass.data.table import format_cell
from manyclass.decision.options import DecisionOptions
from manyclass.io.readers.folder import with_file_names
from manyclass.io.source import Source
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.output import Result, output_columns, output_labels
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel
from manyclass.utils import progress
from manyclass.utils.errors import listed, warn
from manyclass.workflows.deciding import decided, decision_options
from manyclass.workflows.explaining import explaining
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import DEFAULT_OUTPUT, NO_DECISIONS, DecisionFlags, Note, OutputOptions
from manyclass.workflows.scoring import FileBatch, ModelFile, scored_batches, scored_texts
from manyclass.workflows.tables import SET_SEPARATOR, as_results, blanked, with_kept

if TYPE_CHECKING:
    from distributed import Client


def predict(
    saved: ModelFile,
    rows: Source | list[str],
    output: OutputOptions = DEFAULT_OUTPUT,
    flags: DecisionFlags = NO_DECISIONS,
    client: "Client | None" = None,
    note: Note = progress.report,
) -> Iterator[Results]:
    """Yield the predictions for each batch of `rows`, which are files or texts.

    A row whose image cannot be read keeps its place, without a prediction. `note` is told the thresholds.
    """
    model, with_distance = saved.model, flags.out_of_scope is not None

    def batches() -> Iterator[tuple[FileBatch, Any]]:
        if not isinstance(rows, Source):
            yield scored_texts(model, rows, with_distance)
            return
        asked = model, rows, with_file_names(list(output.keep), rows.paths), with_distance, output.explain
        if client is None:
            yield from scored_batches(*asked)
        else:
            from manyclass.workflows.out_of_core.on_cluster import scored_on_cluster

            yield from scored_on_cluster(client, *asked)

    if not isinstance(model, ClassifierPipeline):
        saved.refuse_class_flags(output.top, flags, output.explain)
    options = decision_options(flags, class_names(model))
    separator = model.label_separator if isinstance(model, LabelSetPipeline) else SET_SEPARATOR
    explain = explaining(model) if output.explain else None
    for batch, result in _decided_batches(model, batches(), options, note):
        results = as_results(output_columns(model, result, options, output.top), separator)
        if explain:
            reasons = explain(batch.features, result).items()
            results |= {name: Typed(str, [format_cell(own) or None for own in cells]) for name, cells in reasons}
        yield with_kept(batch.columns, blanked(results, batch.unusable))


def _decided_batches(
    model: PipelineModel, batches: Iterable[tuple[FileBatch, Any]], options: DecisionOptions, note: Note
) -> Iterable[tuple[FileBatch, Result]]:
    """Each batch with its decisions, or a regression's with its numbers."""
    notes = list[str]()
    if isinstance(model, ClassifierPipeline):
        names = map(format_cell, output_labels(model).tolist())
        if options.set_coverage and (unclear := [name for name in names if SET_SEPARATOR in name]):
            warn(f'The column "set" has {SET_SEPARATOR} between its labels, and so do these within: {listed(unclear)}.')
        policy, batches = decided(model, options, batches)
        notes = policy.notes
    elif isinstance(model, LabelSetPipeline):
        notes = (of_sets := model.policy(options)).notes
        batches = ((batch, of_sets.decide(scores)) for batch, scores in batches)
    for line in notes:
        note(line)
    return batches
