"""Comparing two models on the rows of a file."""

from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np

from manyclass.core.targets.class_spelling import ClassNames
from manyclass.core.targets.label_map import DROPPED
from manyclass.data.table import Table
from manyclass.decision.decisions import Scored
from manyclass.io.relabelling import Relabelling
from manyclass.io.source import Source
from manyclass.metrics.comparison import Comparison, PairedComparison, compare_predictions
from manyclass.metrics.disagreement import Disagreement, DisagreementCounter
from manyclass.metrics.predictions import Collector
from manyclass.metrics.set_comparison import SetComparison, compare_sets
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel
from manyclass.utils.errors import InputError
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import NO_CHANGES, LabelChanges, Page
from manyclass.workflows.scoring import ModelFile, label_for, labelled_batches


def model_names(first: ModelFile, second: ModelFile) -> tuple[str, str]:
    """The names of their files, or the paths if those are the same."""
    one, other = first.path, second.path
    return (one.name, other.name) if one.name != other.name else (str(one), str(other))


def compare(
    first: ModelFile,
    second: ModelFile,
    source: Source,
    name: str | None = None,
    page: Page | None = None,
    changes: LabelChanges = NO_CHANGES,
) -> Comparison | SetComparison | Disagreement:
    """Test whether the second model is better than the first, and write any `page`. `name` is the label's column.

    If no row has a label, find where they disagree.
    """
    for model, path, _ in (first, second):
        if not class_names(model):
            raise InputError(f"{path} predicts {model.predicts}, and compare is for classes. Use evaluate on each.")
    if first.model.predicts != second.model.predicts:
        kinds = (f"{own.path} predicts {own.model.predicts}" for own in (first, second))
        raise InputError(f"{', and '.join(kinds)}. Give two models of one kind.")
    models = [first.model, second.model]
    label, counter = label_for(models, name, changes), DisagreementCounter()
    names = [class_names(first.model), class_names(second.model)]
    if len(set(as_first := list(map(ClassNames(names[0]).canonical, names[1])))) == len(as_first):
        names[1] = as_first  # unless the second model keeps equal labels apart
    paired = (_Sets if isinstance(first.model, LabelSetPipeline) else _Classes)(models, names, label.changes, page)
    for labels, features, scores in labelled_batches(models, source, label, may_lack=True):
        if labels is None:
            counter.add(*paired.predictions(scores), features.row_numbers.tolist())
        else:
            paired.add(labels, features, scores)
    result = paired.result() if paired.has_rows else counter.result()
    if page:
        from manyclass.report.comparison_page import comparison_page, differences_page
        from manyclass.workflows.reports import save_page, without_folders

        titles = first.path.name, second.path.name  # a page is passed on, so it names no folder
        if titles[0] == titles[1]:
            titles = f"the first {titles[0]}", f"the second {titles[1]}"
        heading = " and ".join(titles), without_folders(source), titles
        if isinstance(result, PairedComparison):
            html = comparison_page(result, paired.examples, *heading)
        else:
            html = differences_page(result, *heading)
        save_page(html, page, [*first.sources, *second.sources, *source.paths])
    return result


class _Paired:
    """Gathers two models' predictions for the same rows. `names` are their classes, before any label map."""

    def __init__(
        self, models: list[PipelineModel], names: list[list[str]], changes: Relabelling, page: Page | None
    ) -> None:
        self._models, self._names, self._changes, self._page, self.has_rows = models, names, changes, page, False
        if page:
            from manyclass.report.examples import Examples

            self.examples = Examples(page.show_rows)

    def _mapped_names(self) -> list[np.ndarray]:
        return [self._changes.label_map.applied(np.array(own, object))[0] for own in self._names]


class _Classes(_Paired):
    """For one class a row."""

    @cached_property
    def _collectors(self) -> list[Collector]:
        return list(map(Collector, self._names))

    def _chosen(self, scores: list[Scored]) -> list[np.ndarray]:
        models = cast(list[ClassifierPipeline], self._models)
        return [model.chosen_classes(own.probabilities) for model, own in zip(models, scores, strict=True)]

    def predictions(self, scores: list[Scored]) -> tuple[list[object], list[object]]:
        one, other = (names[codes] for names, codes in zip(self._mapped_names(), self._chosen(scores), strict=True))
        return one.tolist(), other.tolist()

    def add(self, labels: list[str], features: Table, scores: list[Scored]) -> None:
        self.has_rows, parts = True, zip(self._collectors, scores, self._chosen(scores), strict=True)
        one, other = (own.add(labels, scored.probabilities, predicted=codes) for own, scored, codes in parts)
        if self._page:
            from manyclass.report.comparison_page import changes

            is_changed = np.not_equal(*(np.array(own, object) for own in self.predictions(scores)))
            self.examples.add(features, changes(one, other, is_changed), features.row_numbers)

    def result(self) -> PairedComparison:
        first, second = (own.predictions() for own in self._collectors)
        return compare_predictions(first, second, label_map=self._changes.label_map)


class _Sets(_Paired):
    """For several labels a row."""

    @cached_property
    def _sets(self) -> list[tuple[object, ...]]:
        return []

    def predictions(self, scores: list[np.ndarray]) -> tuple[list[object], list[object]]:
        found, label_map = [], self._changes.label_map
        for model, names, proba in zip(self._models, self._names, scores, strict=True):
            given = model.estimator_.rule_.chosen(proba)
            labels = np.array(list(map(label_map, names)), object)[given.indices].tolist()
            found.append([set(labels[slice(*ends)]) - {DROPPED} for ends in pairwise(given.indptr.tolist())])
        return list(found[0]), list(found[1])

    def add(self, labels: list[str], features: Table, scores: list[np.ndarray]) -> None:
        true = cast(LabelSetPipeline, self._models[0]).sets_in(labels, ClassNames([*self._names[0], *self._names[1]]))
        self.has_rows = True
        self._sets.extend(zip(true, *self.predictions(scores), strict=True))

    def result(self) -> SetComparison:
        return compare_sets(*map(list, zip(*self._sets, strict=True)))
