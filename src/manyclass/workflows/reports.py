"""Building HTML reports on the rows of a file, a batch at a time."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any, cast

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.data.table import Table
from manyclass.decision.decisions import Scored
from manyclass.io.labels import Label
from manyclass.io.source import Source
from manyclass.metrics.predictions import Collector
from manyclass.report.advice import Step
from manyclass.report.automation import DeliveredLevels
from manyclass.report.commands import ShellAdvice, audit_steps, file_name, flag_words
from manyclass.report.examples import Examples
from manyclass.report.model_page import model_page
from manyclass.report.report import Report, training_page
from manyclass.report.sets_page import SetExamples, sets_page
from manyclass.report.thumbnails import read_by
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.permissions import derived_from
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import LabelChanges, LabelStructure, LearningOptions, Page
from manyclass.workflows.scoring import ModelFile


def without_folders(source: Source) -> str:
    """The files' names without their folders, since a report may be shared."""
    return str(Source([PurePath(path).name or path for path in source.paths]))


def save_page(html: str, page: Page, sources: Sequence[str | Path]) -> None:
    with derived_from(sources):
        Report(html).save(page.path)


def _advice(saved: ModelFile, source: Source, are_held_out: bool = False, label: Label | None = None) -> ShellAdvice:
    """The commands for a page on `source`. A model that was just trained has its training files first in `sources`."""
    earlier = [str(path) for path in takewhile(lambda path: path not in (saved.path, *source.paths), saved.sources)]
    if are_held_out and not earlier:
        training: Source | None = source
    else:  # test rows may lie on another sheet than training's
        training = Source(earlier, source.reading) if earlier and (are_held_out or not source.reading.sheet) else None
    name = label.names[0] if label and len(label.names) == 1 and not label.assumed else None
    return ShellAdvice(saved.model, saved.path, source, training, are_held_out, name)


def audit_advice(
    source: Source, labels: LabelStructure, learning: LearningOptions, changes: LabelChanges, output: Path | None
) -> list[Step]:
    """The `steps` of an audit's page, given the audit's options and the file that it wrote its table to, if any."""
    files = {"taxonomy": [labels.taxonomy], "label-map": [changes.label_map], "corrections": changes.corrections}
    pairs = [
        *(("label", name) for name in labels.labels),
        *{"path-separator": labels.path_separator, "label-separator": labels.label_separator}.items(),
        *(("ignore", name) for name in learning.ignore),
        *{"weight": learning.weight, "group": learning.group}.items(),
        *(("type", f"{name}={kind}") for name, kind in learning.types.items()),
        *((flag, file_name(path)) for flag, paths in files.items() for path in paths if path),
    ]
    return audit_steps(source, flag_words(pairs), output)


class ClassReport:
    """Gathers the page of a model of one class a row, while its rows are evaluated."""

    def __init__(self, saved: ModelFile, source: Source, page: Page, label: Label | None = None) -> None:
        self._saved, self._source, self._page, self._label = saved, source, page, label
        self._model, names = cast(AutoClassifier, saved.model), class_names(saved.model)
        self._collector, self._examples = Collector(names), Examples(page.show_rows, len(names))
        self._delivered = DeliveredLevels(self._model)

    def add(
        self, labels: list[str], features: Table, scored: Scored, probabilities: np.ndarray, predicted: np.ndarray
    ) -> None:
        """Add a batch as the model `scored` it, with its `probabilities` after any new priors."""
        outcomes = self._collector.add(labels, probabilities, None, predicted)
        self._examples.add(features, outcomes, features.row_numbers)
        self._delivered.add(outcomes.true, scored)

    def save(self, structure: dict[str, Any]) -> None:
        progress.report("Writing the report")
        html = model_page(
            self._collector.predictions(),
            self._examples,
            self._saved.path.name,
            without_folders(self._source),
            self._model,
            structure=structure,
            levels=self._delivered.levels(),
            advice=_advice(self._saved, self._source, label=self._label),
        )
        save_page(html, self._page, [*self._saved.sources, *self._source.paths])


class SetReport:
    """As `ClassReport`, for several labels a row."""

    def __init__(self, saved: ModelFile, source: Source, page: Page, label: Label | None = None) -> None:
        self._saved, self._source, self._page, self._label = saved, source, page, label
        self._parts, self._examples = list[SetOutcomes](), SetExamples(page.show_rows)

    def add(self, features: Table, outcomes: SetOutcomes) -> None:
        self._examples.add_sets(features, outcomes)
        self._parts.append(outcomes)

    def save(self, names: list[str], are_held_out: bool = False) -> None:
        model, title = cast(AutoLabelSets, self._saved.model), self._saved.path.name
        outcomes, files = SetOutcomes.joined(self._parts), without_folders(self._source)
        advice = _advice(self._saved, self._source, are_held_out, self._label)
        html = sets_page(outcomes, names, self._examples, title, files, model, advice, are_held_out)
        save_page(html, self._page, [*self._saved.sources, *self._source.paths])


def report_training(saved: ModelFile, features: Table, source: Source, page: Page) -> None:
    """Write the page on the rows that `train` held out, which are among these `features` of `source`."""
    if not isinstance(model := saved.model, AutoLabelSets):
        advice = _advice(saved, source, are_held_out=True)
        html = training_page(model, features, page.show_rows, saved.path.name, without_folders(source), advice)
        save_page(html, page, saved.sources)
        return
    if model.out_of_fold_ is None:
        raise InputError("This model had too few rows to hold any out, so it has none to report on. Add --test.")
    assert model.features_ is not None
    (rows, outcomes), report = model.out_of_fold_, SetReport(saved, source, page)
    report.add(read_by(model.features_, features).take(rows), outcomes)
    report.save(model.classes_.tolist(), are_held_out=True)
