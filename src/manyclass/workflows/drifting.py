"""Checking the rows of a file for drift, with no scikit-learn, SciPy or solver unless there is to be a report."""

from typing import cast

from manyclass.decision.decisions import Scored
from manyclass.io.source import Source
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.drift.monitor import DriftMonitor
from manyclass.runtime.drift.result import Drift
from manyclass.utils.errors import InputError
from manyclass.workflows.options import Page
from manyclass.workflows.scoring import ModelFile, scored_batches


def drift(saved: ModelFile, source: Source, min_precision: float | None = None, page: Page | None = None) -> Drift:
    """Compare the rows with those that the model was tested on, and write any `page`."""
    if not isinstance(model := saved.model, ClassifierPipeline):
        raise InputError(
            f"{saved.path} predicts {model.predicts}, and drift is for one class a row. "
            "Label some of the new rows, and use evaluate."
        )
    monitor = DriftMonitor(model, min_precision)
    if page:
        from manyclass.report.commands import ShellAdvice
        from manyclass.report.drift_page import StrangestRows, drift_page
        from manyclass.workflows.reports import save_page, without_folders

        strangest = StrangestRows()
    for batch, scores in scored_batches(model, source, [], monitor.predictions.needs_distance, with_features=True):
        with source.errors_with_location():
            monitor.add(batch.features, scored := cast(Scored, scores))
        if page and page.show_rows:
            strangest.add(batch.features, monitor.predictions.familiarity(scored))
    with source.errors_with_location():
        found = monitor.result()
    if page:
        rows = strangest.rows if page.show_rows else None
        advice = ShellAdvice(model, saved.path, source, are_held_out=True)  # so that no command takes them for labelled
        html = drift_page(found, rows, saved.path.name, without_folders(source), advice)
        save_page(html, page, [*saved.sources, *source.paths])
    return found
