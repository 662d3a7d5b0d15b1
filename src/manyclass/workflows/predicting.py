"""Predicting the rows of a file, with no scikit-learn, SciPy or solver unless they are to be explained."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from manyclass.data.results import Results
from manyclass.data.table import format_cell
from manyclass.decision.options import DecisionOptions
from manyclass.io.readers.folder import with_file_names
from manyclass.io.source import Source
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.output import output_columns, output_labels, ranked_classes
from manyclass.runtime.pipeline import LabelSetPipeline
from manyclass.utils import progress
from manyclass.utils.errors import listed, warn
from manyclass.workflows.deciding import decided, decision_options
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import DEFAULT_OUTPUT, NO_DECISIONS, DecisionFlags, Note, OutputOptions
from manyclass.workflows.scoring import FileBatch, ModelFile, scored_batches, scored_texts
from manyclass.workflows.tables import SET_SEPARATOR, as_results, blanked, explanation_columns, with_kept

if TYPE_CHECKING:
    from distributed import Client

    from manyclass.auto.classifier import AutoClassifier

REASONS = 5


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

    if isinstance(model, ClassifierPipeline):
        results = _class_results(model, batches(), output, flags, note)
    else:
        saved.refuse_class_flags(output.top, flags, output.explain)
        separator = model.label_separator if isinstance(model, LabelSetPipeline) else SET_SEPARATOR
        results = (
            (batch, as_results(output_columns(model, scores, DecisionOptions(), output.top), separator))
            for batch, scores in batches()
        )
    return (with_kept(batch.columns, blanked(own, batch.unusable)) for batch, own in results)


def _class_results(
    model: ClassifierPipeline,
    batches: Iterable[tuple[FileBatch, Any]],
    output: OutputOptions,
    flags: DecisionFlags,
    note: Note,
) -> Iterator[tuple[FileBatch, Results]]:
    """Yield each batch with its decisions, and on request their explanations."""
    options, names = decision_options(flags, class_names(model)), map(format_cell, output_labels(model).tolist())
    if options.set_coverage and (unclear := [name for name in names if SET_SEPARATOR in name]):
        warn(f'The column "set" has {SET_SEPARATOR} between its labels, and so do these within: {listed(unclear)}.')
    whole = cast("AutoClassifier", model)
    explainer = whole.explainer() if output.explain else None
    policy, decided_batches = decided(model, options, batches)
    for line in policy.notes:
        note(line)
    for batch, decisions in decided_batches:
        results = as_results(output_columns(model, decisions, options, output.top))
        if explainer:
            found = whole.explain_contests(batch.features, ranked_classes(decisions, 2), REASONS, explainer)
            results |= explanation_columns(found)
        yield batch, results
