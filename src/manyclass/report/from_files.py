"""Pages and comparisons from the rows of a file, which pass a batch at a time."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.compute import progress
from manyclass.features.table_input import Table
from manyclass.files.scoring import class_names, labelled_batches
from manyclass.files.streams import display_name
from manyclass.metrics.comparison import Comparison, compare_predictions
from manyclass.metrics.predictions import Collector
from manyclass.report.comparison_page import changes, comparison_page
from manyclass.report.examples import Examples
from manyclass.report.model_page import model_page
from manyclass.report.report import Report, training_page


class Watcher:
    """Gathers what a page needs, while the rows are evaluated."""

    def __init__(self, model: AutoClassifier, show_rows: bool) -> None:
        self._model, self._collector, self._examples = model, Collector(class_names(model)), Examples(show_rows)

    def watch(self, labels: list[str], features: Table, probabilities: np.ndarray) -> None:
        self._examples.add(features, self._collector.add(labels, probabilities), features.row_numbers)

    def report(self, title: str, source: str) -> Report:
        progress.report("Writing the report")
        return Report(model_page(self._collector.predictions(), self._examples, title, _named(source), self._model))


def training_report(model: AutoClassifier, features: Table, show_rows: bool, title: str, source: str) -> Report:
    return Report(training_page(model, features, show_rows, title, _named(source)))


def compare_on_file(
    models: Sequence[AutoClassifier],
    names: tuple[str, str],
    source: str,
    format: str | None,
    label: str,
    show_rows: bool,
) -> tuple[Comparison, Callable[[], Report]]:
    """The comparison, and a function that makes its page."""
    classes = [np.array(class_names(model), dtype=object) for model in models]
    collectors, examples = [Collector(own.tolist()) for own in classes], Examples(show_rows)
    for (labels, features), outputs in labelled_batches(models, source, format, label):
        first, second = (
            part.add(labels, scored.probabilities) for part, scored in zip(collectors, outputs, strict=True)
        )
        is_changed = classes[0][first.predicted] != classes[1][second.predicted]
        examples.add(features, changes(first, second, is_changed), features.row_numbers)
    result = compare_predictions(collectors[0].predictions(), collectors[1].predictions())
    examples.keep_only(result._kept)
    return result, lambda: Report(comparison_page(result, examples, " and ".join(names), _named(source), names))


def _named(source: str) -> str:
    """A page is passed on, so it does not tell where files lie."""
    return PurePath(display_name(source)).name
