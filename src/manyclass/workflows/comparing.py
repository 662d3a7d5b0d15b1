"""Comparing two models on the labelled rows of a file."""

from typing import cast

import numpy as np

from manyclass.core.targets.class_spelling import ClassNames
from manyclass.io.source import Source
from manyclass.metrics.comparison import Comparison, compare_predictions
from manyclass.metrics.predictions import Collector
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.utils.errors import InputError
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import Page
from manyclass.workflows.scoring import ModelFile, label_for, labelled_batches


def model_names(first: ModelFile, second: ModelFile) -> tuple[str, str]:
    """The names of their files, or the paths if those are the same."""
    one, other = first.path, second.path
    return (one.name, other.name) if one.name != other.name else (str(one), str(other))


def compare(
    first: ModelFile, second: ModelFile, source: Source, label: str | None = None, page: Page | None = None
) -> Comparison:
    """Test whether the second model is better than the first, and write any `page`."""
    for model, path, _ in (first, second):
        if not isinstance(model, ClassifierPipeline):
            raise InputError(
                f"{path} predicts {model.predicts}, and compare is for classes. Use evaluate on each model."
            )
    pipelines = [cast(ClassifierPipeline, own.model) for own in (first, second)]
    names = [class_names(first.model), class_names(second.model)]
    if len(set(as_first := list(map(ClassNames(names[0]).canonical, names[1])))) == len(as_first):
        names[1] = as_first  # unless the second model keeps equal labels apart
    classes, collectors = [np.array(own, dtype=object) for own in names], list(map(Collector, names))
    if page:
        from manyclass.report.comparison_page import changes, comparison_page
        from manyclass.report.examples import Examples
        from manyclass.workflows.reports import save_page, without_folders

        examples = Examples(page.show_rows)
    for labels, features, scores in labelled_batches(
        [first.model, second.model], source, label_for([first.model, second.model], label)
    ):
        one, other = (
            own.add(labels, scored.probabilities, predicted=model.chosen_classes(scored.probabilities))
            for own, scored, model in zip(collectors, scores, pipelines, strict=True)
        )
        if page:
            is_changed = classes[0][one.predicted] != classes[1][other.predicted]
            examples.add(features, changes(one, other, is_changed), features.row_numbers)
    result = compare_predictions(collectors[0].predictions(), collectors[1].predictions())
    if page:
        examples.keep_only(result.kept)
        models = model_names(first, second)
        html = comparison_page(result, examples, " and ".join(models), without_folders(source), models)
        save_page(html, page, [*first.sources, *second.sources, *source.paths])
    return result
