"""Pages on the rows of a file, which pass a batch at a time."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, cast

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.data.table import Table
from manyclass.io.source import Source
from manyclass.metrics.predictions import Collector
from manyclass.report.examples import Examples
from manyclass.report.model_page import model_page
from manyclass.report.report import Report, training_page
from manyclass.report.sets_page import SetExamples, sets_page
from manyclass.report.thumbnails import read_by
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.permissions import derived_from
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import Page
from manyclass.workflows.scoring import ModelFile


def without_folders(source: Source) -> str:
    """The files' names for a page, which is passed on and so must not tell where they lie."""
    return str(Source([PurePath(path).name or path for path in source.paths]))


def save_page(html: str, page: Page, sources: Sequence[str | Path]) -> None:
    with derived_from(sources):
        Report(html).save(page.path)


class ClassReport:
    """Gathers the page of a model of one class a row, while its rows are evaluated."""

    def __init__(self, saved: ModelFile, source: Source, page: Page) -> None:
        self._saved, self._source, self._page = saved, source, page
        self._collector, self._examples = Collector(class_names(saved.model)), Examples(page.show_rows)

    def add(self, labels: list[str], features: Table, probabilities: np.ndarray, predicted: np.ndarray) -> None:
        self._examples.add(features, self._collector.add(labels, probabilities, None, predicted), features.row_numbers)

    def save(self, structure: dict[str, Any]) -> None:
        progress.report("Writing the report")
        model, title = cast(AutoClassifier, self._saved.model), self._saved.path.name
        predictions, files = self._collector.predictions(), without_folders(self._source)
        html = model_page(predictions, self._examples, title, files, model, structure=structure)
        save_page(html, self._page, [*self._saved.sources, *self._source.paths])


class SetReport:
    """As `ClassReport`, for several labels a row."""

    def __init__(self, saved: ModelFile, source: Source, page: Page) -> None:
        self._saved, self._source, self._page = saved, source, page
        self._parts, self._examples = list[SetOutcomes](), SetExamples(page.show_rows)

    def add(self, features: Table, outcomes: SetOutcomes) -> None:
        self._examples.add_sets(features, outcomes)
        self._parts.append(outcomes)

    def save(self, names: list[str], are_held_out: bool = False) -> None:
        model, title = cast(AutoLabelSets, self._saved.model), self._saved.path.name
        outcomes, files = SetOutcomes.joined(self._parts), without_folders(self._source)
        html = sets_page(outcomes, names, self._examples, title, files, model, are_held_out)
        save_page(html, self._page, [*self._saved.sources, *self._source.paths])


def report_training(saved: ModelFile, features: Table, source: Source, page: Page) -> None:
    """Write the page on the rows that `train` held out, which are among these `features` of `source`."""
    if not isinstance(model := saved.model, AutoLabelSets):
        html = training_page(model, features, page.show_rows, saved.path.name, without_folders(source))
        save_page(html, page, saved.sources)
        return
    if model.out_of_fold_ is None:
        raise InputError("This model had too few rows to hold any out, so it has none to report on. Add --test.")
    assert model.features_ is not None
    (rows, outcomes), report = model.out_of_fold_, SetReport(saved, source, page)
    report.add(read_by(model.features_, features).take(rows), outcomes)
    report.save(model.classes_.tolist(), are_held_out=True)
