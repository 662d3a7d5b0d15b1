"""Pages and comparisons from the rows of a file, which pass a batch at a time."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.class_spelling import ClassNames
from manyclass.data.table import Table
from manyclass.io.labelled import Labelled
from manyclass.io.source import Source
from manyclass.metrics.auditing import Audit
from manyclass.metrics.comparison import Comparison, compare_predictions
from manyclass.metrics.label_sets import SetAccumulator
from manyclass.metrics.predictions import Collector
from manyclass.report.comparison_page import audit_page, changes, comparison_page
from manyclass.report.examples import Examples
from manyclass.report.model_page import model_page
from manyclass.report.report import Report, training_page
from manyclass.report.sets_page import SetExamples, sets_page
from manyclass.report.thumbnails import read_by
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.workflows.deciding import set_tally
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.scoring import labelled_batches


class Watcher:
    """Gathers what a page needs, while the rows are evaluated."""

    def __init__(self, model: AutoClassifier, show_rows: bool) -> None:
        self._model = model
        self._collector = Collector(class_names(model))
        self._examples = Examples(show_rows)

    def watch(self, labels: list[str], features: Table, probabilities: np.ndarray) -> None:
        self._examples.add(features, self._collector.add(labels, probabilities), features.row_numbers)

    def report(self, title: str, source: Source, structure: dict[str, Any]) -> Report:
        progress.report("Writing the report")
        predictions = self._collector.predictions()
        return Report(model_page(predictions, self._examples, title, _named(source), self._model, structure=structure))


def training_report(model: AutoClassifier, features: Table, show_rows: bool, title: str, source: Source) -> Report:
    return Report(training_page(model, features, show_rows, title, _named(source)))


def evaluated_sets(
    model: AutoLabelSets, source: Source, label: str | None, ranks: int, show_rows: bool, title: str
) -> tuple[SetAccumulator, list[str], Report]:
    """What `set_tally` gives, and its page."""
    examples, parts = SetExamples(show_rows), list[SetOutcomes]()

    def watch(features: Table, outcomes: SetOutcomes) -> None:
        examples.add_sets(features, outcomes)
        parts.append(outcomes)

    tally, names = set_tally(model, source, label, ranks, watch)
    return tally, names, Report(sets_page(SetOutcomes.joined(parts), names, examples, title, _named(source), model))


def training_sets_report(model: AutoLabelSets, features: Table, show_rows: bool, title: str, source: Source) -> Report:
    if model.out_of_fold_ is None:
        raise InputError("This model had too few rows to hold any out, so it has none to report on. Add --test.")
    rows, outcomes = model.out_of_fold_
    examples = SetExamples(show_rows)
    assert model.features_ is not None
    examples.add_sets(read_by(model.features_, features).take(rows), outcomes)
    return Report(sets_page(outcomes, model.classes_.tolist(), examples, title, _named(source), model, True))


def compare_on_file(
    models: Sequence[AutoClassifier],
    names: tuple[str, str],
    source: Source,
    label: str | None,
    show_rows: bool,
) -> tuple[Comparison, Callable[[], Report]]:
    """The comparison, and a function that makes its page."""
    names_of = [class_names(model) for model in models]
    if len(set(as_first := list(map(ClassNames(names_of[0]).spelled, names_of[1])))) == len(as_first):
        names_of[1] = as_first  # unless the second model keeps equal labels apart
    classes = [np.array(own, dtype=object) for own in names_of]
    collectors, examples = [Collector(own.tolist()) for own in classes], Examples(show_rows)
    for (labels, features), outputs in labelled_batches(models, source, label):
        first, second = (
            part.add(labels, scored.probabilities) for part, scored in zip(collectors, outputs, strict=True)
        )
        is_changed = classes[0][first.predicted] != classes[1][second.predicted]
        examples.add(features, changes(first, second, is_changed), features.row_numbers)
    result = compare_predictions(collectors[0].predictions(), collectors[1].predictions())
    examples.keep_only(result._kept)
    return result, lambda: Report(comparison_page(result, examples, " and ".join(names), _named(source), names))


def audit_report(audit: Audit, rows: Labelled, source: Source) -> Report:
    from manyclass.workflows.predictions import audit_table  # with Polars, which other pages can do without

    places, table = audit_table(audit, rows.labels, raw=True)
    return Report(audit_page(table.to_dicts(), places, rows.features, audit.rows_checked, _named(source)))


def _named(source: Source) -> str:
    """A page is passed on, so it does not tell where files lie."""
    return str(Source([PurePath(path).name or path for path in source.paths]))
